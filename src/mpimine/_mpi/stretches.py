"""The stretches of an input that stand for all of it under `--estimate`."""

from mpimine._mpi.slabs import slab
from mpimine._utils.records import record

STRETCHES = 32


@record
class Sample:
    """Readers note their part of it in a unit of their own, such as rows or bytes."""

    rank: int
    ranks: int
    read: int = 0  # by this rank
    share: int = 0  # of the whole input, which this rank's stretches stand for
    scale: float = 1.0  # the input over the sample, once all ranks have read theirs

    def stretches(self, whole: int, wanted: int) -> list[range]:
        """This rank's, of the stretches that hold about `wanted` of an input that all can read."""
        self.read, self.share = 0, len(slab(whole, self.rank, self.ranks))
        spread = _spread(whole, wanted, max(STRETCHES, self.ranks))
        return [spread[index] for index in slab(len(spread), self.rank, self.ranks)]

    def of_own(self, rows: int, wanted: int) -> list[range]:
        """The stretches of rows that only this rank has. They count as read."""
        spread = _spread(rows, wanted, STRETCHES) if wanted < rows else [range(rows)]
        self.read, self.share = sum(map(len, spread)), rows
        return spread


def _spread(whole: int, wanted: int, count: int) -> list[range]:
    even = (slab(whole, index, count) for index in range(count))
    return [stretch[: max(wanted // count, 1)] for stretch in even if stretch]
