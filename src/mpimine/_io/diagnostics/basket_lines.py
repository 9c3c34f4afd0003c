"""Lines that may hold more than a basket's items: a header, row labels, ids, or a table."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby

from mpimine._io.columns.spellings import (
    FLAG,
    MISSING_ELSEWHERE,
    are_lists,
    counts_up,
    is_number,
    only_numbers,
)
from mpimine._io.diagnostics.columns import FEWEST_ID_ROWS, is_id, row_label_columns
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import listed
from mpimine._utils.formatting import short

COLUMN_NAME = re.compile(
    r"(item|product|article|artikel|good|basket|transaction|purchase|sku)(s|\(s\))?"
    r"([ _.-]?(\d+|ids?|names?|list))?",
    re.IGNORECASE,
)

TextCells = Sequence[str]
Rows = list[list[str]]
NUMBERED = re.compile(r"(\D*)0*(\d{1,18})\D?")  # as T1 and 0042a are
FEWEST_ROWS = 4  # fewer show no pattern
FEWEST_ROWS_UNDER_TITLE = 10
MOST_TITLES = 5
ROWS_WITH_LISTS = 30  # that show a column of lists
AS_BASKETS = reading("each line is a basket, and each cell an item", layout="lines")


def list_separator(rows: list[list[str]], mark: str) -> str | None:
    """The mark between the items, if the rows that `mark` gave are each an id and a list."""
    ids = [cells[0] for cells in rows]
    lists = [cells[1] for cells in rows if len(cells) == 2]
    if len(rows) < 3 or max(map(len, rows)) > 2 or len(set(ids)) < len(ids):
        return None
    if len(lists) < 0.9 * len(rows):
        return None
    are_numbered = all(map(has_digit, ids[1:]))
    for inner in "\t;|, ":
        is_common = sum(inner in cell for cell in lists) >= len(lists) / 3
        may_be_prose = " " in (mark, inner) or mark == ":"
        is_in_ids = any(inner in name for name in ids[1:])
        if is_common and not is_in_ids and (are_numbered or not may_be_prose):
            return inner
    return None


def list_column(rows: Rows) -> str | None:
    """A hint, if a column under a header has cells such as `['tea', 'jam']`."""
    for name, *cells in zip(*rows[:ROWS_WITH_LISTS], strict=False):
        if are_lists(cells) and not are_lists([name]):
            return f"a table with a column of lists: use --item-column={name!r}"
    return None


def has_digit(cell: str) -> bool:
    """As an id has, and a column's name seldom."""
    return any(map(str.isdecimal, cell))


def table_layout(rows: list[list[str]]) -> str | None:
    """The kind of table that the first rows look like, with a hint; None if they are baskets."""
    if len(rows) < 2 or len(rows[0]) < 2:
        return None
    if _has_id_before_items(rows):
        hint = f"use --layout wide --ignore={rows[0][0] or '0'!r}"
        return f"an id and then items, under a header: {hint}"
    if len({len(cells) for cells in rows}) > 1:
        return None
    sample = _EvenRows(rows[0], rows[1:])
    if sample.is_onehot():
        return "a one-hot table: use --layout onehot"
    if sample.is_pivot():
        return "a table of quantities: use --layout onehot, or --layout table if they are codes"
    names_items = is_numbered_series(rows[0]) and COLUMN_NAME.fullmatch(rows[0][0])
    if sample.is_padded() or (names_items and not only_numbers(sample.columns[0])):
        return None
    long = "--layout long, with --basket-column and --item-column"
    columns = f". Its columns are {listed([short(name, 60) for name in rows[0] if name])}"
    if sample.has_basket_ids():
        header = columns if sample.has_header else ", and --no-header"
        return f"a table with one item a row: use {long}{header}"
    if sample.has_header and sample.has_typed_columns():
        return (
            "a table: for each cell as the item COLUMN=value, use --layout table; "
            f"for one item a row, {long}; for a row's cells as its items, --layout wide{columns}"
        )
    return None


class _EvenRows:
    """The first rows of a file whose rows all have one width."""

    def __init__(self, first: TextCells, body: list[list[str]]) -> None:
        self.width, self.rows = len(first), len(body)
        self.columns = list(zip(*body, strict=True))
        values = set(chain.from_iterable(body))
        is_like_data = any(is_number(name) or name in values for name in first if name)
        self.has_header = all(first[1:]) and not is_like_data

    def is_onehot(self) -> bool:
        """Flags in every column, but for an id in the first."""
        if self.width == 2:
            return self.has_header and all(map(_holds_flags, self.columns))
        return all(map(_holds_flags, self.columns[1:]))

    def is_pivot(self) -> bool:
        """Under a header, numbers of which a good part are zero or left out."""
        cells = Counter(chain.from_iterable(self.columns[1:]))
        if not self.has_header or self.width < 3 or not only_numbers(cells):
            return False
        return 3 * (cells[""] + cells["0"] + cells["0.0"]) >= cells.total()

    def is_padded(self) -> bool:
        """Baskets of words, filled up to one width with empty cells."""
        return not all(self.columns[-1]) and not any(map(only_numbers, self.columns))

    def has_typed_columns(self) -> bool:
        """A column of numbers, or one whose values repeat."""
        has_numbers = any(any(column) and only_numbers(column) for column in self.columns)
        has_repeats = any(len(set(column)) < self.rows for column in self.columns)
        return has_numbers or (has_repeats and self.rows > 2)

    def has_basket_ids(self) -> bool:
        """A first column whose values repeat a few times each, and are no items."""
        first, others = self.columns[0], self.columns[1:]
        ids = set(first)
        if not self.rows / 50 < len(ids) < self.rows:
            return False
        numbers_words = only_numbers(ids) and not only_numbers(others[0])
        are_apart = self.width <= 4 and ids.isdisjoint(chain(*others))
        are_in_runs = len(list(groupby(first))) == len(ids) and (self.width == 2 or numbers_words)
        if self.has_header and self.width > 2 and not are_in_runs:
            return False  # as likely a table of categories
        return (are_apart or are_in_runs) and (numbers_words or self.rows > 20)


def _holds_flags(column: TextCells) -> bool:
    return any(column) and all(map(FLAG.fullmatch, set(column)))


def is_numbered_series(names: TextCells) -> bool:
    """Whether they run as Item1, Item2, Item3 do."""
    stems = {name.rstrip("0123456789") for name in names}
    if len(stems) > 1 or len(names) < 2:
        return False
    numbers = [name.removeprefix(min(stems)) for name in names]
    return stems != {""} and (counts_up(numbers) or counts_up(numbers, 1))


def _has_id_before_items(rows: list[list[str]]) -> bool:
    """A header such as Receipt, Item1, Item2, above rows that aren't flags or quantities."""
    header = rows[0]
    if not is_numbered_series(header[1:]) or is_numbered_series(header):
        return False
    items = set(chain.from_iterable(cells[1:] for cells in rows[1:]))
    are_words = not only_numbers(items) and not all(map(FLAG.fullmatch, items))
    return are_words and len({cells[0] for cells in rows}) == len(rows)


def has_row_labels(rows: Rows) -> bool:
    """Whether pandas or R saved the baskets as a frame: with its index, and numbered columns."""
    labels = row_label_columns(rows[0]) if len(rows) > 1 else set()
    if not labels or max(labels) >= (levels := len(labels)):
        return False
    names, cells = rows[0][levels:], set(chain.from_iterable(row[levels:] for row in rows[1:]))
    if all(map(FLAG.fullmatch, cells)):
        return False
    if counts_up(names) or all(map(COLUMN_NAME.fullmatch, names[1:] or [""])):
        return cells.isdisjoint(names) or counts_up([row[0] for row in rows[1:]])
    return is_numbered_series(names) and not only_numbers(cells)


def note_row_labels(team: Team, where: str) -> None:
    """Say that lines for which `has_row_labels` holds are read as a table."""
    team.note(
        f"{where} has a header and row labels, so it is read as --layout wide",
        reading("to read every cell as an item", layout="lines", no_header=True),
    )


def has_header(team: Team, rows: Rows, where: str) -> bool:
    """Whether the first line plainly names columns, as `Item1,Item2` does. If so, with a note."""
    names = list(filter(None, rows[0])) if len(rows) > 1 else []
    body = [row for row in rows if row != rows[0]]
    # Files that were joined repeat their header, but with several baskets in between.
    repeats = len(rows) - len(body) - 1
    if not names or rows[1] == rows[0] or repeats * FEWEST_ROWS > len(body):
        return False
    if not _are_column_names(names, body):
        return False
    team.note(
        f"skipped the header of {where} ({listed(names, 3)})",
        reading("if it is a basket", no_header=True),
    )
    return True


def _are_column_names(names: list[str], body: Rows) -> bool:
    if not (items := set(chain.from_iterable(body)) - {""}):
        return False
    if len(names) > 1 and counts_up(names):  # pandas' own, above rows that it has filled up
        is_padded = {len(row) for row in body} == {len(names)} and not all(map(all, body))
        return not any(map(str.isdecimal, items)) or (is_padded and len(body) >= FEWEST_ROWS)
    stems = {name.rstrip("0123456789") for name in names}
    if not stems.isdisjoint(item.rstrip("0123456789") for item in items):
        return False
    return is_numbered_series(names) or all(map(COLUMN_NAME.fullmatch, names))


def judge_lines(
    team: Team, rows: Rows, where: str, is_under_header: bool, lines_above: Sequence[int] | None
) -> None:
    """Where no layout was named: find what else the first rows may be than baskets.

    `lines_above` counts the file's lines above each row; None if the top is known to be data.
    """
    if len(rows) < FEWEST_ROWS:
        return
    if _start_with_ids(rows[1:]):
        no_header = {"no_header": True} if has_digit(rows[0][0]) and not is_under_header else {}
        team.ambiguous(
            f"each line of {where} starts with what may be an id, such as {rows[1][0]!r}",
            reading(
                "that is not an item",
                layout="wide",
                **no_header,
                ignore="0" if no_header else rows[0][0] or "0",
            ),
            AS_BASKETS,
        )
    elif len(rows) > FEWEST_ROWS and _repeat_their_cells(rows):
        no_header = {} if is_under_header else {"no_header": True}
        team.ambiguous(
            f"the lines of {where} have one length and repeat their items, as a table's codes do",
            reading("each cell is the item COLUMN=value", layout="table", **no_header),
            AS_BASKETS,
        )
    elif lines_above and len(rows) >= FEWEST_ROWS_UNDER_TITLE and (titles := _count_titles(rows)):
        first = listed(sorted(set(rows[0]) - {""}), 3)
        team.ambiguous(
            f"the first line of {where} ({first}) is unlike the others",
            reading("it is a title or a header", skip_lines=lines_above[titles]),
            reading("it is a basket", no_header=True),
        )


def _repeat_their_cells(rows: Rows) -> bool:
    if len(set(map(len, rows))) > 1 or not all(map(all, rows)):
        return False
    gaps = (*MISSING_ELSEWHERE, "?", "-", "\\n")
    cells = [[cell for cell in row if cell.lower() not in gaps] for row in rows]
    return 2 * sum(len(set(row)) < len(row) for row in cells) > len(rows)


def _start_with_ids(rows: Rows) -> bool:
    """Whether the first cells are numbered alike, and either count up or are unlike the items."""
    found = [NUMBERED.fullmatch(cells[0]) for cells in rows]
    ids = [match for match in found if match]
    if len(ids) < len(rows) or len({match[1] for match in ids}) > 1 or max(map(len, rows)) < 2:
        return False
    items = set(chain.from_iterable(cells[1:] for cells in rows))
    alike = (match for match in map(NUMBERED.fullmatch, items) if match and match[1] == ids[0][1])
    if not any(alike):
        distinct = len({match[0] for match in ids})
        is_each_its_own = distinct == len(rows) or is_id(distinct, len(rows))
        return is_each_its_own or (not ids[0][1] and len(rows) >= FEWEST_ID_ROWS)
    return len(rows) >= FEWEST_ROWS and counts_up([match[2] for match in ids], int(ids[0][2]))


def _count_titles(rows: Rows) -> int:
    """Baskets have no header, so one shows only in that its cells are unlike the items."""
    items = [{cell.casefold() for cell in cells} - {""} for cells in rows]
    counts = Counter(chain.from_iterable(items))
    is_alone = [all(counts[item] <= 1 for item in cells) for cells in items]
    is_rare = sum(is_alone[MOST_TITLES:]) < len(rows) / 50
    return min(is_alone.index(False), MOST_TITLES) if is_rare else 0


def side_notes(team: Team, rows: Rows, where: str) -> list[str]:
    """The few cells that stand to the right of an empty column, as notes in a sheet do."""
    if len(rows) < FEWEST_ROWS or len(set(map(len, rows))) > 1:
        return []
    is_used = list(map(any, zip(*rows, strict=True)))
    gap = next((at for at in range(is_used.index(True), len(is_used)) if not is_used[at]), None)
    if gap is None or 2 * sum(any(cells[gap:]) for cells in rows) > len(rows):
        return []
    items = {cell for cells in rows for cell in cells[:gap]}
    notes = sorted({cell for cells in rows for cell in cells[gap:]} - items - {""})
    if notes:
        team.note(
            f"left out the notes beside the baskets in {where}, such as {notes[0][:40]!r}",
            reading("if they are items", layout="lines"),
        )
    return notes


def note_comments(team: Team, count: int, first: str, where: str) -> None:
    """Say that lines were skipped for how they start."""
    team.note(
        f"skipped {count:,} comment(s) in {where}, from {first}; "
        "to read them as baskets, give --comment another mark"
    )
