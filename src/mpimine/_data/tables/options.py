"""The options for reading and cutting a decision table, and the columns that they pick."""

from mpimine._io.columns.schema import ColumnNames
from mpimine._io.diagnostics.columns import judge_folder_decision
from mpimine._io.options import ReadOptions
from mpimine._io.table import Table
from mpimine._memory.options import MemoryOptions
from mpimine._mpi.team import Team
from mpimine._utils import options
from mpimine._utils.errors import UserError, listed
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
        "how numeric attributes are cut into bins: auto, the default, picks the attributes and "
        "their cuts; none compares all numbers for equality",
        ("auto", "quantile", "width", "mdl", "none"),
    )
    bins: int | None = options.count(
        f"how many bins quantile and width make; by default {DEFAULT_BINS}", least=2, most=MOST_BINS
    )
    measurements: ColumnNames | None = options.columns("the only numeric attributes to cut")

    @property
    def cutting(self) -> str:
        """The value of `--discretize`, or its default."""
        return self.discretize or "auto"

    def check(self) -> None:
        super().check()
        if self.bins is not None and self.discretize not in ("quantile", "width"):
            raise UserError(
                "--bins needs --discretize quantile or width; auto and mdl pick their own bins"
            )
        if self.measurements is not None and self.discretize == "none":
            raise UserError("--discretize none cuts nothing, so leave out --measurements")


def pick_columns(team: Team, table: Table, options: TableOptions) -> tuple[list[int], int | None]:
    """The indexes of the attributes and then the decision, and the index of the weight, if any."""
    weight = None if options.weight is None else table.find(options.weight, "--weight")
    ignored = set(table.find_all(options.ignore, "--ignore"))
    decision = _pick_decision(team, table, options, weight)
    if options.columns is None:
        named = {decision, weight, *ignored}
        kept = set(
            range(len(table.names)) if table.schema.row_labels <= named else table.default_columns()
        )
    else:
        kept = set(table.find_all(options.columns, "--columns"))
        if both := [repr(table.names[column]) for column in sorted(kept & {weight, *ignored})]:
            team.warn(f"--columns names {listed(both)}, which --ignore or --weight leaves out")
    attributes = sorted(kept - ignored - {decision, weight})
    if not attributes:
        raise UserError(
            f"no attribute is left beside the decision in {table.where}, which has "
            f"{listed(table.names)}; check --columns, --ignore and --delimiter"
        )
    if decision in ignored or decision == weight:
        option = "--weight" if decision == weight else "--ignore"
        raise UserError(
            f"{table.names[decision]!r} is the decision, and {option} names it too; "
            f"name another column with --decision or with {option}"
        )
    return [*attributes, decision], weight


def _pick_decision(team: Team, table: Table, options: TableOptions, weight: int | None) -> int:
    if options.decision is not None:
        return table.find(options.decision, "--decision")
    last = len(table.names) - 1
    decision = last - 1 if weight == last else last
    if (name := table.names[decision]) in table.folder_columns:
        stored = [
            n for c, n in enumerate(table.names) if c != weight and n not in table.folder_columns
        ]
        judge_folder_decision(team, name, stored[-1] if stored else name)
    return decision
