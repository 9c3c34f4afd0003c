"""Columns too long for memory, behind the two things that an array can do: `len` and a slice.

A *long* column is a NumPy array, a chunked Arrow array, or a `SpilledColumn` or `View` of either.
The functions here take any of them. On arrays they work at once, as one *piece*, so a step that is
written with them is the same code in memory and beyond it. Nothing here is collective.
"""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mpimine._memory.spill import ScratchFile, Spilled
from mpimine._memory.workspace import Workspace
from mpimine._native._order import group_order
from mpimine._utils.arrays import Array, joined, offsets_of, spans

LongColumn = Any

PIECE_BYTES = 4 << 20
PIECE_ROWS = 1 << 17
PIECES_IN_ROOM = 32  # a step's temporaries are several times its piece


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

    def __reduce__(self) -> tuple[Any, ...]:
        return whole, (self[:],)


class SpilledColumn(LazyColumn):
    """Rows in a scratch file, which other columns may share. Its first block tells its type."""

    def __init__(self, workspace: Workspace, file: ScratchFile | None = None) -> None:
        self.workspace = workspace
        self._file = file or ScratchFile(workspace)
        self._offsets, self._sizes = array("q"), array("q")  # each block's bytes in the file
        self._starts = array("q", [0])  # each block's first row, and then the total
        self._empty: Any = None
        self._bytes = 0
        self._last_read: tuple[int, Any] = -1, None  # of Arrow's blocks, which load only whole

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
            for span in spans(0, len(block), PIECE_ROWS):
                self._add(_serialized(block[span]), span.stop - span.start)
        self.row_bytes = self._bytes / max(len(self), 1)

    def _add(self, data: Array, rows: int) -> None:
        self._offsets.append(self._file.write(data).offset)
        self._sizes.append(data.nbytes)
        self._starts.append(len(self) + rows)
        self._bytes += data.nbytes

    def __getitem__(self, span: slice) -> Any:
        start, stop, _ = span.indices(len(self))
        if not isinstance(self._empty, np.ndarray):
            parts = (self._cells(block)[rows] for block, rows in self._within(start, stop))
            return _chunked([chunk for part in parts for chunk in part.chunks], self._empty.type)
        found = np.empty((max(stop - start, 0), *self._empty.shape[1:]), self._empty.dtype)
        for block, rows in self._within(start, stop):
            at = self._starts[block] + rows.start - start
            out = found[at : at + rows.stop - rows.start]
            offset = self._offsets[block] + rows.start * found[:1].nbytes
            self._file.read(Spilled(offset, out.dtype, out.shape), out)
        return found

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

    def _cells(self, block: int) -> Any:
        import pyarrow as pa

        if self._last_read[0] != block:
            data = np.empty(self._sizes[block], np.uint8)
            self._file.read(Spilled(self._offsets[block], data.dtype, data.shape), data)
            self._last_read = block, pa.ipc.open_stream(pa.py_buffer(data)).read_all()[0]
        return self._last_read[1]


class View(LazyColumn):
    """A column that a function makes, row by row, from slices of others."""

    def __init__(
        self, like: LazyColumn, function: Callable[..., Any], columns: Sequence[LongColumn]
    ) -> None:
        self.workspace = like.workspace
        self._length = next(len(column) for column in columns if column is not None)
        self.row_bytes, self.seek_bytes = _row_bytes(columns), like.seek_bytes
        self._function, self._columns = function, columns

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> Any:
        return self._function(*_sliced(self._columns, span))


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
    def like(cls, column: LongColumn, empty: Any) -> "ColumnBuilder":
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


def whole(column: LongColumn) -> Any:
    """The column in memory."""
    return column[:] if isinstance(column, LazyColumn) else column


def pieces(*columns: LongColumn) -> Iterator[tuple[Any, ...]]:
    """The same rows of each column, in at least one piece. A column may be None, or a range."""
    lazy = _first_lazy(columns)
    if lazy is None:
        yield columns
        return
    for span in spans(0, max(len(lazy), 1), _piece_rows(lazy, columns)):
        yield _sliced(columns, span)


def mapped(function: Callable[..., Any], *columns: LongColumn) -> LongColumn:
    """`function(*columns)`, for one that works row by row: now, or anew for each slice."""
    lazy = _first_lazy(columns)
    return function(*columns) if lazy is None else View(lazy, function, columns)


def rewritten(function: Callable[..., Any], *columns: LongColumn) -> LongColumn:
    """The function's answers for the pieces, end to end. It sees each piece once, in order."""
    lazy = _first_lazy(columns)
    if lazy is None:
        return function(*columns)
    return SpilledColumn.of(lazy.workspace, (function(*piece) for piece in pieces(*columns)))


def counting(like: LongColumn, first: int = 0) -> LongColumn:
    """A number for each of the column's rows, from `first` on."""
    numbers = range(first, first + len(like))
    if isinstance(like, LazyColumn):
        return View(like, lambda some: np.arange(some.start, some.stop), [numbers])
    return np.arange(numbers.start, numbers.stop)


def window(column: LongColumn, span: slice) -> LongColumn:
    """`column[span]`, without loading it."""
    if not isinstance(column, LazyColumn):
        return None if column is None else column[span]
    view = View(column, lambda rows: column[rows.start : rows.stop], [range(len(column))[span]])
    view.row_bytes = column.row_bytes
    return view


def count_where(test: Callable[..., Array], *columns: LongColumn) -> int:
    """For how many rows the test holds."""
    return sum(int(np.count_nonzero(test(*piece))) for piece in pieces(*columns))


def rows_at(column: LongColumn, positions: Array) -> Array:
    """`column[positions]`, for a few ascending positions in a column of NumPy's."""
    if not isinstance(column, LazyColumn):
        return column[positions]
    is_far = np.diff(positions) * column.row_bytes > column.seek_bytes
    is_in_next_piece = np.diff(positions // _piece_rows(column, [column])) > 0
    runs = filter(len, np.split(positions, np.flatnonzero(is_far | is_in_next_piece) + 1))
    return np.concatenate([column[:0], *(column[at[0] : at[-1] + 1][at - at[0]] for at in runs)])


class PassAssignment:
    """Each row's pass, from 0 up to `passes`. A row whose pass is `passes` itself takes none."""

    def __init__(self, workspace: Workspace, pass_of_row: LongColumn, passes: int) -> None:
        self._workspace, self._pass_of_row, self.passes = workspace, pass_of_row, passes

    def split(self, column: LongColumn) -> list[SpilledColumn]:
        """A spilled column for each pass, on which its rows keep their order."""
        file = ScratchFile(self._workspace)
        spilled_columns = [SpilledColumn(self._workspace, file) for _ in range(self.passes)]
        for pass_of_row, rows in pieces(self._pass_of_row, column):
            order, starts = self._grouped(pass_of_row)
            order = order[: starts[self.passes]]
            rows = rows.take(order, axis=0) if isinstance(rows, np.ndarray) else rows.take(order)
            for pass_number, spilled in enumerate(spilled_columns):
                spilled.append(rows[starts[pass_number] : starts[pass_number + 1]])
        return spilled_columns

    def merge(self, by_pass: Iterable[LongColumn], other: int = -1) -> LongColumn:
        """From each pass's number for each of its rows, one for every row.

        A pass's answers go to scratch before those of the next are asked for.
        """
        file = ScratchFile(self._workspace)
        answers = [
            answer
            if isinstance(answer, SpilledColumn)
            else SpilledColumn.of(self._workspace, (rows for (rows,) in pieces(answer)), file)
            for answer in by_pass
        ]
        done = np.zeros(self.passes, np.int64)

        def in_order(pass_of_row: Array) -> Array:
            order, starts = self._grouped(pass_of_row)
            merged = np.full(len(order), other, answers[0][:0].dtype)
            for pass_number, count in enumerate(np.diff(starts)[: self.passes].tolist()):
                rows = order[starts[pass_number] : starts[pass_number + 1]]
                merged[rows] = answers[pass_number][done[pass_number] : done[pass_number] + count]
                done[pass_number] += count
            return merged

        return rewritten(in_order, self._pass_of_row)

    def _grouped(self, pass_of_row: Array) -> tuple[Array, list[int]]:
        order, counts = group_order(pass_of_row.astype(np.uint32, copy=False), self.passes + 1)
        return order, offsets_of(counts).tolist()


def _first_lazy(columns: Sequence[LongColumn]) -> LazyColumn | None:
    return next((column for column in columns if isinstance(column, LazyColumn)), None)


def _piece_rows(lazy: LazyColumn, columns: Sequence[LongColumn]) -> int:
    piece_bytes = min(PIECE_BYTES, lazy.workspace.available_bytes // PIECES_IN_ROOM)
    return max(1, min(PIECE_ROWS, int(piece_bytes / _row_bytes(columns))))


def _row_bytes(columns: Sequence[LongColumn]) -> float:
    """At least that of an index, which most steps make for each row."""
    return max(8, sum(column.row_bytes for column in columns if isinstance(column, LazyColumn)))


def _sliced(columns: Sequence[LongColumn], span: slice) -> tuple[Any, ...]:
    return tuple(None if column is None else column[span] for column in columns)


def _chunked(chunks: list[Any], arrow_type: Any) -> Any:
    import pyarrow as pa

    return pa.chunked_array(chunks, arrow_type)


def _serialized(cells: Any) -> Array:
    import pyarrow as pa

    table, sink = pa.table({"": cells}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)
