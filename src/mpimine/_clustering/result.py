"""The part of a result that every clustering has."""

from dataclasses import dataclass, field
from typing import Any

from mpimine._clustering.catalogue import Catalogue
from mpimine._data.points.axes import Axes
from mpimine._data.points.points import Points
from mpimine._data.points.space import Scaling
from mpimine._framework.results import Result
from mpimine._memory.columns import LongColumn, rows_at
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

PLOTTED_POINTS = 20_000
PLOTTED_VALUES = 200_000


@dataclass(repr=False, eq=False, kw_only=True)
class Clustering(Result):
    """Labels for this rank's rows, and a slab of the catalogue."""

    parameters: dict[str, Any]
    axes: Axes
    scaling: Scaling | None
    first_row: int
    labels: LongColumn  # (rows,) int64, -1 for noise and for a filtered row
    is_filtered: LongColumn | None  # (rows,), or None without --where
    kept: dict[str, LongColumn]
    catalogue: Catalogue
    extras: dict[str, Array]  # small arrays for reports, by HDF5 path
    # What the ranks work out together when the result is made.
    counts: dict[str, int] = field(init=False)
    largest: list[dict[str, Any]] = field(init=False)
    advice: str | None = field(init=False)

    @property
    def columns(self) -> list[str]:
        """The coordinates' names."""
        return self.axes.names

    @property
    def stated(self) -> dict[str, Any]:
        """The parameters, with a value for each option that a file of an earlier release lacks."""
        given = self.parameters
        angles = "degrees" if given["metric"] == "haversine" else None
        return {"angles": angles, "wrap": any(given["periodic"] or ()), "spelling": "exact"} | given


def plotted_sample(team: Team, points: Points, labels: LongColumn) -> dict[str, Array]:
    """A few points for rank 0 to keep with the result, so that a report needs no input."""
    wanted = min(PLOTTED_POINTS, PLOTTED_VALUES // len(points.axes.names))
    picks = sample_positions(team, len(labels), wanted)
    return {
        "sample/points": send_to(team, rows_at(points.coordinates, picks).astype(float)),
        "sample/labels": send_to(team, rows_at(labels, picks)),
    }
