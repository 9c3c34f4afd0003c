"""Pieces of a result's readable summary."""

from math import ceil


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
