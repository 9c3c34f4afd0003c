"""The stored rows of `apply`."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial

import h5py
import numpy as np
import pyarrow as pa

from mpimine._framework.layout import Contents, Entry, FilePlan, ResultLayout, Stored
from mpimine._framework.pickles import as_arrow_stream, from_arrow_stream
from mpimine._io.columns.arrow import is_list
from mpimine._io.columns.strings import keys_of
from mpimine._io.write.cells import as_json, simple_columns
from mpimine._io.write.hdf5 import Appender, RaggedAppender
from mpimine._memory.blocks import block_spans
from mpimine._mpi.slabs import slab
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.apply.result import Applied, SpilledTables, with_first_rows


class AnswerColumns(Entry):
    """Rows whose columns depend on the model and the input.

    In a file, `/columns/NAME` is a dataset of numbers, or for any other column a group with the
    UTF-8 bytes of all its cells as `items`, and n + 1 `offsets`. A list is spelled as a JSON array.
    `/missing/NAME` flags the empty cells of a column that has any. `/schema` keeps the columns'
    order and Arrow types. A pickle has a list of Arrow streams.
    """

    path = "columns"

    def plan(self, value: Applied, plan: FilePlan) -> None:
        """This goes through the rows once, since the file is laid out before it is filled."""
        team, empty, rows = plan.team, next(value.blocks())[:0], value.output.rows
        names = list(map(_dataset_name, empty.column_names))
        text_bytes, missing = _measure(value, names)
        for name, cells in zip(names, map(_stored, simple_columns(empty)), strict=True):
            if isinstance(cells, np.ndarray):
                plan.spread[f"columns/{name}"] = (cells.dtype, rows)
            else:
                plan.spread |= RaggedAppender.datasets(
                    team, f"columns/{name}", rows, text_bytes[name], np.uint8
                )
            if team.sum(missing[name]):
                plan.spread[f"missing/{name}"] = (np.bool_, rows)
        schema = pa.table(simple_columns(empty), empty.column_names).schema
        plan.whole["schema"] = np.frombuffer(schema.serialize(), np.uint8)
        plan.fills.append(partial(_fill, value, names, set(plan.spread)))

    def pickled(self, value: Applied) -> list[bytes]:
        return list(map(as_arrow_stream, value.blocks()))

    def of_all_ranks(self, shares: list[list[bytes]]) -> list[bytes]:
        return [stream for share in shares for stream in share]

    def check(self, stored: Stored) -> None:
        for field in _schema(stored.datasets) if stored.share is None else ():
            node = stored.node(f"columns/{_dataset_name(field.name)}")
            rows = len(node) if _is_number(field.type) else len(node["offsets"]) - 1
            if rows != stored.totals["rows"]:
                raise ValueError(f"its column {field.name!r} doesn't match its rows")

    def read(self, stored: Stored) -> Iterator[pa.Table]:
        if stored.share is not None:
            return map(from_arrow_stream, stored.node(self.path))
        team = stored.team
        return read_blocks(stored.datasets, slab(stored.totals["rows"], team.rank, team.size))


TOTALS = {"model": str, "totals": dict, "heading": list, "rows": int}
ANSWERS = AnswerColumns()


def pack(applied: Applied) -> Contents:
    """The model's totals, and this rank's rows."""
    facts = applied.model, applied.totals, applied.heading, len(applied)
    totals = dict(zip(TOTALS, facts, strict=True))
    return Contents(totals, {ANSWERS: applied}, share=lambda: {"first_rows": applied.first_rows})


def unpack(stored: Stored) -> Applied:
    """The reverse of `pack`. Each rank takes its slab of the rows. Collective."""
    model, totals, heading, rows = map(stored.totals.__getitem__, TOTALS)
    applied = Applied(
        comm=stored.comm,
        model=model,
        parameters=stored.parameters,
        totals=totals,
        heading=heading,
        total_rows=rows,
        output=SpilledTables(stored[ANSWERS], stored.team.workspace),
    )
    if stored.share is None:
        return with_first_rows(stored.team, applied)
    applied.first_rows = stored.share["first_rows"]
    return applied


def _fill(applied: Applied, names: list[str], paths: set[str], out: Appender) -> None:
    texts = {
        name: RaggedAppender(out, f"columns/{name}")
        for name in names
        if f"columns/{name}" not in paths
    }
    for block in applied.blocks():
        for name, column in zip(names, simple_columns(block), strict=True):
            cells = _stored(column)
            if isinstance(cells, np.ndarray):
                out.append(f"columns/{name}", cells)
            else:
                texts[name].append(*cells)
            if f"missing/{name}" in paths:
                out.append(f"missing/{name}", np.asarray(column.is_null()))


def _schema(file: h5py.File) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(file["schema"][:]))


def _measure(applied: Applied, names: list[str]) -> tuple[Counter[str], Counter[str]]:
    """The bytes of text in each column of this rank's rows, and its empty cells."""
    text_bytes: Counter[str] = Counter()
    missing: Counter[str] = Counter()
    for block in applied.blocks():
        for name, column in zip(names, simple_columns(block), strict=True):
            missing[name] += column.null_count
            if not _is_number(column.type):
                text_bytes[name] += len(_stored(column)[1])
    return text_bytes, missing


def _dataset_name(column: str) -> str:
    """A column's name, less what HDF5 would take for a path."""
    name = column.replace("%", "%25").replace("/", "%2F").replace("\0", "%00")
    return {"": "%", ".": "%2E"}.get(name, name)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _stored(column: pa.Array) -> Array | tuple[Array, Array]:
    """Numbers as they are, and anything else as the offsets and bytes of its text."""
    if _is_number(column.type):
        filler = np.nan if pa.types.is_floating(column.type) else pa.scalar(0).cast(column.type)
        return column.fill_null(filler).to_numpy(zero_copy_only=False)
    text = as_json(column) if is_list(column.type) else column.cast(pa.string())
    keys = keys_of(text.fill_null(""))
    return keys.offsets - keys.offsets[0], keys.data[keys.offsets[0] : keys.offsets[-1]]


def read_blocks(file: h5py.File, rows: range) -> Iterator[pa.Table]:
    """Some of the stored rows, in at least one block."""
    schema = _schema(file)
    yield schema.empty_table()
    texts = [field.name for field in schema if not _is_number(field.type)]
    offsets = [file["columns"][_dataset_name(name)]["offsets"] for name in texts]

    def bytes_in(span: slice) -> int:
        text_bytes = sum(int(each[span.stop]) - int(each[span.start]) for each in offsets)
        return text_bytes + 8 * len(schema) * (span.stop - span.start)

    for span in block_spans(rows, bytes_in, most_rows=tuning.write_block_rows):
        yield pa.table([_read_column(file, field, span) for field in schema], schema=schema)


def _read_column(file: h5py.File, field: pa.Field, span: slice) -> pa.Array:
    name = _dataset_name(field.name)
    stored = file["columns"][name]
    missing = file["missing"][name][span] if f"missing/{name}" in file else None
    if _is_number(field.type):
        return pa.array(stored[span], field.type, mask=missing)
    offsets = stored["offsets"][span.start : span.stop + 1].astype(np.int64)
    cells = Keys(stored["items"][offsets[0] : offsets[-1]], offsets - offsets[0]).texts()
    if is_list(field.type):
        return pa.array([json.loads(cell or "null") for cell in cells], field.type)
    return pa.array(cells, pa.string(), mask=missing).cast(field.type)


LAYOUT = ResultLayout(
    result_type=Applied, totals=TOTALS, entries=[ANSWERS], pack=pack, unpack=unpack
)
