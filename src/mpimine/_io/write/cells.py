"""Arrow columns of any type, as the few kinds of cell that text formats know."""

import json
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.columns.arrow import is_list
from mpimine._memory.blocks import block_spans

NEEDS_ESCAPES = r'["\\\x00-\x1f]'  # in a JSON string


def is_text(kind: pa.DataType) -> bool:
    """Strings, in any of Arrow's layouts."""
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def copied(block: pa.Table) -> pa.Table:
    """A block that can be kept: a job's may lie in buffers that its next one overwrites."""
    columns = [
        pa.concat_arrays(column.chunks or [column.combine_chunks()]) for column in block.columns
    ]
    return pa.Table.from_arrays(columns, schema=block.schema)


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """The schema with plain values where it has a dictionary of them, also inside lists."""
    return pa.schema([field.with_type(_plain(field.type)) for field in schema])


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if is_list(kind) and pa.types.is_dictionary(kind.value_type):
        return pa.large_list(kind.value_type.value_type)
    return kind


def decoded(block: pa.Table) -> pa.Table:
    """The block in its `plain_schema`."""
    schema = plain_schema(block.schema)
    return block if schema == block.schema else block.cast(schema)


def first_rows(blocks: Iterable[pa.Table], count: int) -> pa.Table:
    """At most so many rows, from as few blocks as have them."""
    kept = []
    for block in blocks:
        kept.append(copied(decoded(block[:count])))
        count -= len(kept[-1])
        if not count:
            break
    return stacked(kept)


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all the tables. An empty one may not know its columns' types."""
    return pa.concat_tables([table for table in tables if len(table)] or tables[:1])


def slices_of(block: pa.Table, most_bytes: int) -> Iterator[pa.Table]:
    """The block's rows, in slices of at most so many bytes once dictionaries are decoded."""
    spans = block_spans(range(len(block)), lambda span: decoded_bytes(block[span]), most_bytes)
    return (block[span] for span in spans)


def decoded_bytes(block: pa.Table) -> int:
    """About what the cells take, with a dictionary's values spelled out at each use."""
    return sum(_decoded_bytes(chunk) for column in block.columns for chunk in column.chunks)


def _decoded_bytes(cells: pa.Array) -> int:
    if is_list(cells.type):
        return 8 * len(cells) + _decoded_bytes(cells.flatten())
    if pa.types.is_dictionary(cells.type):
        values = cells.dictionary
        if values.type in (pa.string(), pa.large_string()):  # which may differ widely in length
            return 4 * len(cells) + (
                pc.sum(pc.binary_length(values).take(cells.indices)).as_py() or 0
            )
        return len(cells) * values.nbytes // max(len(values), 1)
    return cells.nbytes


def simple_columns(block: pa.Table) -> list[pa.Array]:
    """Each column as numbers, truth values, times, `string`, or a `large_list` of these."""
    return [_simple(column.combine_chunks()) for column in block.columns]


def _simple(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _simple(column.dictionary_decode())
    if is_list(kind):
        return with_members(column, _simple(column.flatten()))
    if is_text(kind) or pa.types.is_null(kind):
        return column.cast(pa.string())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    cells = [None if value is None else _spelled(value) for value in column.to_pylist()]
    return pa.array(cells, pa.string())


def _spelled(value: object) -> str:
    """A rare kind of value: an id as bytes or a UUID, or a struct."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=_spelled)
    return value.hex() if isinstance(value, bytes) else str(value)


def with_members(lists: pa.Array, members: pa.Array) -> pa.Array:
    """Lists as long as those given, filled from `members` in order."""
    lengths = pc.list_value_length(lists).fill_null(0).cast(pa.int64())
    offsets = pa.concat_arrays([pa.array([0], pa.int64()), pc.cumulative_sum(lengths)])
    mask = lists.is_null() if lists.null_count else None
    return pa.LargeListArray.from_arrays(offsets, members, mask=mask)


def concatenated(*parts: pa.Array | str) -> pa.Array:
    """Each row's parts end to end. A null among them makes the row null."""
    return pc.binary_join_element_wise(*parts, "")


def as_json(column: pa.Array) -> pa.Array:
    """Each cell of a simple column as JSON text. A null stays null, and so are NaN and infinity."""
    kind = column.type
    if is_list(kind):
        members = as_json(column.flatten()).fill_null("null")
        return concatenated("[", pc.binary_join(with_members(column, members), ", "), "]")
    if pa.types.is_string(kind):
        return _json_strings(column)
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
    if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        return concatenated('"', iso_text(column), '"')
    return column.cast(pa.string())


def iso_text(times: pa.Array) -> pa.Array:
    """Dates and times as RFC 3339 writes them."""
    text = pc.replace_substring(times.cast(pa.string()), " ", "T")
    return pc.replace_substring_regex(text, r"(:\d\d(?:\.\d+)?[+-]\d\d)(\d\d)$", r"\1:\2")


def _json_strings(column: pa.Array) -> pa.Array:
    encoded = column.dictionary_encode()
    names = encoded.dictionary
    if pc.any(pc.match_substring_regex(names, NEEDS_ESCAPES)).as_py():
        quoted = pa.array([json.dumps(name, ensure_ascii=False) for name in names.to_pylist()])
    else:
        quoted = concatenated('"', names, '"')
    return quoted.take(encoded.indices)
