"""From points to their minimum spanning tree under mutual reachability."""

import numpy as np

from mpimine._data.points.space import Space
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition import Partition
from mpimine._neighbors.parts import tree_of
from mpimine._utils.arrays import Array
from mpimine.hdbscan.algorithm.by_products import are_products_quicker, points_in, span_by_products
from mpimine.hdbscan.algorithm.by_trees import span_by_trees
from mpimine.hdbscan.algorithm.levels import ball_around, levels_of
from mpimine.hdbscan.algorithm.spanning import SpanningTree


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
