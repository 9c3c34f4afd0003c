"""Each piece of advice is followed to the letter, and must then give an answer."""

import re
from ast import literal_eval

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules
from tests.support.launching import share

THRESHOLDS = ("min_count", "min_support", "top_k")


def summary_of(comm, job, baskets, options):
    if job == "rules":
        found = association_rules(share(comm, baskets), comm=comm, min_confidence=0, **options)
        return len(found), found.itemsets.advice
    found = frequent_itemsets(share(comm, baskets), comm=comm, **options)
    return len(found), found.advice


def with_threshold(options, **threshold):
    return {name: value for name, value in options.items() if name not in THRESHOLDS} | threshold


def ways_to_follow(advice, options):
    """The options as the advice leaves them: once for each threshold that it offers."""
    named = {name: literal_eval(value) for name, value in re.findall(r"(\w+)=([\d.]*\d)", advice)}
    if re.search("(no|leave out) max_length", advice):
        options = options | {"max_length": None}
    if "min_length" in named:
        options = options | {"min_length": named["min_length"]}
    offered = [name for name in THRESHOLDS if name in named]
    return [with_threshold(options, **{name: named[name]}) for name in offered] or [options]


@given(
    st.lists(st.lists(st.sampled_from("abcdefg"), max_size=7), min_size=1, max_size=12),
    st.sampled_from(["frequent", "closed", "maximal", "rules"]),
    st.sampled_from([{"min_count": 2}, {"min_count": 9}, {"min_support": 0.7}, {"top_k": 3}]),
    st.sampled_from([(1, None), (2, 2), (2, None), (3, 4), (5, None), (9, None)]),
    st.integers(1, 3),
)
# Each kind of advice at least once: a lower count, a shorter length, and no longest length.
@example([["a", "b"], ["a"]], "rules", {"min_count": 9}, (1, None), 2)
@example([["a", "b"], ["a", "b"]], "frequent", {"min_count": 2}, (5, None), 3)
@example([["a", "b", "c"], ["a", "b", "c"]], "maximal", {"min_count": 2}, (2, 2), 1)
def test_an_empty_answer_says_what_gives_one(on_ranks, baskets, job, threshold, lengths, ranks):
    options = threshold | {"min_length": lengths[0], "max_length": lengths[1]}
    options |= {} if job == "rules" else {"target": job}
    found, advice = on_ranks(ranks, summary_of, job, baskets, options)[0]
    assert (advice is None) == (found > 0)
    assert advice == on_ranks(1, summary_of, job, baskets, options)[0][1]
    is_possible = max(map(len, map(set, baskets))) >= (2 if job == "rules" else 1)
    for changed in ways_to_follow(advice or "", options):
        assert (on_ranks(1, summary_of, job, baskets, changed)[0][0] > 0) == is_possible, advice


def test_the_advice_reads_the_items_that_were_too_rare_to_mine(on_ranks):
    baskets = [["a", "b", "c"], ["a", "b", "c"], ["a"]]
    _, advice = on_ranks(2, summary_of, "frequent", baskets, {"min_count": 3, "min_length": 3})[0]
    assert "an itemset of 3 items with a count of 2: try min_count=2" in advice


def test_advice_does_not_send_a_user_on_an_endless_search(on_ranks):
    table = np.random.default_rng(0).random((200, 1000)) < 0.5
    options = {"min_count": 120, "min_length": 8}
    _, advice = on_ranks(3, summary_of, "frequent", table, options)[0]
    assert advice.endswith("try min_length=1.")


# Each hint, as the changes to the options that follow it.
HINTS = {
    "raise min_count": {"min_count": 10},
    "raise min_support": {"min_support": 1},
    "give a max_length": {"max_length": 2},
    "lower max_length": {"max_length": 2},
    "use target='closed'": {"target": "closed"},
    "use target='maximal'": {"target": "maximal"},
    "give top_k in place of min_count": {"min_count": None, "top_k": 2},
    "give top_k in place of min_support": {"min_support": None, "top_k": 2},
    "raise max_results": {"max_results": 10_000},
}


@pytest.mark.parametrize("job", ["itemsets", "rules"])
@pytest.mark.parametrize(
    "options", [{"min_count": 2}, {"min_support": 0.2, "max_length": 6}, {"top_k": 20}]
)
def test_each_hint_for_too_many_itemsets_works(on_ranks, job, options):
    baskets, options = [range(8)] * 9 + [[0, 1]], options | {"max_results": 100}
    with pytest.raises(UserError, match="over 100 frequent itemsets") as refusal:
        on_ranks(3, summary_of, job, baskets, options)
    hints = re.split(", (?:or )?", str(refusal.value).split(". ")[1].lower())
    assert len(hints) > 1
    for hint in hints:
        assert on_ranks(1, summary_of, job, baskets, options | HINTS[hint])[0][0] > 0, hint


def test_two_thresholds_are_named_and_no_third(on_ranks):
    with pytest.raises(UserError, match=r"one of min_count and top_k: each sets the least count$"):
        on_ranks(1, summary_of, "itemsets", [["a"]], {"min_count": 1, "top_k": 1})
