"""Write a page. Only rank 0 draws, so only it imports Matplotlib."""

from pathlib import Path

from mpimine._framework.results import Result
from mpimine._io.write.output import partial_file, whole_or_nothing
from mpimine._mpi.team import Team


def write_report(team: Team, stored: Path, path: Path) -> None:
    """The page of a saved result. Collective."""
    with whole_or_nothing(team, path) as scratch:
        if team.is_root:
            from mpimine.report.page import page_of

            scratch.write_text(page_of(stored), encoding="utf-8")


def save_report(team: Team, result: Result, path: Path) -> None:
    """The page of a result in memory, by way of a hidden HDF5 file beside it. Collective."""
    with partial_file(team, path) as stored:
        result.write(team, stored, ".h5")
        team.roll_call()
        write_report(team, stored, path)
