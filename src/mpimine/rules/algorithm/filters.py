"""Which rules are wanted: the options, as tests on items and on counts."""

from fractions import Fraction
from math import log

import numpy as np

from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, exact
from mpimine.rules.algorithm.measures import Counts
from mpimine.rules.algorithm.sets import LONGEST, Sets
from mpimine.rules.algorithm.sides import Sides
from mpimine.rules.kernels._measures import ratios_reach
from mpimine.rules.kernels._sets import sizes_of
from mpimine.rules.options import MOST_LIFT, RuleOptions

P_VALUE_SLACK = 1e-12  # so that rounding can't drop a rule whose p-value is just the limit


class Filters:
    """Confidence, lift and improvement are compared in exact integers."""

    def __init__(self, options: RuleOptions, sides: Sides, transactions: int) -> None:
        self._options = options
        self._min_confidence = exact("--min-confidence", options.least_confidence)
        self._min_lift = exact("--min-lift", options.least_lift, MOST_LIFT)
        self._min_improvement: Fraction | None = None
        if options.min_improvement is not None:
            self._min_improvement = exact("--min-improvement", options.min_improvement)
        self.sides = sides
        self.transactions = transactions
        self.sort = options.order
        self.longest_consequent = options.longest_consequent or LONGEST
        self.compares_antecedents = options.non_redundant or self._min_improvement is not None

    def may_give_rules(self, itemsets: Sets) -> Array:
        """Which itemsets have a wanted length, and every item that a rule must have."""
        on_right = int(self.sides.on_right.sum())
        lengths = itemsets.lengths()
        shortest = max(self._options.min_length, on_right + 1, 2)
        fits = (shortest <= lengths) & (lengths <= (self._options.max_length or LONGEST))
        required = self.sides.on_left | self.sides.on_right
        return fits & (sizes_of(itemsets.marked(required)) == required.sum())

    def is_confident(self, counts: Array, antecedent_counts: Array) -> Array:
        """Which rules reach the least confidence."""
        return ratios_reach(_wide(counts), _wide(antecedent_counts), self._min_confidence)

    def counts_pass(self, rules: Counts) -> Array:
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
        return keep

    def beats(self, rules: Counts, counts: Array, antecedent_counts: Array) -> Array:
        """Which rules stand beside a rule with a smaller antecedent, which has these counts."""
        stands = np.ones(len(counts), bool)
        if self._options.non_redundant:
            stands &= (
                _wide(rules.count) * antecedent_counts > _wide(counts) * rules.antecedent_count
            )
        if self._min_improvement is not None:
            stands &= _gains(rules, counts, antecedent_counts, self._min_improvement)
        return stands

    def check_total(self, rules: int) -> None:
        """Refuse more rules than --max-results."""
        options = self._options
        if rules <= options.max_results or options.top_rules:
            return
        cures = [f"--top-rules {min(options.max_results, 1000)}", "--max-length", "--min-lift"]
        if self.longest_consequent > 1:
            cures.insert(0, "--max-consequent 1")
        raise UserError(
            f"there are over {options.max_results:,} rules. Raise --min-confidence, the support "
            f"or --max-results, or keep fewer with {', '.join(cures[:-1])} or {cures[-1]}"
        )


def _wide(counts: Array) -> Array:
    """As uint64, which holds the product of any two counts."""
    return counts.astype(np.uint64)


def _gains(rules: Counts, counts: Array, antecedent_counts: Array, least: Fraction) -> Array:
    """Where the rules' confidence is at least `least` above `counts / antecedent_counts`."""
    own = _wide(rules.count) * antecedent_counts
    other = _wide(counts) * rules.antecedent_count
    common_denominator = _wide(rules.antecedent_count) * antecedent_counts
    return (own >= other) & ratios_reach(own - other, common_denominator, least)
