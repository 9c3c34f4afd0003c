"""The float32 screen, given the worst products that a BLAS may return.

A real BLAS rounds far better than the proof of the margin allows for. So these tests add up the
products themselves, one term after another, for points on which every addition rounds the same way.
"""

import numpy as np
import pytest

pytestmark = pytest.mark.kernels

RADIUS = 2.0**-12  # its square is below the rounding errors
STEPS = np.arange(-40, 41) / 16  # in radii


def points_that_round(dimensions, upwards):
    """Points on a line. A product's first term is 1, and the next are about half its last bit."""
    points = np.full((len(STEPS), dimensions), 2.0**-12 * (1.01 if upwards else 0.99))
    points[:, 0], points[:, -1] = 1, RADIUS * STEPS
    return points


def worst_products(values):
    return np.cumsum(values[:, None] * values, axis=2, dtype=np.float32)[:, :, -1].copy()


def neighbouring_pairs(comm, points):
    from mpimine._neighbors.cells import KMeansCells
    from mpimine._neighbors.kernels._pairs import PairFinder
    from mpimine._neighbors.metrics import Geometry
    from mpimine._neighbors.point_set import PointSet
    from mpimine._neighbors.radius import RadiusTest

    rows, origin = np.arange(len(points)), np.zeros(points.shape[1])
    cells = KMeansCells(origin, 1.0, origin[None].astype(np.float32))
    batch = cells.batch(points, rows, rows)
    finder = PairFinder([RadiusTest.of(Geometry(), RADIUS, PointSet(points), None)], cells)
    pairs = finder.pairs(worst_products(batch.values), batch, rows, batch, rows)
    return sorted(pairs[["first", "second"]].tolist())


def nearest_and_edges(comm, points, k):
    """Each point's k least squared distances, as a row and as a column; and its lowest edges.

    Each point is a component. The edges are its `ANSWER`, and all that beat limits just above.
    """
    from mpimine._neighbors.kernels._screen import Float32Points, offer_nearest, offer_queries
    from mpimine.hdbscan.algorithm.spanning import ANSWER
    from mpimine.hdbscan.kernels._gemm_edges import lower_answers, lower_limits

    count, rows = len(points), np.arange(len(points))
    own = Float32Points(points, rows, np.zeros(points.shape[1]), 1.0)
    products = worst_products(own.values)
    rdists, names = np.full((count, k), np.inf), np.full((count, k), -1)
    column_rdists, column_names = rdists.copy(), names.copy()
    offer_nearest(products, own, rows, own, 0, rows, rdists, names)
    offer_queries(products, own, rows, own, 0, rows, column_rdists, column_names)

    cores, labels, lowest = np.zeros(count), rows.astype(np.int32), np.full(count, np.inf)
    answers = np.zeros(count, ANSWER)
    answers["height"] = answers["lower_bound"] = np.inf
    half_cores = cores.astype(np.float32)
    sides = own, rows, cores, labels, own, 0, cores, half_cores, labels
    lower_answers(products.copy(), *sides, lowest, answers)
    limits, ends = squared_distances(points) * (1 + 1e-9), np.zeros((count, count, 2), np.int32)
    lower_limits(products, *sides, limits.max(axis=1), limits, ends)
    return np.sort([rdists, column_rdists]), answers, limits


def squared_distances(points):
    return np.square(points[:, None] - points).sum(axis=2)


@pytest.mark.parametrize("upwards", [False, True])
@pytest.mark.parametrize("dimensions", [12, 500])
def test_no_rounding_of_the_products_changes_a_pair(on_ranks, dimensions, upwards):
    (pairs,) = on_ranks(1, neighbouring_pairs, points_that_round(dimensions, upwards))
    are_neighbours = np.tril(np.abs(STEPS[:, None] - STEPS) <= 1, -1)
    assert pairs == list(map(tuple, np.argwhere(are_neighbours).tolist()))


@pytest.mark.parametrize(
    "points",
    [
        points_that_round(12, upwards=False),
        points_that_round(500, upwards=False),
        np.outer(STEPS + 9, np.ones(16)) * 2.0**-78,
        np.outer(STEPS + 9, np.ones(16)) * 2.0**70,
    ],
    ids=["rounding in 12", "rounding in 500", "underflow", "overflow"],
)
def test_no_rounding_of_the_products_hides_a_nearer_point(on_ranks, points):
    ((rdists, answers, limits),) = on_ranks(1, nearest_and_edges, points, 5)
    true = np.sort(squared_distances(points))
    assert np.array_equal(rdists, [true[:, :5]] * 2)
    assert np.array_equal(limits, squared_distances(points))
    assert np.array_equal(answers["height"], true[:, 1])
    assert (answers["lower_bound"] <= true[:, 1]).all()
