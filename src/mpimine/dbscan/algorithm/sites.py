"""A *site* is one of a rank's partitions, with what DBSCAN knows of it between the steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.marked import Marked
from mpimine.dbscan.kernels._partition_tree import PartitionTree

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
