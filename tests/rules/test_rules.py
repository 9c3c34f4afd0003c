"""Making rules: against brute force, in one order at any rank count."""

import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine.rules import association_rules
from mpimine.rules.measures import EXTRA_MEASURES, MEASURES, RuleCounts
from tests.support import references, rule_references
from tests.support.launching import share
from tests.support.rule_references import PATHS, RANKS, SMALL_STEPS, basket_lists

pytestmark = pytest.mark.kernels

FILTERS = {
    "min_lift": st.sampled_from(["1", "1.5"]),
    "max_consequent": st.integers(1, 2),
    "max_length": st.integers(3, 4),
    "min_length": st.just(3),
    "antecedent": st.just(["i1"]),
    "consequent": st.sampled_from([["i2"], ["i0", "i2"]]),
    "non_redundant": st.just(True),
    "min_improvement": st.sampled_from(["0", "0.1"]),
    "max_p_value": st.sampled_from([0.05, 0.5]),
    "sort": st.sampled_from([name for name in MEASURES if name != "p_value"]),
    "top_rules": st.sampled_from([1, 7]),
}
SOME_FILTERS = st.lists(st.sampled_from(list(FILTERS)), max_size=3).flatmap(
    lambda names: st.fixed_dictionaries({name: FILTERS[name] for name in names})
)
SHOP = [
    [f"i{item}" for item in np.flatnonzero(row)]
    for row in np.random.default_rng(5).random((40, 6)) < [0.8, 0.7, 0.5, 0.6, 0.4, 0.5]
]
SPREAD = SMALL_STEPS | {"rule_most_copied": 8}


def own_rules(comm, baskets, options):
    rules = association_rules(share(comm, baskets), comm=comm, **options)
    return list(rules), list(rules.itemsets), rules.summary()


def make(on_ranks, ranks, baskets, tuned=None, **options):
    """The rules as the reference has them, the itemsets, and the summary."""
    outcomes = on_ranks(ranks, own_rules, baskets, options, tuned=tuned)
    rules = [
        (frozenset(rule.antecedent), frozenset(rule.consequent), *rule[2:5], len(baskets))
        for own, _, _ in outcomes
        for rule in own
    ]
    assert all(summary["rules"] == len(rules) for _, _, summary in outcomes)
    itemsets = {frozenset(items): count for _, own, _ in outcomes for items, count in own}
    return rules, itemsets, outcomes[0][2]


@given(
    basket_lists(),
    st.integers(1, 3),
    st.sampled_from(["0", "0.3", "1"]),
    SOME_FILTERS,
    RANKS,
    PATHS,
)
@example(SHOP, 1, "0.2", {}, 4, SPREAD)
def test_rules_are_brute_forces(on_ranks, baskets, count, confidence, filters, ranks, paths):
    options = {"min_count": count, "min_confidence": confidence, **filters}
    found, _, _ = make(on_ranks, ranks, baskets, paths, **options)
    assert found == rule_references.rules(baskets, **options)


@pytest.mark.parametrize(
    "option",
    [
        {"min_lift": "1.1"},
        {"max_consequent": 1},
        {"max_length": 3},
        {"min_length": 3},
        {"antecedent": ["i1", "i4"]},
        {"consequent": ["i2"]},
        {"non_redundant": True},
        {"min_improvement": "0"},
        {"min_improvement": "0.05"},
        {"max_p_value": 0.2},
        {"sort": "lift"},
        {"top_rules": 9},
        {"top_rules": 9, "sort": "leverage"},
    ],
    ids=str,
)
def test_each_option_changes_the_answer(on_ranks, option):
    plain = {"min_count": 2, "min_confidence": "0.3"}
    wanted = rule_references.rules(SHOP, **plain, **option)
    assert [] != wanted != rule_references.rules(SHOP, **plain)
    assert make(on_ranks, 3, SHOP, SPREAD, **plain, **option)[0] == wanted


def frame_of(comm, baskets, options):
    return association_rules(share(comm, baskets), comm=comm, **options).to_pandas()


def test_measures_follow_their_definitions(on_ranks):
    baskets = [[*basket, "always"] for basket in SHOP]
    options = {"min_count": 6, "min_confidence": "0"}
    frame = on_ranks(2, frame_of, baskets, options | {"measures": "all"})[0]
    wanted = rule_references.rules(baskets, **options)
    for name in ["support", "confidence", "lift", "leverage", "conviction", *EXTRA_MEASURES]:
        values = [float(rule.measure(name)) for rule in wanted]
        np.testing.assert_allclose(frame[name], values, rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("total", [1000, 3_000_000])
def test_p_values_are_scipys_at_large_counts(total):
    from scipy.stats import hypergeom

    rng = np.random.default_rng(total)
    left, right = rng.integers(total // 50, total // 3, (2, 30))
    by_chance = left * right / total
    both = (by_chance + rng.normal(size=30) * 3 * by_chance**0.5).clip(1, np.minimum(left, right))
    both = both.astype(int)
    counts = RuleCounts(*np.array([both, left, right], np.uint32), total)
    wanted = hypergeom.sf(both - 1, total, left, right)
    np.testing.assert_allclose(counts.measure("p_value"), wanted, rtol=1e-7)


def test_p_values_sort_lowest_first_even_below_the_least_float(on_ranks):
    baskets = [["a", "b"]] * 1500 + [["c", "d"]] * 2000 + [["e", "f"]] * 2
    frame = on_ranks(2, frame_of, baskets, {"min_count": 2, "sort": "p_value"})[0]
    assert [min(items) for items in frame["antecedents"]] == list("cdabef")


def test_limits_are_inclusive(on_ranks):
    baskets = [["a", "b"]] * 3 + [["c"]] * 3  # a p-value of 1/20, and a gain of 1/2
    exact = {"max_p_value": 0.05, "min_improvement": Fraction(1, 2), "min_lift": 2}
    assert len(make(on_ranks, 2, baskets, min_count=3, **exact)[0]) == 2
    for tighter in [{"max_p_value": 0.0499999}, {"min_improvement": "0.50000000000000001"}]:
        assert make(on_ranks, 2, baskets, min_count=3, **tighter)[0] == []


@pytest.mark.parametrize("paths", [{}, SPREAD])
def test_max_results_is_exact_and_its_advice_works(on_ranks, paths):
    baskets = [list("abcdef")] * 2
    assert len(make(on_ranks, 3, baskets, paths, min_count=1, max_results=602)[0]) == 602
    with pytest.raises(UserError, match=r"over 601 rules.*max_consequent=1, top_rules=601"):
        make(on_ranks, 3, baskets, paths, min_count=1, max_results=601)
    for cure, rules in [({"max_consequent": 1}, 186), ({"top_rules": 601}, 601)]:
        assert (
            len(make(on_ranks, 3, baskets, paths, min_count=1, max_results=601, **cure)[0]) == rules
        )


def test_too_many_itemsets_get_no_advice_that_rules_refuse(on_ranks):
    with pytest.raises(UserError, match="over 10 frequent itemsets") as refusal:
        make(on_ranks, 2, SHOP, min_count=1, max_results=10)
    assert "target" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"min_count": 12, "min_confidence": 1}, "confidence reaches"),
        ({"min_count": 7, "min_confidence": 1, "consequent": "i2", "min_length": 3}, "confidence"),
        ({"min_count": 9, "min_lift": 1.05, "consequent": "i4"}, "default confidence of 0.6"),
        ({"min_count": 9, "min_lift": 9, "non_redundant": True}, "lift reaches"),
        ({"min_count": 9, "metric": "lift", "min_threshold": 9}, "min_threshold"),
        ({"min_count": 39, "min_confidence": 0}, "min_count"),
    ],
    ids=str,
)
def test_an_empty_answers_advice_works_when_followed(on_ranks, options, says):
    rules, _, summary = make(on_ranks, 3, SHOP, **options)
    assert rules == []
    assert says in summary["advice"]
    option, value = re.search(r"try (\w+)=([\d.]*\d)", summary["advice"]).groups()
    cure = {option: int(value) if option == "min_count" else float(value)}
    assert make(on_ranks, 3, SHOP, **options | cure)[0]


def test_an_unknown_item_is_the_advice(on_ranks):
    _, _, summary = make(on_ranks, 2, SHOP, min_count=2, consequent="I2")
    assert "no frequent item is called 'I2'; 'i2' is one" in summary["advice"]


@given(basket_lists(), st.sampled_from([["i2"], ["i1", "i2"]]), RANKS)
def test_selected_itemsets_are_those_that_go_with_the_consequent(on_ranks, baskets, items, ranks):
    _, itemsets, summary = make(
        on_ranks, ranks, baskets, SMALL_STEPS, min_count=2, consequent=items
    )
    wanted = references.itemsets(baskets, 2)
    if summary["target"] == "selected":
        wanted = {each: count for each, count in wanted.items() if each | set(items) in wanted}
    assert itemsets == wanted
    assert summary["itemsets"] == len(wanted)


def test_a_consequent_gets_rules_where_all_itemsets_would_be_too_many(on_ranks):
    baskets = [[f"x{item}" for item in range(40)]] * 2 + [["x0", "x1", "rare"]] * 2
    rules, _, summary = make(
        on_ranks, 3, baskets, min_count=2, max_results=1000, consequent="rare", min_confidence=0.5
    )
    assert [(sorted(left), both, given) for left, _, both, given, _, _ in rules[:3]] == [
        (["x0"], 2, 4),
        (["x1"], 2, 4),
        (["x0", "x1"], 2, 4),
    ]
    assert (summary["target"], summary["itemsets"]) == ("selected", 7)
