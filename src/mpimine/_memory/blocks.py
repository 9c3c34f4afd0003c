"""Cut rows into blocks by their bytes, and join small blocks.

A count of rows is no bound on memory, since a row may have 10,000 columns or a page of text. A row
count only keeps a block's indexes in the cache.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mpimine._memory.workspace import UNLIMITED
from mpimine._utils.arrays import Array, offsets_of

BLOCK_BYTES = 4 << 20  # the usual size: more is no quicker


def block_spans(
    rows: range,
    bytes_in: Callable[[slice], float],
    most_bytes: int = BLOCK_BYTES,
    most_rows: int = UNLIMITED,
) -> Iterator[slice]:
    """Consecutive slices that cover the rows. Each keeps to both bounds, or else has one row.

    `bytes_in` gives the size of a slice of the rows, and is asked once for a block that fits.
    """
    start = rows.start
    while start < rows.stop:
        stop = min(start + most_rows, rows.stop)
        if (size := bytes_in(slice(start, stop))) > most_bytes:
            # Rows are mostly alike, so a cut in proportion saves the search.
            guess = start + int((stop - start) * most_bytes // size)
            is_good = guess > start and most_bytes / 2 < bytes_in(slice(start, guess)) <= most_bytes
            stop = guess if is_good else _last_fitting(start, stop, bytes_in, most_bytes)
        yield slice(start, stop)
        start = stop


def _last_fitting(start: int, stop: int, bytes_in: Callable[[slice], float], most: int) -> int:
    """The end of the longest block from `start` that fits, given that the one to `stop` doesn't."""
    ends = range(start + 2, stop)
    return start + 1 + bisect_left(ends, True, key=lambda end: bytes_in(slice(start, end)) > most)


def column_spans(
    *columns: Any, most_bytes: int = BLOCK_BYTES, most_rows: int = UNLIMITED
) -> Iterator[slice]:
    """`block_spans` for NumPy or Arrow columns of one length that are in memory.

    A block's first row isn't counted, since with it Arrow counts a dictionary that all rows share.
    """

    def bytes_in(span: slice) -> int:
        first = slice(span.start, span.start + 1)
        return sum(column[span].nbytes - column[first].nbytes for column in columns)

    return block_spans(range(len(columns[0])), bytes_in, most_bytes, most_rows)


def ragged_spans(offsets: Array, items: Array, item_bytes: Array) -> list[slice]:
    """`block_spans` for rows of items, where the item `i` is to take `item_bytes[i]`.

    There is at least one span.
    """
    rows = len(offsets) - 1
    if not rows or len(items) * item_bytes.max(initial=0) <= BLOCK_BYTES:
        return [slice(0, rows)]
    before = offsets_of(item_bytes.take(items))[offsets]
    return list(block_spans(range(rows), lambda span: before[span.stop] - before[span.start]))


def joined_blocks(
    blocks: Iterable[tuple[Array, ...]], most_rows: int
) -> Iterator[tuple[Array, ...]]:
    """New arrays, of consecutive blocks that have at most `most_rows` together. None is empty."""
    waiting: list[tuple[Array, ...]] = []
    count = 0
    for block in blocks:
        if count and count + len(block[0]) > most_rows:
            yield _emptied(waiting)
            count = 0
        waiting.append(block)
        count += len(block[0])
    if count:
        yield _emptied(waiting)


def _emptied(blocks: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    whole = tuple(map(np.concatenate, zip(*blocks, strict=True)))
    blocks.clear()
    return whole
