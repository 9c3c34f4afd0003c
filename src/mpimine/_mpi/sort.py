"""Sort rows over all ranks, by a sample sort.

A sample of the keys gives *splitters*, which cut the sorted whole into equal pieces, a few for each
rank. A rank deals its rows into partitions by the pass of their piece. In each pass every rank
receives one piece and sorts it. A piece is small, so it suits the cache and any budget. Equal rows
keep their order, so the whole doesn't depend on the rank count, and they don't pile up in one
piece.
"""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np

from mpimine._memory.blocks import joined_blocks
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi._splitters import splitters_before
from mpimine._mpi.shuffle import Route
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._native._order import pick_rows
from mpimine._native.keys import bytes_of
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, DType, joined, spans
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

MOST_SAMPLES = 1 << 17
MOST_PASSES = 128  # unless the budget needs more, since each block is cut into so many parts
PART_ROWS = 2048
NOTE_BYTES = 400  # that say where a part is
COPIES = 4  # of a piece while it is sorted, or of a block while it is dealt, with their indexes
MOST_OWN_ROWS = 2**32
SIGN = np.uint64(1 << 63)


class SampleSort:
    """Empties a partition of structured rows, and sorts them by fields, lowest first. Collective.

    The keys are numbers, and no NaN. Rank 0 gets the first rows, rank 1 the next, and so on, in
    about equal shares. This rank's start at `first_place`.
    """

    def __init__(self, team: Team, rows: SpillPartitions, dtype: DType, by: Sequence[str]) -> None:
        self._team, self._dtype, self._by = team, dtype, by
        self._opaque = np.dtype((np.void, dtype.itemsize))  # NumPy copies fields one at a time
        starts = team.offsets(int(rows.rows[0]))
        most = int(np.diff(starts).max())
        passes, self._block_rows = _plan(team.workspace, most, dtype.itemsize)
        self._partitions = SpillPartitions(team.workspace, passes)
        self._rank_type = np.min_scalar_type(team.size)
        splitters = self._splitters(rows, int(starts[team.rank]))
        bound_for = self._deal(rows, int(starts[team.rank]), splitters)
        self.first_place = int(team.allreduce(bound_for)[: team.rank].sum())

    def pieces(self) -> Iterator[Array]:
        """This rank's rows in order, once, in as many pieces as every rank has. Collective."""
        empty = np.empty(0, self._opaque), np.empty(0, self._rank_type)
        for pass_number in progress.over(range(len(self._partitions))):
            rows, ranks = self._partitions.take(*empty, partition=pass_number)
            if self._team.size > 1:
                rows = Route(self._team, ranks).send(rows)
            rows = rows.view(self._dtype)
            rows = _taken(rows, stable_order([rows[name] for name in self._by]))
            yield rows

    def _keys(self, rows: Array, places: Array) -> Array:
        """A line of bits for each key. A row's place among all rows serves as the last."""
        keys = np.empty((len(self._by) + 1, len(rows)), np.uint64)
        for line, name in enumerate(self._by):
            keys[line] = _ordered_bits(rows.view(self._dtype)[name])
        keys[-1] = places
        return keys

    def _splitters(self, rows: SpillPartitions, first_place: int) -> Array:
        """The keys of the last row of each piece but the last."""
        team, pieces = self._team, self._team.size * len(self._partitions)
        wanted = min(tuning.sort_samples_per_rank * team.size, MOST_SAMPLES)
        wanted = max(wanted, tuning.sort_least_samples_per_piece * pieces)
        picks = sample_positions(team, int(rows.rows[0]), wanted)
        picked, start = [], 0
        for (block,) in rows.blocks():
            low, high = np.searchsorted(picks, [start, start + len(block)])
            picked.append(block.take(picks[low:high] - start).view(self._opaque))
            start += len(block)
        own = self._keys(joined(picked, self._opaque), first_place + picks)
        sample = np.concatenate(team.allgather(own), axis=1)
        order = stable_order(list(sample[:-1]))  # the places rise already
        ends = np.arange(1, pieces) * len(order) // pieces
        return sample.take(order[ends], axis=1) if len(order) else sample

    def _deal(self, rows: SpillPartitions, place: int, splitters: Array) -> Array:
        """Put each row in its pass's partition, beside its rank. Returns the rows by rank."""
        team, passes = self._team, len(self._partitions)
        rank_of, pass_of = np.divmod(np.arange(team.size * passes, dtype=np.uint32), passes)
        rank_of = rank_of.astype(self._rank_type)
        sizes = np.zeros(team.size * passes, np.int64)
        blocks = ((block.view(self._opaque),) for (block,) in rows.drain())
        for (block,) in joined_blocks(blocks, self._block_rows):
            pieces = np.empty(len(block), np.intp)
            for span in spans(0, len(block), tuning.sort_cached_rows // 8):
                keys = self._keys(block[span], np.arange(place + span.start, place + span.stop))
                pieces[span] = splitters_before(keys, splitters)
            self._partitions.deal(pass_of.take(pieces), block, rank_of.take(pieces))
            sizes += np.bincount(pieces, minlength=len(sizes))
            place += len(block)
        return sizes.reshape(team.size, passes).sum(axis=1)


def _plan(workspace: Workspace, rows: int, row_bytes: int) -> tuple[int, int]:
    """For a rank with this many rows: the passes, and the rows to deal at a time."""
    fitting = workspace.rows_for(Share.STRUCTURE, COPIES * row_bytes)
    passes = max(min(ceil(rows / tuning.sort_piece_rows), MOST_PASSES), ceil(rows / fitting), 1)
    block_rows = min(max(passes * PART_ROWS, tuning.sort_cached_rows), fitting)
    notes = ceil(rows / block_rows) * passes * NOTE_BYTES
    workspace.require(notes, f"the plan to sort {rows:,} rows on a rank", share=Share.WAITING)
    return passes, block_rows


def stable_order(keys: Sequence[Array]) -> Array:
    """The order that sorts this rank's rows by the first key, then by the second, and so on.

    NumPy sorts plain integers many times faster than it finds a stable order. So each round packs
    some bits of a key above the row's present place and sorts those, least significant bits first.
    Only the bits in which a key varies need a round.
    """
    rows = len(keys[0])
    if rows > MOST_OWN_ROWS:
        raise UserError(f"a rank can sort at most {MOST_OWN_ROWS:,} rows; use more ranks")
    order = np.arange(rows, dtype=np.uint32)
    if rows < 2:
        return order
    packed = np.empty(rows, np.uint64)
    place_bits = (rows - 1).bit_length()
    place_mask = np.uint32((1 << place_bits) - 1)
    for key in map(np.ascontiguousarray, reversed(keys)):
        least, greatest = _ordered_bits(np.array([key.min(), key.max()]))
        for shift in range(0, int(greatest - least).bit_length(), 64 - place_bits):
            for span in spans(0, rows, tuning.sort_cached_rows):
                bits = _ordered_bits(_taken(key, order[span]))
                bits -= least
                bits >>= np.uint64(shift)
                bits <<= np.uint64(place_bits)
                np.add(bits, np.arange(span.start, span.stop, dtype=np.uint64), out=packed[span])
            packed.sort()
            for span in spans(0, rows, tuning.sort_cached_rows):
                packed[span] = _taken(order, packed[span].astype(np.uint32) & place_mask)
            order[:] = packed
    return order


def places_among_equals(values: Array) -> Array:
    """For each of this rank's values, how many equal ones come before it."""
    order = stable_order([values])
    ordered, positions = values[order], np.arange(len(values))
    is_first = np.append(True, ordered[1:] != ordered[:-1])[: len(values)]
    places = np.empty(len(values), np.int64)
    places[order] = positions - np.maximum.accumulate(np.where(is_first, positions, 0))
    return places


def _ordered_bits(values: Array) -> Array:
    """New unsigned 64-bit integers that compare as the values do."""
    if values.dtype.kind in "bu":
        return values.astype(np.uint64)
    if values.dtype.kind == "i":
        return values.astype(np.int64).view(np.uint64) ^ SIGN
    bits = np.add(values, 0.0, dtype=np.float64).view(np.int64)  # the sum turns -0.0 into 0.0
    ones_if_negative = (bits >> 63).view(np.uint64)
    return bits.view(np.uint64) ^ (ones_if_negative | SIGN)


def _taken(column: Array, order: Array) -> Array:
    """`column[order]`, but quicker where the column doesn't fit the cache."""
    taken = np.empty((len(order), *column.shape[1:]), column.dtype)
    pick_rows(bytes_of(column), order, column[:1].nbytes, bytes_of(taken))
    return taken
