"""Tables in NumPy's .npy files. They are read, not mapped: a map dies if its file shrinks."""

import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from mpimine._io.columns.schema import Block
from mpimine._io.files import changed, reading_file
from mpimine._io.read.arrays import array_schema, block_of, rows_at_once
from mpimine._io.read.reader import FilePart, PartsReader
from mpimine._memory.workspace import Workspace
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError


class NpyPart(FilePart):
    """A matrix, in either order, or a record array."""

    is_raw = True

    def describe(self) -> None:
        path = self.file.path
        with reading_file(path, Exception), warnings.catch_warnings(action="ignore"):
            try:
                array = np.load(path, mmap_mode="r")  # only the header is touched
            except ValueError as error:
                if "Python objects" not in str(error):
                    raise
                raise UserError(
                    f"{path} holds pickled Python objects; save it as numbers, or as Parquet"
                ) from None
        if extra := self.file.size - array.offset - array.nbytes:
            raise UserError(
                f"{path} has {extra:,} bytes more than its header declares, so it is damaged or "
                "holds several arrays; save each in a file of its own"
            )
        self.schema, self.rows = array_schema(array, str(path)), len(array)
        self._start, self._dtype = array.offset, array.dtype
        self._width = array.shape[1] if array.ndim == 2 else 1
        self._by_column = not array.flags.c_contiguous

    def read(self, rows: range, columns: list[int], workspace: Workspace) -> Iterator[Block]:
        step = rows_at_once(workspace, self._width * self._dtype.itemsize)
        with reading_file(self.file.path), self.file.open() as file:
            for span in spans(rows.start, rows.stop, step):
                count = span.stop - span.start
                if self._by_column:
                    starts = [column * self.rows + span.start for column in columns]
                    matrix = np.column_stack([self._cells(file, at, count) for at in starts])
                    yield block_of(matrix, list(range(len(columns))), self.options.encoding)
                else:
                    cells = self._cells(file, span.start * self._width, count * self._width)
                    shape = (count,) if self._dtype.names else (count, self._width)
                    yield block_of(cells.reshape(shape), columns, self.options.encoding)

    def _cells(self, file: BinaryIO, first: int, count: int) -> Array:
        file.seek(self._start + first * self._dtype.itemsize)
        cells = np.fromfile(file, self._dtype, count)
        if len(cells) < count:
            raise changed(self.file.path)
        return cells


class NpyReader(PartsReader[NpyPart]):
    """Each rank reads its own slab."""

    part_type = NpyPart
