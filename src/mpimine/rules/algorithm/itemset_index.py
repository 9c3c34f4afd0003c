"""Look itemsets up by their items or by their rows, wherever they are held.

Each rank holds a slab of the itemsets and answers for it. The short itemsets are few and much asked
for, so every rank has a copy of those; in a small result that is all of them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import Route, Traffic, send_to_all
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.trie import COUNT, DEPTH, Trie
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.sets import LONGEST, Sets, Subsets
from mpimine.rules.kernels._sets import find_runs, sizes_of
from mpimine.rules.kernels._tree import PrefixTree
from mpimine.rules.measures import RuleCounts

COPIED_BYTES = 28  # that the copy of a short itemset takes
LEAST_WORKING_BYTES = 24 << 20  # to make and sort rules in
MOST_ITEMSETS = 2**32 - 2 * LONGEST
LACKS_SUBSETS = (
    "these itemsets lack some of their subsets, and rules need all frequent itemsets; "
    "mine them again, and leave none out"
)


class RowsAndCounts(NamedTuple):
    """Some itemsets' rows among all itemsets, and their counts, as uint32."""

    rows: Array
    counts: Array


class SalesIndex:
    """Every itemset's value and count in group a, by its row. Making one is collective.

    Without `--price` and `--compare` it is empty, and adds nothing to rules.
    """

    def __init__(self, team: Team, itemsets: Itemsets) -> None:
        self._values = self._counts_a = None
        self.transactions_a = 0
        # For each group that has a threshold: all itemsets' counts, its size, and its least count.
        self.groups: list[tuple[Array, int, int]] = []
        if (sales := itemsets.sales) is None:
            return
        if sales.values is not None:
            self._values = send_to_all(team, sales.values)
        if sales.counts_a is not None and sales.transactions_a:
            self._counts_a = send_to_all(team, sales.counts_a.astype(np.uint32))
            self.transactions_a = sales.transactions_a
        if self._counts_a is not None and sales.min_count_a and sales.min_count_b:
            counts_b = send_to_all(team, itemsets.trie.counts()) - self._counts_a
            self.groups = [
                (self._counts_a, self.transactions_a, sales.min_count_a),
                (counts_b, itemsets.transactions - self.transactions_a, sales.min_count_b),
            ]

    def columns(self, rows: Array, antecedent_rows: Array) -> dict[str, Array]:
        """The `SALES_COLUMNS` of the rules whose itemsets and antecedents are in these rows."""
        columns = {} if self._values is None else {"value": self._values[rows]}
        if self._counts_a is not None:
            columns["count_a"] = self._counts_a[rows]
            columns["antecedent_count_a"] = self._counts_a[antecedent_rows]
        return columns

    def added_to(self, counts: RuleCounts, rows: Array, antecedent_rows: Array) -> RuleCounts:
        """The counts with those columns."""
        sales = self.columns(rows, antecedent_rows)
        return replace(counts, sales=sales, transactions_a=self.transactions_a) if sales else counts


class LocalIndex:
    """Some itemsets in a prefix tree, numbered from 0 in their order."""

    def __init__(self, trie: Trie, rows: Array) -> None:
        self.found = RowsAndCounts(rows.astype(np.uint32, copy=False), trie.counts())
        self._tree = PrefixTree(len(rows) + LONGEST)
        lengths = []
        for block in trie.blocks():
            self._tree.walk(block.offsets, block.items, add=True)
            lengths.append(np.diff(block.offsets).astype(np.uint8))
        self._lengths = joined(lengths, np.uint8)
        # The nodes before this one lead to the first itemset. Each later one is an itemset.
        self._first_node = int(self._lengths[0]) if len(rows) else 1
        if self._tree.size != self._first_node + len(rows):
            raise UserError(LACKS_SUBSETS)

    def __len__(self) -> int:
        return len(self._lengths)

    def find(self, sets: Sets) -> RowsAndCounts:
        """The rows and counts of sets that must be here."""
        return self._at(self._tree.walk(sets.offsets, sets.items, add=False))

    def find_subsets(self, subsets: Subsets) -> RowsAndCounts:
        """The rows and counts of subsets, which are found without listing their items."""
        sets, numbers, bits = subsets
        return self._at(self._tree.walk_subsets(sets.offsets, sets.items, numbers, bits))

    def _at(self, nodes: Array) -> RowsAndCounts:
        if len(nodes) and nodes.min() < self._first_node:
            raise UserError(LACKS_SUBSETS)
        numbers = np.subtract(nodes, self._first_node, dtype=np.intp)
        return RowsAndCounts(self.found.rows.take(numbers), self.found.counts.take(numbers))

    def items_of(self, numbers: Array) -> Sets:
        """The items of some of the itemsets."""
        offsets = offsets_of(self._lengths[numbers])
        nodes = (numbers + self._first_node).astype(np.uint32)
        return Sets(offsets, self._tree.spell(nodes, offsets))


class ItemsetIndex:
    """All ranks' itemsets, which must include every subset of each. Making one is collective."""

    def __init__(self, team: Team, itemsets: Itemsets) -> None:
        trie = itemsets.trie
        if trie.total > MOST_ITEMSETS:
            raise UserError(
                f"rules are made from at most {MOST_ITEMSETS:,} itemsets; raise the support"
            )
        if trie.by_length[LONGEST + 1 :].any():
            raise UserError(LACKS_SUBSETS)
        self._team = team
        self.transactions = itemsets.transactions
        self.slab_starts = team.offsets(int(trie.own_by_length.sum()))
        own_rows = np.arange(*self.slab_starts[team.rank : team.rank + 2], dtype=np.uint32)
        most_copied = _most_copied(team)
        self._has_all = team.size == 1 or trie.total <= most_copied
        team.workspace.reserve(
            index_bytes(team, trie),
            LEAST_WORKING_BYTES,
            f"the index of {trie.total:,} itemsets",
            "use more ranks, or raise the support",
        )
        self.sales = SalesIndex(team, itemsets)
        if team.size == 1:
            self._copy = LocalIndex(trie, own_rows)
        elif self._has_all:
            self._copy = _copied(team, trie, own_rows, LONGEST)
        else:
            self._longest_copied = int((np.cumsum(trie.by_length[1:]) <= most_copied).sum())
            self._copy = _copied(team, trie, own_rows, self._longest_copied)
            self._own = LocalIndex(trie, own_rows)
            head = self._own.items_of(np.arange(min(len(self._own), 1)))
            self._heads = Sets.joined(team.allgather(head))  # of the slabs that aren't empty
            self._holders = np.flatnonzero(np.diff(self.slab_starts))

    def needs_others(self, subsets: Subsets) -> bool:
        """Whether `find` will have to ask other ranks."""
        return not self._has_all and bool((sizes_of(subsets.bits) > self._longest_copied).any())

    def find_here(self, subsets: Subsets) -> RowsAndCounts:
        """As `find`, for subsets that don't need other ranks. Not collective."""
        return self._copy.find_subsets(subsets)

    def find(self, subsets: Subsets) -> RowsAndCounts:
        """The rows and counts of some subsets of itemsets. Collective."""
        if self._has_all:
            return self.find_here(subsets)
        is_copied = sizes_of(subsets.bits) <= self._longest_copied
        near, far = np.flatnonzero(is_copied), np.flatnonzero(~is_copied)
        sets = subsets.take(far).expanded()
        slabs = find_runs(sets.offsets, sets.items, self._heads.offsets, self._heads.items)
        route = Route(self._team, self._holders[slabs])
        asked = sets.take(route.order).exchanged(self._team, route.counts)
        answers = map(route.reply, self._own.find(asked))
        found = RowsAndCounts(*np.empty((2, len(is_copied)), np.uint32))
        for whole, here, there in zip(
            found, self.find_here(subsets.take(near)), answers, strict=True
        ):
            whole[near] = here
            whole[far] = there
        return found

    def fetch(self, rows: Array) -> tuple[Sets, Array]:
        """The items and counts of the itemsets in some rows, which must rise. Collective."""
        if self._has_all:
            return self._copy.items_of(rows), self._copy.found.counts[rows]
        traffic = Traffic.of(self._team, np.diff(np.searchsorted(rows, self.slab_starts)))
        numbers = traffic.carry(rows) - self.slab_starts[self._team.rank]
        sets = self._own.items_of(numbers).exchanged(self._team, traffic.incoming)
        return sets, traffic.reversed().carry(self._own.found.counts[numbers])


def index_bytes(team: Team, trie: Trie) -> int:
    """What an `ItemsetIndex` and its itemsets take on the fullest rank. Collective."""
    copied = min(trie.total, _most_copied(team)) if team.size > 1 else 0
    own = team.max(int(trie.own_by_length.sum()))
    return own * tuning.rule_itemset_bytes + copied * COPIED_BYTES


def _most_copied(team: Team) -> int:
    """Only a side share, since making the copy takes three times its size."""
    return min(tuning.rule_most_copied, team.workspace.bytes_for(Share.SIDE) // COPIED_BYTES)


def _copied(team: Team, trie: Trie, own_rows: Array, longest: int) -> LocalIndex:
    """All ranks' itemsets of up to `longest` items."""
    is_itemset = trie.records[:, COUNT] > 0
    is_short = trie.records[:, DEPTH] <= longest
    parts = team.allgather((trie.records[is_itemset & is_short], own_rows[is_short[is_itemset]]))
    records, rows = (np.concatenate(column) for column in zip(*parts, strict=True))
    return LocalIndex(Trie(Team(MPI.COMM_SELF), records), rows)
