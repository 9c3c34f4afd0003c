"""The k-distance curve: for a sample of points, the eps at which each would be core."""

import math
from dataclasses import replace

import numpy as np

from mpimine._memory.columns import LongColumn, rows_at
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import fold
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball, safe_scale
from mpimine._neighbors.cloud import Cloud
from mpimine._neighbors.kernels._nearest import CoreSearch
from mpimine._neighbors.metrics import Geometry
from mpimine._neighbors.parts import tree_of
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine.dbscan.algorithm import needs
from mpimine.dbscan.algorithm.engine import packed

SAMPLE_POINTS = 2000
LEAST_SAMPLE_POINTS = 20
MOST_DISTANCES = 10_000_000
DISTANCE_BYTES = 56  # with its copies, while it is found
MOST_BATCH_BYTES = 128 << 20
BLOCK = 1 << 18  # of points, whose tree is built in cache


def k_distances(
    team: Team, cloud: Cloud, metric: Geometry, min_samples: int, time_eps: int | None = None
) -> Array:
    """The curve, ascending, in the metric's own unit. Collective.

    Each point counts as one, whatever its weight. One that has too few others in its group and
    time is infinitely far from being core.
    """
    k, most = max(min_samples, 2), MOST_DISTANCES // LEAST_SAMPLE_POINTS
    if k > min(team.sum(len(cloud)), most):
        raise UserError(
            f"--suggest-eps needs at least {k:,} points, and --min-samples of at most {most:,}"
        )
    points = packed(cloud)
    picks = sample_positions(team, len(points), min(SAMPLE_POINTS, MOST_DISTANCES // k))
    queries = np.vstack(team.allgather(rows_at(points, picks)))
    ball = Ball.of(metric, math.inf, replace(cloud, coordinates=cloud.coordinates[:0]), time_eps)
    ball = replace(ball, scale=safe_scale(ball.norm, _typical_size(queries, ball)))
    at_once = 1 + team.workspace.bytes_for(Share.STRUCTURE, MOST_BATCH_BYTES) // (
        DISTANCE_BYTES * k
    )
    batches = spans(0, len(queries), at_once)
    totals = np.concatenate([_kth_totals(team, points, ball, queries[b], k) for b in batches])
    curve = np.sort(ball.distances(totals))
    return np.where(np.isfinite(curve), metric.distances(curve), np.inf)


def _kth_totals(team: Team, points: LongColumn, ball: Ball, queries: Array, k: int) -> Array:
    """Every rank searches its points where they are, a block at a time, for all the queries."""

    def nearest_of(first: Array, second: Array) -> Array:
        return np.partition(np.hstack([first, second]), k - 1)[:, :k].copy()

    nearest = np.full((len(queries), k), np.inf)  # the k-th is the last
    for block in spans(0, len(points), min(needs.tile_points(team.workspace, ball.width), BLOCK)):
        tree = tree_of(np.array(points[block]), ball)
        # Spare places have the bound, which can't change the k-th.
        found = CoreSearch(tree, ball, k).nearest(queries, nearest[:, -1].copy())
        nearest = nearest_of(nearest, found)
    return fold(team, nearest, nearest_of)[:, -1]


def _typical_size(sample: Array, ball: Ball) -> float:
    """How far a sampled point lies from the next on their most distant axis, by the median."""
    with np.errstate(over="ignore"):
        steps = np.abs(np.diff(sample[:, : ball.dimensions], axis=0)).max(axis=1)
    steps = np.sort(steps[(steps > 0) & np.isfinite(steps)])
    return float(steps[len(steps) // 2]) if len(steps) else 0
