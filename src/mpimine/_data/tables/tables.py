"""All of a rank's counting tables, in memory or in scratch, and their lines as cells."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from mpimine._data.tables.cells import BLOCK_CELLS, Cells, Layout
from mpimine._data.tables.counting import CountingTable
from mpimine._data.tables.kernels._cells import pack, unpack
from mpimine._data.tables.kernels._squeeze import squeeze, unsqueeze
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._utils.arrays import Array, DType, column_range, spans

SAMPLE_PAIRS = 500
SAMPLE_CODES = 1 << 20
PIECE_BYTES = 1 << 20  # of cells, that go to scratch together


class Outline(NamedTuple):
    """What a layout needs to know of a table that has lines. The arrays are by column."""

    lines: int
    least: Array
    greatest: Array
    collisions: Array  # how many of some pairs of lines agree

    @classmethod
    def of(cls, codes: Array) -> "Outline":
        """From a table's codes."""
        count = min(SAMPLE_PAIRS, len(codes), SAMPLE_CODES // codes.shape[1] + 2)
        sample = codes[np.arange(count) * 2654435761 % len(codes)]
        return cls(len(codes), *column_range(codes), (sample[1:] == sample[:-1]).sum(axis=0))

    def layout(self) -> Layout:
        """One that holds this table alone."""
        return Layout.of(self.least, self.greatest, list(range(len(self.least))))


class CountingTables:
    """This rank's rows, as counting tables in their order. A row may stand in several.

    In scratch, a table lies packed by a layout of its own, in squeezed pieces.
    """

    def __init__(self, workspace: Workspace, dtype: DTypeLike, width: int) -> None:
        self.dtype: DType = np.dtype(dtype)
        self.width = width
        self.is_spilled = False
        self._held: list[CountingTable] = []
        self._outlines: list[Outline] = []  # of the spilled ones, as they were added
        self._pieces, self._tracks = SpillPartitions(workspace), SpillPartitions(workspace)
        self._changes: list[Callable[[CountingTable], None]] = []
        self._has_new_codes = False

    def add(self, table: CountingTable) -> None:
        """Add one that has lines, before any `change`."""
        if not self.is_spilled:
            self._held.append(table)
            return
        self._outlines.append(outline := Outline.of(table.codes))
        layout = outline.layout()
        for span in _pieces_of(len(table), layout):
            self._pieces.append(squeeze(packed(table, span, layout).table))
        if table.line_of_row is not None:
            self._tracks.append(table.line_of_row)

    def spill(self) -> None:
        """Move them to scratch, and those that come later too."""
        self.is_spilled = True
        self._pieces.spill()
        while self._held:
            self.add(self._held.pop(0))

    def change(self, step: Callable[[CountingTable], None], keeps_codes: bool = False) -> None:
        """Let `step` change each table: now, or whenever a spilled one is read."""
        self._changes.append(step)
        self._has_new_codes |= not keeps_codes
        for table in self._held:
            step(table)

    def outlines(self) -> list[Outline]:
        """Of the tables that have lines, as they are now."""
        if self.is_spilled and not self._has_new_codes:
            return self._outlines
        return [Outline.of(table.codes) for table in self if len(table)]

    def __iter__(self) -> Iterator[CountingTable]:
        yield from self._held
        pieces, tracks = self._pieces.blocks(), self._tracks.blocks()
        for outline in self._outlines:
            table = _unpacked(outline, pieces)
            if track := next(tracks, None):
                table.line_of_row = track[0]
            for step in self._changes:
                step(table)
            yield table
            vars(table).clear()  # the caller's loop still names it while the next is read


def packed(table: CountingTable, lines: slice, layout: Layout, out: Array | None = None) -> Cells:
    """A cell for each of some lines, which are put in `out` if that is given."""
    if out is None:
        out = np.empty((lines.stop - lines.start, layout.cell_words), np.uint64)
    order = layout.order
    fields = order, layout.least[order], layout.starts[order]
    for span in spans(lines.start, lines.stop, BLOCK_CELLS):
        tails = table.weights[span], table.first_rows_of(span)
        pack(table.codes[span], *fields, *tails, out[span.start - lines.start :])
    return Cells(out, layout)


def _pieces_of(lines: int, layout: Layout) -> Iterator[slice]:
    return spans(0, lines, max(PIECE_BYTES // layout.cell_bytes, 16))


def _unpacked(outline: Outline, pieces: Iterator[tuple[Array, ...]]) -> CountingTable:
    layout = outline.layout()
    codes = np.empty((outline.lines, len(outline.least)), outline.least.dtype)
    weights, first_rows = np.empty((2, outline.lines), np.int64)
    for span in _pieces_of(outline.lines, layout):
        cells = Cells(unsqueeze(next(pieces)[0], layout.cell_words), layout)
        unpack(cells.table, layout.least, layout.starts, layout.bits, codes[span])
        weights[span], first_rows[span] = cells.weights, cells.first_rows
    return CountingTable(codes, weights, first_rows)
