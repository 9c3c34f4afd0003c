"""From the coordinates that were read to those that the searches compare.

--standardize first maps x to (x - mean) / standard deviation on each axis. The metric then *embeds*
the points: cosine takes unit vectors, and haversine takes points on the unit sphere.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from mpimine._data.points.aggregates import ClusterAggregator
from mpimine._memory.columns import LazyColumn, LongColumn, counting, mapped
from mpimine._memory.workspace import Share
from mpimine._mpi.team import Team
from mpimine._neighbors.metrics import Cosine, Geometry, geometry_of
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

LARGEST = np.finfo(float).max


@record(frozen=True)
class Scaling:
    """Each coordinate's mean and standard deviation. A constant one has the scale 1."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, team: Team, points: LongColumn) -> "Scaling":
        """Measure all ranks' points, which count alike whatever their weights. Collective."""
        width = points[:0].shape[1]
        if not team.max(len(points)):
            return cls(np.zeros(width), np.ones(width))
        everyone = ClusterAggregator(team, mapped(np.zeros_like, counting(points)), 1)
        least, mean, greatest = (_on_all_ranks(team, row) for row in everyone.spread(points))
        with np.errstate(over="ignore"):
            extents = np.minimum(greatest - least, LARGEST)
        units = np.ldexp(1.0, np.frexp(extents)[1] - 1)  # keep the squares in range

        def squares_in(band: slice, some: Array) -> Array:
            squares = _deviations(some[:, band], mean[band], units[band])
            squares *= squares
            return squares

        variance = np.empty(width)
        most_held = team.max(0 if isinstance(points, LazyColumn) else len(points))
        band_values = team.workspace.rows_for(Share.STRUCTURE, 16, tuning.standardize_band_values)
        for band in spans(0, width, 1 + band_values // most_held if most_held else width):
            squares = mapped(partial(squares_in, band), points)
            variance[band] = _on_all_ranks(team, everyone.mean(squares))
        return cls(mean, np.where(variance > 0, np.sqrt(variance) * units, 1))

    def apply(self, points: Array) -> Array:
        """A scaled copy of the points, in float64."""
        return _deviations(points, self.mean, self.scale)

    def undo(self, scaled: Array) -> Array:
        """Scaled coordinates in the input's own units."""
        with np.errstate(over="ignore"):
            return ((scaled * (self.scale / 2) + self.mean / 2) * 2).clip(-LARGEST, LARGEST)


@record(frozen=True)
class Space:
    """A metric, and the scaling that --standardize puts before it."""

    geometry: Geometry
    scaling: Scaling | None

    @classmethod
    def of(cls, given: Mapping[str, Any], scaling: Scaling | None) -> "Space":
        """The space that a job's settled options, or a result's parameters, describe."""
        return cls(geometry_of(given["metric"], given["periodic"], given.get("angles")), scaling)

    def embed(self, coordinates: Array) -> Array:
        """The scaled and embedded points, in float64, from coordinates of shape (points, axes)."""
        if self.scaling is None:
            return self.geometry.embed(coordinates)
        scaled = self.scaling.apply(coordinates)
        if isinstance(self.geometry, Cosine) and not scaled.any(axis=1).all():
            raise UserError(
                "a point lies exactly at the mean, so that --standardize leaves it no cosine "
                "distance; drop that point, or use another --metric"
            )
        return self.geometry.embed(scaled)


def _deviations(points: Array, mean: Array, unit: Array) -> Array:
    """(points - mean) / unit, also where the difference alone is past the largest float."""
    with suppress(FloatingPointError), np.errstate(over="raise"):
        deviations = points - mean
        deviations /= unit
        return deviations
    with np.errstate(over="ignore"):
        deviations = (points - mean) / unit
        by_halves = (points / 2 - mean / 2) / unit * 2
    return np.where(np.isfinite(deviations), deviations, by_halves.clip(-LARGEST, LARGEST))


def _on_all_ranks(team: Team, owned: Array) -> Array:
    """Give all ranks the totals of the one cluster, which only its owner has. Collective."""
    return team.allreduce(owned.sum(axis=0))
