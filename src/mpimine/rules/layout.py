"""Stored rules, beside the itemsets that they were made from. docs/rules.md explains the file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mpimine._framework.job import Rows
from mpimine._framework.layout import (
    Contents,
    Dataset,
    DatasetRows,
    Dimension,
    Offsets,
    ResultLayout,
    Stored,
    Stream,
    check_parameters,
)
from mpimine._memory.columns import whole
from mpimine._utils.arrays import spans
from mpimine._utils.tuning import tuning
from mpimine.itemsets import layout as itemset_layout
from mpimine.rules.algorithm.sets import LONGEST, Sets
from mpimine.rules.algorithm.table import SIDES, RuleBlock, SpilledRules
from mpimine.rules.kernels._sets import unite
from mpimine.rules.measures import (
    COMPARED_MEASURES,
    COUNTS,
    MEASURES,
    SALES_COLUMNS,
    STANDARD_MEASURES,
)
from mpimine.rules.options import RuleOptions
from mpimine.rules.result import Rules

BLOCK_BYTES = 4 << 20

TOTALS = {
    "itemsets": itemset_layout.TOTALS,
    "advice": str | None,
    "chosen": dict | None,
    "holdout": dict | None,
}
_rules = Dimension("rules", spread=True)
_members = {side: Dimension(f"items of {side}s", spread=True) for side in SIDES}

# The rows in `/itemsets` of both sides together, of the antecedent and of the consequent.
ITEMSET_ROWS = Dataset("rules/itemset_rows", np.uint32, _rules, 3)
OFFSETS = {side: Offsets(f"rules/{side}/offsets", _rules, _members[side]) for side in SIDES}
ITEMS = {
    side: Dataset(f"rules/{side}/items", np.integer, _members[side], indexes=itemset_layout.ITEMS)
    for side in SIDES
}
MEASURED = {name: Dataset(f"rules/{name}", np.int64, _rules) for name in COUNTS} | {
    name: Dataset(f"rules/{name}", np.float64, _rules, derived=True)
    for name in MEASURES
    if name not in COUNTS
}
MEASURED |= {
    name: Dataset(
        f"rules/{name}",
        np.int64 if "count" in name else np.float64,
        _rules,
        optional=True,
        derived=name not in SALES_COLUMNS,
    )
    for name in (*SALES_COLUMNS, *COMPARED_MEASURES)
}
WEIGHTS = Dataset("rules/weight", np.float64, _rules, optional=True)  # of a recommender
SETS = [ITEMSET_ROWS, *OFFSETS.values(), *ITEMS.values()]
RULES = [*SETS, *(MEASURED[name] for name in COUNTS)]  # with `SALES_COLUMNS`, all that is read


def pack(rules: Rules) -> Contents:
    """The items, and this rank's itemsets and rules."""
    itemsets, own = itemset_layout.pack(rules.itemsets), rules.own
    sales = list(rules.shown.counts().sales)
    stream = Stream(
        [*SETS, *(MEASURED[name] for name in dict.fromkeys(_measures(rules) + sales))],
        {_rules: len(own)} | {_members[side]: own.items_on[side] for side in SIDES},
        lambda datasets: (_block_of(table, datasets) for table in own.blocks()),
    )

    def share() -> dict[str, Any]:
        read = RULES + [MEASURED[name] for name in sales]
        shown = {each.path: rows for each, rows in _block_of(rules.shown, read).items()}
        return itemsets.share() | {"rules": rules.total, "shown": shown}

    totals = {"itemsets": itemsets.totals, "advice": rules.advice}
    totals |= {name: facts for name in ("chosen", "holdout") if (facts := getattr(rules, name))}
    return Contents(
        totals, itemsets.values | {WEIGHTS: rules.weights}, [*itemsets.streams, stream], share
    )


def check(stored: Stored) -> None:
    """Refuse parameters that the job wouldn't have taken."""
    if not {"itemsets", "min_confidence"} <= stored.parameters.keys():
        raise ValueError("it lacks some of its parameters")
    itemset_layout.check(stored)
    later = ["measures", "top_rules", "consequent_column"]
    check_parameters(stored.parameters, RuleOptions, ["sort"], later)
    if bool(stored.parameters.get("recommender")) != (WEIGHTS in stored):
        raise ValueError("its weights don't match its parameters")
    if WEIGHTS in stored:
        check_parameters(stored.parameters, RuleOptions, ["scoring", "popularity_weight"])


def unpack(stored: Stored) -> Rules:
    """The reverse of `pack`. Each rank takes a slab of the rules. Collective."""
    team, itemsets = stored.team, itemset_layout.unpack(stored)
    read, totals = _read_datasets(stored), stored.totals["itemsets"]
    blocks = stored.blocks(read, tuning.rule_block_rules)
    own = SpilledRules((_table_of(block, totals) for block in blocks), team.workspace)
    parameters, advice = stored.parameters, stored.totals["advice"]
    if share := stored.share:
        shown = _table_of({each: share["shown"][each.path] for each in read}, totals)
        rules = Rules(stored.comm, itemsets, own, parameters, share["rules"], advice, shown)
    else:
        rules = Rules.of(team, itemsets, own, parameters, advice)
    rules.chosen, rules.holdout = stored.totals.get("chosen"), stored.totals.get("holdout")
    if WEIGHTS in stored:
        rules.weights = np.array(whole(stored[WEIGHTS]), np.float64)
        if set(own.items_on.values()) != {len(own)} or not np.isfinite(rules.weights).all():
            raise ValueError("its weights don't match its rules")
    return rules


def read_block(stored: Stored, span: slice) -> RuleBlock:
    """Some consecutive rules."""
    return _table_of(stored.block(_read_datasets(stored), span), stored.totals["itemsets"])


def _read_datasets(stored: Stored) -> list[Dataset]:
    """`RULES`, and those of `SALES_COLUMNS` that the totals call for."""
    facts = stored.totals["itemsets"].get("sales") or {}
    known = (
        name
        for name in SALES_COLUMNS
        if ("total_value" if name == "value" else "transactions_a") in facts
    )
    return RULES + [MEASURED[name] for name in known]


def _block_of(table: RuleBlock, datasets: Sequence[Dataset]) -> DatasetRows:
    own_rows = table.itemset_rows.take(table.columns["itemset"])
    side_rows = [table.columns[f"{side}_row"] for side in SIDES]
    block = {ITEMSET_ROWS: np.column_stack([own_rows, *side_rows])}
    for side in SIDES:
        sets = table.side(side)
        block |= {OFFSETS[side]: sets.offsets, ITEMS[side]: sets.items}
    counts = table.counts()
    return block | {
        each: counts.measure(name) for name, each in MEASURED.items() if each in datasets
    }


def _table_of(block: DatasetRows, totals: dict[str, Any]) -> RuleBlock:
    """The reverse of `_block_of`. The kernels check no bounds, so the rest are checked here."""
    transactions, of_a = (
        totals["transactions"],
        (totals.get("sales") or {}).get("transactions_a", 0),
    )
    sales = {name: block[MEASURED[name]] for name in SALES_COLUMNS if MEASURED[name] in block}
    left, right = (
        Sets(block[OFFSETS[side]], block[ITEMS[side]].astype(np.uint32)) for side in SIDES
    )
    own_rows, left_rows, right_rows = block[ITEMSET_ROWS].T.copy()
    both, left_counts, right_counts = (block[MEASURED[name]] for name in COUNTS)
    fits = (both > 0) & (both <= np.minimum(left_counts, right_counts))
    fits &= np.maximum(left_counts, right_counts) <= transactions
    left_lengths, right_lengths = left.lengths(), right.lengths()
    fits &= (left_lengths > 0) & (right_lengths > 0) & (left_lengths + right_lengths <= LONGEST)
    if of_a:
        in_a, left_in_a = sales["count_a"], sales["antecedent_count_a"]
        fits &= (in_a >= 0) & (in_a <= np.minimum(left_in_a, both)) & (left_in_a <= of_a)
        fits &= both - in_a <= left_counts - left_in_a
    if not fits.all():
        raise ValueError("the counts or lengths of its rules are impossible")

    items, subsets = unite(left.offsets, left.items, right.offsets, right.items)
    rows, firsts, numbers = np.unique(own_rows, return_index=True, return_inverse=True)
    columns = {
        "itemset": numbers.astype(np.uint32),
        "right": subsets,
        "antecedent_row": left_rows,
        "consequent_row": right_rows,
        "antecedent_count": left_counts.astype(np.uint32),
        "consequent_count": right_counts.astype(np.uint32),
        **{name: column.astype(SALES_COLUMNS[name]) for name, column in sales.items()},
    }
    united = Sets(left.offsets + right.offsets, items)
    itemsets = united.take(firsts)
    is_in_order = items[1:] < items[:-1]
    is_in_order[united.offsets[1:-1] - 1] = True  # from one rule to the next
    named = itemsets.take(numbers)
    is_named = np.array_equal(named.offsets, united.offsets) and np.array_equal(named.items, items)
    if not (is_in_order.all() and is_named):
        raise ValueError("its rules don't match their itemsets")
    return RuleBlock(columns, itemsets, rows, both[firsts].astype(np.uint32), transactions, of_a)


def rows(rules: Rules) -> Rows:
    """This rank's rows for CSV, Parquet and the like."""
    import pyarrow as pa

    names = pa.array(rules.itemsets.shown_names, pa.string())
    start = 0
    for block in _in_small_blocks(rules):
        counts = block.counts()
        sides = {side: block.side(side).as_lists(names) for side in SIDES}
        measures = {name: counts.measure(name) for name in _measures(rules)}
        for name in measures.keys() & {"confidence_a", "confidence_b"}:
            measures[name] = pa.array(measures[name], from_pandas=True)  # NaN as an empty cell
        if rules.weights is not None:
            measures["weight"] = rules.weights[start : start + len(block)]
            start += len(block)
        yield pa.table(sides | measures)


def _in_small_blocks(rules: Rules) -> Iterator[RuleBlock]:
    """Blocks whose items take about `BLOCK_BYTES` at most, once they are spelled out."""
    name_bytes = np.array([len(name.encode()) + 4 for name in rules.itemsets.shown_names])
    for block in rules.own.blocks():
        itemsets = block.itemsets
        rule_bytes = name_bytes.take(itemsets.items).sum() / max(len(itemsets), 1)
        step = int(BLOCK_BYTES / (rule_bytes + 8 * len(_measures(rules)))) + 1
        yield from map(block.take, spans(0, max(len(block), 1), step))


def _measures(rules: Rules) -> list[str]:
    sales = rules.shown.counts().sales_measures
    return [*STANDARD_MEASURES, *rules.parameters.get("measures", ()), *sales]


LAYOUT = ResultLayout(
    result_type=Rules,
    totals=TOTALS,
    entries=[*itemset_layout.LAYOUT.entries, *SETS, *MEASURED.values(), WEIGHTS],
    pack=pack,
    unpack=unpack,
    check=check,
)
