"""One item a column: flags, or quantities of which a positive one means present."""

from typing import Any

import numpy as np
from mpi4py import MPI

from mpimine._data.baskets.names import ItemNumbers
from mpimine._data.baskets.options import BasketOptions
from mpimine._data.baskets.parts import Part
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import Block, Column
from mpimine._io.columns.spellings import NO, YES
from mpimine._io.diagnostics.basket_items import OneHotFacts, judge_quantities
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError


class OneHot:
    """Reads the columns, and watches for one that is an id and no item."""

    def __init__(
        self, table: Table, scheme: ItemScheme, numbers: ItemNumbers, how: BasketOptions
    ) -> None:
        self.columns = table.find_all(scheme.item_columns, "--columns")
        table.require_readable(self.columns)
        self._table = table
        self._names = scheme.item_columns
        self._items = numbers.of_names(Keys.of_texts(self._names))
        self._how = how
        self._rows = 0
        self._present = np.zeros(len(self.columns), np.int64)  # rows, by column
        self._has_quantities = np.zeros(len(self.columns), bool)
        self._first_range = [np.inf, -np.inf]  # of the first column's values

    def items_in(self, block: Block, rows: int) -> Part:
        """Each row's items."""
        values = self._values(block) if isinstance(block, list) else block
        present = np.ascontiguousarray(values > 0)
        if values.dtype != bool and not (values == present).all():
            self._has_quantities |= (present & (values != 1)).any(axis=0)
        least, greatest = self._first_range
        self._first_range = [min(least, values[:, 0].min()), max(greatest, values[:, 0].max())]
        columns = np.flatnonzero(present) % len(self.columns)
        self._present += np.bincount(columns, minlength=len(self.columns))
        self._rows += rows
        return Part(np.count_nonzero(present, axis=1), self._items[columns])

    def _values(self, block: list[Column]) -> Array:
        """Columns of any types as a matrix of numbers."""
        is_text = np.array([not isinstance(cells, np.ndarray) for cells in block])
        texts = np.flatnonzero(is_text).tolist()
        if is_text.all():
            return self._of_text(block, texts).T
        values = np.empty((len(block), len(block[0])), np.float32)
        for index in np.flatnonzero(~is_text).tolist():
            values[index] = block[index]
        if texts:
            values[texts] = self._of_text([block[index] for index in texts], texts)
        return values.T

    def _of_text(self, cells: list[Column], indexes: list[int]) -> Array:
        """A row of numbers for each column. Each spelling is read once."""
        import pyarrow.compute as pc

        from mpimine._io.columns.strings import end_to_end, is_among
        from mpimine._io.parse.numbers import NumberReader

        coded = end_to_end(cells).dictionary_encode()
        codes = coded.indices.to_numpy().reshape(len(cells), -1)
        words = pc.utf8_lower(coded.dictionary)
        numbers, wrong = NumberReader(self._table).parse(coded.dictionary)
        is_yes = is_among(words, YES)
        if (wrong := wrong & ~is_yes & ~is_among(words, NO)).any():
            column, row = np.argwhere(wrong[codes])[0].tolist()
            raise UserError(
                f"column {self._names[indexes[column]]!r} holds {cells[column][row]}, where a "
                "one-hot table has a number, true or false. Leave it out with --ignore, or use "
                "--layout table for items COLUMN=value, or --layout wide if the cells are the items"
            )
        return np.where(is_yes, 1, np.nan_to_num(numbers)).clip(0, 1e30).astype(np.float32)[codes]

    def settle(self, team: Team) -> None:
        """Once all rows are read: doubt numbers that may be no quantities. Collective."""
        has_quantities = team.allreduce(self._has_quantities.astype(np.int32)) > 0
        if not has_quantities.any() or self._how.columns is not None:
            return
        rows, present = team.sum(self._rows), team.allreduce(self._present)
        least, greatest = self._first_range
        spread = team.allreduce(np.array([-float(least), float(greatest)]), MPI.MAX).sum()
        # It may count from 0.
        counts_rows = has_quantities[0] and spread == rows - 1 and present[0] >= rows - 1
        names = np.array(self._names, object)
        facts = OneHotFacts(
            self._names,
            names[has_quantities].tolist(),
            names[has_quantities & (present == rows)].tolist(),
            rows,
            bool(counts_rows),
            float(present.mean() / rows),
        )
        ignored = [self._table.names[c] for c in self._table.find_all(self._how.ignore, "--ignore")]
        judge_quantities(team, facts, ignored, is_guess=self._how.layout is None)

    def originals(self, names: Keys) -> dict[str, Any]:
        """None: a column's name is text, unless the caller labelled it."""
        return {}
