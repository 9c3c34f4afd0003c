"""The options of the rules job."""

from numbers import Real
from typing import Any

from mpimine._utils import options
from mpimine._utils.errors import Number, UserError, exact, require_choice
from mpimine._utils.records import record
from mpimine.itemsets.options import TARGETS, ItemsetOptions
from mpimine.rules.measures import EXTRA_MEASURES, MEASURES, MLXTEND_MEASURES

DEFAULT_CONFIDENCE = 0.6
DEFAULT_THRESHOLD = 0.8  # mlxtend's
MOST_LIFT = 2**32


def _as_measures(flag: str, value: Any) -> tuple[str, ...]:
    given = [value] if isinstance(value, str) else value
    if not isinstance(given, list | tuple | set | frozenset):
        raise UserError(f"{flag} takes names of measures, or all, not {value!r}")
    names = {name.strip() for words in given for name in str(words).split(",")}
    for name in sorted(names):
        require_choice(flag, name, (*MEASURES, "all"))
    return tuple(name for name in EXTRA_MEASURES if name in names or "all" in names)


def _as_p_value(flag: str, value: Any) -> float:
    if options.require_positive(flag, value) > 1:
        raise UserError(f"{flag} must be at most 1, not {value}; 5% is 0.05")
    return float(value)


def _as_threshold(flag: str, value: Any) -> Any:
    if not isinstance(value, Real) or value != value:
        raise UserError(f"{flag} must be a number, not {value!r}")
    return value


@record(frozen=True, kw_only=True)
class RuleOptions(ItemsetOptions):
    """Which rules to keep, and in what order."""

    title = "rules"

    min_confidence: Number | None = options.exact_number(
        f"the least confidence; if it is left out, {DEFAULT_CONFIDENCE}", "C"
    )
    min_lift: Number = options.exact_number("the least lift; 1 is independence", "L", 0, MOST_LIFT)
    min_improvement: Number | None = options.exact_number(
        "the least gain in confidence over every smaller antecedent, the empty one included", "D"
    )
    max_p_value: float | None = options.option(
        "the highest p-value, by Fisher's one-sided exact test", _as_p_value, "P", parse=float
    )
    non_redundant: bool = options.switch("drop a rule if a smaller antecedent is as confident")
    max_consequent: int | None = options.count("the most items on the right")
    antecedent: Any = options.items("only rules with this item on the left; of several, with all")
    consequent: Any = options.items("only rules with this item on the right; of several, with all")
    consequent_column: str | int | None = options.column(
        "only rules whose consequent is one value of this column"
    )
    measures: tuple[str, ...] = options.option(
        f"more columns: all, or some of {', '.join(EXTRA_MEASURES)}",
        _as_measures,
        "A,B",
        (),
        repeated="appends",
    )
    sort: str | None = options.choice(
        "sort by this measure: highest first, or for p_value lowest first", MEASURES
    )
    top_rules: int | None = options.count(
        "keep only the first so many by --sort, or else by confidence"
    )
    metric: str | None = options.choice(
        "as in mlxtend, the measure that must reach `min_threshold`; no default confidence applies",
        MLXTEND_MEASURES,
        is_flag=False,
    )
    min_threshold: float | None = options.option(
        f"as in mlxtend, the least value of `metric`; if it is left out, {DEFAULT_THRESHOLD}",
        _as_threshold,
        "X",
        is_flag=False,
    )
    num_itemsets: int | None = options.count(
        "as in mlxtend, the number of baskets behind a frame of itemsets", is_flag=False
    )
    target: str = options.choice(
        "rules need all frequent itemsets", TARGETS, "frequent", is_flag=False
    )

    def check(self) -> None:
        """Refuse options that don't go together."""
        super().check()
        if self.target != "frequent":
            raise UserError("--target is for itemsets; rules need all frequent itemsets")
        if self.max_length == 1:
            raise UserError("--max-length counts both sides of a rule, so it must be at least 2")
        if self.top_rules and self.top_rules > self.max_results:
            raise UserError(
                f"--top-rules {self.top_rules} is above --max-results {self.max_results}; "
                "raise that too"
            )
        if self.consequent_column is not None and (self.max_consequent or 1) > 1:
            raise UserError(
                "--consequent-column gives one item on the right; drop --max-consequent"
            )
        if threshold := self.threshold:
            measure, least = threshold
            if measure in ("confidence", "lift"):
                exact("--min-threshold", least, MOST_LIFT if measure == "lift" else 1)
                if twice := self.given([f"min_{measure}"]):
                    raise UserError(f"give either {twice[0]} or --metric {measure}")

    @property
    def threshold(self) -> tuple[str, float] | None:
        """The measure and the least value that mlxtend's keywords ask for."""
        if self.metric is None and self.min_threshold is None:
            return None
        least = DEFAULT_THRESHOLD if self.min_threshold is None else self.min_threshold
        return self.metric or "confidence", least

    @property
    def least_confidence(self) -> Number:
        """The confidence that a rule must reach."""
        if self.min_confidence is not None:
            return self.min_confidence
        if not self.threshold:
            return DEFAULT_CONFIDENCE
        measure, least = self.threshold
        return least if measure == "confidence" else 0

    @property
    def least_lift(self) -> Number:
        """The lift that a rule must reach."""
        measure, least = self.threshold or (None, 0)
        return least if measure == "lift" else self.min_lift

    @property
    def longest_consequent(self) -> int | None:
        """The most items on a rule's right."""
        return self.max_consequent if self.consequent_column is None else 1

    @property
    def order(self) -> str | None:
        """The measure that the rules are sorted by."""
        return self.sort or ("confidence" if self.top_rules else None)
