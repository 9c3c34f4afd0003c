"""Warnings about tables that can be read, but perhaps not as they were meant."""

import re
from collections.abc import Iterator
from itertools import chain

from mpimine.io.cells.spellings import counts_up, is_number, only_numbers
from mpimine.io.options import ReadOptions

TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sums?|summe|somme|suma)( \w+| ?\(.*\))?"
    r"|gesamt(summe|ergebnis)?|average|mean|all|合计|总计|合計|합계|총계|итого",
    re.IGNORECASE,
)


def header_doubts(
    header: list[str],
    body: list[list[str]],
    where: str,
    options: ReadOptions,
    ragged: bool,
) -> Iterator[str]:
    """What is odd about the header, or about having none, given the first rows."""
    if any(cells[0].startswith(("# ", "##")) for cells in body) and not options.comment:
        yield f"lines of {where} that start with # are data; to skip them, use --comment '#'"
    if not any(header):
        if body and not options.no_header and _may_be_numbered_columns(body):
            yield (
                f"the first line of {where} is read as data; if it names the columns, use --header"
            )
        return
    unnamed = [at for at, name in enumerate(header) if at and not name]
    if count := sum(any(at < len(cells) and cells[at] for cells in body) for at in unnamed):
        yield (
            f"the header of {where} leaves {count} column(s) without a name; "
            "if the real header lies below it, use --skip-lines"
        )
    is_among_items = ragged and not set(filter(None, header)).isdisjoint(chain(*body))
    if not options.header and (is_among_items or _may_be_data(header, body)):
        yield f"the header of {where} is like the rows below it; if it is data, use --no-header"


def _may_be_numbered_columns(body: list[list[str]]) -> bool:
    return counts_up(body[0]) and (len(body[0]) > 2 or "." in "".join(body[-1]))


def _may_be_data(header: list[str], body: list[list[str]]) -> bool:
    """Whether most names are numbers or recur as values. Years alone are fair names."""
    if only_numbers(header):
        return False
    if body and _are_like_ids(header[0], body[0][0]):
        return True
    named = {(at, name) for at, name in enumerate(header) if name}
    recurring = len(set().union(*(named.intersection(enumerate(cells)) for cells in body)))
    numbers = list(filter(is_number, header))
    has_fractions = not all(number.isdecimal() for number in numbers)
    return (recurring > 0 or has_fractions) and 2 * (recurring + len(numbers)) > len(header)


def _are_like_ids(first: str, second: str) -> bool:
    """As T1 and T2 are."""
    stems = [cell.rstrip("0123456789") for cell in (first, second)]
    return stems[0] == stems[1] and stems[0] not in (first, second)


def total_row_doubt(
    names: list[str], last_row: list[str], where: str, options: ReadOptions
) -> str | None:
    """A warning if a table's last row holds only numbers beside a word such as `Total`."""
    filled = [(name, cell) for name, cell in zip(names, last_row, strict=False) if cell]
    words = [(name, cell) for name, cell in filled if re.search(r"[^\W\d_]{2}", cell)]
    if len(words) != 1 or len(filled) < 2:
        return None
    name, label = words[0]
    is_filtered = any(label in condition for condition in options.where)
    if is_filtered or not TOTAL.fullmatch(label.rstrip(": ")):
        return None
    return (
        f"the last row of {where} looks like a total, and is read as data; "
        f"to leave it out, use --where='{name} != {label}'"
    )
