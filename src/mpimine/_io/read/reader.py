"""What a format must provide: the stored columns, and this rank's rows of them.

`Reader` is the interface that `Table` calls. A format whose rows can be read by number needs only
a `FilePart`, which describes and reads one file. `PartsReader` then shares the rows among ranks.
"""

import copy
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Generic, TypeVar

from mpimine._io.columns.schema import Block, Schema, joined, rows_in, rows_to_sample
from mpimine._io.files import InputFile, Stamp, require_unchanged
from mpimine._io.options import ReadOptions
from mpimine._io.sampling import SampledInput
from mpimine._memory.workspace import Workspace
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import offsets_of
from mpimine._utils.errors import UserError

if TYPE_CHECKING:
    from mpimine._io.hdf5.snapshots import Snapshot


class Reader(ABC):
    """Made on every rank, from `(team, files, options, sample)`. Only a `Table` calls it."""

    schema: Schema  # the same on all ranks
    rows: int | None = None  # on this rank, where known before reading
    delimiter: str | None = None
    thousands: str | None = None  # the mark that groups digits, where the first rows show it
    coordinates: Sequence[str] = ()  # the columns that the format says are a point's axes
    snapshot: "Snapshot | None" = None  # what the headers of a simulation's files say
    conditions: Sequence[str] = ()  # as --where's, for rows that the format marks as no data
    can_reread = False  # whether `reread` is as quick as reading a copy would be
    linked: Sequence[Stamp] = ()  # other files that the rows come from

    @abstractmethod
    def blocks(self, columns: list[int]) -> Iterator[tuple[InputFile | None, Block]]:
        """This rank's rows, each block with its file. All ranks' rows, in turn, are the input.

        No column is asked for twice. One in `schema.arrow_types` may come as it is stored, and a
        vector comes as a matrix or as Arrow's lists. `spelling_of(c)` asks for the text of a
        column in `schema.spelled`.
        """

    @abstractmethod
    def head(self, columns: list[int], rows: int) -> tuple[InputFile | None, Block] | None:
        """Up to this many of the input's first rows on rank 0, and None elsewhere. Collective."""

    def reread(self, columns: list[int], rows: range) -> Iterator[tuple[InputFile, Block]]:
        """Some of the rows that `blocks` gave, by their positions among those."""
        raise NotImplementedError


def spelling_of(column: int) -> int:
    """The index by which a column's text is asked for. It is negative."""
    return ~column


def column_behind(asked: int) -> int:
    """The stored column that is asked for, as itself or by `spelling_of`."""
    return ~asked if asked < 0 else asked


class FilePart(ABC):
    """What one file holds. It keeps no file open, so that ranks can send it to each other."""

    schema: Schema
    rows: int
    notes: Sequence[str] = ()  # on how it is read
    lacks: str | None = None  # why it has no table, which is fine if another part has one
    linked: Sequence[Stamp] = ()
    is_raw = False  # whether its cells lie in the file as they do in memory

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self.file, self.options = file, options
        self.describe()

    @abstractmethod
    def describe(self) -> None:
        """Set `schema` and `rows` from the file's header."""

    @abstractmethod
    def read(self, rows: range, columns: list[int], workspace: Workspace) -> Iterator[Block]:
        """These rows, as `Reader.blocks` describes them, in blocks that suit the workspace."""

    def nearest_cut(self, row: int) -> int:
        """The row nearest to this one at which a read wastes nothing."""
        return row

    def unpacked_from(self, row: int) -> int:
        """For --estimate: the first row that must be unpacked to reach this one."""
        return row


PartType = TypeVar("PartType", bound=FilePart)


class PartsReader(Reader, Generic[PartType]):
    """Ranks divide the files to describe them, and then divide the rows to read them."""

    part_type: type[PartType]

    def __init__(
        self, team: Team, files: list[InputFile], options: ReadOptions, sample: SampledInput | None
    ) -> None:
        own = [self.part_type(files[i], options) for i in slab(len(files), team.rank, team.size)]
        self.linked = [stamp for part in own for stamp in part.linked]
        self.all_parts = list(chain.from_iterable(team.allgather(own)))
        parts = _with_tables(team, self.all_parts)
        self.check_parts(team, parts)
        self.schema = parts[0].schema
        for part in parts[1:]:
            self.schema = self.schema.merged(part.schema, str(part.file.path))
        for note in next((part.notes for part in parts if part.notes), ()):
            team.note(note)
        self._workspace = team.workspace
        self._first_parts = [part for part in parts if part.rows] if team.is_root else []
        self._shares = _shares(team, parts, sample, rows_to_sample(self.schema))
        self.rows = sum(len(rows) for _, rows in self._shares)
        self.can_reread = all(part.is_raw for part in parts)
        self._stamps: dict[FilePart, Stamp] = {}  # this host's own

    def check_parts(self, team: Team, parts: list[PartType]) -> None:
        """Hook to refuse, or tell of, parts that may not belong together."""

    def blocks(self, columns: list[int]) -> Iterator[tuple[InputFile, Block]]:
        for part, rows in self._shares:
            left = len(rows)
            if left and self.can_reread:
                self._stamps[part] = Stamp.of(part.file.path)
            for block in part.read(rows, columns, self._workspace) if rows else ():
                left -= rows_in(block)
                if left < 0:
                    break
                yield part.file, block
            if left:
                raise UserError(
                    f"{part.file.path} doesn't hold the {part.rows:,} rows that its header "
                    "promises. Is it damaged or cut short?"
                )

    def head(self, columns: list[int], rows: int) -> tuple[InputFile, Block] | None:
        for part in self._first_parts[:1]:
            wanted = range(min(rows, part.rows))
            blocks = map(copy.deepcopy, part.read(wanted, columns, self._workspace))
            return part.file, joined(list(blocks))
        return None

    def reread(self, columns: list[int], rows: range) -> Iterator[tuple[InputFile, Block]]:
        first = 0
        for part, share in self._shares:
            if wanted := share[max(rows.start - first, 0) : max(rows.stop - first, 0)]:
                try:
                    for block in part.read(wanted, columns, self._workspace):
                        yield part.file, block
                finally:  # also where a change looked like damage
                    require_unchanged([self._stamps[part]])
            first += len(share)


def _with_tables(team: Team, parts: list[PartType]) -> list[PartType]:
    lacking = [part.lacks for part in parts if part.lacks]
    if len(lacking) == len(parts):
        raise UserError(lacking[0])
    if lacking:
        team.note(f"{len(lacking):,} of {len(parts):,} files add no rows: {lacking[0]}")
    return [part for part in parts if not part.lacks]


def _shares(
    team: Team, parts: list[PartType], sample: SampledInput | None, sampled: int
) -> list[tuple[PartType, range]]:
    """The rows that this rank reads."""
    starts = offsets_of([part.rows for part in parts]).tolist()
    if not sample or starts[-1] <= sampled:
        share = slab(starts[-1], team.rank, team.size)
        return [
            (part, range(_cut(part, share.start - start), _cut(part, share.stop - start)))
            for part, start in zip(parts, starts, strict=False)
        ]
    shares = []
    for stretch in sample.stretches(starts[-1], sampled):
        index = bisect_right(starts, stretch.start) - 1
        part, row = parts[index], stretch.start - starts[index]
        first = part.unpacked_from(row)
        row = first + (row - first) * sampled // starts[-1]  # with no gaps to unpack in vain
        shares.append((part, range(row, part.rows)[: len(stretch)]))
    sample.read = sum(len(rows) for _, rows in shares)
    return shares


def _cut(part: FilePart, row: int) -> int:
    """Where in this part a rank's share starts or ends, if `row` is where it would."""
    if not 0 < row < part.rows:
        return 0 if row <= 0 else part.rows
    return min(part.nearest_cut(row), part.rows)
