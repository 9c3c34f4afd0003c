"""Mine only the itemsets that rules with some required items can use.

Such a rule's itemset, its two sides and their subsets are all frequent among the baskets that hold
the required items. So mining those baskets alone finds them, in the usual order. An itemset that
has all the required items has its true count then; the others are counted again, in all baskets.
"""

from dataclasses import replace

import numpy as np

from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError, listed
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import RecodedBaskets
from mpimine.itemsets.algorithm.search import LimitPassed
from mpimine.itemsets.algorithm.trie import COUNT, SpelledSets, Trie, records_of
from mpimine.itemsets.driver import Search, mine_itemsets
from mpimine.itemsets.options import SELECTED
from mpimine.itemsets.result import Itemsets, top_itemsets


def mine_for_rules(team: Team, search: Search, required: Array) -> Itemsets:
    """All frequent itemsets or, if they are many, those that go with the `required` items."""
    if not len(required):
        return mine_itemsets(team, search)
    limit = search.query.limit
    if (
        search.recoded.counts[required].min()
        <= tuning.rule_most_share * search.counted.transactions
    ):
        limit = min(limit, tuning.rule_most_unselected)
    try:
        return mine_itemsets(team, replace(search, query=replace(search.query, limit=limit)))
    except LimitPassed:
        pass
    with team.phase("select"):
        holders = search.recoded.holding(required)
    found = mine_itemsets(team, replace(search, recoded=holders))
    with team.phase("count again"):
        _count_again(team, found.trie, search.recoded, required)
        top = top_itemsets(team, found.trie)
    selection = {"target": SELECTED, "selected_for": [search.recoded.names[i] for i in required]}
    selected = replace(found, parameters=found.parameters | selection, advice=None, top=top)
    selected.inputs = found.inputs
    return selected


def require_selection_fits(itemsets: Itemsets, required: Array) -> None:
    """Refuse selected itemsets for rules that could need others."""
    selected_for = itemsets.parameters.get("selected_for", [])
    if not set(selected_for) <= {itemsets.item_names[item] for item in required}:
        raise UserError(
            f"these are only the itemsets that go with {listed(selected_for)}; name that with "
            "--consequent or --antecedent, or start from the baskets again"
        )


def _count_again(team: Team, trie: Trie, data: RecodedBaskets, required: Array) -> None:
    """Mend the counts in place. Each pass, every rank counts a block of every rank's itemsets."""
    blocks = trie.blocks()
    counts = [np.empty(0, np.uint32)]
    while True:
        block = next(blocks, None)
        if not team.max(block is not None):
            break
        own, is_itemset = _candidates(block, required)
        everyone = team.allgather(own)
        totals = team.allreduce(data.count(np.concatenate(everyone)))
        start = sum(map(len, everyone[: team.rank]))
        own_totals = totals[start : start + len(own)]
        counts.append(np.where(own[:, COUNT] > 0, own[:, COUNT], own_totals)[is_itemset])
    trie.records[trie.records[:, COUNT] > 0, COUNT] = np.concatenate(counts)


def _candidates(block: SpelledSets | None, required: Array) -> tuple[Array, Array]:
    """A block as records whose count is 0 where it must be made again, and which are itemsets."""
    if block is None:
        return np.empty((0, 3), np.uint32), np.empty(0, bool)
    records = records_of(block)
    is_itemset = records[:, COUNT] > 0
    held = np.diff(offsets_of(np.isin(block.items, required))[block.offsets])
    records[is_itemset, COUNT] = np.where(held == len(required), block.counts, 0)
    return records, is_itemset
