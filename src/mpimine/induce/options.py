"""The options of the induce job."""

from mpimine._data.tables.options import TableOptions
from mpimine._utils import options
from mpimine._utils.errors import Number, UserError, exact
from mpimine._utils.records import record


@record(frozen=True, kw_only=True)
class InduceOptions(TableOptions):
    """How sure and how general a rule must be."""

    title = "induce"

    min_precision: Number = options.exact_number(
        "the least share of a rule's objects that must have its decision", "P", default=1
    )
    min_coverage: int = options.count("the fewest objects that a rule must cover", 1)

    def check(self) -> None:
        """Refuse options that don't go together."""
        super().check()
        if not exact("--min-precision", self.min_precision):
            raise UserError("--min-precision must be above 0; 0.9 lets one object in ten differ")
