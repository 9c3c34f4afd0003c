"""Passthrough columns in HDF5: plain numbers as they are, and all else as text with its type."""

import base64
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np

from mpimine._data.points.passthrough import as_text_column, text_blocks
from mpimine._io.columns.schema import Column
from mpimine._memory.blocks import block_spans
from mpimine._memory.columns import (
    LongColumn,
    SpilledColumn,
    mapped,
    pieces,
)
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

Types = dict[str, str]  # by a dataset's path, its Arrow type: a schema of one field, in base64


def datasets_of(
    team: Team, group: str, columns: Mapping[str, LongColumn], types: Types
) -> dict[str, LongColumn]:
    """This rank's rows of a dataset for each column. Their types join `types`. Collective."""
    datasets = {}
    for name, cells in columns.items():
        path = column_path(group, name)
        if isinstance(cells[:0], np.ndarray):
            datasets[path] = cells
        else:
            datasets[path] = _of_one_width(team, cells)
            types[path] = _spelled(cells[:0].type)
    return datasets


def read_cells(
    file: h5py.File,
    group: str,
    names: list[str],
    rows: range,
    types: Types,
    spill_to: Workspace | None = None,
) -> dict[str, LongColumn]:
    """Some rows of the columns that `datasets_of` stored."""
    columns = {}
    for name in names:
        path = column_path(group, name)
        columns[name] = read_rows(file[path], rows, spill_to)
        if file[path].dtype.kind == "S":
            columns[name] = mapped(partial(_restored, spelled_type=types.get(path)), columns[name])
    return columns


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


def _of_one_width(team: Team, cells: LongColumn) -> LongColumn:
    """UTF-8, padded to the longest cell, so that all ranks can write at once."""
    import pyarrow.compute as pc

    texts = as_text_column(cells)
    longest = max(pc.max(pc.binary_length(some)).as_py() or 1 for (some,) in pieces(texts))
    width = team.max(longest)
    return mapped(partial(_padded, width), texts, made_row_bytes=width)


def _padded(width: int, texts: Column) -> Array:
    from mpimine._io.columns.strings import keys_of

    padded, done = np.zeros((len(texts), width), np.uint8), 0
    for keys in map(keys_of, text_blocks(texts)):
        is_text = np.arange(width, dtype=np.int32) < np.diff(keys.offsets).astype(np.int32)[:, None]
        padded[done : done + len(keys)][is_text] = keys.data
        done += len(keys)
    return padded.reshape(-1).view(h5py.string_dtype(length=width))


def _spelled(arrow_type: Any) -> str:
    import pyarrow as pa

    return base64.b64encode(pa.schema({"": arrow_type}).serialize()).decode()


def _restored(stored: Array, spelled_type: str | None) -> Column:
    """In the noted type where Arrow can read that from text. An empty cell is then a null."""
    import pyarrow as pa
    import pyarrow.compute as pc

    text = pa.chunked_array(pa.array(stored, pa.binary())).cast(pa.string())
    if spelled_type is None:
        return text
    kind = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(spelled_type)))[0].type
    is_parsed = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    if not is_parsed or pa.types.is_time(kind) or pa.types.is_null(kind):
        return text
    cells = pc.if_else(pc.equal(text, ""), None, text)
    return (cells.cast(pa.int64()) if pa.types.is_duration(kind) else cells).cast(kind)
