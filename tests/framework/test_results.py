"""Results on disk, and back again."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import mpimine
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules
from tests.support.launching import ROOT, SAMPLES

pytestmark = pytest.mark.kernels

BASKETS = SAMPLES / "baskets.csv"
JOBS = {
    "core": lambda comm: find_core(
        SAMPLES / "machines.csv", comm=comm, reduct=True, all_reducts=True
    ),
    "cuts": lambda comm: find_core(SAMPLES / "points.csv", comm=comm, discretize="quantile"),
    "itemsets": lambda comm: frequent_itemsets(BASKETS, 0.01, comm=comm),
    "maximal": lambda comm: frequent_itemsets(BASKETS, 0.01, comm=comm, target="maximal"),
    "no itemsets": lambda comm: frequent_itemsets(BASKETS, 1, comm=comm),
    "rules": lambda comm: association_rules(BASKETS, comm=comm, min_support=0.01, sort="lift"),
    "no rules": lambda comm: association_rules(BASKETS, comm=comm, min_support=1),
    "dbscan": lambda comm: DBSCAN(0.35, comm=comm, suggest_eps=True).fit(SAMPLES / "points.csv"),
    "hdbscan": lambda comm: HDBSCAN(25, comm=comm).fit(SAMPLES / "points.csv"),
    "noise": lambda comm: DBSCAN(1e-9, comm=comm).fit(SAMPLES / "points.csv"),
}
BY_RANKS = ("partitions", "model/first", "model/second", "model/level", "model/serials")
SHARED_OUT = {
    "rule_most_copied": 30,
    "rule_block_rules": 50,
    "write_block_rows": 50,
}


def save(comm, job, *paths):
    result = JOBS[job](comm)
    for path in paths:
        result.save(path)


def datasets_in(path):
    """All but those that depend on the number of ranks."""
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        names = [
            name
            for name in names
            if isinstance(file[name], h5py.Dataset) and not name.startswith(BY_RANKS)
        ]
        return {name: file[name][:].tolist() for name in names}


@pytest.mark.parametrize("job", JOBS)
def test_files_are_the_same_at_any_rank_count(on_ranks, tmp_path, job):
    for ranks in (1, 4):
        paths = [tmp_path / f"{ranks}.{suffix}" for suffix in ("h5", "csv", "parquet")]
        on_ranks(ranks, save, job, *paths, tuned=SHARED_OUT if ranks > 1 else {})
    assert datasets_in(tmp_path / "1.h5") == datasets_in(tmp_path / "4.h5")
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "4.csv").read_bytes()
    table = pd.read_parquet(tmp_path / "4.parquet")
    assert table.equals(pd.read_parquet(tmp_path / "1.parquet"))
    for name, cells in pd.read_csv(tmp_path / "4.csv", engine="pyarrow").items():
        is_list = name in ("itemset", "antecedent", "consequent")
        assert list(cells.map(json.loads) if is_list else cells) == list(
            table[name].map(list) if is_list else table[name]
        )
    assert len(list(tmp_path.iterdir())) == 6


def loaded_and_fresh(comm, job, path):
    def facts(result):
        if isinstance(result, DBSCAN | HDBSCAN):
            return (
                result.labels_.tolist(),
                result.predict(np.eye(2)).tolist(),
                result.cluster_table().to_dict(),
            )
        advice = result.recommend(["bread"]) if hasattr(result, "recommend") else None
        return type(result), result.to_pandas().to_dict(), str(result).splitlines()[2:], advice

    return facts(mpimine.load(path)), facts(JOBS[job](comm))


@pytest.mark.parametrize("job", JOBS)
def test_load_gives_back_what_the_function_returned(on_ranks, tmp_path, job):
    on_ranks(3, save, job, tmp_path / "result.h5", tuned=SHARED_OUT)
    ((loaded, fresh),) = on_ranks(1, loaded_and_fresh, job, tmp_path / "result.h5")
    assert loaded == fresh


def rules_from(comm, source):
    return association_rules(source, comm=comm, sort="lift").to_pandas()


def fresh_rules(comm):
    return JOBS["rules"](comm).to_pandas()


def test_rules_from_saved_itemsets_need_all_of_them(on_ranks, tmp_path):
    for job in ("itemsets", "maximal"):
        on_ranks(2, save, job, tmp_path / f"{job}.h5")
    assert on_ranks(3, rules_from, tmp_path / "itemsets.h5")[0].equals(on_ranks(1, fresh_rules)[0])
    with pytest.raises(mpimine.UserError, match="rules need all frequent itemsets"):
        on_ranks(3, rules_from, tmp_path / "maximal.h5")


def save_core(comm, table, *paths):
    result = find_core(table, weight="w", comm=comm)
    for path in paths:
        result.save(path)
    return mpimine.load(paths[0]).disc_without


def test_names_stay_text_and_measures_keep_every_digit(on_ranks, tmp_path):
    table = {"=1+1": [0, 1], "@b": [0, 1], "-c": [0, 1], "w": [2**60 + 1] * 2, "d": [0, 1]}
    paths, pairs = (
        [tmp_path / f"core.{suffix}" for suffix in ("h5", "csv", "parquet")],
        (2**60 + 1) ** 2,
    )
    assert on_ranks(1, save_core, table, *paths) == [{"=1+1": pairs, "@b": pairs, "-c": pairs}]
    written = pd.read_csv(paths[1], dtype=str)
    assert list(written["name"]) == ["'=1+1", "'@b", "'-c"]
    assert (
        set(written["disc_without"].map(int))
        == set(pd.read_parquet(paths[2])["disc_without"])
        == {pairs}
    )


def without(path):
    return lambda file: file.pop(path)


def changed(path, change):
    def damage(file):
        values = change(file.pop(path)[:])
        file[path] = values

    return damage


def with_total(name, value):
    def damage(file):
        file.attrs["totals"] = json.dumps(json.loads(file.attrs["totals"]) | {name: value})

    return damage


def shorter(values):
    return values[:-1]


DAMAGE = [
    ("core_reducts", without("witnesses/rows"), "lacks witnesses/rows"),
    ("core_reducts", changed("reduct", lambda rows: rows + 9), "reduct is out of range"),
    ("core_reducts", with_total("disc", "many"), "total 'disc'"),
    ("classifier", changed("rules/low", lambda codes: codes / 2), "rules/low has the wrong type"),
    ("classifier", changed("rules/offsets", lambda at: at[[0, 2, 1, *range(3, len(at))]]), "order"),
    ("itemsets_cut", changed("itemsets/items", shorter), "offsets don't match"),
    ("rules", changed("rules/lift", shorter), "rules/lift doesn't match"),
    ("dbscan_groups", changed("core_points", lambda rows: rows[:, :1]), "core_points doesn't"),
    ("dbscan_groups", changed("core_groups/site%2Fname", shorter), "column 'site/name'"),
    ("hdbscan", changed("selection/clusters", lambda rows: rows + 99), "out of range"),
    ("applied_labels", changed("columns/label", shorter), "column 'label'"),
]


def load(comm, path):
    mpimine.load(path, comm=comm)


@pytest.mark.parametrize(("name", "damage", "message"), DAMAGE)
def test_a_file_that_breaks_its_layout_is_refused(on_ranks, tmp_path, name, damage, message):
    path = shutil.copy(ROOT / f"tests/released/19a2da9/files/{name}.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        damage(file)
    with pytest.raises(mpimine.UserError, match=f"{message}.*damaged"):
        on_ranks(2, load, path)
