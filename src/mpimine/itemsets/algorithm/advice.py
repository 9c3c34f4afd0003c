"""What to change when an answer is empty or too large. Each hint works as it is written."""

from collections.abc import Iterator
from decimal import ROUND_DOWN, Context

import numpy as np

from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine.itemsets.algorithm.baskets import END, ItemCounts, StreamBlock, Streams
from mpimine.itemsets.algorithm.search import Query
from mpimine.itemsets.kernels._baskets import count_items, recode
from mpimine.itemsets.options import TARGETS, ItemsetOptions

MOST_PASSES = 3  # over the baskets, to look for a long itemset
FREE_READS = 1_000_000  # of an item; so few take no time
SHORT = 3  # a search for itemsets no longer than this is quick at any count


def hints_for_too_many(options: ItemsetOptions, for_rules: bool) -> str:
    """How to get under `--max-results`, for someone who gave these options."""
    threshold = "--min-count" if options.min_count else "--min-support"
    hints = [] if options.top_k else [f"raise {threshold}"]
    shortest = max(options.min_length, 2 if for_rules else 1)
    # Closed and maximal sets are long, so with a --max-length there might be none.
    if options.target == "frequent" and options.max_length is None:
        hints.append("give a --max-length")
    elif options.target == "frequent" and (options.max_length or 0) > shortest:
        hints.append("lower --max-length")
    if options.max_length is None and not for_rules:
        smaller_targets = TARGETS[TARGETS.index(options.target) + 1 :]
        hints += [f"use --target {target}" for target in smaller_targets]
    if not options.top_k:
        hints.append(f"give --top-k in place of {threshold}")
    if not hints:
        return "Raise --max-results"
    return f"{', '.join(hints)}, or raise --max-results".capitalize()


def advice_on_empty(team: Team, counted: ItemCounts, query: Query, shortest: int) -> str:
    """Options that give an answer where `query` has none. Collective.

    `shortest` is the least length that the job has a use for.
    """
    length = query.min_length
    counts = _growing_counts(team, counted, length)
    fact = _fact(counts, length)
    # A far lower count may well make the search for a long itemset endless.
    is_in_reach = len(counts) == length and (length <= SHORT or 2 * counts[-1] >= query.min_count)
    if not is_in_reach:
        length = max(shortest, sum(count >= query.min_count for count in counts))
        if len(counts) < length < query.min_length:
            counts = _growing_counts(team, counted, length)
    if len(counts) < length:
        return f"{fact}."
    hints = []
    if length < query.min_length:
        hints.append(f"--min-length {length}")
    if (count := counts[length - 1]) < query.min_count:
        support = Context(3, ROUND_DOWN).divide(count, counted.transactions)
        hints.append(f"--min-count {count} (--min-support {support:f}) or lower")
    if query.target != "frequent" and query.max_length < END:
        if not hints:
            return f"No {query.target} itemset has a length in the range: leave out --max-length."
        hints.append("no --max-length")
    return f"{fact}: try {', with '.join(hints)}."


def _fact(counts: list[int], length: int) -> str:
    if not counts:
        return "No basket holds an item" if length == 1 else f"No basket holds {length:,} items"
    if length == 1:
        return f"The most frequent item has a count of {counts[0]:,}"
    if len(counts) < length:
        return f"No itemset of {length:,} items is frequent"
    return f"A quick search finds an itemset of {length:,} items with a count of {counts[-1]:,}"


def _growing_counts(team: Team, counted: ItemCounts, length: int) -> list[int]:
    """An itemset's count at each length, as it grows by the most frequent item in its baskets.

    This is greedy, since the best itemset could take far longer to find than the job did. Only
    baskets of at least `length` items count, so the itemset can always grow. The list is empty if
    there is no such basket, and ends early if the passes run out.
    """
    if length == 1:
        return [int(counted.counts.max())] if counted.counts.any() else []
    item_count = len(counted.counts)
    streams = Streams(team.workspace, _long_baskets(counted, length))
    reads_left = MOST_PASSES * int(counted.counts.sum()) + FREE_READS
    is_taken = np.zeros(item_count, bool)
    counts: list[int] = []
    while len(counts) < length and reads_left > 0:
        tally = np.zeros(item_count + 1, np.int64)
        for stream, bounds in streams:
            tally += count_items(bounds, stream, item_count + 1)
        tally = team.allreduce(tally)
        if not tally.any():
            break
        reads_left -= int(tally.sum()) + item_count
        best = _most_frequent(counted, np.where(is_taken, 0, tally[:-1]), baskets=tally[-1])
        is_taken[best] = True
        counts += tally[best].tolist()
        streams = Streams(team.workspace, (block.holding(best[:1]) for block in streams))
    return counts[:length]


def _most_frequent(counted: ItemCounts, tally: Array, baskets: int) -> Array:
    """All items that every basket holds, or else the most frequent one, the first by name."""
    tied = np.flatnonzero(tally == tally.max())
    if tally.max() == baskets:
        return tied
    names = counted.baskets.names.take(tied).texts()
    return tied[[names.index(min(names))]]


def _long_baskets(counted: ItemCounts, length: int) -> Iterator[StreamBlock]:
    """The baskets of at least `length` items. END becomes one more item, which counts them."""
    same_codes = np.arange(len(counted.counts), dtype=np.uint32)
    for offsets, items in counted.baskets.blocks():
        stream, bounds = recode(offsets, items, same_codes)
        np.minimum(stream, len(same_codes), out=stream)
        yield StreamBlock(stream, bounds).selected(np.diff(bounds) - 1 >= length)
