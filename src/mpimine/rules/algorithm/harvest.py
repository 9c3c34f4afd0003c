"""Collect the rules as they are made, and put them in the order of the result."""

from collections.abc import Iterator

import numpy as np

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi.sort import COPIES, SampleSort, stable_order
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.rules.algorithm.directory import Directory
from mpimine.rules.algorithm.run import RuleRun
from mpimine.rules.algorithm.table import COLUMNS, RuleTable, renumber

RULE = [(name, np.uint32) for name in COLUMNS]  # `itemset` is as yet a row among all itemsets
KEYED_RULE = [*RULE, ("key", np.float64)]


class Harvest:
    """This rank's rules so far: all of them, or with `top` at least the best so many.

    The rules of one itemset must come in their final order.
    """

    def __init__(self, workspace: Workspace, is_sorted: bool, top: int | None) -> None:
        self._dtype = np.dtype(KEYED_RULE if is_sorted else RULE)
        self._order_by = ["key", "itemset"] if is_sorted else ["itemset"]
        self._rules = SpillPartitions(workspace)
        self._top = top
        self.bar = np.inf  # a rule with a higher key can't be among the top
        # So many top rules that they don't fit are picked only once all are sorted.
        self._cut_at = np.inf
        if top and workspace.fits(2 * top * self._dtype.itemsize * COPIES, Share.STEP):
            self._cut_at = 2 * top + tuning.rule_spare_rules

    def __len__(self) -> int:
        return int(self._rules.rows[0])

    def add(self, rules: dict[str, Array]) -> None:
        """Append some rules, given as a column for each field of `RULE` or `KEYED_RULE`."""
        rows = np.empty(len(rules["itemset"]), self._dtype)
        for name, column in rules.items():
            rows[name] = column
        if len(rows):
            self._rules.append(rows)
        if len(self) > self._cut_at:
            self._cut()

    def _cut(self) -> None:
        (rows,) = self._rules.take(np.empty(0, self._dtype))
        best = rows.take(stable_order([rows[name] for name in self._order_by])[: self._top])
        self._rules.append(best)
        self.bar = best["key"][-1]

    def finish(self, team: Team, directory: Directory) -> RuleRun:
        """This rank's share of all rules, in order. Collective, and the end of the harvest."""
        return RuleRun(self._tables(team, directory), team.workspace)

    def _tables(self, team: Team, directory: Directory) -> Iterator[RuleTable]:
        sort = SampleSort(team, self._rules, self._dtype, self._order_by)
        del self._rules  # and its scratch file with it
        place = sort.first_place
        for piece in sort.pieces():
            kept = piece[: max(self._top - place, 0)] if self._top else piece
            place += len(piece)
            columns = {name: kept[name].copy() for name in COLUMNS}
            rows = renumber(columns["itemset"])
            itemsets, counts = directory.fetch(rows)
            yield RuleTable(columns, itemsets, rows, counts, directory.transactions)
