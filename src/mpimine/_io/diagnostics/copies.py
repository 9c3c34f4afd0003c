"""The same data in memory on every rank: one input that all ranks hold, or shares that agree."""

from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import UserError


def counts_once(team: Team, replicated: bool | None, rows: int, is_same: bool) -> bool:
    """Whether a rank's `rows` are the whole input. `is_same` says that all ranks passed them."""
    if replicated and not is_same:
        raise UserError(
            "replicated=True says that all ranks pass the same data, but they differ; "
            "if each passes its own share, leave it out"
        )
    if replicated is None and is_same and rows:
        team.ambiguous(
            f"all {team.size} ranks passed the same {'row' if rows == 1 else f'{rows:,} rows'}",
            reading("it is the whole input, and counts once", replicated=True),
            reading(f"each is a share, so a row counts {team.size} times", replicated=False),
        )
    return is_same
