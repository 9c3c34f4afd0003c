"""How a rank has its parts: all in memory, or as in tiled.py."""

from typing import Protocol

import numpy as np

from mpimine._memory.columns import LongColumn
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.partition import Estimate, Partition
from mpimine._neighbors.parts import Atlas, Parts
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.sites import Fill, HeldSite, Site


class Layout(Protocol):
    """Making one is collective, and opens its own phases."""

    atlas: Atlas

    def sites(self, ball: Ball) -> list[Site]:
        """This rank's, in the atlas's order."""

    def verdicts(self, ball: Ball, fill: Fill, dtype: type) -> LongColumn:
        """One for each point that this rank gave, once the sites have labels. Collective."""


class InMemory:
    """Every tree stays in memory."""

    def __init__(
        self,
        team: Team,
        columns: list[Array],
        ball: Ball,
        estimate: Estimate,
        max_points: int | None,
    ) -> None:
        """`columns` are the packed points, and perhaps their weights. It empties the list."""
        with team.phase("partition"):
            self._partition = partition = Partition(team, columns[0], ball, estimate)
            regions = partition.send(columns.pop(0))
            weights = partition.send_joined(columns.pop()) if columns else None
        with team.phase("build trees"):
            parts = Parts.build(team, partition, regions, ball, max_points)
            self.atlas: Atlas = parts
            self._sites: list[Site] = [
                HeldSite(tree, weights, marks, partition.serials)
                for tree, marks in zip(parts.trees, parts.zeros(np.int32), strict=True)
            ]

    def sites(self, ball: Ball) -> list[Site]:
        return self._sites

    def verdicts(self, ball: Ball, fill: Fill, dtype: type) -> LongColumn:
        by_id: Array = np.empty(sum(self._partition.sizes), dtype)
        for site in self._sites:
            fill(site, by_id)
        return self._partition.reply(by_id)
