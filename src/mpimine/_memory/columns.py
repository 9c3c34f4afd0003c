"""Columns too long for memory, behind the two things that an array can do: `len` and a slice.

A `LongColumn` is a NumPy array, a chunked Arrow array, or a `LazyColumn` whose slices are either.
The functions here take any of them. They go through a lazy column in *pieces* of a bounded number
of bytes, and take a column in memory as one piece. So a step that is written with them is the same
code in memory and beyond it.
"""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, overload

import numpy as np

from mpimine._memory.blocks import BLOCK_BYTES, block_spans, column_spans
from mpimine._memory.scratch import ScratchFile, SpilledArray, table_to_bytes
from mpimine._memory.workspace import Share, Workspace
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, joined

PIECE_ROWS = 1 << 17
INDEX_BYTES = 8  # the least that a row of a piece takes, since most steps make an index for each


class LongColumn(Protocol):
    """A column that may be too long for memory. A slice of it is a NumPy or an Arrow array.

    Code that needs more than a slice loads the column with `whole`.
    """

    @property
    def nbytes(self) -> int:
        """About what the whole column takes in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Any: ...


# What the functions take: a range stands for row numbers, and a slice of None is None.
ColumnArgument = LongColumn | range | None


class LazyColumn(ABC):
    """A column that is in memory only a slice at a time. It pickles as its array."""

    workspace: Workspace
    row_bytes: float  # what a row takes, on average, to load
    seek_bytes = 32 << 10  # reading so many takes as long as starting on a slice

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, span: slice) -> Any: ...

    @property
    def nbytes(self) -> int:
        """About what the whole column takes to load."""
        return int(self.row_bytes * len(self))

    def bytes_in(self, span: slice) -> float:
        """About what the rows from `span.start` up to `span.stop` take to load."""
        return self.row_bytes * (span.stop - span.start)

    def __reduce__(self) -> tuple[Any, ...]:
        return whole, (self[:],)


class SpilledColumn(LazyColumn):
    """Rows in a scratch file, which other columns may share. Its first block tells its type."""

    def __init__(self, workspace: Workspace, file: ScratchFile | None = None) -> None:
        self.workspace = workspace
        self._file = file or ScratchFile(workspace)
        self._offsets = array("q")  # of each block in the file
        self._starts = array("q", [0])  # each block's first row, and then the total
        self._bytes_before = array("q", [0])  # in the blocks before each, and then the total
        self._empty: Any = None

    @classmethod
    def of(
        cls, workspace: Workspace, blocks: Iterable[Any], file: ScratchFile | None = None
    ) -> "SpilledColumn":
        """The blocks end to end. There is at least one."""
        spilled = cls(workspace, file)
        for block in blocks:
            spilled.append(block)
        return spilled

    def __len__(self) -> int:
        return self._starts[-1]

    def append(self, block: Any) -> None:
        """Add a copy of these rows."""
        is_numpy = isinstance(block, np.ndarray)
        if self._empty is None:
            self._empty = block[:0].copy() if is_numpy else _chunked([], block.type)
        if is_numpy and len(block):
            self._add(block.astype(self._empty.dtype, copy=False), len(block))
        elif not is_numpy:
            import pyarrow as pa

            most_bytes = self.workspace.block_bytes(BLOCK_BYTES, Share.PIECE)
            for span in column_spans(block, most_bytes=most_bytes, most_rows=PIECE_ROWS):
                self._add(table_to_bytes(pa.table({"": block[span]})), span.stop - span.start)
        self.row_bytes = self._bytes_before[-1] / max(len(self), 1)

    def _add(self, data: Array, rows: int) -> None:
        self._offsets.append(self._file.write(data).offset)
        self._starts.append(len(self) + rows)
        self._bytes_before.append(self._bytes_before[-1] + data.nbytes)

    def __getitem__(self, span: slice) -> Any:
        start, stop, _ = span.indices(len(self))
        if not isinstance(self._empty, np.ndarray):
            parts = (self._cells(block, rows) for block, rows in self._within(start, stop))
            return _chunked([chunk for part in parts for chunk in part], self._empty.type)
        found = np.empty((max(stop - start, 0), *self._empty.shape[1:]), self._empty.dtype)
        self.read(start, found)
        return found

    def read(self, start: int, out: Array) -> None:
        """Fill a contiguous array with the rows from `start` on, of a column of NumPy's."""
        for block, rows in self._within(start, start + len(out)):
            at = self._starts[block] + rows.start - start
            part = out[at : at + rows.stop - rows.start]
            offset = self._offsets[block] + rows.start * out[:1].nbytes
            self._file.read(SpilledArray(offset, part.dtype, part.shape), part)

    def bytes_in(self, span: slice) -> float:
        """By the sizes of the blocks that hold these rows, since text may grow long anywhere."""
        return self._bytes_up_to(span.stop) - self._bytes_up_to(span.start)

    def _bytes_up_to(self, row: int) -> int:
        if row >= len(self):
            return self._bytes_before[-1]
        block = bisect_right(self._starts, row) - 1
        first, end = self._starts[block : block + 2]
        before, after = self._bytes_before[block : block + 2]
        return before + (after - before) * (row - first) // (end - first)

    def expect(self, span: slice) -> None:
        """Have the disk fetch these rows of NumPy's meanwhile."""
        size = round(self.row_bytes)
        for block, rows in self._within(*span.indices(len(self))[:2]):
            offset = self._offsets[block] + rows.start * size
            self._file.expect(offset, (rows.stop - rows.start) * size)

    def _within(self, start: int, stop: int) -> Iterator[tuple[int, slice]]:
        """Each block that has some of these rows, and which of its own they are."""
        block = bisect_right(self._starts, start) - 1
        while start < stop:
            first, end = self._starts[block], min(self._starts[block + 1], stop)
            yield block, slice(start - first, end - first)
            block, start = block + 1, end

    def _cells(self, block: int, rows: slice) -> list[Any]:
        """Arrow's blocks load only whole. A small slice is copied, or it would keep all alive."""
        import pyarrow as pa

        size = self._bytes_before[block + 1] - self._bytes_before[block]
        place = SpilledArray(self._offsets[block], np.dtype(np.uint8), (size,))
        cells = self._file.table(place, column=self._offsets[0])[0]
        is_small = 2 * (rows.stop - rows.start) < len(cells)
        return [pa.concat_arrays([chunk]) if is_small else chunk for chunk in cells[rows].chunks]


class MappedColumn(LazyColumn):
    """A column that a function makes, row by row, from slices of others."""

    def __init__(
        self,
        like: LazyColumn,
        function: Callable[..., Any],
        columns: Sequence[ColumnArgument],
        made_row_bytes: int = 0,
    ) -> None:
        self.workspace, self.seek_bytes = like.workspace, like.seek_bytes
        self._length = next(len(column) for column in columns if column is not None)
        self._function, self._columns, self._made_row_bytes = function, columns, made_row_bytes
        self.row_bytes = self.bytes_in(slice(0, len(self))) / max(len(self), 1)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> Any:
        return self._function(*_sliced(self._columns, span))

    def bytes_in(self, span: slice) -> float:
        """What the slices of the other columns take, and what the function makes of them."""
        return _bytes_in(self._columns, span) + self._made_row_bytes * (span.stop - span.start)


class _Window(LazyColumn):
    """A run of another column's rows."""

    def __init__(self, column: LazyColumn, rows: range) -> None:
        self.workspace, self.seek_bytes = column.workspace, column.seek_bytes
        self._column, self._rows, self.row_bytes = column, rows, column.row_bytes

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, span: slice) -> Any:
        return self._column[self._shifted(span)]

    def bytes_in(self, span: slice) -> float:
        return self._column.bytes_in(self._shifted(span))

    def _shifted(self, span: slice) -> slice:
        rows = self._rows[span]
        return slice(rows.start, rows.stop)


class ColumnBuilder:
    """A column that is made block by block: in memory, until it is told to `spill`."""

    def __init__(self, empty: Any, most_rows: int | None = None) -> None:
        """`empty` has no rows, and tells the type. `most_rows` saves NumPy's blocks a copy."""
        self._empty = empty
        self._blocks: list[Any] = []
        self._filling = None if most_rows is None else self._new_rows(most_rows)
        self._spilled: SpilledColumn | None = None
        self.rows = 0
        self.held_bytes = 0

    @classmethod
    def like(cls, column: LongColumn | None, empty: Any) -> "ColumnBuilder":
        """One that lies in scratch if the column does."""
        growing = cls(empty)
        if isinstance(column, LazyColumn):
            growing.spill(column.workspace)
        return growing

    def buffer(self, rows: int) -> Array:
        """Where to make the next block. Append it, or some of its rows, before the next call."""
        if self._filling is None:
            return self._new_rows(rows)
        return self._filling[self.rows : self.rows + rows]

    def append(self, block: Any) -> None:
        """Add rows. It may keep the block, so pass no buffer of your own that is used again."""
        if self._spilled is not None:
            self._spilled.append(block)
        else:
            if self._filling is None:
                self._blocks.append(block)
            else:
                self._filling[self.rows : self.rows + len(block)] = block  # free, if it lies there
            self.held_bytes += block.nbytes
        self.rows += len(block)

    def spill(self, workspace: Workspace, file: ScratchFile | None = None) -> None:
        """Move the rows to scratch, and those that come later too."""
        if self._spilled is None:
            held = self._blocks if self._filling is None else [self._filling[: self.rows]]
            self._spilled = SpilledColumn.of(workspace, [self._empty, *held], file)
            self._blocks, self._filling, self.held_bytes = [], None, 0

    def finish(self) -> LongColumn:
        """The column. Call it once."""
        if self._spilled is not None:
            return self._spilled
        if self._filling is not None:
            return self._filling[: self.rows]
        if isinstance(self._empty, np.ndarray):
            return joined(self._blocks, self._empty.dtype, *self._empty.shape[1:])
        return _chunked(self._blocks, self._empty.type)

    def _new_rows(self, rows: int) -> Array:
        return np.empty((rows, *self._empty.shape[1:]), self._empty.dtype)


def whole(column: LongColumn | None) -> Any:
    """The column in memory: the same object if it is there already. None stays None."""
    return column[:] if isinstance(column, LazyColumn) else column


def pieces(*columns: ColumnArgument) -> Iterator[tuple[Any, ...]]:
    """The same rows of each column, in at least one piece. A column may be None, or a range."""
    lazy = _first_lazy(columns)
    if lazy is None:
        yield columns
        return
    rows, most_bytes = range(max(len(lazy), 1)), _piece_bytes(lazy.workspace)
    cuts = block_spans(rows, partial(_bytes_in, columns), most_bytes, PIECE_ROWS)
    for span in progress.unless_counted(cuts, lambda span: span.stop - span.start, len(rows)):
        yield _sliced(columns, span)


def mapped(
    function: Callable[..., Any], *columns: ColumnArgument, made_row_bytes: int = 0
) -> LongColumn:
    """`function(*columns)`, for one that works row by row: now, or anew for each slice.

    Give `made_row_bytes` if the function's rows are much wider than those that it takes.
    """
    lazy = _first_lazy(columns)
    return (
        function(*columns)
        if lazy is None
        else MappedColumn(lazy, function, columns, made_row_bytes)
    )


def rewritten(function: Callable[..., Any], *columns: ColumnArgument) -> LongColumn:
    """The function's answers for the pieces, end to end. It sees each piece once, in order."""
    lazy = _first_lazy(columns)
    if lazy is None:
        return function(*columns)
    return SpilledColumn.of(lazy.workspace, (function(*piece) for piece in pieces(*columns)))


def counting(like: LongColumn, first: int = 0) -> LongColumn:
    """A number for each of the column's rows, from `first` on."""
    numbers = range(first, first + len(like))
    if isinstance(like, LazyColumn):
        return MappedColumn(like, lambda some: np.arange(some.start, some.stop), [numbers])
    return np.arange(numbers.start, numbers.stop)


@overload
def window(column: LongColumn, span: slice) -> LongColumn: ...
@overload
def window(column: None, span: slice) -> None: ...
def window(column: LongColumn | None, span: slice) -> LongColumn | None:
    """`column[span]`, without loading it."""
    if not isinstance(column, LazyColumn):
        return None if column is None else column[span]
    return _Window(column, range(len(column))[span])


def count_where(test: Callable[..., Array], *columns: ColumnArgument) -> int:
    """For how many rows the test holds."""
    return sum(int(np.count_nonzero(test(*piece))) for piece in pieces(*columns))


def rows_at(column: LongColumn, positions: Array) -> Array:
    """`column[positions]`, for a few ascending positions in a column of NumPy's."""
    if not isinstance(column, LazyColumn):
        return np.asarray(column)[positions]
    is_far = np.diff(positions) * column.row_bytes > column.seek_bytes
    piece_rows = int(_piece_bytes(column.workspace) / max(column.row_bytes, INDEX_BYTES))
    is_in_next_piece = np.diff(positions // min(max(piece_rows, 1), PIECE_ROWS)) > 0
    runs = filter(len, np.split(positions, np.flatnonzero(is_far | is_in_next_piece) + 1))
    return np.concatenate([column[:0], *(column[at[0] : at[-1] + 1][at - at[0]] for at in runs)])


def _first_lazy(columns: Sequence[ColumnArgument]) -> LazyColumn | None:
    return next((column for column in columns if isinstance(column, LazyColumn)), None)


def _piece_bytes(workspace: Workspace) -> int:
    return workspace.bytes_for(Share.PIECE, BLOCK_BYTES)


def _bytes_in(columns: Sequence[ColumnArgument], span: slice) -> float:
    """What it takes to load these rows of those columns that aren't in memory."""
    loaded = sum(column.bytes_in(span) for column in columns if isinstance(column, LazyColumn))
    return max(loaded, INDEX_BYTES * (span.stop - span.start))


def _sliced(columns: Sequence[ColumnArgument], span: slice) -> tuple[Any, ...]:
    return tuple(None if column is None else column[span] for column in columns)


def _chunked(chunks: list[Any], arrow_type: Any) -> Any:
    import pyarrow as pa

    return pa.chunked_array(chunks, arrow_type)
