"""Points sorted into cells, so that a search by matrix products can skip most of them.

A *cell* is the points that are nearest to one k-means centre. The ranks hold equal shares of the
points, mostly whole cells, and cut them into *blocks* of one cell. A query goes to all ranks. Each
multiplies it with only those blocks that the line between the two centres can't show to be too far:
docs/dbscan-method.md derives that bound. No answer depends on the cells, only the time.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

import numpy as np
from mpi4py import MPI

from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import Route, exchange, send_to
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.cells import ROWS_AT_ONCE, k_means, nearest_centres, typical_separation
from mpimine._neighbors.gemm import rows_of
from mpimine._neighbors.kernels._screen import (
    Float32Points,
    margin_for,
    merge_heaps,
    offer_nearest,
    offer_queries,
)
from mpimine._utils.arrays import Array, column_range, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.kernels._gemm_edges import bound_block

CENTRES_PER_ROOT = 3  # of the points, before merging: so many that few clusters get none
MOST_CENTRES = 2048
SAMPLE_PER_CENTRE = 10
SAMPLE_VALUES = 1 << 22
# Two typical points' squared separation over a typical spread: below the first, the bound rules
# out little; above the second, there are wide gaps between clusters.
LEAST_SEPARATION, WIDE_SEPARATION = 3.5, 12
LEAST_CELL_VALUES = 8192  # without such gaps, a smaller cell costs more than it rules out
OUTLYING = 1.5  # times the median squared distance from the centre, in a point's cell
MOST_PASSES = 16
BLOCKS_AT_ONCE = 32
QUERY_VALUES = 16  # that a query takes beside its axes and its answer
# A rank's work is counted in products of single axes, of which a core makes about 2^35 a second.
MOST_BATCH_WORK = 1 << 37
PAIR_WORK = 30  # to screen a pair, beside its axes
LEAST_BATCHES = 20  # in a search from all points, since a stop loses the batch that is under way
UNDERFLOW = 2.0**-98  # as in _screen.pyx
NOBODY = -1
NEIGHBOUR = np.dtype([("query", "i8"), ("name", "i8"), ("rdist", "f8")])

Pause = Callable[[], None]  # collective: a moment for a checkpoint, in the middle of a batch


@record
class Cells:
    """The origin and scale of the float32 points, and the cells among those."""

    origin: Array
    scale: float  # a power of two
    centres: Array  # (cells, dimensions) float32
    spreads: Array  # the median squared distance of each cell's points from its centre, ascending

    @classmethod
    def of(cls, team: Team, points: Array, k: int) -> "Cells":
        """Cells for all ranks' points, that mostly hold a point's `k` nearest. Collective."""
        total, dimensions = team.sum(len(points)), points.shape[1]
        nowhere = np.full(dimensions, np.inf)
        lower, upper = column_range(points) if len(points) else (nowhere, -nowhere)
        widest = team.allreduce(np.array([-lower, upper]), MPI.MAX).sum(axis=0).max()
        scale = math.ldexp(1, min(-math.frexp(widest)[1], 400))  # so that its square is finite
        count = min(CENTRES_PER_ROOT * math.isqrt(total), MOST_CENTRES, total // (4 * k) + 1)
        count = min(count, SAMPLE_VALUES // (SAMPLE_PER_CENTRE * dimensions) + 1)
        positions = sample_positions(team, len(points), SAMPLE_PER_CENTRE * count)
        sample = send_to(team, points[positions])

        def from_sample() -> Cells:
            origin = np.median(sample[:: len(sample) // 200 + 1], axis=0)
            values = Float32Points(sample, np.arange(len(sample)), origin, scale).values
            centres = _merged(values, k_means(values, count))
            if (most := _cells_that_pay(values, centres, total)) < len(centres):
                centres = k_means(values, most)
            spreads = _sizes_and_spreads(values, centres)[1]
            return cls(origin, scale, centres[np.argsort(spreads)], np.sort(spreads))

        return team.on_root(from_sample)

    def to_float32(self, points: Array, rows: Array | None = None) -> Float32Points:
        """Some `rows` of the points, or all."""
        rows = np.arange(len(points)) if rows is None else rows
        return Float32Points(points, rows, self.origin, self.scale)

    def shells_of(self, points: Array) -> Array:
        """Each point's *shell*: twice its cell, plus one if it lies far out there.

        Those few get blocks of their own, or they would spoil the bound for the others.
        """
        shells = np.empty(len(points), np.int32)
        for span in progress.over(list(spans(0, len(points), ROWS_AT_ONCE))):
            cells, squares = _cells_and_squares(self.to_float32(points[span]).values, self.centres)
            shells[span] = 2 * cells + (squares > OUTLYING * self.spreads[cells])
        return shells


def _cells_and_squares(values: Array, centres: Array) -> tuple[Array, Array]:
    """Each point's nearest centre, and its squared distance from that."""
    cells = nearest_centres(values, centres)
    offsets = values - centres[cells]
    return cells, np.einsum("ij,ij->i", offsets, offsets)


def _sizes_and_spreads(values: Array, centres: Array) -> tuple[Array, Array]:
    """Each cell's number of points, and their median squared distance from its centre."""
    found = [_cells_and_squares(values[s], centres) for s in spans(0, len(values), ROWS_AT_ONCE)]
    cells, squares = map(np.concatenate, zip(*found, strict=True))
    sizes = np.bincount(cells, minlength=len(centres))
    middles = offsets_of(sizes)[:-1] + sizes // 2
    return sizes, squares[np.lexsort([squares, cells])].take(middles, mode="clip")


def _merged(values: Array, centres: Array) -> Array:
    """Fewer centres: those within each other's spreads become one, and strays are dropped.

    No bound could keep such cells apart, and larger blocks make quicker products.
    """
    sizes, spreads = _sizes_and_spreads(values, centres)
    is_left, merged = sizes >= min(3, sizes.max()), {}
    squares = np.einsum("ij,ij->i", centres, centres)
    for cell in np.argsort(-sizes, kind="stable"):
        if is_left[cell]:
            apart = squares + squares[cell] - 2 * (centres @ centres[cell])
            is_near = apart < np.minimum(spreads, spreads[cell])
            is_near[cell] = True
            near = np.flatnonzero(is_near & is_left)
            merged[cell] = sizes[near] @ centres[near] / sizes[near].sum()
            is_left[near] = False
    return np.array([merged[cell] for cell in sorted(merged)], np.float32)


def _cells_that_pay(values: Array, centres: Array, total: int) -> int:
    """The most cells that are worth their smaller products, for `total` points like these."""
    sizes, spreads = _sizes_and_spreads(values, centres)
    some = values[np.random.default_rng(0).permutation(len(values))[:ROWS_AT_ONCE]]
    separation, spread = typical_separation(some, centres) ** 2, np.median(spreads.repeat(sizes))
    if separation < LEAST_SEPARATION * spread:
        return 1
    if separation < WIDE_SEPARATION * spread:
        return total * values.shape[1] // LEAST_CELL_VALUES + 1
    return len(centres)


def packed_from_all(team: Team, queries: Array, *columns: Array) -> Array:
    """All ranks' queries, with more columns of numbers after their axes. Collective."""
    counts, rows = np.full(team.size, len(queries)), np.tile(np.arange(len(queries)), team.size)
    return exchange(team, np.column_stack([queries, *columns]), counts, rows)


def _stand_ins(rdists: Array) -> Array:
    """Nameless neighbours for those found so far: a little farther, so that they lose ties."""
    return np.where(rdists > 0, np.nextafter(rdists, np.inf), 0)


class ShellOrder:
    """Sends rows to some ranks, and sorts them there by their shells. Making one is collective."""

    def __init__(self, team: Team, ranks: Array, shells: Array) -> None:
        self.route = Route(team, ranks)
        arrived = self.route.send(shells)
        self.order = np.argsort(arrived, kind="stable")
        self.shells = arrived[self.order]

    @classmethod
    def evenly(cls, team: Team, cells: Cells, shells: Array) -> "ShellOrder":
        """The order that gives each rank an equal share, and keeps most cells on one rank.

        A wide cell is seldom ruled out, and costs many times more than a tight one. So the line
        of cells, from tight to wide, is dealt out in several passes.
        """
        own = np.bincount(shells, minlength=2 * len(cells.centres))
        sizes = np.array(team.allgather(own))
        starts = offsets_of(sizes.sum(axis=0))
        shifts = starts[:-1] + sizes[: team.rank].sum(axis=0) - offsets_of(own)[:-1]
        places = shifts[shells] + np.argsort(np.argsort(shells, kind="stable"))
        passes = min(starts[-1] // (team.size * tuning.hdbscan_gemm_tile_side) + 1, MOST_PASSES)
        return cls(team, places * team.size * passes // starts[-1] % team.size, shells)

    def send(self, rows: Array) -> Array:
        """The rows that come to this rank, sorted. Collective."""
        return self.route.send(rows)[self.order]

    def reply(self, answers: Array) -> Array:
        """From an answer for each sorted row, one for each row that this rank gave. Collective."""
        unsorted = np.empty_like(answers)
        unsorted.put(self.order, answers)
        return self.route.reply(unsorted)


class GemmIndex:
    """This rank's points, ready for products. Making one is collective.

    `points` are as they came by the `order`'s route, and are not copied. A point's tree index is
    its place in that order. `starts` has each rank's first vertex.
    """

    def __init__(self, team: Team, points: Array, cells: Cells, order: ShellOrder) -> None:
        self._team, self._points, self._rows = team, points, order.order
        self.cells, self.dimensions = cells, points.shape[1]
        self.own, self.own_cells = cells.to_float32(points, order.order), order.shells // 2
        self.starts = team.offsets(len(points))
        self.pairs = 0  # multiplied so far
        sizes = team.allgather(np.bincount(self.own_cells, minlength=len(cells.centres)))
        self._piece_starts = offsets_of(np.transpose(sizes).ravel())  # by cell, and then by rank
        self._query_work = (int(self.starts[-1]) // team.size + 1) * (self.dimensions + PAIR_WORK)
        affordable = team.workspace.rows_for(Share.BATCH, 8, tuning.hdbscan_gemm_batch_values)
        self.batch_values = -team.max(-affordable)
        self.blocks: list[slice] = []
        for start, stop in pairwise(np.flatnonzero(np.diff(order.shells, prepend=-1, append=-1))):
            pieces = -(-(stop - start) // tuning.hdbscan_gemm_tile_side)
            edges = np.linspace(start, stop, pieces + 1).astype(int).tolist()
            self.blocks += [slice(*ends) for ends in pairwise(edges)]
        self._block_cells = self.own_cells[[block.start for block in self.blocks]]

        # For a block with the centre b, and each centre a: the least projection y.(b - a) of its
        # points, less their share of the margin; and a length that is above |a - b|.
        centres, margin = self.cells.centres, margin_for(self.dimensions)
        squares = np.square(centres, dtype=float).sum(axis=1)
        self._projections, self._spacings = np.empty((2, len(self.blocks), len(centres)), "f4")
        for number, block in enumerate(progress.over(self.blocks)):
            cell = self._block_cells[number]
            products, both = self.own.values[block] @ centres.T, squares + squares[cell]
            own = (products[:, cell] - margin * self.own.squares[block]).astype(np.float32)
            slack = margin * both + UNDERFLOW
            self._projections[number] = (own[:, None] - products).min(axis=0) - slack
            self._spacings[number] = np.sqrt(both - 2 * (centres @ centres[cell]) + slack)

    def points_at(self, tree_indices: Array | slice) -> Array:
        """The exact coordinates of those points."""
        return self._points[self._rows[tree_indices]]

    def batch(self, answer_values: int) -> int:
        """How many queries each rank may send at once."""
        by_memory = self.batch_values // (self.dimensions + QUERY_VALUES + answer_values)
        by_time = min(MOST_BATCH_WORK // self._query_work, int(self.starts[-1]) // LEAST_BATCHES)
        by_time = max(by_time, tuning.hdbscan_gemm_tile_side)
        return min(by_memory, by_time) // self._team.size + 1

    def _paced(self, numbers: Array, queries: int, pause: Pause) -> Iterator[Array]:
        """Some blocks' numbers, a few at a time. All ranks `pause` equally often among them."""
        pauses = queries * self._query_work // tuning.hdbscan_gemm_pause_work + 1
        for part in np.array_split(numbers, pauses):
            pause()
            yield from (part[span] for span in spans(0, len(part), BLOCKS_AT_ONCE))

    def bounds(
        self, queries: Float32Points, cells: Array, pause: Pause
    ) -> Iterator[tuple[int, Array]]:
        """Each block's number, and for each query a lower bound on its reduced distances there.

        The queries are those of all ranks, and lie in these `cells`.
        """
        centres, bounds = self.cells.centres, np.empty(len(queries))
        own = -margin_for(self.dimensions) * queries.squares
        for span in spans(0, len(queries), ROWS_AT_ONCE):
            own[span] += np.einsum("ij,ij->i", queries.values[span], centres[cells[span]])
        for numbers in self._paced(np.arange(len(self.blocks)), len(queries), pause):
            their_cells, places = np.unique(self._block_cells[numbers], return_inverse=True)
            products = centres[their_cells] @ queries.values.T
            for number, place in zip(numbers.tolist(), places, strict=True):
                sides = self._projections[number], self._spacings[number]
                bound_block(queries, cells, own, products[place], *sides, bounds)
                yield number, bounds

    def products(
        self, queries: Float32Points, rows: Array, block: slice
    ) -> Iterator[tuple[Array, Array]]:
        """A block's products with some ascending rows of the queries, in tiles, with their rows."""
        values = self.own.values[block]
        self.pairs += len(rows) * len(values)
        for span in spans(0, len(rows), tuning.hdbscan_gemm_tile_side):
            yield rows_of(queries.values, rows[span]) @ values.T, rows[span]

    def nearest(
        self, queries: Array, cells: Array, k: int, tags: Array, pause: Pause = lambda: None
    ) -> tuple[Array, Array]:
        """Search all ranks for the k nearest of a batch of queries, in these cells. Collective.

        Returns their reduced distances and their neighbours' `tags`, both (queries, k), with the
        farthest first. Of equally near points, those with the lowest tags are named, unless k of
        them lie at the query itself.
        """
        team = self._team
        rdists, names = np.full((len(queries), k), np.inf), np.full((len(queries), k), NOBODY)

        def offer(asking: Float32Points, rows: Array, number: int, *heaps: Array) -> None:
            block = self.blocks[number]
            for tile, some in self.products(asking, rows[heaps[0][rows, 0] > 0], block):
                offer_nearest(tile, asking, some, self.own, block.start, tags, *heaps)

        # A query's own cell goes first: what it finds there rules out most other blocks.
        own, starts = self.cells.to_float32(queries), team.offsets(len(queries))
        homes = np.flatnonzero(np.isin(self._block_cells, cells))
        for number in chain.from_iterable(self._paced(homes, int(np.diff(starts).max()), pause)):
            offer(own, np.flatnonzero(cells == self._block_cells[number]), number, rdists, names)
        del own

        packed = packed_from_all(team, queries, cells, _stand_ins(rdists))
        visitors, all_cells = self.cells.to_float32(packed), packed[:, -k - 1].astype(np.int32)
        more_rdists, farthest = packed[:, -k:].copy(), packed[:, -k].copy()
        more_names, searched = np.full(more_rdists.shape, NOBODY), np.full(len(visitors), NOBODY)
        searched[starts[team.rank] : starts[team.rank + 1]] = cells
        for number, bounds in self.bounds(visitors, all_cells, pause):
            rows = np.flatnonzero(bounds <= farthest)
            rows = rows[searched[rows] != self._block_cells[number]]
            offer(visitors, rows, number, more_rdists, more_names)
            farthest[rows] = more_rdists[rows, 0]
        self._merge_back(more_rdists, more_names, rdists, names)
        return rdists, names

    def offer_both_ways(self, batch: slice, rdists: Array, names: Array, pause: Pause) -> None:
        """One step of a search from all points that multiplies a pair once for both. Collective.

        `rdists` and `names` are all own points' heaps, (points, k), in which vertices are the
        names. The `batch` of tree indices is the same on all ranks, and follows the last one. Its
        points meet each other and all later points, which completes their heaps.
        """
        team, (count, k), side = self._team, rdists.shape, tuning.hdbscan_gemm_tile_side
        own = self.starts[team.rank] + np.arange(count)
        packed = packed_from_all(team, self.points_at(batch), own[batch], _stand_ins(rdists[batch]))
        visitors, vertices = self.cells.to_float32(packed), packed[:, -k - 1].astype(np.int64)
        heaps = packed[:, -k:].copy(), np.full((len(visitors), k), NOBODY)
        blocks = [
            *spans(batch.start, min(batch.stop, count), side),
            *spans(batch.stop, count, side),
        ]
        for number in chain.from_iterable(
            self._paced(np.arange(len(blocks)), len(visitors), pause)
        ):
            first = blocks[number].start
            for tile, rows in self.products(visitors, np.arange(len(visitors)), blocks[number]):
                offer_nearest(tile, visitors, rows, self.own, first, own, *heaps)
                if first >= batch.stop:  # the batch's own points are visitors too
                    offer_queries(tile, visitors, rows, self.own, first, vertices, rdists, names)
        self._merge_back(*heaps, rdists[batch], names[batch])

    def _merge_back(
        self, more_rdists: Array, more_names: Array, rdists: Array, names: Array
    ) -> None:
        """Merge what all ranks' queries found here into the heaps on their ranks. Collective."""
        starts, (rows, columns) = self._team.offsets(len(rdists)), np.nonzero(more_names != NOBODY)
        owners = np.searchsorted(starts, rows, side="right") - 1
        found = np.empty(len(rows), NEIGHBOUR)
        found["query"], found["name"] = rows - starts[owners], more_names[rows, columns]
        found["rdist"] = more_rdists[rows, columns]
        found = Route(self._team, owners).send(found)
        merge_heaps(rdists, names, found["query"], found["rdist"], found["name"])

    def order_for(self, queries: Array) -> ShellOrder:
        """The way of new points to ranks that hold some of their cells. Collective."""
        shells = self.cells.shells_of(queries)
        ranks, cell_starts = self._team.size, self._piece_starts[:: self._team.size]
        first, stop = cell_starts[shells // 2], cell_starts[shells // 2 + 1]
        places = first + (stop - first) * np.arange(len(queries)) // max(len(queries), 1)
        pieces = np.searchsorted(self._piece_starts, places, side="right") - 1
        return ShellOrder(self._team, pieces % ranks, shells)
