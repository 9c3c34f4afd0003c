"""The options for reading and cutting a decision table."""

from mpimine._io.columns.schema import ColumnNames
from mpimine._io.options import ReadOptions
from mpimine._memory.options import MemoryOptions
from mpimine._utils import options
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

DEFAULT_BINS = 4
MOST_BINS = 100_000


@record(frozen=True, kw_only=True)
class TableOptions(MemoryOptions, ReadOptions):
    """What each column is for, and which of its values count as one."""

    title = "decision table"

    decision: str | int | None = options.column("the decision's column; by default the last")
    ignore: ColumnNames | None = options.columns("attributes to leave out")
    columns: ColumnNames | None = options.columns("the only attributes to keep")
    weight: str | int | None = options.column("the column of how many objects each row stands for")
    missing: str | None = options.choice(
        "whether an empty cell or ? is one more value, or drops its row; by default it is a value, "
        "but in the decision it is ambiguous",
        ("value", "drop"),
    )
    discretize: str | None = options.choice(
        "cut numeric attributes into bins first; none compares them for equality",
        ("quantile", "width", "mdl", "none"),
    )
    bins: int | None = options.count(
        f"how many bins quantile and width make; by default {DEFAULT_BINS}", least=2, most=MOST_BINS
    )

    @property
    def cuts_numbers(self) -> bool:
        """Whether numeric attributes are cut into bins."""
        return self.discretize not in (None, "none")

    def check(self) -> None:
        super().check()
        if self.bins is not None and self.discretize not in ("quantile", "width"):
            raise UserError(
                "--bins needs --discretize quantile or width; mdl picks its own number of bins"
            )
