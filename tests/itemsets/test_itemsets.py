import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine.itemsets import frequent_itemsets
from tests.support import references
from tests.support.launching import share

pytestmark = pytest.mark.kernels

RANKS = st.integers(1, 4)
METHODS = st.sampled_from(["auto", "son", "prefix"])
TARGETS = st.sampled_from(["frequent", "closed", "maximal"])
LENGTHS = st.sampled_from(
    [{}, {}, {"max_length": 1}, {"max_length": 3}, {"min_length": 2, "max_length": 4}]
)
# Thresholds so low that small inputs take the paths meant for large ones.
LARGE_PATHS = {
    "itemset_least_local_count": 1,
    "itemset_son_local_count": 1,
    "itemset_son_baskets": 1,
    "itemset_shared_bytes": 0,
}
PATHS = st.sampled_from([{}, LARGE_PATHS, LARGE_PATHS | {"itemset_most_candidates": 20}])


@st.composite
def basket_lists(draw, longest=8):
    """Dense or sparse, about the 64 items of a mask, with repeats and items that come together."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    items, count = draw(st.sampled_from([(3, 3), (8, 40), (20, 60), (70, 200), (150, 300)]))
    patterns = rng.integers(0, items, (draw(st.integers(1, 30)), longest // 2))
    baskets = []
    for _ in range(draw(st.integers(count // 3, count))):
        pattern = patterns[rng.integers(len(patterns)), : rng.integers(longest // 2 + 1)]
        baskets.append(
            [
                f"i{item}"
                for item in (*pattern, *rng.integers(0, items, rng.integers(longest // 2 + 1)))
            ]
        )
    return baskets


def own_itemsets(comm, baskets, options):
    found = frequent_itemsets(share(comm, baskets), comm=comm, **options)
    return list(found), found.summary()


def mine(on_ranks, ranks, baskets, tuned=None, **options):
    outcomes = on_ranks(ranks, own_itemsets, baskets, options, tuned=tuned)
    rows = [row for own, _ in outcomes for row in own]
    assert all(summary["itemsets"] == len(rows) for _, summary in outcomes)
    return rows, outcomes[0][1]


def as_dict(rows):
    found = {frozenset(items): count for items, count in rows}
    assert len(found) == len(rows)
    return found


@given(basket_lists(), st.integers(1, 6), TARGETS, LENGTHS, METHODS, RANKS, PATHS)
def test_every_method_gives_brute_forces_itemsets_in_one_order(
    on_ranks, baskets, count, target, lengths, method, ranks, paths
):
    options = {"min_count": count, "target": target, **lengths}
    rows, summary = mine(on_ranks, ranks, baskets, paths, method=method, **options)
    assert as_dict(rows) == references.itemsets(baskets, **options)
    assert (summary["transactions"], summary["items"]) == (len(baskets), len(set().union(*baskets)))
    assert rows == mine(on_ranks, 1, baskets, method="prefix", **options)[0]


@pytest.mark.parametrize("method", ["auto", "son"])
@pytest.mark.parametrize("most_candidates", [10**6, 3], ids=["in one go", "after giving up"])
def test_sorted_baskets_are_dealt_and_then_serve_any_method(on_ranks, method, most_candidates):
    baskets = [[f"region {n // 201}", f"a{n % 3}", f"b{n % 5}"] for n in range(603)]
    tuned = LARGE_PATHS | {"itemset_most_candidates": most_candidates}
    rows, _ = mine(on_ranks, 3, baskets, tuned, min_count=30, method=method)
    assert as_dict(rows) == references.itemsets(baskets, min_count=30)


@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
@pytest.mark.parametrize(("items", "density", "count"), [(24, 0.6, 260), (130, 0.16, 12)])
def test_both_vector_paths_agree_with_mlxtend_on_long_baskets(
    on_ranks, on_portable_ranks, target, items, density, count
):
    holds = np.random.default_rng(3).random((1500, items)) < density
    options = {"min_count": count, "target": target}
    rows, _ = mine(on_ranks, 3, holds, method="prefix", **options)
    assert rows == mine(on_portable_ranks, 2, holds, LARGE_PATHS, method="son", **options)[0]
    assert rows == mine(on_portable_ranks, 2, holds, method="prefix", **options)[0]
    if target == "frequent":
        import pandas as pd
        from mlxtend import frequent_patterns as mlxtend

        peer = mlxtend.apriori(pd.DataFrame(holds), (count - 0.5) / 1500, low_memory=True)
        assert as_dict(rows) == dict(
            zip(peer["itemsets"], (peer["support"] * 1500).round(), strict=True)
        )


def by_son_with_equal_shares(comm, baskets, count):
    found = frequent_itemsets(baskets, min_count=count, method="son", replicated=False, comm=comm)
    return list(found)


def test_son_finds_an_itemset_that_is_just_frequent_in_every_partition(on_ranks):
    baskets = [["a", "b"], ["a", "b"], ["a", "c"], ["b", "c"]]
    outcomes = on_ranks(3, by_son_with_equal_shares, baskets, 6, tuned=LARGE_PATHS)
    assert as_dict([row for own in outcomes for row in own]) == references.itemsets(baskets * 3, 6)


def own_by_son(comm, partitions, count):
    found = frequent_itemsets(partitions[comm.rank], min_count=count, method="son", comm=comm)
    return list(found), found.candidates


@pytest.mark.parametrize(("together", "candidates"), [(13, 2), (14, 3)])
def test_son_counts_only_what_its_bound_leaves_open(on_ranks, together, candidates):
    """Both partitions are mined at 7, so the second may hold the pair 6 times unseen."""
    first = [["a", "b"]] * together + [["a"], ["b"]] * (14 - together) + [["a"]] * together
    outcomes = on_ranks(2, own_by_son, [first, [["a"], ["b"]] * 14], 20, tuned=LARGE_PATHS)
    assert [row for own, _ in outcomes for row in own] == [(("a",), 28 + together), (("b",), 28)]
    assert outcomes[0][1] == candidates


@given(basket_lists(6), st.integers(1, 40), TARGETS, LENGTHS, RANKS)
def test_top_k_takes_the_highest_count_that_keeps_enough(
    on_ranks, baskets, k, target, lengths, ranks
):
    counts = sorted(set(references.itemsets(baskets, 1).values()), reverse=True)
    wanted = next(
        (n for n in counts if len(references.itemsets(baskets, n, target, **lengths)) >= k), 1
    )
    rows, summary = mine(on_ranks, ranks, baskets, top_k=k, target=target, **lengths)
    assert summary["min_count"] == wanted
    assert as_dict(rows) == references.itemsets(baskets, wanted, target, **lengths)


@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize("length", [60, 500])
def test_one_long_basket_has_one_set(on_ranks, target, length):
    rows, _ = mine(on_ranks, 3, [range(length)], min_count=1, target=target)
    assert as_dict(rows) == {frozenset(range(length)): 1}


def test_support_is_an_exact_decimal(on_ranks):
    assert mine(on_ranks, 2, [["a"]] * 7 + [["b"]] * 93, min_support=0.07)[1]["min_count"] == 7


def test_an_empty_answer_names_a_support_that_gives_one(on_ranks):
    rows, summary = mine(on_ranks, 2, [["a", "b"], ["a"], ["c"]], min_count=3)
    assert rows == []
    assert "min_count=2 (min_support=0.666)" in summary["advice"]


@pytest.mark.parametrize("method", ["son", "prefix"])
def test_max_results_is_exact(on_ranks, method):
    options = {"min_count": 4, "method": method}
    assert len(mine(on_ranks, 3, [range(8)] * 9, LARGE_PATHS, max_results=255, **options)[0]) == 255
    with pytest.raises(UserError, match="over 254 frequent itemsets"):
        mine(on_ranks, 3, [range(8)] * 9, LARGE_PATHS, max_results=254, **options)
