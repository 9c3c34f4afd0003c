"""Find the pairs of neighbours in a float32 matrix product, exactly.

The screen of _screen.pyx rules out most pairs. Any other pair's estimated squared distance is
compared with each eps. If it differs by more than its possible error, the estimate decides.
Otherwise the float64 pair test does.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, llabs, malloc

from mpimine._native._buffer cimport Buffer
from mpimine._neighbors.kernels._screen cimport (
    Float32Points, bar_for, error_of, exact_point, screen
)
from mpimine._neighbors.kernels.distance cimport Space, fill_space, reduced_distance, whole

import numpy as np

# Two neighbours by their sorted indices, and the first of the growing radius tests that holds them.
PAIR = np.dtype([("first", "i4"), ("second", "i4"), ("radius_test", "i4")])


@cython.final
cdef class GemmBatch(Float32Points):
    """Float32 points with their `sorted_indices`, (n,) int32, which are unique on all ranks."""

    cdef const int32_t[::1] sorted_index_at
    cdef readonly object sorted_indices

    def __init__(self, exact, rows, sorted_indices, origin, scale):
        Float32Points.__init__(self, exact, rows, origin, scale)
        self.sorted_indices = self.sorted_index_at = sorted_indices


@cython.final
cdef class PairFinder:
    """For some `radius_tests` of ascending radius, and the float32 points that `cells` makes."""

    cdef Space* spaces
    cdef double[::1] limits  # on the float32 points' scale
    cdef bint has_all_axes  # if not, products can only rule pairs out
    cdef object radius_tests

    def __init__(self, radius_tests, cells):
        self.radius_tests = radius_tests
        self.has_all_axes = len(cells.origin) == radius_tests[0].dimensions
        self.limits = np.array([test.limit for test in radius_tests]) * cells.scale * cells.scale
        self.spaces = <Space*>malloc(len(radius_tests) * sizeof(Space))
        if self.spaces == NULL:
            raise MemoryError
        for index, radius_test in enumerate(radius_tests):
            fill_space(self.spaces + <int>index, radius_test)

    def __dealloc__(self):
        free(self.spaces)

    def pairs(self, const float[:, ::1] products, GemmBatch first, const int64_t[::1] first_rows,
              GemmBatch second, const int64_t[::1] second_rows):
        """The `PAIR`s among the given rows of two batches.

        `products` is (len(first_rows), len(second_rows)). A pair is listed only if its second point
        has the lower sorted index, so that no pair is listed twice.
        """
        cdef Py_ssize_t columns = len(second_rows), count = 0, i, j, a, b
        cdef float[::1] halves = np.empty(columns, np.float32)
        cdef int32_t[::1] passed = np.empty(columns, np.int32)
        cdef double widest = self.spaces[len(self.limits) - 1].limit
        cdef Buffer found = Buffer()
        cdef int passing, radius_test
        for j in range(columns):
            halves[j] = second.half_at[second_rows[j]]
        for i in range(len(first_rows)):
            a = first_rows[i]
            passing = screen(&products[i, 0], &halves[0], bar_for(first, a, widest), columns,
                             &passed[0])
            if passing:
                found.reserve((count + passing) * sizeof(Pair))
            for j in range(passing):
                b = second_rows[passed[j]]
                if second.sorted_index_at[b] >= first.sorted_index_at[a]:
                    continue
                radius_test = self.first_radius_test(first, a, second, b, products[i, passed[j]])
                if radius_test < len(self.limits):
                    (<Pair*>found.data)[count] = Pair(first.sorted_index_at[a],
                                                      second.sorted_index_at[b], radius_test)
                    count += 1
        return found.array(PAIR, count)

    cdef inline int first_radius_test(self, GemmBatch first, Py_ssize_t a, GemmBatch second,
                                      Py_ssize_t b, double product) noexcept:
        # The first radius test that holds the two points, or else the number of radius tests.
        cdef const double* x = exact_point(first, a)
        cdef const double* y = exact_point(second, b)
        cdef double squares = first.square_at[a] + second.square_at[b]
        cdef double estimate = squares - 2 * product, error = error_of(first, squares)
        cdef int radius_test, constraint, column = self.spaces.rule.dimensions
        for constraint in range(self.spaces.constraints):
            if llabs(whole(x[column + constraint]) - whole(y[column + constraint])) > (
                    self.spaces.constraint_limits[constraint]):
                return len(self.limits)
        for radius_test in range(len(self.limits)):
            if self.has_all_axes and estimate + error < self.limits[radius_test]:
                return radius_test
            if estimate - error <= self.limits[radius_test]:
                if reduced_distance(self.spaces + radius_test, x, y,
                                    1) <= self.spaces[radius_test].limit:
                    return radius_test
        return len(self.limits)
