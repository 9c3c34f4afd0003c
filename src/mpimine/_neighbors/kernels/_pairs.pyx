"""Find neighbours from float32 dot products, exactly.

The squared distance of x and y is |x|^2 + |y|^2 - 2 x.y. Taken from rough, float32 copies of the
points, that is off by less than a margin, as docs/dbscan-method.md proves. A pair that lies further
than the margin from a ball's limit is decided by it. Any other gets the float64 pair test.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, llabs, malloc

from mpimine._native._buffer cimport Buffer
from mpimine._neighbors.kernels._screen cimport Float32Points, bar_for, error_of, exact_point, screen
from mpimine._neighbors.kernels.distance cimport Space, fill_space, pair_total, whole

import numpy as np

# Two neighbours by their places, and the first of the growing balls that holds them.
PAIR = np.dtype([("first", "i4"), ("second", "i4"), ("ball", "i4")])


@cython.final
cdef class Batch(Float32Points):
    """Float32 points with their `places`: (n,) int32, which no two points of any ranks share."""

    cdef const int32_t[::1] place_at
    cdef readonly object places

    def __init__(self, exact, rows, places, origin, scale):
        Float32Points.__init__(self, exact, rows, origin, scale)
        self.places = self.place_at = places


@cython.final
cdef class PairFinder:
    """For some growing `balls`, and the rough points that `cells` makes."""

    cdef Space* spaces
    cdef double[::1] limits  # on the float32 points' scale
    cdef bint has_all_axes  # if not, products can only rule pairs out
    cdef object balls

    def __init__(self, balls, cells):
        self.balls = balls
        self.has_all_axes = len(cells.origin) == balls[0].dimensions
        self.limits = np.array([ball.limit for ball in balls]) * cells.scale * cells.scale
        self.spaces = <Space*>malloc(len(balls) * sizeof(Space))
        if self.spaces == NULL:
            raise MemoryError
        for index, ball in enumerate(balls):
            fill_space(self.spaces + <int>index, ball)

    def __dealloc__(self):
        free(self.spaces)

    def pairs(self, const float[:, ::1] products, Batch first, const int64_t[::1] first_rows,
              Batch second, const int64_t[::1] second_rows):
        """The `PAIR`s among these rows of two batches, whose second has the lower place.

        `products` is (len(first_rows), len(second_rows)).
        """
        cdef Py_ssize_t columns = len(second_rows), count = 0, i, j, a, b
        cdef float[::1] halves = np.empty(columns, np.float32)
        cdef int32_t[::1] passed = np.empty(columns, np.int32)
        cdef double widest = self.spaces[len(self.limits) - 1].limit
        cdef Buffer found = Buffer()
        cdef int passing, ball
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
                if second.place_at[b] >= first.place_at[a]:
                    continue
                ball = self.first_ball(first, a, second, b, products[i, passed[j]])
                if ball < len(self.limits):
                    (<Pair*>found.data)[count] = Pair(first.place_at[a], second.place_at[b], ball)
                    count += 1
        return found.array(PAIR, count)

    cdef inline int first_ball(self, Batch first, Py_ssize_t a, Batch second, Py_ssize_t b,
                               double product) noexcept:
        # The first ball that holds the two points, or else the number of balls.
        cdef const double* x = exact_point(first, a)
        cdef const double* y = exact_point(second, b)
        cdef double squares = first.square_at[a] + second.square_at[b]
        cdef double estimate = squares - 2 * product, error = error_of(first, squares)
        cdef int ball, gate, column = self.spaces.rule.dimensions
        for gate in range(self.spaces.gates):
            if llabs(whole(x[column + gate]) - whole(y[column + gate])) > (
                    self.spaces.gate_limits[gate]):
                return len(self.limits)
        for ball in range(len(self.limits)):
            if self.has_all_axes and estimate + error < self.limits[ball]:
                return ball
            if estimate - error <= self.limits[ball]:
                if pair_total(self.spaces + ball, x, y, 1) <= self.spaces[ball].limit:
                    return ball
        return len(self.limits)
