"""Read only a sample of an input, for `--estimate`, with the same code that reads all of it.

A `SampledInput` is passed in place of the source:

    with sampled(team, source) as sample:
        table = open_table(team, sample, options)
        rows = sum(map(rows_in, table.blocks([0])))
    estimated_rows = team.sum(rows) * sample.scale
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from mpimine._memory import machine
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.records import record

STRETCHES = 32

# A job's input: paths that all ranks read together; or this rank's own array, frame or iterable; or
# a `SampledInput` of either. `sources.open_table` tells them apart, so no other code looks inside.
Source: TypeAlias = object


@record
class SampledInput:
    """Stands in place of a source, and asks its reader for evenly spread stretches of it.

    The reader counts `read` and `share` in a unit of its own, such as rows or bytes.
    """

    source: Source  # paths, or data in memory
    rank: int
    ranks: int
    growth: int = 1  # how many times larger than usual the sample is to be
    read: int = 0  # by this rank
    share: int = 0  # of the whole input, which this rank's stretches stand for
    scale: float = 1.0  # the input's size over the sample's, once all ranks have read theirs

    def stretches(self, whole: int, wanted: int) -> list[range]:
        """This rank's stretches of an input that all can read. All ranks' hold about `wanted`."""
        self.read, self.share = 0, len(slab(whole, self.rank, self.ranks))
        spread = _spread(whole, wanted * self.growth, max(STRETCHES, self.ranks))
        return [spread[index] for index in slab(len(spread), self.rank, self.ranks)]

    def of_own(self, rows: int, wanted: int) -> list[range]:
        """The stretches of rows that only this rank has. They count as read."""
        spread = _spread(rows, wanted, STRETCHES) if wanted < rows else [range(rows)]
        self.read, self.share = sum(map(len, spread)), rows
        return spread


def _spread(whole: int, wanted: int, count: int) -> list[range]:
    even = (slab(whole, index, count) for index in range(count))
    return [stretch[: max(wanted // count, 1)] for stretch in even if stretch]


@contextmanager
def sampled(team: Team, source: Source, growth: int = 1) -> Iterator[SampledInput]:
    """A sample of the source, to be opened and read within the block. Collective.

    Afterwards the sample has its `scale`, and `workspace.start_bytes` counts what reading takes.
    """
    sample = SampledInput(source, team.rank, team.size, growth)
    yield sample
    if read := team.sum(sample.read):
        sample.scale = max(team.sum(sample.share) / read, 1.0)
    team.workspace.start_bytes = team.max(machine.usage().resident)


def source_and_sample(source: Source) -> tuple[Source, SampledInput | None]:
    """The paths or data behind a source, and the sample of them if only that is to be read."""
    return (source.source, source) if isinstance(source, SampledInput) else (source, None)
