"""Rows that wait to be written, in memory while they are few and then in scratch."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._utils.tuning import tuning


class SpilledTables:
    """One rank's blocks of rows, of one schema. They can be read any number of times."""

    def __init__(self, blocks: Iterable[pa.Table], workspace: Workspace) -> None:
        self._blocks = SpillPartitions(workspace, most_held=tuning.apply_most_held_bytes)
        for block in blocks:
            self._blocks.append(block)
        self.rows = int(self._blocks.rows[0])

    def __iter__(self) -> Iterator[pa.Table]:
        return (table for (table,) in self._blocks.blocks())
