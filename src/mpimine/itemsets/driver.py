"""The itemsets job, step by step. docs/miner.md explains the search."""

from dataclasses import asdict, replace
from typing import Any

from mpimine._data.baskets.collect import read_baskets
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._utils.records import record
from mpimine.itemsets.algorithm.advice import advice_on_empty, cures_for_too_many
from mpimine.itemsets.algorithm.baskets import (
    END,
    ItemCounts,
    RecodedBaskets,
    count_baskets_and_items,
    keep_frequent,
)
from mpimine.itemsets.algorithm.methods import mine
from mpimine.itemsets.algorithm.search import Query
from mpimine.itemsets.algorithm.top_k import count_for_top
from mpimine.itemsets.algorithm.trie import Trie
from mpimine.itemsets.options import ItemsetOptions
from mpimine.itemsets.result import Itemsets


@record(frozen=True)
class Search:
    """Baskets that are ready to be mined, and what to mine them for."""

    options: ItemsetOptions
    counted: ItemCounts
    recoded: RecodedBaskets
    query: Query
    for_rules: bool


def run_itemsets(
    team: Team, source: Any, options: ItemsetOptions, for_rules: bool = False
) -> Itemsets:
    """Read the baskets and mine them. Collective."""
    search = prepare_search(team, source, options, for_rules)
    if not _may_be_empty(search):
        search.counted.baskets.partitions.clear()  # only the advice on no answer reads them
        give_back_memory()
    return mine_itemsets(team, search)


def prepare_search(team: Team, source: Any, options: ItemsetOptions, for_rules: bool) -> Search:
    """Read the baskets, settle the least count, and drop the items below it. Collective."""
    options.require_threshold()
    with team.phase("read"):
        baskets = read_baskets(team, source, options, options)
    with team.phase("count items"):
        counted = count_baskets_and_items(team, baskets)
    query = Query(
        min_count=1,
        target=options.target,
        min_length=options.min_length,
        max_length=options.max_length or END,
        limit=options.max_results,
        cures=cures_for_too_many(options, for_rules),
    )
    query = replace(query, min_count=_least_count(team, counted, query, options))
    if for_rules:  # which need the counts of short itemsets too
        query = replace(query, min_length=1)
    with team.phase("recode"):
        recoded = keep_frequent(team, counted, query.min_count)
    return Search(options, counted, recoded, query, for_rules)


def mine_itemsets(team: Team, search: Search) -> Itemsets:
    """Do the search. Raises `LimitPassed` on all ranks if it passes its limit. Collective."""
    counted, recoded, query = search.counted, search.recoded, search.query
    mined = mine(team, recoded, query, search.options.method, counted.transactions)
    with team.phase("order"):
        trie = Trie(team, mined.records)
        result = Itemsets.of(
            team,
            trie,
            recoded.names,
            recoded.counts,
            {**asdict(search.options), "min_length": query.min_length},
            transactions=counted.transactions,
            items=int((counted.counts > 0).sum()),
            min_count=query.min_count,
            method=mined.method,
            candidates=mined.candidates,
            advice=_advice(team, search, trie),
            originals=counted.baskets.originals,
            scheme=counted.baskets.scheme,
            filtered=counted.baskets.filtered,
        )
        result.inputs = counted.baskets.inputs
        return result


def _least_count(team: Team, counted: ItemCounts, query: Query, options: ItemsetOptions) -> int:
    if options.top_k is None:
        return options.count_among(counted.transactions)
    with team.phase("find count"):
        count = count_for_top(team, counted, query, options.top_k)
    if count is None:
        team.warn(f"no count gives {options.top_k:,} itemsets; using a count of 1")
    return count or 1


def _may_be_empty(search: Search) -> bool:
    """A frequent item lies in an itemset of every target, unless lengths are asked for."""
    asks_lengths = search.for_rules or search.options.min_length > 1 or search.options.max_length
    return bool(asks_lengths) or not search.recoded.names


def _advice(team: Team, search: Search, trie: Trie) -> str | None:
    """None unless the answer has no itemset that the job can use."""
    shortest = 2 if search.for_rules else 1
    wanted = replace(search.query, min_length=max(search.options.min_length, shortest))
    if trie.by_length[wanted.min_length :].any():
        return None
    return team.respell(advice_on_empty(team, search.counted, wanted, shortest))
