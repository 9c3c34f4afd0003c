"""Which rules are wanted: the options, as constraints on items and as tests on counts."""

from collections.abc import Sequence
from fractions import Fraction
from math import comb, log
from typing import Any

import numpy as np

from mpimine._data.baskets.matching import KnownItems
from mpimine._data.baskets.names import item_name
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, exact
from mpimine._utils.records import record
from mpimine.itemsets.kernels._fisher import log_p_values
from mpimine.rules.algorithm.sets import LONGEST, Sets
from mpimine.rules.kernels._measures import ratios_reach
from mpimine.rules.kernels._sets import sizes_of
from mpimine.rules.measures import RuleCounts
from mpimine.rules.options import MOST_LIFT, RuleOptions


@record(frozen=True)
class ItemConstraints:
    """Which items must, or may, stand on each side. An array has a flag for each frequent item."""

    on_left: Array
    on_right: Array
    may_move_right: Array  # the items that a consequent may take beside those `on_right`
    why_no_rules: str | None  # why no rule can pass, where the items alone show that

    @classmethod
    def of(
        cls, options: RuleOptions, names: list[str], scheme: ItemScheme, spelling: str | None
    ) -> "ItemConstraints":
        """What the options ask of the frequent items, which were read with this `spelling`."""
        known = KnownItems.of_mined(names, scheme, spelling)
        on_left, left_reason = _named(options.antecedent, "--antecedent", names, known)
        on_right, right_reason = _named(options.consequent, "--consequent", names, known)
        is_context = scheme.is_context(names)
        allowed = ~is_context
        if options.consequent_column is not None:
            allowed = scheme.of_column(names, options.consequent_column)
        if (is_context & (on_right | allowed)).any():
            flag = "--consequent" if (is_context & on_right).any() else "--consequent-column"
            raise UserError(
                f"{flag} asks for a --context item, and those stand only on a rule's left; "
                "use --antecedent for one"
            )
        if (on_right & ~allowed).any():
            raise UserError("--consequent is not a value of --consequent-column; leave out either")
        why_no_rules = left_reason or right_reason
        if (on_left & on_right).any():
            why_no_rules = (
                "--antecedent and --consequent name the same item, which no rule has twice"
            )
        if on_right.sum() > (options.longest_consequent or len(names)):
            why_no_rules = "--consequent names more items than a consequent may have"
        shortest = max(on_left.sum(), 1) + max(on_right.sum(), 1)
        if not why_no_rules and shortest > (options.max_length or shortest):
            why_no_rules = (
                f"a rule with this --antecedent and --consequent needs at least {shortest} items, "
                f"but may have only {options.max_length}; name fewer"
            ) + ("" if options.recommender else ", or raise --max-length")
        return cls(on_left, on_right, allowed & ~on_left & ~on_right, why_no_rules)

    @property
    def required(self) -> Array:
        """The numbers of the items that every rule has."""
        return np.flatnonzero(self.on_left | self.on_right)


def _named(
    wanted: Sequence[Any] | None, flag: str, names: list[str], known: KnownItems
) -> tuple[Array, str | None]:
    """A flag for each wanted item, and what to say if one of them isn't frequent."""
    flags = np.zeros(len(names), bool)
    if not wanted:
        return flags, None
    numbers = {name: number for number, name in enumerate(names)}
    for name in known.named_by(list(map(item_name, wanted))):
        if name not in numbers:
            close = [other for other in names if other.casefold() == name.casefold()]
            hint = f"; {close[0]!r} is one" if close else "; check it, or lower the support"
            return flags, f"{flag}: no frequent item is called {name!r}{hint}"
        flags[numbers[name]] = True
    return flags, None


P_VALUE_SLACK = 1e-12  # so that rounding can't drop a rule whose p-value is just the limit


class RuleFilters:
    """Tests many rules at once. Confidence, lift and improvement are compared in exact integers."""

    def __init__(
        self, options: RuleOptions, constraints: ItemConstraints, transactions: int
    ) -> None:
        self._options = options
        self._min_confidence = exact("--min-confidence", options.least_confidence)
        self._min_lift = exact("--min-lift", options.least_lift, MOST_LIFT)
        self._min_improvement: Fraction | None = None
        if options.min_improvement is not None:
            self._min_improvement = exact("--min-improvement", options.min_improvement)
        self.constraints = constraints
        self.transactions = transactions
        self.sort = options.order
        self.longest_consequent = options.longest_consequent or LONGEST
        self.compares_antecedents = bool(
            options.non_redundant or self._min_improvement is not None or options.significance
        )
        self._log_levels = _log_levels(options, constraints) if options.significance else None

    def among(self, transactions: int) -> "RuleFilters":
        """The same filters, for a group of so many baskets."""
        return RuleFilters(self._options, self.constraints, transactions)

    def may_give_rules(self, itemsets: Sets) -> Array:
        """Which itemsets have a wanted length, and every item that a rule must have."""
        on_right = int(self.constraints.on_right.sum())
        lengths = itemsets.lengths()
        shortest = max(self._options.min_length, on_right + 1, 2)
        fits = (shortest <= lengths) & (lengths <= (self._options.max_length or LONGEST))
        required = self.constraints.on_left | self.constraints.on_right
        return fits & (sizes_of(itemsets.marked(required)) == required.sum())

    def is_confident(self, counts: Array, antecedent_counts: Array) -> Array:
        """Which rules reach the least confidence."""
        return ratios_reach(_wide(counts), _wide(antecedent_counts), self._min_confidence)

    def counts_pass(self, rules: RuleCounts) -> Array:
        """Which confident rules pass the other filters that need only their own counts."""
        keep = np.ones(len(rules.count), bool)
        if self._min_lift:
            by_chance = _wide(rules.antecedent_count) * rules.consequent_count
            keep &= ratios_reach(_wide(rules.count) * self.transactions, by_chance, self._min_lift)
        if self._min_improvement is not None:  # the empty antecedent is in every basket
            everyone = np.full_like(rules.count, self.transactions)
            keep &= _gains(rules, rules.consequent_count, everyone, self._min_improvement)
        measure, least = self._options.threshold or ("confidence", 0)
        if measure not in ("confidence", "lift"):
            keep &= rules.measure(measure) >= least
        if self._options.max_p_value is not None:
            most = self._options.max_p_value
            keep[keep] = rules.take(keep).log_p_values() <= log(most) + P_VALUE_SLACK
        if self._log_levels:
            keep[keep] = rules.take(keep).log_p_values() <= self._log_levels[0]
        return keep

    def beats(self, rules: RuleCounts, counts: Array, antecedent_counts: Array) -> Array:
        """Which rules are enough more confident than a shorter rule, which has the given counts."""
        stands = np.ones(len(counts), bool)
        if self._options.non_redundant:
            stands &= (
                _wide(rules.count) * antecedent_counts > _wide(counts) * rules.antecedent_count
            )
        if self._min_improvement is not None:
            stands &= _gains(rules, counts, antecedent_counts, self._min_improvement)
        if self._log_levels:  # Fisher's test among the baskets with the shorter antecedent
            tables = (rules.count, rules.antecedent_count, counts, antecedent_counts)
            stands[stands] = log_p_values(*(some[stands] for some in tables)) <= self._log_levels[1]
        return stands

    def check_total(self, rules: int) -> None:
        """Refuse more rules than --max-results."""
        options = self._options
        if rules <= options.max_results or options.top_rules:
            return
        if options.recommender:
            raise UserError(
                f"there are over {options.max_results:,} rules. Raise the support or --max-results"
            )
        hints = [f"--top-rules {min(options.max_results, 1000)}", "--max-length", "--min-lift"]
        if self.longest_consequent > 1:
            hints.insert(0, "--max-consequent 1")
        raise UserError(
            f"there are over {options.max_results:,} rules. Raise --min-confidence, the support "
            f"or --max-results, or keep fewer with {', '.join(hints[:-1])} or {hints[-1]}"
        )


def _log_levels(options: RuleOptions, constraints: ItemConstraints) -> tuple[float, float]:
    """For `--significance`: the logarithms of the highest p-value of two kinds of rule.

    The first kind has one item on the left, and the second has more.
    Each kind has half of the level, which is divided by the number of rules that the frequent items
    could make, whether they occur or not: Bonferroni's correction, in two layers.
    """
    assert options.significance and options.max_length
    items, movable = len(constraints.on_left), int(constraints.may_move_right.sum())
    on_left, on_right = int(constraints.on_left.sum()), int(constraints.on_right.sum())
    longest = min(options.max_length, LONGEST)
    tests = [0, 0]  # of rules with one item on the left, and with more
    for right in range(max(on_right, 1), min(options.longest_consequent or longest, longest) + 1):
        for left in range(max(on_left, 1), longest - right + 1):
            antecedents = comb(max(items - right - on_left, 0), left - on_left)
            tests[left > 1] += comb(movable, right - on_right) * antecedents
    level = log(options.significance / (2 if all(tests) else 1))
    return level - log(max(tests[0], 1)), level - log(max(tests[1], 1))


def _wide(counts: Array) -> Array:
    """As uint64, which holds the product of any two counts."""
    return counts.astype(np.uint64)


def _gains(rules: RuleCounts, counts: Array, antecedent_counts: Array, least: Fraction) -> Array:
    """Where the rules' confidence is at least `least` above `counts / antecedent_counts`."""
    own = _wide(rules.count) * antecedent_counts
    other = _wide(counts) * rules.antecedent_count
    common_denominator = _wide(rules.antecedent_count) * antecedent_counts
    return (own >= other) & ratios_reach(own - other, common_denominator, least)
