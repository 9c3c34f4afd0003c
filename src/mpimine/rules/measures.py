"""The measures of a rule, which all follow from three counts and the number of baskets."""

from collections.abc import Mapping
from dataclasses import field

import numpy as np

from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.itemsets.kernels._fisher import log_p_values

COUNTS = ("count", "antecedent_count", "consequent_count")
STANDARD_MEASURES = (*COUNTS, "support", "confidence", "lift", "leverage", "conviction")
EXTRA_MEASURES = (
    "jaccard",
    "kulczynski",
    "cosine",
    "certainty",
    "zhangs_metric",
    "imbalance",
    "chi_squared",
    "p_value",
)
MEASURES = (*STANDARD_MEASURES, *EXTRA_MEASURES)
MLXTEND_MEASURES = (  # the columns of its frame of rules
    "antecedent support",
    "consequent support",
    "support",
    "confidence",
    "lift",
    "representativity",
    "leverage",
    "conviction",
    "zhangs_metric",
    "jaccard",
    "certainty",
    "kulczynski",
)
# With --price, and with --compare: the stored counts that the further columns follow from.
SALES_COLUMNS = {"value": np.float64, "count_a": np.uint32, "antecedent_count_a": np.uint32}
COMPARED_MEASURES = (
    "count_a",
    "count_b",
    "support_a",
    "support_b",
    "confidence_a",
    "confidence_b",
    "p_difference",
)
RANKING = ("confidence", "lift", "count")  # what makes one rule better than another, in turn


@record(frozen=True)
class RuleCounts:
    """How many baskets hold each rule's two sides, its antecedent and its consequent, as uint32."""

    count: Array
    antecedent_count: Array
    consequent_count: Array
    transactions: int
    sales: Mapping[str, Array] = field(default_factory=dict)  # some of `SALES_COLUMNS`
    transactions_a: int = 0

    def take(self, rules: Array) -> "RuleCounts":
        """The counts of some of the rules."""
        return RuleCounts(
            self.count[rules],
            self.antecedent_count[rules],
            self.consequent_count[rules],
            self.transactions,
            {name: column[rules] for name, column in self.sales.items()},
            self.transactions_a,
        )

    def measure(self, name: str) -> Array:
        """Each rule's value of one of `MEASURES`, `MLXTEND_MEASURES` or `sales_measures`."""
        if name == "value":
            return self.sales[name]
        if name in COMPARED_MEASURES or name == "antecedent_count_a":
            return self._compared(name)
        if name in COUNTS:
            return getattr(self, name).astype(np.int64)
        if name == "p_value":
            return np.exp(self.log_p_values())
        both, left, right = (getattr(self, count).astype(np.float64) for count in COUNTS)
        return _computed(name, both, left, right, float(self.transactions))

    def sort_key(self, name: str) -> Array:
        """Lowest for the best rules. It also tells apart p-values too small for a float."""
        if name == "p_difference":
            from mpimine.itemsets.sales import log_p_differences

            return log_p_differences(*self._in_group("a")[:2], *self._in_group("b")[:2])
        return self.log_p_values() if name == "p_value" else -self.measure(name)

    @property
    def sales_measures(self) -> list[str]:
        """The columns that `--price` and `--compare` add."""
        return ["value"] * ("value" in self.sales) + [*COMPARED_MEASURES] * bool(
            self.transactions_a
        )

    def _compared(self, name: str) -> Array:
        """A confidence is NaN in a group in which no basket has the antecedent."""
        if name == "p_difference":
            return np.exp(self.sort_key(name))
        measure, _, group = name.rpartition("_")
        both, left, total = self._in_group(group)
        if measure == "confidence":
            return _ratio(both, left, otherwise=np.nan)
        return both / total if measure == "support" else both if measure == "count" else left

    def _in_group(self, group: str) -> tuple[Array, Array, int]:
        """How many of a group's baskets hold both sides, how many the antecedent, and its size."""
        both, left = (self.sales[f"{name}_a"].astype(np.int64) for name in COUNTS[:2])
        if group == "a":
            return both, left, self.transactions_a
        total = self.transactions - self.transactions_a
        return self.count - both, self.antecedent_count - left, total

    def log_p_values(self) -> Array:
        """The logarithm of each rule's p-value."""
        return log_p_values(
            self.count, self.antecedent_count, self.consequent_count, self.transactions
        )


def _computed(name: str, both: Array, left: Array, right: Array, total: float) -> Array:
    # Dividing last, and only once, gives equal ratios the same float.
    match name:
        case "support":
            return both / total
        case "antecedent support":
            return left / total
        case "consequent support":
            return right / total
        case "representativity":  # the share of baskets in which no item is unknown
            return np.ones(len(both))
        case "confidence":
            return both / left
        case "lift":
            return both * total / (left * right)
        case "conviction":
            return _ratio(left * (total - right), total * (left - both), otherwise=np.inf)
        case "jaccard":
            return both / (left + right - both)
        case "kulczynski":
            return both * (left + right) / (2 * left * right)
        case "cosine":
            return np.sqrt(both * both / (left * right))
        case "imbalance":
            return np.abs(left - right) / (left + right - both)
    excess = both * total - left * right  # over what independent sides would share
    match name:
        case "leverage":
            return excess / total**2
        case "certainty":
            return _ratio(excess, left * (total - right))
        case "zhangs_metric":
            return _ratio(excess, np.maximum(both * (total - left), left * (right - both)))
        case "chi_squared":
            return _ratio(total * excess**2, (left * (total - left)) * (right * (total - right)))
    raise KeyError(name)


def _ratio(tops: Array, bottoms: Array, otherwise: float = 0.0) -> Array:
    return np.divide(tops, bottoms, out=np.full(len(tops), otherwise), where=bottoms > 0)
