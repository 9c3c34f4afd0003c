"""One rank's run of the rules, as tables that wait in memory or in scratch."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine.rules.algorithm.sets import Sets
from mpimine.rules.algorithm.table import COLUMNS, SIDES, RuleTable


class RuleRun:
    """The rules of one or more tables, end to end. They can be read any number of times.

    `items_on[side]` is the summed length of that side.
    """

    def __init__(self, tables: Iterable[RuleTable], workspace: Workspace) -> None:
        self._tables = SpillPartitions(workspace)
        self.items_on: Counter[str] = Counter()
        for table in tables:
            self._transactions = table.transactions
            self._tables.append(
                *(table.columns[name] for name in COLUMNS),
                table.itemsets.lengths().astype(np.uint8),
                table.itemsets.items,
                table.itemset_rows,
                table.itemset_counts,
            )
            for side in SIDES:
                self.items_on[side] += int(table.lengths(side).sum())

    def __len__(self) -> int:
        return int(self._tables.rows[0])

    def _stored(self) -> Iterator[RuleTable]:
        for *columns, lengths, items, rows, counts in self._tables.blocks():
            named = dict(zip(COLUMNS, columns, strict=True))
            yield RuleTable(named, Sets.of(lengths, items), rows, counts, self._transactions)

    def blocks(self) -> Iterator[RuleTable]:
        """The rules in at least one block."""
        for table in self._stored():
            yield from table.blocks()

    def whole(self) -> RuleTable:
        """All in one table, in memory."""
        return RuleTable.joined(list(self._stored()))

    def first(self, count: int) -> RuleTable:
        """The first few rules."""
        found: list[RuleTable] = []
        for table in self._stored():
            found.append(table.take(slice(count)).trimmed())
            count -= len(found[-1])
            if not count:
                break
        return RuleTable.joined(found)

    def best(self, count: int, measures: Sequence[str]) -> RuleTable:
        """As `RuleTable.best`."""
        best = self.first(0)
        for block in self.blocks():
            if len(best) == count:
                block = block.take(block.outranks(best.take(slice(-1, None)), measures))
            if len(block):
                rivals = RuleTable.joined([best, block.best(count, measures).trimmed()])
                best = rivals.best(count, measures).trimmed()
        return best
