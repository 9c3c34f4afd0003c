"""Find the highest count that keeps K itemsets, by searches that stop once they have enough."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from math import isqrt
from typing import NamedTuple

import numpy as np

from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, pieces_of
from mpimine._utils.errors import UserError
from mpimine.itemsets.algorithm.baskets import END, ItemCounts, keep_frequent
from mpimine.itemsets.algorithm.methods import by_prefix_if_possible
from mpimine.itemsets.algorithm.search import LimitPassed, Query
from mpimine.itemsets.algorithm.trie import COUNT, Trie

MOST_CLOSED_SETS = 300_000  # behind a top-k of maximal sets
CLOSED_SET_BYTES = 200  # as Python holds one
CLOSED_ITEM_BYTES = 50
COUNT_BYTES = 24  # for each of the K highest counts, while two lists of them are merged
NOT_TOP_K = "give --min-count in place of --top-k"


class ClosedSet(NamedTuple):
    """A closed set, and how many baskets hold it. Sorting puts the most frequent last."""

    baskets: int
    items: list[int]


def count_for_top(team: Team, counted: ItemCounts, query: Query, k: int) -> int | None:
    """The highest count at which `query` has `k` itemsets, or None if none has. Collective."""
    if query.target == "maximal":
        return _count_for_maximal(team, counted, query, k)
    return _bisect(team, counted, query, k)


def _search(team: Team, counted: ItemCounts, query: Query) -> Trie:
    recoded = keep_frequent(team, counted, query.min_count)
    return Trie(team, by_prefix_if_possible(team, recoded, query).records)


def _bisect(team: Team, counted: ItemCounts, query: Query, k: int) -> int | None:
    enough = 0  # the highest count that is known to keep k itemsets
    too_high = int(counted.counts.max(initial=0)) + 1
    if query.target == "frequent" and query.min_length == 1 and k <= len(counted.counts):
        enough = int(np.sort(counted.counts)[-k])
    while too_high - enough > 1:
        # From above, because a search at a low count may be slow to start.
        probe = max(isqrt(enough * too_high), too_high // 4, enough + 1)
        try:
            trie = _search(team, counted, replace(query, min_count=probe, limit=4 * k + 10_000))
        except LimitPassed:
            enough = probe
            continue
        highest = _highest_counts(team, trie, k)
        if len(highest) == k:
            return int(highest[0])
        too_high = probe
    return enough or None


def _highest_counts(team: Team, trie: Trie, k: int) -> Array:
    """The `k` highest counts on all ranks, ascending, or as many as there are."""

    def highest(*counts: Array) -> Array:
        return np.sort(np.concatenate(counts))[-k:]

    needed = min(k, trie.total) * COUNT_BYTES
    team.workspace.require(needed, f"the search for the top {k:,}", NOT_TOP_K, Share.STRUCTURE)
    own = np.empty(0, np.uint32)
    for records in trie.record_blocks():
        own = highest(own, records[records[:, COUNT] > 0, COUNT])
    return fold(team, own, highest)


def _count_for_maximal(team: Team, counted: ItemCounts, query: Query, k: int) -> int | None:
    """`count_for_top` for maximal sets, which come and go as the count falls, so bisection fails.

    But each is a closed set. So take ever more of the most frequent closed sets, until enough of
    them are maximal at one count.
    """
    closed = Query(1, "closed", 1, END, MOST_CLOSED_SETS)
    wanted = k
    while True:
        floor = _bisect(team, counted, closed, wanted) or 1
        try:
            sets = _closed_sets(team, counted, replace(closed, min_count=floor))
        except LimitPassed:
            raise UserError(
                f"--top-k with --target maximal examines at most {MOST_CLOSED_SETS:,} closed sets, "
                f"and {k:,} maximal ones need more; lower --top-k, or give --min-count in its place"
            ) from None
        count = team.on_root(partial(_highest_with_enough, sets, query, k))
        if count or floor == 1:
            return count
        wanted = 2 * len(sets)


def _closed_sets(team: Team, counted: ItemCounts, query: Query) -> list[ClosedSet]:
    """All closed sets of the query on every rank, the most frequent first."""
    trie = _search(team, counted, query)
    holder_bytes = np.count_nonzero(counted.counts >= query.min_count) / 8
    set_bytes = CLOSED_SET_BYTES + holder_bytes + CLOSED_ITEM_BYTES * np.arange(len(trie.by_length))
    what = "the search for the top maximal sets"
    team.workspace.require(int(trie.by_length @ set_bytes), what, NOT_TOP_K, Share.STRUCTURE)
    own: list[ClosedSet] = []
    for block in trie.blocks():
        own += map(ClosedSet, block.counts.tolist(), pieces_of(block.items.tolist(), block.offsets))
    from_all_ranks: list[ClosedSet] = fold(team, own, list.__add__)
    return sorted(from_all_ranks, reverse=True)


def _highest_with_enough(sets: list[ClosedSet], query: Query, k: int) -> int | None:
    """The highest count at which `k` of the closed `sets` are maximal, or None.

    A closed set is maximal from its own count down to just above that of its first superset.
    """
    sets_by_item = _sets_by_item(sets)
    changes = {each.baskets: 0 for each in sets}  # in the number of maximal sets, at each count
    for index, (count, items) in enumerate(sets):
        if not query.min_length <= len(items) <= query.max_length:
            continue
        changes[count] += 1
        supersets = sets_by_item[items[0]] ^ 1 << index
        for item in items[1:]:
            supersets &= sets_by_item[item]
        if supersets:
            first_superset = (supersets & -supersets).bit_length() - 1
            changes[sets[first_superset].baskets] -= 1
    maximal = 0
    for count, change in changes.items():
        maximal += change
        if maximal >= k:
            return count
    return None


def _sets_by_item(sets: list[ClosedSet]) -> dict[int, int]:
    """For each item, a number whose bit i says whether set i holds it."""
    bitmaps: dict[int, bytearray] = defaultdict(partial(bytearray, len(sets) // 8 + 1))
    for index, (_, items) in enumerate(sets):
        for item in items:
            bitmaps[item][index // 8] |= 1 << index % 8
    return {item: int.from_bytes(bitmaps.pop(item), "little") for item in list(bitmaps)}
