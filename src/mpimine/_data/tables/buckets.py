"""Bring each class's cells onto one rank, but hold back the classes that would swamp a rank.

A hash of the class's attributes picks its bucket. Buckets cross the ranks in rounds that fit the
cache. Cells that don't fit in memory are first dealt, by another hash, into partitions that do.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.cells import Cells
from mpimine._data.tables.kernels._cells import buckets_of, recode
from mpimine._data.tables.kernels._squeeze import squeeze
from mpimine._memory.passes import in_passes
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._native._order import group_order
from mpimine._utils.arrays import Array, joined, offsets_of
from mpimine._utils.tuning import tuning

BUCKETS_PER_RANK = 64
BUCKETS_PER_PARTITION = 32
PARTITION_SEED = 2
ONLY_COLUMN = np.zeros(1, np.int64)
GROUPING_BYTES = 70  # for each cell, in the kernels' hash table and lists


def is_heavy(team: Team, cells: Array | int, all_cells: int) -> Array:
    """Whether so many of all the cells are too many for one rank."""
    return np.greater(cells, max(all_cells // (2 * team.size), tuning.table_light_cells))


class Gathering:
    """The classes of a mask, each whole on one rank. Going through it, once, is collective.

    With `all_cells`, the classes that are heavy among so many, or too large for memory, stay where
    they are. Afterwards they are in `heavy`, on all ranks or on none.
    """

    def __init__(self, team: Team, cells: CellBlocks, mask: Array, all_cells: int | None = None):
        self._team, self._cells, self._mask, self._all_cells = team, cells, mask, all_cells
        self.heavy: CellBlocks | None = None

    def __iter__(self) -> Iterator[Cells]:
        cells = self._cells
        if self._team.max(len(cells)) <= cells.most_held:
            yield from self._in_rounds(cells.whole(), self._all_cells)
            return
        for partition in self._in_partitions():
            yield from self._in_rounds(partition, None)
            del partition  # before the next is loaded

    def _in_rounds(self, cells: Cells, all_cells: int | None) -> Iterator[Cells]:
        team = self._team
        pass_cells = (
            max(tuning.table_pass_cells, tuning.table_least_message_cells * team.size) * team.size
        )
        passes = team.sum(len(cells)) // pass_cells + 1
        count = team.size * passes * ceil(BUCKETS_PER_RANK / passes)
        order, sizes = group_order(buckets_of(cells.table, self._mask, count), count)
        totals = team.allreduce(sizes)
        if all_cells is not None and (is_held := is_heavy(team, totals, all_cells)).any():
            stays = np.repeat(is_held, sizes)
            held = cells if stays.all() else cells.take(order[stays])
            self.heavy = CellBlocks(team.workspace, cells.layout, held)
            order = order[~stays]
            sizes[is_held] = totals[is_held] = 0

        if totals.max() > tuning.table_light_cells:
            most_taken = totals.reshape(passes * team.size, -1).sum(axis=1).max()
            self._require_to_fit(int(most_taken), copies=1)
        counts = sizes.reshape(passes, team.size, -1).sum(axis=2)
        starts = offsets_of(counts.sum(axis=1))
        for pass_number, outgoing in enumerate(counts):
            yield cells.sent(team, outgoing, order[starts[pass_number] :])

    def _in_partitions(self) -> Iterator[Cells]:
        """This rank's cells, in partitions of whole classes. Ranks agree on each one's classes."""
        team, blocks, layout = self._team, self._cells, self._cells.layout
        partition_of, count = self._plan_partitions()
        is_staying = self._all_cells is not None
        if is_staying and not count:
            self.heavy = blocks
            return
        partitions, large = (
            SpillPartitions(team.workspace, count),
            CellBlocks(team.workspace, layout),
        )
        partitions.spill()
        for cells in blocks:
            chosen = buckets_of(cells.table, self._mask, len(partition_of), PARTITION_SEED)
            recode(chosen[:, None], ONLY_COLUMN, ONLY_COLUMN, partition_of)
            order, sizes = group_order(chosen, count + 1)
            *light, held = np.split(order, np.cumsum(sizes[:-1]))
            for partition in np.flatnonzero(sizes[:-1]).tolist():
                partitions.append(squeeze(cells.take(light[partition]).table), partition=partition)
            if len(held):
                large.append(cells.take(held) if is_staying else cells.take(held).merged())
            del cells, chosen, order, light, held

        def cells_of(partition: int) -> Cells:
            tables = [blocks.unsqueezed(data).table for (data,) in partitions.drain(partition)]
            return Cells(joined(tables, np.uint64, layout.cell_words), layout)

        yield from in_passes(cells_of, count)
        give_back_memory()
        if not (large_cells := team.sum(len(large))):
            return
        if is_staying:
            self.heavy = large
        else:
            self._require_to_fit(large_cells, copies=2)
            yield large.whole()

    def _plan_partitions(self) -> tuple[Array, int]:
        """From a sample: each bucket's partition, and their count, which marks a large bucket."""
        team, blocks = self._team, self._cells
        count = BUCKETS_PER_PARTITION * ceil(team.sum(len(blocks)) / blocks.block_cells)
        sample, scale = blocks.sample()
        buckets = buckets_of(sample.table, self._mask, count, PARTITION_SEED)
        sizes = (group_order(buckets, count)[1] * scale).astype(np.int64)
        totals = team.allreduce(sizes)
        is_large = totals > blocks.block_cells
        if is_large.any() and not totals[~is_large].any():
            return np.zeros(count, np.uint32), 0
        most_on_a_rank = team.allreduce(np.where(is_large, 0, sizes), MPI.MAX)
        partition_of = np.cumsum(most_on_a_rank) // blocks.block_cells
        partitions = int(partition_of[-1]) + 1
        return np.where(is_large, partitions, partition_of).astype(np.uint32), partitions

    def _require_to_fit(self, cells: int, copies: int) -> None:
        needed = cells * (copies * self._cells.layout.cell_bytes + GROUPING_BYTES)
        self._team.workspace.require(needed, "the largest class of rows", "--ignore an id")
