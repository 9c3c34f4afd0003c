"""Guesses at what a search will cost. A wrong guess loses time, never an itemset."""

import heapq

import numpy as np

from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, ranges
from mpimine.itemsets.algorithm.recoded import Recoded
from mpimine.itemsets.kernels._plan import count_within_budget

HEAD_ITEMS = 96  # the most frequent items, which are weighed one by one
SAMPLE_BASKETS = 10_000
STEPS = 256  # into which the fall from an item's count to the threshold is cut, on a log scale


def deal_items(counts: Array, ranks: int) -> Array:
    """A rank for each item, so that all ranks have about as much to read."""
    # Each basket of an item is read up to that item.
    reads = counts * (4 + np.cumsum(counts) / counts.max(initial=1))
    # The rarer items are many and alike, so they are dealt back and forth.
    passes = np.arange(len(counts)) % (2 * ranks)
    owners = np.minimum(passes, 2 * ranks - 1 - passes)
    tail_reads = np.bincount(owners[HEAD_ITEMS:], reads[HEAD_ITEMS:], ranks)
    loads = sorted(zip(tail_reads.tolist(), range(ranks), strict=True))
    for item in np.argsort(-reads[:HEAD_ITEMS], kind="stable"):
        load, lightest = loads[0]
        owners[item] = lightest
        heapq.heapreplace(loads, (load + float(reads[item]), lightest))
    return owners


def expected_itemsets(team: Team, data: Recoded, min_count: int) -> float:
    """The frequent sets of the head items, if the items in each one's baskets were independent.

    Adding an item then multiplies the count by a fixed share, which is a fixed cost on a log scale.
    Collective.
    """
    pairs = _pair_counts(team, data)
    singles = np.maximum(np.diagonal(pairs), min_count + 1)[:, None]
    step = np.log(singles / min_count) / STEPS
    costs = np.rint(np.log(singles / np.maximum(pairs, 0.5)) / step).clip(0, STEPS + 1)
    costs[pairs >= singles] = -1  # an item that is in all of another's baskets needs no search
    return count_within_budget(costs.astype(np.int64), STEPS)


def _pair_counts(team: Team, data: Recoded) -> Array:
    """How many baskets hold each pair of the head items, by a sample."""
    head = min(len(data.names), HEAD_ITEMS)
    stride = 1 + team.sum(data.streams.baskets) // SAMPLE_BASKETS
    pairs = np.zeros((head, head), np.int64)
    for stream, bounds in data.streams:
        starts = bounds[:-1:stride]
        lengths = (bounds[1::stride] - starts).clip(max=head)
        items = stream[ranges(starts, lengths)]
        holds = np.zeros((len(lengths), head + 1), np.float32)  # the last takes the other items
        holds[np.repeat(np.arange(len(lengths)), lengths), items.clip(max=head)] = 1
        pairs += (holds.T @ holds)[:head, :head].astype(np.int64)
    return team.allreduce(pairs) * stride
