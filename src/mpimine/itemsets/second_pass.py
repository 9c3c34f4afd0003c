"""Go over the baskets again, for known itemsets: to sum their values, or to count each group.

As in SON's second pass, every rank holds the whole trie and goes through its own baskets, which may
wait in scratch. The ranks then add up their integers, and each keeps a slab of the itemsets.
"""

from dataclasses import replace

import numpy as np

from mpimine._data.baskets.blocks import GROUP_A, GROUP_B
from mpimine._data.baskets.collect import Baskets
from mpimine._data.baskets.names import numbers_among
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import send_to_all
from mpimine._mpi.slabs import slab
from mpimine._mpi.sort import stable_order
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import (
    ItemCounts,
    RecodedBaskets,
    StreamBlock,
    Streams,
    count_baskets_and_items,
)
from mpimine.itemsets.algorithm.trie import BLOCK_SETS, COUNT, DEPTH, SpelledSets, Trie, records_of
from mpimine.itemsets.kernels._baskets import recode
from mpimine.itemsets.kernels._trie import (
    merge,
    parents_of,
    spell_rows,
    with_counts_of,
    without_repeats,
)
from mpimine.itemsets.kernels._values import ValueSums
from mpimine.itemsets.sales import Sales

RECORD_BYTES = 80  # with its copies, its sums and its place in a sorted order
CELL_BYTES = 32  # of a block of baskets, while its values are summed
BASKET_BYTES = 128  # beside those of its cells, of which it may have only one
CELLS_PER_RECORD = 16
MILLION = 10**6


def count_groups(team: Team, counted: ItemCounts, condition: str) -> list[ItemCounts]:
    """The baskets of group a and of group b, with their items' counts. Collective."""
    groups = [count_baskets_and_items(team, counted.baskets.only(g)) for g in (GROUP_A, GROUP_B)]
    if not all(group.transactions for group in groups):
        raise UserError(
            f"--compare {condition!r} holds for {'all' if groups[0].transactions else 'none'} of "
            f"the {counted.transactions:,} baskets, so there is nothing to compare; check its value"
        )
    return groups


def streams_of(team: Team, baskets: Baskets, names: list[str]) -> Streams:
    """The baskets with only the named items, numbered in that order."""
    codes = numbers_among(baskets.names, names)
    blocks = (StreamBlock(*recode(offsets, items, codes)) for offsets, items in baskets.blocks())
    return Streams(team.workspace, blocks)


def whole_trie(team: Team, trie: Trie) -> Array:
    """All ranks' records on every rank, with each path once. Collective."""
    records = team.sum(sum(map(len, trie.record_blocks())))
    team.workspace.require(
        records * RECORD_BYTES,
        f"for --price or --compare, the list of {trie.total:,} itemsets",
        "ask for fewer itemsets",
        Share.STEP,
    )
    return without_repeats(send_to_all(team, trie.records))


def united(team: Team, tries: list[Array], groups: list[RecodedBaskets]) -> tuple[Array, Array]:
    """The itemsets of either group's trie, counted in all baskets; and their counts in group a."""
    records = merge(*tries)
    is_itemset = records[:, COUNT] > 0
    in_a, in_b = (
        counts_in(team, with_counts_of(records, own), group)[is_itemset]
        for own, group in zip(tries, groups, strict=True)
    )
    records[is_itemset, COUNT] = in_a + in_b
    return records, in_a


def counts_in(team: Team, records: Array, baskets: RecodedBaskets) -> Array:
    """Each record's count in all ranks' baskets. One that has a count keeps it. Collective."""
    return records[:, COUNT] + team.allreduce(baskets.count(records))


def sum_values(
    team: Team, baskets: Baskets, records: Array, names: list[str]
) -> tuple[Array, Array, float]:
    """The value of each itemset, of each of the named items, and of all baskets. Collective."""
    assert baskets.unit
    sums, codes = ValueSums(records, len(names)), numbers_among(baskets.names, names)
    # Each level of the trie holds a copy of some baskets, though most are far smaller.
    cell_bytes = BASKET_BYTES + CELL_BYTES * min(int(records[:, DEPTH].max(initial=1)), 4)
    # A small block suits the cache, but each block costs a walk through the trie.
    usual = tuning.itemset_valued_cells
    wanted = min(max(usual, CELLS_PER_RECORD * len(records)), CELLS_PER_RECORD * usual)
    most_cells = team.workspace.rows_for(Share.SIDE, cell_bytes, wanted)
    total = 0
    with progress.counting(baskets.records) as work:
        for whole in baskets.whole_blocks():
            for block in whole.split(3 * most_cells):  # to which an amount is two more cells
                assert block.amounts is not None
                offsets, units = offsets_of(block.lengths), block.amounts // baskets.unit
                sums.add(offsets, block.items, units, codes, recode(offsets, block.items, codes)[0])
                total += int(units.sum())
                work.advance(len(units))
    in_one = MILLION // baskets.unit
    values = team.allreduce(sums.of_records[records[:, COUNT] > 0]) / in_one
    return values, team.allreduce(sums.of_items) / in_one, team.sum(total) / in_one


def shared_out(team: Team, records: Array, whole: Sales, order: str | None) -> tuple[Trie, Sales]:
    """This rank's slab of all itemsets, by a column or else in the trie's order. Collective."""
    rows = np.flatnonzero(records[:, COUNT])
    if order is None and whole.order is None:
        run = slab(len(records), team.rank, team.size)
        own = np.arange(*np.searchsorted(rows, [run.start, run.stop]))
        trie = Trie(team, records[run.start : run.stop].copy())
    else:
        parents = parents_of(records)
        if order is None:
            keys = _keys_of_trie_order(*spell_rows(records, parents, rows))
        else:
            keys = [_shared_keys(team, whole, order, records[rows, COUNT])]
        run = slab(len(rows), team.rank, team.size)
        own = stable_order(keys)[run.start : run.stop]
        blocks = SpillPartitions(team.workspace)
        for span in spans(0, len(own), BLOCK_SETS):
            some = rows[own[span]]
            sets = SpelledSets(*spell_rows(records, parents, some), records[some, COUNT])
            blocks.append(records_of(sets))
        trie = Trie(team, blocks)
    values, counts_a = (
        None if each is None else each[own] for each in (whole.values, whole.counts_a)
    )
    sales = replace(whole, values=values, counts_a=counts_a, order=order, leaders={})
    sales.log_p_values = keys[0][own] if order == "p_difference" else None
    sales.find_leaders(team, trie)
    return trie, sales


def _shared_keys(team: Team, whole: Sales, order: str, counts: Array) -> Array:
    """All itemsets' sort keys. Each rank works out a slab, since p-values take time."""
    run = slab(len(counts), team.rank, team.size)
    rows = slice(run.start, run.stop)
    return send_to_all(team, whole.sort_key(order, rows, counts[rows]))


def _keys_of_trie_order(offsets: Array, items: Array) -> list[Array]:
    """Each itemset's first item, its second, and so on. A missing one comes before any other."""
    lengths = np.diff(offsets)
    return [
        np.where(lengths > place, items.take(offsets[:-1] + place, mode="clip") + 1, 0)
        for place in range(lengths.max(initial=1))
    ]


def gathered(team: Team, own: Sales) -> Sales:
    """The columns of all ranks' itemsets, on every rank. Collective."""
    columns = (own.values, own.counts_a)
    values, counts_a = (None if each is None else send_to_all(team, each) for each in columns)
    return replace(own, values=values, counts_a=counts_a, log_p_values=None)
