"""Collect a table's batches into the columns of `Points`, and check every cell on the way."""

import numpy as np

from mpimine._data.points.axes import Roles
from mpimine._data.points.options import PointOptions
from mpimine._data.points.passthrough import chosen, no_cells
from mpimine._io.columns.schema import Block, Column, rows_in
from mpimine._io.diagnostics.points import MOST_RADIANS
from mpimine._io.parse.required_numbers import NumericColumns
from mpimine._io.table import Table, TableBatch
from mpimine._memory.columns import ColumnBuilder, LazyColumn, LongColumn
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

MOST_DEGREES = (90, 360)  # of a latitude and a longitude
IF_MISSING = "mend it, or use --missing noise"


class PointReader:
    """Builds the columns of `Points`, a batch at a time. They go to scratch if memory runs out.

    A bad cell is only noted in `numbers`. Its `settle` then raises the same error on all ranks.
    """

    def __init__(
        self,
        team: Team,
        table: Table,
        axes: list[int],
        roles: Roles,
        options: PointOptions,
        workspace: Workspace,
    ) -> None:
        self._table, self._axes, self._roles, self._options = table, axes, roles, options
        self._workspace = workspace
        self.numeric = axes if roles.weight is None else [*axes, roles.weight]
        self.numbers = NumericColumns(table, self.numeric + roles.time)
        if roles.time:
            from mpimine._data.points.time_axis import TimeAxis

            self._time_axis = TimeAxis(team, table, roles.time)
        self._count = 0  # of the rows that have passed --where
        is_narrow = {table.dtypes[axis] for axis in axes} == {np.dtype(np.float32)}
        no_points = np.empty((0, len(axes)), np.float32 if is_narrow else np.float64)
        will_fit = workspace.may_hold((table.rows or 0) * len(axes) * no_points.itemsize)
        self._reread = None
        if not will_fit and options.missing == "refuse":
            self._reread = left_in_input(table, axes, no_points, workspace)
        self.points = 0
        # Columns with an entry for each point:
        self._coordinates = ColumnBuilder(no_points, table.rows if will_fit else None)
        self.weights = ColumnBuilder(np.empty(0))
        self.times = ColumnBuilder(np.empty(0, np.int64))
        # Columns with an entry for each row:
        self.is_point = ColumnBuilder(np.empty(0, bool))  # only if a row can be dropped
        self.is_filtered = ColumnBuilder(np.empty(0, bool))
        self.passthrough = {
            column: ColumnBuilder(no_cells(table, column)) for column in roles.passthrough()
        }
        self._all = [self._coordinates, self.weights, self.times, self.is_point, self.is_filtered]
        self._all += self.passthrough.values()
        if not will_fit:
            self._spill()

    def add(self, batch: TableBatch) -> None:
        """Take a batch whose cells are the columns `numeric`, and whose originals are
        `passthrough`.
        """
        originals = dict(zip(self.passthrough, batch.originals, strict=True))
        for column, cells in originals.items():
            is_plain = self._table.is_plain_number(column)
            self.passthrough[column].append(
                cells.to_numpy(zero_copy_only=False) if is_plain else cells
            )
        block, dropped = batch.passing(), np.empty(0, np.int64)
        if rows_in(block):
            times = [chosen(originals[column], batch.passes) for column in self._roles.time]
            dropped = self._add_points(block, times)
        self._note_rows(rows_in(batch.cells), batch.passes, dropped)
        held_bytes = sum(column.held_bytes for column in self._all)
        if held_bytes and not self._workspace.may_hold(held_bytes):
            self._spill()

    def coordinates(self) -> LongColumn:
        """The coordinates of all points, as (points, dimensions), after the last batch."""
        return self._coordinates.finish() if self._reread is None else self._reread

    def _spill(self) -> None:
        file = ScratchFile(self._workspace)
        for column in self._all:
            column.spill(self._workspace, file)

    def _add_points(self, block: Block, time_cells: list[Column]) -> Array:
        """Append the rows that pass --where. Returns the positions of those that are not points."""
        coordinates = self._coordinates_in(block)
        dropped = self._check(coordinates)
        found = {self._coordinates: coordinates} if self._reread is None else {}
        if self._roles.weight is not None:
            last = block[-1] if isinstance(block, list) else block[:, -1]
            found[self.weights] = self._weights_in(last, self._roles.weight)
        if self._roles.time:
            found[self.times], untimed = self._times_in(time_cells)
            dropped = np.union1d(dropped, untimed)
        for column, values in found.items():
            column.append(np.delete(values, dropped, axis=0) if len(dropped) else values)
        self._count += rows_in(block)
        self.points += rows_in(block) - len(dropped)
        return dropped

    def _note_rows(self, rows: int, passes: Array | None, dropped: Array) -> None:
        if passes is not None:
            self.is_filtered.append(~passes)
        if passes is not None or self._options.missing == "noise":
            is_point = np.ones(rows, bool) if passes is None else passes.copy()
            if len(dropped):
                is_point[np.flatnonzero(is_point)[dropped]] = False
            self.is_point.append(is_point)

    def _coordinates_in(self, block: Block) -> Array:
        values, width = self._coordinates.buffer(rows_in(block)), len(self._axes)
        if isinstance(block, list):
            hint = "mend that cell, or pick other coordinates with --columns"
            values[:] = self.numbers.matrix(block[:width], self._axes, self._count, hint)
        else:
            values[:] = block[:, :width]
        return values

    def _check(self, values: Array) -> Array:
        """Note the cells that must be refused. Returns the rows that lack usable coordinates."""
        options, finite = self._options, np.isfinite(values)
        dropped = np.empty(0, np.int64) if finite.all() else np.flatnonzero(~finite.all(axis=1))
        if len(dropped) and options.missing == "refuse":
            axis = int(finite[dropped[0]].argmin())
            why = f"is missing, NaN or infinite; {IF_MISSING}"
            self._refuse(~finite[:, axis], values[:, axis], self._axes[axis], why)
        if options.metric == "cosine" and not options.standardize:
            is_zero = ~(values != 0).any(axis=1)
            dropped = np.union1d(dropped, np.flatnonzero(is_zero))
            if options.missing == "refuse":
                why = f"starts a zero vector, which has no cosine distance; {IF_MISSING}"
                self._refuse(is_zero, values[:, 0], self._axes[0], why)
        if options.metric == "haversine":
            unit = options.angles or "degrees"
            limits = MOST_RADIANS if unit == "radians" else MOST_DEGREES
            for axis, (what, most) in enumerate(
                zip(("latitude", "longitude"), limits, strict=True)
            ):
                why = (
                    f"is not a {what}: it is past {most:.3g} {unit}. Haversine takes the unit of "
                    "--angles, and unless their names say otherwise, latitude first in --columns"
                )
                is_past = finite[:, axis] & (np.abs(values[:, axis]) > most)
                self._refuse(is_past, values[:, axis], self._axes[axis], why)
        return dropped

    def _weights_in(self, cells: Column, column: int) -> Array:
        weights = self.numbers.floats(cells, column, self._count, "mend it").astype(float)
        is_wrong = ~np.isfinite(weights) | (weights < 0)
        flag = "--weight" if self._options.mass is None else "--mass"
        self._refuse(
            is_wrong,
            cells,
            column,
            f"is not a valid {flag}, which is a finite number and not negative",
        )
        return weights

    def _times_in(self, columns: list[Column]) -> tuple[Array, Array]:
        """The rows' times in microseconds, and the positions of the rows that lack one."""
        axis = self._time_axis
        parts = axis.read(columns, self.numbers.reader)
        for times, cells, column, why in zip(
            parts, columns, self._roles.time, axis.refusals, strict=True
        ):
            self._refuse(times.wrong, cells, column, why)
            if self._options.missing == "refuse":
                self._refuse(times.missing, cells, column, f"is a missing time; {IF_MISSING}")
        values, missing, _ = zip(*parts, strict=True)
        return np.sum(values, axis=0), np.flatnonzero(np.any(missing, axis=0))

    def _refuse(self, wrong: Array, cells: Column, column: int, why: str) -> None:
        self.numbers.refuse(wrong, cells, column, self._count, why)


class RereadColumn(LazyColumn):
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
) -> RereadColumn | None:
    """A column that reads all rows' coordinates again, if that is as quick as a copy in scratch."""
    are_numbers = all(table.dtypes[axis] is not None for axis in axes)
    if table.can_reread and table.rows is not None and are_numbers:
        return RereadColumn(table, axes, no_points, workspace)
    return None
