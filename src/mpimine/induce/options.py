"""The options of the induce job."""

from fractions import Fraction

from mpimine._data.tables.options import TableOptions
from mpimine._utils import options
from mpimine._utils.errors import Number, UserError, exact
from mpimine._utils.records import record

MOST_FOLDS = 1000


@record(frozen=True, kw_only=True)
class InduceOptions(TableOptions):
    """How sure and how general a rule must be, and how many there may be."""

    title = "induce"

    min_precision: Number | None = options.exact_number(
        "the least share of a rule's objects that must have its decision; by default 1, or any "
        "share under --max-rules",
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
    def least_precision(self) -> Fraction:
        """The precision that every rule must reach, exactly as it was written."""
        if self.min_precision is None:
            return Fraction(self.max_rules is None)
        return exact("--min-precision", self.min_precision)
