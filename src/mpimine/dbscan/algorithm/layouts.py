"""How a rank has its partitions: all in memory, or as in tiled.py."""

from typing import Protocol

import numpy as np

from mpimine._memory.columns import LongColumn, whole
from mpimine._mpi.team import Team
from mpimine._neighbors.partition import Estimate, Partitioner
from mpimine._neighbors.parts import LocalPartitions, PartitionIndex
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.sites import Fill, HeldSite, Site


class Layout(Protocol):
    """Making one is collective, and opens its own phases."""

    partition_index: PartitionIndex

    def sites(self, radius_test: RadiusTest) -> list[Site]:
        """This rank's, in the partition index's order."""

    def packed_labels(self, radius_test: RadiusTest, fill: Fill, dtype: type) -> LongColumn:
        """One for each point that this rank gave, once the sites have labels. Collective."""


class InMemory:
    """Every tree stays in memory."""

    def __init__(
        self,
        team: Team,
        columns: list[LongColumn],
        radius_test: RadiusTest,
        estimate: Estimate,
        max_points: int | None,
    ) -> None:
        """`columns` are the packed points, and perhaps their weights. It empties the list."""
        with team.phase("partition"):
            self._partitioner = partitioner = Partitioner(
                team, whole(columns[0]), radius_test, estimate
            )
            regions = partitioner.send(whole(columns.pop(0)))
            weights = partitioner.send_joined(whole(columns.pop())) if columns else None
        with team.phase("build trees"):
            partitions = LocalPartitions.build(team, partitioner, regions, radius_test, max_points)
            self.partition_index: PartitionIndex = partitions
            self._sites: list[Site] = [
                HeldSite(tree, weights, local_labels, partitioner.global_indices)
                for tree, local_labels in zip(
                    partitions.trees, partitions.zeros(np.int32), strict=True
                )
            ]

    def sites(self, radius_test: RadiusTest) -> list[Site]:
        return self._sites

    def packed_labels(self, radius_test: RadiusTest, fill: Fill, dtype: type) -> LongColumn:
        by_id: Array = np.empty(sum(self._partitioner.sizes), dtype)
        for site in self._sites:
            fill(site, by_id)
        return self._partitioner.reply(by_id)
