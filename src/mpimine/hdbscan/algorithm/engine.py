"""From the input's points to their minimum spanning tree under mutual reachability.

The points are embedded, given to ranks by region, and put into a k-d tree on each. A trial then
chooses the method: by_trees.py, or gemm.py where boxes prune too little. For that, the points move
on into cells. Both methods compare reduced distances, which become distances in the metric's
own unit only at the end.
"""

import numpy as np
from mpi4py import MPI

from mpimine._data.points.space import Space
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.metrics import Cosine, Geometry
from mpimine._neighbors.partition import Partitioner
from mpimine._neighbors.partition_index import tree_of
from mpimine._neighbors.point_set import PointSet
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, column_range
from mpimine._utils.errors import UserError
from mpimine.hdbscan.algorithm.by_trees import span_by_trees
from mpimine.hdbscan.algorithm.gemm import is_gemm_quicker, span_by_gemm
from mpimine.hdbscan.algorithm.gemm_index import Cells, GemmIndex, ShellOrder
from mpimine.hdbscan.algorithm.spanning import SpanningTree

MOST_SPAN = 1e290  # of all axes together, so that no sum of distances overflows


def radius_test_around(team: Team, points: Array, geometry: Geometry) -> RadiusTest:
    """The metric in the form that the kernels take. Collective.

    HDBSCAN has no eps. The radius is the span of all ranks' embedded points, which sets the scale
    so that no reduced distance overflows.
    """
    nowhere = np.full(points.shape[1], np.inf)
    lower, upper = column_range(points) if len(points) else (nowhere, -nowhere)
    bounds = team.allreduce(np.array([-lower, upper]), MPI.MAX)
    with np.errstate(over="ignore"):
        span = float(bounds.sum(axis=0).sum())
    if span > MOST_SPAN:
        raise UserError(
            f"the coordinates' ranges add up to over {MOST_SPAN:g}, which is the limit; "
            "divide them by a constant"
        )
    plain = Geometry(geometry.norm, geometry.lengths.tolist())
    return RadiusTest.of(plain, span, PointSet(points[:0]), None)


def distances_of(rdists: Array, radius_test: RadiusTest, geometry: Geometry) -> Array:
    """The distances, in the metric's own unit, that some reduced distances stand for."""
    if isinstance(geometry, Cosine):  # a square root and its square would round twice
        return rdists / 2 / radius_test.scale / radius_test.scale
    return geometry.distances(radius_test.distances(rdists))


class Placement:
    """Moves values between the input's order and that of the tree indices."""

    def __init__(self, partitioner: Partitioner, ids: Array) -> None:
        self._partitioner, self._ids = partitioner, ids
        self.onward: ShellOrder | None = None  # if the points have left the k-d trees for cells

    def send(self, values: Array) -> Array:
        """From a value for each point that this rank gave, one for each tree index. Collective."""
        return self._send_onward(self._partitioner.send_joined(values)[self._ids])

    def reply(self, values: Array) -> Array:
        """From a value for each tree index, one for each point that this rank gave. Collective."""
        values = self.onward.reply(values) if self.onward else values
        by_id = np.empty_like(values)
        by_id.put(self._ids, values)
        return self._partitioner.reply(by_id)

    def global_indices(self) -> Array:
        """For each tree index, its point's number among all ranks', in input order. Collective."""
        return self._send_onward(self._partitioner.global_indices(self._ids))

    def _send_onward(self, values: Array) -> Array:
        return self.onward.send(values) if self.onward else values


def place(
    team: Team, points: Array, space: Space, k: int
) -> tuple[RadiusTest, Tree | GemmIndex, Placement]:
    """Give each rank some of the embedded points, ready to find their `k` nearest. Collective."""
    points = np.ascontiguousarray(space.embed(points))
    radius_test = radius_test_around(team, points, space.geometry)
    partitioner = Partitioner(team, points, radius_test)
    (points,) = partitioner.send(points)
    with progress.kernel():
        tree = tree_of(points, radius_test, by_space=True)
    placement = Placement(partitioner, tree.ids)
    if not is_gemm_quicker(team, tree, radius_test, k):
        return radius_test, tree, placement
    del points
    points = tree.points_at(np.arange(len(tree), dtype=np.int32))
    del tree
    cells = Cells.of(team, points, k)
    placement.onward = order = ShellOrder.evenly(team, cells, cells.shells_of(points))
    points = order.route.send(points)
    return radius_test, GemmIndex(team, points, cells, order), placement


def span(team: Team, points: Array, space: Space, k: int) -> tuple[SpanningTree, Placement]:
    """The spanning tree of all ranks' points, for `k` = min_samples. Collective; opens phases."""
    with team.phase("partition"):
        radius_test, index, placement = place(team, points, space, k)
    if isinstance(index, GemmIndex):
        # A checkpoint holds only for the same points at the same vertices.
        plan = placement.global_indices() if team.checkpoints.is_on else None
        with team.checkpoints.search("spanning tree", plan) as saved:
            spanning = span_by_gemm(team, index, k, saved)
    else:
        team.checkpoints.decline("the search by k-d trees")
        spanning = span_by_trees(team, index, radius_test, k)
    with team.phase("join"):
        for edges in (spanning.inner, spanning.crossing):
            edges["height"] = distances_of(edges["height"], radius_test, space.geometry)
    return spanning, placement
