"""All the conditions of `--where` together: a row passes if it meets each of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mpimine._io.columns.schema import Column
from mpimine._io.filters.condition import Condition, Outcome
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

if TYPE_CHECKING:
    from mpimine._io.filters.text import TextTest


class Filter:
    """The `RowFilter` of a table. Making one is collective."""

    def __init__(
        self, team: Team, table: Table, conditions: Sequence[str], flag: str = "--where"
    ) -> None:
        self._conditions: list[Condition] = []
        self._text_tests: dict[Condition, TextTest] = {}
        for text in conditions:
            self._conditions.append(condition := Condition(table, text, flag))
            if not condition.is_numeric:
                self._text_tests[condition] = _text_test(team, table, condition)
        self.columns = [condition.column for condition in self._conditions]

    def passes(self, columns: list[Column]) -> Array:
        """Which rows meet every condition, given the cells of `self.columns`."""
        pairs = list(zip(self._conditions, columns, strict=True))
        outcomes = [self._test(condition, cells) for condition, cells in pairs]
        passes = np.logical_and.reduce([holds | wrong for holds, wrong in outcomes])
        # A cell of the wrong kind matters only in a row that no other condition leaves out.
        for (condition, cells), (_, wrong) in zip(pairs, outcomes, strict=True):
            if (undecided := wrong & passes).any():
                raise condition.refusal_of(str(cells[int(undecided.argmax())]))
        return passes

    def _test(self, condition: Condition, cells: Column) -> Outcome:
        holds, wrong = self._text_tests.get(condition, condition).test(cells)
        return (~holds if condition.is_negated else holds), wrong

    def settle(self, team: Team) -> None:
        """Refuse what shows only in the whole column. Collective."""
        for text_test in self._text_tests.values():
            text_test.settle(team)


def _text_test(team: Team, table: Table, condition: Condition) -> "TextTest":
    from mpimine._io.filters.text import TextTest  # which needs pyarrow

    return TextTest(team, table, condition)
