"""Rows that wait: in memory while the workspace allows, and otherwise in a scratch file.

Nothing here is collective. A *block* is a tuple of arrays, such as points and their row numbers.
"""

import os
import pickle
import socket
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from mpimine._memory.workspace import Workspace
from mpimine._native._order import group_order
from mpimine._native.keys import bytes_of
from mpimine._utils.arrays import Array, DType, offsets_of, spans
from mpimine._utils.errors import UserError

EXPECTED_BYTES = 512 << 10  # Linux heeds little more in one piece of advice


class Spilled(NamedTuple):
    """An array in a scratch file."""

    offset: int
    dtype: DType
    shape: tuple[int, ...]
    narrowed: DType | None = None  # the type that it is stored as, if a smaller one holds it


class ScratchFile:
    """A private file that has no name, so that it is gone however the process ends."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.folder
        with self._complaining():
            self._file = TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._size = 0

    def write(self, array: Array, narrow: bool = False) -> Spilled:
        """Add the array at the end; if `narrow`, with its integers in as few bytes as will do."""
        stored = _narrowed(array) if narrow else array
        place = Spilled(self._size, array.dtype, array.shape)
        if stored is not array:
            place = place._replace(narrowed=stored.dtype)
        left = bytes_of(stored)
        with self._complaining():
            while len(left):
                done = os.pwrite(self._file.fileno(), left.data, self._size)
                left = left[done:]
                self._size += done
        self._workspace.spilled_bytes += stored.nbytes
        return place

    def read(self, place: Spilled, out: Array) -> None:
        """Fill a contiguous array of the same type and shape."""
        stored = out if place.narrowed is None else np.empty(out.shape, place.narrowed)
        left, offset = bytes_of(stored), place.offset
        with self._complaining():
            while len(left):
                done = os.preadv(self._file.fileno(), [left.data], offset)
                if not done:
                    raise OSError("the file was cut short")
                left = left[done:]
                offset += done
        if stored is not out:
            np.copyto(out, stored, casting="unsafe")

    def expect(self, offset: int, size: int) -> None:
        """Have the disk fetch these bytes meanwhile, since they will soon be read."""
        if advise := getattr(os, "posix_fadvise", None):
            for span in spans(offset, offset + size, EXPECTED_BYTES):
                advise(
                    self._file.fileno(), span.start, span.stop - span.start, os.POSIX_FADV_WILLNEED
                )

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"can't use the scratch folder {self._folder} on {socket.gethostname()}: "
                f"{error.strerror or error}. Name one with room with --scratch, or raise --memory"
            ) from None


def _narrowed(array: Array) -> Array:
    """Integers in the least signed type that keeps their bits. An unsigned maximum is -1 there."""
    if array.dtype.kind not in "iu" or not array.dtype.isnative or not array.size:
        return array
    signed = array.view(f"i{array.itemsize}")
    reach = max(int(signed.max()), -1 - int(signed.min()))
    least = np.min_scalar_type(-1 - reach)
    return signed.astype(least) if least.itemsize < array.itemsize else array


class SpillPartitions:
    """Numbered sequences of blocks, which share one scratch file. It is gone when they are."""

    def __init__(self, workspace: Workspace, count: int = 1, narrow: bool = False) -> None:
        """With `narrow`, small integers take fewer bytes in scratch, for a little more time."""
        self._workspace = workspace
        self._narrow = narrow
        self._partitions: list[list[tuple[Array | Spilled, ...]]] = [[] for _ in range(count)]
        self._file: ScratchFile | None = None
        self._held_bytes = 0
        self.rows = np.zeros(count, np.int64)  # by partition, counted in each block's first array

    def __len__(self) -> int:
        return len(self._partitions)

    def __del__(self) -> None:
        self._hold(-self._held_bytes)

    def append(self, *arrays: Array, partition: int = 0) -> None:
        """Add a block. It keeps the arrays, so pass no buffer that is used again."""
        self.rows[partition] += len(arrays[0])
        size = sum(array.nbytes for array in arrays)
        if self._file is None and not self._workspace.may_hold(size):
            self.spill()
        if self._file:
            self._partitions[partition].append(self._written(arrays))
        else:
            self._partitions[partition].append(arrays)
            self._hold(size)

    def deal(self, partitions: Array, *arrays: Array) -> None:
        """Add row i of the arrays to partition `partitions[i]`. Rows keep their order."""
        order, counts = group_order(partitions.astype(np.uint32, copy=False), len(self))
        starts = offsets_of(counts)
        for partition in np.flatnonzero(
            counts
        ).tolist():  # a copy each, which is freed with its partition
            rows = order[starts[partition] : starts[partition + 1]]
            self.append(*(array.take(rows, axis=0) for array in arrays), partition=partition)

    def spill(self) -> None:
        """Move all to scratch, and what comes later too, to leave the available bytes to a step."""
        if self._file is None:
            self._file = ScratchFile(self._workspace)
            for blocks in self._partitions:
                for index, block in enumerate(blocks):
                    blocks[index] = self._written(block)
            self._hold(-self._held_bytes)

    def blocks(self, partition: int = 0) -> Iterator[tuple[Array, ...]]:
        """A partition's blocks in order, as often as needed. Don't change them."""
        for block in self._partitions[partition]:
            yield tuple(map(self._loaded, block))

    def block(self, index: int, partition: int = 0) -> tuple[Array, ...]:
        """One of a partition's blocks, by its place. Don't change it."""
        return tuple(map(self._loaded, self._partitions[partition][index]))

    def drain(self, partition: int = 0) -> Iterator[tuple[Array, ...]]:
        """Remove a partition, and give its blocks in order. Each is let go as it is given."""
        blocks, self._partitions[partition] = self._partitions[partition][::-1], []
        self.rows[partition] = 0
        while blocks:
            block = blocks.pop()
            self._hold(-sum(part.nbytes for part in block if not isinstance(part, Spilled)))
            yield tuple(map(self._loaded, block))

    def whole(self, empty: Array, partition: int = 0) -> Array:
        """The first array of each of a partition's blocks, end to end. Don't change it.

        `empty` has no rows, and tells the type.
        """
        parts = [block[0] for block in self._partitions[partition]]
        if len(parts) == 1:
            return self._loaded(parts[0])
        whole = np.empty((self.rows[partition], *empty.shape[1:]), empty.dtype)
        bounds = offsets_of([part.shape[0] for part in parts])
        for part, start, stop in zip(parts, bounds[:-1], bounds[1:], strict=True):
            whole[start:stop] = self._loaded(part)
        return whole

    def clear(self, partition: int = 0) -> None:
        """Remove a partition without reading it."""
        blocks, self._partitions[partition] = self._partitions[partition], []
        self.rows[partition] = 0
        held = (part for block in blocks for part in block if not isinstance(part, Spilled))
        self._hold(-sum(part.nbytes for part in held))

    def take(self, *empty: Array, partition: int = 0) -> tuple[Array, ...]:
        """Remove a partition, and give each of its arrays end to end.

        `empty` is a block with no rows, which tells the types even of a partition that has none.
        """
        blocks, self._partitions[partition] = self._partitions[partition], []
        self.rows[partition] = 0
        ends = [sum(block[index].shape[0] for block in blocks) for index in range(len(empty))]
        wholes = [
            np.empty((end, *like.shape[1:]), like.dtype)
            for end, like in zip(ends, empty, strict=True)
        ]
        while blocks:  # from the back, so that each is freed once it is copied
            for index, part in enumerate(blocks.pop()):
                start = ends[index] - part.shape[0]
                self._move(part, wholes[index][start : ends[index]])
                ends[index] = start
        return tuple(wholes)

    def _written(self, block: tuple[Array | Spilled, ...]) -> tuple[Spilled, ...]:
        assert self._file
        return tuple(self._file.write(np.asarray(array), self._narrow) for array in block)

    def _loaded(self, part: Array | Spilled) -> Array:
        if not isinstance(part, Spilled):
            return part
        array = np.empty(part.shape, part.dtype)
        self._move(part, array)
        return array

    def _move(self, part: Array | Spilled, out: Array) -> None:
        if not isinstance(part, Spilled):
            out[:] = part
            self._hold(-part.nbytes)
        elif part.dtype != out.dtype:
            out[:] = self._loaded(part)
        else:
            assert self._file
            self._file.read(part, out)

    def _hold(self, size: int) -> None:
        self._held_bytes += size
        self._workspace.held_bytes += size


T = TypeVar("T")


class SpilledObject(Generic[T]):
    """The file lasts as long as anything that is stowed in it."""

    def __init__(self, file: ScratchFile, value: T) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._file, self._pickle = file, pickle.dumps(value, 5, buffer_callback=buffers.append)
        self._places = [file.write(np.frombuffer(buffer.raw(), np.uint8)) for buffer in buffers]

    def load(self) -> T:
        """A new copy."""
        buffers = [np.empty(place.shape, np.uint8) for place in self._places]
        for place, buffer in zip(self._places, buffers, strict=True):
            self._file.read(place, buffer)
        value: T = pickle.loads(self._pickle, buffers=buffers)
        return value
