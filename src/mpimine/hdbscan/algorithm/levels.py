"""The pair test for HDBSCAN, which has no radius, and the levels that its totals stand for."""

import numpy as np
from mpi4py import MPI

from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.cloud import Cloud
from mpimine._neighbors.metrics import Cosine, Geometry
from mpimine._utils.arrays import Array, column_range
from mpimine._utils.errors import UserError

MOST_SPAN = 1e290  # of all axes together, so that no sum of levels overflows


def ball_around(team: Team, points: Array, geometry: Geometry) -> Ball:
    """A ball as wide as all ranks' embedded points, so that no total overflows. Collective."""
    nowhere = np.full(points.shape[1], np.inf)
    lower, upper = column_range(points) if len(points) else (nowhere, -nowhere)
    bounds = team.allreduce(np.array([-lower, upper]), MPI.MAX)
    with np.errstate(over="ignore"):
        span = float(bounds.sum(axis=0).sum())
    if span > MOST_SPAN:
        raise UserError(f"the coordinates span over {MOST_SPAN:g}, the limit; scale them down")
    plain = Geometry(geometry.norm, geometry.lengths.tolist())
    return Ball.of(plain, span, Cloud(points[:0]), None)


def levels_of(totals: Array, ball: Ball, geometry: Geometry) -> Array:
    """The distances that pairs' totals stand for, in the metric's own unit."""
    if isinstance(geometry, Cosine):  # a square root and its square would round twice
        return totals / 2 / ball.scale / ball.scale
    return geometry.distances(ball.distances(totals))
