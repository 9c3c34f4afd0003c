"""Find a text table's columns: pass its titles, tell its header from its data, and name them."""

import re
from dataclasses import field
from itertools import dropwhile, islice

from mpimine._io.columns.missing import MissingWords
from mpimine._io.columns.spellings import counts_up, is_number, only_numbers
from mpimine._io.csv.file import TextFile
from mpimine._io.csv.head import FoundFooter, TextHead, TotalLine, quoted_line
from mpimine._io.csv.rows import Row, item_delimiter, sample_rows, table_delimiter, usual_width
from mpimine._io.diagnostics import rows as row_diagnostics
from mpimine._io.diagnostics.columns import row_label_columns
from mpimine._io.diagnostics.rows import Diagnostic, Subtotals, TextCells
from mpimine._io.diagnostics.thousands import judge_thousands
from mpimine._io.options import BLANKS, ReadOptions
from mpimine._utils.arrays import offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

COMMENT_MARKS = ("#", "%", "//")
FOOTNOTE_BYTES = 4096
LATE_SAMPLE_ROWS = 50
FEWEST_BASKET_LENGTHS = 4  # a table with a few broken rows has fewer
MOST_UNNAMED = 32  # columns of a ragged table without a header; its other cells stay a list


def count_titles(rows: list[Row], text: TextFile, options: ReadOptions, is_uneven: bool) -> int:
    """How many rows stand above the table.

    A row that may be either is not counted, and the reader then refuses what doesn't fit.
    """
    if is_uneven:
        return 0 if options.no_header else _count_lone_cells(rows)
    width = max(usual_width(rows), 1)
    start = _first_full_row(rows, width)
    while start + 1 < len(rows) and _is_prose(rows[start], rows[start + 1], width):
        start += 1
    if start and _names_numbered_rows(rows[start - 1], rows[start:], text.delimiter):
        start -= 1
    for index, row in enumerate(rows[:start]):
        has_gap_below = rows[start].line - row.line > start - index
        # Without a header, a lone cell among empty ones is a row with missing values.
        is_lone = _filled(row) == 1 and (len(row.cells) < width or not options.no_header)
        is_title = not only_numbers(row.cells) and (is_lone or has_gap_below)
        if not is_title and not row.cells[0].startswith(COMMENT_MARKS):
            return index
    return start


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _count_lone_cells(rows: list[Row]) -> int:
    return next((index for index, row in enumerate(rows) if _filled(row) > 1), 0)


def _first_full_row(rows: list[Row], width: int) -> int:
    """The first row that fills most of the columns in use, or all but that of a row index."""
    used = sum(any(at < len(cells) and cells[at] for _, cells in rows) for at in range(width))
    for index, row in enumerate(rows):
        is_beside_index = not row.cells[0] and _filled(row) == used - 1
        if len(row.cells) >= used and (2 * _filled(row) > used or is_beside_index):
            return index
    return 0


def _is_prose(row: Row, following: Row, width: int) -> bool:
    """Whether a row with enough cells for a header is only a sentence."""
    if only_numbers(row.cells):
        return False
    is_comment = row.cells[0] == "#" or row.cells[0].startswith("# ")
    if len(row.cells) != width:
        return is_comment or following.line > row.line + 1
    return row.cells[0].startswith("# ") and not only_numbers(following.cells)


def _names_numbered_rows(row: Row, below: list[Row], delimiter: str) -> bool:
    """Whether a lone word is the header of one column beside the row numbers of R or pandas."""
    body = [cells for _, cells in below]
    numbers = [cells[0] for cells in body]
    return (
        below[0].line == row.line + 1
        and has_row_names(row.cells, body, delimiter)
        and (counts_up(numbers) or counts_up(numbers, 1))
    )


def has_row_names(header: list[str], body: list[list[str]], delimiter: str) -> bool:
    """Whether each row starts with a name for which the header has no cell, as R writes them."""
    if not header or delimiter not in (BLANKS, "\t"):
        return False
    is_one_short = all(len(cells) == len(header) + 1 and cells[-1] for cells in body)
    return is_one_short and len({cells[0] for cells in body}) == len(body) > 1


@record
class TextLayout:
    """Where a table's columns lie in its records."""

    names: list[str]
    positions: list[int]  # of each column among a record's cells
    width: int  # cells from here on must be empty
    unused: list[int] = field(default_factory=list)  # and so must these: they have no name
    header: dict[int, str] = field(default_factory=dict)  # by position, if no data row is like it
    nominal: set[int] = field(default_factory=set)  # columns that are declared to be labels
    diagnostics: list[Diagnostic] = field(default_factory=list)
    has_side_notes: bool = False  # then the cells from `width` on may be filled
    has_header: bool = True
    row_labels: set[int] = field(default_factory=set)
    subtotals: Subtotals | None = None  # rows that are left out wherever they stand
    thousands: str | None = None  # the mark that groups digits, where the first rows show it
    is_like_baskets: bool = False  # the first rows have many lengths


def read_layout(head: TextHead, options: ReadOptions, ragged: bool = False) -> TextLayout | None:
    """Find the header, and move the file's start to its first data row. None if it is blank.

    In a `ragged` table the rows may differ in length.
    """
    text, where = head.text, str(head.text.file.path)
    text.delimiter = head.delimiter or _delimiter(head.lines, where, ragged)
    rows = sample_rows(head.lines, text.delimiter)
    if not rows:
        return None
    side, diagnostics = 0, list[Diagnostic]()
    if not ragged:
        side, diagnostics = row_diagnostics.width_without_side_notes(
            [row.cells for row in rows], where
        )
    if side:
        rows = [Row(line, cells[:side]) for line, cells in rows if any(cells[:side])]
    is_uneven = ragged and not _have_one_width(rows)
    titles = 0 if options.skip_lines is not None else count_titles(rows, text, options, is_uneven)
    skipped = head.comments + [head.lines[row.line] for row in rows[:titles]]
    if titles and head.delimiter is None:
        _refuse_decimal_commas(rows[titles - 1], rows[titles:], head)
    rows = rows[titles:]
    if options.skip_footer is None and not ragged:
        rows = _above_footer(head, rows, side)
    elif options.skip_footer is None:  # any other last row may be a short basket
        text.cut_footer(TotalLine())

    header: TextCells = []
    if not options.no_header:
        if not titles and (header := _header_in_comments(head, rows)):
            skipped = skipped[:-1]
        elif options.header:
            header = rows.pop(0).cells
        else:
            header = _take_header(head, rows, options, ragged, diagnostics)
    text.skip(head.lines[: rows[0].line] if rows else head.lines)
    if text.stop is not None:
        text.start = min(text.start, text.stop)

    body, subtotals = [row.cells for row in rows], None
    if options.skip_footer != 0 and not ragged:
        subtotals, found = row_diagnostics.find_subtotals(body, where)
        diagnostics += found
    if not is_uneven and has_row_names(header, body, text.delimiter):
        header = ["", *header]
    longest = min(max(map(len, body), default=0), MOST_UNNAMED)
    layout = _columns(header, body, longest if ragged else usual_width(rows), ragged)
    if layout.has_header:
        layout.row_labels = row_label_columns([header[at] for at in layout.positions])
    if skipped:
        diagnostics.insert(
            0, row_diagnostics.note_titles(len(skipped), quoted_line(skipped[0]), where)
        )
    if options.decimal is None:
        layout.thousands, found = judge_thousands(body, text.delimiter, where)
        diagnostics += found
    layout.diagnostics = [*diagnostics, *row_diagnostics.judge_comments(body, options, where)]
    layout.is_like_baskets = len(set(map(len, body))) >= FEWEST_BASKET_LENGTHS
    layout.has_side_notes, layout.subtotals = side > 0, subtotals
    return layout


def _above_footer(head: TextHead, rows: list[Row], side: int) -> list[Row]:
    """Look for totals and footnotes, and give those of the first rows that lie above them."""
    text = head.text
    most_bytes = 4 * max(map(len, head.lines)) + FOOTNOTE_BYTES
    starts = (offsets_of(list(map(len, head.lines))) + text.start).tolist()
    footer = FoundFooter({starts[line]: cells for line, cells in rows}, most_bytes, side or None)
    text.cut_footer(footer)
    # The footer travels to all ranks, and needs a sample only if it is still to be found.
    footer.sample = dict(
        islice(footer.sample.items(), LATE_SAMPLE_ROWS if text.stop is None else 0)
    )
    return [row for row in rows if text.stop is None or starts[row.line] < text.stop]


def _take_header(
    head: TextHead,
    rows: list[Row],
    options: ReadOptions,
    ragged: bool,
    diagnostics: list[Diagnostic],
) -> TextCells:
    """The names, if any. Their rows leave `rows`, and what was odd joins `diagnostics`."""
    text, missing = head.text, MissingWords(options.missing_words).words
    where, (header, *below) = str(text.file.path), [row.cells for row in rows]
    if has_row_names(header, below, text.delimiter) and not (ragged or only_numbers(header)):
        return rows.pop(0).cells
    is_header, found = row_diagnostics.judge_first_row(header, below, missing, where, ragged)
    diagnostics += found
    if not is_header:
        return []
    del rows[0]
    if below and not found:
        if ragged:
            second = row_diagnostics.judge_second_basket_row(below, missing, where)
        else:
            lines_above = text.line_at(text.start) - 1 + rows[0].line
            second = row_diagnostics.judge_second_row(header, below, lines_above, missing, where)
        diagnostics += second.diagnostics
        if second.holds_names:
            header = below[0]
            if row_diagnostics.names_only_the_index(header, below[1]):
                del rows[1]
        if second.holds_names or second.holds_units:
            del rows[0]
    return header


def _delimiter(lines: list[bytes], where: str, ragged: bool) -> str:
    delimiter = table_delimiter(lines)
    if ragged and (delimiter == BLANKS or not _have_one_width(sample_rows(lines, delimiter))):
        return item_delimiter(lines, where)
    return delimiter


def _have_one_width(rows: list[Row]) -> bool:
    """Titles aside."""
    widths = {len(row.cells) for row in dropwhile(lambda row: len(row.cells) < 2, rows)}
    return len(widths) == 1


def _refuse_decimal_commas(title: Row, rows: list[Row], head: TextHead) -> None:
    """Under one word, `1,5` may be a number or two."""
    if head.text.delimiter != "," or title.cells[0].startswith("#"):
        return
    if all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows):
        lines = head.text.line_at(head.text.start) - 1 + rows[0].line
        raise UserError(
            f"{head.text.file.path} is either one column with decimal commas (use --delimiter ';') "
            f"or two columns under a title (use --skip-lines {lines})"
        )


def _header_in_comments(head: TextHead, rows: list[Row]) -> TextCells:
    """The last comment that names each column, as `numpy.savetxt` writes it, if the data follow."""
    if not head.comments or not _is_like_data(rows):
        return []
    for comment in reversed(head.comments):
        for line in (
            comment.lstrip(b"#").lstrip(),
            comment,
        ):  # `#` may name a column of row numbers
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


def _columns(header: TextCells, body: list[TextCells], usual: int, ragged: bool) -> TextLayout:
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
    return TextLayout(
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


def _header_to_skip(header: TextCells, body: list[TextCells]) -> dict[int, str]:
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
