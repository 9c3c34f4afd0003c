"""Thrift's compact protocol, in which a Parquet file's footer is written: enough to edit one.

A struct is a dict from each field's number to its `Field`. Whole numbers are ints, a list is its
members' kind and the members, and all other values stay the bytes that they were.
"""

from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO

# The kinds of value.
STOP = 0
TRUE, FALSE = 1, 2
BYTE = 3
INT16, INT32, INT64 = 4, 5, 6
DOUBLE = 7
BINARY = 8
LIST = 9
STRUCT = 12

INTEGERS = (INT16, INT32, INT64)
FIXED_BYTES = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}
NIBBLE = 15  # the most that fits in half of a header byte


@dataclass(slots=True)
class Field:
    """A struct's member."""

    kind: int
    value: Any


@dataclass(slots=True)
class List:
    """Values of one kind."""

    kind: int
    members: list[Any]


Struct = dict[int, Field]


def decode(data: bytes) -> Struct:
    """The struct that these bytes start with."""
    return _read(BytesIO(data), STRUCT)


def read_struct(stream: BinaryIO) -> Struct:
    """The struct at the stream's position, which then lies just after it."""
    return _read(stream, STRUCT)


def encode(struct: Struct) -> bytes:
    """The struct's bytes, which may stand in for it as a member of another."""
    out = bytearray()
    _write(out, STRUCT, struct)
    return bytes(out)


def _read(stream: BinaryIO, kind: int) -> Any:
    if kind in INTEGERS:
        zigzag = _read_varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == BINARY:
        return stream.read(_read_varint(stream))
    if kind == LIST:
        count, member_kind = divmod(stream.read(1)[0], 16)
        if count == NIBBLE:
            count = _read_varint(stream)
        return List(member_kind, [_read(stream, member_kind) for _ in range(count)])
    if kind == STRUCT:
        return _read_struct(stream)
    return stream.read(FIXED_BYTES[kind])


def _read_struct(stream: BinaryIO) -> Struct:
    struct, number = {}, 0
    while (header := stream.read(1)[0]) != STOP:
        step, kind = divmod(header, 16)
        number = number + step if step else _read(stream, INT16)
        is_all_in_header = kind in (TRUE, FALSE)
        struct[number] = Field(kind, b"" if is_all_in_header else _read(stream, kind))
    return struct


def _read_varint(stream: BinaryIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def _write(out: bytearray, kind: int, value: Any) -> None:
    if kind in INTEGERS:
        _write_varint(out, (value << 1) ^ (value >> 63))
    elif kind == BINARY:
        _write_varint(out, len(value))
        out += value
    elif isinstance(value, bytes):
        out += value
    elif kind == LIST:
        count = len(value.members)
        out.append(min(count, NIBBLE) << 4 | value.kind)
        if count >= NIBBLE:
            _write_varint(out, count)
        for member in value.members:
            _write(out, value.kind, member)
    else:
        _write_struct(out, value)


def _write_struct(out: bytearray, struct: Struct) -> None:
    previous = 0
    for number, field in struct.items():
        if 0 < number - previous <= NIBBLE:
            out.append((number - previous) << 4 | field.kind)
        else:
            out.append(field.kind)
            _write(out, INT16, number)
        _write(out, field.kind, field.value)
        previous = number
    out.append(STOP)


def _write_varint(out: bytearray, value: int) -> None:
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
