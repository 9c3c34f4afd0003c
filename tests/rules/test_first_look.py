"""The first look, and the two filters that it rests on, against their definitions."""

import shlex
import warnings
from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy.stats import hypergeom

from mpimine import UserError
from mpimine.rules import association_rules
from tests.support.launching import share

SMALL = {"rule_offered_at_once": 10, "rule_first_look_itemsets": 400}


def shop(count=900):
    """Noise, a family of eight round one best seller, and `c`, which needs both `a` and `b`."""
    rng = np.random.default_rng(5)
    baskets = []
    for _ in range(count):
        basket = {item for item in [*"ab", *(f"n{i}" for i in range(8))] if rng.random() < 0.4}
        if rng.random() < (0.9 if {"a", "b"} <= basket else 0.05):
            basket.add("c")
        if rng.random() < 0.3:
            basket |= {"bag", *(f"bag{i}" for i in range(7) if rng.random() < 0.6)}
        baskets.append(sorted(basket))
    return baskets


def mined(comm, baskets, options):
    with warnings.catch_warnings(action="ignore"):
        rules = association_rules(share(comm, baskets), comm=comm, **options)
    frame = rules.to_pandas()
    sides = list(zip(frame["antecedents"], frame["consequents"], strict=True))
    return sides, rules.chosen, rules.advice


def frame_of(comm, options):
    return association_rules(shop(), comm=comm, **options).to_pandas()


def significant_by_definition(baskets, level):
    sizes = (1, 2, 3)
    counts = Counter(frozenset(s) for b in baskets for n in sizes for s in combinations(b, n))
    counts[frozenset()] = len(baskets)
    items = sum(len(itemset) == 1 for itemset in counts)
    most = {n: level / 2 / (items * comb(items - 1, n)) for n in (1, 2)}

    def p_value(left, right, among):
        table = counts[among], counts[left], counts[among | right]
        return hypergeom.sf(counts[left | right] - 1, *table)

    rules = [(s - {item}, frozenset([item])) for s in counts if len(s) > 1 for item in s]
    return {
        (left, right)
        for left, right in rules
        if p_value(left, right, frozenset()) <= most[1]
        and (len(left) == 1 or all(p_value(left, right, left - {i}) <= most[2] for i in left))
    }


def test_significance_is_bonferronis_on_every_item(on_ranks):
    options = {"min_count": 1, "max_length": 3, "max_consequent": 1, "min_confidence": 0}
    found, *_ = on_ranks(2, mined, shop(), options | {"significance": 0.05})[0]
    assert set(found) == significant_by_definition(shop(), 0.05)
    assert ({"a", "b"}, {"c"}) in found


@pytest.mark.parametrize(("ranks", "top", "sort"), [(1, None, "lift"), (3, 7, "leverage")])
def test_diverse_rules_are_the_first_links_of_a_forest(on_ranks, ranks, top, sort):
    options = {"min_count": 20, "max_length": 3, "min_confidence": 0.2, "sort": sort}
    frame = on_ranks(1, frame_of, options)[0]
    frame["items"] = list(map(frozenset.union, frame["antecedents"], frame["consequents"]))
    groups, shown, wanted = [], Counter(), []
    for _, tied in frame.groupby(["items", sort], sort=False):
        rule = tied.loc[tied["confidence"].idxmax()]
        touched = [group for group in groups if group & rule["items"]]
        if all(len(group & rule["items"]) == 1 for group in touched):
            groups = [g for g in groups if g not in touched] + [rule["items"].union(*touched)]
            if all(shown[item] < 5 for item in rule["items"]):
                shown.update(rule["items"])
                wanted.append((rule["antecedents"], rule["consequents"]))
    tuned = {"rule_offered_at_once": 3 if ranks == 1 else 25}
    options |= {"diverse": True, "top_rules": top}
    assert on_ranks(ranks, mined, shop(), options, tuned=tuned)[0][0] == wanted[:top]


def test_the_first_look_finds_what_was_planted_at_any_rank_count(on_ranks):
    found, chosen, _ = on_ranks(1, mined, shop(), {}, tuned=SMALL)[0]
    assert chosen["min_count"] > 3  # or there would be too many itemsets
    assert on_ranks(3, mined, shop(), {}, tuned=SMALL)[0][:2] == (found, chosen)
    assert on_ranks(2, mined, shop(), chosen)[0][0] == found

    found, *_ = on_ranks(3, mined, shop(), {})[0]
    others = [(left, right) for left, right in found if right != {"bag"}]
    assert others == [({"a", "b"}, {"c"})]
    assert len(found) == 6


def test_the_users_options_are_heeded(on_ranks):
    found, chosen, _ = on_ranks(2, mined, shop(), {"consequent": "bag", "sort": "count"})[0]
    assert [right for _, right in found] == [{"bag"}] * 7
    assert (chosen["sort"], chosen["consequent"]) == ("count", ("bag",))
    assert len(on_ranks(1, frame_of, {"top_rules": 2})[0]) == 2
    assert "no frequent item is called" in on_ranks(1, mined, shop(), {"consequent": "hat"})[0][2]
    assert "min_lift" in on_ranks(1, mined, shop(), {"min_lift": 50})[0][2]


def test_the_chosen_keywords_keep_mlxtends_threshold(on_ranks):
    found, chosen, _ = on_ranks(1, mined, shop(), {"metric": "lift", "min_threshold": 1.1})[0]
    assert on_ranks(1, mined, shop(), chosen)[0][0] == found
    options = {"recommender": True, "metric": "lift", "min_threshold": 1.1}
    found, chosen, _ = on_ranks(1, mined, shop(), options)[0]
    assert on_ranks(1, mined, shop(), chosen)[0][0] == found


def warnings_of(comm, options):
    with warnings.catch_warnings(record=True, action="always") as said:
        association_rules(shop(), comm=comm, **options)
    return [str(warning.message) for warning in said]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"antecedent": "hat"}, "no frequent item is called 'hat'"),
        ({"antecedent": ["a", "b"], "max_length": 2}, "needs at least 3 items"),
        ({"antecedent": ["a", "b"], "recommender": True}, "needs at least 3 items"),
    ],
)
def test_items_that_allow_no_rule_are_told_of_once(on_ranks, options, reason):
    (warning,) = on_ranks(1, warnings_of, options)[0]
    assert reason in warning


@pytest.mark.parametrize("baskets", [[["tea"]], [[], []], [["tea", "jam"]] * 4, "independent"])
def test_where_nothing_is_significant_it_says_so(on_ranks, baskets):
    if baskets == "independent":
        flags = np.random.default_rng(1).random((2000, 30)) < 0.3
        baskets = [np.flatnonzero(row).tolist() for row in flags]
    found, _, advice = on_ranks(3, mined, baskets, {})[0]
    assert not found
    assert advice.startswith("No rule is significant")
    if len(baskets) == 4:
        assert "The nearest: 4 of the 4 baskets with" in advice


def test_significance_needs_a_bound_on_the_tests(on_ranks):
    with pytest.raises(UserError, match="add max_length=3"):
        on_ranks(1, frame_of, {"min_count": 5, "significance": 0.05})


def test_the_printed_options_give_the_same_file(mpimine, tmp_path):
    path, first, again = (tmp_path / name for name in ("shop.dat", "first.csv", "again.csv"))
    path.write_text("".join(" ".join(basket) + "\n" for basket in shop() if basket))
    done = mpimine("rules", path, "--json", "-o", first)
    mpimine("rules", path, *shlex.split(done.json["chosen"]), "-o", again, ranks=1)
    assert first.read_text() == again.read_text()
