"""One rank's run of the itemsets, as the records of a trie.

A *record* is (depth, item, count), and `_trie.pyx` has an example. A *run* is a stretch of
consecutive records. A *path* is the items from the trie's root down to a record.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, joined
from mpimine.itemsets.kernels._trie import (
    SPARE_ITEMS,
    compress,
    expand,
    measure,
    most_frequent,
    path_to,
)

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

DEPTH, ITEM, COUNT = range(3)  # the columns of `records`
NO_RECORDS = np.empty((0, 3), np.uint32)
RECORD_WORDS = 3
RECORD_BYTES = 12
# The most that `Trie.blocks` writes out at once:
BLOCK_SETS = 1 << 16
BLOCK_ITEMS = 1 << 20


class SpelledSets(NamedTuple):
    """Itemset i is `items[offsets[i]:offsets[i + 1]]`, and lies in `counts[i]` baskets."""

    offsets: Array
    items: Array
    counts: Array


class Trie:
    """This rank's run of a trie. The runs of all ranks, end to end, are the whole.

    Making one is collective. `by_length[n]` is the number of itemsets of n items on all ranks, and
    `own_by_length[n]` is their number in this run. `start_path` is the path of the record before
    this run, which the run's first records continue.
    """

    def __init__(self, team: Team, records: Array | SpillPartitions) -> None:
        self._records = records
        self.own_by_length = np.zeros(1, np.int64)
        last_items = np.zeros(0, np.int64)
        for block in self.record_blocks():
            by_length, ending = measure(block)
            self.own_by_length = _summed([self.own_by_length, by_length])
            last_items = _continued(last_items, ending)
        lengths, endings = zip(*team.allgather((self.own_by_length, last_items)), strict=True)
        self.by_length = _summed(lengths)
        no_path = np.zeros(len(self.by_length), np.int64)
        self.start_path = reduce(_continued, endings[: team.rank], no_path)

    def count_as_share(self, by_length: Array) -> None:
        """Take the totals of the whole trie, for one rank's run that comes from a pickle."""
        self.by_length, self.start_path = by_length, np.zeros(len(by_length), np.int64)

    @property
    def records(self) -> Array:
        """This rank's records as one array, which stays in memory from then on."""
        if isinstance(self._records, SpillPartitions):
            self._records = self._records.whole(NO_RECORDS)
        return self._records

    def record_blocks(self) -> Iterator[Array]:
        """This rank's records a block at a time, from memory or from scratch."""
        if isinstance(self._records, SpillPartitions):
            return (records for (records,) in self._records.blocks())
        return iter([self._records])

    @property
    def total(self) -> int:
        """The itemsets on all ranks."""
        return int(self.by_length.sum())

    @property
    def own_items(self) -> int:
        """The summed length of this rank's itemsets."""
        return int(self.own_by_length @ np.arange(len(self.own_by_length)))

    def counts(self) -> Array:
        """The count of each of this rank's itemsets."""
        counts = [block[:, COUNT][block[:, COUNT] > 0] for block in self.record_blocks()]
        return counts[0] if len(counts) == 1 else joined(counts, np.uint32)

    def blocks(self, dtype: "DTypeLike" = np.uint32) -> Iterator[SpelledSets]:
        """This rank's itemsets in full, in at least one block. Each block overwrites the last."""
        path = np.append(self.start_path, np.zeros(SPARE_ITEMS)).astype(dtype)
        items = np.empty(min(BLOCK_ITEMS, self.own_items) + len(path), dtype)
        counts = np.empty(min(BLOCK_SETS, self.own_by_length.sum()), np.int64)
        offsets = np.zeros(len(counts) + 1, np.int64)
        if not len(counts):
            yield SpelledSets(offsets, items[:0], counts)
        with progress.counting(self.own_by_length.sum()) as work:
            for left in self.record_blocks():
                while len(left):
                    read, found = expand(left, path, items, offsets[1:], counts)
                    if found:
                        bounds = offsets[: found + 1]
                        yield SpelledSets(bounds, items[: bounds[-1]], counts[:found])
                    work.advance(found)
                    left = left[read:]

    def top(self, count: int) -> list[tuple[int, list[int]]]:
        """The count and items of this rank's most frequent itemsets, earliest first among equals.

        Single items are left out, unless there is nothing else.
        """
        shortest = 2 if self.by_length[2:].any() else 1
        best: list[tuple[int, list[int]]] = []
        start_path, earlier = self.start_path, NO_RECORDS
        for records in self.record_blocks():
            start_path = _continued(start_path, measure(earlier)[1])
            for row in most_frequent(records, shortest, count):
                best.append((int(records[row, COUNT]), path_to(records, row, start_path)))
            best = sorted(best, key=lambda found: -found[0])[:count]
            earlier = records
        return best


def _summed(arrays: Sequence[Array]) -> Array:
    """The sum of arrays that may differ in length."""
    total = np.zeros(max(map(len, arrays)), np.int64)
    for array in arrays:
        total[: len(array)] += array
    return total


def _continued(path: Array, last_items: Array) -> Array:
    """A path after more records, whose last item at each depth is given, or -1."""
    after = np.append(path, last_items[len(path) :])
    np.copyto(after[: len(last_items)], last_items, where=last_items >= 0)
    return after


def records_of(block: SpelledSets) -> Array:
    """The records, of shape (records, 3), of itemsets that are in the trie's order."""
    is_unsigned = block.items.dtype in (np.uint8, np.uint16, np.uint32)
    return compress(
        np.ascontiguousarray(block.offsets, np.int64),
        np.ascontiguousarray(block.items, None if is_unsigned else np.uint32),
        np.ascontiguousarray(block.counts, np.int64),
    )
