"""The float32 screen: a matrix product rules out most pairs, and float64 decides the rest.

The squared distance of x and y is |x|^2 + |y|^2 - 2 x.y, so one matrix product estimates it for
many pairs. From float32 copies of the points, the estimate is off by less than

    margin * (|x|^2 + |y|^2) + UNDERFLOW

as docs/dbscan-method.md proves under "The margin". Each point's share of that error is taken off
its half square in advance. So `halves[x] + halves[y] - x.y` is never above half the true squared
distance, and a pair for which that is too large needs no further look.
"""

from libc.math cimport INFINITY, nextafterf
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef double MOST_COORDINATE = 2.0**40  # clipping prevents overflow, and moves no two points apart
cdef double UNDERFLOW = 2.0**-98  # more than float32's underflow can lose


def margin_for(dimensions):
    """The most that an estimate is off, over the sum of its two points' squared lengths."""
    return (dimensions + 8) * 2.0**-23


cdef class Float32Points:
    """Float32 copies of the n given `rows` of some `exact` packed points.

        values   (n, len(origin))  float32: the first axes, less the `origin`, times the `scale`
        squares  (n,)              float64: the squared length of each row of `values`
        halves   (n,)              float32: half of that, less the point's share of the error

    The `scale` is a power of two. Points that are compared must have the same origin and scale.
    """

    def __init__(self, exact, rows, const double[::1] origin, double scale):
        self.exact, self.rows, self.unit = exact, rows, scale * scale / 2
        self.margin, self.underflow = margin_for(len(origin)), UNDERFLOW
        self.values = np.empty((len(rows), len(origin)), np.float32)
        self.squares = self.square_at = np.empty(len(rows))
        self.halves = self.half_at = np.empty(len(rows), np.float32)
        cdef float[:, ::1] values = self.values
        cdef double[::1] squares = self.squares
        cdef float[::1] halves = self.halves
        cdef const double* point
        cdef float value, most = MOST_COORDINATE
        cdef Py_ssize_t i, axis
        for i in range(len(self.rows)):
            point = exact_point(self, i)
            for axis in range(len(origin)):
                value = <float>((point[axis] - origin[axis]) * scale)
                values[i, axis] = min(max(value, -most), most)
            squares[i] = sum_of_squares(&values[i, 0], len(origin))
            halves[i] = (squares[i] - error_of(self, squares[i])) / 2

    def __len__(self):
        return len(self.rows)


cdef inline double sum_of_squares(const float* values, Py_ssize_t count) noexcept:
    cdef double[4] sums = [0, 0, 0, 0]  # four, so that no addition waits for the last
    cdef Py_ssize_t i, lane, whole_steps = count // 4
    for i in range(whole_steps):
        for lane in range(4):
            sums[lane] += <double>values[4 * i + lane] * values[4 * i + lane]
    for i in range(4 * whole_steps, count):
        sums[0] += <double>values[i] * values[i]
    return sums[0] + sums[1] + sums[2] + sums[3]


def offer_nearest(const float[:, ::1] products, Float32Points queries, const int64_t[::1] rows,
                  Float32Points points, Py_ssize_t first, const int64_t[::1] tags,
                  double[:, ::1] rdists, int64_t[:, ::1] names):
    """Offer some points, named by their `tags`, to the heaps of some queries' k nearest.

    `products` is (rows, columns), for those `rows` of the queries and the points from `first` on.
    The heaps `rdists` and `names` are (queries, k), the farthest first. Of equally near points, the
    lower name stays.
    """
    cdef Py_ssize_t columns = products.shape[1], k = rdists.shape[1]
    cdef int32_t[::1] passed = np.empty(columns + ABREAST, np.int32)
    cdef double exact[ABREAST]
    cdef Py_ssize_t row, i, j, step, passing, start, width
    for row in range(len(rows)):
        i = rows[row]
        start, width = 0, 2 * k if rdists[i, 0] == INFINITY else columns
        while start < columns and rdists[i, 0] > 0:  # wider as the bound falls
            width = min(width, columns - start)
            passing = screen(&products[row, start], &points.half_at[first + start],
                             bar_for(queries, i, rdists[i, 0]), width, &passed[0])
            for step in range(0, passing, ABREAST):
                exact_rdists(points, exact_point(queries, i), first + start, &passed[step],
                             passing - step, exact)
                for j in range(min(ABREAST, passing - step)):
                    sift(&rdists[i, 0], &names[i, 0], k, exact[j],
                         tags[first + start + passed[step + j]])
            start, width = start + width, start + width


def offer_queries(const float[:, ::1] products, Float32Points queries, const int64_t[::1] rows,
                  Float32Points points, Py_ssize_t first, const int64_t[::1] query_tags,
                  double[:, ::1] rdists, int64_t[:, ::1] names):
    """The reverse of `offer_nearest`: offer the queries to the heaps of the points."""
    cdef Py_ssize_t columns = products.shape[1], k = rdists.shape[1]
    cdef int32_t[::1] passed = np.empty(columns + ABREAST, np.int32)
    cdef float[::1] bars = np.empty(columns, np.float32)
    cdef double exact[ABREAST]
    cdef Py_ssize_t row, i, j, step, passing, point
    for j in range(columns):
        bars[j] = column_bar(points, first + j, rdists[first + j, 0])
    for row in range(len(rows)):
        i = rows[row]
        passing = screen(&products[row, 0], &bars[0], queries.half_at[i], columns, &passed[0])
        for step in range(0, passing, ABREAST):
            exact_rdists(points, exact_point(queries, i), first, &passed[step], passing - step,
                         exact)
            for j in range(min(ABREAST, passing - step)):
                point = first + passed[step + j]
                sift(&rdists[point, 0], &names[point, 0], k, exact[j], query_tags[i])
                bars[point - first] = column_bar(points, point, rdists[point, 0])


cdef inline float column_bar(Float32Points points, Py_ssize_t i, double rdist) noexcept:
    # This bar is subtracted before the comparison, so it is rounded down. Nothing is nearer than 0.
    return nextafterf(bar_for(points, i, rdist), -INFINITY) if rdist > 0 else INFINITY


cdef inline bint is_before(double rdist, int64_t name, double other, int64_t other_name) noexcept:
    return rdist < other or (rdist == other and name < other_name)


cdef inline void sift(double* rdists, int64_t* names, Py_ssize_t size, double rdist,
                      int64_t name) noexcept:
    cdef Py_ssize_t hole = 0, child = 1
    if not is_before(rdist, name, rdists[0], names[0]):
        return
    while child < size:
        if child + 1 < size:
            child += is_before(rdists[child], names[child], rdists[child + 1], names[child + 1])
        if not is_before(rdist, name, rdists[child], names[child]):
            break
        rdists[hole], names[hole] = rdists[child], names[child]
        hole, child = child, 2 * child + 1
    rdists[hole], names[hole] = rdist, name


def merge_heaps(double[:, ::1] rdists, int64_t[:, ::1] names, const int64_t[:] rows,
                const double[:] more_rdists, const int64_t[:] more_names):
    """Offer single points to the (queries, k) heaps `rdists` and `names`, each to one row."""
    cdef Py_ssize_t i
    for i in range(len(rows)):
        sift(&rdists[rows[i], 0], &names[rows[i], 0], rdists.shape[1], more_rdists[i],
             more_names[i])
