"""Blocks that wait for a later step: in memory while the workspace allows, and then in scratch.

A *block* is a tuple of NumPy arrays and Arrow tables, such as points and their row numbers.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mpimine._memory.scratch import ScratchFile, SpilledArray, table_to_bytes, tables_from_bytes
from mpimine._memory.workspace import UNLIMITED, Workspace
from mpimine._native._order import group_order
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, offsets_of

if TYPE_CHECKING:
    import pyarrow as pa

    Block = tuple[Array | pa.Table, ...]

# A table waits as the bytes of its stream. This type tells those from an array's own bytes.
TABLE_BYTES = np.dtype([("arrow", np.uint8)])


class SpillPartitions:
    """Numbered sequences of blocks, which share one scratch file. It is gone when they are."""

    def __init__(
        self, workspace: Workspace, count: int = 1, narrow: bool = False, most_held: int = UNLIMITED
    ) -> None:
        """With `narrow`, small integers take fewer bytes in scratch, for a little more time.

        Blocks go to scratch once they have over `most_held` bytes, however large the budget.
        """
        self._workspace = workspace
        self._narrow, self._most_held = narrow, most_held
        self._partitions: list[list[tuple[Array | SpilledArray, ...]]] = [[] for _ in range(count)]
        self._file: ScratchFile | None = None
        self._held_bytes = 0
        self.rows = np.zeros(count, np.int64)  # by partition, counted in each block's first member

    def __len__(self) -> int:
        return len(self._partitions)

    def __del__(self) -> None:
        self._hold(-self._held_bytes)

    def append(self, *block: "Array | pa.Table", partition: int = 0) -> None:
        """Add a block. It keeps the arrays, so pass no buffer that is used again."""
        self.rows[partition] += len(block[0])
        arrays = tuple(map(_as_array, block))
        size = sum(array.nbytes for array in arrays)
        if self._held_bytes + size > self._most_held or not self._workspace.may_hold(size):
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
        """Move all to scratch, and what comes later too, to leave the memory to a step."""
        if self._file is None:
            self._file = ScratchFile(self._workspace)
            for blocks in self._partitions:
                for index, block in enumerate(blocks):
                    blocks[index] = self._written(block)
            self._hold(-self._held_bytes)

    def blocks(self, partition: int = 0) -> Iterator["Block"]:
        """A partition's blocks in order, as often as needed. Don't change them."""
        blocks = self._partitions[partition]
        for block in progress.unless_counted(blocks, lambda _: 1, len(blocks)):
            yield tuple(map(self._restored, block))

    def block(self, index: int, partition: int = 0) -> "Block":
        """One of a partition's blocks, by its place. Don't change it."""
        return tuple(map(self._restored, self._partitions[partition][index]))

    def drain(self, partition: int = 0) -> Iterator["Block"]:
        """Remove a partition, and give its blocks in order. Each is let go as it is given."""
        blocks, self._partitions[partition] = self._partitions[partition][::-1], []
        self.rows[partition] = 0
        for _ in progress.unless_counted(range(len(blocks)), lambda _: 1, len(blocks)):
            block = blocks.pop()
            self._hold(-sum(part.nbytes for part in block if not isinstance(part, SpilledArray)))
            yield tuple(map(self._restored, block))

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
        held = (part for block in blocks for part in block if not isinstance(part, SpilledArray))
        self._hold(-sum(part.nbytes for part in held))

    def take(self, *empty: Array, partition: int = 0) -> tuple[Array, ...]:
        """Remove a partition, and give each of its arrays end to end. It must hold no tables.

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

    def _written(self, block: tuple[Array | SpilledArray, ...]) -> tuple[SpilledArray, ...]:
        assert self._file
        return tuple(self._file.write(np.asarray(array), self._narrow) for array in block)

    def _loaded(self, part: Array | SpilledArray) -> Array:
        if not isinstance(part, SpilledArray):
            return part
        assert self._file
        return self._file.load(part)

    def _restored(self, part: Array | SpilledArray) -> "Array | pa.Table":
        array = self._loaded(part)
        if array.dtype == TABLE_BYTES:
            return next(tables_from_bytes(array.view(np.uint8)))
        return array

    def _move(self, part: Array | SpilledArray, out: Array) -> None:
        if not isinstance(part, SpilledArray):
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


def _as_array(member: "Array | pa.Table") -> Array:
    return member if isinstance(member, np.ndarray) else table_to_bytes(member).view(TABLE_BYTES)
