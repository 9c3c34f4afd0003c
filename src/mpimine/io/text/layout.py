"""Find a text table's columns: pass its titles, tell its header from its data, and name them."""

import re
from dataclasses import field
from itertools import dropwhile

from mpimine.errors import UserError
from mpimine.io.cells.missing import MissingWords
from mpimine.io.cells.spellings import counts_up, is_number, only_numbers
from mpimine.io.diagnostics.columns import row_label_columns
from mpimine.io.options import BLANKS, ReadOptions
from mpimine.io.text.delimiters import item_delimiter, table_delimiter, usual_width
from mpimine.io.text.doubts import header_doubts
from mpimine.io.text.head import Head, quoted_line
from mpimine.io.text.rows import Row, sample_rows
from mpimine.io.text.titles import count_titles, has_row_names
from mpimine.records import record

Cells = list[str]

MOST_UNNAMED = 32  # columns of a ragged table without a header; its other cells stay a list


@record
class Layout:
    """Where a table's columns lie in its records."""

    names: list[str]
    positions: list[int]  # of each column among a record's cells
    width: int  # cells from here on must be empty
    unused: list[int] = field(default_factory=list)  # and so must these: they have no name
    header: dict[int, str] = field(default_factory=dict)  # by position, if no data row is like it
    nominal: set[int] = field(default_factory=set)  # columns that are declared to be labels
    warnings: list[str] = field(default_factory=list)
    has_header: bool = True
    row_labels: set[int] = field(default_factory=set)


def read_layout(head: Head, options: ReadOptions, ragged: bool = False) -> Layout | None:
    """Find the header, and move the file's start to its first data row. None if it is blank.

    In a `ragged` table the rows may differ in length.
    """
    text, where = head.text, str(head.text.file.path)
    text.delimiter = head.delimiter or _delimiter(head.lines, where, ragged)
    rows = sample_rows(head.lines, text.delimiter)
    if not rows:
        return None
    is_uneven = ragged and not _have_one_width(rows)
    missing = MissingWords(options.missing_words).words
    titles = 0 if options.skip_lines is not None else count_titles(rows, text, options, is_uneven)
    skipped = head.remarks + [head.lines[row.line] for row in rows[:titles]]
    if titles and head.delimiter is None:
        _refuse_decimal_commas(rows[titles - 1], rows[titles:], head)
    rows = rows[titles:]

    header: Cells = []
    if not options.no_header:
        if not titles and (header := _header_in_remarks(head, rows)):
            skipped = skipped[:-1]
        elif options.header or _is_header(rows, missing):
            header = rows.pop(0).cells
    text.skip(head.lines[: rows[0].line] if rows else head.lines)

    body = [row.cells for row in rows]
    if not is_uneven and has_row_names(header, body, text.delimiter):
        header = ["", *header]
    longest = min(max(map(len, body), default=0), MOST_UNNAMED)
    layout = _columns(header, body, longest if ragged else usual_width(rows), ragged)
    if layout.has_header:
        layout.row_labels = row_label_columns([header[at] for at in layout.positions])
    if skipped:
        first = quoted_line(skipped[0])
        layout.warnings.append(f"skipped {len(skipped)} title line(s) of {where}, from {first}")
    layout.warnings += header_doubts(header, body, where, options, ragged)
    return layout


def _delimiter(lines: list[bytes], where: str, ragged: bool) -> str:
    delimiter = table_delimiter(lines)
    if ragged and (delimiter == BLANKS or not _have_one_width(sample_rows(lines, delimiter))):
        return item_delimiter(lines, where)
    return delimiter


def _have_one_width(rows: list[Row]) -> bool:
    """Titles aside."""
    widths = {len(row.cells) for row in dropwhile(lambda row: len(row.cells) < 2, rows)}
    return len(widths) == 1


def _refuse_decimal_commas(title: Row, rows: list[Row], head: Head) -> None:
    """Under one word, `1,5` may be a number or two."""
    if head.text.delimiter != "," or title.cells[0].startswith("#"):
        return
    if all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows):
        lines = head.text.line_at(head.text.start) - 1 + rows[0].line
        raise UserError(
            f"{head.text.file.path} is either one column with decimal commas (use --delimiter ';') "
            f"or two columns under a title (use --skip-lines {lines})"
        )


def _header_in_remarks(head: Head, rows: list[Row]) -> Cells:
    """The last remark that names each column, as `numpy.savetxt` writes it, if the data follow."""
    if not head.remarks or not _is_like_data(rows):
        return []
    for remark in reversed(head.remarks):
        for line in (remark.lstrip(b"#").lstrip(), remark):  # `#` may name a column of row numbers
            for _, cells in sample_rows([line], head.text.delimiter):
                if cells[0] == "#" and head.text.delimiter == BLANKS:
                    continue
                is_prose = any(is_number(cell) or cell.endswith(":") for cell in cells)
                if len(cells) == usual_width(rows) and not is_prose:
                    return cells
    return []


def _is_like_data(rows: list[Row]) -> bool:
    """Whether most cells of the first row are numbers, or come again in their column."""
    first, below = rows[0].cells, [row.cells for row in rows[1:]]
    like_data = sum(
        only_numbers([cell]) or any(cells[at : at + 1] == [cell] for cells in below)
        for at, cell in enumerate(first)
        if cell
    )
    return 2 * like_data >= len(first)


def _is_header(rows: list[Row], missing: frozenset[str]) -> bool:
    first = rows[0].cells
    # pandas leaves the index without a name, and numbers the columns that have none.
    if len(first) > 1 and not first[0] and counts_up(first[1:]):
        return len(first) > 2 or counts_up([row.cells[0] for row in rows[1:]])
    return not only_numbers(set(first) - missing)


def _columns(header: Cells, body: list[Cells], usual: int, ragged: bool) -> Layout:
    """Columns with neither a name nor values, as a trailing delimiter makes, are left out."""
    # A filled cell past the header's end is left for the reader to refuse, with its line.
    names = header if any(header) else [""] * max(len(header), usual)
    positions, unused = [], []
    for at, name in enumerate(names):
        if name or ragged or any(at < len(cells) and cells[at] for cells in body):
            positions.append(at)
        else:
            unused.append(at)
    taken = set(header)
    return Layout(
        [
            names[at] or (f"unnamed {index}" if str(index) in taken else str(index))
            for index, at in enumerate(positions)
        ],
        positions,
        width=positions[-1] + 1,
        unused=[at for at in unused if at < positions[-1]],
        header=_header_to_skip(header, body),
        has_header=any(header),
    )


def _header_to_skip(header: Cells, body: list[Cells]) -> dict[int, str]:
    """The names by which a repeat of the header is known; none if some are also values."""
    named = {at: name for at, name in enumerate(header) if name}
    if len(named) < 2 or only_numbers(header):
        return {}
    spelled = set(named.items())
    if header[0]:
        spelled.update((0, spelling) for spelling in spellings_of(header[0]))
    matches = {len(spelled.intersection(enumerate(cells))) for cells in body}
    return named if matches <= {0, len(named)} else {}


def spellings_of(name: str) -> tuple[str, ...]:
    """How a header's first cell reads amid joined files, with its BOM or its `#` still on it."""
    return name, f"\ufeff{name}", f'\ufeff"{name}"', f"# {name}"
