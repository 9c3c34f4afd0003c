"""Give new points the labels that they would have as border points."""

import numpy as np

from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.cloud import Cloud
from mpimine._neighbors.delivery import Delivery
from mpimine._neighbors.kernels._radius import RadiusSearch
from mpimine._neighbors.metrics import Geometry
from mpimine._neighbors.partition import Partition
from mpimine._neighbors.parts import Parts, tree_of
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.marked import Marked
from mpimine.dbscan.kernels._part import Part
from mpimine.dbscan.kernels._search import NOISE_VERDICT, labels_in, lower_verdicts


class Labeller:
    """A model's core points, spread over the ranks. Making one is collective.

    Each rank gives any share of the core points, with their labels.
    """

    def __init__(
        self,
        team: Team,
        cores: Cloud,
        labels: Array,
        metric: Geometry,
        eps: float,
        time_eps: int | None = None,
    ) -> None:
        self._ball = ball = Ball.of(metric, eps, cores, time_eps)
        points = cores.packed()
        partition = Partition(team, points, ball)
        self._parts = Parts.build(team, partition, partition.send(points), ball)
        labels = partition.send_joined(labels.astype(np.int64))
        self._own = []
        for tree in self._parts.trees:
            each_alone = np.arange(len(tree), dtype=np.int32)
            marked = Marked(Part(tree, ball), each_alone, labels[tree.ids])
            marked.relabel(marked.clusters)
            self._own.append(marked)

    def label(self, team: Team, cloud: Cloud) -> Array:
        """For each of this rank's new points, the lowest label among its core neighbours, or -1.

        Collective. The points go as ghosts to the parts that they may have a neighbour in.
        """
        ball, boxes = self._ball, self._parts.boxes
        new = RadiusSearch(tree_of(cloud.packed().copy(), ball), ball)
        near = new.boxes_in_reach(boxes)
        positions, counts = new.reaching(boxes[near], np.ones(len(new), np.uint8))
        delivery = Delivery(team, self._parts, [np.repeat(near, counts)])
        arrived = delivery.send([new.tree.points_at(positions)], float, ball.width)
        offers = [
            marked.judge(Part(tree_of(ghosts, ball), ball), np.empty(len(ghosts), np.int64))
            for marked, ghosts in zip(self._own, arrived, strict=True)
        ]
        (offered,) = delivery.reply(offers, np.int64)
        verdicts = np.full(len(cloud), NOISE_VERDICT, np.int64)
        lower_verdicts(verdicts, new.tree.ids[positions], offered)
        return labels_in(verdicts)
