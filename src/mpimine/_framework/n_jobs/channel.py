"""Objects and arrays between the caller and one rank.

An object is pickled without its large arrays. The pickle and the arrays then pass through a few
slots of shared memory: one side fills a slot while the other empties the last one into the array's
final place. A socket tells which slots are full. So the shared memory is small and stays in the
cache, and since it has no name, it takes nothing of /dev/shm and can't be left behind.
"""

import copyreg
import io
import mmap
import pickle
import socket
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mpimine._memory.scratch import table_to_bytes, tables_from_bytes
from mpimine._utils.arrays import Array, spans
from mpimine._utils.tuning import tuning

SLOTS = 4
NUMBER_BYTES = 8
# A rank can import these packages, and a copy of one of their objects is as good as the original.
KNOWN_PACKAGES = {
    *("builtins", "collections", "copyreg", "datetime", "decimal", "fractions", "pathlib", "uuid"),
    *("dateutil", "mpimine", "numpy", "pandas", "polars", "pyarrow", "pytz", "scipy", "zoneinfo"),
}


class Unsendable(Exception):
    """A value of which another process can't have a true copy."""


class Message(NamedTuple):
    """An object that is ready to be sent."""

    pickled: Array  # of bytes
    arrays: list[Array]


def packed(value: Any, is_flat: bool = False) -> Message:
    """The value as a message. It may share memory with the value.

    `is_flat` says that it holds many small objects, and that noting which are the same won't pay.
    """
    stream = io.BytesIO()
    pickler = _Pickler(stream)
    pickler.fast = is_flat
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise Unsendable(str(error)) from None
    return Message(np.frombuffer(stream.getbuffer(), np.uint8), pickler.arrays)


class _Pickler(pickle.Pickler):
    """Leaves out the large arrays, and lists them in `arrays`."""

    def __init__(self, stream: io.BytesIO) -> None:
        self.arrays: list[Array] = []
        self._known: set[type] = set()
        self.dispatch_table: dict[type, Callable[[Any], Any]] = dict(copyreg.dispatch_table)
        self.dispatch_table[np.ndarray] = self.dispatch_table[np.memmap] = self._array
        if arrow := sys.modules.get("pyarrow"):  # whose own pickle of a slice holds all the rows
            self.dispatch_table |= {
                arrow.Table: lambda table: (_table, (table_to_bytes(table),)),
                arrow.RecordBatch: lambda rows: (_table, (table_to_bytes(arrow.table(rows)),)),
                arrow.ChunkedArray: lambda column: (_column, (arrow.table({"": column}),)),
            }
        super().__init__(stream, protocol=5)

    def _array(self, array: Array) -> Any:
        if array.dtype.hasobject or array.nbytes < tuning.n_jobs_least_array_bytes:
            return np.asarray(array).__reduce_ex__(4)  # whose copy can be written to
        is_by_column = array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1])
        self.arrays.append(np.asarray(array.T if is_by_column else array))
        return _array_at, (len(self.arrays) - 1, is_by_column)

    def reducer_override(self, value: Any) -> Any:
        if type(value) not in self._known:
            is_named = isinstance(value, type) or hasattr(value, "__qualname__")
            owner = value if is_named else type(value)
            package = (getattr(owner, "__module__", None) or "builtins").partition(".")[0]
            if package not in KNOWN_PACKAGES or type(value) is object:
                raise Unsendable(
                    f"it holds a {owner.__qualname__}, which only this process may know"
                )
            if not is_named:
                self._known.add(owner)
        return NotImplemented


def _array_at(number: int, is_by_column: bool) -> Array:
    raise AssertionError("an _Unpickler puts its own function in this one's place")


def _column(table: Any) -> Any:
    return table[0]


def _table(stream: Array) -> Any:
    return next(tables_from_bytes(stream))


class _Unpickler(pickle.Unpickler):
    def __init__(self, message: Message) -> None:
        super().__init__(io.BytesIO(message.pickled.data))
        self._arrays = message.arrays

    def find_class(self, module: str, name: str) -> Any:
        arrays = self._arrays  # the pickle's memo must not refer to the unpickler
        if (module, name) == (__name__, _array_at.__name__):
            return lambda number, is_by_column: arrays[number].T if is_by_column else arrays[number]
        return super().find_class(module, name)


class Channel:
    """One end. The two ends take turns to send. If the other is gone, a call raises `EOFError`."""

    def __init__(self, link: socket.socket, shared_file: int) -> None:
        self._link = link
        self._slots = np.frombuffer(mmap.mmap(shared_file, 0), np.uint8).reshape(SLOTS, -1)

    def send(self, value: Any) -> None:
        """Send an object, or a `Message` that was made of one."""
        message = value if isinstance(value, Message) else packed(value)
        arrays = [message.pickled, *message.arrays]
        heading = pickle.dumps([(array.shape, array.dtype) for array in arrays])
        self._write(len(heading).to_bytes(NUMBER_BYTES) + heading)
        for array in arrays:
            self.send_array(array)

    def receive(self) -> Any:
        """The object that the other end sends."""
        heading = pickle.loads(self._read(int.from_bytes(self._read(NUMBER_BYTES))))
        pickled, *arrays = (self._received(np.empty(*form)) for form in heading)
        return _Unpickler(Message(pickled, arrays)).load()

    def send_array(self, array: Array) -> None:
        """Send only the bytes of an array, in C order. It may have any strides."""
        filled = 0
        for part in _parts(array, self._slots.shape[1]):
            if filled >= SLOTS:
                self._read(1)
            slot = self._slots[filled % SLOTS, : part.nbytes]
            np.copyto(slot.view(part.dtype).reshape(part.shape), part)
            self._write(part.nbytes.to_bytes(NUMBER_BYTES))
            filled += 1
        self._read(min(filled, SLOTS))

    def parts(self, size: int) -> Iterator[tuple[int, Array]]:
        """The `size` bytes that `send_array` sends, as parts with their offsets.

        A part lasts until the next is asked for.
        """
        offset = emptied = 0
        while offset < size:
            length = int.from_bytes(self._read(NUMBER_BYTES))
            yield offset, self._slots[emptied % SLOTS, :length]
            self._write(b".")
            offset, emptied = offset + length, emptied + 1

    def _received(self, array: Array) -> Array:
        data = array.reshape(-1).view(np.uint8)
        for offset, part in self.parts(len(data)):
            data[offset : offset + len(part)] = part
        return array

    def _write(self, data: bytes) -> None:
        try:
            self._link.sendall(data, socket.MSG_NOSIGNAL)
        except OSError as error:
            raise EOFError from error

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                more = self._link.recv(size - len(data))
            except OSError as error:
                raise EOFError from error
            if not more:
                raise EOFError
            data += more
        return data


def _parts(array: Array, most_bytes: int) -> Iterator[Array]:
    """Views that cover the array in C order, each of at most so many bytes."""
    if not array.nbytes:
        return
    if array.itemsize > most_bytes:
        array = np.ascontiguousarray(array).view(np.uint8)
    if array.flags.c_contiguous:
        array = array.reshape(-1).view(np.uint8)
    row_bytes = array.nbytes // len(array)
    if row_bytes > most_bytes:
        for row in array:
            yield from _parts(row, most_bytes)
    else:
        yield from (array[span] for span in spans(0, len(array), most_bytes // row_bytes))
