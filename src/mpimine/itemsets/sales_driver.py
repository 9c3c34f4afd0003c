"""The further steps of mining with `--price` or `--compare`, for itemsets and for rules."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine.itemsets import second_pass
from mpimine.itemsets.algorithm.baskets import ItemCounts, RecodedBaskets, keep_items
from mpimine.itemsets.algorithm.trie import COUNT
from mpimine.itemsets.driver import Search, mine_itemsets, query_for, read_and_count, search_among
from mpimine.itemsets.options import SELECTED, ItemsetOptions
from mpimine.itemsets.result import Itemsets, top_itemsets
from mpimine.itemsets.sales import Sales

Miner = Callable[[Team, Search], Itemsets]


def run_with_sales(team: Team, source: Source, options: ItemsetOptions) -> Itemsets:
    """The itemsets job. Collective."""
    options.require_threshold()
    counted = read_and_count(team, source, options)
    return mine_with_sales(team, counted, options, for_rules=False, mine=mine_itemsets)


def mine_with_sales(
    team: Team, counted: ItemCounts, options: ItemsetOptions, for_rules: bool, mine: Miner
) -> Itemsets:
    """The itemsets that `mine` finds in all baskets, or else in either group. Collective."""
    order = None if for_rules else options.order
    if options.compare is None:
        itemsets = mine(team, search_among(team, counted, options, for_rules))
        return with_sales(team, counted, itemsets, order)

    # 1. Give each group its own least count. Keep the items that reach it in either.
    with team.phase("count items"):
        groups = second_pass.count_groups(team, counted, options.compare)
    queries = [query_for(team, group, options, for_rules) for group in groups]
    with team.phase("recode"):
        in_a, in_b = (g.counts >= q.min_count for g, q in zip(groups, queries, strict=True))
        numbered = keep_items(team, counted, np.flatnonzero(in_a | in_b), with_streams=False)
        recoded = [_of_group(team, numbered, group) for group in groups]

    # 2. Mine each group.
    found = [
        mine(team, Search(options, *parts, for_rules))
        for parts in zip(groups, recoded, queries, strict=True)
    ]

    # 3. Unite the two answers, and count in each group what only the other has.
    with team.phase("compare"):
        tries = [second_pass.whole_trie(team, each.trie) for each in found]
        records, counts_a = second_pass.united(team, tries, recoded)
        del tries, recoded
        if len(counts_a) > options.max_results:
            raise UserError(
                f"the two groups have over {options.max_results:,} itemsets together; raise the "
                "support or --max-results"
            )
        sales = Sales(
            counted.transactions, counts_a=counts_a, transactions_a=groups[0].transactions
        )
        sales.min_count_a, sales.min_count_b = (query.min_count for query in queries)
    return _finished(team, counted, _totals_of_both(counted, found), records, sales, order)


def with_sales(
    team: Team, counted: ItemCounts, itemsets: Itemsets, order: str | None = None
) -> Itemsets:
    """Itemsets that were mined in all baskets, with their values and groups. Collective."""
    sales, condition = Sales(counted.transactions), itemsets.parameters["compare"]
    with team.phase("value" if condition is None else "compare"):
        records = second_pass.whole_trie(team, itemsets.trie)
        if condition is not None:
            group, _ = second_pass.count_groups(team, counted, condition)
            names, counts = itemsets.item_names, itemsets.item_counts
            streams = second_pass.streams_of(team, group.baskets, names)
            unknown = records.copy()
            unknown[:, COUNT] = 0
            in_a = second_pass.counts_in(
                team, unknown, RecodedBaskets(streams, names, counts, counts)
            )
            sales.counts_a, sales.transactions_a = in_a[records[:, COUNT] > 0], group.transactions
    return _finished(team, counted, itemsets, records, sales, order)


def in_trie_order(team: Team, itemsets: Itemsets) -> Itemsets:
    """A sorted result as it was before sorting, which is how rules need it. Collective."""
    assert itemsets.sales
    with team.phase("order"):
        whole = second_pass.gathered(team, itemsets.sales)
        return _shared_out(team, itemsets, second_pass.whole_trie(team, itemsets.trie), whole, None)


def _of_group(team: Team, numbered: RecodedBaskets, group: ItemCounts) -> RecodedBaskets:
    """One group's baskets under the common numbers. The items' counts are still those of all."""
    return replace(numbered, streams=second_pass.streams_of(team, group.baskets, numbered.names))


def _totals_of_both(counted: ItemCounts, found: list[Itemsets]) -> Itemsets:
    """The larger group's result, with the totals of both groups. Its trie is yet to be replaced."""
    larger = max(found, key=lambda each: each.transactions)
    selected = [each.parameters for each in found if each.parameters["target"] == SELECTED]
    candidates = [each.candidates for each in found if each.candidates is not None]
    return _changed(
        larger,
        parameters=selected[0] if selected else larger.parameters,
        transactions=counted.transactions,
        items=int(np.count_nonzero(counted.counts)),
        min_count=min(each.min_count for each in found),
        candidates=sum(candidates) if larger.candidates is not None else None,
        advice=larger.advice if all(each.advice for each in found) else None,
    )


def _finished(
    team: Team,
    counted: ItemCounts,
    itemsets: Itemsets,
    records: Array,
    sales: Sales,
    order: str | None,
) -> Itemsets:
    # 4. Sum the values.
    if counted.baskets.unit:
        with team.phase("value"):
            sums = second_pass.sum_values(team, counted.baskets, records, itemsets.item_names)
            sales.values, sales.item_values, sales.total_value = sums

    # 5. Sort, if that is wanted, and give each rank a slab.
    with team.phase("order"):
        return _shared_out(team, itemsets, records, sales, order)


def _shared_out(
    team: Team, itemsets: Itemsets, records: Array, whole: Sales, order: str | None
) -> Itemsets:
    trie, sales = second_pass.shared_out(team, records, whole, order)
    return _changed(itemsets, trie=trie, sales=sales, top=top_itemsets(team, trie))


def _changed(itemsets: Itemsets, **fields: Any) -> Itemsets:
    """As `dataclasses.replace`, which would drop `inputs`."""
    changed = replace(itemsets, **fields)
    changed.inputs = itemsets.inputs
    return changed
