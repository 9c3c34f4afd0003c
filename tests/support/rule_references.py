"""Rules, their measures and recommendations by their definitions, in exact fractions."""

from collections import Counter
from fractions import Fraction
from math import comb, inf, sqrt
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests.support import references

RANKS = st.integers(1, 4)
# Limits so low that small inputs take the paths meant for large ones.
SMALL_STEPS = {
    "rule_batch_itemsets": 50,
    "rule_grown_at_once": 12,
    "rule_tested_at_once": 30,
    "sort_piece_rows": 100,
    "rule_report_every": 20,
    "rule_spare_rules": 0,
    "rule_block_rules": 40,
    "rule_most_unselected": 3,
    "rule_most_share": 1,
}
SPILLING = {"budget_safe_share": 0, "budget_least_available_bytes": 12_000}
PATHS = st.sampled_from(
    [
        {},
        SMALL_STEPS,
        SPILLING,
        SMALL_STEPS | {"rule_most_copied": 0},
        SMALL_STEPS | {"rule_most_copied": 12},
    ]
)


@st.composite
def basket_lists(draw):
    """A few patterns with noise, so that rules are many, and often equally good."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    items, count = draw(st.sampled_from([(3, 3), (6, 25), (7, 12), (9, 40), (90, 120)]))
    patterns = rng.integers(0, items, (rng.integers(1, 5), 4))
    patterns[0, :2] = 1, 2
    baskets = []
    for _ in range(count):
        pattern = patterns[rng.integers(len(patterns)), : rng.integers(1, 5)]
        noise = rng.integers(0, items, rng.integers(3))
        baskets.append([f"i{item}" for item in (*pattern, *noise)])
    return baskets


class Rule(NamedTuple):
    left: frozenset
    right: frozenset
    both: int
    given: int
    wanted: int
    total: int

    def measure(self, name):
        if name == "p_value":
            ways = sum(
                comb(self.given, shared) * comb(self.total - self.given, self.wanted - shared)
                for shared in range(self.both, min(self.given, self.wanted) + 1)
            )
            return Fraction(ways, comb(self.total, self.wanted))
        both, a, b = (Fraction(count, self.total) for count in self[2:5])
        confidence, leverage = both / a, both - a * b
        spread, variances = max(both * (1 - a), a * (b - both)), a * (1 - a) * b * (1 - b)
        return {
            "count": self.both,
            "antecedent_count": self.given,
            "consequent_count": self.wanted,
            "support": both,
            "confidence": confidence,
            "lift": confidence / b,
            "leverage": leverage,
            "conviction": (1 - b) / (1 - confidence) if confidence < 1 else inf,
            "jaccard": both / (a + b - both),
            "kulczynski": (both / a + both / b) / 2,
            "cosine": sqrt(both**2 / (a * b)),
            "certainty": (confidence - b) / (1 - b) if b < 1 else 0,
            "zhangs_metric": leverage / spread if spread else 0,
            "imbalance": abs(a - b) / (a + b - both),
            "chi_squared": self.total * leverage**2 / variances if variances else 0,
        }[name]


def popularity(baskets):
    """The items, most frequent first, and equal ones by name."""
    counts = Counter(item for basket in baskets for item in set(basket))
    return sorted(counts, key=lambda item: (-counts[item], item))


def rules(baskets, min_count, min_confidence="0.6", **filters):
    """The rules that the options ask for, in the order of the result."""
    counts = references.itemsets(baskets, min_count) | {frozenset(): len(baskets)}
    number = {item: place for place, item in enumerate(popularity(baskets))}
    found = []
    for items in sorted(counts, key=lambda items: sum(2 ** number[item] for item in items)):
        rarest_first = sorted(items, key=number.get, reverse=True)
        for right in map(frozenset, list(references.subsets(rarest_first, 1))[:-1]):
            left = items - right
            rule = Rule(left, right, counts[items], counts[left], counts[right], len(baskets))
            is_confident = Fraction(rule.both, rule.given) >= Fraction(min_confidence)
            if is_confident and _passes(rule, counts, filters):
                found.append(rule)
    if by := filters.get("sort", "confidence" if "top_rules" in filters else None):
        found.sort(key=lambda rule: rule.measure(by) * (1 if by == "p_value" else -1))
    return found[: filters.get("top_rules")]


def _passes(rule, counts, filters):
    confidence = Fraction(rule.both, rule.given)
    gains = {
        smaller: confidence - Fraction(counts[smaller | rule.right], counts[smaller])
        for smaller in map(frozenset, list(references.subsets(list(rule.left)))[:-1])
    }
    length = len(rule.left | rule.right)
    return (
        filters.get("min_length", 0) <= length <= filters.get("max_length", inf)
        and len(rule.right) <= filters.get("max_consequent", inf)
        and rule.left >= set(filters.get("antecedent", ()))
        and rule.right >= set(filters.get("consequent", ()))
        and confidence * rule.total >= Fraction(filters.get("min_lift", 0)) * rule.wanted
        and min(gains.values()) >= Fraction(filters.get("min_improvement", -1))
        and (not filters.get("non_redundant") or all(gains[s] > 0 for s in gains if s))
        and (
            "max_p_value" not in filters
            or rule.measure("p_value") <= Fraction(str(filters["max_p_value"]))
        )
    )


def recommend(found, items, basket):
    """Each item that the basket lacks with its best rule, best first. `items` go by popularity."""

    def merit(pair):
        item, rule = pair
        confidence = Fraction(rule.both, rule.given)
        lengths = len(rule.right), len(rule.left)
        return -confidence, -confidence / rule.wanted, -rule.both, lengths, items.index(item)

    pairs = [
        (item, rule)
        for rule in found
        if rule.left <= set(basket)
        for item in rule.right - set(basket)
    ]
    best = {}
    for item, rule in sorted(pairs, key=merit):
        best.setdefault(item, rule)
    return list(best.items())
