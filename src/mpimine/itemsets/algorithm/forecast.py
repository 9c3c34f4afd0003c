"""How long some tasks will take, judged by mining a random few of them for a moment each.

A task that isn't done in its moment leaves deeper tasks behind, of which a random few are tried in
turn, and so on down. Each stands for as many as it was drawn from. This is Knuth's estimate of the
size of a search tree, with a sample at each depth in place of a single path.
"""

from time import thread_time
from typing import NamedTuple

import numpy as np

from mpimine._utils.arrays import Array
from mpimine.itemsets.kernels._miner import Miner
from mpimine.itemsets.kernels._scheduler import TASK_WIDTH
from mpimine.itemsets.kernels._writer import TrieWriter

MOST_TRIALS = 400  # at one depth
FEWEST_TRIALS = 4
TRIAL_SECONDS = 0.0003
DEPTH_SHARE = 1 / 4  # of the time that is left for trials
GOLDEN_RATIO = (1 + 5**0.5) / 2
HELD_RECORDS = 1 << 16


class Forecast(NamedTuple):
    """The CPU time that tasks will take, and the itemsets that they will give."""

    seconds: float
    itemsets: float


def forecast(miner: Miner, tasks: Array, counts: Array, seconds: float) -> Forecast:
    """Try the tasks for about so many `seconds`. `counts` has each item's count."""
    out = TrieWriter(len(counts), 2**62, HELD_RECORDS, lambda records: None)
    random, deadline = np.random.default_rng(0), thread_time() + seconds
    weights, total_seconds, itemsets = np.ones(len(tasks)), 0.0, 0.0
    for depth in range(1, TASK_WIDTH + 1):
        is_here = np.count_nonzero(tasks, axis=1) == depth
        if not is_here.any():
            continue
        # Tasks of frequent items have many baskets, and those of rare items many candidates.
        baskets = counts[tasks[is_here, 0] - 1]
        drawn, shares = _draw(weights[is_here], 1 + baskets / baskets.mean(), random)
        stop = thread_time() + DEPTH_SHARE * (deadline - thread_time())
        trials = []
        for task in tasks[is_here][drawn]:
            before = out.itemsets
            taken, postponed = miner.trial(task[None], TRIAL_SECONDS, out)
            trials.append((taken, out.itemsets - before, postponed))
            if len(trials) >= FEWEST_TRIALS and thread_time() > stop:
                break
        shares = shares[: len(trials)] * len(drawn) / len(trials)
        times, found, left = zip(*trials, strict=True)
        total_seconds += shares @ times
        itemsets += shares @ found
        tasks = np.concatenate([tasks[~is_here], *left])
        weights = np.append(weights[~is_here], np.repeat(shares, list(map(len, left))))
    return Forecast(float(total_seconds), float(itemsets))


def _draw(weights: Array, sizes: Array, random: "np.random.Generator") -> tuple[Array, Array]:
    """Evenly spread indexes, likelier for a large size, and the weight that each stands for.

    They come in an order in which any first few are evenly spread too.
    """
    bounds = np.cumsum(weights * sizes)
    step = bounds[-1] / MOST_TRIALS
    marks = (np.arange(MOST_TRIALS) + random.random()) * step
    hits = np.searchsorted(bounds, marks).clip(max=len(bounds) - 1)
    drawn, repeats = np.unique(hits, return_counts=True)
    places = (np.arange(len(drawn)) * GOLDEN_RATIO + random.random()) % 1
    order = np.argsort(np.argsort(places))
    return drawn[order], (repeats * step / sizes[drawn])[order]
