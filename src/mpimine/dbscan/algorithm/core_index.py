"""Give new points the labels that they would have as border points."""

import numpy as np

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._radius import RadiusSearch
from mpimine._neighbors.metrics import Geometry
from mpimine._neighbors.partition import Partitioner
from mpimine._neighbors.partition_index import LocalPartitions, tree_of
from mpimine._neighbors.point_set import PointSet
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.partitions import LocalClusters
from mpimine.dbscan.kernels._partition_tree import PartitionTree
from mpimine.dbscan.kernels._search import NOISE_PACKED_LABEL, labels_in, lower_packed_labels


class CorePointIndex:
    """A model's core points, partitioned over the ranks and put in k-d trees.

    Making one is collective. Each rank gives any share of the core points, with their labels.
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
            local = LocalClusters(PartitionTree(tree, radius_test), each_alone, labels[tree.ids])
            local.relabel(local.clusters)
            self._own.append(local)

    def label(self, team: Team, point_set: PointSet) -> Array:
        """For each new point, the lowest label among its core neighbours, or -1. Collective."""
        radius_test, partitions = self._radius_test, self._partitions

        # 1. Send each new point, as a ghost point, to every partition whose box is within eps.
        new = RadiusSearch(tree_of(point_set.packed().copy(), radius_test), radius_test)
        near = new.boxes_in_reach(partitions.boxes)
        tree_indices, counts = new.reaching(partitions.boxes[near], np.ones(len(new), np.uint8))
        destinations = np.repeat(near, counts)
        route = Route(team, partitions.owners[destinations])
        ghost_points = route.send(new.tree.points_at(tree_indices))
        destinations = route.send(destinations)

        # 2. Label the ghost points in each of this rank's partitions.
        offers = np.empty(len(ghost_points), np.int64)
        for number, local in zip(partitions.numbers, self._own, strict=True):
            rows = slice(None) if len(self._own) == 1 else destinations == number
            ghosts = PartitionTree(tree_of(ghost_points[rows], radius_test), radius_test)
            offers[rows] = local.label_points(ghosts, np.empty(len(ghosts), np.int64))

        # 3. Send the labels back. Each new point keeps the lowest.
        packed_labels = np.full(len(point_set), NOISE_PACKED_LABEL, np.int64)
        lower_packed_labels(packed_labels, new.tree.ids[tree_indices], route.reply(offers))
        return labels_in(packed_labels)
