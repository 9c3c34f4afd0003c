"""`recommend`: against brute force, and with a basket in each form that callers hold."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine.rules import association_rules
from tests.support import rule_references
from tests.support.launching import share
from tests.support.rule_references import PATHS, RANKS, basket_lists

pytestmark = pytest.mark.kernels


def recommendations(comm, baskets, options, asked, top=None):
    rules = association_rules(share(comm, baskets), comm=comm, **options)
    return [rules.recommend(basket, top) for basket in asked]


@given(
    basket_lists(),
    st.sampled_from([{}, {"sort": "lift"}, {"min_lift": "1.2"}, {"max_consequent": 1}]),
    st.sampled_from([None, 1, 2, 3]),
    RANKS,
    PATHS,
)
def test_recommendations_are_brute_forces(on_ranks, baskets, filters, top, ranks, paths):
    options = {"min_count": 2, "min_confidence": "0.1", **filters}
    rules, items = rule_references.rules(baskets, **options), rule_references.popularity(baskets)
    asked = [[], ["i1", "unknown"], *baskets[:6]]
    answers = on_ranks(ranks, recommendations, baskets, options, asked, top, tuned=paths)[-1]
    for basket, found in zip(asked, answers, strict=True):
        assert [(f.item, {*f.antecedent}, {*f.consequent}, f.confidence) for f in found] == [
            (item, rule.left, rule.right, rule.both / rule.given)
            for item, rule in rule_references.recommend(rules, items, basket)[:top]
        ]


def test_ties_go_by_lift_then_count_then_the_more_frequent_item(on_ranks):
    baskets = [
        *[["a", "common"], ["a"], *[["common"]] * 7],  # each rule has a confidence of 1/2
        *[["b", "rare"], ["b"]],
        *[["c", "seldom"], ["c"], *[["seldom"]] * 3],
        *[["d", "often", "twin"], ["d"], ["often"], ["twin"]] * 2,
    ]
    options = {"min_count": 1, "min_confidence": 0.5, "max_consequent": 1}
    for top in [None, 0, 2, 9]:
        (found,) = on_ranks(2, recommendations, baskets, options, [list("abcd")], top)[0]
        assert [each.item for each in found] == ["rare", "often", "twin", "seldom", "common"][:top]


BASKETS = [["tea", "jam"], ["tea", "jam"], ["egg", "ham"], ["egg", "ham"]]
ROW = {"egg": 0, "ham": 0, "jam": 1, "tea": 0}


def test_a_one_hot_row_is_the_items_that_it_holds(on_ranks):
    forms = [
        "jam",
        {"jam"},
        pd.Series(["jam"]),
        pd.Series(["jam"], index=["order 7"]),
        ROW,
        pd.Series(ROW),
        pd.Series(ROW) > 0,
        pd.Series({"id": "order 7", "egg": np.nan, "jam": 3}),
        pd.DataFrame([ROW]),
    ]
    answers = on_ranks(2, recommendations, BASKETS, {"min_count": 2}, forms)[0]
    assert [[each.item for each in found] for found in answers] == [["tea"]] * len(forms)


@pytest.mark.parametrize(
    ("basket", "cure"),
    [
        (BASKETS, "mpimine.apply"),
        ([("jam",), ("egg",)], "mpimine.apply"),
        (pd.Series(BASKETS), "mpimine.apply"),
        (pd.DataFrame([ROW, ROW]), "mpimine.apply"),
        (np.array([False, False, True, False]), "flatnonzero"),
        ([0, 0, 1, 0], "flatnonzero"),
    ],
)
def test_what_is_no_basket_is_refused(on_ranks, basket, cure):
    with pytest.raises(UserError, match=cure):
        on_ranks(2, recommendations, BASKETS, {"min_count": 2}, [basket])
