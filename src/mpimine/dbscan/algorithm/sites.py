"""A *site* is one of a rank's parts, with what DBSCAN knows of it between the steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.marked import Marked
from mpimine.dbscan.kernels._part import Part

NOTHING = np.empty(0, np.int64)


class Site(ABC):
    """The methods are in the order of the steps for one ball."""

    number: int  # in the atlas
    reach: Array  # the other parts that lie within the ball's reach

    @abstractmethod
    def start(self, ball: Ball, threshold: int) -> Marked:
        """The part for this ball. It may have clusters already, of points that are surely core."""

    @abstractmethod
    def load(self) -> Marked:
        """The part again, as it was last kept."""

    @abstractmethod
    def keep_lacking(self, lacking: Array) -> None:
        """By position, the weight that each point lacks within the part."""

    @abstractmethod
    def take_lacking(self) -> Array:
        """What was kept."""

    @abstractmethod
    def keep_joined(self, marked: Marked, lowest_ids: Array) -> None:
        """Keep the part's new marks, and name each one's cluster by its founder here."""

    @abstractmethod
    def founders(self) -> Array:
        """Those that need a label."""

    @abstractmethod
    def keep_labels(self, labels: Array) -> None:
        """Put a label in the place of each of those."""


Fill = Callable[[Site, Array], None]  # writes the verdict on each of a site's points, at its id


class HeldSite(Site):
    """A whole part, in memory. It serves one growing ball after another."""

    def __init__(
        self, tree: Tree, weights: Array | None, marks: Array, serials: Callable[[Array], Array]
    ) -> None:
        self._tree, self._marks, self._serials = tree, marks, serials
        self._weights = None if weights is None else weights[tree.ids]
        self._marked: Marked | None = None

    def start(self, ball: Ball, threshold: int) -> Marked:
        clusters = self._marked.clusters if self._marked else NOTHING
        part = Part(self._tree, ball, self._weights, threshold)
        self._marked = Marked(part, self._marks, clusters)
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
        marked.clusters = self._serials(lowest_ids)
        if len(self.reach):
            marked.part.mark(marked.marks)

    def founders(self) -> Array:
        return self.load().clusters

    def keep_labels(self, labels: Array) -> None:
        self.load().relabel(labels)
