"""The loops of `shapes.Wraps`, over the points of clusters that may cross the wrap of an axis.

`axes` are the columns of `points` that wrap, and `periods` their lengths. The tables have a column
for each of those, and a row for each slot: point i belongs to row `slots[i]`, or to none if that
is negative. A coordinate is first taken modulo its period where `has_laps` says so.
"""

from libc.math cimport fmod, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from mpimine._native._buffer cimport Buffer

import numpy as np

cdef enum:
    SECTOR_COUNT = 1024
    RECENT = 4 * SECTOR_COUNT

SECTORS = SECTOR_COUNT  # of a period
SECTOR = np.dtype([("key", "i8"), ("low", "f8"), ("high", "f8")])

ctypedef fused real:
    float
    double

ctypedef fused label_t:
    int32_t
    int64_t


cdef struct Sector:  # as `SECTOR`
    int64_t key
    double low, high


cdef inline double in_first_lap(double value, double period) noexcept:
    value = fmod(value, period)
    return value + period if value < 0 else value


def sector_extremes(const int64_t[::1] slots, const label_t[::1] labels, const real[:, :] points,
                    const int64_t[::1] axes, const double[::1] periods,
                    const double[:, ::1] origins, const uint8_t[:, ::1] has_laps):
    """The least and greatest coordinate in each occupied `SECTOR`. One may be listed many times.

    A sector's key is (label * len(axes) + the axis's place) * SECTORS + its number, which counts
    from the cluster's origin on that axis. Where the origin is NaN, there are no sectors.
    """
    # Each key has one place among the recent sectors, and pushes out the one that was there.
    recent_array = np.full(RECENT, -1, SECTOR)
    cdef Sector[::1] recent = recent_array
    cdef Buffer pushed_out = Buffer()
    cdef Py_ssize_t row, place, count = 0, width = len(axes)
    cdef Sector* sector
    cdef double value, number
    cdef int64_t key
    for row in range(len(slots)):
        for place in range(width if slots[row] >= 0 else 0):
            if isnan(origins[slots[row], place]):
                continue
            value = points[row, axes[place]]
            if has_laps[slots[row], place]:
                value = in_first_lap(value, periods[place])
            number = (value - origins[slots[row], place]) / periods[place] * SECTOR_COUNT
            key = (labels[row] * width + place) * SECTOR_COUNT
            key += <int64_t>min(number, SECTOR_COUNT - 1)
            sector = &recent[key % RECENT]
            if sector.key == key:
                sector.low, sector.high = min(sector.low, value), max(sector.high, value)
                continue
            if sector.key >= 0:
                pushed_out.reserve((count + 1) * sizeof(Sector))
                (<Sector*>pushed_out.data)[count] = sector[0]
                count += 1
            sector[0] = Sector(key, value, value)
    return np.append(pushed_out.array(SECTOR, count), recent_array[recent_array["key"] >= 0])


def unwrap(const int64_t[::1] slots, const real[:, :] points, const int64_t[::1] axes,
           const double[::1] periods, const double[:, ::1] lower, const uint8_t[:, ::1] has_laps):
    """The points as float64, with a period added to each coordinate that is below `lower`."""
    cdef double[:, ::1] moved = np.array(points, float, order="C")
    cdef Py_ssize_t row, place
    cdef double value
    for row in range(len(slots)):
        for place in range(len(axes) if slots[row] >= 0 else 0):
            value = moved[row, axes[place]]
            if has_laps[slots[row], place]:
                value = in_first_lap(value, periods[place])
            moved[row, axes[place]] = value + periods[place] * (value < lower[slots[row], place])
    return np.asarray(moved)
