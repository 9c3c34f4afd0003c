"""Coordinates that need no copy in scratch, since the input reads as quickly."""

import numpy as np

from mpimine._io.table import Table
from mpimine._memory.columns import LazyColumn
from mpimine._memory.workspace import Workspace
from mpimine._utils.arrays import Array


class Reread(LazyColumn):
    """Coordinates that stay in the input, and are read from there again for each slice."""

    seek_bytes = 256 << 10  # the file is opened each time

    def __init__(
        self, table: Table, axes: list[int], no_points: Array, workspace: Workspace
    ) -> None:
        self._table, self._axes, self._dtype = table, axes, no_points.dtype
        self.workspace, self.row_bytes = workspace, len(axes) * no_points.itemsize

    def __len__(self) -> int:
        return self._table.rows or 0

    def __getitem__(self, span: slice) -> Array:
        rows, done = range(len(self))[span], 0
        points = np.empty((len(rows), len(self._axes)), self._dtype)
        for block in self._table.reread(self._axes, rows):
            cells = np.transpose(block) if isinstance(block, list) else block
            points[done : done + len(cells)] = cells
            done += len(cells)
        return points


def left_in_input(
    table: Table, axes: list[int], no_points: Array, workspace: Workspace
) -> Reread | None:
    """In place of a spilled column of all rows' coordinates, where that is as quick."""
    are_numbers = all(table.dtypes[axis] is not None for axis in axes)
    if table.can_reread and table.rows is not None and are_numbers:
        return Reread(table, axes, no_points, workspace)
    return None
