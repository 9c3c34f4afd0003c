"""Parts of baskets as the blocks of `SpillPartitions`."""

from collections.abc import Iterator

import numpy as np

from mpimine._data.baskets.parts import Part
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._native._order import group_order
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, offsets_of

NO_FACTS = np.empty(0, np.uint8)  # an empty table would import pyarrow


class WaitingParts:
    """Numbered partitions of parts, with their keys and facts."""

    def __init__(self, workspace: Workspace, count: int = 1) -> None:
        self._partitions = SpillPartitions(workspace, count)

    def append(self, part: Part, partition: int = 0) -> None:
        """Add a part, which may be empty."""
        keys = () if part.keys is None else (part.keys.data, part.keys.offsets)
        facts = NO_FACTS if part.facts is None else part.facts
        self._partitions.append(part.lengths, part.items, facts, *keys, partition=partition)

    def deal(self, partitions: Array, part: Part) -> None:
        """Add basket i to partition `partitions[i]`. Baskets keep their order there."""
        order, counts = group_order(partitions.astype(np.uint32, copy=False), len(self._partitions))
        starts = offsets_of(counts)
        filled = np.flatnonzero(counts).tolist()
        runs = (slice(starts[partition], starts[partition + 1]) for partition in filled)
        ordered = part.take(order) if len(filled) > 1 else part
        for partition, run in zip(filled, ordered.runs(runs), strict=True):
            self.append(run, partition)

    def drain(self, partition: int = 0) -> Iterator[Part]:
        """Remove a partition's parts, one at a time and in order."""
        for lengths, items, facts, *keys in self._partitions.drain(partition):
            table = None if isinstance(facts, np.ndarray) else facts
            yield Part(lengths, items, table, Keys(*keys) if keys else None)
