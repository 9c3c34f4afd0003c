"""The k-distance curve and its knees, from which --suggest-eps suggests an eps.

A point's *k-distance* is the distance to its k-th nearest point, itself included. With k =
min_samples, that is the least eps at which the point is core. The curve has the k-distances of a
sample, ascending. It is flat over the points in clusters and steep over the noise, and the *knee*
between the two is a good first eps.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mpimine._memory.columns import LongColumn, rows_at
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import fold
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._nearest import NearestSearch
from mpimine._neighbors.metrics import Geometry
from mpimine._neighbors.partition_index import tree_of
from mpimine._neighbors.point_set import PointSet
from mpimine._neighbors.radius import RadiusTest, safe_scale
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine.dbscan.algorithm import memory_needs

SAMPLE_POINTS = 2000
LEAST_SAMPLE_POINTS = 20
MOST_DISTANCES = 10_000_000
DISTANCE_BYTES = 56  # with its copies, while it is found
MOST_BATCH_BYTES = 128 << 20
BLOCK = 1 << 18  # of points, whose tree is built in cache


def k_distances(
    team: Team, point_set: PointSet, metric: Geometry, min_samples: int, time_eps: int | None = None
) -> Array:
    """The curve, ascending, in the metric's own unit. Collective.

    Each point counts as one, whatever its weight. One that has too few others in its group and
    time is infinitely far from being core.
    """
    k, most = max(min_samples, 2), MOST_DISTANCES // LEAST_SAMPLE_POINTS
    if k > min(team.sum(len(point_set)), most):
        raise UserError(
            f"--suggest-eps needs at least {k:,} points, and --min-samples of at most {most:,}"
        )
    points = point_set.packed_column()
    picks = sample_positions(team, len(points), min(SAMPLE_POINTS, MOST_DISTANCES // k))
    queries = np.vstack(team.allgather(rows_at(points, picks)))
    radius_test = RadiusTest.of(metric, math.inf, point_set.without_points(), time_eps)
    scale = safe_scale(radius_test.norm, _typical_size(queries, radius_test))
    radius_test = replace(radius_test, scale=scale)
    batch_bytes = team.workspace.bytes_for(Share.STRUCTURE, MOST_BATCH_BYTES)
    batches = spans(0, len(queries), 1 + batch_bytes // (DISTANCE_BYTES * k))
    rdists = np.concatenate(
        [_kth_rdists(team, points, radius_test, queries[b], k) for b in batches]
    )
    curve = np.sort(radius_test.distances(rdists))
    return np.where(np.isfinite(curve), metric.distances(curve), np.inf)


def _kth_rdists(
    team: Team, points: LongColumn, radius_test: RadiusTest, queries: Array, k: int
) -> Array:
    """Every rank searches its points where they are, a block at a time, for all the queries."""

    def nearest_of(first: Array, second: Array) -> Array:
        return np.partition(np.hstack([first, second]), k - 1)[:, :k].copy()

    nearest = np.full((len(queries), k), np.inf)  # the k-th is the last
    block_points = min(memory_needs.tile_points(team.workspace, radius_test.width), BLOCK)
    for block in spans(0, len(points), block_points):
        tree = tree_of(np.array(points[block]), radius_test)
        # Unfilled entries hold the bound, which can't change the k-th.
        found = NearestSearch(tree, radius_test, k).nearest(queries, nearest[:, -1].copy())
        nearest = nearest_of(nearest, found)
    return fold(team, nearest, nearest_of)[:, -1]


def _typical_size(sample: Array, radius_test: RadiusTest) -> float:
    """How far a sampled point lies from the next on their most distant axis, by the median."""
    with np.errstate(over="ignore"):
        steps = np.abs(np.diff(sample[:, : radius_test.dimensions], axis=0)).max(axis=1)
    steps = np.sort(steps[(steps > 0) & np.isfinite(steps)])
    return float(steps[len(steps) // 2]) if len(steps) else 0


# A step separates two densities. Its measures are in percentiles of the curve.
STEP_REACH = 3  # a rise is measured from so far before a place to so far after
LEAST_LEVEL = 15  # on either side of a step; a smaller tail is noise, and no density of its own
LEAST_RISE = np.log(1.4)
LEAST_STEEPNESS = 2.5  # of the step, over that of the flattest stretch on either side
LEAST_POINTS = 50
# Of a clear knee below the chord, over the curve's whole rise. Sentence embeddings have had up to
# 0.2, and clusters in two and three dimensions from 0.27 on.
LEAST_DEPTH = 0.25


def knee(curve: Array) -> float:
    """Where an ascending curve lies farthest below its chord, rounded up to three digits.

    The top 1% is left out, as outliers.
    """
    if np.isinf(curve).all():
        raise UserError(
            "no sampled point has --min-samples points in its group and time, so no eps would "
            "make a cluster; lower --min-samples"
        )
    curve = _positive_and_finite(curve)
    if not len(curve):
        raise UserError(
            "every sampled point has --min-samples exact copies, so any eps will do; "
            "give --eps in place of --suggest-eps"
        )
    distance = curve[np.argmax(_below_chord(curve))]
    rounded = float(f"{distance:.3g}")
    if rounded >= distance:
        return rounded
    last_digit = 10 ** (np.floor(np.log10(distance)) - 2)
    return float(f"{rounded + last_digit:.3g}")


def has_clear_knee(curve: Array) -> bool:
    """Whether the curve bends sharply or has steps. One that rises evenly suggests no eps."""
    depths = _below_chord(rising := _positive_and_finite(curve))
    rise = rising[len(depths) - 1] - rising[0]
    return bool(depths.max() >= LEAST_DEPTH * rise) or len(knees(curve)) > 1


def _below_chord(curve: Array) -> Array:
    """How far each value but the top 1% lies below the straight line from the first to the last."""
    curve = curve[: len(curve) - len(curve) // 100]
    return np.linspace(curve[0], curve[-1], len(curve)) - curve


def knees(curve: Array) -> list[float]:
    """The knee of each level stretch of the curve, ascending. Each stands for one density.

    The whole curve's knee, which is the suggested eps, stands in for the one that is nearest to it.
    """
    curve = _positive_and_finite(curve)
    if len(curve) < LEAST_POINTS:
        return [knee(curve)]
    places = percentiles(curve)
    bounds = [0, *_steps(np.log(curve[places]), 0, 100), 100]
    found = set()
    for start, stop in pairwise(bounds):
        past_step = places[min(stop + STEP_REACH, 100)]
        found.add(knee(curve[places[start] : past_step + 1]))
    main = knee(curve)
    nearest = min(sorted(found), key=lambda eps: abs(np.log(eps / main)))
    return sorted(found - {nearest} | {main})


def percentiles(curve: Array) -> Array:
    """The places of the percentiles from 0 to 100."""
    return np.arange(101) * (len(curve) - 1) // 100


def _positive_and_finite(curve: Array) -> Array:
    return curve[(curve > 0) & np.isfinite(curve)]


def _steps(heights: Array, start: int, stop: int) -> list[int]:
    """The percentiles between `start` and `stop` at which one level gives way to the next."""
    rises = np.full(len(heights), np.inf)
    rises[STEP_REACH:-STEP_REACH] = heights[2 * STEP_REACH :] - heights[: -2 * STEP_REACH]
    steps = []
    for at in range(start + LEAST_LEVEL, stop - LEAST_LEVEL + 1):
        level = max(rises[start:at].min(), rises[at:stop].min())
        if rises[at] >= max(LEAST_RISE, LEAST_STEEPNESS * level):
            steps.append(at)
    if not steps:
        return []
    step = max(steps, key=lambda at: rises[at])
    return [*_steps(heights, start, step), step, *_steps(heights, step, stop)]
