"""What a rank's miner has written: in memory, or in scratch once it outgrows its share."""

import numpy as np

from mpimine._memory.columns import SpilledColumn
from mpimine._memory.workspace import Share, Workspace
from mpimine._utils.arrays import Array, offsets_of
from mpimine.itemsets.kernels._writer import TrieWriter

RECORD_BYTES = 12  # of a trie


def held_records(workspace: Workspace) -> int:
    """How many records of the answer a rank may hold at once."""
    return workspace.rows_for(Share.SIDE, RECORD_BYTES)


class _Overflow:
    """Takes the writer's records whenever it is full. The file is made only then."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.records: SpilledColumn | None = None

    def __call__(self, records: Array) -> None:
        if self.records is None:
            self.records = SpilledColumn(self._workspace)
        self.records.append(records)


class Found:
    """Records in the order that they were written to `out`."""

    def __init__(self, workspace: Workspace, item_count: int, limit: int) -> None:
        self._overflow = _Overflow(workspace)
        self.out = TrieWriter(item_count, limit, held_records(workspace), self._overflow)

    @property
    def is_spilled(self) -> bool:
        """Whether the records went to scratch."""
        return self._overflow.records is not None

    def fetch(self, places: Array, sizes: Array) -> tuple[Array, Array]:
        """An array that holds these stretches of the records, and their places in it."""
        spilled = self._overflow.records
        if spilled is None:
            return self.out.records(), places
        self.out.flush()
        bounds = offsets_of(sizes)
        records = np.empty((bounds[-1], 3), np.uint32)
        for place, start, stop in zip(places.tolist(), bounds[:-1], bounds[1:], strict=True):
            spilled.read(place, records[start:stop])
        return records, bounds[:-1]
