"""Choose the other ranks that a point asks for its nearest neighbours, and merge their replies."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from mpimine._native._buffer cimport Buffer
from mpimine._neighbors.kernels._walk cimport keep_least
from mpimine._neighbors.kernels.distance cimport Space, box_gap, fill_space

import numpy as np

cdef enum:
    GROUP = 16  # consecutive points, whose one box rules out most other ranks for all of them


def near_boxes(radius_test, points, const double[::1] bounds, const double[:, ::1] boxes):
    """(pairs, 2): each point and box whose gap is below the point's bound. Boxes hold 2 corners."""
    cdef const double[:, ::1] own = np.hstack([points, points])
    cdef Py_ssize_t width = own.shape[1] // 2, first = 0, stop, count = 0, i, box, axis
    cdef double[::1] around = np.empty(2 * width)
    cdef double widest
    cdef Buffer found = Buffer()
    cdef int32_t* pairs
    cdef Space space
    fill_space(&space, radius_test)
    while first < len(own):
        stop, widest = min(first + GROUP, len(own)), 0
        memcpy(&around[0], &own[first, 0], 2 * width * sizeof(double))
        for i in range(first, stop):
            widest = max(widest, bounds[i])
            for axis in range(width):
                around[axis] = min(around[axis], own[i, axis])
                around[width + axis] = max(around[width + axis], own[i, axis])
        found.reserve((count + GROUP * len(boxes)) * 2 * sizeof(int32_t))
        pairs = <int32_t*>found.data
        for box in range(len(boxes)):
            if box_gap(&space, &around[0], &boxes[box, 0]) < widest:
                for i in range(first, stop):
                    pairs[2 * count], pairs[2 * count + 1] = i, box
                    count += box_gap(&space, &own[i, 0], &boxes[box, 0]) < bounds[i]
        first = stop
    return found.array(np.int32, 2 * count).reshape(-1, 2)


def merge_rdists(double[:, ::1] rdists, const int64_t[:] askers, const double[:, ::1] more):
    """Keep in `rdists`, (queries, k), each query's k least, in any order.

    Row i of `more` is another rank's reply to the query `askers[i]`.
    """
    cdef Py_ssize_t k = rdists.shape[1], i
    cdef double[::1] both = np.empty(2 * k)
    for i in range(len(askers)):
        memcpy(&both[0], &rdists[askers[i], 0], k * sizeof(double))
        memcpy(&both[k], &more[i, 0], k * sizeof(double))
        keep_least(&both[0], 2 * k, k)
        memcpy(&rdists[askers[i], 0], &both[0], k * sizeof(double))
