"""Estimates of a search's time and memory. A wrong estimate never changes the answer.

`deal_items` balances the ranks, `expected_itemsets` helps to choose the method, and `Footprint`
splits the prefix method into passes that fit in memory.
"""

import heapq

import numpy as np

from mpimine._memory.workspace import Share
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, ranges
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import RecodedBaskets
from mpimine.itemsets.algorithm.search import Query
from mpimine.itemsets.kernels._baskets import add_projected_words
from mpimine.itemsets.kernels._plan import count_within_budget

HEAD_ITEMS = 96  # the most frequent items, which are weighed one by one
SAMPLE_BASKETS = 10_000
STEPS = 256  # into which the fall from an item's count to the threshold is cut, on a log scale

DENSE = 1 / 16  # the share of the items in a basket from which the miner needs no lists

STREAM_BYTES = 8  # for a word: two copies as it arrives, and then one beside the root's columns
LIST_BYTES = 8  # for an occurrence in the root's lists
# Below the root, for one item's baskets:
DELIVERED_BYTES = 16  # for a word, as lists
COLUMN_BYTES = 0.5  # for a basket and an item, as columns
MASK_BYTES = 32  # for a basket, as masks
MASKS_FROM = 8  # items


def deal_items(counts: Array, ranks: int) -> Array:
    """A rank for each item, so that all ranks have about as much to read."""
    # Each basket of an item is read up to that item.
    reads = counts * (4 + np.cumsum(counts) / counts.max(initial=1))
    # The rarer items are many and alike, so they are dealt back and forth.
    turns = np.arange(len(counts)) % (2 * ranks)
    owners = np.minimum(turns, 2 * ranks - 1 - turns)
    tail_reads = np.bincount(owners[HEAD_ITEMS:], reads[HEAD_ITEMS:], ranks)
    loads = sorted(zip(tail_reads.tolist(), range(ranks), strict=True))
    for item in np.argsort(-reads[:HEAD_ITEMS], kind="stable"):
        load, lightest = loads[0]
        owners[item] = lightest
        heapq.heapreplace(loads, (load + float(reads[item]), lightest))
    return owners


def expected_itemsets(team: Team, recoded: RecodedBaskets, min_count: int) -> float:
    """A guess at the number of frequent itemsets among the first `HEAD_ITEMS` items. Collective.

    The other items are taken to be independent within the baskets of an itemset's rarest item.
    Adding an item then multiplies the count by a fixed share, which is a fixed cost on a log scale.
    """
    pairs = _pair_counts(team, recoded)
    singles = np.maximum(np.diagonal(pairs), min_count + 1)[:, None]
    step = np.log(singles / min_count) / STEPS
    costs = np.rint(np.log(singles / np.maximum(pairs, 0.5)) / step).clip(0, STEPS + 1)
    costs[pairs >= singles] = -1  # an item that is in all of another's baskets needs no search
    return count_within_budget(costs.astype(np.int64), STEPS)


def _pair_counts(team: Team, recoded: RecodedBaskets) -> Array:
    """How many baskets hold each pair of the head items, by a sample."""
    head = min(len(recoded.names), HEAD_ITEMS)
    stride = 1 + team.sum(recoded.streams.baskets) // SAMPLE_BASKETS
    pairs = np.zeros((head, head), np.int64)
    for stream, bounds in recoded.streams:
        starts = bounds[:-1:stride]
        lengths = (bounds[1::stride] - starts).clip(max=head)
        items = stream[ranges(starts, lengths)]
        holds = np.zeros((len(lengths), head + 1), np.float32)  # the last takes the other items
        holds[np.repeat(np.arange(len(lengths)), lengths), items.clip(max=head)] = 1
        pairs += (holds.T @ holds)[:head, :head].astype(np.int64)
    return team.allreduce(pairs) * stride


class Footprint:
    """The bytes that the prefix method needs to mine each item's task. Making one is collective.

    An item needs its baskets from all ranks as a stream, their occurrence lists at the root, and
    the memory of the search below the root. Items that are mined together share their streams,
    and take turns at the memory of the search.
    """

    def __init__(self, team: Team, recoded: RecodedBaskets, query: Query) -> None:
        item_count = len(recoded.names)
        is_whole = query.target != "frequent"
        words = np.zeros(item_count, np.int64)
        for block in recoded.streams:
            add_projected_words(*block, is_whole, words)
        words = team.allreduce(words)
        all_words = team.sum(recoded.streams.words)
        self.counts = np.minimum(recoded.counts, words // 2)  # fewer after `RecodedBaskets.holding`
        is_dense = self.counts.sum() >= DENSE * item_count * team.sum(recoded.streams.baskets)
        live = np.full(item_count, item_count) if is_whole else np.arange(item_count)
        as_columns = self.counts * (live * COLUMN_BYTES + (live >= MASKS_FROM) * MASK_BYTES)

        self._ranks = team.size
        self._mining_bytes = team.workspace.bytes_for(Share.STRUCTURE)
        self._all_streams = STREAM_BYTES * all_words
        self._streams = STREAM_BYTES * words
        self._lists = self.counts * (0 if is_dense else LIST_BYTES)
        self._searches = np.minimum(DELIVERED_BYTES * words, as_columns)

    def each(self) -> Array:
        """The bytes for each item, if it is mined alone."""
        return self._streams + self._lists + self._searches

    def too_large(self) -> Array:
        """The items whose baskets don't fit even alone."""
        return np.flatnonzero(self.each() > self._mining_bytes)

    def busiest(self, scale: float = 1) -> float:
        """The bytes for the fullest rank, with one pass and `scale` times the baskets."""
        return scale * float(self._by_owner(deal_items(self.counts, self._ranks)).max())

    def allows_sharing(self, wanted: Array) -> bool:
        """Whether every rank may hold the baskets of all `wanted` items.

        They must fit, and be either few or hardly more than a rank's even share of all baskets.
        """
        even_streams = min(self._streams.sum() / self._ranks, self._all_streams)
        even_share = even_streams + self._lists.sum() / self._ranks
        root = min(self._streams[wanted].sum(), self._all_streams) + self._lists[wanted].sum()
        fits = root + self._searches[wanted].max(initial=0) <= self._mining_bytes
        return bool(fits and root <= max(tuning.itemset_shared_bytes, 1.25 * even_share))

    def assignments(self, first: int) -> Array:
        """Where each item from `first` on is mined: its pass times the ranks, plus its rank.

        The items before have -1. If one pass won't do, each assignment takes as many consecutive
        items as fit, since consecutive items have similar baskets.
        """
        assignments = np.full(len(self.counts), -1)
        assignments[first:] = deal_items(self.counts[first:], self._ranks)
        if self._by_owner(assignments).max() <= self._mining_bytes:
            return assignments
        assignment = 0
        while first < len(assignments):
            streams = np.cumsum(self._streams[first:]).clip(max=self._all_streams)
            searches = np.maximum.accumulate(self._searches[first:])
            needs = streams + np.cumsum(self._lists[first:]) + searches
            stop = first + max(1, int(np.searchsorted(needs, self._mining_bytes, "right")))
            assignments[first:stop] = assignment
            first, assignment = stop, assignment + 1
        return assignments

    def _by_owner(self, owners: Array) -> Array:
        def summed(sizes: Array) -> Array:
            return np.bincount(owners + 1, sizes, self._ranks + 1)[1:]

        streams = summed(self._streams).clip(max=self._all_streams)
        return streams + summed(self._lists) + self._searches[owners >= 0].max(initial=0)
