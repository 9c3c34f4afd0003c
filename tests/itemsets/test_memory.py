"""Itemsets within a budget: the same rows, whichever part goes through scratch."""

import pickle
import warnings

import numpy as np
import pytest

from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning
from mpimine.itemsets import frequent_itemsets
from tests.support.launching import share

pytestmark = pytest.mark.kernels

TARGETS = ["frequent", "closed", "maximal"]


def random_table(rows, shares):
    return np.random.default_rng(8).random((rows, len(shares))) < shares


SPARSE = random_table(3000, np.full(120, 0.03))
LONG_TAIL = random_table(4000, 0.5 / np.arange(1, 200) ** 1.1)
DENSE = random_table(6000, np.linspace(0.9, 0.3, 8))
FEW = random_table(30, np.linspace(1, 0.5, 14))
EQUAL = np.ones((3, 13), bool)


def within(comm, available_bytes, table, options, job=frequent_itemsets):
    """The rows, the result, the warnings and the bytes spilled, with this much memory."""
    from unittest.mock import patch

    from mpimine._framework import runner
    from mpimine._memory.workspace import Workspace

    workspace = Workspace(budget=available_bytes, available_bytes=available_bytes, is_given=True)
    with (
        patch.object(  # a budget this small is refused as an option
            runner,
            "open_workspace",
            lambda team, _: vars(team).update(workspace=workspace),
        ),
        tuning.replaced(itemset_item_bytes=0),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        result = job(share(comm, table), comm=comm, **options)
    facts = {"warned": [str(w.message) for w in warned], "spilled": workspace.spilled_bytes}
    assert list(pickle.loads(pickle.dumps(result))) == list(result)
    return list(result), facts | result.summary() | {"text": str(result)}


def mine(on_ranks, ranks, available_bytes, table, job=frequent_itemsets, **options):
    """The summary of a run within a budget, once its rows are seen to be those of a free run."""
    [(expected, free)] = on_ranks(1, within, 1 << 40, table, options, job)
    outcomes = on_ranks(ranks, within, available_bytes, table, options, job)
    facts = outcomes[0][1]
    assert [row for rows, _ in outcomes for row in rows] == expected
    assert facts["text"].splitlines()[2:] == free["text"].splitlines()[2:]  # all but the method
    assert facts.get("advice") == free.get("advice")
    assert free["spilled"] == 0 < sum(own["spilled"] for _, own in outcomes)
    return facts


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("target", TARGETS)
def test_the_prefix_method_goes_in_passes(on_ranks, ranks, target):
    facts = mine(on_ranks, ranks, 40_000, SPARSE, min_count=3, target=target, method="prefix")
    assert (facts["method"], facts["warned"]) == ("prefix", [])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("target", TARGETS)
def test_son_goes_in_passes_even_on_sorted_baskets(on_ranks, ranks, target):
    table = DENSE[np.lexsort(DENSE.T)]
    facts = mine(on_ranks, ranks, 80_000, table, min_count=900, target=target, method="son")
    assert (facts["method"], facts["warned"]) == ("son", [])


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("lengths", [{}, {"min_length": 3}, {"max_length": 2}])
def test_son_mines_the_items_whose_baskets_are_too_many(on_ranks, ranks, lengths):
    facts = mine(on_ranks, ranks, 50_000, LONG_TAIL, min_count=3, **lengths)
    assert (facts["method"], facts["warned"]) == ("prefix", [])


def test_a_method_that_does_not_fit_gives_way_and_says_so(on_ranks):
    facts = mine(on_ranks, 2, 80_000, DENSE, min_count=900, target="closed", method="prefix")
    assert facts["method"] == "son"
    assert "so SON ran" in facts["warned"][0]
    facts = mine(on_ranks, 2, 40_000, SPARSE, min_count=3, method="son")
    assert facts["method"] == "prefix"
    assert "the prefix method takes over" in facts["warned"][0]


@pytest.mark.parametrize(("ranks", "method"), [(1, "prefix"), (4, "prefix"), (2, "son")])
@pytest.mark.parametrize(
    ("table", "target"), [(FEW, "frequent"), (FEW, "closed"), (EQUAL, "frequent")]
)
def test_an_answer_that_outgrows_the_budget_streams(on_ranks, ranks, method, table, target):
    mine(on_ranks, ranks, 16_000, table, min_count=2, target=target, method=method)


@pytest.mark.parametrize("target", TARGETS)
def test_top_k(on_ranks, target):
    mine(on_ranks, 2, 200_000, DENSE, top_k=12, target=target)


def test_the_advice_on_an_empty_answer(on_ranks):
    assert mine(on_ranks, 2, 40_000, SPARSE, min_count=50, min_length=3)["advice"]


def test_what_cannot_go_in_passes_names_a_budget_that_does(on_ranks):
    options = {"min_count": 3, "target": "closed"}
    with pytest.raises(UserError, match=r"baskets that hold '0' must fit.*Give memory='3M'"):
        on_ranks(2, within, 50_000, LONG_TAIL, options)
    assert on_ranks(2, within, 3 << 20, LONG_TAIL, options)[0][0]
