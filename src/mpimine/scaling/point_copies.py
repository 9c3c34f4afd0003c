"""Copies of a set of points, laid out so that each point keeps its neighbours and gains none.

    an open axis          the copies stand in a grid, with gaps wider than any link
    a periodic box        the box is tiled, and grows with the copies
    cosine, haversine     a sphere can't grow, so each copy is a group of its own; or, for a job
                          without groups, the copies are turned about the poles if they fit

The copies hold only the points and the columns that have a role, under plain names. They are
standardized already, since the spread of all copies together is not that of one.
"""

from collections.abc import Iterator
from dataclasses import fields
from math import asin, ceil, cos, pi, sin
from typing import Any

import numpy as np
import pyarrow as pa

from mpimine._data.points.groups import group_numbers
from mpimine._data.points.options import PointOptions
from mpimine._data.points.points import Points
from mpimine._data.points.space import Scaling
from mpimine._framework.job import Copies, Rows
from mpimine._io.options import ReadOptions
from mpimine._memory.columns import LongColumn, mapped, pieces
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

MOST_GRID_AXES = 3
ONLY_SPEEDUP = "measure with --experiments speedup, which needs no copies"


@record(frozen=True)
class CopyLayout:
    """Where the copies go."""

    shifts: Array  # (copies, dimensions), to be added to the coordinates
    how: str  # completes "m copies of the points, ..."
    is_grouped: bool = False  # whether each copy is a group
    box: Array | None = None  # the periodic box of all copies, if it is tiled


def point_copies(
    team: Team,
    points: Points,
    options: PointOptions,
    count: int,
    eps: float | None,
    has_groups: bool,
) -> Copies:
    """`count` copies of the points, on a team of one rank.

    `eps` is the longest link between two points, or None if links may have any length.
    `has_groups` says whether the job takes --group-by.
    """
    if not len(points.coordinates):
        raise UserError(f"{points.table.where} has no points to copy; check the input and --where")
    options = points.settled(options)
    coordinates = points.coordinates
    if options.standardize:
        coordinates = mapped(Scaling.of(team, coordinates).apply, coordinates)
    if points.roles.groups:
        group_numbers(team, points)  # gives a group's spellings one form in `points.cells`
    layout = _place(coordinates, options, count, eps, has_groups)

    groups = {f"group{n}": points.cells(c) for n, c in enumerate(points.roles.groups, 1)}
    kept = {f"kept{n}": points.cells(c) for n, c in enumerate(points.roles.kept, 1)}
    others = groups | kept
    arguments: dict[str, Any] = dict.fromkeys(declared.name for declared in fields(ReadOptions))
    arguments |= {"columns": None, "standardize": None, "metric": options.metric}
    arguments["keep"] = ",".join(kept) or None
    arguments["group_by"] = ",".join([*groups, *["copy"] * layout.is_grouped]) or None
    if points.weights is not None:
        role = "weight" if options.mass is None else "mass"
        others[role], arguments[role] = points.weights, role
    if points.times is not None:
        others["time"], arguments["time"], arguments["time_unit"] = points.times, "time", "us"
    if layout.box is not None:
        arguments["periodic"] = ",".join(map(repr, layout.box.tolist()))
    if options.metric == "haversine":
        arguments["angles"] = options.angles or "degrees"

    def rows() -> Rows:
        for copy, shift in enumerate(layout.shifts):
            for some, *cells in pieces(coordinates, *others.values()):
                columns = dict(_moved(some, shift, options, layout))
                columns |= dict(zip(others, cells, strict=True))
                if layout.is_grouped:
                    columns["copy"] = np.full(len(some), copy)
                yield pa.table(columns)

    scaled = "standardized " if options.standardize else ""
    growth = f"Size m is a Parquet file with m copies of the {scaled}points, {layout.how}."
    return Copies(rows(), arguments, growth)


def _moved(
    coordinates: Array, shift: Array, options: PointOptions, layout: CopyLayout
) -> Iterator[tuple[str, Array]]:
    """Yield the name and the values of each axis of one copy."""
    for axis, offset in enumerate(shift):
        name, values = f"x{axis + 1}", coordinates[:, axis].astype(float)
        if options.periodic and layout.box is not None:
            values %= options.periodic[axis]
        values += offset
        if options.metric == "haversine":
            name = ("latitude", "longitude")[axis]
            if offset:
                values %= 2 * pi if options.angles == "radians" else 360
        yield name, values


def _place(
    coordinates: LongColumn, options: PointOptions, count: int, eps: float | None, has_groups: bool
) -> CopyLayout:
    dimensions = coordinates[:0].shape[1]
    box = np.array(options.periodic or [0.0] * dimensions)
    is_sphere = options.metric in ("cosine", "haversine")
    # In a box under two eps long, a point would meet a neighbour in two of the tiles.
    is_too_small = box.all() and eps is not None and box.min() <= 2 * eps
    if has_groups and (is_sphere or is_too_small):
        return CopyLayout(np.zeros((count, dimensions)), "each in a group of its own", True)
    if options.metric == "cosine":
        raise UserError(
            "under --metric cosine, copies of the points can't be laid apart, and this job has "
            f"no groups to separate them; {ONLY_SPEEDUP}"
        )
    if box.all():
        return _tiled(box, count)
    ends = np.array(
        [(some.min(axis=0), some.max(axis=0)) for (some,) in pieces(coordinates)], float
    )
    least, greatest = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    if is_sphere:
        return _turned(least, greatest, count, 1 if options.angles == "radians" else pi / 180)
    extents = greatest - least
    diameter = np.linalg.norm(
        extents, {"manhattan": 1, "chebyshev": np.inf}.get(options.metric or "")
    )
    return _in_a_grid(extents, np.flatnonzero(box == 0), count, float(eps or diameter or 1))


def _in_a_grid(extents: Array, open_axes: Array, count: int, longest_link: float) -> CopyLayout:
    """Lay the copies along the widest open axes."""
    axes = open_axes[np.argsort(-extents[open_axes], kind="stable")][:MOST_GRID_AXES]
    side = next(side for side in range(1, count + 1) if side ** len(axes) >= count)
    # A step with few binary digits changes the fewest distances by rounding.
    unit = 2.0 ** ceil(np.log2(longest_link))
    steps = (np.ceil(extents[axes] / unit) + 2) * unit
    shifts = np.zeros((count, len(extents)))
    places = np.unravel_index(np.arange(count), [side] * len(axes), order="F")
    shifts[:, axes] = np.transpose(places) * steps
    return CopyLayout(shifts, "side by side in space")


def _tiled(box: Array, count: int) -> CopyLayout:
    """Fill a larger box. Each prime factor of `count` multiplies the shortest side."""
    tiles = np.ones(len(box), int)
    while (left := count // int(tiles.prod())) > 1:
        factor = next(factor for factor in range(2, left + 1) if not left % factor)
        tiles[np.argmin(tiles * box)] *= factor
    places = np.unravel_index(np.arange(count), tuple(tiles))
    return CopyLayout(
        np.transpose(places) * box, "which tile a larger periodic box", box=tiles * box
    )


def _turned(least: Array, greatest: Array, count: int, radians_in_unit: float) -> CopyLayout:
    """Spread the copies evenly in longitude, if the gaps are then wider than a copy is."""
    height, width = (greatest - least) * radians_in_unit
    latitude = max(-least[0], greatest[0]) * radians_in_unit
    gap = 2 * pi / count - width
    if count > 1 and (gap <= 0 or 2 * asin(cos(latitude) * sin(gap / 2)) <= height + width):
        raise UserError(
            f"{count} copies of these points can't be laid apart on the globe, and this job has no "
            f"groups to separate them; give lower --sizes and --ranks, or {ONLY_SPEEDUP}"
        )
    longitudes = np.arange(count) * 2 * pi / count / radians_in_unit
    return CopyLayout(np.column_stack([np.zeros(count), longitudes]), "spread round the globe")
