"""Exact searches among one rank's points, guided by float32 dot products.

A *rough* point is a float32 copy, less the origin and times a scale. Half the rough total of x and
y is |x|^2 / 2 + |y|^2 / 2 - x.y. With each point's *half* shrunk by a margin, that is never above
half the scaled true total. Products only rule pairs out; the float64 pair test gives every answer.

A *tile* is (queries, columns): the products of some queries with the points from `first` on.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from mpimine.hdbscan.kernels.edges cimport Answer

import numpy as np


cdef extern from "screen.h":
    int screen(const float* products, const float* halves, float bar, int count, int32_t* passed)

cdef extern from "rough.h":
    float bound_edges(float* products, int count, float half, int32_t label, const float* halves,
                      const float* half_cores, const int32_t* labels)

cdef enum:
    ABREAST = 4  # pair tests at once, so that no addition waits for the last

cdef double MOST_ROUGH = 2.0**40  # cutting a far query's coordinates only brings it nearer
cdef double UNDERFLOW = 2.0**-100  # more than float32's underflow can lose


@cython.final
cdef class Rough:
    """(n, dimensions) points, `exact` and `rough`, with their (n,) `halves`."""

    cdef const double[:, ::1] exact
    cdef const float[::1] half_at
    cdef double unit  # half a rough total, over the true one
    cdef readonly object rough, halves

    def __init__(self, exact, const double[::1] origin, double scale):
        self.exact, self.unit = exact, scale * scale / 2
        self.rough = np.empty(exact.shape, np.float32)
        cdef float[:, ::1] rough = self.rough
        cdef double value
        cdef Py_ssize_t i, axis
        for i in range(len(rough)):
            for axis in range(len(origin)):
                value = (self.exact[i, axis] - origin[axis]) * scale
                rough[i, axis] = <float>min(max(value, -MOST_ROUGH), MOST_ROUGH)
        squares = np.einsum("ij,ij->i", self.rough, self.rough, dtype=float)
        halves = squares * (1 - margin_for(len(origin))) / 2 - UNDERFLOW
        self.halves = self.half_at = halves.astype(np.float32)

    def __len__(self):
        return len(self.exact)

    def offer(self, const float[:, ::1] tile, Py_ssize_t first, Rough queries,
              const int64_t[::1] tags, double[:, ::1] totals, int64_t[:, ::1] names):
        """Offer the tile's points, named by their `tags`, to each query's heap of the nearest.

        The heaps are (queries, k), the greatest first. Of equal totals, the lower name stays.
        """
        cdef int32_t[::1] passed = np.empty(tile.shape[1] + ABREAST, np.int32)
        cdef double exact[ABREAST]
        cdef Py_ssize_t i, j, step, passing, start, width
        for i in range(len(tile)):
            start, width = 0, 2 * totals.shape[1] if totals[i, 0] == INFINITY else tile.shape[1]
            while start < tile.shape[1] and totals[i, 0] > 0:  # wider as the bound falls
                width = min(width, tile.shape[1] - start)
                passing = screen(&tile[i, start], &self.half_at[first + start],
                                 queries.half_at[i] - totals[i, 0] * self.unit, width, &passed[0])
                for step in range(0, passing, ABREAST):
                    self.test(&queries.exact[i, 0], first + start, &passed[step], passing - step,
                              exact)
                    for j in range(min(ABREAST, passing - step)):
                        sift(&totals[i, 0], &names[i, 0], totals.shape[1], exact[j],
                             tags[first + start + passed[step + j]])
                start, width = start + width, start + width

    def answer(self, float[:, ::1] tile, Py_ssize_t first, Rough queries,
               const double[::1] query_cores, const int32_t[::1] query_labels,
               const double[::1] cores, const float[::1] half_cores, const int32_t[::1] labels,
               double[::1] lowest, Answer[::1] answers):
        """Lower each query's `ANSWER`, and `lowest`, by the tile's points. It spoils the tile."""
        cdef double exact[ABREAST]
        cdef double floor, height
        cdef double* bound
        cdef float least
        cdef int32_t j, best
        cdef Py_ssize_t i
        for i in range(len(tile)):
            least = bound_edges(&tile[i, 0], tile.shape[1], queries.half_at[i], query_labels[i],
                                &self.half_at[first], &half_cores[first], &labels[first])
            floor, bound = max(least / self.unit, query_cores[i]), &lowest[query_labels[i]]
            answers[i].floor = min(answers[i].floor, floor)
            if floor >= bound[0]:
                continue
            best = 0
            while tile[i, best] != least:
                best += 1
            for j in range(best, best + tile.shape[1]):  # the likeliest first, and then round
                j = j if j < tile.shape[1] else j - tile.shape[1]
                if tile[i, j] < bound[0] * self.unit and floor < bound[0]:
                    self.test(&queries.exact[i, 0], first, &j, 1, exact)
                    height = max(exact[0], query_cores[i], cores[first + j])
                    if height < bound[0]:
                        bound[0] = answers[i].height = height
                        answers[i].partner, answers[i].label = first + j, labels[first + j]

    cdef inline void test(self, const double* query, Py_ssize_t first, const int32_t* columns,
                          Py_ssize_t count, double* totals) noexcept:
        # The Euclidean pair test of distance.h, with up to ABREAST points.
        cdef const double* points[ABREAST]
        cdef double[ABREAST] sums = [0, 0, 0, 0]
        cdef double step
        cdef Py_ssize_t axis, j
        for j in range(ABREAST):
            points[j] = &self.exact[first + columns[min(j, count - 1)], 0]
        for axis in range(self.exact.shape[1]):
            for j in range(ABREAST):
                step = query[axis] - points[j][axis]
                sums[j] += step * step
        for j in range(ABREAST):
            totals[j] = sums[j]


def margin_for(dimensions):
    """The most that a rough total is off, over the sum of its two points' squared lengths."""
    return (dimensions + 16) * 2.0**-23


cdef inline bint is_before(double total, int64_t name, double other, int64_t other_name) noexcept:
    return total < other or (total == other and name < other_name)


cdef inline void sift(double* totals, int64_t* names, Py_ssize_t size, double total,
                      int64_t name) noexcept:
    cdef Py_ssize_t hole = 0, child = 1
    if not is_before(total, name, totals[0], names[0]):
        return
    while child < size:
        if child + 1 < size:
            child += is_before(totals[child], names[child], totals[child + 1], names[child + 1])
        if not is_before(total, name, totals[child], names[child]):
            break
        totals[hole], names[hole] = totals[child], names[child]
        hole, child = child, 2 * child + 1
    totals[hole], names[hole] = total, name


def merge_heaps(double[:, ::1] totals, int64_t[:, ::1] names, const double[:, ::1] more_totals,
                const int64_t[:, ::1] more_names):
    """Offer row i of the others, which has any whole number of heaps' rows, to heap i % heaps."""
    cdef Py_ssize_t i, j, heap, k = totals.shape[1]
    for i in range(len(more_totals)):
        heap = i % len(totals)
        for j in range(k):
            sift(&totals[heap, 0], &names[heap, 0], k, more_totals[i, j], more_names[i, j])
