"""Label new points by a model, which they don't change.

A new point takes the label of the model's nearest point; of several, the lowest label, with noise
last. It is noise all the same if it is too sparse for that cluster: if its own core distance, or
its distance to that point, is not below the distance at which the cluster was born.
"""

from collections.abc import Iterator

import numpy as np

from mpimine._data.points.points import Points
from mpimine._data.points.space import Space
from mpimine._memory.columns import ColumnBuilder, LongColumn, whole
from mpimine._mpi.shuffle import Route
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._nearest import NearestSearch, gaps_to_boxes
from mpimine._neighbors.kernels._tags import TagSearch
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition_index import tree_of
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine.hdbscan.algorithm.by_trees import batch_for
from mpimine.hdbscan.algorithm.engine import distances_of, place
from mpimine.hdbscan.algorithm.gemm_index import GemmIndex
from mpimine.hdbscan.kernels._remote import merge_rdists
from mpimine.hdbscan.result import NestedClusters

NO_TAG = np.iinfo(np.int64).max


class NearestLabeller:
    """A model's points, spread over the ranks and tagged by label. Making one is collective."""

    def __init__(self, team: Team, result: NestedClusters) -> None:
        if result.model is None:
            raise UserError(
                "this result was saved without its points; run the job with --save-model"
            )
        self._space = Space.of(result.parameters, result.scaling)
        self._reaches = np.append(result.selection.reaches, 0)
        self._k = max(result.parameters["min_samples"] - 1, 1)  # the new point counts itself
        self._noise = len(result.selection)
        points, labels = result.model.coordinates, whole(result.labels)[result.last_clusters >= 0]
        if result.comm.size == 1:  # each rank holds them all
            own = slab(len(points), team.rank, team.size)
            points, labels = points[own.start : own.stop], labels[own.start : own.stop]
        self._radius_test, index, placement = place(team, points, self._space, self._k)
        tags = placement.send(np.where(labels < 0, self._noise, labels))
        self._index = (
            _ByGemm(index, self._k, tags)
            if isinstance(index, GemmIndex)
            else _ByTrees(team, index, self._radius_test, self._k, tags)
        )

    def label(self, team: Team, points: Points) -> LongColumn:
        """For each of this rank's rows, a label or -1. Collective."""
        labels = ColumnBuilder.like(points.coordinates, np.empty(0, np.int64))
        batch = batch_for(team.size, self._radius_test, self._k)
        for span in spans(0, team.max(len(points.coordinates)), batch):
            queries = np.ascontiguousarray(self._space.embed(points.coordinates[span]))
            rdists, tags = self._index.search(team, queries)
            tags = np.where(np.isfinite(rdists), tags, self._noise)
            is_dense = (
                distances_of(rdists, self._radius_test, self._space.geometry) < self._reaches[tags]
            )
            labels.append(np.where(is_dense, tags, -1))
        return points.for_rows(labels.finish(), -1)


class _ByTrees:
    def __init__(
        self, team: Team, tree: Tree, radius_test: RadiusTest, k: int, tags: Array
    ) -> None:
        self._radius_test, self._k = radius_test, k
        self._rdists, self._tags = (
            NearestSearch(tree, radius_test, k),
            TagSearch(tree, radius_test, tags),
        )
        roots = team.allgather(tree.node_boxes()[:1])
        self._boxes, self._owners = np.concatenate(roots), np.flatnonzero(list(map(len, roots)))

    def search(self, team: Team, queries: Array) -> tuple[Array, Array]:
        """Each query's k-th reduced distance, and its nearest points' lowest tag. Collective."""
        order = tree_of(queries.copy(), self._radius_test).ids
        queries = queries[order]  # so that a packet's queries lie together
        rdists = np.full((len(queries), self._k), np.inf)
        gaps = gaps_to_boxes(self._radius_test, queries, self._boxes).T
        for is_asked in self._passes(gaps, rdists):
            asked, askers = np.nonzero(is_asked)
            route = Route(team, self._owners[asked])
            arrived = route.send(queries[askers]), route.send(rdists.max(axis=1)[askers])
            merge_rdists(rdists, askers, route.reply(self._rdists.nearest(*arrived)))

        least, tags = rdists.min(axis=1), np.full(len(queries), NO_TAG)
        asked, askers = np.nonzero((gaps <= least) & np.isfinite(least))
        route = Route(team, self._owners[asked])
        found = self._tags.lowest(route.send(queries[askers]), route.send(least[askers]))
        np.minimum.at(tags, askers, route.reply(found))
        back = np.argsort(order)
        return rdists.max(axis=1)[back], tags[back]

    @staticmethod
    def _passes(gaps: Array, rdists: Array) -> Iterator[Array]:
        """Masks of (ranks, queries): each query's nearest rank, then those that may be nearer."""
        is_home = np.arange(len(gaps))[:, None] == gaps.argmin(axis=0)
        yield is_home
        yield ~is_home & (gaps < rdists.max(axis=1))


class _ByGemm:
    def __init__(self, index: GemmIndex, k: int, tags: Array) -> None:
        self._index, self._k, self._tags = index, k, tags

    def search(self, team: Team, queries: Array) -> tuple[Array, Array]:
        """As `_ByTrees.search`."""
        order = self._index.order_for(queries)
        queries, cells = order.send(queries), order.shells // 2
        greatest, tags = np.empty(len(queries)), np.empty(len(queries), np.int64)
        for rows in spans(0, team.max(len(queries)), self._index.batch(3 * self._k)):
            rdists, names = self._index.nearest(queries[rows], cells[rows], self._k, self._tags)
            is_nearest = rdists == rdists.min(axis=1, keepdims=True)
            greatest[rows] = rdists[:, 0]
            tags[rows] = np.where(is_nearest, names, NO_TAG).min(axis=1)
        return order.reply(greatest), order.reply(tags)
