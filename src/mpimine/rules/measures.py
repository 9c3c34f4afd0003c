"""The measures of a rule, which all follow from three counts and the number of baskets."""

import numpy as np

from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.rules.kernels._measures import log_p_values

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
RANKING = ("confidence", "lift", "count")  # what makes one rule better than another, in turn


@record(frozen=True)
class RuleCounts:
    """How many baskets hold each rule's two sides, its antecedent and its consequent, as uint32."""

    count: Array
    antecedent_count: Array
    consequent_count: Array
    transactions: int

    def take(self, rules: Array) -> "RuleCounts":
        """The counts of some of the rules."""
        return RuleCounts(
            self.count[rules],
            self.antecedent_count[rules],
            self.consequent_count[rules],
            self.transactions,
        )

    def measure(self, name: str) -> Array:
        """Each rule's value of one of `MEASURES` or `MLXTEND_MEASURES`."""
        if name in COUNTS:
            return getattr(self, name).astype(np.int64)
        if name == "p_value":
            return np.exp(self.log_p_values())
        both, left, right = (getattr(self, count).astype(np.float64) for count in COUNTS)
        return _computed(name, both, left, right, float(self.transactions))

    def sort_key(self, name: str) -> Array:
        """Lowest for the best rules. It also tells apart p-values too small for a float."""
        return self.log_p_values() if name == "p_value" else -self.measure(name)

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
