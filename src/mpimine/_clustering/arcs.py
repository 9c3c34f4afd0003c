"""Bounding boxes on an axis that wraps: a periodic one, or the longitude.

A cluster's box there is the circle less the widest gap between its points. Where that gap lies
between its least and greatest coordinate, the box crosses the wrap, and has `lower` above `upper`.
"""

import numpy as np

from mpimine._data.points._totals import widen
from mpimine._data.points.members import Members
from mpimine._memory.columns import LongColumn, pieces
from mpimine._mpi.shuffle import Route
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array

SECTORS = 1024  # only each sector's extremes travel, so a gap narrower than one may go unseen


def wrap_boxes(
    members: Members, points: LongColumn, axis: int, period: float, lower: Array, upper: Array
) -> None:
    """Mend `lower` and `upper`, each kept cluster's extremes on the axis. Collective."""
    extents = upper - lower
    may_wrap = extents > period / 2  # or else the gap outside is the widest
    if not members.team.max(bool(may_wrap.any())):
        return
    is_chosen = members.by_place(may_wrap, False)
    # Coordinates keep their own convention, such as -180 to 180, unless they span several periods.
    has_laps = members.by_place(extents > period, False)
    origins = members.by_place(np.where(extents > period, 0, lower), 0)

    keys, lows, highs = np.empty(0, np.int64), np.empty(0), np.empty(0)
    for places, labels, some in pieces(members.places, members.labels, points):
        chosen = np.flatnonzero(is_chosen[places])
        places, values = places[chosen], some[chosen, axis].astype(float)
        values[has_laps[places]] %= period
        sectors = np.minimum((values - origins[places]) / period * SECTORS, SECTORS - 1)
        more = labels[chosen].astype(np.int64) * SECTORS + sectors.astype(np.int64)
        keys, lows, highs = _by_key(np.r_[keys, more], np.r_[lows, values], np.r_[highs, values])
    route = Route(members.team, members.keepers(keys // SECTORS))
    keys, lows, highs = _by_key(route.send(keys), route.send(lows), route.send(highs))
    order = np.argsort(keys)
    lower[may_wrap], upper[may_wrap] = _around_widest_gap(
        keys[order] // SECTORS, lows[order], highs[order], period
    )


def _by_key(keys: Array, lows: Array, highs: Array) -> tuple[Array, Array, Array]:
    """The distinct keys, with the least of each one's `lows` and the greatest of its `highs`."""
    distinct = DistinctRows(np.int64)
    places = distinct.add(keys).astype(np.int64)
    least = np.full((len(distinct), 1), np.inf)
    greatest = -least
    widen(places, lows[:, None], highs[:, None], least, greatest)
    return distinct.rows(), least[:, 0], greatest[:, 0]


def _around_widest_gap(
    clusters: Array, lows: Array, highs: Array, period: float
) -> tuple[Array, Array]:
    """Each cluster's two bounds, from its occupied sectors in ascending order."""
    firsts = np.flatnonzero(np.diff(clusters, prepend=-1))
    lasts = np.flatnonzero(np.diff(clusters, append=-1))
    before = np.arange(len(clusters)) - 1  # the sector before each, round the circle
    before[firsts] = lasts
    gaps = lows - highs[before]
    gaps[firsts] += period
    gaps[gaps < period / SECTORS] = 0  # a cluster that fills the circle gets a plain box
    widest = np.lexsort((-gaps, clusters))[firsts]
    return lows[widest] + 0, highs[before[widest]] + 0
