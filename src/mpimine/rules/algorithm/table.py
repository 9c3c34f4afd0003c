"""Rules in blocks. A rule is stored as an itemset, and the subset of it that is the consequent."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._mpi.shuffle import gather
from mpimine._mpi.sort import stable_order
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.rules.algorithm.sets import Sets, Subsets
from mpimine.rules.kernels._sets import sizes_of
from mpimine.rules.measures import SALES_COLUMNS, RuleCounts

SIDES = ("antecedent", "consequent")
COLUMNS = (  # each a uint32 for every rule
    "itemset",  # both sides together, as its number in `RuleBlock.itemsets`
    "right",  # the consequent, as a subset of that itemset
    "antecedent_row",  # among all the itemsets of the result
    "consequent_row",
    "antecedent_count",
    "consequent_count",
)


@record(frozen=True)
class RuleBlock:
    """Rules, with a copy of just the itemsets that they split, so it needs no other rank."""

    columns: dict[str, Array]  # see COLUMNS; and perhaps some of `SALES_COLUMNS`
    itemsets: Sets
    itemset_rows: Array
    itemset_counts: Array
    transactions: int
    transactions_a: int = 0  # with --compare

    @classmethod
    def joined(cls, tables: Sequence["RuleBlock"]) -> "RuleBlock":
        """The rules of one or more tables, end to end."""
        if len(tables) == 1:
            return tables[0]
        columns = {
            name: np.concatenate([table.columns[name] for table in tables])
            for name in tables[0].columns
        }
        first_numbers = offsets_of([len(table.itemsets) for table in tables])[:-1]
        columns["itemset"] += np.repeat(first_numbers.astype(np.uint32), list(map(len, tables)))
        return cls(
            columns,
            Sets.joined([table.itemsets for table in tables]),
            np.concatenate([table.itemset_rows for table in tables]),
            np.concatenate([table.itemset_counts for table in tables]),
            tables[0].transactions,
            tables[0].transactions_a,
        )

    def __len__(self) -> int:
        return len(self.columns["itemset"])

    def take(self, rules: Array | slice) -> "RuleBlock":
        """Some of the rules."""
        return replace(self, columns={name: column[rules] for name, column in self.columns.items()})

    def blocks(self) -> Iterator["RuleBlock"]:
        """The rules in at least one block."""
        return map(self.take, spans(0, max(len(self), 1), tuning.rule_block_rules))

    def trimmed(self) -> "RuleBlock":
        """The same rules, without the itemsets that none of them splits."""
        numbers = self.columns["itemset"].copy()
        used = renumber(numbers)
        return RuleBlock(
            self.columns | {"itemset": numbers},
            self.itemsets.take(used),
            self.itemset_rows[used],
            self.itemset_counts[used],
            self.transactions,
            self.transactions_a,
        )

    def counts(self) -> RuleCounts:
        """The counts that each rule's measures follow from."""
        return RuleCounts(
            self.itemset_counts.take(self.columns["itemset"]),
            self.columns["antecedent_count"],
            self.columns["consequent_count"],
            self.transactions,
            {name: self.columns[name] for name in SALES_COLUMNS if name in self.columns},
            self.transactions_a,
        )

    def side(self, side: str) -> Sets:
        """The antecedents or the consequents."""
        right = self.columns["right"]
        bits = right if side == "consequent" else ~right
        return Subsets(self.itemsets, self.columns["itemset"], bits).expanded()

    def lengths(self, side: str) -> Array:
        """The number of items in each antecedent, or in each consequent."""
        on_right = sizes_of(self.columns["right"])
        if side == "consequent":
            return on_right
        offsets, numbers = self.itemsets.offsets, self.columns["itemset"].astype(np.intp)
        return (offsets[1:].take(numbers) - offsets.take(numbers)).astype(np.uint8) - on_right

    def best(self, count: int, measures: Sequence[str]) -> "RuleBlock":
        """The best rules by some measures in turn; among equals, the earliest."""
        return self.take(self.ranked(measures)[:count])

    def ranked(self, measures: Sequence[str]) -> Array:
        """The order of the rules by some measures in turn, best first."""
        counts = self.counts()
        return stable_order([counts.sort_key(name) for name in measures])

    def outranks(self, other: "RuleBlock", measures: Sequence[str]) -> Array:
        """Which rules are better than the one rule of `other`, by some measures in turn."""
        own, others = self.counts(), other.counts()
        is_better = np.zeros(len(self), bool)
        for name in reversed(measures):
            keys, cutoff = own.sort_key(name), others.sort_key(name)
            is_better = (keys < cutoff) | ((keys == cutoff) & is_better)
        return is_better

    def gathered(self, team: Team) -> "RuleBlock":
        """All ranks' rules on rank 0, and none elsewhere. Collective."""
        return self.joined(gather(team, self) or [self.take(slice(0))])


def renumber(values: Array) -> Array:
    """Replace each value by its place among the distinct ones, and return those, in order."""
    seen = DistinctRows(values.dtype)
    for span in spans(0, len(values), tuning.rule_block_rules):
        values[span] = seen.add(values[span])
    distinct = seen.rows()
    order = stable_order([distinct])
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=order.dtype)
    for span in spans(0, len(values), tuning.rule_block_rules):
        values[span] = places.take(values[span])
    return distinct[order]


class SpilledRules:
    """This rank's rules, in memory or in scratch. They can be read any number of times.

    `items_on[side]` is the summed length of that side.
    """

    def __init__(self, tables: Iterable[RuleBlock], workspace: Workspace) -> None:
        self._tables = SpillPartitions(workspace)
        self.items_on: Counter[str] = Counter()
        for table in tables:
            self._transactions = table.transactions, table.transactions_a
            self._columns = list(table.columns)
            self._tables.append(
                *table.columns.values(),
                table.itemsets.lengths().astype(np.uint8),
                table.itemsets.items,
                table.itemset_rows,
                table.itemset_counts,
            )
            for side in SIDES:
                self.items_on[side] += int(table.lengths(side).sum())

    def __len__(self) -> int:
        return int(self._tables.rows[0])

    def _stored(self) -> Iterator[RuleBlock]:
        for *columns, lengths, items, rows, counts in self._tables.blocks():
            named = dict(zip(self._columns, columns, strict=True))
            yield RuleBlock(named, Sets.of(lengths, items), rows, counts, *self._transactions)

    def blocks(self) -> Iterator[RuleBlock]:
        """The rules in at least one block."""
        for table in self._stored():
            yield from table.blocks()

    def whole(self) -> RuleBlock:
        """All these rules as one block, in memory."""
        return RuleBlock.joined(list(self._stored()))

    def first(self, count: int) -> RuleBlock:
        """The first few rules."""
        found: list[RuleBlock] = []
        for table in self._stored():
            found.append(table.take(slice(count)).trimmed())
            count -= len(found[-1])
            if not count:
                break
        return RuleBlock.joined(found)

    def best(self, count: int, measures: Sequence[str]) -> RuleBlock:
        """As `RuleBlock.best`."""
        best = self.first(0)
        for block in self.blocks():
            if len(best) == count:
                block = block.take(block.outranks(best.take(slice(-1, None)), measures))
            if len(block):
                contenders = RuleBlock.joined([best, block.best(count, measures).trimmed()])
                best = contenders.best(count, measures).trimmed()
        return best
