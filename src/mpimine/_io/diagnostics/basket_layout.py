"""Any text reads as one basket a line. Tell from its first lines when it is something else."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby

from mpimine._io.cells.spellings import FLAG, counts_up, is_number, only_numbers
from mpimine._io.csv.delimiters import table_delimiter
from mpimine._io.csv.head import Head
from mpimine._io.csv.rows import sample_rows

JSON_START = re.compile(rb"[\[{](.*[\]},])?")
UTILITIES = re.compile(rb"[\d ]+:[\d.]+:[-\d. ]+")
SEPARATORS = {"\t": "tab", ";": ";", "|": "|", ":": ":", ",": ",", " ": "space"}  # as typed
COLUMN_NAME = re.compile(
    r"(item|product|article|artikel|good|basket|transaction|purchase|sku)(s|\(s\))?"
    r"([ _.-]?(\d+|ids?|names?|list))?",
    re.IGNORECASE,
)
SAMPLE_ROWS = 2000

Cells = Sequence[str]


def other_layout(head: Head) -> str | None:
    """What the first lines look like, with the cure, unless they look like baskets."""
    filled = [line.strip() for line in head.lines[:SAMPLE_ROWS] if line.strip()]
    if not filled:
        return None
    if JSON_START.fullmatch(filled[0]) and filled[-1].rstrip(b",").endswith((b"]", b"}", b'"')):
        return "JSON: save it as CSV, or as Parquet with a list column"
    if all(map(UTILITIES.fullmatch, filled)):
        return "SPMF's utilities: keep only the items, before each line's first colon"
    if lists := _ids_and_lists(head):
        return lists
    delimiter = head.delimiter or table_delimiter(head.lines)
    rows = [row.cells for row in sample_rows(head.lines, delimiter, SAMPLE_ROWS)]
    has_title = len(rows) > 2 and sum(map(bool, rows[0])) == 1
    return _table_layout(rows) or (_table_layout(rows[1:]) if has_title else None)


def _ids_and_lists(head: Head) -> str | None:
    """Lines such as `T1;tea, jam`: an id of its own, one mark, and items parted by another."""
    for mark in head.delimiter or SEPARATORS:
        rows = [row.cells for row in sample_rows(head.lines, mark, most=100)]
        if inner := _list_separator(rows, mark):
            cure = "use --layout long"
            if not head.delimiter:
                cure += f" --delimiter='{SEPARATORS[mark]}'"
            cure += f" --item-delimiter='{SEPARATORS[inner]}'"
            if not has_digit(rows[1][0]):
                cure += " (and --no-header if it has none)"
            elif has_digit(rows[0][0]):
                cure += " --no-header"
            return f"an id and then a list of items: {cure}"
    return None


def _list_separator(rows: list[list[str]], mark: str) -> str | None:
    """What parts the items, if the rows that `mark` gave are each an id and a list."""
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


def has_digit(cell: str) -> bool:
    """As an id has, and a column's name seldom."""
    return any(map(str.isdecimal, cell))


def _table_layout(rows: list[list[str]]) -> str | None:
    if len(rows) < 2 or len(rows[0]) < 2:
        return None
    if _has_id_before_items(rows):
        cure = f"use --layout wide --ignore={rows[0][0] or '0'!r}"
        return f"an id and then items, under a header: {cure}"
    if len({len(cells) for cells in rows}) > 1:
        return None
    sample = _Sample(rows[0], rows[1:])
    if sample.is_onehot():
        return "a one-hot table: use --layout onehot"
    if sample.is_pivot():
        return "a table of quantities: use --layout onehot, or --layout table if they are codes"
    names_items = is_numbered_series(rows[0]) and COLUMN_NAME.fullmatch(rows[0][0])
    if sample.is_padded() or (names_items and not only_numbers(sample.columns[0])):
        return None
    long = "--layout long, with --basket-column and --item-column"
    if sample.has_basket_ids():
        header = "" if sample.has_header else ", and --no-header"
        return f"a table with one item a row: use {long}{header}"
    if sample.has_header and sample.has_typed_columns():
        return (
            "a table: for each cell as the item COLUMN=value, use --layout table; "
            f"for one item a row, {long}; for a row's cells as its items, --layout wide"
        )
    return None


class _Sample:
    """The first rows of a file whose rows all have one width."""

    def __init__(self, first: Cells, body: list[list[str]]) -> None:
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


def _holds_flags(column: Cells) -> bool:
    return any(column) and all(map(FLAG.fullmatch, set(column)))


def is_numbered_series(names: Cells) -> bool:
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
