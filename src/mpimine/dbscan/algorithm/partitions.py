"""A rank's partitions, and what each holds between the steps of by_trees.py.

    PartitionStore    all of a rank's partitions, and the way back to the ranks that read the points
    PartitionState    one partition between two steps, in memory or in scratch
    LocalClusters     one partition while a step works on it: its tree, and each point's cluster

This module has the store and the state that stay in memory; tiles.py has those that use scratch.

A point has three numbers here. Its *global index* counts all ranks' points in input order. Its *id*
counts the points that its rank owns. Its *tree index* is its position in its partition's k-d tree.

A cluster has three numbers too. Its *local label* counts one partition's clusters from 0. Its
*representative* is the lowest global index of its core points. Its *label* is its number in the
result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

import numpy as np

from mpimine._memory.columns import LongColumn, whole
from mpimine._mpi.team import Team
from mpimine._native._bitmap import add_members, count_below, empty_bitmap, members_of, positions_of
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition import Partitioner, WorkEstimate
from mpimine._neighbors.partition_index import LocalPartitions, PartitionIndex
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import INDEX_ROWS, Array, joined, offsets_of, spans
from mpimine._utils.records import record
from mpimine.dbscan.kernels._join import drop_small, join_cores, start_forest
from mpimine.dbscan.kernels._partition_tree import NO_LOCAL_LABEL, PartitionTree
from mpimine.dbscan.kernels._search import find_lacking, label_points

NO_CLUSTERS = np.empty(0, np.int64)
MOST_BITMAP_GAPS = 128  # for each value, beyond which sorting is quicker than a bitmap


@record
class LocalClusters:
    """A partition's tree, and the clusters of its core points.

    The core point with the tree index i is in the cluster `clusters[local_labels[i]]`. Any other
    point has `NO_LOCAL_LABEL`. While `clusters` is empty, `local_labels` may hold anything. Between
    `mark_cores` and `join_cores`, it holds each core point's parent in a disjoint-set forest.
    """

    partition: PartitionTree
    local_labels: Array  # (points,) int32, by tree index
    clusters: Array  # (local clusters,) int64: representatives, or labels after `relabel`
    sizes: Array | None = None  # (local clusters,): their numbers of points, after `drop_small`

    def lacking_weights(self) -> Array:
        """By tree index: the threshold less the weight of the point's neighbours in this partition.

        A core point has at most 0. A point that has a cluster from a smaller eps doesn't search.
        """
        if self.partition.is_all_core:
            return np.zeros(len(self.partition), np.int8)
        lacking = np.zeros(len(self.partition), np.int64)
        known_cores = self.local_labels if len(self.clusters) else None
        find_lacking(self.partition, self.partition, lacking, known_cores)
        return lacking

    def mark_cores(self, lacking: Array) -> None:
        """Make each point that lacks no weight a core point, ready for `join_cores`."""
        start_forest(self.local_labels, (lacking <= 0).view(np.uint8), len(self.clusters))

    def join_cores(self) -> Array:
        """Give neighbouring core points one local label. Returns each local cluster's lowest id."""
        return join_cores(self.partition, self.local_labels)

    def drop_small(self, lowest_ids: Array, least_size: int, other_boxes: Array) -> Array:
        """Turn into noise each cluster that is too small, and can't reach into another partition.

        Every point must be core. `lowest_ids` are from `join_cores`; those that stay are returned.
        """
        near_others, _ = self.partition.reaching(other_boxes, None)
        kept, self.sizes = drop_small(self.local_labels, len(lowest_ids), least_size, near_others)
        return lowest_ids.take(kept)

    def clusters_at(self, tree_indices: Array) -> Array:
        """The clusters of some core points."""
        return self.clusters[self.local_labels[tree_indices]]

    def relabel(self, labels: Array) -> None:
        """Give each local cluster a label. The local labels then ascend as the labels do."""
        self.clusters, new_local_labels = unique_with_inverse(labels)
        table = np.append(new_local_labels, NO_LOCAL_LABEL).astype(np.int32)
        for span in spans(0, len(self.local_labels), INDEX_ROWS):
            self.local_labels[span] = table.take(self.local_labels[span], mode="clip")
        self.partition.set_local_labels(self.local_labels)

    def label_points(self, queries: PartitionTree, packed_labels: Array) -> Array:
        """Write each query point's packed label at its id, and return the array.

        The queries are the partition's own points, or ghost points. One that isn't core takes the
        lowest label among its core neighbours here, or -1. That needs `relabel` first.
        """
        label_points(queries, self.partition, np.append(self.clusters, -1), packed_labels)
        return packed_labels


class PartitionState(ABC):
    """One partition between two steps. For each eps, the methods are called in this order."""

    number: int  # in the partition index; the store sets it
    nearby: Array  # the numbers of the other partitions within eps; step 2 sets it

    @abstractmethod
    def start(self, radius_test: RadiusTest, threshold: int) -> LocalClusters:
        """Load the partition for a new eps. Points known to be core have their clusters already."""

    @abstractmethod
    def load(self) -> LocalClusters:
        """Load the partition again, with the clusters or labels that were last saved."""

    @abstractmethod
    def save_lacking(self, lacking: Array) -> None:
        """Save the weight that each point lacks to be core, by tree index."""

    @abstractmethod
    def take_lacking(self) -> Array:
        """Return the array that `save_lacking` was given. It can be taken only once."""

    @abstractmethod
    def save_clusters(self, local: LocalClusters, lowest_ids: Array) -> None:
        """Save the local clusters. Each one's lowest id leads to its representative."""

    @abstractmethod
    def representatives(self) -> Array:
        """The representatives of all this partition's clusters that need a label."""

    @abstractmethod
    def save_labels(self, labels: Array) -> None:
        """Save the final label for each of `representatives()`."""


# Writes the packed label of each of a partition's points into the array, at the point's id.
LabelWriter = Callable[[PartitionState, Array], None]


class PartitionStore(Protocol):
    """All of a rank's partitions. Making a store is collective, and opens its own phases."""

    partition_index: PartitionIndex

    def states(self, radius_test: RadiusTest) -> list[PartitionState]:
        """This rank's partitions for one eps, in the order of their numbers."""

    def find_representatives(self) -> None:
        """Name each local cluster by its representative, once all are saved. Collective."""

    def packed_labels(
        self, radius_test: RadiusTest, write_labels: LabelWriter, dtype: type
    ) -> LongColumn:
        """A packed label for each point that this rank read, in input order. Collective."""


class InMemoryState(PartitionState):
    """A whole partition in memory. It serves every eps of a sweep, in ascending order."""

    def __init__(self, number: int, tree: Tree, weights: Array | None, local_labels: Array) -> None:
        """`weights` go by id."""
        self.number = number
        self._tree, self._local_labels = tree, local_labels
        self._weights = None if weights is None else weights[tree.ids]
        self._local: LocalClusters | None = None

    def start(self, radius_test: RadiusTest, threshold: int) -> LocalClusters:
        clusters = self._local.clusters if self._local else NO_CLUSTERS
        partition = PartitionTree(self._tree, radius_test, self._weights, threshold)
        self._local = LocalClusters(partition, self._local_labels, clusters)
        return self._local

    def load(self) -> LocalClusters:
        assert self._local
        return self._local

    def save_lacking(self, lacking: Array) -> None:
        self._lacking = lacking

    def take_lacking(self) -> Array:
        lacking = self._lacking
        del self._lacking
        return lacking

    def save_clusters(self, local: LocalClusters, lowest_ids: Array) -> None:
        local.clusters = lowest_ids  # until the store's `find_representatives`
        if len(self.nearby):  # only merging reads the tree's summary of the local labels
            local.partition.set_local_labels(local.local_labels)

    def representatives(self) -> Array:
        return self.load().clusters

    def save_labels(self, labels: Array) -> None:
        local = self.load()
        if local.partition.is_all_core:  # no border point will ask for the lowest label
            local.clusters = labels
        else:
            local.relabel(labels)

    def release(self) -> None:
        """Free the tree and the clusters, once the last eps has its labels."""
        del self._tree, self._local_labels, self._weights, self._local


def typical_of(radius_tests: list[RadiusTest]) -> RadiusTest:
    """The test for a sweep's middle eps, by which the points are partitioned for all."""
    return radius_tests[len(radius_tests) // 2]


class InMemoryStore:
    """Sends every point to the rank that owns its partition, and builds a tree for each."""

    def __init__(
        self,
        team: Team,
        columns: list[LongColumn],
        radius_tests: list[RadiusTest],
        estimate: WorkEstimate,
        max_points: int | None,
    ) -> None:
        """`columns` are the packed points, and perhaps their weights. The list is emptied."""
        radius_test, self._last_radius_test = typical_of(radius_tests), radius_tests[-1]
        with team.phase("partition"):
            partitioner = Partitioner(team, whole(columns[0]), radius_test, estimate)
            regions = partitioner.send(whole(columns.pop(0)))
            weights = partitioner.send_joined(whole(columns.pop())) if columns else None
        with team.phase("build trees"):
            own = LocalPartitions.build(team, partitioner, regions, radius_test, max_points)
            self._states = [
                InMemoryState(number, tree, weights, local_labels)
                for number, tree, local_labels in zip(
                    own.numbers, own.trees, own.zeros(np.int32), strict=True
                )
            ]
        self._partitioner = partitioner
        self._trees = own.trees
        self.partition_index: PartitionIndex = own

    def states(self, radius_test: RadiusTest) -> list[PartitionState]:
        return list(self._states)

    def find_representatives(self) -> None:
        loaded = [state.load() for state in self._states]
        bounds = offsets_of([len(local.clusters) for local in loaded])
        lowest_ids = joined([local.clusters for local in loaded], np.uint32)
        representatives = self._partitioner.global_indices(lowest_ids)
        for local, (start, stop) in zip(loaded, pairwise(bounds), strict=True):
            local.clusters = representatives[start:stop]

    def packed_labels(
        self, radius_test: RadiusTest, write_labels: LabelWriter, dtype: type
    ) -> LongColumn:
        by_id: Array = np.empty(sum(self._partitioner.sizes), dtype)
        is_last = radius_test is self._last_radius_test
        if is_last:  # the labels and the reply can then reuse the trees' memory
            self._trees.clear()
        for state in self._states:
            write_labels(state, by_id)
            if is_last:
                state.release()
        return self._partitioner.reply(by_id)


def unique_with_inverse(values: Array) -> tuple[Array, Array]:
    """As `np.unique(values, return_inverse=True)`, but quicker for integers."""
    place_bits = len(values).bit_length()
    if not len(values) or (spread := int(np.ptp(values))) << place_bits >= 2**63:
        return np.unique(values, return_inverse=True)
    least = values.min()
    offsets = (values - least).astype(np.int64, copy=False)
    if spread <= MOST_BITMAP_GAPS * len(values):
        bitmap = empty_bitmap(spread)
        add_members(bitmap, offsets)
        return members_of(bitmap) + least, positions_of(bitmap, count_below(bitmap), offsets)
    # NumPy sorts much faster than it finds an order, so each value's place goes in its last bits.
    offsets <<= place_bits
    offsets |= np.arange(len(values))
    offsets.sort()
    inverse, order = np.empty(len(values), np.int64), offsets & (1 << place_bits) - 1
    offsets >>= place_bits
    is_new = np.append(True, offsets[1:] != offsets[:-1])
    inverse[order] = is_new.cumsum() - 1
    return offsets.compress(is_new) + least, inverse
