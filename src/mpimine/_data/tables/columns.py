"""Which column plays which part."""

from mpimine._data.tables.options import TableOptions
from mpimine._io.diagnostics.columns import judge_folder_decision
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError, listed


def pick_columns(team: Team, table: Table, options: TableOptions) -> tuple[list[int], int | None]:
    """The attributes in column order and then the decision; and the weight."""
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
