"""From points to their minimum spanning tree under mutual reachability."""

import numpy as np
from mpi4py import MPI

from mpimine._data.points.space import Space
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.cloud import Cloud
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.metrics import Cosine, Geometry
from mpimine._neighbors.partition import Partition
from mpimine._neighbors.parts import tree_of
from mpimine._utils.arrays import Array, column_range
from mpimine._utils.errors import UserError
from mpimine.hdbscan.algorithm.by_products import are_products_quicker, points_in, span_by_products
from mpimine.hdbscan.algorithm.by_trees import span_by_trees
from mpimine.hdbscan.algorithm.spanning import SpanningTree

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


class Placement:
    """The way from the points as they were given to their positions, and back."""

    def __init__(self, partition: Partition, ids: Array) -> None:
        self._partition, self._ids = partition, ids

    def send(self, values: Array) -> Array:
        """From a value for each point that this rank gave, one for each position. Collective."""
        return self._partition.send_joined(values)[self._ids]

    def reply(self, values: Array) -> Array:
        """From a value for each position, one for each point that this rank gave. Collective."""
        by_id = np.empty_like(values)
        by_id.put(self._ids, values)
        return self._partition.reply(by_id)

    def serials(self) -> Array:
        """For each position, its point's number among all ranks', in input order."""
        return self._partition.serials(self._ids)


def place(team: Team, points: Array, space: Space) -> tuple[Ball, Tree, Placement]:
    """Give each rank a region of the embedded points, as a k-d tree. Collective."""
    points = np.ascontiguousarray(space.embed(points))
    ball = ball_around(team, points, space.geometry)
    partition = Partition(team, points, ball)
    (points,) = partition.send(points)
    tree = tree_of(points, ball, by_space=True)
    return ball, tree, Placement(partition, tree.ids)


def span(team: Team, points: Array, space: Space, k: int) -> tuple[SpanningTree, Placement]:
    """The tree of all ranks' points, with levels for heights. Collective; it opens phases."""
    with team.phase("partition"):
        ball, tree, placement = place(team, points, space)
        if by_products := are_products_quicker(team, tree, ball, k):
            points = points_in(tree)
            del tree
    spanning = (
        span_by_products(team, points, k) if by_products else span_by_trees(team, tree, ball, k)
    )
    with team.phase("join"):
        for edges in (spanning.inner, spanning.crossing):
            edges["height"] = levels_of(edges["height"], ball, space.geometry)
    return spanning, placement
