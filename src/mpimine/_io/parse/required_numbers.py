"""Read columns as numbers, and refuse a wrong cell by its row."""

import re
from collections.abc import Sequence

import numpy as np

from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import GROUPED, MISSING_ELSEWHERE, NO_NUMBER
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError


class NumericColumns:
    """Notes the first wrong cell while blocks stream by.

    Its row number is known only once all ranks have read, so `settle` raises it then. Until then,
    `first_row` is a block's place among the rows that this rank was given.
    """

    def __init__(self, table: Table, columns: list[int]) -> None:
        self._table = table
        self._fault: tuple[int, str] | None = None
        self.reader = None
        if any(table.dtypes[column] is None for column in columns):
            from mpimine._io.parse.numbers import NumberReader

            self.reader = NumberReader(table)

    def floats(self, cells: Column, column: int, first_row: int, hint: str) -> Array:
        """One column's values, NaN where a cell is missing. `hint` is for a cell with a word."""
        if isinstance(cells, np.ndarray):
            return cells
        return self._parsed([cells], [column], first_row, hint)[0]

    def matrix(
        self, cells: Sequence[Column], columns: Sequence[int], first_row: int, hint: str
    ) -> Array:
        """As `floats` for several columns, shape (rows, columns). One call parses them all."""
        texts = [index for index, part in enumerate(cells) if not isinstance(part, np.ndarray)]
        if len(texts) == len(cells):
            return self._parsed(cells, columns, first_row, hint).T
        values = np.empty((len(cells), len(cells[0])))
        for index, part in enumerate(cells):
            if isinstance(part, np.ndarray):
                values[index] = part
        if texts:
            parts = [cells[index] for index in texts]
            values[texts] = self._parsed(parts, [columns[i] for i in texts], first_row, hint)
        return values.T

    def _parsed(
        self, cells: Sequence[Column], columns: Sequence[int], first_row: int, hint: str
    ) -> Array:
        """A row of values for each column of text."""
        from mpimine._io.columns.strings import end_to_end, is_among

        assert self.reader
        text = end_to_end(cells)
        values, wrong = self.reader.read(text)
        if wrong.any():
            wrong = (wrong & ~is_among(text, NO_NUMBER)).reshape(len(cells), -1)
            row = int(wrong.any(axis=0).argmax())
            index = int(wrong[:, row].argmax())
            why = f"is not a number; {_hint_for(str(cells[index][row]), hint)}"
            self.refuse(wrong[index], cells[index], columns[index], first_row, why)
        return values.reshape(len(cells), -1)

    def counts(self, cells: Column, column: int, first_row: int) -> Array:
        """Exact whole numbers from 0 up, as int64."""
        values = self.floats(cells, column, first_row, "correct that cell")
        if isinstance(cells, np.ndarray):
            whole = (values == np.floor(values)) & (values < 2**63)
            integers = np.where(whole, values, 0).astype(np.int64)
        else:
            from mpimine._io.columns.strings import as_text
            from mpimine._io.parse.numbers import exact_integers

            integers, whole = exact_integers(as_text(cells), values)
        why = "is not a valid --weight, which must be a whole number from 0 to 2^63"
        self.refuse(~whole | (integers < 0), cells, column, first_row, why)
        return integers

    def refuse(self, wrong: Array, cells: Column, column: int, first_row: int, why: str) -> None:
        """Note the first of the `wrong` cells, unless one in an earlier row is known."""
        if not wrong.any():
            return
        at = int(wrong.argmax())
        if self._fault is None or first_row + at < self._fault[0]:
            what = f"{str(cells[at])!r} in column {self._table.names[column]!r} {why}"
            self._fault = first_row + at, what

    def settle(self, team: Team) -> None:
        """Refuse the first wrong cell, or else ambiguous decimal marks. Collective."""
        if self._fault:
            row, what = self._fault
            row = self._table.numbering.rows_of(row)
            raise UserError(f"data row {row} (from 0) of {self._table.where}: {what}")
        if self.reader and (ambiguity := self.reader.ambiguity(team.allgather(self.reader.marks))):
            raise UserError(f"in {self._table.where}, {ambiguity}")


def _hint_for(cell: str, otherwise: str) -> str:
    if re.fullmatch(GROUPED, cell):
        return "to read groups of thousands, name the decimal mark with --decimal"
    if cell.lower() in MISSING_ELSEWHERE or not cell.strip("-."):
        return f"if it means missing, use --missing-words='{cell}'"
    return otherwise
