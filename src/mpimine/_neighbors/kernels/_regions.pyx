"""Find each point's region in a tree of cuts, and bring rows into the regions' order and back.

Each takes one pass through the rows in their given order, which is far quicker than picking out
one region after another.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from mpimine._native.bits cimport prefetch

import numpy as np

cdef enum:
    LANES = 8
    LOOK_AHEAD = 128  # bytes, to prefetch: the processor can't follow so many regions by itself

ctypedef fused real:
    float
    double

ctypedef fused region_t:
    uint8_t
    uint16_t
    uint32_t

ctypedef fused index_t:
    uint32_t
    int64_t


cdef struct Cut:  # as `cuts.CUT`
    double value, tie_value
    int64_t tie_global_index
    int32_t column, tie_column


cdef inline void descend(const real* points, int count, Py_ssize_t width,
                         int64_t first_global_index, const Cut* cuts, int levels,
                         size_t* places) noexcept:
    # Take some points down to their leaves side by side, so that no step waits for the last.
    cdef const real* point
    cdef const Cut* cut
    cdef int _level, i
    for i in range(count):
        places[i] = 1
    for _level in range(levels):
        for i in range(count):
            point, cut = points + i * width, cuts + places[i]
            if point[cut.column] != cut.value:
                places[i] = 2 * places[i] + (point[cut.column] > cut.value)
            elif point[cut.tie_column] != cut.tie_value:
                places[i] = 2 * places[i] + (point[cut.tie_column] > cut.tie_value)
            else:
                places[i] = 2 * places[i] + (first_global_index + i >= cut.tie_global_index)


def find_regions(const real[:, ::1] points, int64_t first_global_index, const Cut[::1] cuts,
                 const region_t[::1] regions):
    """Cut c leads to 2c, or to 2c + 1 for the points above it. `regions` names the tree's leaves.

    The points' global indices count up from `first_global_index`. Returns their regions, and the
    regions' sizes.
    """
    cdef region_t[::1] found = np.empty(len(points), np.asarray(regions).dtype)
    cdef int64_t[::1] sizes = np.zeros(len(regions), np.int64)
    cdef Py_ssize_t first = 0, width = points.shape[1]
    cdef int i, count, levels = len(regions).bit_length() - 1
    cdef size_t places[LANES]
    while first < len(points):
        count = min(LANES, len(points) - first)
        if count == LANES:  # as a constant, it keeps the places in registers
            descend(&points[first, 0], LANES, width, first_global_index + first, &cuts[0], levels,
                    places)
        else:
            descend(&points[first, 0], count, width, first_global_index + first, &cuts[0], levels,
                    places)
        for i in range(count):
            found[first + i] = regions[places[i] - len(regions)]
            sizes[found[first + i]] += 1
        first += count
    return np.asarray(found), np.asarray(sizes)


cdef inline void move_rows(uint8_t* given, uint8_t* grouped, int64_t size, const region_t* regions,
                           int64_t count, int64_t* cursors, bint is_back) noexcept:
    cdef uint8_t* place
    cdef int64_t i
    for i in range(count):
        place = grouped + cursors[regions[i]] * size
        cursors[regions[i]] += 1
        prefetch(place + LOOK_AHEAD)
        if is_back:
            memcpy(given + i * size, place, size)
        else:
            memcpy(place, given + i * size, size)


cdef move(source, target, const region_t[::1] regions, starts, bint is_back):
    if not len(regions):
        return target
    cdef const uint8_t[::1] source_bytes = source.reshape(-1).view(np.uint8)
    cdef uint8_t[::1] target_bytes = target.reshape(-1).view(np.uint8)
    cdef uint8_t* given = &target_bytes[0] if is_back else <uint8_t*>&source_bytes[0]
    cdef uint8_t* grouped = <uint8_t*>&source_bytes[0] if is_back else &target_bytes[0]
    cdef int64_t[::1] cursors = starts.copy()
    cdef int64_t count = len(regions), size = len(source_bytes) // count
    if size == 4:  # each constant compiles to a loop of its own
        move_rows(given, grouped, 4, &regions[0], count, &cursors[0], is_back)
    elif size == 8:
        move_rows(given, grouped, 8, &regions[0], count, &cursors[0], is_back)
    elif size == 12:
        move_rows(given, grouped, 12, &regions[0], count, &cursors[0], is_back)
    elif size == 16:
        move_rows(given, grouped, 16, &regions[0], count, &cursors[0], is_back)
    elif size == 24:
        move_rows(given, grouped, 24, &regions[0], count, &cursors[0], is_back)
    else:
        move_rows(given, grouped, size, &regions[0], count, &cursors[0], is_back)
    return target


def group_rows(rows, const region_t[::1] regions, starts, out=None):
    """A copy in which the rows of region r follow each other from `starts[r]` on."""
    rows = np.ascontiguousarray(rows)
    return move(rows, np.empty_like(rows) if out is None else out, regions, starts, False)


def group_indices(int64_t first, const region_t[::1] regions, starts, index_t[::1] out):
    """As `group_rows`, for the numbers that count up from `first`."""
    cdef int64_t[::1] cursors = starts.copy()
    cdef Py_ssize_t i
    for i in range(len(regions)):
        out[cursors[regions[i]]] = first + i
        cursors[regions[i]] += 1


def rows_grouped_at(const int64_t[::1] places, const region_t[::1] regions, starts):
    """The number of the row that `group_rows` puts at each of these strictly ascending places."""
    cdef int64_t[::1] cursors = starts.copy(), rows = np.empty(len(places), np.int64)
    cdef int64_t[::1] coming = np.searchsorted(places, starts)  # each region's next in `places`
    cdef const int64_t[::1] wanted = np.append(places, -1)
    cdef Py_ssize_t i, region
    for i in range(len(regions) if len(places) else 0):
        region = regions[i]
        if cursors[region] == wanted[coming[region]]:
            rows[coming[region]] = i
            coming[region] += 1
        cursors[region] += 1
    return np.asarray(rows)


def ungroup_rows(rows, const region_t[::1] regions, starts):
    """The inverse of `group_rows`."""
    rows = np.ascontiguousarray(rows)
    return move(rows, np.empty_like(rows), regions, starts, True)


def widen_boxes(const double[:, ::1] points, const region_t[::1] regions, double[:, ::1] lower,
                double[:, ::1] upper):
    """Let the corners of each region's box take in its points."""
    cdef Py_ssize_t i, column
    for i in range(len(points)):
        for column in range(points.shape[1]):
            lower[regions[i], column] = min(lower[regions[i], column], points[i, column])
            upper[regions[i], column] = max(upper[regions[i], column], points[i, column])
