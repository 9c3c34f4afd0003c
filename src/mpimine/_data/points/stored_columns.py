"""Passthrough columns in HDF5: plain numbers as they are, and all else as text with its type.

Text is a dataset of UTF-8 strings, padded to the longest cell so that all ranks can write at once.
Where a few long cells would make that mostly padding, the column is a group instead, with the bytes
of all cells as `items`, and n + 1 `offsets`.
"""

import base64
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np

from mpimine._data.points.passthrough import text_blocks
from mpimine._io.write.hdf5 import Appender, RaggedAppender, Spread
from mpimine._memory.blocks import BLOCK_BYTES, block_spans
from mpimine._memory.columns import PIECE_ROWS, ColumnBuilder, LongColumn, SpilledColumn
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, spans

Types = dict[str, str]  # by a dataset's path, its Arrow type: a schema of one field, in base64

ALWAYS_PADDED_BYTES = 256  # of the longest cell
MOST_PADDED_GROWTH = 4  # of a column with a longer one


def plan_text(
    team: Team, path: str, cells: LongColumn, types: Types
) -> tuple[Spread, Callable[[Appender], None]]:
    """The datasets of an Arrow column, and what fills them. Its type joins `types`. Collective."""
    types[path] = _spelled(cells[:0].type)
    longest, size = 1, 0
    for keys in _keys_in(cells):
        longest = max(longest, int(np.diff(keys.offsets).max(initial=0)))
        size += len(keys.data)
    width = team.max(longest)
    if width > ALWAYS_PADDED_BYTES and (
        width * team.sum(len(cells)) > MOST_PADDED_GROWTH * team.sum(size)
    ):
        datasets = RaggedAppender.datasets(team, path, len(cells), size, np.uint8)
        return datasets, partial(_fill_ragged, path, cells)
    padded = {path: (h5py.string_dtype(length=width), len(cells))}
    return padded, partial(_fill_padded, path, cells, width)


def _keys_in(cells: LongColumn) -> Iterator[Keys]:
    from mpimine._io.columns.strings import keys_of

    return map(keys_of, text_blocks(cells))


def _fill_ragged(path: str, cells: LongColumn, out: Appender) -> None:
    ragged = RaggedAppender(out, path)
    for keys in _keys_in(cells):
        ragged.append(keys.offsets, keys.data)


def _fill_padded(path: str, cells: LongColumn, width: int, out: Appender) -> None:
    for keys in _keys_in(cells):
        for span in spans(0, len(keys), BLOCK_BYTES // width + 1):
            offsets = keys.offsets[span.start : span.stop + 1]
            is_text = np.arange(width, dtype=np.int32) < np.diff(offsets).astype(np.int32)[:, None]
            padded = np.zeros(is_text.shape, np.uint8)
            padded[is_text] = keys.data[offsets[0] : offsets[-1]]
            out.append(path, padded.reshape(-1).view(h5py.string_dtype(length=width)))


def stored_rows(node: h5py.Dataset | h5py.Group) -> int:
    """The number of a stored column's rows."""
    return len(node["offsets"]) - 1 if isinstance(node, h5py.Group) else len(node)


def read_cells(
    file: h5py.File,
    group: str,
    names: list[str],
    rows: range,
    types: Types,
    spill_to: Workspace | None = None,
) -> dict[str, LongColumn]:
    """Some rows of the stored columns."""
    columns = {}
    scratch = ScratchFile(spill_to) if spill_to and names else None
    for name in names:
        path = column_path(group, name)
        node = file[path]
        is_ragged = isinstance(node, h5py.Group)
        if not is_ragged and node.dtype.kind != "S":
            columns[name] = read_rows(node, rows, spill_to)
            continue
        column = ColumnBuilder(_restored(_binary(np.empty(0, "S1")), types.get(path)))
        if spill_to:
            column.spill(spill_to, scratch)
        for block in (_ragged_blocks if is_ragged else _padded_blocks)(node, rows):
            for chunk in _restored(block, types.get(path)).chunks:
                column.append(chunk)
        columns[name] = column.finish()
    return columns


def _padded_blocks(dataset: h5py.Dataset, rows: range) -> Iterator[Any]:
    for span in spans(rows.start, rows.stop, BLOCK_BYTES // dataset.dtype.itemsize + 1):
        yield _binary(dataset[span])


def _binary(padded: Array) -> Any:
    import pyarrow as pa

    return pa.array(padded, pa.binary())


def _ragged_blocks(group: h5py.Group, rows: range) -> Iterator[Any]:
    for span in spans(rows.start, rows.stop, PIECE_ROWS):
        offsets = group["offsets"][span.start : span.stop + 1].astype(np.int64)
        if offsets[0] < 0 or offsets[-1] > len(group["items"]) or (np.diff(offsets) < 0).any():
            raise ValueError(f"its {group.name}/offsets are out of order")
        yield from _cells_at(group["items"], offsets)


def _cells_at(items: h5py.Dataset, offsets: Array) -> Iterator[Any]:
    import pyarrow as pa

    rows = range(len(offsets) - 1)
    for span in block_spans(rows, lambda span: offsets[span.stop] - offsets[span.start]):
        bounds = offsets[span.start : span.stop + 1]
        buffers = map(pa.py_buffer, (bounds - bounds[0], items[bounds[0] : bounds[-1]]))
        yield pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, [None, *buffers])


def read_rows(dataset: h5py.Dataset, rows: range, spill_to: Workspace | None = None) -> LongColumn:
    """Some rows as an array; or as a spilled column, given a workspace."""
    if spill_to is None or not rows:
        return dataset[rows.start : rows.stop]
    row_bytes = dataset[:1].nbytes
    blocks = block_spans(rows, lambda span: row_bytes * (span.stop - span.start))
    return SpilledColumn.of(spill_to, (dataset[span] for span in blocks))


def column_path(group: str, name: str) -> str:
    """A column's dataset. A slash, a lone dot or no name at all means something else to HDF5."""
    escaped = "".join(quote(c, safe="") if c in "/%" else c for c in name)
    return f"{group}/" + {".": "%2E", "": "%"}.get(escaped, escaped)


def _spelled(arrow_type: Any) -> str:
    import pyarrow as pa

    return base64.b64encode(pa.schema({"": arrow_type}).serialize()).decode()


def _restored(binary: Any, spelled_type: str | None) -> Any:
    """In the noted type where Arrow can read that from text. An empty cell is then a null."""
    import pyarrow as pa
    import pyarrow.compute as pc

    text = pa.chunked_array([binary]).cast(pa.string())
    if spelled_type is None:
        return text
    kind = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(spelled_type)))[0].type
    is_parsed = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    if not is_parsed or pa.types.is_time(kind) or pa.types.is_null(kind):
        return text
    cells = pc.if_else(pc.equal(text, ""), None, text)
    return (cells.cast(pa.int64()) if pa.types.is_duration(kind) else cells).cast(kind)
