"""What a rank's miner has written: in memory, or in scratch once it outgrows its share."""

import numpy as np

from mpimine._memory.spill import ScratchFile, Spilled
from mpimine._memory.workspace import Workspace
from mpimine._utils.arrays import Array, offsets_of
from mpimine.itemsets.algorithm import room
from mpimine.itemsets.kernels._writer import TrieWriter


class _Overflow:
    """Takes the writer's records whenever it is full, and keeps them end to end."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.file: ScratchFile | None = None

    def __call__(self, records: Array) -> None:
        self.file = self.file or ScratchFile(self._workspace)
        self.file.write(records)


class Found:
    """Records in the order that they were written to `out`."""

    def __init__(self, workspace: Workspace, item_count: int, limit: int) -> None:
        self._overflow = _Overflow(workspace)
        self.out = TrieWriter(item_count, limit, room.held_records(workspace), self._overflow)

    @property
    def is_spilled(self) -> bool:
        """Whether the records went to scratch."""
        return self._overflow.file is not None

    def fetch(self, places: Array, sizes: Array) -> tuple[Array, Array]:
        """An array that holds these stretches of the records, and their places in it."""
        file = self._overflow.file
        if file is None:
            return self.out.records(), places
        self.out.flush()
        bounds = offsets_of(sizes)
        records = np.empty((bounds[-1], 3), np.uint32)
        for place, start, stop in zip(places.tolist(), bounds[:-1], bounds[1:], strict=True):
            stretch = records[start:stop]
            file.read(Spilled(place * room.RECORD_BYTES, stretch.dtype, stretch.shape), stretch)
        return records, bounds[:-1]
