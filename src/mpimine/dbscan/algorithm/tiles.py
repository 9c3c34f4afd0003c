"""Settle all that can be settled within a tile, so that its points need be in memory only once.

A partition's points that are core by their neighbours there are joined into *fragments*. Only its
*seam* can still change: the points within reach of another partition, and the neighbours of those
of them that aren't core yet. The seam goes on as a site, in scratch. Every point also gets a
*draft*: a packed label that has a fragment in place of a label. A border point of several fragments
has one for each.
"""

import numpy as np

from mpimine._memory.columns import LongColumn
from mpimine._memory.scratch import ScratchFile, SpilledObject
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition import Estimate
from mpimine._neighbors.partition_index import (
    Outline,
    PartitionIndex,
    outline_of,
    require_few_partitions,
    trees_of,
)
from mpimine._neighbors.radius import RadiusTest
from mpimine._neighbors.tiles import Tile, Tiling
from mpimine._utils.arrays import INDEX_ROWS, Array, joined, spans
from mpimine.dbscan.algorithm.memory_needs import memory_for_tile
from mpimine.dbscan.algorithm.partitions import NOTHING, Fill, Marked, Site
from mpimine.dbscan.kernels._join import join_cores, start_forest
from mpimine.dbscan.kernels._partition_tree import NO_LOCAL_LABEL, PartitionTree
from mpimine.dbscan.kernels._search import (
    NOISE_PACKED_LABEL,
    claim_points,
    find_lacking,
    lower_packed_labels,
    relabelled,
)

MOST_SEAM_SHARE = 0.5  # of a partition's points; with more, the whole partition serves as its seam


class Seam(Site):
    """The seam of a partition, for one eps. It starts with the fragments as its clusters."""

    def __init__(
        self, file: ScratchFile, whole: Marked, near_boxes: Array, global_indices: Array
    ) -> None:
        """`global_indices` go by id, and the seam's points keep their ids."""
        partition, local_labels = whole.partition, whole.local_labels
        tree, weights = (
            partition.tree,
            None if partition.weights is None else np.asarray(partition.weights),
        )
        if (tree_indices := _find_seam(whole, near_boxes)) is not None:
            tree = Tree(
                tree.points_at(tree_indices),
                tree_indices.view(np.uint32),
                partition.radius_test.column_scales,
            )
            local_labels, weights = (
                local_labels[tree.ids],
                None if weights is None else weights[tree.ids],
            )
            tree.ids[:] = partition.tree.ids[tree.ids]
        ids = np.sort(tree.ids)
        self._file = file
        self._points, self._global_indices = (
            SpilledObject(file, (tree, weights)),
            SpilledObject(file, (ids, global_indices[ids])),
        )
        self._local_labels = SpilledObject(file, local_labels)
        self._clusters = self._fragments = SpilledObject(file, whole.clusters)
        self._is_joined = self._is_labelled = False

    def start(self, radius_test: RadiusTest, threshold: int) -> Marked:
        self._radius_test, self._threshold = radius_test, threshold
        return self.load()

    def load(self) -> Marked:
        tree, weights = self._points.load()
        partition = PartitionTree(tree, self._radius_test, weights, self._threshold)
        marked = Marked(partition, self._local_labels.load(), self._clusters.load())
        if self._is_labelled:
            marked.relabel(marked.clusters)
        elif self._is_joined:
            partition.set_local_labels(marked.local_labels)
        return marked

    def keep_lacking(self, lacking: Array) -> None:
        self._lacking = SpilledObject(self._file, lacking)

    def take_lacking(self) -> Array:
        return self._lacking.load()

    def keep_joined(self, marked: Marked, lowest_ids: Array) -> None:
        ids, global_indices = self._global_indices.load()
        representatives = global_indices[np.searchsorted(ids, lowest_ids)].astype(np.int64)
        fragments, fragment_at = self._fragments.load(), self._local_labels.load()
        were_core = fragment_at != NO_LOCAL_LABEL
        fragment_at, cluster_at = fragment_at[were_core], marked.local_labels[were_core]
        np.minimum.at(representatives, cluster_at, fragments[fragment_at])
        fragments[fragment_at] = representatives[cluster_at]
        self._local_labels, self._is_joined = SpilledObject(self._file, marked.local_labels), True
        self._clusters, self._fragments = (
            SpilledObject(self._file, representatives),
            SpilledObject(self._file, fragments),
        )
        self._cluster_count = len(representatives)

    def representatives(self) -> Array:
        return np.append(self._clusters.load(), self._fragments.load())

    def keep_labels(self, labels: Array) -> None:
        self._clusters = SpilledObject(self._file, labels[: self._cluster_count])
        self._fragments = SpilledObject(self._file, labels[self._cluster_count :])
        self._is_labelled = True

    def fragments_labels(self) -> Array:
        """Once the labels are kept."""
        return self._fragments.load()


def _find_seam(whole: Marked, near_boxes: Array) -> Array | None:
    """Its tree indices, of which there is at least one; or None if it is most of the partition."""
    partition, most = whole.partition, MOST_SEAM_SHARE * len(whole.partition)
    is_seam = np.zeros(len(partition), bool)
    is_seam[0] = True
    partition.note_reaching(near_boxes, is_seam.view(np.uint8))
    if np.count_nonzero(is_seam) > most:
        return None
    undecided = np.flatnonzero(is_seam & (whole.local_labels == NO_LOCAL_LABEL)).astype(np.int32)
    for span in spans(0, len(undecided), INDEX_ROWS):
        points = partition.tree.points_at(undecided[span])
        partition.note_reaching(np.hstack([points, points]), is_seam.view(np.uint8))
    return None if np.count_nonzero(is_seam) > most else np.flatnonzero(is_seam).astype(np.int32)


class Settled:
    """What is left of a tile, for one radius test: its partitions' seams, and its points' drafts.

    `partitions` start with the clusters of a smaller radius test, if any, and end with their
    fragments. `boxes` are those of the partitions, and then of all other tiles. `global_indices` go
    by id.
    """

    def __init__(
        self, file: ScratchFile, partitions: list[Marked], boxes: Array, global_indices: Array
    ) -> None:
        drafts, further, fragments = np.empty(len(global_indices), np.int32), [], 0
        self.seams = []
        for index, marked in enumerate(partitions):
            _find_fragments(marked, global_indices)
            further.append(claim_points(marked.partition, fragments, drafts))
            fragments += len(marked.clusters)
            near = marked.partition.boxes_in_reach(boxes)
            self.seams.append(Seam(file, marked, boxes[near[near != index]], global_indices))
        narrowest = np.min_scalar_type(-2 * fragments - 2)
        self._drafts = SpilledObject(file, (drafts.astype(narrowest), joined(further, np.int32, 2)))

    def packed_labels(self, fill: Fill, dtype: type) -> Array:
        """By id, once the seams have their labels."""
        drafts, further = self._drafts.load()
        packed_labels: Array = np.full(len(drafts), NOISE_PACKED_LABEL, dtype)
        for seam in self.seams:
            fill(seam, packed_labels)
        labels = joined([seam.fragments_labels() for seam in self.seams], dtype)
        everyone = np.arange(len(drafts), dtype=np.uint32)
        for ids, offers in ((everyone, drafts), further.T):
            final = relabelled(offers.astype(np.int32), labels)
            lower_packed_labels(packed_labels, np.ascontiguousarray(ids, np.uint32), final)
        return packed_labels


def _find_fragments(marked: Marked, global_indices: Array) -> None:
    partition, local_labels, earlier = marked.partition, marked.local_labels, len(marked.clusters)
    lacking = np.zeros(len(partition), np.int64)
    find_lacking(partition, partition, lacking, local_labels if earlier else None)
    start_forest(local_labels, lacking, earlier)
    del lacking
    marked.clusters = global_indices[join_cores(partition, local_labels)].astype(np.int64)
    partition.set_local_labels(local_labels)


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
