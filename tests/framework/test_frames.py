"""Results as Arrow tables and as pandas frames."""

import gc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mpimine
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from mpimine.induce import decision_rules
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules

BASKETS = [["tea", "jam"], ["tea", "egg"], ["tea", "jam", "egg"], ["jam"], ["tea", "jam"], ["é"]]
TABLE = {"a": list("xxyyzz"), "b": list("pqpqpq"), "d": list("nnyyny")}
POINTS = np.random.default_rng(0).random((60, 2))


def results_of(comm):
    def own(rows):
        return rows[len(rows) * comm.rank // comm.size : len(rows) * (comm.rank + 1) // comm.size]

    table = {name: own(cells) for name, cells in TABLE.items()}
    rules = association_rules(own(BASKETS), min_count=2, min_confidence=0.1, comm=comm)
    return {
        "itemsets": frequent_itemsets(own(BASKETS), min_count=1, comm=comm),
        "no itemsets": frequent_itemsets(own(BASKETS), min_count=6, comm=comm),
        "rules": rules,
        "apply": mpimine.apply(rules, own(BASKETS), comm=comm),
        "core": find_core(table, comm=comm),
        "induce": decision_rules(table, comm=comm),
        "dbscan": DBSCAN(0.15, comm=comm).fit(own(POINTS)),
        "hdbscan": HDBSCAN(comm=comm).fit(own(POINTS)),
    }


def tables_of(comm, folder):
    results = results_of(comm)
    for name, result in results.items():
        result.save(folder / f"{name}.parquet")
    return {name: result.to_arrow() for name, result in results.items()}


@pytest.mark.parametrize("ranks", [1, 3])
def test_to_arrow_gives_rank_0_the_rows_of_a_parquet_result(on_ranks, tmp_path, ranks):
    first, *others = on_ranks(ranks, tables_of, tmp_path)
    assert first["itemsets"].schema.field("itemset").type == pa.large_list(pa.string())
    for name, table in first.items():
        assert table.to_pylist() == pq.read_table(tmp_path / f"{name}.parquet").to_pylist()
        assert bool(len(table)) == (name != "no itemsets")
        assert all(other[name] == table[:0] for other in others)


def check_long_result(comm):
    found = frequent_itemsets(
        [list("abcdefghijklmnopq"), list("abq"), list("pq")], min_count=1, comm=comm
    )
    table, expected = found.to_arrow(), list(found)
    assert len(expected) == 2**17 - 1
    assert table["count"].to_pylist() == [count for _, count in expected]
    assert table["itemset"].to_pylist() == [list(items) for items, _ in expected]
    assert found.to_pandas()["itemsets"].tolist() == [frozenset(items) for items, _ in expected]


def test_the_blocks_of_a_long_result_do_not_overwrite_each_other(on_ranks):
    on_ranks(1, check_long_result)


def check_rules_by_support(comm):
    frame = frequent_itemsets([[1, 2], [1, 2], [1], [3]], min_count=2, comm=comm).to_pandas()
    rows = (
        association_rules(frame, support_only=True, min_threshold=0.1, comm=comm)
        .to_arrow()
        .to_pylist()
    )
    assert sorted(tuple(row.values()) for row in rows) == [(["1"], ["2"], 0.5), (["2"], ["1"], 0.5)]


def test_rules_by_support_have_lists_too(on_ranks):
    on_ranks(1, check_rules_by_support)


class Product:
    def __str__(self):
        return "product"


def check_tracking(comm):
    product = Product()
    sets = frequent_itemsets([[product, "tea"]], min_count=1, comm=comm).to_pandas()["itemsets"]
    assert [gc.is_tracked(items) for items in sets] == [product in items for items in sets]


def test_only_a_set_that_could_be_in_a_cycle_is_tracked_by_the_collector(on_ranks):
    on_ranks(1, check_tracking)
