"""DBSCAN's partitions when the points don't fit in memory.

Space is cut into *tiles*, so small that a rank can hold one. Each tile is loaded only once:

1. The points that are core by their neighbours within a partition of the tile are joined into
   *provisional clusters*.
2. Every point gets a *provisional label*: a packed label with the number of a provisional cluster.
   A border point of several gets one for each, since any of them may get the lowest final label.
3. Only the partition's *boundary* can still change: the points within eps of another partition,
   and the neighbours of those among them that aren't core yet. The boundary is saved in scratch.

The boundaries then go through the steps of by_trees.py, in place of whole partitions. That gives
each provisional cluster its final label. A point takes the lowest label that it was offered.
"""

import numpy as np

from mpimine._memory.columns import LongColumn
from mpimine._memory.scratch import ScratchFile, SpilledObject
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition import WorkEstimate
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
from mpimine.dbscan.algorithm.partitions import (
    NO_CLUSTERS,
    LabelWriter,
    LocalClusters,
    PartitionState,
    typical_of,
)
from mpimine.dbscan.kernels._partition_tree import NO_LOCAL_LABEL, PartitionTree
from mpimine.dbscan.kernels._search import (
    NOISE_PACKED_LABEL,
    claim_points,
    lower_packed_labels,
    relabelled,
)

MOST_BOUNDARY_SHARE = 0.5  # of a partition's points; with more, the whole partition is saved


class TileStore:
    """The `PartitionStore` in scratch. A tile is clustered for every eps while it is loaded."""

    def __init__(
        self,
        team: Team,
        columns: list[LongColumn],
        radius_tests: list[RadiusTest],
        threshold: int,
        estimate: WorkEstimate,
        max_points: int | None,
        tile_points: int,
    ) -> None:
        """`columns` are the packed points, and perhaps their weights. The list is emptied."""
        self._radius_tests, self._threshold, self._max_points = radius_tests, threshold, max_points
        self._typical = typical_of(radius_tests)
        self._tiles: dict[RadiusTest, list[ClusteredTile]] = {test: [] for test in radius_tests}
        self._outlines: list[Outline] = []
        with team.phase("partition"):
            if max_points:
                require_few_partitions(team.sum(len(columns[0])), max_points)
            self._tiling = Tiling(team, columns, self._typical, tile_points, estimate)
            largest = self._tiling.largest
            needed = memory_for_tile(largest, self._typical.width)
            team.workspace.require(
                needed, f"a partition of {largest:,} points", "shuffle the rows", on_others=0
            )
            columns.clear()
            give_back_memory()
        with team.phase("settle tiles"):
            self._file = ScratchFile(team.workspace)
            for tile in self._tiling.tiles():
                with progress.counting(0):  # a tile's several kernels would each fill its share
                    self._cluster_tile(tile)
                del tile  # before the next is fetched
            self.partition_index = PartitionIndex.of(team, self._outlines, self._typical)
            for radius_test in radius_tests:
                states = self.states(radius_test)
                for state, number in zip(states, self.partition_index.numbers, strict=True):
                    state.number = number
            give_back_memory()

    def _cluster_tile(self, tile: Tile) -> None:
        points, *weights = tile.columns
        ids = np.arange(len(points), dtype=np.uint32)
        trees = trees_of((points, ids), self._typical, self._max_points, is_alone=False)
        outlines = list(map(outline_of, trees))
        self._outlines += outlines
        boxes = np.vstack([*(box for box, _ in outlines), tile.other_boxes])
        tree_weights = [weights[0][tree.ids] if weights else None for tree in trees]
        # Each partition's local labels and clusters, from the eps before.
        earlier = [(np.empty(len(tree), np.int32), NO_CLUSTERS) for tree in trees]
        for radius_test in self._radius_tests:
            partitions = [
                LocalClusters(
                    PartitionTree(tree, radius_test, its_weights, self._threshold), *known
                )
                for tree, its_weights, known in zip(trees, tree_weights, earlier, strict=True)
            ]
            clustered = ClusteredTile(self._file, partitions, boxes, tile.global_indices)
            self._tiles[radius_test].append(clustered)
            earlier = [(local.local_labels, local.clusters) for local in partitions]

    def find_representatives(self) -> None:
        """A tile holds its points' global indices, so `save_clusters` has found them."""

    def states(self, radius_test: RadiusTest) -> list[PartitionState]:
        return [boundary for tile in self._tiles[radius_test] for boundary in tile.boundaries]

    def packed_labels(
        self, radius_test: RadiusTest, write_labels: LabelWriter, dtype: type
    ) -> LongColumn:
        tiles = self._tiles[radius_test]
        return self._tiling.reply(tile.packed_labels(write_labels, dtype) for tile in tiles)


class ClusteredTile:
    """All that is saved of a tile for one eps: its boundaries, and the provisional labels.

    `partitions` come with the clusters of a smaller eps, if any, and are left with their
    provisional clusters. `boxes` are those of the partitions, and then those of all other tiles.
    `global_indices` go by id.
    """

    def __init__(
        self,
        file: ScratchFile,
        partitions: list[LocalClusters],
        boxes: Array,
        global_indices: Array,
    ) -> None:
        provisional = np.empty(len(global_indices), np.int32)  # each point's first label, by id
        further = []  # rows of an id and one more provisional label
        cluster_count = 0
        self.boundaries = []
        for position, local in enumerate(partitions):
            # 1. The provisional clusters.
            local.mark_cores(local.lacking_weights())
            local.clusters = global_indices[local.join_cores()].astype(np.int64)
            local.partition.set_local_labels(local.local_labels)
            # 2. The provisional labels.
            further.append(claim_points(local.partition, cluster_count, provisional))
            cluster_count += len(local.clusters)
            # 3. The boundary.
            near = local.partition.boxes_in_reach(boxes)
            near_boxes = boxes[near[near != position]]
            self.boundaries.append(BoundaryState(file, local, near_boxes, global_indices))
        narrowest = np.min_scalar_type(-2 * cluster_count - 2)
        labels = provisional.astype(narrowest), joined(further, np.int32, 2)
        self._provisional_labels = SpilledObject(file, labels)

    def packed_labels(self, write_labels: LabelWriter, dtype: type) -> Array:
        """The final packed labels of the tile's points, by id, once the boundaries have theirs."""
        provisional, further = self._provisional_labels.load()
        packed_labels: Array = np.full(len(provisional), NOISE_PACKED_LABEL, dtype)
        for boundary in self.boundaries:
            write_labels(boundary, packed_labels)
        labels = joined([boundary.final_labels() for boundary in self.boundaries], dtype)
        all_ids = np.arange(len(provisional), dtype=np.uint32)
        for ids, offers in ((all_ids, provisional), further.T):
            final = relabelled(offers.astype(np.int32), labels)
            lower_packed_labels(packed_labels, np.ascontiguousarray(ids, np.uint32), final)
        return packed_labels


class BoundaryState(PartitionState):
    """A partition's boundary in scratch, for one eps. It starts with the provisional clusters."""

    def __init__(
        self, file: ScratchFile, local: LocalClusters, near_boxes: Array, global_indices: Array
    ) -> None:
        """`local` is the whole partition. The boundary's points keep their ids in the tile."""
        partition, local_labels = local.partition, local.local_labels
        tree = partition.tree
        weights = None if partition.weights is None else np.asarray(partition.weights)
        if (tree_indices := _find_boundary(local, near_boxes)) is not None:
            scales = partition.radius_test.column_scales
            tree = Tree(tree.points_at(tree_indices), tree_indices.view(np.uint32), scales)
            local_labels = local_labels[tree.ids]
            weights = None if weights is None else weights[tree.ids]
            tree.ids[:] = partition.tree.ids[tree.ids]
        ids = np.sort(tree.ids)
        self._file = file
        self._points = SpilledObject(file, (tree, weights))
        self._global_indices = SpilledObject(file, (ids, global_indices[ids]))
        self._local_labels = SpilledObject(file, local_labels)
        # Each holds representatives, and in the end labels: one for each cluster of the boundary,
        # and one for each provisional cluster of the whole partition.
        self._clusters = self._provisional = SpilledObject(file, local.clusters)
        self._is_clustered = self._is_labelled = False

    def start(self, radius_test: RadiusTest, threshold: int) -> LocalClusters:
        self._radius_test, self._threshold = radius_test, threshold
        return self.load()

    def load(self) -> LocalClusters:
        tree, weights = self._points.load()
        partition = PartitionTree(tree, self._radius_test, weights, self._threshold)
        local = LocalClusters(partition, self._local_labels.load(), self._clusters.load())
        if self._is_labelled:
            local.relabel(local.clusters)
        elif self._is_clustered:
            partition.set_local_labels(local.local_labels)
        return local

    def save_lacking(self, lacking: Array) -> None:
        self._lacking = SpilledObject(self._file, lacking)

    def take_lacking(self) -> Array:
        return self._lacking.load()

    def save_clusters(self, local: LocalClusters, lowest_ids: Array) -> None:
        ids, global_indices = self._global_indices.load()
        representatives = global_indices[np.searchsorted(ids, lowest_ids)].astype(np.int64)
        # A cluster takes in provisional clusters, whose lowest points may lie off the boundary.
        provisional, old_labels = self._provisional.load(), self._local_labels.load()
        was_core = old_labels != NO_LOCAL_LABEL
        old_labels, new_labels = old_labels[was_core], local.local_labels[was_core]
        np.minimum.at(representatives, new_labels, provisional[old_labels])
        provisional[old_labels] = representatives[new_labels]

        self._local_labels = SpilledObject(self._file, local.local_labels)
        self._clusters = SpilledObject(self._file, representatives)
        self._provisional = SpilledObject(self._file, provisional)
        self._cluster_count, self._is_clustered = len(representatives), True

    def representatives(self) -> Array:
        return np.append(self._clusters.load(), self._provisional.load())

    def save_labels(self, labels: Array) -> None:
        self._clusters = SpilledObject(self._file, labels[: self._cluster_count])
        self._provisional = SpilledObject(self._file, labels[self._cluster_count :])
        self._is_labelled = True

    def final_labels(self) -> Array:
        """The label of each provisional cluster, after `save_labels`."""
        return self._provisional.load()


def _find_boundary(local: LocalClusters, near_boxes: Array) -> Array | None:
    """The tree indices of the boundary's points; or None if they are most of the partition."""
    partition, most = local.partition, MOST_BOUNDARY_SHARE * len(local.partition)
    is_boundary = np.zeros(len(partition), bool)
    is_boundary[0] = True  # a tree needs a point
    partition.note_reaching(near_boxes, is_boundary.view(np.uint8))
    if np.count_nonzero(is_boundary) > most:
        return None
    may_become_core = is_boundary & (local.local_labels == NO_LOCAL_LABEL)
    undecided = np.flatnonzero(may_become_core).astype(np.int32)
    del may_become_core
    for span in spans(0, len(undecided), INDEX_ROWS):
        points = partition.tree.points_at(undecided[span])
        partition.note_reaching(np.hstack([points, points]), is_boundary.view(np.uint8))
    if np.count_nonzero(is_boundary) > most:
        return None
    return np.flatnonzero(is_boundary).astype(np.int32)
