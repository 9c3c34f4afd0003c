"""Tell the titles above a table from its first row."""

from mpimine._io.cells.spellings import counts_up, only_numbers
from mpimine._io.csv.delimiters import usual_width
from mpimine._io.csv.file import TextFile
from mpimine._io.csv.rows import Row
from mpimine._io.options import BLANKS, ReadOptions

REMARK_MARKS = ("#", "%", "//")


def count_titles(rows: list[Row], text: TextFile, options: ReadOptions, is_uneven: bool) -> int:
    """How many rows stand above the table.

    In doubt a row is no title, and the reader then refuses what doesn't fit.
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
        if not is_title and not row.cells[0].startswith(REMARK_MARKS):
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
    is_remark = row.cells[0] == "#" or row.cells[0].startswith("# ")
    if len(row.cells) != width:
        return is_remark or following.line > row.line + 1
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
