"""Every kind of result and estimator that a user can store, and all that each can tell.

Only public names are used, so an earlier release can run this file. That is how the files in
tests/released are made: `PYTHONPATH=RELEASE/src python tests/support/variants.py FOLDER`,
followed by the names of any variants that are too new for that release.
"""

import json
import pickle
import sys
import warnings
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
from mpi4py import MPI

import mpimine
from mpimine.core import ReductSelector, find_core
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from mpimine.induce import RuleClassifier, decision_rules
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules

ROW = np.arange(36)
XY = ["x", "y"]
POINTS = pd.DataFrame(
    {
        "x": ROW % 3 * 4 + ROW * 7 % 11 / 10,
        "y": np.where(ROW == 35, 9, 1 + ROW * 5 % 13 / 10),
        "w": 1 + ROW % 4,
        "site/name": np.where(ROW % 2, "north", "süd"),
        "note": [None if row % 5 == 0 else f"n{row}" for row in ROW],
        "when": pd.Timestamp("2024-03-01") + pd.to_timedelta(ROW, "min"),
    }
)
WRITTEN_TIMES = POINTS.assign(when=POINTS["when"].dt.strftime("13/%m/%Y %H:%M"))
TABLE = pd.DataFrame(
    {
        "sky": np.array(["sun", "rain", "fog"])[ROW % 3],
        "heat": ROW * 7 % 12 * 1.5,
        "wind": ROW // 2 % 2,
        "walk": np.where((ROW % 3 == 0) | (ROW * 7 % 12 > 8) | (ROW == 1), "yes", "no"),
    }
)
X, Y = TABLE.drop(columns="walk"), TABLE["walk"]
BASKETS = [[item for item in range(2, 8) if row % item < 2] for row in ROW.tolist()]
WORDS = [[f"item {item}" for item in basket] for basket in BASKETS]
CUT = {"discretize": "quantile", "bins": 3}
SAVED = [
    "core_reducts",
    "classifier",
    "itemsets_cut",
    "rules",
    "dbscan_groups",
    "hdbscan",
    "applied_labels",
]
VARYING = (
    "partitions",
    "memory_bytes",
    "budget_bytes",
    "least_budget_bytes",
    "estimated_memory_bytes",
)


def variants(comm):
    """A function that makes each, by name. Each rank passes its share of the rows."""

    def own(rows):
        return rows[len(rows) * comm.rank // comm.size : len(rows) * (comm.rank + 1) // comm.size]

    def dbscan(eps=0.6, points=POINTS, reading=None, **options):
        model = DBSCAN(eps, min_samples=3, columns=XY, comm=comm, **options)
        return model.fit(own(points), **reading or {})

    def hdbscan(reading=None, **options):
        return HDBSCAN(4, columns=XY, comm=comm, **options).fit(own(POINTS), **reading or {})

    def rules(baskets=WORDS, min_count=6, **options):
        return association_rules(own(baskets), min_count=min_count, comm=comm, **options)

    def used(model):
        observed(model)  # leaves its caches and indexes filled
        return model

    def decisions(**options):
        return decision_rules(own(TABLE), comm=comm, **options)

    def core(**options):
        return find_core(own(TABLE), comm=comm, **options)

    def itemsets(baskets, min_count=5, **options):
        return frequent_itemsets(own(baskets), min_count=min_count, comm=comm, **options)

    timed = {"time": "when", "time_eps": 1200}
    return {
        "core": core,
        "core_reducts": lambda: core(reduct=True, all_reducts=True, **CUT),
        "core_entropy": lambda: core(criterion="entropy", reduct=True, where="wind == 1"),
        "selector": lambda: ReductSelector(comm=comm).fit(own(X.to_numpy()), own(Y)),
        "selector_frames": lambda: (
            ReductSelector(comm=comm, **CUT).set_output(transform="pandas").fit(own(X), own(Y))
        ),
        "decision_rules": lambda: decisions(**CUT),
        "decision_rule": lambda: decisions()[0],
        "classifier": lambda: RuleClassifier(comm=comm, **CUT).fit(own(X), own(Y)),
        "classifier_numbers": lambda: RuleClassifier(comm=comm).fit(own(X), own(ROW % 11 * 5)),
        "itemsets": lambda: itemsets(BASKETS),
        "itemsets_objects": lambda: itemsets([[(i, "a") for i in b] for b in BASKETS]),
        "itemsets_closed": lambda: itemsets(WORDS, target="closed", min_length=2),
        "itemsets_cut": lambda: itemsets(TABLE, layout="table", where="wind == 1", **CUT),
        "itemsets_none": lambda: itemsets(WORDS, 37),
        "rules": lambda: used(rules(BASKETS, sort="lift", measures=["jaccard"])),
        "rules_table": lambda: rules(TABLE, layout="table", consequent_column="walk", **CUT),
        "rules_none": lambda: rules(min_count=37),
        "rules_of_frame": lambda: association_rules(itemsets(BASKETS).to_pandas(), comm=comm),
        "rules_by_support": lambda: association_rules(
            itemsets(BASKETS).to_pandas(), support_only=True, min_threshold=0.2, comm=comm
        ),
        "rule": lambda: next(iter(rules()), None),
        "recommendations": lambda: rules().recommend(["item 6"]),
        "dbscan": lambda: used(dbscan(keep=["note", "when", "w"], reading={"where": "w < 4"})),
        "dbscan_unfitted": lambda: DBSCAN(2, metric="manhattan"),
        "dbscan_groups": lambda: dbscan(group_by="site/name", weight="w", **timed),
        "dbscan_written_times": lambda: dbscan(points=WRITTEN_TIMES, **timed),
        "dbscan_periodic": lambda: dbscan(periodic=[12, 10], mass="w"),
        "dbscan_standardized": lambda: dbscan(None, standardize=True, suggest_eps=True),
        "dbscan_sweep": lambda: dbscan([0.4, 0.8, 5]),
        "dbscan_globe": lambda: dbscan(60, metric="haversine"),
        "dbscan_noise": lambda: dbscan(1e-9),
        "dbscan_result": lambda: dbscan().result_,
        "dbscan_estimate": lambda: dbscan(estimate=True),
        "hdbscan": lambda: used(hdbscan({"where": "w < 4"}, keep=["note"], mass="w")),
        "hdbscan_centres": lambda: hdbscan(standardize=True, store_centers="centroid"),
        "hdbscan_result": lambda: hdbscan(periodic=[12, 10]).result_,
        "applied_rules": lambda: mpimine.apply(rules(), own(WORDS[:9]), comm=comm),
        "applied_classes": lambda: mpimine.apply(decisions(), own(TABLE), comm=comm),
        "applied_labels": lambda: mpimine.apply(dbscan(), own(POINTS), keep=["note"], comm=comm),
    }


def observed(thing):
    """What its public attributes and methods give, as JSON's values. Collective."""
    if isinstance(thing, tuple | list | None):
        return plain([type(thing).__name__, repr(thing)])
    facts = {}
    if hasattr(thing, "get_params"):
        facts["parameters"] = thing.get_params() | {"comm": None}
        for name in dir(thing):
            if name.endswith("_") and not name.startswith("_") and hasattr(thing, name):
                value = getattr(thing, name)
                facts[name] = observed(value) if hasattr(value, "summary") else value
        if hasattr(thing, "cluster_table") and hasattr(thing, "result_"):
            is_written = getattr(thing.result_, "time_spellings", None)
            facts["predict"] = thing.predict(WRITTEN_TIMES if is_written else POINTS)
            facts["table"] = thing.cluster_table()
        rows = X if hasattr(thing, "feature_names_in_") else X.to_numpy()
        for method in ("condensed_tree", "get_feature_names_out"):
            facts[method] = getattr(thing, method, list)()
        for method in ("predict_proba", "transform"):
            facts[method] = getattr(thing, method, len)(rows)
        return plain(facts)
    facts["summary"] = getattr(thing, "summary", dict)()
    if hasattr(thing, "to_pandas"):
        facts["frame"] = thing.to_pandas()
    if hasattr(thing, "recommend"):
        facts["recommend"] = [tuple(found) for found in thing.recommend([6, "sky=sun"])]
    if hasattr(thing, "__iter__"):
        facts["own"] = [tuple(each) for each in thing]
    if hasattr(thing, "save") and thing.comm.size == 1:
        with TemporaryDirectory() as folder, chdir(folder):
            thing.save("rows.csv")
            facts["csv"] = Path("rows.csv").read_text()
    return plain(facts)


def plain(value):
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("list")
    if isinstance(value, dict):
        return {str(name): plain(inner) for name, inner in value.items() if name not in VARYING}
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    is_plain = isinstance(value, str | int | float | None) and value == value
    return value if is_plain else str(value)


def assert_still_holds(now, then, where):
    """A later release may add fields."""
    if isinstance(then, dict):
        for key in then:
            assert_still_holds(now[key], then[key], f"{where}/{key}")
    else:
        assert now == then, f"{where} is {now}, and was {then}"


def record(folder, *too_new):
    warnings.simplefilter("ignore")
    pickles, files = folder / "pickles", folder / "files"
    pickles.mkdir(parents=True)
    files.mkdir()
    makers = variants(MPI.COMM_WORLD)
    made = {name: make() for name, make in makers.items() if name not in too_new}
    for name in SAVED:
        getattr(made[name], "result_", made[name]).save(files / f"{name}.h5")
    loaded = {name: mpimine.load(files / f"{name}.h5") for name in SAVED}
    made["dbscan_loaded"] = loaded["dbscan_groups"]
    joblib.dump(made, pickles / "all.joblib", compress=("xz", 9))
    for name, thing in made.items():
        (pickles / f"{name}.pickle").write_bytes(pickle.dumps(thing))
    for place, things in [(pickles, made), (files, loaded)]:
        seen = {name: observed(thing) for name, thing in things.items()}
        (place / "seen.json").write_text(json.dumps(seen) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]), *sys.argv[2:])
