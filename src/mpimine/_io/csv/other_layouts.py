"""Any text reads as one basket a line. Tell from its first lines when it is something else."""

import re

from mpimine._io.csv.head import TextHead
from mpimine._io.csv.rows import sample_rows, table_delimiter
from mpimine._io.diagnostics.basket_lines import (
    has_digit,
    list_column,
    list_separator,
    table_layout,
)

JSON_START = re.compile(rb"[\[{](.*[\]},])?")
UTILITIES = re.compile(rb"[\d ]+:[\d.]+:[-\d. ]+")
SEPARATORS = {"\t": "tab", ";": ";", "|": "|", ":": ":", ",": ",", " ": "space"}  # as typed
SAMPLE_ROWS = 2000


def other_layout(head: TextHead) -> str | None:
    """What the first lines look like, with the hint, unless they look like baskets."""
    filled = [line.strip() for line in head.lines[:SAMPLE_ROWS] if line.strip()]
    if not filled:
        return None
    if JSON_START.fullmatch(filled[0]) and filled[-1].rstrip(b",").endswith((b"]", b"}", b'"')):
        return "JSON: save it as CSV, or as Parquet with a list column"
    if all(map(UTILITIES.fullmatch, filled)):
        return "SPMF's utilities: keep only the items, before each line's first colon"
    delimiter = head.delimiter or table_delimiter(head.lines)
    rows = [row.cells for row in sample_rows(head.lines, delimiter, SAMPLE_ROWS)]
    if lists := list_column(rows) or _ids_and_lists(head):
        return lists
    has_title = len(rows) > 2 and sum(map(bool, rows[0])) == 1
    return table_layout(rows) or (table_layout(rows[1:]) if has_title else None)


def _ids_and_lists(head: TextHead) -> str | None:
    """Lines such as `T1;tea, jam`: an id of its own, one mark, and items separated by another."""
    for mark in head.delimiter or SEPARATORS:
        rows = [row.cells for row in sample_rows(head.lines, mark, most=100)]
        if inner := list_separator(rows, mark):
            hint = "use --layout long"
            if not head.delimiter:
                hint += f" --delimiter='{SEPARATORS[mark]}'"
            hint += f" --item-delimiter='{SEPARATORS[inner]}'"
            if not has_digit(rows[1][0]):
                hint += " (and --no-header if it has none)"
            elif has_digit(rows[0][0]):
                hint += " --no-header"
            return f"an id and then a list of items: {hint}"
    return None
