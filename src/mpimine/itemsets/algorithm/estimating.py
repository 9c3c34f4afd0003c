"""What a search will need, judged by preparing one for a sample of the baskets."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from mpimine._data.baskets.collect import read_baskets
from mpimine._framework.estimates import Estimate
from mpimine._io.sampling import sampled
from mpimine._memory.workspace import Share
from mpimine._mpi.team import Team
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import (
    END,
    WORD_BYTES,
    ItemCounts,
    RecodedBaskets,
    count_baskets_and_items,
    keep_frequent,
)
from mpimine.itemsets.algorithm.methods import suits_son
from mpimine.itemsets.algorithm.plan import Footprint
from mpimine.itemsets.algorithm.search import Query
from mpimine.itemsets.options import ItemsetOptions

BASKET_BYTES = 8  # where one starts
SON_WORD_BYTES = 10  # as is usual; the plan of passes allows for more
UNKNOWN = (
    "the answer, which takes about 25 bytes an itemset over all ranks, "
    "in scratch where it doesn't fit"
)


def estimate_itemsets(team: Team, source: Any, options: ItemsetOptions) -> Estimate:
    """For `--estimate`. Collective."""
    options.require_threshold()
    with team.phase("read"), sampled(team, source) as sample:
        baskets = read_baskets(team, sample, options, options)
    with team.phase("count items"):
        counted = count_baskets_and_items(team, baskets)
        count = _least_count(counted, options, sample.scale)
        query = Query(count, options.target, options.min_length, END, options.max_results)
        recoded = keep_frequent(team, counted, count)
        share = sample.scale / team.size  # from the whole sample to one rank's baskets
        words = team.sum(recoded.streams.words)
        held_words = team.sum(baskets.records) + words
        held_baskets = counted.transactions + team.sum(recoded.streams.baskets)
        held = share * (WORD_BYTES * held_words + BASKET_BYTES * held_baskets)
        if _takes_son(team, recoded, query, options.method, counted, sample.scale):
            mining, dealt = share * words * SON_WORD_BYTES, share * words * WORD_BYTES
        else:
            mining, dealt = Footprint(team, recoded, query).busiest(sample.scale), 0
        reading = share * team.sum(baskets.reading_bytes)
    needed = max(reading, held + mining + tuning.itemset_item_bytes * len(recoded.names))
    estimate = Estimate.of(team.workspace, needed, held + dealt, UNKNOWN)
    return replace(estimate, scratch_bytes=int(held + dealt)) if _spills(team, held) else estimate


def _least_count(counted: ItemCounts, options: ItemsetOptions, scale: float) -> int:
    """The least count in the sample. The top K itemsets seldom reach beyond the top K items."""
    if options.top_k:
        return int(np.sort(counted.counts)[-options.top_k :].min(initial=END).clip(min=1))
    return ceil(options.count_among(round(counted.transactions * scale)) / scale)


def _takes_son(
    team: Team,
    recoded: RecodedBaskets,
    query: Query,
    method: str,
    counted: ItemCounts,
    scale: float,
) -> bool:
    if method != "auto":
        return method == "son"
    return suits_son(team, recoded, query, counted.transactions, team.size, scale)


def _spills(team: Team, held: float) -> bool:
    """Baskets go to scratch before memory is full, to leave most of it to the search."""
    return not team.workspace.fits(held, Share.WAITING)
