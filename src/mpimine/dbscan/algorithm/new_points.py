"""Give new points the labels that they would have as border points."""

import numpy as np

from mpimine._mpi.team import Team
from mpimine._neighbors.delivery import Delivery
from mpimine._neighbors.kernels._radius import RadiusSearch
from mpimine._neighbors.metrics import Geometry
from mpimine._neighbors.partition import Partitioner
from mpimine._neighbors.partition_index import LocalPartitions, tree_of
from mpimine._neighbors.point_set import PointSet
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.partitions import Marked
from mpimine.dbscan.kernels._partition_tree import PartitionTree
from mpimine.dbscan.kernels._search import NOISE_PACKED_LABEL, labels_in, lower_packed_labels


class CorePointIndex:
    """A model's core points, spread over the ranks. Making one is collective.

    Each rank gives any share of the core points, with their labels.
    """

    def __init__(
        self,
        team: Team,
        cores: PointSet,
        labels: Array,
        metric: Geometry,
        eps: float,
        time_eps: int | None = None,
    ) -> None:
        self._radius_test = radius_test = RadiusTest.of(metric, eps, cores, time_eps)
        points = cores.packed()
        partitioner = Partitioner(team, points, radius_test)
        self._partitions = LocalPartitions.build(
            team, partitioner, partitioner.send(points), radius_test
        )
        labels = partitioner.send_joined(labels.astype(np.int64))
        self._own = []
        for tree in self._partitions.trees:
            each_alone = np.arange(len(tree), dtype=np.int32)
            marked = Marked(PartitionTree(tree, radius_test), each_alone, labels[tree.ids])
            marked.relabel(marked.clusters)
            self._own.append(marked)

    def label(self, team: Team, point_set: PointSet) -> Array:
        """For each of this rank's new points, the lowest label among its core neighbours, or -1.

        Collective. The points go as ghosts to the partitions that they may have a neighbour in.
        """
        radius_test, boxes = self._radius_test, self._partitions.boxes
        new = RadiusSearch(tree_of(point_set.packed().copy(), radius_test), radius_test)
        near = new.boxes_in_reach(boxes)
        tree_indices, counts = new.reaching(boxes[near], np.ones(len(new), np.uint8))
        delivery = Delivery(team, self._partitions, [np.repeat(near, counts)])
        arrived = delivery.send([new.tree.points_at(tree_indices)], float, radius_test.width)
        offers = [
            marked.judge(
                PartitionTree(tree_of(ghosts, radius_test), radius_test),
                np.empty(len(ghosts), np.int64),
            )
            for marked, ghosts in zip(self._own, arrived, strict=True)
        ]
        (offered,) = delivery.reply(offers, np.int64)
        packed_labels = np.full(len(point_set), NOISE_PACKED_LABEL, np.int64)
        lower_packed_labels(packed_labels, new.tree.ids[tree_indices], offered)
        return labels_in(packed_labels)
