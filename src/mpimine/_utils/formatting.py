"""Pieces of a result's readable summary."""

import re
from collections.abc import Sequence
from math import ceil, floor, log10

_INTERVAL = r"[\[(]([-+.\de]+|-?inf), ([-+.\de]+|inf)\)"


def aligned(header: list[str], rows: list[list[str]], left: int = 1) -> list[str]:
    """The lines of a small table. The first `left` columns are text, and the rest numbers."""
    table = [[_printable(cell) for cell in row] for row in [header, *rows]]
    columns = []
    for index, cells in enumerate(zip(*table, strict=True)):
        pad = str.ljust if index < left else str.rjust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return ["  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _printable(cell: str) -> str:
    return cell if cell.isprintable() else repr(cell)


def counted(count: int, noun: str) -> str:
    """`1 row`, or `2,000 rows`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def size_of(size: float) -> str:
    """Bytes as `--memory` and SLURM take them, rounded up: `250M`, or `12G`."""
    mebibytes = ceil(size / 2**20)
    return f"{mebibytes}M" if mebibytes < 10_000 else f"{ceil(mebibytes / 1024)}G"


def duration_of(seconds: float) -> str:
    """A rough time: `40 s`, `12 min` or `3.5 h`."""
    if seconds < 120:
        return f"{max(round(seconds), 1)} s"
    return f"{round(seconds / 60)} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def short(text: str, most: int) -> str:
    """The text, cut to a length, with a blank for each character that doesn't print."""
    text = text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return "".join(c if c.isprintable() else " " for c in text)


def percent(share: float) -> str:
    """A share as a percentage. Only none is 0%, and only all is 100%."""
    if not 0 < share < 1:
        return f"{100 * share:.4g}%"
    decimals = max(1, -1 - floor(log10(share)), -2 - floor(log10(1 - share)))
    return f"{share:.{decimals}%}"


def in_words(names: Sequence[str], most: int = 6) -> str:
    """Names for a sentence: `a, b and c`, or `a, b and 5 more`."""
    shown = [short(name, 60) for name in names[:most]]
    if len(names) > most:
        shown[-1] = f"{len(names) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def condition_text(name: str, value: str) -> str | None:
    """`age < 45` for the interval `(-inf, 45)`; or None for a value that is no interval."""
    if not (interval := re.fullmatch(_INTERVAL, value)):
        return None
    low, high = interval.groups()
    if low == "-inf":
        return f"{name} is known" if high == "inf" else f"{name} < {high}"
    return f"{name} >= {low}" if high == "inf" else f"{low} <= {name} < {high}"
