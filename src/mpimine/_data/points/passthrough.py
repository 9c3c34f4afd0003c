"""Passthrough columns: those of --keep, --group-by and --time, in their original types.

A passthrough column is a NumPy array if it holds plain numbers, and a chunked Arrow array
otherwise. Either may be spilled to scratch.
"""

import pickle
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from mpimine._io.columns.schema import Column
from mpimine._io.table import Table
from mpimine._memory.blocks import column_spans
from mpimine._memory.columns import ColumnBuilder, LazyColumn, LongColumn, pieces, rewritten
from mpimine._mpi.shuffle import Route, Traffic
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning


def no_cells(table: Table, column: int) -> Column:
    """An empty column of the type in which the table's column is held."""
    import pyarrow as pa

    if table.is_plain_number(column):
        return np.empty(0, table.dtypes[column])
    return pa.chunked_array([], table.original_type(column))


def is_text(cells: LongColumn) -> bool:
    """Whether the cells are strings, which may be coded as categories."""
    if isinstance(cells[:0], np.ndarray):
        return False
    from pyarrow import types

    kind = cells[:0].type
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind))


def chosen(cells: LongColumn, mask: LongColumn | None) -> LongColumn:
    """The cells for which the mask is true; all of them if the mask is None."""
    return cells if mask is None else rewritten(_filtered, cells, mask)


def _filtered(cells: Column, mask: Array) -> Column:
    return cells.compress(mask, axis=0) if isinstance(cells, np.ndarray) else cells.filter(mask)


def text_blocks(column: LongColumn) -> Iterator[Any]:
    """The cells as Arrow arrays of text, in which a missing cell is empty."""
    from mpimine._io.columns.strings import as_text

    for (cells,) in pieces(column):
        is_numpy = isinstance(cells, np.ndarray)
        for span in column_spans(cells, most_rows=tuning.write_block_rows):
            yield as_text(cells[span] if is_numpy else plain_cells(cells[span]))


def plain_cells(cells: Any) -> Any:
    """One Arrow array of numbers, times or text. Lists, bytes and UUIDs are spelled as in CSV."""
    import pyarrow as pa

    from mpimine._io.columns.arrow import is_list
    from mpimine._io.write.cells import as_json, simple_columns

    (simple,) = simple_columns(pa.table({"cells": cells}))
    return as_json(simple) if is_list(simple.type) else simple


def as_text_column(*columns: LongColumn) -> LongColumn:
    """The columns end to end, as text."""
    import pyarrow as pa

    lazy = next((cells for cells in columns if isinstance(cells, LazyColumn)), None)
    texts = ColumnBuilder.like(lazy, pa.chunked_array([], pa.string()))
    for cells in columns:
        for text in text_blocks(cells):
            texts.append(text)
    return texts.finish()


def send_cells(team: Team, cells: Column, destinations: Array) -> Column:
    """Send each cell to a rank. Returns those received, in `Route.send`'s order. Collective."""
    route = Route(team, destinations)
    if isinstance(cells, np.ndarray):
        return route.send(cells)
    import pyarrow as pa

    shares = np.split(route.order, np.cumsum(route.counts)[:-1])
    messages = [pickle.dumps(cells.take(share), protocol=5) for share in shares]
    traffic = Traffic.of(team, np.array(list(map(len, messages))))
    received = traffic.carry(np.frombuffer(b"".join(messages), np.uint8))
    by_sender = np.split(received, np.cumsum(traffic.incoming)[:-1])
    arrived = [pickle.loads(message.data) for message in by_sender]
    return pa.chunked_array([chunk for part in arrived for chunk in part.chunks], cells.type)


def numbered_rows(first_row: int, columns: dict[str, LongColumn]) -> Iterator[Any]:
    """The columns as Arrow tables for a writer, after a column `row`. At least one is yielded."""
    import pyarrow as pa

    for piece in pieces(*columns.values()):
        most_bytes, most_rows = tuning.write_block_bytes, tuning.write_block_rows
        blocks = column_spans(*piece, most_bytes=most_bytes, most_rows=most_rows)
        for span in progress.over(list(blocks) or [slice(0, 0)]):
            block = [cells[span] for cells in piece]
            numbers = first_row + np.arange(len(block[0]))
            first_row += len(numbers)
            yield pa.table([numbers, *block], ["row", *columns])


def with_free_names(columns: dict[str, Column], reserved: Collection[str]) -> dict[str, Column]:
    """The columns, with the prefix `input_` on any name that is reserved or already taken."""
    renamed: dict[str, Column] = {}
    for name, cells in columns.items():
        while name in reserved or name in renamed:
            name = f"input_{name}"
        renamed[name] = cells
    return renamed
