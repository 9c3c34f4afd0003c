"""Copies of the points for `scaling`, which lie more than eps apart."""

from dataclasses import replace
from pathlib import Path

from mpimine._framework.job import Copies
from mpimine._mpi.team import Team
from mpimine.dbscan.driver import read, settled
from mpimine.dbscan.options import DbscanOptions
from mpimine.scaling.point_copies import point_copies


def copies(team: Team, inputs: list[Path], options: DbscanOptions, count: int) -> Copies:
    """`count` copies of the points, which have `count` times their clusters."""
    points = read(team, inputs, options)
    meant, _ = settled(team, points, options)
    eps = max(meant.distances(), default=None)
    made = point_copies(team, points, options, count, eps, has_groups=True)
    if options.linking_length:  # the copies keep the original's eps, wherever they lie
        names = ("linking_length", "eps", "min_samples", "min_cluster_size")
        stand_ins = {name: getattr(meant, name) for name in names}
        return replace(made, arguments={**made.arguments, **stand_ins})
    return made
