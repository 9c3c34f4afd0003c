"""The options of the induce job."""

from dataclasses import replace
from fractions import Fraction

from mpimine._data.tables.options import TableOptions
from mpimine._utils import options
from mpimine._utils.errors import Number, UserError, exact
from mpimine._utils.records import record

MOST_FOLDS = 1000
NOISY_LIST_RULES = 100  # `max_rules` for a table that proves too noisy for certain rules


@record(frozen=True, kw_only=True)
class InduceOptions(TableOptions):
    """How sure and how general a rule must be, and how many there may be."""

    title = "induce"

    min_precision: Number | None = options.exact_number(
        "the least share of a rule's objects that must have its decision; by default 1, or any "
        "share in a short list",
        "P",
    )
    min_coverage: int = options.count("the fewest objects that a rule must cover", 1)
    max_rules: int | None = options.count(
        "make a list of at most so many rules, pruned so as to classify new rows best"
    )
    folds: int | None = options.count(
        "also measure the accuracy on new rows, by cross-validation in so many folds",
        least=2,
        most=MOST_FOLDS,
        metavar="K",
    )

    def check(self) -> None:
        """Refuse options that don't go together."""
        super().check()
        if self.min_precision is not None and not self.least_precision:
            raise UserError("--min-precision must be above 0; 0.9 lets one object in ten differ")

    @property
    def may_choose_list(self) -> bool:
        """Whether nothing was asked of the rules, so that a noisy table may get a short list."""
        is_asked = self.min_precision is not None or self.max_rules is not None
        return self.cutting == "auto" and self.min_coverage == 1 and not is_asked

    def for_noisy_table(self) -> "InduceOptions":
        """The options under which such a list is made."""
        return replace(self, max_rules=NOISY_LIST_RULES)

    @property
    def least_precision(self) -> Fraction:
        """The precision that every rule must reach, exactly as it was written."""
        if self.min_precision is None:
            return Fraction(self.max_rules is None)
        return exact("--min-precision", self.min_precision)
