"""The `Layout` for more points than memory holds."""

import numpy as np

from mpimine._memory.columns import LongColumn
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._neighbors.partition import Estimate
from mpimine._neighbors.parts import (
    Outline,
    PartitionIndex,
    outline_of,
    require_few_partitions,
    trees_of,
)
from mpimine._neighbors.radius import RadiusTest
from mpimine._neighbors.tiles import Tile, Tiling
from mpimine.dbscan.algorithm.marked import Marked
from mpimine.dbscan.algorithm.needs import memory_for_tile
from mpimine.dbscan.algorithm.seams import Settled
from mpimine.dbscan.algorithm.sites import NOTHING, Fill, Site
from mpimine.dbscan.kernels._partition_tree import PartitionTree


class InTiles:
    """Each tile is in memory once, and is settled for every eps. Its seams are the sites."""

    def __init__(
        self,
        team: Team,
        columns: list[LongColumn],
        radius_tests: list[RadiusTest],
        threshold: int,
        estimate: Estimate,
        max_points: int | None,
        tile_points: int,
    ) -> None:
        self._radius_tests, self._threshold, self._max_points = radius_tests, threshold, max_points
        self._typical = radius_tests[len(radius_tests) // 2]
        self._settled: dict[RadiusTest, list[Settled]] = {
            radius_test: [] for radius_test in radius_tests
        }  # by pass
        self._outlines: list[Outline] = []
        with team.phase("partition"):
            if max_points:
                require_few_partitions(team.sum(len(columns[0])), max_points)
            self._tiling = Tiling(team, columns, self._typical, tile_points, estimate)
            largest = self._tiling.largest
            needed = memory_for_tile(largest, self._typical.width)
            team.workspace.require(needed, f"a partition of {largest:,} points", "shuffle the rows")
            columns.clear()
            give_back_memory()
        with team.phase("settle tiles"):
            self._file = ScratchFile(team.workspace)
            for tile in self._tiling.tiles():
                self._settle(tile)
                del tile  # before the next is fetched
            self.partition_index = PartitionIndex.of(team, self._outlines, self._typical)
            give_back_memory()

    def _settle(self, tile: Tile) -> None:
        points, *carried = tile.columns
        ids = np.arange(len(points), dtype=np.uint32)
        trees = trees_of((points, ids), self._typical, self._max_points, is_alone=False)
        outlines = list(map(outline_of, trees))
        self._outlines += outlines
        boxes = np.vstack([*(box for box, _ in outlines), tile.others_boxes])
        weights = [carried[0][tree.ids] if carried else None for tree in trees]
        earlier = [(np.empty(len(tree), np.int32), NOTHING) for tree in trees]
        for radius_test in self._radius_tests:
            partitions = [
                Marked(PartitionTree(tree, radius_test, its_weights, self._threshold), *its_earlier)
                for tree, its_weights, its_earlier in zip(trees, weights, earlier, strict=True)
            ]
            self._settled[radius_test].append(
                Settled(self._file, partitions, boxes, tile.global_indices)
            )
            earlier = [(marked.local_labels, marked.clusters) for marked in partitions]

    def sites(self, radius_test: RadiusTest) -> list[Site]:
        return [seam for tile in self._settled[radius_test] for seam in tile.seams]

    def packed_labels(self, radius_test: RadiusTest, fill: Fill, dtype: type) -> LongColumn:
        return self._tiling.reply(
            tile.packed_labels(fill, dtype) for tile in self._settled[radius_test]
        )
