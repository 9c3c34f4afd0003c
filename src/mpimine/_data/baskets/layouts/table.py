"""Baskets in a table: each row gives some items, and rows with one key make one basket."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mpimine._data.baskets.grouping import Grouping
from mpimine._data.baskets.layouts.cells import ItemCells
from mpimine._data.baskets.layouts.keys import KeyColumns
from mpimine._data.baskets.layouts.onehot import OneHot
from mpimine._data.baskets.layouts.quantities import Quantities
from mpimine._data.baskets.options import BasketOptions
from mpimine._data.baskets.ordering import in_input_order
from mpimine._data.baskets.parts import CELL, FOLDED_CELL, ID, KEPT, ROW, Facts, Part, Source
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import Block, Column, rows_in
from mpimine._io.table import Table, TableBatch
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array


class TableSource(Source):
    """The layouts `long`, `lists`, `onehot`, `wide` and `table`."""

    table: Table

    def __init__(
        self,
        team: Team,
        table: Table,
        scheme: ItemScheme,
        how: BasketOptions,
        kept: list[int],
        watched: list[int],
    ) -> None:
        """The `watched` columns may show returns."""
        super().__init__(table.where)
        self.table = table
        self.scheme = scheme
        self.kept = kept
        self.keys = KeyColumns(table, scheme)
        self.objects: dict[str, Any] = {}  # the caller's own items, where the table lost them
        self._team = team
        self._valued = table.find_all(scheme.valued, "--context")
        table.require_readable(self._valued)
        self._items: OneHot | ItemCells
        if scheme.layout == "onehot":
            self._items = OneHot(table, scheme, self.numbers, how)
        else:
            self._items = ItemCells(table, scheme, self.numbers)
        self._quantities = Quantities(table, scheme, watched)
        self._was_read = False
        self.is_free_text = not table.schema.free_text.isdisjoint(
            self._items.columns + self._valued
        )
        self.may_be_padded = scheme.layout != "onehot"
        self.has_empty_baskets = not self.keys.needs_item

    def parts(self, streaming: bool) -> Iterator[Part]:
        if not self.keys.columns:
            yield from (part for _, part in self._rows(streaming))
        elif streaming:
            yield from self._grouped_in_order()
        else:
            grouping = Grouping(self._team, self.numbers, self.keys.spelling)
            yield from grouping.baskets(self._rows(streaming))
            self.grouping_bytes = grouping.needed_bytes
        self.inputs = self.table.numbering.inputs

    def count_rows(self) -> int:
        if self.table.rows is not None:
            return self.table.rows
        for _ in self.table.batches([]):
            pass
        return len(self.table.numbering.own)

    def originals(self, names: Keys) -> dict[str, Any]:
        return self.objects or self._items.originals(names)

    def _grouped_in_order(self) -> Iterator[Part]:
        """Baskets move among the ranks, so their row numbers count from the input's first row."""
        from mpimine._data.baskets.runs import Lookout, by_runs, keys_ascend

        first_pass = (part for _, part in self._rows(streaming=True))
        own = Lookout.over(first_pass, self.numbers, self.keys.spelling != "exact")
        numbering = self.table.numbering
        own.count_rows_from(numbering.own.start)
        seen = self._team.allgather(own)
        rows = self._rows(streaming=True, first_row=numbering.own.start)
        if keys_ascend(seen):
            yield from by_runs(self._team, (part for _, part in rows), seen, self.numbers)
        else:
            grouping = Grouping(self._team, self.numbers, self.keys.spelling)
            yield from in_input_order(self._team, grouping.baskets(rows), numbering.total)
            self.grouping_bytes = grouping.needed_bytes

    def _rows(self, streaming: bool, first_row: int = 0) -> Iterator[tuple[Column, Part]]:
        """Each block's keys, and its rows as if each were a basket."""
        groups = self._items.columns, self.keys.columns, self._valued, self._quantities.columns
        columns = [column for group in groups for column in group]
        keys_end = len(self.keys.columns)
        valued_end = keys_end + len(self._valued)
        for batch in self.table.batches(columns, self.kept, lists=True):
            block = batch.passing()
            if not rows_in(block):
                continue
            item_cells, others = _parted(block, len(self._items.columns))
            key_cells, valued = others[:keys_end], others[keys_end:valued_end]
            counting = self._quantities.counting(others[valued_end:])
            part = self._items.items_in(item_cells, rows_in(block))
            if self.keys.columns:  # since no basket is whole until all rows are read
                self.numbers.require_to_fit(self._team.workspace, self.where)
            keys = self.keys.joined(key_cells)
            if streaming or valued:
                rows = first_row + batch.places() if streaming else None
                part.facts = self._facts(batch, rows, keys, valued)
            keys, part = self.keys.without_gaps(batch, key_cells, keys, part, counting)
            if len(part):
                yield keys, part
        if not self._was_read:
            self._quantities.settle(self._team)
            self.keys.settle(self._team)
            self._items.settle(self._team)
        self._was_read = True

    def _facts(
        self, batch: TableBatch, rows: Array | None, keys: Column, valued: list[Column]
    ) -> Facts:
        import pyarrow as pa

        from mpimine._data.baskets.values import has_folded_values, with_nulls

        facts = {} if rows is None else {ROW: rows}
        if keys is not None:
            facts[ID] = keys.copy() if isinstance(keys, np.ndarray) else keys
        for column, cells in zip(self._valued, valued, strict=True):
            kind = FOLDED_CELL if has_folded_values(self.table, column) else CELL
            facts[kind + self.table.names[column]] = with_nulls(cells)
        for column, cells in zip(self.kept, batch.originals, strict=True):
            passing = cells if batch.passes is None else cells.filter(batch.passes)
            facts[KEPT + self.table.names[column]] = passing
        return pa.table(facts)


def _parted(block: Block, count: int) -> tuple[Block, list[Column]]:
    """The first columns of a block, still as a matrix if it is one, and the others."""
    if isinstance(block, list):
        return block[:count], block[count:]
    return block[:, :count], list(block[:, count:].T)
