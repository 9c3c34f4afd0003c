"""The end of every read: check that no file changed, and number the rows of all ranks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict, overload

import numpy as np

from mpimine._io.files import InputFile, Stamp, require_unchanged
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError


class InputEntry(TypedDict):
    """One of the `inputs` of a result: a file that was read, and the number of its first row."""

    path: str
    first_row: int


class Numbering:
    """Which of the input's rows each rank has read. Rows that `--where` left out count too."""

    def __init__(
        self, team: Team, rows: int, passed: "FilterMask | None", inputs: list[InputEntry]
    ) -> None:
        self.inputs = inputs  # empty for data in memory
        self.starts = team.offsets(rows)  # each rank's first row, and then the total
        self.total = int(self.starts[-1])
        self.own = range(self.starts[team.rank], self.starts[team.rank + 1])
        self.filtered = 0 if passed is None else self.total - team.sum(passed.count)
        self._passed = passed

    @overload
    def rows_of(self, positions: int) -> int: ...

    @overload
    def rows_of(self, positions: Array) -> Array: ...

    def rows_of(self, positions: int | Array) -> int | Array:
        """The input's row numbers, for a position or an array of them among this rank's blocks."""
        if self._passed is None:
            return positions + self.own.start
        places = self._passed.places(np.atleast_1d(positions)) + self.own.start
        return places if np.ndim(positions) else int(places[0])


class FilterMask:
    """Which of a rank's rows passed `--where`, at a bit a row."""

    def __init__(self) -> None:
        self.count = 0
        self._bits: list[Array] = []  # these three have an entry for each batch
        self._firsts: list[int] = []
        self._counts: list[int] = []

    def add(self, first: int, passes: Array) -> None:
        """Note a batch that starts at the rank's row `first`."""
        self._bits.append(np.packbits(passes))
        self._firsts.append(first)
        self._counts.append(int(np.count_nonzero(passes)))
        self.count += self._counts[-1]

    def places(self, positions: Array) -> Array:
        """From positions among the rows that passed to positions among all the rank's rows."""
        order = np.argsort(positions, kind="stable")
        starts = offsets_of(self._counts)
        bounds = np.searchsorted(positions[order], starts)
        places = np.empty(len(positions), np.int64)
        for batch in np.flatnonzero(np.diff(bounds)):
            asked = order[bounds[batch] : bounds[batch + 1]]
            passed = self._firsts[batch] + np.flatnonzero(np.unpackbits(self._bits[batch]))
            places[asked] = passed[positions[asked] - starts[batch]]
        return places


def finish_reading(
    team: Team,
    files: Sequence[InputFile],
    rows_by_file: Counter[Path],
    linked: Iterable[Stamp] = (),
) -> list[InputEntry]:
    """Refuse files that changed, and return each file with its first row. Collective.

    `rows_by_file` counts this rank's rows. `linked` has the other files that the rows came from,
    such as a virtual dataset's sources, as this rank stamped them.
    """
    rows = team.allreduce(np.array([rows_by_file[file.path] for file in files], np.int64))
    if team.is_root:
        require_unchanged(file.stamp for file in files)
    if linked := list(linked):
        require_unchanged(linked)
        _refuse_overlap(files, linked)
    team.roll_call()
    times_given = Counter(file.path for file in files)
    starts = offsets_of(rows // [times_given[file.path] for file in files])
    return [
        {"path": str(file.path), "first_row": first}
        for file, first in zip(files, starts.tolist(), strict=False)
    ]


def _refuse_overlap(files: Sequence[InputFile], linked: list[Stamp]) -> None:
    parts = {file.path.resolve() for file in files}
    for stamp in linked:
        if stamp.path.resolve() in parts:
            raise UserError(
                f"{stamp.path} is a part of the input, and another part is a virtual dataset or "
                "a link that reads it too; name either that file alone, or its pieces"
            )
