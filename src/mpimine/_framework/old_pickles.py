"""Open the pickles of 0.2.0, which hold that release's private classes as they lay in memory.

`pickle.load` imports each class by its old name. `OldModuleFinder` answers for those names with
inert stand-ins, which only keep the old attributes. The public object round them then gets that
state in `__setstate__`, and the functions here rewrite it as a pickle of version 1.

So this file knows the names of 0.2.0 and the stored layouts, and no private name of today.
Every `import mpimine` loads it, before a command has set its thread counts, so NumPy is imported
where it is used.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import mpimine
from mpimine._framework.registry import find_job

State = dict[str, Any]

# By old module, the names that its pickles hold. A name that is still there today is used as it
# is, so it must be public, or a class that a pickle can fill with any attributes.
OLD_NAMES = {
    "apply.result": "Applied",
    "apply.spool": "Spool",
    "baskets": "",
    "baskets.scheme": "ItemScheme",
    "core.result": "Core",
    "core.selector": "ReductSelector",
    "dbscan.api": "DBSCAN",
    "dbscan.model": "Model",
    "dbscan.result": "Clusters Cores Sweep",
    "decisions": "",
    "decisions.codebook": "Codebook Coding",
    "estimates": "Estimate",
    "hdbscan.api": "HDBSCAN",
    "hdbscan.hierarchy": "Hierarchy",
    "hdbscan.result": "Model NestedClusters",
    "hdbscan.selection": "Selection",
    "hdbscan.spanning": "SpanningTree",
    "induce.classifier": "RuleClassifier",
    "induce.result": "DecisionRule DecisionRules RuleTable",
    "itemsets.result": "Itemsets",
    "itemsets.trie": "Trie",
    "parallel": "",
    "parallel.communicators": "_Ticket",
    "parallel.tape": "whole",
    "parallel.workspace": "Workspace",
    "rules.index": "Index Recommendation Suggestions",
    "rules.result": "Rule Rules",
    "rules.run": "RuleRun",
    "rules.sets": "Sets",
    "rules.table": "RuleTable",
    "spatial": "",
    "spatial.axes": "Axes",
    "spatial.catalogue": "Catalogue",
    "spatial.standardize": "Scaling",
}
OLD_RESULTS = {
    "Applied": "apply",
    "Clusters": "dbscan",
    "Core": "core",
    "DecisionRules": "induce",
    "Itemsets": "itemsets",
    "NestedClusters": "hdbscan",
    "Rules": "rules",
}
OLD_PUBLIC = {  # with the kind by which today's pickles name each
    "DBSCAN": "dbscan.DBSCAN",
    "DecisionRule": "induce.DecisionRule",
    "Estimate": "Estimate",
    "HDBSCAN": "hdbscan.HDBSCAN",
    "Recommendation": "rules.Recommendation",
    "ReductSelector": "core.ReductSelector",
    "Rule": "rules.Rule",
    "RuleClassifier": "induce.RuleClassifier",
}


class StandIn:
    """An object of an old private class. It has the old attributes, and iterates its arguments."""

    __slots__ = ("__dict__", "_arguments")
    _arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> "StandIn":
        made = super().__new__(cls)
        made._arguments = arguments
        return made

    def __iter__(self) -> Any:
        return iter(self._arguments)


class OldModuleFinder(SourceFileLoader):
    """Gives each old module its old names, whether the module is gone or only some names are."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, _: object = None
    ) -> ModuleSpec | None:
        """For `sys.meta_path`."""
        package, _, rest = name.partition(".")
        if package != "mpimine" or rest not in OLD_NAMES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # an empty folder that an upgrade left has none
            return ModuleSpec(name, cls(name, ""), is_package=not OLD_NAMES[rest])
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        old_names = OLD_NAMES[self.name.removeprefix("mpimine.")].split()

        def find(name: str) -> Any:
            if name not in old_names:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return _stand_in_for(name)

        vars(module).setdefault("__getattr__", find)


def install() -> None:
    """Let `pickle.load` find the old names."""
    if OldModuleFinder not in sys.meta_path:
        sys.meta_path.insert(0, OldModuleFinder)


def _stand_in_for(name: str) -> Callable[..., Any]:
    from mpimine._framework.pickles import named

    if name in OLD_RESULTS:
        return find_job(OLD_RESULTS[name]).layout.result_type
    if name in OLD_PUBLIC:
        return named(OLD_PUBLIC[name])
    return (lambda column: column) if name == "whole" else StandIn


def estimator_state(old: State) -> dict[str, State]:
    """An old estimator's attributes, as a pickle of version 1 has them."""
    private = {
        "_class_of_decision": "class_of_decision",
        "_output": "output",
        "_room": "available_bytes",
        "_scratch": "scratch",
    }
    state: dict[str, State] = {"attributes": {}, "private": {}, "communicators": {}}
    for name, value in old.items():
        if isinstance(value, StandIn) and hasattr(value, "is_world"):
            state["communicators"][name] = vars(value)
        elif name in private:
            state["private"][private[name]] = value
        elif name not in ("_model", "_width"):
            state["attributes"][name] = value
    return state


def result_of(job: str, old: State) -> Any:
    """The result that had these attributes."""
    totals, datasets, share = CONVERTERS[job](old)
    state = {
        "job": job,
        "comm": vars(old["comm"]),
        "parameters": old["parameters"],
        "totals": totals,
        "datasets": datasets,
        "share": share,
    }
    return mpimine._restore("result", 1, (state | _some(old, "inputs notes", if_there=True),))


def _some(old: State, names: str, if_there: bool = False) -> State:
    return {name: old[name] for name in names.split() if name in old or not if_there}


def _group(group: str, names: str, values: Any) -> State:
    return {f"{group}/{name}": value for name, value in zip(names.split(), values, strict=True)}


def _fields(group: str, old: Any) -> State:
    return {f"{group}/{name}": value for name, value in vars(old).items()}


def _array(values: Any, dtype: str = "i8") -> Any:
    import numpy as np

    return np.array(list(values), dtype)


def _offsets(lists: Any) -> Any:
    return _array([0, *map(len, lists)]).cumsum()


def _flat(lists: Any) -> list[Any]:
    return [value for values in lists for value in values]


def _arrow_stream(table: Any) -> bytes:
    from mpimine._framework.pickles import as_arrow_stream

    return as_arrow_stream(table)


def _core(old: State) -> tuple[State, State, State]:
    import json

    names, witnesses = old["attributes"], old["witnesses"]
    core, row_of = (
        [name for name in names if name in witnesses],
        {n: r for r, n in enumerate(names)},
    )

    def numbered(some: Any) -> Any:
        return _array(map(row_of.get, some))

    pairs = old["disc_without"].values()
    datasets = {
        "attributes/name": names,
        "attributes/disc_without": _array(pairs) if old["disc"] < 2**63 else [*map(str, pairs)],
        "attributes/positive_without": _array(old["positive_without"].values()),
        "witnesses/attribute": numbered(core),
        "witnesses/rows": _array(map(witnesses.get, core)).reshape(-1, 2),
    }
    for name in ("information_without", "information_alone"):
        if old[name] is not None:
            datasets[f"attributes/{name}"] = _array(old[name].values(), "f8")
    if (cells := old["witness_values"]) is not None:
        for key in ("values", "decisions"):
            datasets[f"witnesses/{key}"] = _flat(cells[name][key] for name in core)
    if (sizes := old["approximations"]) is not None:
        bounds = (_array(size[side] for size in sizes.values()) for side in ("lower", "upper"))
        datasets |= _group("approximations", "decision lower upper", [list(sizes), *bounds])
    if old["reduct"] is not None:
        datasets["reduct"] = numbered(old["reduct"])
    if (steps := old["steps"]) is not None:
        datasets["steps/attribute"] = numbered(step["attribute"] for step in steps)
        datasets["steps/measure"] = [json.dumps(step["measure"]) for step in steps]
    if (reducts := old["reducts"]) is not None:
        values = _offsets(reducts), numbered(_flat(reducts))
        datasets |= _group("reducts", "offsets attributes", values)
    if (cuts := old["cuts"]) is not None:
        parts = numbered(cuts), _offsets(cuts.values()), _array(_flat(cuts.values()), "f8")
        datasets |= _group("cuts", "attribute offsets values", parts)
    return _some(old, "rows objects decision disc positive filtered information"), datasets, {}


def _decision_rules(old: State) -> tuple[State, State, State]:
    codings = old["codebook"].codings
    values, cuts = [each.values for each in codings], [each.cuts or [] for each in codings]
    datasets = {
        "codebook/name": [each.name for each in codings],
        "codebook/kind": [
            "bins" if each.cuts is not None else "numbers" if each.is_numeric else "words"
            for each in codings
        ],
        **_group("codebook", "value_offsets values", [_offsets(values), _flat(values)]),
        **_group("codebook", "cut_offsets cuts", [_offsets(cuts), _array(_flat(cuts), "f8")]),
        "objects_by_decision": _array(old["objects_by_decision"]),
    }
    for group, table in [("rules", old["table"]), ("fallbacks", old["fallback_table"])]:
        datasets |= _group(group, "offsets attribute low high decision covered correct", table)
    return _some(old, "rows filtered uncovered"), datasets, {}


def _itemsets(old: State) -> tuple[State, State, State]:
    import json

    import numpy as np

    # A record of the trie sets the item at one depth of a path. With a count, it ends an itemset.
    trie = old["trie"]
    depths, last_items, counts = trie._records.T
    ends = np.flatnonzero(counts)
    offsets = np.append(0, depths[ends].cumsum(dtype=np.int64))
    items = np.empty(offsets[-1], np.uint32)
    for depth in range(1, depths.max(initial=0) + 1):
        setters, is_long = np.flatnonzero(depths == depth), depths[ends] >= depth
        choices = np.append(trie.lead[depth - 1], last_items[setters])
        items[offsets[:-1][is_long] + depth - 1] = choices[
            setters.searchsorted(ends[is_long], "right")
        ]

    totals = _some(old, "transactions items min_count method candidates advice filtered")
    totals["scheme"] = json.dumps(vars(old["scheme"]))
    datasets = _some(old, "item_names item_counts")
    datasets |= _group(
        "itemsets", "offsets items count", [offsets, items, counts[ends].astype("i8")]
    )
    return totals, datasets, _some(old, "originals top") | {"by_length": trie.by_length}


def _rules(old: State) -> tuple[State, State, State]:
    _, (_, _, (itemsets,)) = old["itemsets"].__reduce__()  # which have been opened already
    tables, _ = old["run"]
    share = {"rules": old["total"], "shown": _rule_datasets([old["shown"]])}
    totals = {"itemsets": itemsets["totals"], "advice": old["advice"]}
    return totals, itemsets["datasets"] | _rule_datasets(tables), itemsets["share"] | share


def _rule_datasets(tables: list[Any]) -> State:
    """An old rule is an itemset of its table, with a bit for each item that is on the right."""
    import numpy as np

    blocks = []
    for table in tables:
        columns, numbers = table.columns, table.columns["itemset"]
        starts = table.itemsets.offsets[numbers]
        lengths = table.itemsets.offsets[1:][numbers] - starts
        rule = np.repeat(np.arange(len(numbers)), lengths)
        place = np.arange(len(rule)) - (lengths.cumsum() - lengths)[rule]
        items, is_right = (
            table.itemsets.items[starts[rule] + place],
            columns["right"][rule] >> place & 1,
        )
        rows = table.itemset_rows[numbers], columns["antecedent_row"], columns["consequent_row"]
        block = {
            "rules/itemset_rows": np.column_stack(rows).astype(np.uint32),
            "rules/count": table.itemset_counts[numbers].astype(np.int64),
        }
        for bit, side in enumerate(["antecedent", "consequent"]):
            block[f"rules/{side}_count"] = columns[f"{side}_count"].astype(np.int64)
            block[f"rules/{side}/items"] = items[is_right == bit]
            block[f"rules/{side}/offsets"] = np.bincount(rule[is_right == bit], None, len(numbers))
        blocks.append(block)
    datasets = {path: np.concatenate([block[path] for block in blocks]) for path in blocks[0]}
    for path in ("rules/antecedent/offsets", "rules/consequent/offsets"):  # so far, the lengths
        datasets[path] = np.append(0, datasets[path].cumsum())
    return datasets


def _clustering(old: State) -> tuple[State, State, State]:
    axes, catalogue = old["axes"], old["catalogue"]
    totals = {"columns": axes.names, "positions": axes.positions, "width": axes.width}
    datasets = {"labels": old["labels"], **old["extras"]}
    datasets |= {"kept": _columns(old["kept"]), "cluster_details": _columns(catalogue.details)}
    datasets |= _group("clusters", " ".join(catalogue.arrays), catalogue.arrays.values())
    if old["is_filtered"] is not None:
        datasets["filtered"] = old["is_filtered"].astype("u1")
    if old["scaling"] is not None:
        datasets |= _fields("scaling", old["scaling"])
    share = _some(old, "first_row counts largest advice") | {"first_label": catalogue.first_label}
    return totals, datasets, share


def _columns(columns: State) -> State:
    def plain(cells: Any) -> Any:
        if hasattr(cells, "dtype"):
            return cells
        import pyarrow as pa

        return _arrow_stream(pa.table({"": cells}))

    return {name: plain(cells) for name, cells in columns.items()}


def _clusters(old: State) -> tuple[State, State, State]:
    totals, datasets, share = _clustering(old)
    datasets["flags"], totals["suggested_eps"] = old["flags"], old["suggested_eps"]
    if (sweep := old["sweep"]) is not None:
        datasets["sweep"] = sweep.labels
        totals["sweep"] = dict(zip(sweep.labels, sweep.counts, strict=True))
    if (cores := old["cores"]) is not None:
        datasets |= {"core_points": cores.points, "core_groups": _columns(cores.groups)}
        if cores.times is not None:
            datasets["core_times"] = cores.times
    return totals, datasets, share


def _nested_clusters(old: State) -> tuple[State, State, State]:
    import numpy as np

    totals, datasets, share = _clustering(old)
    datasets |= _some(old, "probabilities outlier_scores")
    datasets |= _fields("condensed_tree", old["hierarchy"]) | _fields("selection", old["selection"])
    last = old["last_clusters"], old["last_levels"]
    datasets |= _group("condensed_tree", "last_cluster last_level", last)
    if (model := old["model"]) is not None:
        tree, rank = model.tree, old["comm"].rank
        share |= {"rank": rank, "starts": tree.starts}
        datasets |= {"model/points": model.coordinates, "model/serials": model.serials}
        datasets["model/level"] = np.append(tree.inner["height"], tree.crossing["height"])
        for end in ("first", "second"):  # an inner edge counted from its rank's first vertex
            inner = tree.inner[end].astype(np.int64) + tree.starts[rank]
            datasets[f"model/{end}"] = np.append(inner, tree.crossing[end])
        if model.masses is not None:
            datasets["model/masses"] = model.masses
    return totals | _some(old, "tree_weight counts"), datasets, share


def _applied(old: State) -> tuple[State, State, State]:
    import pyarrow.compute as pc

    (blocks, _), name, streams = old["spool"], old["numbered"], []
    for block in blocks:
        if name:  # a rank's rows were numbered from 0
            numbers = pc.add(block[name], old["first_row"]).cast(block[name].type)
            block = block.set_column(block.column_names.index(name), name, numbers)
        streams.append(_arrow_stream(block))
    totals = _some(old, "model totals heading") | {"rows": old["total_rows"]}
    return totals, {"columns": streams}, _some(old, "first_rows")


# Each gives the `totals`, `datasets` and `share` of its job's layout.
CONVERTERS = {
    "apply": _applied,
    "core": _core,
    "dbscan": _clusters,
    "hdbscan": _nested_clusters,
    "induce": _decision_rules,
    "itemsets": _itemsets,
    "rules": _rules,
}
