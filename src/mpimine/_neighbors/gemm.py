"""Find every pair of neighbours among all ranks' points, once, by matrix products (BLAS's `gemm`).

Points stay on their ranks. They are sorted by their k-means cell (see cells.py), and a point's
*sorted index* is its number in that order, among all ranks. The order is cut into *blocks*, each
within one cell, and every rank receives the blocks one after another. It multiplies each block with
those of its own points that have lower sorted indices, except for the points that the planes
between the cells' centres rule out. docs/dbscan-method.md derives that bound, and its margin.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._native._order import group_order
from mpimine._neighbors.cells import KMeansCells
from mpimine._neighbors.kernels._pairs import GemmBatch, PairFinder
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

TILE_VALUES = 1 << 18
STEP_BYTES = 8 << 20  # of blocks sent at once
OUTER_SHARE = 0.25  # of a block: its points farthest from the centre, which are bounded apart


@record(frozen=True)
class CandidateRows:
    """Two sets of points that may hold pairs of neighbours.

    `rows` are rows of `visitors`, a batch of received blocks. `own_rows` are rows of the rank's own
    batch, `GemmSearch.own`. Both ascend.
    """

    visitors: GemmBatch
    rows: Array
    own_rows: Array


class GemmSearch:
    """The search over all ranks' points. Making one is collective.

    `points` are this rank's packed points, (n, width), and are not copied. `radius_tests` ascend.
    """

    def __init__(
        self, team: Team, points: Array, cells: KMeansCells, radius_tests: list[RadiusTest]
    ) -> None:
        self._team, self._points, self._cells = team, points, cells
        self._finder = PairFinder(radius_tests, cells)
        self._radius = radius_tests[-1].radius * cells.scale * (1 + cells.margin)
        own_cells = cells.cells_of(points)
        shares = team.allgather(own_cells)
        owners = np.repeat(np.arange(team.size), list(map(len, shares)))
        # Within a cell the ranks take turns, so that each has an equal share of the lower sorted
        # indices.
        in_passes = np.argsort(
            np.concatenate([np.arange(len(own)) for own in shares]), kind="stable"
        )
        order, sizes = group_order(np.concatenate(shares)[in_passes], len(cells.centres))
        self.global_indices = in_passes[order]  # of the point at each sorted index
        self._owners = owners[self.global_indices]
        sorted_indices = np.flatnonzero(self._owners == team.rank)
        # The row in `points` of each row of `own`.
        self.own_rows = self.global_indices[sorted_indices] - np.searchsorted(owners, team.rank)
        self.own = cells.batch(points, self.own_rows, sorted_indices)
        self._own_cells = own_cells[self.own_rows].astype(np.intp)
        self._own_centre_products = _centre_products(self.own, self._own_cells, cells)
        self._centre_squares = np.square(cells.centres, dtype=float).sum(axis=1)
        self._blocks = list(_cut_blocks(sizes))

    def block_products(self) -> Array:
        """For each block, its pairs with all points of lower sorted indices, before any pruning."""
        return np.array([len(rows) * rows.stop for _, rows in self._blocks], float)

    def candidates_by_block(self, first_block: int) -> Iterator[Iterable[CandidateRows]]:
        """For each block from this one on, some sets of rows. Collective between two blocks.

        The `pairs` of all sets, on all ranks together, are all the neighbours.
        """
        block_bytes = 8 * self._points.shape[1] * len(self.global_indices) // len(self._blocks)
        step_blocks = min(STEP_BYTES // block_bytes + 1, tuning.gemm_most_step_blocks)
        for step in spans(first_block, len(self._blocks), step_blocks):
            blocks = self._blocks[step]
            first, stop = blocks[0][1].start, blocks[-1][1].stop
            visitors = self._gather(first, stop)
            if len(self._cells.centres) == 1:
                for _, sorted_indices in blocks:
                    rows = np.arange(sorted_indices.start, sorted_indices.stop) - first
                    own_rows = np.arange(self._count_below(sorted_indices.stop))
                    yield [CandidateRows(visitors, rows, own_rows)]
                continue
            centres = self._cells.centres[[cell for cell, _ in blocks]]
            own_products = centres @ self.own.values[: self._count_below(stop)].T
            for (cell, sorted_indices), with_centre in zip(blocks, own_products, strict=True):
                rows = np.arange(sorted_indices.start, sorted_indices.stop) - first
                below = self._count_below(sorted_indices.stop)
                yield self._prune(visitors, rows, cell, with_centre[:below])

    def pairs(self, visitors: GemmBatch, rows: Array, own_rows: Array) -> Iterator[Array]:
        """The neighbours among those rows, as arrays of `PAIR`, the last own rows first."""
        if not len(rows):
            return
        values = rows_of(visitors.values, rows)
        step = max(min(tuning.gemm_tile_products // len(rows), TILE_VALUES // values.shape[1]), 64)
        for span in reversed(list(spans(0, len(own_rows), step))):
            products = values @ rows_of(self.own.values, own_rows[span]).T
            yield self._finder.pairs(products, visitors, rows, self.own, own_rows[span])

    def _count_below(self, sorted_index: int) -> int:
        return int(np.searchsorted(self.own.sorted_indices, np.int32(sorted_index)))

    def _gather(self, first: int, stop: int) -> GemmBatch:
        """All ranks' points in a range of sorted indices, in that order."""
        team, own = self._team, slice(self._count_below(first), self._count_below(stop))
        counts = np.full(team.size, own.stop - own.start)
        points = exchange(team, self._points, counts, np.tile(self.own_rows[own], team.size))
        # They come by rank, and from each rank by sorted index.
        rows = np.argsort(np.argsort(self._owners[first:stop], kind="stable"))
        return self._cells.batch(points, rows, np.arange(first, stop))

    def _prune(
        self, visitors: GemmBatch, rows: Array, cell: int, with_centre: Array
    ) -> Iterator[CandidateRows]:
        """The candidates for one block, whose points are the `rows` of `visitors`, in one `cell`.

        `with_centre` has the product of that cell's centre with each own point to be considered.
        For a point x with the centre a, and a point y with the centre b, the *projection* of x is
        x.(a - b). The projections of two neighbours add up to at most the radius times |a - b|.
        """
        margin, centres = self._cells.margin, self._cells.centres[: cell + 1]
        own_projections = self._own_centre_products[: len(with_centre)] - with_centre
        own_cells = self._own_cells[: len(with_centre)]

        squares = visitors.squares[rows]
        products = rows_of(visitors.values, rows) @ centres.T
        projections = (products[:, cell] - margin * squares)[:, None] - products
        centre_squares = self._centre_squares[: cell + 1] + self._centre_squares[cell]
        slack = margin * (centre_squares + 1)
        spacing = np.sqrt(centre_squares - 2 * (centres @ centres[cell]) + slack)
        most = self._radius * spacing + slack

        outwards = np.argsort(squares - 2 * products[:, cell])
        inner, outer = np.split(outwards, [len(rows) - int(OUTER_SHARE * len(rows))])
        near_inner = own_projections <= (most - projections[inner].min(axis=0))[own_cells]
        near_outer = (
            own_projections <= (most - projections[outer].min(axis=0, initial=np.inf))[own_cells]
        )
        yield CandidateRows(visitors, rows, np.flatnonzero(near_inner))
        yield CandidateRows(
            visitors, rows[np.sort(outer)], np.flatnonzero(near_outer & ~near_inner)
        )


def _cut_blocks(cell_sizes: Array) -> Iterator[tuple[int, range]]:
    """Each block's cell and sorted indices."""
    for cell, (start, stop) in enumerate(pairwise(offsets_of(cell_sizes).tolist())):
        pieces = -(-(stop - start) // tuning.gemm_block_points)
        edges = np.linspace(start, stop, pieces + 1).astype(int).tolist()
        yield from ((cell, range(*ends)) for ends in pairwise(edges))


def _centre_products(batch: GemmBatch, its_cells: Array, cells: KMeansCells) -> Array:
    """Each point's product with its own centre, less its share of the margin."""
    products = -cells.margin * batch.squares
    for span in spans(0, len(batch), tuning.gemm_block_points):
        products[span] += np.einsum("ij,ij->i", batch.values[span], cells.centres[its_cells[span]])
    return products


def rows_of(matrix: Array, rows: Array) -> Array:
    """`matrix[rows]` for ascending rows, without a copy if they have no gaps."""
    if rows[-1] - rows[0] == len(rows) - 1:
        return matrix[rows[0] : rows[-1] + 1]
    return matrix.take(rows, axis=0)
