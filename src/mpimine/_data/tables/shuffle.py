"""Bring the packed rows of each class to one rank, except for classes that would swamp a rank.

A hash of a class's attributes picks its bucket. Buckets cross the ranks in rounds that fit the
cache. Rows that don't fit in memory are first split, by another hash, into partitions that do.

A *singleton* is a class of one packed row, and has no impurity. Where most rows are singletons, the
ranks first exchange only the hashes, and then only the rows whose hash occurs more than once. The
rows of a larger class have equal hashes, so none of them is left out.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.kernels._compress import (
    compress,
    differing_bits,
    narrow_rows,
    widen_rows,
)
from mpimine._data.tables.kernels._packed import buckets_of, recode
from mpimine._data.tables.kernels._repeats import by_bucket, marked_places, may_repeat, to_buckets
from mpimine._data.tables.packed import PackedBlocks, PackedRows
from mpimine._memory.passes import in_passes
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.shuffle import Traffic
from mpimine._mpi.team import Team
from mpimine._native._order import group_order
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, joined, offsets_of
from mpimine._utils.tuning import tuning

BUCKETS_PER_RANK = 64
BUCKETS_PER_PARTITION = 32
PARTITION_SEED = 2
ONLY_COLUMN = np.zeros(1, np.int64)
GROUPING_BYTES = 70  # for each packed row, in the kernels' hash table and lists
MOST_NARROW_SHARE = 2 / 3  # of a row's bytes; a smaller saving doesn't repay the widening
HASHES = 2**32  # `buckets_of` gives whole hashes for so many buckets
SAMPLE_BUCKETS = 2048
SAMPLE_BUCKETS_A_ROW = 16  # so that few singletons share one


def is_heavy(team: Team, rows: Array | int, total_rows: int) -> Array:
    """Whether so many packed rows, out of `total_rows` on all ranks, are too many for one rank."""
    return np.greater(rows, max(total_rows // (2 * team.size), tuning.table_light_rows))


class ClassShuffle:
    """Yields blocks of packed rows that hold whole classes of a mask. Iterate once; collective.

    If `total_rows` is given, the classes that are heavy or too large for memory stay where they
    are. Afterwards their rows are in `heavy`, which is None on all ranks or on none.
    Without `needs_singletons`, any of the singletons may be left out.
    """

    def __init__(
        self,
        team: Team,
        packed: PackedBlocks,
        mask: Array,
        total_rows: int | None = None,
        needs_singletons: bool = True,
    ):
        self._needs_singletons = needs_singletons
        self._team, self._packed, self._mask, self._total_rows = team, packed, mask, total_rows
        self.heavy: PackedBlocks | None = None

    def __iter__(self) -> Iterator[PackedRows]:
        packed = self._packed
        if self._team.max(len(packed)) <= packed.most_held:
            yield from self._in_rounds(packed.whole(), self._total_rows)
            return
        for partition in self._in_partitions():
            yield from self._in_rounds(partition, None)
            del partition  # before the next is loaded

    def _in_rounds(self, packed: PackedRows, total_rows: int | None) -> Iterator[PackedRows]:
        team = self._team
        hashes, rows = buckets_of(packed.table, self._mask, HASHES), team.sum(len(packed))
        if not self._needs_singletons and _are_mostly_single(team, hashes, rows):
            kept = _repeating(team, hashes, rows)
            if kept is not None:
                packed, hashes = packed.take(kept), hashes[kept]
            rows = team.sum(len(packed))
        passes = _passes(team, rows, tuning.table_pass_rows)
        count = team.size * passes * ceil(BUCKETS_PER_RANK / passes)
        to_buckets(hashes, count)
        order, sizes = group_order(hashes, count)
        del hashes
        totals = team.allreduce(sizes)
        if total_rows is not None and (is_held := is_heavy(team, totals, total_rows)).any():
            stays = np.repeat(is_held, sizes)
            held = packed if stays.all() else packed.take(order[stays])
            self.heavy = PackedBlocks(team.workspace, packed.layout, held)
            order = order[~stays]
            sizes[is_held] = totals[is_held] = 0

        if totals.max() > tuning.table_light_rows:
            most_taken = totals.reshape(passes * team.size, -1).sum(axis=1).max()
            self._require_to_fit(int(most_taken), copies=1)
        counts = sizes.reshape(passes, team.size, -1).sum(axis=2)
        yield from _sent_in_passes(team, packed, counts, order)

    def _in_partitions(self) -> Iterator[PackedRows]:
        """This rank's rows, in partitions. All ranks put a class in the same partition."""
        team, blocks, layout = self._team, self._packed, self._packed.layout
        partition_of, count = self._plan_partitions()
        is_staying = self._total_rows is not None
        if is_staying and not count:
            self.heavy = blocks
            return
        partitions, large = (
            SpillPartitions(team.workspace, count),
            PackedBlocks(team.workspace, layout),
        )
        partitions.spill()
        for packed in blocks:
            chosen = buckets_of(packed.table, self._mask, len(partition_of), PARTITION_SEED)
            recode(chosen[:, None], ONLY_COLUMN, ONLY_COLUMN, partition_of)
            order, sizes = group_order(chosen, count + 1)
            *light, held = np.split(order, np.cumsum(sizes[:-1]))
            for partition in np.flatnonzero(sizes[:-1]).tolist():
                partitions.append(
                    compress(packed.take(light[partition]).table), partition=partition
                )
            if len(held):
                large.append(packed.take(held) if is_staying else packed.take(held).merged())
            del packed, chosen, order, light, held

        def rows_of(partition: int) -> PackedRows:
            tables = [blocks.decompressed(data).table for (data,) in partitions.drain(partition)]
            return PackedRows(joined(tables, np.uint64, layout.row_words), layout)

        yield from in_passes(rows_of, count)
        give_back_memory()
        if not (large_rows := team.sum(len(large))):
            return
        if is_staying:
            self.heavy = large
        else:
            self._require_to_fit(large_rows, copies=2)
            yield large.whole()

    def _plan_partitions(self) -> tuple[Array, int]:
        """Each bucket's partition and the number of partitions, judged from a sample.

        A bucket that is too large for memory gets the number after the last partition.
        """
        team, blocks = self._team, self._packed
        count = BUCKETS_PER_PARTITION * ceil(team.sum(len(blocks)) / blocks.block_rows)
        sample, scale = blocks.sample()
        buckets = buckets_of(sample.table, self._mask, count, PARTITION_SEED)
        sizes = (group_order(buckets, count)[1] * scale).astype(np.int64)
        totals = team.allreduce(sizes)
        is_large = totals > blocks.block_rows
        if is_large.any() and not totals[~is_large].any():
            return np.zeros(count, np.uint32), 0
        most_on_a_rank = team.allreduce(np.where(is_large, 0, sizes), MPI.MAX)
        partition_of = np.cumsum(most_on_a_rank) // blocks.block_rows
        partitions = int(partition_of[-1]) + 1
        return np.where(is_large, partitions, partition_of).astype(np.uint32), partitions

    def _require_to_fit(self, rows: int, copies: int) -> None:
        needed = rows * (copies * self._packed.layout.row_bytes + GROUPING_BYTES)
        self._team.workspace.require(
            needed, "the largest class of rows", "--ignore an id", on_others=0
        )


def _passes(team: Team, rows: int, at_once: int) -> int:
    """The passes for all ranks' rows, of which a rank should take in `at_once`."""
    return rows // (max(at_once, tuning.table_least_message_rows * team.size) * team.size) + 1


def _are_mostly_single(team: Team, hashes: Array, rows: int) -> bool:
    """Whether it pays to leave out the singletons, judged from the lowest hashes. Collective."""
    if rows <= tuning.table_least_hashed_rows * team.size:
        return False
    width = max(HASHES // (SAMPLE_BUCKETS_A_ROW * rows), 1)  # of a bucket, in hashes
    sampled = min(SAMPLE_BUCKETS * width, HASHES - 1)
    own = np.bincount(hashes[hashes < sampled] // width, minlength=SAMPLE_BUCKETS)
    singletons = np.count_nonzero(team.allreduce(own.clip(max=2).astype(np.int32)) == 1)
    return bool(singletons >= tuning.table_least_single_share * rows * sampled / HASHES)


def _repeating(team: Team, hashes: Array, rows: int) -> Array | None:
    """The places of the hashes that may occur more than once among all ranks' `rows`. Collective.

    It is None if one hash is so frequent that it would swamp a rank, or if most of this rank's
    repeat, so that a copy of their rows would take too much memory.
    """
    count = _passes(team, rows, tuning.table_pass_hashes) * team.size
    grouped, sizes = by_bucket(hashes, count)
    if team.allreduce(sizes).max() > 2 * rows // count + tuning.table_pass_hashes:
        return None
    counts = sizes.reshape(-1, team.size)
    marks, bounds = np.empty(len(hashes), np.uint8), offsets_of(counts.sum(axis=1))
    for traffic, start, stop in zip(
        Traffic.of_each(team, counts), bounds, bounds[1:], strict=False
    ):
        arrived = traffic.carry(grouped[start:stop])
        traffic.reversed().carry(may_repeat(arrived), out=marks[start:stop])
    del grouped
    return (
        None if np.count_nonzero(marks) > len(marks) // 2 else marked_places(hashes, sizes, marks)
    )


def _sent_in_passes(
    team: Team, packed: PackedRows, counts: Array, order: Array
) -> Iterator[PackedRows]:
    """In pass p, send the next `counts[p, r]` rows of `order` to each rank r. Collective.

    A short key, a weight of 1 and a row's number leave most bytes of their words unused, so the
    rows cross the ranks as narrow rows.
    """
    layout, passes = packed.layout, progress.over(range(len(counts)))
    orders = np.split(order, offsets_of(counts.sum(axis=1))[1:-1])
    usual = np.zeros(layout.row_words, np.uint64)
    usual[layout.key_words] = 1
    sizes = _narrow_sizes(team, packed, usual)
    traffics = Traffic.of_each(team, counts)

    def sent(traffic: Traffic, chosen: Array) -> Array:
        if sizes is None:
            return traffic.carry(packed.table, chosen)
        return widen_rows(traffic.carry(narrow_rows(packed.table, chosen, sizes)), sizes, usual)

    yield from (PackedRows.arrived(sent(traffics[p], orders[p]), layout) for p in passes)


def _narrow_sizes(team: Team, packed: PackedRows, usual: Array) -> Array | None:
    """The bytes that each word of a row needs, or None if narrowing doesn't pay. Collective."""
    if team.size < tuning.table_least_narrowing_ranks:
        return None
    differing = team.allreduce(differing_bits(packed.table, usual), MPI.BOR)
    sizes = np.array([ceil(bits.bit_length() / 8) for bits in differing.tolist()], np.int64)
    return sizes if 0 < sizes.sum() <= MOST_NARROW_SHARE * packed.layout.row_bytes else None
