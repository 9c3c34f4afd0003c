"""The columns that name a row's basket."""

from typing import Any

import numpy as np

from mpimine._data.baskets.grouping import KEY_SEPARATOR
from mpimine._data.baskets.parts import Part
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import Column
from mpimine._io.diagnostics.spelling import is_folded
from mpimine._io.table import Table, TableBatch
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError


class KeyColumns:
    """Makes one key of each row's cells, and notes the rows that lack a key or an item."""

    def __init__(self, table: Table, scheme: ItemScheme) -> None:
        self.columns = table.find_all(scheme.basket_columns, "--basket-column")
        table.require_readable(self.columns)
        table.use_spellings(self.columns)
        self._table = table
        self._layout = scheme.layout
        dtypes = [table.dtypes[column] for column in self.columns]
        self._is_integer = len(dtypes) == 1 and dtypes[0] is not None and dtypes[0].kind in "iu"
        spelling = table.options.spelling
        is_text = any(dtype is None for dtype in dtypes)
        is_free_text = not table.schema.free_text.isdisjoint(self.columns)
        self.spelling = spelling if is_text and is_folded(spelling, is_free_text) else "exact"
        # A list may well be empty. A record without its one item is no record.
        has_lists = table.schema.lists.intersection(table.find_all(scheme.item_columns, ""))
        self.needs_item = scheme.layout == "long" and not (has_lists or scheme.item_delimiter)
        self._skipped = self._kept = 0
        self._orphan: tuple[int, str] | None = None  # the first row with no key, and the column

    def id_type(self) -> Any:
        """The pyarrow type of the keys; None if there are none."""
        import pyarrow as pa

        if self._is_integer:
            return pa.from_numpy_dtype(self._table.dtypes[self.columns[0]])
        return pa.string() if self.columns else None

    def joined(self, cells: list[Column]) -> Column:
        """The keys: integers, or else text."""
        if self._is_integer or not cells:
            return cells[0] if cells else None
        import pyarrow.compute as pc

        from mpimine._io.columns.strings import as_text

        if len(cells) == 1:
            return as_text(cells[0])
        return pc.binary_join_element_wise(*map(as_text, cells), KEY_SEPARATOR)

    def without_gaps(
        self,
        batch: TableBatch,
        cells: list[Column],
        keys: Column,
        part: Part,
        counting: Array | None,
    ) -> tuple[Column, Part]:
        """Leave out the rows that belong to no basket, and any that aren't `counting`."""
        if not cells:
            return keys, part if counting is None else part.take(np.flatnonzero(counting))
        has_items = (part.lengths > 0) | (self._layout == "table")
        if counting is not None:
            has_items &= counting
        wanted = has_items.copy() if self.needs_item else np.ones(len(part), bool)
        for column, own in zip(self.columns, cells, strict=True):
            is_named = _is_filled(own)
            if not is_named.all() and (orphans := has_items & ~is_named).any():
                orphan = int(batch.places()[orphans.argmax()]), self._table.names[column]
                self._orphan = min(orphan, self._orphan or orphan)
            wanted &= is_named
        self._skipped += int(np.count_nonzero(~wanted if counting is None else counting & ~wanted))
        if counting is not None:
            wanted &= counting
        self._kept += int(np.count_nonzero(wanted))
        if wanted.all():
            return keys, part
        rows = np.flatnonzero(wanted)
        return keys.take(rows), part.take(rows)

    def settle(self, team: Team) -> None:
        """Once all rows are read: refuse or report what was noted. Collective."""
        if self._orphan:
            row, name = self._orphan
            raise UserError(
                f"data row {self._table.numbering.own.start + row} (from 0) of {self._table.where} "
                f"has an item but nothing in {name!r}; fill that column in"
            )
        if self.columns and (skipped := team.sum(self._skipped)):
            if not team.sum(self._kept):
                raise UserError(f"no row of {self._table.where} has an item; check --item-column")
            team.note(f"skipped {skipped:,} row(s) with an empty item")


def _is_filled(cells: Column) -> Array:
    if isinstance(cells, np.ndarray):
        return cells == cells
    from mpimine._io.columns.strings import as_text, is_filled

    return is_filled(as_text(cells))
