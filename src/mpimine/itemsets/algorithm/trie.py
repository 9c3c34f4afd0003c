"""One rank's run of the itemsets, in the trie form that `_trie.pyx` describes."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined, offsets_of, ranges
from mpimine.itemsets.kernels._trie import SPARE_ITEMS, expand, measure, most_frequent, path_to

DEPTH, ITEM, COUNT = range(3)  # the columns of `records`
NO_RECORDS = np.empty((0, 3), np.uint32)
BLOCK_SETS = 1 << 16
BLOCK_ITEMS = 1 << 20


class SpelledSets(NamedTuple):
    """Itemset i is `items[offsets[i]:offsets[i + 1]]`, and lies in `counts[i]` baskets."""

    offsets: Array
    items: Array
    counts: Array


class Trie:
    """This rank's run of a trie. The runs of all ranks, end to end, are the whole.

    Making one is collective. `by_length` has the number of itemsets of each length from 0, over
    all ranks, and `own_by_length` in this run. `lead` is the path at which this run starts.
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
        self.lead = reduce(_continued, endings[: team.rank], no_path)

    def count_as_share(self, by_length: Array) -> None:
        """Let a run that was made alone be a share of a trie with so many of each length."""
        self.by_length, self.lead = by_length, np.zeros(len(by_length), np.int64)

    @property
    def records(self) -> Array:
        """This rank's records as one array, which stays in memory from then on."""
        if isinstance(self._records, SpillPartitions):
            self._records = self._records.whole(NO_RECORDS)
        return self._records

    def record_blocks(self) -> Iterator[Array]:
        """The same records a block at a time, wherever they wait."""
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

    def blocks(self, dtype: Any = np.uint32) -> Iterator[SpelledSets]:
        """The itemsets spelled out, in at least one block. Each block overwrites the one before."""
        path = np.append(self.lead, np.zeros(SPARE_ITEMS)).astype(dtype)
        items = np.empty(min(BLOCK_ITEMS, self.own_items) + len(path), dtype)
        counts = np.empty(min(BLOCK_SETS, self.own_by_length.sum()), np.int64)
        offsets = np.zeros(len(counts) + 1, np.int64)
        if not len(counts):
            yield SpelledSets(offsets, items[:0], counts)
        for left in self.record_blocks():
            while len(left):
                read, found = expand(left, path, items, offsets[1:], counts)
                if found:
                    yield SpelledSets(offsets[: found + 1], items[: offsets[found]], counts[:found])
                left = left[read:]

    def top(self, count: int) -> list[tuple[int, list[int]]]:
        """The count and items of this rank's most frequent itemsets, earliest first among equals.

        Single items are left out, unless there is nothing else.
        """
        shortest = 2 if self.by_length[2:].any() else 1
        best: list[tuple[int, list[int]]] = []
        lead, earlier = self.lead, NO_RECORDS
        for records in self.record_blocks():
            lead = _continued(lead, measure(earlier)[1])
            for row in most_frequent(records, shortest, count):
                best.append((int(records[row, COUNT]), path_to(records, row, lead)))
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
    """Spelled-out itemsets as records again."""
    # First a record for every item of every itemset.
    lengths = np.diff(block.offsets)
    records = np.zeros((len(block.items), 3), np.uint32)
    records[:, DEPTH] = ranges(np.ones_like(lengths), lengths)
    records[:, ITEM] = block.items
    records[block.offsets[1:] - 1, COUNT] = block.counts
    # An itemset needs its records only from where it parts from the one before, or else its last.
    length_before = np.repeat(np.append(0, lengths)[:-1], lengths)
    item_before = block.items[np.arange(len(records)) - length_before]
    parts = (records[:, DEPTH] > length_before) | (block.items != item_before)
    partings = offsets_of(parts | (records[:, COUNT] > 0))
    partings_at_start = np.repeat(partings[block.offsets[:-1]], lengths)
    return records[partings[1:] > partings_at_start]
