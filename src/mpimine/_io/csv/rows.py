"""Records split into cells."""

from typing import NamedTuple

import numpy as np

from mpimine._io.csv._cells import rows_with, split
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, offsets_of, pieces_of
from mpimine._utils.records import record

SAMPLE_ROWS = 500
SAMPLE_CELLS = 60_000  # cuts a sample of wide rows short,
FEWEST_ROWS = 8  # but not below this


@record
class Rows:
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
) -> Rows:
    """Split whole records. Cells lose their quotes and outer blanks."""
    return Rows(*split(data, ord(delimiter), comment, keep_empty))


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
