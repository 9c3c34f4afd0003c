"""Partition more points than fit in memory, into regions called *tiles* that fit one at a time.

1. Cut space into tiles, from a sample, as partition.py cuts it into regions.
2. Each rank sorts its points by tile into scratch, a *block* of its rows at a time.
3. In each pass, every rank fetches the points of one tile from all ranks.
4. An answer for each point goes back the same way, to the rank that read the point.

Global indices are as in partition.py, but a point's id is its number within its tile.
"""

from collections.abc import Iterable, Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._memory.columns import LongColumn, SpilledColumn
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import Traffic
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.kernels._regions import group_rows, widen_boxes
from mpimine._neighbors.partition import Cuts, WorkEstimate, choose_cuts, deal_regions
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine._utils.tuning import tuning

RUN_STRIDE = 8  # the first sample comes from runs of rows that make up one in so many
RUNS_PER_TILE = 32
FILL = 0.9  # of the points that a tile is meant to hold, on average
MOST_FILL = 1.2  # with more, the tiles are cut again, from a sample of all rows
MOST_BLOCK_POINTS = 1 << 20
ENTRY_BYTES = 32  # for each block and tile, in the tables of where their rows lie

Transfer = tuple[Array, Traffic]  # some tiles of one pass, and the traffic to their owners


class Tile(NamedTuple):
    """A tile's points in memory. `columns` and `global_indices` are new arrays that go by id."""

    columns: list[Array]
    global_indices: Array
    other_boxes: Array  # of all other tiles that have points


class Tiling:
    """Takes each point to its tile, and an answer back. Every method is collective.

    `columns` are the packed points, and perhaps their weights. `largest` is the number of points in
    the fullest tile. It is far above `tile_points` only if two samples in a row were misleading.
    """

    def __init__(
        self,
        team: Team,
        columns: list[LongColumn],
        radius_test: RadiusTest,
        tile_points: int,
        estimate: WorkEstimate | None,
    ) -> None:
        self._team, self._tile_points, points = team, tile_points, columns[0]
        self._first_global_index, total = team.offsets(len(points))[[team.rank, -1]].tolist()
        self._global_index_type = np.uint32 if total < 2**32 else np.int64
        passes = max(1, ceil(total / (FILL * tile_points * team.size)))
        block_points = _block_points(team, len(points), passes * team.size, tile_points)
        self._blocks = list(spans(0, len(points), block_points)) or [slice(0, 0)]

        sampled = _sample_size(team, passes * team.size, radius_test)
        for stride in (RUN_STRIDE, 1):
            sample_rows = _sample_rows(team, len(points), sampled, stride, tile_points)
            cuts, work = choose_cuts(team, points, sample_rows, radius_test, passes, estimate)
            self._sort_by_tile(columns, cuts, radius_test.width)
            self._sizes = team.allreduce(self._counts.sum(axis=0))
            self.largest = int(self._sizes.max())
            if self.largest <= MOST_FILL * tile_points:
                break
        self._assignment = deal_regions(self._sizes * work, team.size)
        self._transfers: list[list[Transfer]] = []  # of each pass

    def _sort_by_tile(self, columns: list[LongColumn], cuts: Cuts, width: int) -> None:
        team = self._team
        self._sorted = [SpilledColumn(team.workspace) for _ in columns]
        self._sorted_global_indices = SpilledColumn(team.workspace)
        self._counts = np.empty((len(self._blocks), cuts.count), np.int64)
        lower, upper = np.full((cuts.count, width), np.inf), np.full((cuts.count, width), -np.inf)
        for block, counts in zip(self._blocks, self._counts, strict=True):
            first = self._first_global_index + block.start
            own = [column[block] for column in columns]
            tiles, counts[:] = cuts.regions_of(own[0], first)
            widen_boxes(own[0], tiles, lower, upper)
            own.append(np.arange(first, first + len(tiles), dtype=self._global_index_type))
            for spilled, values in zip(
                [*self._sorted, self._sorted_global_indices], own, strict=True
            ):
                spilled.append(group_rows(values, tiles, offsets_of(counts)[:-1]))
        self._boxes = np.hstack([team.allreduce(lower, MPI.MIN), team.allreduce(upper, MPI.MAX)])

    def tiles(self) -> Iterator[Tile]:
        """This rank's tiles, one for each pass. They can be fetched only once."""
        own_sizes = self._counts.sum(axis=0)
        largest_shares = self._team.allreduce(own_sizes, MPI.MAX)
        starts, counts = _starts_of(self._counts).T, self._counts.T  # by tile, then by block
        spilled_columns = [*self._sorted, self._sorted_global_indices]
        del self._sorted

        def fetch(spilled: SpilledColumn, transfers: list[Transfer]) -> Array:
            arrivals = (
                traffic.carry(_runs_of(spilled, starts[some], counts[some]))
                for some, traffic in transfers
            )
            return max(arrivals, key=len)  # a tile arrives in one transfer

        for pass_number, tiles in enumerate(progress.over(self._assignment)):
            transfers = self._plan_transfers(tiles, own_sizes[tiles], largest_shares[tiles])
            self._transfers.append(transfers)
            arrived = [fetch(spilled, transfers) for spilled in spilled_columns]
            following = self._assignment[pass_number + 1 : pass_number + 2]
            for spilled in spilled_columns:
                for run in _runs(starts[following], counts[following]):
                    spilled.expect(run)
            is_other = (self._sizes > 0) & (np.arange(len(self._sizes)) != tiles[self._team.rank])
            yield Tile(arrived[:-1], arrived[-1], self._boxes[is_other])
            del arrived  # before the next is fetched

    def _plan_transfers(
        self, tiles: Array, own_sizes: Array, largest_shares: Array
    ) -> list[Transfer]:
        """Split a pass's tiles into transfers, so that no rank sends more points than it can hold.

        There is one transfer, unless the input is sorted by position.
        """
        transfer_of_rank = offsets_of(largest_shares)[:-1] // self._tile_points
        served = (transfer_of_rank == transfer for transfer in np.unique(transfer_of_rank))
        return [(tiles[ranks], Traffic.of(self._team, own_sizes * ranks)) for ranks in served]

    def reply(self, answers: Iterable[Array]) -> SpilledColumn:
        """From each pass's answers by id, one for each point that this rank gave."""
        returned = SpilledColumn(self._team.workspace)
        for transfers, own in zip(self._transfers, answers, strict=True):
            for _, traffic in transfers:
                returned.append(traffic.reversed().carry(own[: traffic.incoming.sum()]))
        as_returned = self._assignment.ravel()
        starts = _starts_of(self._counts.T[as_returned])[np.argsort(as_returned)].T

        def in_order(index: int) -> Array:
            block, following = self._blocks[index], slice(index + 1, index + 2)
            by_tile = _runs_of(returned, starts[index], self._counts[index])
            global_indices = self._sorted_global_indices[block]
            for run in _runs(starts[following], self._counts[following]):
                returned.expect(run)
            by_row = np.empty_like(by_tile)
            by_row[global_indices - np.intp(self._first_global_index + block.start)] = by_tile
            return by_row

        return SpilledColumn.of(self._team.workspace, map(in_order, range(len(self._blocks))))


def _block_points(team: Team, own_points: int, tiles: int, tile_points: int) -> int:
    block_points, workspace = min(tile_points, MOST_BLOCK_POINTS), team.workspace
    table_bytes = team.max(own_points // block_points) * tiles * ENTRY_BYTES
    if not workspace.fits(table_bytes, Share.STRUCTURE):
        # More memory makes larger tiles, so the table shrinks as this power of it.
        shrinking = 2 if block_points == tile_points else 1
        available = workspace.bytes_for(Share.ALL)
        needed = (2 * table_bytes * available**shrinking) ** (1 / (shrinking + 1))
        workspace.require(ceil(needed), f"a table of {tiles:,} partitions")
    return block_points


def _sample_size(team: Team, tiles: int, radius_test: RadiusTest) -> int:
    affordable = team.workspace.rows_for(Share.SIDE, 8 * radius_test.width + 16)
    return max(
        min(tuning.point_sample_per_tile * tiles, affordable),
        tuning.point_least_sample_per_tile * tiles,
    )


def _sample_rows(team: Team, count: int, wanted: int, stride: int, tile_points: int) -> Array:
    """The rows of a sample, from one run of rows in `stride`, so that the rest needn't be read."""
    run = 1 + tile_points // (stride * RUNS_PER_TILE)
    runs, within = np.divmod(sample_positions(team, ceil(count / stride), wanted), run)
    sample_rows = runs * run * stride + within
    return sample_rows[sample_rows < count]


def _starts_of(counts: Array) -> Array:
    """Where each run starts, if runs of these lengths lie end to end, row after row."""
    return offsets_of(counts.ravel())[:-1].reshape(counts.shape)


def _runs(starts: Array, counts: Array) -> Iterator[slice]:
    return map(slice, starts[counts > 0].tolist(), (starts + counts)[counts > 0].tolist())


def _runs_of(spilled: SpilledColumn, starts: Array, counts: Array) -> Array:
    like = spilled[:0]
    return joined([spilled[run] for run in _runs(starts, counts)], like.dtype, *like.shape[1:])
