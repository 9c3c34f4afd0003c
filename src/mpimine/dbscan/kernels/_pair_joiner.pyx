"""DBSCAN from a stream of neighbouring pairs, for one eps. Each array has all ranks' n points.

    weights  (n,)  by sorted index; None weighs each point as 1
    found    (n,)  the weight of the neighbours that this rank has seen, up to the threshold
    forest   (n,)  disjoint sets of the core points that this rank knows to be one cluster

A pair of points that are both known to be core is joined at once, and forgotten. Any other is
*open*: it must be seen again, when all weights are known.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from mpimine._neighbors.kernels._pairs cimport Pair
from mpimine._neighbors.kernels.forest cimport find, unite

import numpy as np


@cython.final
cdef class PairJoiner:
    cdef const int64_t[::1] weights
    cdef int64_t[::1] found
    cdef int32_t[::1] forest
    cdef int64_t threshold
    cdef int radius_test

    def __init__(self, int radius_test, const int64_t[::1] weights, int64_t threshold, found,
                 forest):
        self.radius_test, self.weights, self.threshold = radius_test, weights, threshold
        self.found, self.forest = found, forest

    cdef inline int64_t weight_of(self, int32_t point) noexcept:
        return 1 if self.weights is None else self.weights[point]

    cdef inline bint is_core(self, int32_t point) noexcept:
        return self.found[point] + self.weight_of(point) >= self.threshold

    def count(self, pairs):
        """Add each pair's weights, and join it if it can be. Returns the pairs that stay open."""
        cdef const Pair[::1] given = pairs
        cdef uint8_t[::1] is_open = np.zeros(len(given), np.uint8)
        cdef int32_t a, b
        cdef Py_ssize_t i
        for i in range(len(given)):
            a, b = given[i].first, given[i].second
            if given[i].radius_test <= self.radius_test:
                self.found[a] = min(self.found[a] + self.weight_of(b), self.threshold)
                self.found[b] = min(self.found[b] + self.weight_of(a), self.threshold)
        for i in range(len(given)):
            a, b = given[i].first, given[i].second
            if given[i].radius_test > self.radius_test:
                continue
            if self.is_core(a) and self.is_core(b):
                unite(&self.forest[0], a, b)
            else:
                is_open[i] = True
        return pairs[np.flatnonzero(is_open)]

    def join(self, const Pair[::1] pairs):
        """Join the pairs of two core points."""
        cdef Py_ssize_t i
        for i in range(len(pairs)):
            if pairs[i].radius_test <= self.radius_test:
                if self.is_core(pairs[i].first) and self.is_core(pairs[i].second):
                    unite(&self.forest[0], pairs[i].first, pairs[i].second)

    def claim(self, const Pair[::1] pairs, int32_t[::1] labels):
        """Lower the label of each point that isn't core to that of its core partner."""
        cdef int32_t a, b
        cdef Py_ssize_t i
        for i in range(len(pairs)):
            a, b = pairs[i].first, pairs[i].second
            if pairs[i].radius_test <= self.radius_test and self.is_core(a) != self.is_core(b):
                if self.is_core(a):
                    a, b = b, a
                labels[a] = min(labels[a], labels[b])

    def roots(self, const int32_t[::1] sorted_indices):
        """The set of each of these points that is known to be core, and -1 for the others."""
        cdef int32_t[::1] roots = np.empty(len(sorted_indices), np.int32)
        cdef Py_ssize_t i
        for i in range(len(sorted_indices)):
            roots[i] = find(&self.forest[0],
                            sorted_indices[i]) if self.is_core(sorted_indices[i]) else -1
        return np.asarray(roots)
