"""Copies of the points for `scaling`, which lie more than eps apart."""

from pathlib import Path

from mpimine._framework.job import Copies
from mpimine._mpi.team import Team
from mpimine.dbscan.driver import read
from mpimine.dbscan.options import DbscanOptions
from mpimine.scaling.point_copies import point_copies


def copies(team: Team, inputs: list[Path], options: DbscanOptions, count: int) -> Copies:
    """`count` copies of the points, which have `count` times their clusters."""
    eps = max(options.distances(), default=None)
    return point_copies(team, read(team, inputs, options), options, count, eps, has_groups=True)
