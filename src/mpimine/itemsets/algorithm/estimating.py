"""What a search will need, judged by preparing one for a sample of the baskets."""

from dataclasses import replace
from math import ceil, sqrt

import numpy as np

from mpimine._data.baskets.collect import read_baskets
from mpimine._framework.estimates import Estimate, linear_seconds
from mpimine._io.files import paths_in
from mpimine._io.sampling import SampledInput, Source, sampled
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import send_to_all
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
from mpimine.itemsets.algorithm.search import Query, Worker, tasks_of
from mpimine.itemsets.kernels._writer import TrieWriter
from mpimine.itemsets.options import ItemsetOptions

BASKET_BYTES = 8  # where one starts
SON_WORD_BYTES = 10  # as is usual; the plan of passes allows for more
FORECAST_SECONDS = 0.5
ITEMSET_SECONDS = 4e-8  # to order one and write it to HDF5, as measured
WIDEST_RANGE = 3  # of the most time over the least, for their mean to be given
UNKNOWN = (
    "the answer, which takes about 25 bytes an itemset over all ranks, "
    "in scratch where it doesn't fit"
)


def estimate_itemsets(
    team: Team, source: Source, options: ItemsetOptions, is_timed: bool = True
) -> Estimate:
    """For `--estimate`. Collective."""
    options.require_threshold()
    with team.phase("read"), sampled(team, source) as sample:
        baskets = read_baskets(team, sample, options, options, options)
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
    if _spills(team, held):  # and then the time depends on the disk
        return replace(estimate, scratch_bytes=int(held + dealt))
    if not is_timed or options.top_k or estimate.scratch_bytes:
        return estimate
    with team.phase("mine"):
        query = replace(query, max_length=options.max_length or END)
        transactions = counted.transactions * sample.scale
        reading_seconds = _reading_seconds(team, source, options, sample.scale, transactions)
        return replace(
            estimate, seconds=_seconds(team, recoded, query, sample.scale, reading_seconds)
        )


def _reading_seconds(
    team: Team, source: Source, options: ItemsetOptions, scale: float, transactions: float
) -> float:
    """The time up to the search, for about so many `transactions` in all."""
    so_far = team.clock.age()
    if scale == 1 or not paths_in(source):
        return so_far * scale

    def prepare(ranks: Team, sample: SampledInput) -> None:
        baskets = read_baskets(ranks, sample, options, options, options)
        counted = count_baskets_and_items(ranks, baskets)
        own_scale = max(transactions / max(counted.transactions, 1), 1)
        keep_frequent(ranks, counted, _least_count(counted, options, own_scale))

    return so_far + linear_seconds(team, source, prepare)


def _seconds(
    team: Team, recoded: RecodedBaskets, query: Query, scale: float, reading_seconds: float
) -> float | None:
    """The whole job's time, by a forecast of the sample's search; None if that says too little."""
    items = len(recoded.names)
    worker = Worker(TrieWriter(items, 0), query)
    worker.load(
        send_to_all(team, recoded.streams.whole()), np.arange(items) % team.size == team.rank
    )
    worker.queue = tasks_of(np.arange(team.rank, items, team.size))
    own = worker.forecast(recoded.counts, FORECAST_SECONDS)
    mining, itemsets = (team.allreduce(np.array(own)) / team.size).tolist()
    if itemsets * team.size > query.limit:  # the job may well be refused
        return None
    reading = team.max(int(reading_seconds * 1000)) / 1000
    answer = itemsets * ITEMSET_SECONDS
    # With more baskets, a search takes between as long and proportionally longer. At a low count,
    # most of a sample's itemsets may be there by chance.
    is_fair = scale == 1 or query.min_count >= tuning.itemset_least_local_count
    least, most = reading + is_fair * (mining + answer), reading + scale * mining + answer
    return sqrt(least * most) if most <= WIDEST_RANGE * least else None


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
