"""Tables in text files. Every column arrives as text; the jobs agree on what its cells mean."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np
import pyarrow as pa

from mpimine._io.columns.schema import Block, Column, Schema
from mpimine._io.columns.strings import matches, text_of_keys
from mpimine._io.csv import arff
from mpimine._io.csv._cells import by_column
from mpimine._io.csv.file import TextChunk, TextFile
from mpimine._io.csv.head import read_head, report_footers, report_late_footers
from mpimine._io.csv.layout import TextLayout, read_layout, spellings_of
from mpimine._io.csv.ranges import own_chunks
from mpimine._io.csv.rows import SplitRows, split_rows
from mpimine._io.diagnostics.rows import report
from mpimine._io.files import InputFile
from mpimine._io.options import ReadOptions
from mpimine._io.read.reader import Reader
from mpimine._io.sampling import SampledInput
from mpimine._memory.workspace import Workspace
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of, ranges, spans
from mpimine._utils.errors import UserError

REST = "..."  # the column with a ragged row's further cells
MOST_BUFFERS = 256  # in a block; the columns of a wider table share them
FEWEST_HEAD_LINES = 30
HEADER_CELLS = 8  # that tell a repeat of the header


class TextReader(Reader):
    """Delimited text or ARFF, in one file or several with the same columns."""

    def __init__(
        self,
        team: Team,
        files: list[InputFile],
        options: ReadOptions,
        sample: SampledInput | None,
        ragged: bool = False,
    ) -> None:
        """`ragged` rows may be short, and their cells past the last column come as a list."""
        own = slab(len(files), team.rank, team.size)
        described = team.allgather(
            [_describe(files[index], options, ragged, team.workspace) for index in own]
        )
        parts = [part for part in chain.from_iterable(described) if part]
        if not parts:
            raise UserError(f"{files[0].path} is empty: it has no rows")
        first, layout = parts[0]
        schema = _schema_of(layout)
        for text, other in parts[1:]:
            schema = schema.merged(_schema_of(other), str(text.file.path))
        report(team, layout.diagnostics)
        report_footers(team, [text for text, _ in parts])
        if first.is_arff:
            options.warn_if_given(team, ["header", "no_header"], "ARFF names its columns")
        if ragged:
            schema.extend(Schema([REST], [None], lists={0}))
        self.schema = schema
        self._ragged = ragged
        self.delimiter = first.delimiter
        if all(other.thousands == layout.thousands for _, other in parts):
            self.thousands = layout.thousands
        self._team = team
        self._sample = sample
        self._texts = [text for text, _ in parts]
        self._layouts = {text.file.path: layout for text, layout in parts}

    def blocks(self, columns: list[int]) -> Iterator[tuple[InputFile, Block]]:
        for chunk in own_chunks(self._team, self._texts, self._sample):
            file = chunk.text.file
            layout = self._layouts[file.path]
            rows, wanted = _table_rows(chunk, layout, self._ragged)
            if not len(wanted):
                continue
            block = self._block(rows, wanted, layout, columns)
            if file.lacks_results:
                from mpimine._io.read.excel import require_results

                require_results(file, block, [self.schema.names[column] for column in columns])
            yield file, block
        report_late_footers(self._team, self._texts)

    def head(self, columns: list[int], rows: int) -> tuple[InputFile, Block] | None:
        for text in self._texts if self._team.is_root else ():
            layout = self._layouts[text.file.path]
            data = b"".join(text.head(min(rows, FEWEST_HEAD_LINES)))
            ends = text.record_ends(data)
            chunk = TextChunk(
                text, text.start, memoryview(data)[: ends.last if ends.inside_quotes else None]
            )
            split, wanted = _table_rows(chunk, layout, self._ragged)
            if len(wanted):
                return text.file, self._block(split, wanted[:rows], layout, columns)
        return None

    def _block(
        self, rows: SplitRows, wanted: Array, layout: TextLayout, columns: list[int]
    ) -> list[pa.Array]:
        named = [column for column in columns if column < len(layout.positions)]
        block = _columns_at(rows, wanted, [layout.positions[column] for column in named])
        if len(named) < len(columns):
            block.insert(columns.index(len(layout.positions)), _rest(rows, wanted, layout.width))
        return block


def header_names(file: InputFile, options: ReadOptions, ragged: bool) -> list[str]:
    """The names of a file's columns if it is read as a table; none if it seems to be no table."""
    with suppress(UserError):
        described = _describe(file, options, ragged)
        if described and (described[1].has_header or options.no_header):
            return described[1].names
    return []


def _describe(
    file: InputFile, options: ReadOptions, ragged: bool, workspace: Workspace | None = None
) -> tuple[TextFile, TextLayout] | None:
    head = read_head(file, options, workspace=workspace)
    if arff.is_arff(head.lines):
        return head.text, arff.read_declarations(head)
    layout = read_layout(head, options, ragged)
    return (head.text, layout) if layout else None


def _schema_of(layout: TextLayout) -> Schema:
    schema = Schema(list(layout.names), [None] * len(layout.names), layout.nominal)
    schema.free_text = set(range(len(layout.names))) - layout.nominal
    schema.row_labels = layout.row_labels
    return schema


def _table_rows(chunk: TextChunk, layout: TextLayout, ragged: bool) -> tuple[SplitRows, Array]:
    """The chunk's rows, and the indexes of those that are data. Refuses a row that doesn't fit."""
    text = chunk.text
    decoded = chunk.decoded()
    data = arff.as_csv(decoded).encode() if text.is_arff else chunk.data
    rows = split_rows(data, text.delimiter, text.comment)
    if not ragged and (wrong := _misfits(rows, layout)).any():
        row = int(wrong.argmax())
        lines_above = len(bytes(data[: rows.places[row]]).splitlines())
        raise _refusal(text.place(chunk.offset, lines_above), rows.row(row), layout, text)
    is_data = ~_repeated_headers(rows, layout)
    if layout.has_side_notes:
        is_data &= rows.filled_between(0, layout.width)
    wanted = np.flatnonzero(is_data)
    if layout.subtotals and len(wanted):
        (labels,) = _columns_at(rows, wanted, [layout.subtotals.position])
        wanted = wanted[~matches(labels, f"(?i){layout.subtotals.pattern}")]
    return rows, wanted


def _misfits(rows: SplitRows, layout: TextLayout) -> Array:
    """The rows that are too short, or have a filled cell where the table has no column."""
    lengths = np.diff(rows.offsets)
    wrong = lengths < layout.width
    if lengths.max(initial=0) > layout.width and not layout.has_side_notes:
        wrong |= rows.filled_between(layout.width)
    for position in layout.unused:
        wrong |= rows.filled_between(position, position + 1)
    return wrong


def _refusal(place: str, cells: list[str], layout: TextLayout, text: TextFile) -> UserError:
    hint = "Mend that line, or say how to read the file: --delimiter, --skip-lines, --skip-footer"
    if cells[0].startswith(("#", "%", "//")):
        hint = f"To skip such lines, use --comment '{cells[0][0]}'"
    elif layout.is_like_baskets:
        hint += (
            ". Its lines have many lengths, so it may hold baskets, which `mpimine itemsets` and "
            "`mpimine rules` read"
        )
    return UserError(
        f"{place} has {len(cells)} cells that don't fit the table's {len(layout.names)} columns: "
        f"{text.delimiter.join(cells)[:80]!r}. {hint}"
    )


def _repeated_headers(rows: SplitRows, layout: TextLayout) -> Array:
    """Files joined by `cat`, and reports printed in pages, have their header again and again."""
    if not layout.header:
        return np.zeros(len(rows), bool)
    *others, last = list(layout.header.items())[-HEADER_CELLS:]
    repeats = rows.having(*last)
    for position, name in others:
        if repeats.any():
            repeats &= np.any([rows.having(position, cell) for cell in spellings_of(name)], axis=0)
    return repeats


def _columns_at(rows: SplitRows, wanted: Array, positions: list[int]) -> list[Column]:
    """The `wanted` rows' cells at each position."""
    firsts, stops = rows.offsets[:-1], rows.offsets[1:]
    if len(wanted) < len(rows):
        firsts, stops = firsts[wanted], stops[wanted]
    columns: list[Column] = []
    for span in spans(0, len(positions), 1 + len(positions) // MOST_BUFFERS):
        data, bounds = by_column(rows.text, rows.bounds, firsts, stops, np.array(positions[span]))
        cells = pa.StringArray.from_buffers(
            len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(data)
        )
        columns += [cells.slice(start, len(wanted)) for start in range(0, len(cells), len(wanted))]
    return columns


def _rest(rows: SplitRows, wanted: Array, width: int) -> Column:
    """The `wanted` rows' cells from the position `width` on, as lists."""
    firsts = rows.offsets[wanted] + width
    lengths = np.maximum(rows.offsets[wanted + 1] - firsts, 0)
    cells = text_of_keys(rows.cells.take(ranges(firsts, lengths)))
    return pa.LargeListArray.from_arrays(offsets_of(lengths), cells)
