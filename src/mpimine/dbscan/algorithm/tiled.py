"""The `Layout` for more points than memory holds."""

import numpy as np

from mpimine._memory.columns import LongColumn
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.partition import Estimate
from mpimine._neighbors.parts import Atlas, Outline, outline_of, require_few_parts, trees_of
from mpimine._neighbors.tiles import Tile, Tiling
from mpimine.dbscan.algorithm.marked import Marked
from mpimine.dbscan.algorithm.needs import memory_for_tile
from mpimine.dbscan.algorithm.seams import Settled
from mpimine.dbscan.algorithm.sites import NOTHING, Fill, Site
from mpimine.dbscan.kernels._part import Part


class InTiles:
    """Each tile is in memory once, and is settled for all balls. Its parts' seams are the sites."""

    def __init__(
        self,
        team: Team,
        columns: list[LongColumn],
        balls: list[Ball],
        threshold: int,
        estimate: Estimate,
        max_points: int | None,
        tile_points: int,
    ) -> None:
        self._balls, self._threshold, self._max_points = balls, threshold, max_points
        self._typical = balls[len(balls) // 2]
        self._settled: dict[Ball, list[Settled]] = {ball: [] for ball in balls}  # by pass
        self._outlines: list[Outline] = []
        with team.phase("partition"):
            if max_points:
                require_few_parts(team.sum(len(columns[0])), max_points)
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
            self.atlas = Atlas.of(team, self._outlines, self._typical)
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
        for ball in self._balls:
            parts = [
                Marked(Part(tree, ball, its_weights, self._threshold), *its_earlier)
                for tree, its_weights, its_earlier in zip(trees, weights, earlier, strict=True)
            ]
            self._settled[ball].append(Settled(self._file, parts, boxes, tile.serials))
            earlier = [(marked.marks, marked.clusters) for marked in parts]

    def sites(self, ball: Ball) -> list[Site]:
        return [seam for tile in self._settled[ball] for seam in tile.seams]

    def verdicts(self, ball: Ball, fill: Fill, dtype: type) -> LongColumn:
        return self._tiling.reply(tile.verdicts(fill, dtype) for tile in self._settled[ball])
