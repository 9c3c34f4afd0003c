"""Where each cluster lies, and how wide it is: its box, its centre and its radius.

On a periodic axis or the longitude, a cluster's box is the circle less the widest gap between its
points. If that gap lies between the least and the greatest coordinate, the box crosses the wrap and
has `lower` above `upper`. The cluster is *unwrapped* by adding the period to the coordinates below
`lower`. With the period 100:

    points      1, 3, 93
    box         from 93 to 3
    unwrapped   101, 103, 93
    centre      99
"""

import numpy as np

from mpimine._clustering._wraps import SECTOR, SECTORS, sector_extremes, unwrap
from mpimine._data.points._totals import measure_distances, widen
from mpimine._data.points.aggregates import ClusterAggregator, RowNumbers
from mpimine._data.points.space import Space
from mpimine._memory.columns import LongColumn, mapped, pieces
from mpimine._mpi.shuffle import Route
from mpimine._native.keys import DistinctRows
from mpimine._neighbors.metrics import Cosine, Geometry, Haversine
from mpimine._utils.arrays import Array, spans

BLOCK_VALUES = 1 << 17  # that are worked on at once, and stay in cache


def boxes_and_centres(
    geometry: Geometry,
    aggregator: ClusterAggregator,
    coordinates: LongColumn,
    averaged: LongColumn,
    weights: LongColumn | None,
) -> dict[str, Array]:
    """`centre`, `lower` and `upper`, and with weights `weighted_centre`. Collective.

    Each has the shape (owned clusters, dimensions). `averaged` is `geometry.averaged(coordinates)`.
    """
    lower, means, upper = aggregator.spread(coordinates)
    known = means if averaged is coordinates else None
    found = _centres(geometry, aggregator, averaged, weights, known)
    if periods := geometry.periods():
        axes, lengths = np.array(list(periods)), np.array(list(periods.values()))
        # In a cluster of up to half the period, the gap outside is the widest.
        wide = np.flatnonzero((upper[:, axes] - lower[:, axes] > lengths / 2).any(axis=1))
        starts = aggregator.team.offsets(len(wide))
        if starts[-1]:
            of_wide, (coordinates, weights) = aggregator.narrowed(
                wide, starts, coordinates, weights
            )
            at = np.ix_(wide, axes)
            wraps = Wraps(of_wide, axes, lengths, lower[at], upper[at])
            lower[at], upper[at] = wraps.boxes(coordinates)
            if len(geometry.wrapped_axes):  # on the globe, a centre needs no unwrapping
                unwrapped = wraps.unwrapped(coordinates, lower[at])
                for name, centres in _centres(geometry, of_wide, unwrapped, weights).items():
                    found[name][wide] = centres
    return found | {"lower": lower, "upper": upper}


def _centres(
    geometry: Geometry,
    aggregator: ClusterAggregator,
    averaged: LongColumn,
    weights: LongColumn | None,
    means: Array | None = None,
) -> dict[str, Array]:
    found = {"centre": geometry.centres(aggregator.mean(averaged) if means is None else means)}
    if weights is not None:
        found["weighted_centre"] = geometry.centres(aggregator.mean(averaged, weights))
    return found


class Wraps:
    """Clusters that may cross the wrap of an axis. All is collective.

    `axes` are those that wrap, and `periods` their lengths. `least` and `greatest` are the
    clusters' plain extremes, as (owned clusters, axes).
    """

    def __init__(
        self,
        aggregator: ClusterAggregator,
        axes: Array,
        periods: Array,
        least: Array,
        greatest: Array,
    ) -> None:
        self._aggregator, self._axes, self._periods = aggregator, axes, periods
        self._least, self._greatest = least, greatest
        self._may_wrap = greatest - least > periods / 2
        # Coordinates keep their own convention, such as -180 to 180, unless they span several laps.
        has_laps = greatest - least > periods
        origins = np.where(self._may_wrap, np.where(has_laps, 0, least), np.nan)
        by_slot = aggregator.by_slot(np.stack([origins, has_laps], axis=2), np.nan)
        self._origins = by_slot[..., 0].copy()
        self._has_laps = (by_slot[..., 1] == 1).astype(np.uint8, order="C")

    def boxes(self, points: LongColumn) -> tuple[Array, Array]:
        """The bounds that take the place of `least` and `greatest`.

        Only each sector's extremes travel, so a gap narrower than a sector may go unseen.
        """
        aggregator, axes = self._aggregator, len(self._axes)
        own = self._own_sectors(points)
        route = Route(aggregator.team, aggregator.owners(own["key"] // (axes * SECTORS)))
        sectors = _joined_by_key([route.send(own)])
        sectors = sectors[np.argsort(sectors["key"])]
        circles = sectors["key"] // SECTORS
        lower, upper = self._least.copy(), self._greatest.copy()
        lower[self._may_wrap], upper[self._may_wrap] = _around_widest_gap(
            circles, sectors["low"], sectors["high"], self._periods[circles % axes]
        )
        return lower, upper

    def _own_sectors(self, points: LongColumn) -> Array:
        """Each `SECTOR` that this rank's points occupy, once."""
        wraps = self._axes, self._periods, self._origins, self._has_laps
        sectors = np.empty(0, SECTOR)
        for slots, labels, some in pieces(self._aggregator.slots, self._aggregator.labels, points):
            found = [
                _joined_by_key([sector_extremes(slots[span], labels[span], some[span], *wraps)])
                for span in spans(0, len(slots), BLOCK_VALUES)
            ]
            sectors = _joined_by_key([sectors, *found])
        return sectors

    def unwrapped(self, points: LongColumn, lower: Array) -> LongColumn:
        """The points, each moved by whole periods to lie from its cluster's `lower` upwards."""
        bounds = self._aggregator.by_slot(lower, -np.inf)

        def moved(slots: Array, some: Array) -> Array:
            return unwrap(slots, some, self._axes, self._periods, bounds, self._has_laps)

        return mapped(moved, self._aggregator.slots, points)


def _joined_by_key(parts: list[Array]) -> Array:
    """From arrays of `SECTOR`s, one for each distinct key, with the extremes of all."""
    sectors, keys = np.concatenate(parts), DistinctRows(np.int64)
    slots = keys.add(sectors["key"]).astype(np.int64)
    least = np.full((len(keys), 1), np.inf)
    greatest = -least
    widen(slots, sectors["low"][:, None], sectors["high"][:, None], least, greatest)
    joined = np.empty(len(keys), SECTOR)
    joined["key"], joined["low"], joined["high"] = keys.rows(), least[:, 0], greatest[:, 0]
    return joined


def _around_widest_gap(
    circles: Array, lows: Array, highs: Array, periods: Array
) -> tuple[Array, Array]:
    """Two bounds for each circle, a cluster on one axis, from its occupied sectors in order."""
    firsts = np.flatnonzero(np.diff(circles, prepend=-1))
    lasts = np.flatnonzero(np.diff(circles, append=-1))
    before = np.arange(len(circles)) - 1  # the sector before each, round the circle
    before[firsts] = lasts
    gaps = lows - highs[before]
    gaps[firsts] += periods[firsts]
    gaps[gaps < periods / SECTORS] = 0  # a cluster that fills the circle gets a plain box
    widest = np.lexsort((-gaps, circles))[firsts]
    return lows[widest] + 0, highs[before[widest]] + 0


def radii_and_representatives(
    space: Space,
    aggregator: ClusterAggregator,
    averaged: LongColumn,
    rows: RowNumbers,
    centres: Array,
) -> tuple[Array, Array]:
    """Each owned cluster's root mean square distance from its centre, and its nearest row.

    The distance is the one that the job clusters by. `averaged` is `Geometry.averaged` of the
    coordinates. Collective.
    """
    geometry, scaling = space.geometry, space.scaling
    periods = np.where(geometry.lengths > 0, geometry.lengths, np.inf)
    is_plain = type(geometry) is Geometry and scaling is None  # the kernel itself wraps

    def embedded(some: Array) -> Array:
        if is_plain:
            return np.ascontiguousarray(some)
        return np.ascontiguousarray(geometry.embed(scaling.apply(some) if scaling else some))

    by_slot = aggregator.by_slot(embedded(centres), 0)

    def distances_in(slots: Array, some: Array) -> Array:
        found = np.empty(len(slots))
        for span in spans(0, len(slots), BLOCK_VALUES // some.shape[1] + 1):
            block = some[span] if isinstance(geometry, Haversine) else embedded(some[span])
            lengths = periods if len(geometry.wrapped_axes) else None
            measure_distances(slots[span], block, by_slot, geometry.norm, lengths, found[span])
            found[span] = geometry.distances(found[span])
        if isinstance(geometry, Cosine):
            found[np.isnan(found)] = 1  # from a centre of 0, which has no direction
        return found

    distances = mapped(distances_in, aggregator.slots, averaged)
    representatives, farthest = aggregator.nearest(distances, rows)
    return aggregator.root_mean_square(distances, farthest), representatives
