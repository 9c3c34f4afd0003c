"""Parts that wait in `SpillPartitions`: in memory while there is room, and otherwise in scratch."""

from collections.abc import Iterator

import numpy as np

from mpimine._data.baskets.parts import Facts, Part
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._native._order import group_order
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, offsets_of


class WaitingParts:
    """Numbered partitions of parts, with their keys and facts."""

    def __init__(self, workspace: Workspace, count: int = 1) -> None:
        self._partitions = SpillPartitions(workspace, count)

    def append(self, part: Part, partition: int = 0) -> None:
        """Add a part, which may be empty."""
        keys = () if part.keys is None else (part.keys.data, part.keys.offsets)
        self._partitions.append(
            part.lengths, part.items, _as_bytes(part.facts), *keys, partition=partition
        )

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
            yield Part(lengths, items, _as_facts(facts), Keys(*keys) if keys else None)


def _as_bytes(facts: Facts) -> Array:
    if facts is None:
        return np.empty(0, np.uint8)
    from mpimine._io.write.cells import serialised

    return serialised(facts)


def _as_facts(data: Array) -> Facts:
    if not len(data):
        return None
    import pyarrow as pa

    return pa.ipc.open_stream(pa.py_buffer(data)).read_all()
