"""Rows that wait to be written, in memory while they are few and then in scratch."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._utils.tuning import tuning


class Spool:
    """One rank's blocks of rows, of one schema. They can be read any number of times."""

    def __init__(self, blocks: Iterable[pa.Table], workspace: Workspace) -> None:
        self._packed = SpillPartitions(workspace)
        self.rows = 0
        for block in blocks:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, block.schema) as stream:
                stream.write_table(block)
            if self._packed.rows[0] + sink.tell() > tuning.apply_most_held_bytes:
                self._packed.spill()
            self._packed.append(np.frombuffer(sink.getvalue(), np.uint8))
            self.rows += len(block)

    def __iter__(self) -> Iterator[pa.Table]:
        for (packed,) in self._packed.blocks():
            yield pa.ipc.open_stream(pa.py_buffer(packed)).read_all()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (list(self), Workspace())
