"""Baskets in a table: each row gives some items, and rows with one key make one basket."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mpimine._data.baskets.blocks import (
    CELL,
    FOLDED_CELL,
    GROUP_A,
    GROUP_B,
    ID,
    KEPT,
    ROW,
    BasketBlock,
    BasketSource,
    Metadata,
)
from mpimine._data.baskets.fingerprints import KeySample
from mpimine._data.baskets.grouping import Grouping, in_input_order
from mpimine._data.baskets.layouts.item_columns import ItemColumns, OneHotColumns
from mpimine._data.baskets.layouts.records import KeyColumns, Quantities
from mpimine._data.baskets.options import BasketOptions, SalesOptions
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import Block, Column, rows_in
from mpimine._io.table import Table, TableBatch
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError


class TableSource(BasketSource):
    """The layouts `long`, `lists`, `onehot`, `wide` and `table`."""

    table: Table

    def __init__(
        self,
        team: Team,
        table: Table,
        scheme: ItemScheme,
        how: BasketOptions,
        kept: list[int],
        suspected: list[int],
        sales: SalesOptions,
    ) -> None:
        """The `suspected` columns may show returns."""
        super().__init__(table.where)
        self.table = table
        self.scheme = scheme
        self.kept = kept
        self.keys = KeyColumns(table, scheme)
        self.objects: dict[str, Any] = {}  # the caller's own items, where the table lost them
        self._team = team
        self._valued = table.find_all(scheme.valued, "--context")
        table.require_readable(self._valued)
        self._items: OneHotColumns | ItemColumns
        if scheme.layout == "onehot":
            self._items = OneHotColumns(table, scheme, self.numbers, how)
        else:
            self._items = ItemColumns(table, scheme, self.numbers)
        self._sales = sales
        if flags := sales.given(["price", "item_names"]):
            self._open_sales(flags[0], suspected)
        reader = self.prices.quantity_reader if self.prices else None
        self._quantities = Quantities(table, scheme, suspected, reader)
        self._was_read = False
        self.is_free_text = not table.schema.free_text.isdisjoint(
            self._items.columns + self._valued
        )
        self.may_be_padded = scheme.layout != "onehot"
        self.has_empty_baskets = not self.keys.needs_item

    def _open_sales(self, flag: str, suspected: list[int]) -> None:
        from mpimine._data.baskets.sales import Descriptions, Prices

        items, sales = self._items, self._sales
        if self.scheme.layout != "long" or not isinstance(items, ItemColumns) or items.has_lists:
            raise UserError(
                f"{flag} needs one item in each row, and a row of {self.where} is read as "
                f"several; leave it out, or give a table in the long layout, with --basket-column "
                "and --item-column"
            )
        if sales.price is not None:
            self.prices = Prices(self.table, self.scheme, sales.price, suspected)
        if sales.item_names is not None:
            self.descriptions = Descriptions(self._team, self.table, sales.item_names)

    def blocks(self, streaming: bool) -> Iterator[BasketBlock]:
        if not self.keys.columns:
            yield from (block for _, block in self._rows(streaming))
        elif streaming:
            yield from self._grouped_in_order()
        else:
            sample = KeySample(self._team)
            has_columns = self.prices is not None, self.table.comparison is not None
            grouping = Grouping(self._team, self.numbers, self.keys.spelling, sample, *has_columns)
            yield from grouping.baskets(self._rows(streaming))
            if self.table.comparison:
                self._refuse_mixed(grouping.mixed_keys)
            self.sampled_ids = {at: self.keys.id_of(key) for at, key in sample.own_keys().items()}
            self.grouping_bytes = grouping.needed_bytes
        self.inputs = self.table.numbering.inputs

    def _refuse_mixed(self, own_keys: list[bytes]) -> None:
        if keys := [key for some in self._team.allgather(own_keys) for key in some]:
            assert self.table.comparison
            column = self.table.names[self.table.comparison.columns[0]]
            raise UserError(
                f"--compare {self._sales.compare!r} holds for only some rows of the basket "
                f"{self.keys.id_of(min(keys))!r}, and a basket must lie in one group; add "
                f"{column!r} to --basket-column, or compare by a column that has one value in "
                "each basket"
            )

    def count_rows(self) -> int:
        if self.table.rows is not None:
            return self.table.rows
        for _ in self.table.batches([]):
            pass
        return len(self.table.numbering.own)

    def originals(self, names: Keys) -> dict[str, Any]:
        return self.objects or self._items.originals(names)

    def _grouped_in_order(self) -> Iterator[BasketBlock]:
        """Baskets move among the ranks, so their row numbers count from the input's first row."""
        from mpimine._data.baskets.sorted_keys import KeyOrder, by_runs, keys_ascend

        first_pass = (block for _, block in self._rows(streaming=True))
        own = KeyOrder.over(first_pass, self.numbers, self.keys.spelling != "exact")
        numbering = self.table.numbering
        own.count_rows_from(numbering.own.start)
        seen = self._team.allgather(own)
        rows = self._rows(streaming=True, first_row=numbering.own.start)
        if keys_ascend(seen):
            yield from by_runs(self._team, (block for _, block in rows), seen, self.numbers)
        else:
            grouping = Grouping(self._team, self.numbers, self.keys.spelling)
            yield from in_input_order(self._team, grouping.baskets(rows), numbering.total)
            self.grouping_bytes = grouping.needed_bytes

    def _rows(self, streaming: bool, first_row: int = 0) -> Iterator[tuple[Column, BasketBlock]]:
        """Each block's keys, and its rows as if each were a basket."""
        groups = self._items.columns, self.keys.columns, self._valued, self._quantities.columns
        columns = [column for group in groups for column in group]
        columns += [reader.column for reader in (self.prices, self.descriptions) if reader]
        keys_end = len(self.keys.columns)
        valued_end = keys_end + len(self._valued)
        quantities_end = valued_end + len(self._quantities.columns)
        is_onehot = self.scheme.layout == "onehot"
        for batch in self.table.batches(columns, self.kept, lists=True, any_order=is_onehot):
            cell_block = batch.passing()
            if not rows_in(cell_block):
                continue
            item_cells, others = _split_columns(cell_block, len(self._items.columns))
            key_cells, valued = others[:keys_end], others[keys_end:valued_end]
            quantities = self._quantities.of_rows(others[valued_end:quantities_end])
            is_counted = None if quantities is None else quantities > 0
            block = self._items.items_in(item_cells, rows_in(cell_block))
            if self.prices:
                block.amounts = self.prices.amounts(
                    others[quantities_end], quantities, block.lengths
                )
            if self.descriptions:
                self.descriptions.add(others[-1], is_counted, block.lengths, block.items)
            if batch.meets is not None:
                block.groups = np.where(batch.meets, np.uint8(GROUP_A), np.uint8(GROUP_B))
            if self.keys.columns:  # since no basket is whole until all rows are read
                self.numbers.require_to_fit(self._team.workspace, self.where)
            keys = self.keys.joined(key_cells)
            if streaming or valued:
                rows = first_row + batch.places() if streaming else None
                block.metadata = self._metadata(batch, rows, keys, valued)
            keys, block = self.keys.without_gaps(batch, key_cells, keys, block, is_counted)
            if len(block):
                yield keys, block
        if not self._was_read:
            self._quantities.finish(self._team)
            self.keys.finish(self._team)
            self._items.finish(self._team)
            if self.prices:
                self.prices.finish(self._team)
            if self.descriptions:
                self.descriptions.name_items(self.numbers)
        self._was_read = True

    def _metadata(
        self, batch: TableBatch, rows: Array | None, keys: Column, valued: list[Column]
    ) -> Metadata:
        import pyarrow as pa

        from mpimine._data.baskets.values import has_folded_values, with_nulls

        metadata = {} if rows is None else {ROW: rows}
        if keys is not None:
            metadata[ID] = keys.copy() if isinstance(keys, np.ndarray) else keys
        for column, cells in zip(self._valued, valued, strict=True):
            kind = FOLDED_CELL if has_folded_values(self.table, column) else CELL
            metadata[kind + self.table.names[column]] = with_nulls(cells)
        for column, cells in zip(self.kept, batch.originals, strict=True):
            passing = cells if batch.passes is None else cells.filter(batch.passes)
            metadata[KEPT + self.table.names[column]] = passing
        return pa.table(metadata)


def _split_columns(cell_block: Block, count: int) -> tuple[Block, list[Column]]:
    """The first columns of a block, still as a matrix if it is one, and the others."""
    if isinstance(cell_block, list):
        return cell_block[:count], cell_block[count:]
    return cell_block[:, :count], list(cell_block[:, count:].T)
