"""Copies of the points for `scaling`, which join only at the top of the cluster tree."""

from dataclasses import replace
from pathlib import Path

from mpimine._data.points.points import read_points
from mpimine._framework.job import Copies
from mpimine._io.sources import open_table
from mpimine._mpi.team import Team
from mpimine.hdbscan.options import HdbscanOptions
from mpimine.scaling.point_copies import point_copies


def copies(team: Team, inputs: list[Path], options: HdbscanOptions, count: int) -> Copies:
    """`count` copies of the points, which have `count` times their clusters."""
    points = read_points(team, open_table(team, inputs, options), options, may_spill=True)
    made = point_copies(team, points, options, count, eps=None, has_groups=False)
    # A whole copy is no longer the root of the tree, so it could be selected as one cluster.
    most = len(points.coordinates) - (not options.allow_single_cluster)
    most = max(min(most, options.max_cluster_size or most), *options.sizes)
    return replace(made, arguments={**made.arguments, "max_cluster_size": most})
