"""Split records into cells, and find the delimiter from the first lines.

A table's delimiter is the one that gives its rows one width. Baskets have no common width, so
theirs is the mark that occurs in the most lines.
"""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np

from mpimine._io.columns.spellings import only_numbers
from mpimine._io.csv._cells import rows_with, split
from mpimine._io.options import BLANKS
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, offsets_of, pieces_of
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

SAMPLE_ROWS = 500
SAMPLE_CELLS = 60_000  # cuts a sample of wide rows short,
FEWEST_ROWS = 8  # but not below this
DELIMITERS = "\t;,|"  # on a tie the earlier wins: commas between semicolons are decimal marks
VOTING_ROWS = 500
TITLE_LINES = 3
QUOTED = re.compile(rb'"[^"]*"')
PADDING_TAB = re.compile(rb"[ \t]*([;,|])[ \t]*\t|\t[ \t]*([;,|])")


@record
class SplitRows:
    """The rows of some text that have a filled cell. `_cells.pyx` explains the arrays."""

    text: Array
    bounds: Array
    offsets: Array
    places: Array

    def __len__(self) -> int:
        return len(self.places)

    @property
    def cells(self) -> Keys:
        """All rows' cells, end to end."""
        return Keys(self.text[: self.bounds[-1]], self.bounds)

    def row(self, index: int) -> list[str]:
        """One row's cells."""
        return self.cells.take(np.arange(self.offsets[index], self.offsets[index + 1])).texts()

    def having(self, position: int, cell: str) -> Array:
        """For each row, whether it has this cell at this position."""
        return rows_with(self.text, self.bounds, self.offsets, position, cell.encode())

    def filled_between(self, start: int, stop: int | None = None) -> Array:
        """For each row, whether it has a filled cell in this range of positions."""
        firsts, ends = self.offsets[:-1], self.offsets[1:]
        if stop is not None:
            ends = np.minimum(firsts + stop, ends)
        return self.bounds[ends] > self.bounds[np.minimum(firsts + start, ends)]


def split_rows(
    data: bytes | memoryview, delimiter: str, comment: bytes = b"", keep_empty: bool = True
) -> SplitRows:
    """Split whole records. Cells lose their quotes and outer blanks."""
    return SplitRows(*split(data, ord(delimiter), comment, keep_empty))


class Row(NamedTuple):
    """A row of a sample, and the number of the sample's line on which it starts."""

    line: int
    cells: list[str]


def sample_rows(lines: list[bytes], delimiter: str, most: int = SAMPLE_ROWS) -> list[Row]:
    """The first rows that aren't blank, as Python strings."""
    rows = split_rows(b"".join(lines), delimiter)
    most = min(most, max(int(np.searchsorted(rows.offsets, SAMPLE_CELLS)), FEWEST_ROWS))
    offsets = rows.offsets[: most + 1]
    cells = Keys(rows.text, rows.bounds[: offsets[-1] + 1]).texts()
    numbers = np.searchsorted(offsets_of(list(map(len, lines))), rows.places[:most]).tolist()
    return list(map(Row, numbers, pieces_of(cells, offsets)))


def usual_width(rows: list[Row]) -> int:
    """The number of cells that most rows have; the greater on a tie."""
    return _commonest([len(row.cells) for row in rows])[0]


def _commonest(widths: list[int]) -> tuple[int, int]:
    return max(Counter(widths).items(), key=lambda pair: pair[::-1], default=(0, 0))


def table_delimiter(lines: list[bytes]) -> str:
    """The delimiter that gives the most rows one and the same number of cells, above one."""
    votes = {delimiter: _votes(lines, delimiter) for delimiter in DELIMITERS + BLANKS}
    best = max(DELIMITERS, key=votes.__getitem__)
    if votes[BLANKS] and _blanks_win(lines, best, votes):
        return BLANKS
    return best if votes[best] else ";"  # a single column, whose commas can only be decimal marks


def _votes(lines: list[bytes], delimiter: str) -> int:
    offsets = split_rows(b"".join(lines), delimiter).offsets[: VOTING_ROWS + 1]
    width, rows = _commonest((offsets[1:] - offsets[:-1]).tolist())
    return rows if width > 1 else 0


def _blanks_win(lines: list[bytes], rival: str, votes: dict[str, int]) -> bool:
    """Prose is full of blanks, so they must do far better than a mark, unless among numbers."""
    if not _splits_numbers(lines, BLANKS):
        return votes[BLANKS] > 2 * votes[rival]
    if rival == "," and not _splits_numbers(lines, rival):  # they are decimal marks
        return votes[BLANKS] >= votes[rival]
    return votes[BLANKS] > votes[rival]


def _splits_numbers(lines: list[bytes], delimiter: str) -> bool:
    return only_numbers(chain.from_iterable(row.cells for row in sample_rows(lines, delimiter)[1:]))


def bare_lines(lines: list[bytes]) -> list[bytes]:
    """The filled lines, without quoted text and without tabs that only pad another mark."""
    unquoted = QUOTED.sub(b"q", b"".join(lines)).splitlines()
    bare = [line.strip() for line in unquoted if line.strip()]
    return [PADDING_TAB.sub(rb"\1\2", line) if b"\t" in line else line for line in bare]


def item_delimiter(lines: list[bytes], where: str) -> str:
    """For rows of any length: the mark that splits the most lines, or else blanks."""
    bare = bare_lines(lines)
    counts = Counter({mark: sum(mark.encode() in line for line in bare) for mark in DELIMITERS})
    (best, most), (second, fewer) = counts.most_common(2)
    if not most:
        return BLANKS
    if _is_only_in_title(best, bare):
        raise UserError(
            f"{where} has {best!r} only in its first lines, and blanks below. Skip a title with "
            "--skip-lines or comments with --comment, or name the --delimiter"
        )
    if 2 * fewer < most:
        return best
    commas_are_prose = not any(re.search(rb",(?! )", line) for line in bare)  # "beans, red"
    if "," in (best, second) and commas_are_prose:
        return second if best == "," else best
    raise UserError(
        f"{where} has both {best!r} and {second!r} between its items; pick one with --delimiter"
    )


def _is_only_in_title(mark: str, bare: list[bytes]) -> bool:
    last = max(index for index, line in enumerate(bare) if mark.encode() in line)
    below = bare[last + 1 :]
    with_blanks = sum(b" " in line for line in below)
    return last < TITLE_LINES < with_blanks and 2 * with_blanks > len(below)
