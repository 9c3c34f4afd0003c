"""A *site* is one of a rank's partitions, with what DBSCAN knows of it between the steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

import numpy as np

from mpimine._memory.columns import LongColumn, whole
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition import Estimate, Partitioner
from mpimine._neighbors.partition_index import LocalPartitions, PartitionIndex
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import INDEX_ROWS, Array, spans
from mpimine._utils.records import record
from mpimine.dbscan.kernels._partition_tree import NO_LOCAL_LABEL, PartitionTree
from mpimine.dbscan.kernels._search import label_points

MOST_TABLE_GAPS = 8  # for each value, beyond which sorting is quicker than a table


def distinct_of(values: Array) -> tuple[Array, Array]:
    """As `np.unique(values, return_inverse=True)`, with no sort for integers that lie densely."""
    if not len(values) or np.ptp(values) > MOST_TABLE_GAPS * len(values):
        return np.unique(values, return_inverse=True)
    offsets = values - values.min()
    is_present = np.zeros(offsets.max() + 1, bool)
    is_present[offsets] = True
    places = np.cumsum(is_present, dtype=np.uint32)[offsets] - np.int64(1)
    return np.flatnonzero(is_present) + values.min(), places


@record
class Marked:
    """A core point's local label indexes `clusters`, which are representatives or final labels."""

    partition: PartitionTree
    local_labels: Array  # by tree index
    clusters: Array

    def clusters_at(self, tree_indices: Array) -> Array:
        """The clusters of some core points."""
        return self.clusters[self.local_labels[tree_indices]]

    def relabel(self, labels: Array) -> None:
        """Give each cluster a label, and renumber the local labels to ascend as the labels do."""
        self.clusters, new_local_labels = distinct_of(labels)
        table = np.append(new_local_labels, NO_LOCAL_LABEL).astype(np.int32)
        for span in spans(0, len(self.local_labels), INDEX_ROWS):
            self.local_labels[span] = table.take(self.local_labels[span], mode="clip")
        self.partition.set_local_labels(self.local_labels)

    def judge(self, asking: PartitionTree, packed_labels: Array) -> Array:
        """Fill in the packed labels of own points or of visitors, by id. Call `relabel` first."""
        label_points(asking, self.partition, np.append(self.clusters, -1), packed_labels)
        return packed_labels


NOTHING = np.empty(0, np.int64)


class Site(ABC):
    """The methods are in the order of the steps for one radius test."""

    number: int  # in the partition index
    reach: Array  # the other partitions that lie within the radius test's reach

    @abstractmethod
    def start(self, radius_test: RadiusTest, threshold: int) -> Marked:
        """The partition for this eps. It may have clusters already, of points known to be core."""

    @abstractmethod
    def load(self) -> Marked:
        """The partition again, as it was last kept."""

    @abstractmethod
    def keep_lacking(self, lacking: Array) -> None:
        """By tree index, the weight that each point lacks within the partition."""

    @abstractmethod
    def take_lacking(self) -> Array:
        """What was kept."""

    @abstractmethod
    def keep_joined(self, marked: Marked, lowest_ids: Array) -> None:
        """Keep the new local labels, and name each one's cluster by its representative here."""

    @abstractmethod
    def representatives(self) -> Array:
        """Those that need a label."""

    @abstractmethod
    def keep_labels(self, labels: Array) -> None:
        """Put a label in the place of each of those."""


Fill = Callable[
    [Site, Array], None
]  # writes the packed label on each of a site's points, at its id


class HeldSite(Site):
    """A whole partition, in memory. It serves one growing radius test after another."""

    def __init__(
        self,
        tree: Tree,
        weights: Array | None,
        local_labels: Array,
        global_indices: Callable[[Array], Array],
    ) -> None:
        self._tree, self._local_labels, self._global_indices = tree, local_labels, global_indices
        self._weights = None if weights is None else weights[tree.ids]
        self._marked: Marked | None = None

    def start(self, radius_test: RadiusTest, threshold: int) -> Marked:
        clusters = self._marked.clusters if self._marked else NOTHING
        partition = PartitionTree(self._tree, radius_test, self._weights, threshold)
        self._marked = Marked(partition, self._local_labels, clusters)
        return self._marked

    def load(self) -> Marked:
        assert self._marked
        return self._marked

    def keep_lacking(self, lacking: Array) -> None:
        self._lacking = lacking

    def take_lacking(self) -> Array:
        lacking, self._lacking = self._lacking, NOTHING
        return lacking

    def keep_joined(self, marked: Marked, lowest_ids: Array) -> None:
        marked.clusters = self._global_indices(lowest_ids)
        if len(self.reach):
            marked.partition.set_local_labels(marked.local_labels)

    def representatives(self) -> Array:
        return self.load().clusters

    def keep_labels(self, labels: Array) -> None:
        self.load().relabel(labels)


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
