"""Cells that spell their items: one each, a list, or several between a delimiter."""

from typing import Any

import numpy as np

from mpimine._data.baskets.names import ItemNumbers
from mpimine._data.baskets.parts import Part, kept_lengths
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.missing import MissingWords
from mpimine._io.columns.schema import Block, Column, columns_of
from mpimine._io.columns.spellings import MISSING
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._native._order import group_order
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array


class ItemCells:
    """Reads the item column of the long layout, a column of lists, or a wide table's columns."""

    def __init__(self, table: Table, scheme: ItemScheme, numbers: ItemNumbers) -> None:
        self.columns = table.find_all(scheme.item_columns, "--item-column")
        table.use_spellings(self.columns)
        self._table = table
        self._numbers = numbers
        self._delimiter = scheme.item_delimiter
        self._no_items = set(MISSING if scheme.layout == "wide" else ())
        self._missing_words = MissingWords(table.options.missing_words).words

    def items_in(self, block: Block, rows: int) -> Part:
        """Each row's items."""
        columns = columns_of(block)
        if len(columns) == 1:
            return self._of_column(columns[0])
        if not columns:
            return Part(np.zeros(rows, np.int64), np.empty(0, np.uint32))
        from mpimine._io.columns.strings import end_to_end, holds_lists

        lists = [cells for cells in columns if holds_lists(cells)]
        single = [_without_negative_zeros(cells) for cells in columns if not holds_lists(cells)]
        joined = [*lists, end_to_end(single)] if single else lists
        by_cell = Part.joined([self._of_column(cells) for cells in joined])
        row_of_cell = np.tile(np.arange(rows, dtype=np.uint32), len(columns))
        order, lengths = group_order(np.repeat(row_of_cell, by_cell.lengths), rows)
        return Part(lengths, by_cell.items[order])

    def _of_column(self, cells: Column) -> Part:
        one_each = np.ones(len(cells), np.uint8)
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "iu":
            return Part(one_each, self._numbers.of_cells(cells))
        from mpimine._io.columns import strings

        lengths, no_items = one_each, self._no_items
        if strings.holds_lists(cells) or self._delimiter:
            lengths, cells = self._listed(cells)
            no_items = no_items | self._missing_words  # which the table blanks only in whole cells
        text = strings.as_text(_without_negative_zeros(cells))
        is_item = strings.is_filled(text)
        if no_items:
            is_item &= ~strings.is_among(text, list(no_items))
        if is_item.all():
            return Part(lengths, self._numbers.of_cells(text))
        return Part(kept_lengths(lengths, is_item), self._numbers.of_cells(text.filter(is_item)))

    def _listed(self, cells: Column) -> tuple[Array, Column]:
        """The length of each cell's list, and all their items."""
        import pyarrow.compute as pc

        from mpimine._io.columns.strings import as_text, holds_lists, trimmed

        lists = cells if holds_lists(cells) else pc.split_pattern(as_text(cells), self._delimiter)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
        items = lists.flatten()
        if holds_lists(cells) and self._delimiter:
            inner, items = self._listed(items)
            return kept_lengths(lengths, inner), items
        return lengths, trimmed(_without_negative_zeros(items))

    def settle(self, team: Team) -> None:
        """Nothing is left to check once all rows are read."""

    def originals(self, names: Keys) -> dict[str, Any]:
        """Numbers and booleans of a frame or of Parquet, as such."""
        if self._table.files and self._table.files[0].format != "Parquet":
            return {}
        kinds = {self._kind(column) for column in self.columns} - {"null"}
        if kinds == {"bool"}:
            return {"true": True, "false": False}
        if not kinds or not kinds <= {"integer", "float"}:
            return {}
        own = (name for name in names.texts() if "=" not in name)  # and no context
        return {name: _number(name, "integer" in kinds) for name in own}

    def _kind(self, column: int) -> str:
        import pyarrow as pa

        kind = self._table.original_type(column)
        while hasattr(kind, "value_type"):  # a list, or categories
            kind = kind.value_type
        if pa.types.is_integer(kind):
            return "integer"
        return "float" if pa.types.is_floating(kind) else str(kind)


def _without_negative_zeros(cells: Column) -> Column:
    """Adding 0.0 makes 0.0 of -0.0."""
    if isinstance(cells, np.ndarray):
        return cells + cells.dtype.type(0) if cells.dtype.kind == "f" else cells
    if str(cells.type) in ("float", "double"):
        return _without_negative_zeros(cells.to_numpy(zero_copy_only=False))
    return cells


def _number(name: str, has_integers: bool) -> int | float:
    return int(name) if has_integers and name.removeprefix("-").isdecimal() else float(name)
