"""What each format provides: the stored columns, and this rank's rows of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from mpimine._io.changes import Stamp
from mpimine._io.columns.schema import Block, Schema
from mpimine._io.files import InputFile


class Reader(ABC):
    """Made on every rank, from `(team, files, options)`. Only a `Table` calls it."""

    schema: Schema  # the same on all ranks
    rows: int | None = None  # on this rank, where known before reading
    delimiter: str | None = None
    coordinates: Sequence[str] = ()  # the columns that the format says are a point's axes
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
