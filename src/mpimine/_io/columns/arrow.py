"""Columns with Arrow's types, from Parquet or a data frame."""

import re
from collections.abc import Container, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.columns.schema import Column, Schema, Vector, number_type
from mpimine._io.columns.strings import as_text, trimmed
from mpimine._io.columns.vectors import is_spark_vector
from mpimine._utils.arrays import DType

CONTROL_BYTES = r"[\x00-\x1f]"
UUID_DASHES = [8, 12, 16, 20]  # the hex digits before which they stand


def arrow_schema(fields: Sequence[pa.Field], with_nulls: Container[str]) -> Schema:
    """The schema of these fields. The width of a vector is left 0 unless its type tells it.

    `with_nulls` names the columns that may hold a null. Integers among those are read as text.
    """
    schema = Schema([field.name.strip() for field in fields], [None] * len(fields))
    for index, field in enumerate(fields):
        kind = _stored_type(field.type)
        is_full = field.name not in with_nulls
        schema.arrow_types[index] = field.type
        if pa.types.is_dictionary(kind):
            schema.nominal.add(index)
            schema.arrow_types[index] = kind.value_type
        elif is_list(kind) and not pa.types.is_nested(kind.value_type):
            schema.lists.add(index)
            if (dtype := _numpy_type(kind.value_type)) is not None:
                dtype = dtype if dtype.kind == "f" or is_full else np.dtype(float)
                schema.vectors[index] = Vector(getattr(kind, "list_size", 0), dtype)
        elif is_spark_vector(kind):
            schema.vectors[index] = Vector(0, np.dtype(float))
        elif pa.types.is_nested(kind):
            schema.unreadable[index] = f"of the type {kind}"
        elif pa.types.is_floating(kind) or is_full:  # else text, which keeps all digits
            schema.dtypes[index] = _numpy_type(kind)
    return schema


def _stored_type(kind: pa.DataType) -> pa.DataType:
    return getattr(kind, "storage_type", kind)


def _numpy_type(kind: pa.DataType) -> DType | None:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return number_type(pa.array([], kind).to_numpy(zero_copy_only=False).dtype)
    return None


def is_list(kind: pa.DataType) -> bool:
    """Whether the type is a list of any kind."""
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests)


def is_time(kind: pa.DataType) -> bool:
    """Whether the type is a timestamp or a date."""
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def plain(values: pa.Array, dtype: DType | None) -> Column:
    """A column as jobs take it: numbers of `dtype`, or else text. A list stays one."""
    if getattr(values.type, "extension_name", None) == "arrow.uuid":
        return _uuids(values.storage)
    values = getattr(values, "storage", values)
    if dtype is not None:
        return values.to_numpy(zero_copy_only=False).astype(dtype, copy=False)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if is_list(kind):
        return values
    if "binary" in str(kind):
        return trimmed(_text_of_bytes(values.cast(pa.binary())))
    if pa.types.is_decimal(kind):  # Arrow spells a zero of many places as 0E-18
        return pc.replace_substring_regex(as_text(values), "^0E.*", "0")
    return _text_of_times(values) if pa.types.is_timestamp(kind) else trimmed(values)


def _text_of_times(values: pa.Array) -> pa.Array:
    """With no zeros at the end of a fraction, so that a time has one spelling in every unit."""
    try:
        return as_text(values.cast(pa.timestamp("s", values.type.tz)))
    except pa.ArrowInvalid:
        return pc.replace_substring_regex(as_text(values), r"(\.\d*[1-9])0*|\.0+", r"\1")


def _text_of_bytes(values: pa.Array) -> pa.Array:
    """Bytes that are text, as that text. Others, such as a hash, in hex."""
    try:
        text = values.cast(pa.string())
        if not pc.match_substring_regex(text, CONTROL_BYTES).true_count:
            return text
    except pa.ArrowInvalid:
        pass
    return pa.array(map(_spelled, values.fill_null(b"").to_pylist()), pa.string())


def _spelled(cell: bytes) -> str:
    text = cell.decode(errors="replace")
    return "0x" + cell.hex() if re.search(f"{CONTROL_BYTES}|\ufffd", text) else text


def _uuids(values: pa.Array) -> pa.Array:
    raw = values.buffers()[1].slice(16 * values.offset, 16 * len(values))
    digits = np.frombuffer(raw.hex().lower(), "S1").reshape(-1, 32)
    spelled = np.insert(digits, UUID_DASHES, b"-", axis=1).view("S36").ravel()
    return pc.if_else(values.is_valid(), pa.array(spelled).cast(pa.string()), "")


def original(cells: Column, kind: pa.DataType) -> pa.Array:
    """Stored cells in the type that all parts agreed on."""
    values = pa.array(cells) if isinstance(cells, np.ndarray) else cells
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.type == kind:
        return values
    if pa.types.is_string(kind):
        return pc.if_else(values.is_valid(), plain(values, None), None)
    return values.cast(kind)


def has_nulls(column: pa.ChunkedArray) -> bool:
    """Whether a cell is null, or an item in a cell."""
    has_null_items = is_list(column.type) and pc.list_flatten(column).null_count
    return bool(column.null_count or has_null_items)
