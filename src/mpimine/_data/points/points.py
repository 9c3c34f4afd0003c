"""Read a rank's points, with their weights, their times and their passthrough columns."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import field, replace
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from mpimine._data.points.axes import Axes, Roles, choose_axes
from mpimine._data.points.options import PointOptions
from mpimine._data.points.passthrough import chosen
from mpimine._data.points.reader import PointReader, left_in_input
from mpimine._data.points.snapshot_defaults import box_of, masses_of
from mpimine._data.points.space import Space
from mpimine._io.columns.schema import ColumnNames
from mpimine._io.diagnostics.points import Bounds, check_angles, check_box
from mpimine._io.table import Table
from mpimine._memory.columns import (
    LazyColumn,
    LongColumn,
    SpilledColumn,
    counting,
    mapped,
    pieces,
    rewritten,
    whole,
)
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Workspace, give_back_memory
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, column_range
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

POINT_FIELDS = ("coordinates", "weights", "times", "is_point", "is_filtered")
KEPT_COLUMN_BYTES = 40 << 10
PARQUET_DETAILS_BYTES = 108 << 10  # for the five columns that the catalogue has of each
LEAST_LEFT_BYTES = 24 << 20

SMALL_ROWS = 1 << 14
SMALL_BYTES = 1 << 20

OptionsT = TypeVar("OptionsT", bound=PointOptions)


@record
class Points:
    """This rank's rows. A row is a *point* unless it is filtered, or lacks a coordinate or time.

    The columns are arrays; if they were read with `may_spill`, they can also lie in scratch.
    """

    table: Table
    axes: Axes
    roles: Roles
    coordinates: LongColumn  # (points, dimensions); float32 if the input is, or else float64
    weights: LongColumn | None  # (points,) float64
    times: LongColumn | None  # (points,) int64 microseconds
    passthrough: dict[int, LongColumn]  # (rows,) for each of `roles.passthrough()`
    is_point: LongColumn | None  # (rows,), or None if all are
    is_filtered: LongColumn | None  # (rows,), or None without --where
    respelled: dict[int, LongColumn] = field(default_factory=dict)  # group columns, spelled alike
    bounds: Bounds = ()  # of all ranks' points on each axis, where a check has needed them
    implied: dict[str, Any] = field(default_factory=dict)  # options from a snapshot's header

    def settled(self, options: OptionsT) -> OptionsT:
        """The options that these points were read with, and all that their input has settled."""
        options = replace(options, **self.implied) if self.implied else options
        return options.settled(len(self.axes.names))

    @property
    def nbytes(self) -> int:
        """The bytes that the columns take, in memory or in scratch."""
        columns = [*self.passthrough.values(), *(getattr(self, name) for name in POINT_FIELDS)]
        return sum(column.nbytes for column in columns if column is not None)

    def embedded(self, space: Space) -> LongColumn:
        """The coordinates that a search compares; with no copy, if the space changes none."""
        if space.scaling is None and space.geometry.keeps(self.bounds):
            return self.coordinates
        return mapped(space.embed, self.coordinates)

    def for_rows(self, values: LongColumn, other: float) -> LongColumn:
        """From a value for each point, one for each row. A row that isn't a point gets `other`."""
        taken = 0

        def spread(is_point: Array) -> Array:
            nonlocal taken
            some = values[taken : taken + np.count_nonzero(is_point)]
            taken += len(some)
            rows = np.full(len(is_point), other, some.dtype)
            rows[is_point] = some
            return rows

        return values if self.is_point is None else rewritten(spread, self.is_point)

    def cells(self, column: int) -> LongColumn:
        """A passthrough column's cell for each point, with the --missing-words as nulls."""
        if column in self.respelled:
            return self.respelled[column]
        cells, words = chosen(self.passthrough[column], self.is_point), self.table.missing_words
        return mapped(words.nulled, cells) if words else cells

    @property
    def kept(self) -> dict[str, LongColumn]:
        """The --keep columns by name, with a cell for every row."""
        return {self.table.names[column]: self.passthrough[column] for column in self.roles.kept}

    @property
    def is_small(self) -> bool:
        """Whether reading these left too little freed memory to be worth giving back."""
        return (
            not self.table.files
            and len(self.table.numbering.own) < SMALL_ROWS
            and self.nbytes < SMALL_BYTES
        )

    def in_memory(self) -> "Points":
        """These points, with every column as an array."""
        return self._moved(whole)

    def in_scratch(self, workspace: Workspace) -> "Points":
        """These points, with every column in scratch or left in the input."""
        file, points = ScratchFile(workspace), self
        if self.is_point is None and not isinstance(self.coordinates, LazyColumn):
            left = left_in_input(self.table, self.axes.positions, self.coordinates[:0], workspace)
            points = self if left is None else replace(self, coordinates=left)
        return points._moved(
            lambda column: (
                column
                if isinstance(column, LazyColumn)
                else SpilledColumn.of(workspace, [column], file)
            )
        )

    def _moved(self, move: Callable[[LongColumn], LongColumn]) -> "Points":
        columns = {name: getattr(self, name) for name in POINT_FIELDS}
        moved: dict[str, Any] = {
            name: move(column) for name, column in columns.items() if column is not None
        }
        passthrough = {column: move(cells) for column, cells in self.passthrough.items()}
        return replace(self, passthrough=passthrough, **moved)


def _reserve_for_columns(team: Team, kept: int, options: PointOptions) -> None:
    """A kept column takes memory whatever its length, and more if Parquet is to describe it."""
    is_described = options.clusters is not None and options.clusters.suffix.lower() == ".parquet"
    size = kept * (KEPT_COLUMN_BYTES + PARQUET_DETAILS_BYTES * is_described)
    if size > tuning.io_reserved_bytes:
        what = f"the bookkeeping of {kept:,} kept columns"
        team.workspace.reserve(size, LEAST_LEFT_BYTES, what, "--keep fewer")


def read_points(
    team: Team,
    table: Table,
    options: PointOptions,
    sample_weight: Any = None,
    group_by: ColumnNames | None = None,
    time: ColumnNames | None = None,
    may_spill: bool = False,
) -> Points:
    """The points that the options describe. `sample_weight` is for this rank's rows. Collective."""
    snapshot, same_mass = table.snapshot, None
    implied: dict[str, Any] = {}
    if snapshot:
        if snapshot.has_particles:
            snapshot.require_whole()
        is_weighted = bool(team.max(sample_weight is not None))
        implied["mass"], same_mass = masses_of(team, table, snapshot, options, is_weighted)
        options = replace(options, **implied)
    flag, weight = "--weight", options.weight
    if options.mass is not None and same_mass is None:
        flag, weight = "--mass", options.mass
    roles = Roles(
        kept=table.find_all(options.keep, "--keep"),
        groups=table.find_all(group_by, "--group-by"),
        weight=None if weight is None else table.find(weight, flag),
        time=table.find_all(time, "--time"),
    )
    if any(table.dtypes[column] is None for column in roles.kept):
        table.used_options.add("date_format")  # the catalogue reads kept text by it
    _reserve_for_columns(team, len(roles.kept), options)
    axes = choose_axes(team, table, options, roles.all())
    options.box(len(axes.names))  # refuses a wrong number of lengths before the reading
    if snapshot:
        implied |= box_of(team, table, snapshot, options, axes)
        options = replace(options, **implied)
    points = read_columns(team, table, axes, roles, options, sample_weight, may_spill)
    points.implied = implied
    if same_mass is not None:
        numbers = counting(points.coordinates)
        points.weights = mapped(lambda some: np.full(len(some), same_mass), numbers)
    check_space(team, points, options)
    return points


def check_space(team: Team, points: Points, options: PointOptions) -> None:
    """Check the points against the box or the angles, and refuse any ambiguity. Collective."""
    names = points.axes.names
    box = None if options.wrap else options.box(len(names))
    is_unit_open = options.metric == "haversine" and options.angles is None
    if (box or is_unit_open) and (bounds := _bounds(team, points.coordinates)):
        points.bounds = bounds
        if box:
            check_box(team, names, bounds, box, is_from_header="periodic" in points.implied)
        else:
            check_angles(team, bounds)
    team.refuse_if_ambiguous()


def read_columns(
    team: Team,
    table: Table,
    axes: Axes,
    roles: Roles,
    options: PointOptions,
    sample_weight: Any = None,
    may_spill: bool = False,
) -> Points:
    """Read the points from columns that are chosen already. Collective."""
    workspace = team.workspace if may_spill else Workspace()
    reader = PointReader(team, table, axes.positions, roles, options, workspace)
    for batch in table.batches(reader.numeric, roles.passthrough()):
        reader.add(batch)
    rows = len(table.numbering.own)
    reader.numbers.settle(team)

    is_point = reader.is_point.finish() if reader.points < rows else None
    if roles.weight is None:
        own = table.numbering.own if options.replicated else range(rows)
        total = table.numbering.total if options.replicated else rows
        weights = _given_weights(team, sample_weight, total, own, is_point)
    else:
        weights = reader.weights.finish()
    points = Points(
        table,
        axes,
        roles,
        coordinates=reader.coordinates(),
        weights=weights,
        times=reader.times.finish() if roles.time else None,
        passthrough={column: cells.finish() for column, cells in reader.passthrough.items()},
        is_point=is_point,
        is_filtered=reader.is_filtered.finish() if table.is_filtered else None,
    )
    if not points.is_small:
        give_back_memory()  # the batches, which the C library would keep resident
    return points


def _given_weights(
    team: Team, given: Any, rows: int, own: range, is_point: LongColumn | None
) -> LongColumn | None:
    """Check `sample_weight`, which is for `rows` rows, and take those of the points in `own`."""
    if not team.max(given is not None):
        return None
    with suppress(TypeError, ValueError):
        weights = np.asarray([] if given is None else given, float)
        if weights.shape in ((), (rows,)) and (np.isfinite(weights) & (weights >= 0)).all():
            return chosen(np.array(np.broadcast_to(weights, rows)[own.start : own.stop]), is_point)
    raise UserError("sample_weight must have one finite number, not negative, for each row of X")


def _bounds(team: Team, coordinates: LongColumn) -> Bounds:
    """The least and greatest value on each axis over all ranks; empty for no points. Collective."""
    outer = np.full((2, coordinates[:0].shape[1]), -np.inf)
    for (some,) in pieces(coordinates):
        if len(some):
            least, greatest = column_range(some)
            np.maximum(outer, [-least, greatest], out=outer)
    below, above = team.allreduce(outer, MPI.MAX)
    return (
        list(zip((0 - below).tolist(), above.tolist(), strict=True)) if above[0] > -np.inf else []
    )
