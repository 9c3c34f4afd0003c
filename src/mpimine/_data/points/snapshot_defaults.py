"""The options that a snapshot's header gives: the periodic box, and the masses."""

from typing import Any

from mpimine._data.points.axes import Axes
from mpimine._data.points.options import PointOptions
from mpimine._io.diagnostics.points import check_snapshot_box
from mpimine._io.hdf5.snapshots import MASSES, Snapshot
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading


def masses_of(
    team: Team, table: Table, snapshot: Snapshot, options: PointOptions, is_weighted: bool
) -> tuple[str | int | None, float | None]:
    """The --mass to go on with; and every particle's mass, if no column has that name.

    `is_weighted` says whether the caller has given weights of its own.
    """
    names = (name for stem in MASSES for name in (stem, f"{stem}[0]"))
    column = next((name for name in names if name in table.names), None)
    is_open = options.mass is None and options.weight is None and not is_weighted
    if is_open and column and snapshot.has_particles:
        team.note(f"the catalogue weighs the particles by {column!r}; --mass names another column")
        return column, None
    if (is_open or options.mass == MASSES[0]) and not column and snapshot.mass:
        team.note(
            f"the catalogue weighs each particle as {snapshot.mass:g}, by MassTable in the "
            "snapshot's header; --mass names a column instead"
        )
        return MASSES[0], snapshot.mass
    return options.mass, None


def box_of(
    team: Team, table: Table, snapshot: Snapshot, options: PointOptions, axes: Axes
) -> dict[str, Any]:
    """The option `periodic`, if the header gives it. A given box is checked against the header."""
    spatial = table.coordinates or range(len(table.names))
    if not table.coordinates and not snapshot.path.rstrip("/").endswith("/Coordinates"):
        spatial = axes.positions if options.periodic else []  # as in a catalogue of halos
    lengths = snapshot.box * len(spatial) if len(snapshot.box) == 1 else snapshot.box
    by_column = dict(zip(spatial, lengths, strict=True)) if len(lengths) == len(spatial) else {}
    stored = [by_column.get(column, 0.0) for column in axes.positions]
    if not any(stored):
        return {}
    if given := options.box(len(stored)):
        if not options.wrap:
            meant = [own or length for own, length in zip(stored, given, strict=True)]
            check_snapshot_box(team, given, meant)
        return {}
    if options.standardize or options.metric in ("cosine", "haversine"):
        other = "--standardize" if options.standardize else f"--metric {options.metric}"
        team.note(f"space is open, since the snapshot's periodic box doesn't go with {other}")
        return {}
    sides = " x ".join(f"{length:g}" for length in stored if length)
    team.note(
        f"the box is periodic and {sides}, by BoxSize in the snapshot's header",
        reading("for open space", periodic=0),
    )
    return {"periodic": stored}
