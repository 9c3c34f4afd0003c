"""Give each noise point the label of the nearest clustered point, for --assign-noise.

1. The clustered points are partitioned over the ranks: in memory, or as tiles in scratch.
2. Each noise point goes to its *home*, the partition with the nearest box, and is sought there.
3. It goes on to each other partition whose box is no farther than the point that it found.
4. The answers go back to its rank, which keeps the nearest, and of equals the lowest label.

Points that a constraint column separates are infinitely far apart, so a point may find none.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mpimine._memory.columns import (
    ColumnBuilder,
    LazyColumn,
    LongColumn,
    pieces,
    rewritten,
    whole,
    window,
)
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.exchange import Exchange, RowExchange
from mpimine._neighbors.kernels._nearest import NearestSearch, gaps_to_boxes
from mpimine._neighbors.kernels._screen import Float32Points, offer_nearest
from mpimine._neighbors.kernels._tags import TagSearch
from mpimine._neighbors.partition import Partitioner
from mpimine._neighbors.partition_index import Outline, PartitionIndex, tree_of
from mpimine._neighbors.point_set import PointSet
from mpimine._neighbors.radius import RadiusTest
from mpimine._neighbors.tiles import Tiling
from mpimine._utils.arrays import Array, column_range, spans
from mpimine._utils.tuning import tuning

NO_LABEL = np.iinfo(np.int64).max  # as `TagSearch` gives it
POINT_BYTES, AXIS_BYTES = 48, 24  # that a partition's search takes for a point, and for each axis
LEAST_TILE_POINTS, MOST_TILE_POINTS = 16, 1 << 22
MOST_ROUND_BYTES = 16 << 20  # of a rank's noise points on their visits, with their answers
VISIT_BYTES = 64  # beside the point
GAPS_AT_ONCE = 1 << 16
PROBED_QUERIES = 32
TILE_SIDE = 512  # the queries, and the points, of one matrix product


def nearest_labels(
    team: Team,
    point_set: PointSet,
    labels: LongColumn,
    radius_test: RadiusTest,
    model: tuple[PointSet, LongColumn] | None = None,
) -> LongColumn:
    """The labels, with that of the nearest clustered point for each -1 that has one. Collective.

    The radius test gives the metric, the scale and the constraints. Its radius doesn't matter.
    With a `model`'s points and labels, the clustered points are those among them.
    """
    points = point_set.packed_column()
    noise = rewritten(lambda some, own: some[own < 0], points, labels)
    if not team.sum(len(noise)):
        return labels
    known = (model[0].packed_column(), model[1]) if model else (points, labels)
    clustered = [rewritten(lambda some, own: some[own >= 0], column, known[1]) for column in known]
    del points, known
    if not team.sum(len(clustered[1])):
        return labels
    partitions = _ClusteredPoints(team, clustered, radius_test)
    found = ColumnBuilder.like(labels, np.empty(0, np.int64))
    most = team.max(len(noise))
    for span in progress.over(list(spans(0, most, partitions.round_points or most))):
        for some in partitions.labels_for(window(noise, span)):
            found.append(some)
    answers, taken = found.finish(), 0

    def filled(own: Array) -> Array:
        nonlocal taken
        own, rows = own.astype(np.int64), np.flatnonzero(own < 0)
        own[rows] = answers[taken : taken + len(rows)]
        taken += len(rows)
        return own

    return rewritten(filled, labels)


class _ClusteredPoints:
    """All ranks' clustered points, in partitions. Every method but `_searches` is collective.

    `columns` has the packed points and their labels, and is emptied. A rank keeps the search of
    its one partition in memory, or else makes the search of each tile whenever it is needed.
    """

    def __init__(self, team: Team, columns: list[LongColumn], radius_test: RadiusTest) -> None:
        self._team, self._radius_test = team, radius_test
        point_bytes = POINT_BYTES + AXIS_BYTES * radius_test.width
        fitting = team.workspace.rows_for(Share.COPIED, point_bytes)
        is_tiled = team.max(isinstance(columns[0], LazyColumn) or len(columns[0]) > fitting)
        self._kept: list[_LabelSearch] = []
        self._tiles = SpillPartitions(team.workspace, most_held=0)
        outlines = []
        if is_tiled:
            tile_points = min(max(fitting, LEAST_TILE_POINTS), MOST_TILE_POINTS)
            tiling = Tiling(team, columns, radius_test, tile_points, None)
            columns.clear()
            for (points, labels), *_ in tiling.tiles():
                if len(points):
                    outlines.append(_outline(points))
                    self._tiles.append(points, labels)
        else:
            partitioner = Partitioner(team, whole(columns[0]), radius_test)
            (labels,), (points,) = (partitioner.send(whole(columns.pop())) for _ in range(2))
            if len(points):
                outlines.append(_outline(points))
                self._kept.append(_LabelSearch(points, labels, radius_test))
        self._index = PartitionIndex.of(team, outlines, radius_test)
        # So many of a rank's noise points go at once. With tiles, all do: a round reads each twice.
        visits = min(len(self._index.boxes), 2**radius_test.dimensions)
        sent_bytes = (8 * radius_test.width + VISIT_BYTES) * visits
        affordable = team.workspace.bytes_for(Share.BATCH, MOST_ROUND_BYTES) // sent_bytes + 1
        self.round_points = None if is_tiled else -team.max(-affordable)

    def labels_for(self, queries: LongColumn) -> Iterator[Array]:
        """For this rank's packed points, in blocks: the label of each one's nearest, or -1."""
        no_points, no_rows, no_rdists = queries[:0], np.empty(0, np.int64), np.empty(0)
        answers = RowExchange(self._team, len(queries), no_rdists, no_rows)
        to_home, onward = (
            Exchange(self._team, self._index.owners, no_points, no_rows, no_rdists)
            for _ in range(2)
        )
        first = answers.first_row
        for (some,) in pieces(queries):
            for start, gaps in self._gaps(some):
                at = start + np.flatnonzero(np.isfinite(gaps.min(axis=1)))
                homes = gaps.argmin(axis=1)[at - start]
                to_home.queue(homes, some[at], first + at, np.full(len(at), np.inf))
            first += len(some)

        for visitors in (to_home, onward):
            visitors.deliver()
            for number, search in self._searches(visitors):
                for points, rows, bounds in visitors.batches(number):
                    rdists, labels = search.nearest(points, bounds)
                    is_found = labels != NO_LABEL
                    answers.queue(rows[is_found], rdists[is_found], labels[is_found])
                    for start, gaps in self._gaps(points) if visitors is to_home else ():
                        gaps[:, number] = np.inf
                        may_be_nearer = gaps <= rdists[start : start + len(gaps), None]
                        at, others = np.nonzero(may_be_nearer & np.isfinite(gaps))
                        at += start
                        onward.queue(others, points[at], rows[at], rdists[at])
                del search  # before the next tile's is made

        for count, batches in answers.blocks():
            least, lowest = np.full(count, np.inf), np.full(count, NO_LABEL)
            for rows, rdists, labels in batches:
                lowest[rows[rdists < least[rows]]] = NO_LABEL
                np.minimum.at(least, rows, rdists)
                is_nearest = rdists == least[rows]
                np.minimum.at(lowest, rows[is_nearest], labels[is_nearest])
            yield np.where(lowest == NO_LABEL, -1, lowest)

    def _gaps(self, points: Array) -> Iterator[tuple[int, Array]]:
        """For some points at a time: the first one's row, and their gaps to all partitions."""
        boxes = self._index.boxes
        at_once = self._team.workspace.rows_for(Share.PIECE, 8, GAPS_AT_ONCE)
        for span in spans(0, len(points), at_once // max(len(boxes), points.shape[1]) + 1):
            yield span.start, gaps_to_boxes(self._radius_test, points[span], boxes)

    def _searches(self, visitors: Exchange) -> Iterator[tuple[int, "_LabelSearch"]]:
        """The number and the search of each of this rank's partitions that has visitors."""
        for place, number in enumerate(self._index.numbers):
            if self._kept:
                yield number, self._kept[place]
            elif visitors.count(number):
                points, labels = map(np.asarray, self._tiles.block(place))
                yield number, _LabelSearch(points, labels, self._radius_test)


def _outline(points: Array) -> Outline:
    return np.concatenate(column_range(points))[np.newaxis], len(points)


class _LabelSearch:
    """One partition's k-d tree, which takes over the packed points."""

    def __init__(self, points: Array, labels: Array, radius_test: RadiusTest) -> None:
        self._radius_test = radius_test
        self._tree = tree_of(points, radius_test, by_space=not radius_test.constraint_limits)
        self._labels = labels[self._tree.ids].astype(np.int64, copy=False)
        self._rdists = NearestSearch(self._tree, radius_test, 1)
        self._tags = TagSearch(self._tree, radius_test, self._labels)

    def nearest(self, queries: Array, bounds: Array) -> tuple[Array, Array]:
        """Each query's least reduced distance, and the lowest label at that distance.

        A query that has no point within its bound, inclusive, gets its bound and `NO_LABEL`.
        """
        if self._is_gemm_quicker(queries[:PROBED_QUERIES], bounds[:PROBED_QUERIES]):
            return self._by_gemm(queries, bounds)
        order = tree_of(queries.copy(), self._radius_test).ids  # a packet's queries lie together
        rdists, labels = np.empty(len(queries)), np.full(len(queries), NO_LABEL)
        rdists[order] = self._rdists.nearest(queries[order], bounds[order])[:, 0]
        order = order[np.isfinite(rdists[order])]
        labels[order] = self._tags.lowest(queries[order], rdists[order])
        return rdists, labels

    def _is_gemm_quicker(self, queries: Array, bounds: Array) -> bool:
        """Whether the tree compares these queries with a large share of its points."""
        if not self._radius_test.suits_gemm or self._radius_test.constraint_limits:
            return False
        before = self._rdists.pairs
        self._rdists.nearest(queries, bounds)
        share = (self._rdists.pairs - before) / (len(queries) * len(self._tree))
        return share > tuning.gemm_nearest_break_even

    @cached_property
    def _float32(self) -> tuple[Float32Points, Array, float]:
        """The points by tree index, with their origin and scale."""
        points = self._tree.points_at(np.arange(len(self._tree), dtype=np.int32))
        origin, scale = float32_frame(points[:: len(points) // 200 + 1])
        return Float32Points(points, np.arange(len(points)), origin, scale), origin, scale

    def _by_gemm(self, queries: Array, bounds: Array) -> tuple[Array, Array]:
        own, origin, scale = self._float32
        rows = np.arange(len(queries))
        asking = Float32Points(queries, rows, origin, scale)
        rdists, labels = bounds[:, None].copy(), np.full((len(queries), 1), NO_LABEL)
        for some in spans(0, len(queries), TILE_SIDE):
            for block in spans(0, len(own), TILE_SIDE):
                tile = asking.values[some] @ own.values[block].T
                offer_nearest(
                    tile, asking, rows[some], own, block.start, self._labels, rdists, labels
                )
        return rdists[:, 0], labels[:, 0]


def float32_frame(sample: Array) -> tuple[Array, float]:
    """An origin and a scale for `Float32Points`, which bring points like these near 1."""
    origin = np.median(sample, axis=0)
    exponent = np.frexp(np.median(np.abs(sample - origin).max(axis=1)))[1]
    return origin, math.ldexp(1, min(max(-int(exponent), -400), 400))  # its square must be finite
