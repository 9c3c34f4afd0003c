"""A counting table: rows of codes, in which equal ones are combined into one line."""

import numpy as np
from numpy.typing import DTypeLike

from mpimine._data.tables.kernels._cells import tally
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

HASHED_LINE_BYTES = 64  # beside its row: a line's slots, weight and position, and their growth


@record
class CountingTable:
    """A run of this rank's rows, with equal ones combined into one line where that pays."""

    codes: Array  # (lines, columns), the decision last
    weights: Array
    first_rows: Array | range  # ascending; a range where each row is a line
    line_of_row: Array | None = None  # if asked for; -1 for a row that stands for no object

    def __len__(self) -> int:
        return len(self.codes)

    def first_rows_of(self, lines: slice | Array) -> Array:
        """Of a span of lines, or of some by their numbers."""
        rows = self.first_rows
        if not isinstance(rows, range):
            return rows[lines]
        if isinstance(lines, slice):
            return np.arange(rows[lines].start, rows[lines].stop)
        return lines + rows.start

    def keep(self, lines: Array) -> None:
        """Keep only these lines, in this order."""
        if self.line_of_row is not None:
            new_lines = np.full(len(self), -1, np.int32)
            new_lines[lines] = np.arange(len(lines))
            self._renumber(new_lines)
        self.codes = self.codes[lines]
        self.weights = self.weights[lines]
        self.first_rows = self.first_rows_of(lines)

    def combine(self) -> None:
        """Merge the lines whose codes have become equal."""
        counter = RowCounter(self.codes.dtype, self.codes.shape[1])
        self._renumber(counter.add(self.codes, self.weights))
        self.codes, self.weights, firsts = counter.contents()
        self.first_rows = self.first_rows_of(firsts)

    def _renumber(self, new_lines: Array) -> None:
        if self.line_of_row is not None:
            self.line_of_row = np.append(new_lines, -1).astype(np.int32)[self.line_of_row]


class RowCounter:
    """Combines equal rows into lines, each with its total weight and its first row's position."""

    def __init__(self, dtype: DTypeLike, width: int, first_position: int = 0) -> None:
        self._distinct = DistinctRows(dtype, width)
        self._totals = np.zeros(0, np.int64)
        self._positions = np.zeros(0, np.int64)
        self._line_bytes = np.dtype(dtype).itemsize * width + HASHED_LINE_BYTES
        self._next_position = first_position
        self.rows = 0

    def __len__(self) -> int:
        return len(self._distinct)

    @property
    def nbytes(self) -> int:
        """About the most that it has taken."""
        return len(self) * self._line_bytes

    def add(self, rows: Array, weights: Array | None = None) -> Array:
        """Count some rows, and give their lines."""
        lines = self._distinct.add(rows)
        if len(self) > len(self._totals):
            grown = np.zeros((2, 4 * len(self)), np.int64)
            grown[:, : len(self._totals)] = self._totals, self._positions
            self._totals, self._positions = grown
        tally(lines, weights, self._next_position, self._totals, self._positions)
        self._next_position += len(rows)
        self.rows += len(rows)
        return lines

    def contents(self) -> tuple[Array, Array, Array]:
        """Each line's row, total weight and first position. Add nothing while holding them."""
        return self._distinct.rows(), self._totals[: len(self)], self._positions[: len(self)]
