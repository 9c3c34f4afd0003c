"""The two promises: a released program keeps working, and a stored file opens whole.

A later release may add fields and options. Every one that a release recorded must stay as it was.
"""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mpimine
from tests.support.launching import ROOT
from tests.support.variants import SAVED, assert_still_holds, observed

RELEASE = ROOT / "tests/released/b72e463"
SEEN = json.loads((RELEASE / "seen.json").read_text())
STORED = ["core.h5", "cut.h5", "itemsets.h5", "closed.h5", "rules.h5", "dbscan.h5"]


def as_json(value):
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("list")
    if isinstance(value, dict):
        return {str(name): as_json(inner) for name, inner in value.items()}
    if isinstance(value, frozenset):
        return sorted(map(str, value))
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    return value.tolist() if hasattr(value, "tolist") else value


def assert_holds(now, then):
    if isinstance(then, dict):
        for name in then:
            assert_holds(now[name], then[name])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, 1e-9, nan_ok=True) if isinstance(then, float) else then)


# How each recorded field was got, where it is no plain attribute.
GETTERS = {
    "all": list,
    "len": len,
    "frame": lambda result: result.to_pandas(),
    "summary": lambda result: result.summary(),
    "names": lambda itemsets: itemsets.item_names,
    "itemsets": lambda rules: len(rules.itemsets),
    "recommend": lambda rules: [r._asdict() for r in rules.recommend(["tea", "bread"], top=3)],
    "table": lambda model: model.cluster_table(),
    "predict": lambda model: model.predict([[8, 1], [50, 50], [3.5, -6]]),
    "params": lambda model: model.get_params(),
}


def fields_of(result, names):
    return {
        name: as_json(GETTERS[name](result) if name in GETTERS else getattr(result, name))
        for name in names
    }


def loaded(comm, name):
    from mpimine.report.page import page_of

    assert "<img" in page_of(RELEASE / name)
    return fields_of(mpimine.load(RELEASE / name), SEEN[f"load {name}"])


@pytest.mark.parametrize("name", STORED)
def test_a_stored_result_opens_whole(on_ranks, name):
    assert_holds(on_ranks(1, loaded, name)[0], SEEN[f"load {name}"])


LATER = ROOT / "tests/released/19a2da9/files"


def observed_in(comm, name):
    return observed(mpimine.load(LATER / f"{name}.h5"))


@pytest.mark.parametrize("name", SAVED)
def test_a_stored_result_of_the_next_release_opens_whole(on_ranks, name):
    seen = json.loads((LATER / "seen.json").read_text())
    assert_still_holds(on_ranks(1, observed_in, name)[0], seen[name], name)


def released_program(comm):
    """As a user of the release wrote it."""
    from mpimine.core import find_core, find_reduct
    from mpimine.dbscan import DBSCAN
    from mpimine.itemsets import frequent_itemsets
    from mpimine.rules import association_rules

    results = {}
    with chdir(RELEASE):
        machines = pd.read_csv("machines.csv")
        points = pd.read_csv("points.csv")
        baskets = [line.split(",") for line in Path("baskets.csv").read_text().splitlines()]
        results["find_reduct"] = find_reduct(
            "machines.csv", decision="fault", tolerance=0.01, delimiter=",", comm=comm
        )
    orders = pd.Series(baskets).explode().rename_axis("order").reset_index(name="item")
    results["find_core"] = find_core(
        machines, decision="fault", ignore=["noise"], missing="drop", all_reducts=True, comm=comm
    )
    results["frequent_itemsets"] = frequent_itemsets(
        baskets, 0.1, method="son", min_length=2, max_length=3, comm=comm
    )
    results["long frame"] = frequent_itemsets(
        orders, min_count=25, basket_column="order", item_column="item", target="closed", comm=comm
    )
    one_hot = pd.crosstab(orders["order"], orders["item"]) > 0
    results["one-hot frame"] = frequent_itemsets(one_hot, top_k=12, comm=comm)
    results["association_rules"] = association_rules(
        baskets, min_support=0.06, min_lift=1.1, max_consequent=1, sort="confidence", comm=comm
    )
    results["rules from itemsets"] = association_rules(
        frequent_itemsets(baskets, 0.05, comm=comm), min_confidence=0.7, antecedent="tea"
    )
    model = DBSCAN(0.6, min_samples=4, metric="manhattan", max_points=50, comm=comm)
    model.fit(points, sample_weight=np.arange(len(points)) % 3)
    results["DBSCAN"] = model.set_params(comm=None)
    return {name: fields_of(result, SEEN[name]) for name, result in results.items()}


def test_a_released_program_gives_the_same_answers(on_ranks):
    for name, fields in on_ranks(1, released_program)[0].items():
        assert_holds(fields, SEEN[name])


@pytest.mark.parametrize("line", [line for line in SEEN if ".h5 --" in line])
def test_a_released_command_on_a_stored_file(mpimine, line):
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)
    assert_holds(mpimine(*line.split(), "--json").json, SEEN[line])


def help_of(comm, command):
    from mpimine.cli.parsing import parse

    return parse(command, ["--help"], print)["help"]


@pytest.mark.parametrize("entry", [entry for entry in SEEN if entry.startswith("options of")])
def test_no_flag_is_gone(on_ranks, entry):
    (text,) = on_ranks(1, help_of, entry.removeprefix("options of "))
    assert set(SEEN[entry]) <= set(text.replace(",", " ").split())
