"""Find neighbours from float32 dot products, exactly.

The squared distance of x and y is |x|^2 + |y|^2 - 2 x.y. Taken from rough, float32 copies of the
points, that is off by less than a margin, as docs/dbscan-method.md proves. A pair that lies further
than the margin from a ball's limit is decided by it. Any other gets the float64 pair test.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, llabs, malloc

from mpimine._native._buffer cimport Buffer
from mpimine._neighbors.kernels.distance cimport Space, fill_space, pair_total, whole

import numpy as np


cdef extern from "screen.h":
    int screen(const float* products, const float* halves, float bar, int count, int32_t* passed)


# Two neighbours by their places, and the first of the growing balls that holds them.
PAIR = np.dtype([("first", "i4"), ("second", "i4"), ("ball", "i4")])


@cython.final
cdef class Batch:
    """Points that are ready for products. Row i of each array but `exact` is one point.

        exact    (any, width)      packed points, of which `rows` picks these
        rough    (n, len(origin))  float32: their first axes, less the `origin`, times the `scale`
        squares  (n,)              of the rough points' lengths, summed in float64
        places   (n,)              a number for each point that no other point has, on any rank
    """

    cdef const double[:, ::1] exact
    cdef const int64_t[::1] rows
    cdef const int32_t[::1] place_at
    cdef const double[::1] square_at
    cdef readonly object rough, squares, places

    def __init__(self, exact, rows, places, const double[::1] origin, double scale):
        self.exact, self.rows = exact, rows
        self.places = self.place_at = places
        self.rough = np.empty((len(rows), len(origin)), np.float32)
        self.squares = self.square_at = np.empty(len(rows))
        cdef float[:, ::1] rough = self.rough
        cdef double[::1] squares = self.squares
        cdef const double* point
        cdef Py_ssize_t i, axis
        for i in range(len(self.rows)):
            point = &self.exact[self.rows[i], 0]
            for axis in range(len(origin)):
                rough[i, axis] = <float>((point[axis] - origin[axis]) * scale)
            squares[i] = sum_of_squares(&rough[i, 0], len(origin))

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


@cython.final
cdef class PairFinder:
    """For some growing `balls`, and the rough points that `cells` makes."""

    cdef Space* spaces
    cdef double[::1] limits  # the balls', for rough points
    cdef double margin
    cdef bint has_all_axes  # if not, products can only rule pairs out
    cdef object balls

    def __init__(self, balls, cells):
        self.balls, self.margin = balls, cells.margin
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
        cdef double widest = self.limits[len(self.limits) - 1] * (1 + self.margin)
        cdef double shrink = 1 - self.margin
        cdef Buffer found = Buffer()
        cdef int passing, ball
        for j in range(columns):
            halves[j] = shrink * second.square_at[second_rows[j]] / 2
        for i in range(len(first_rows)):
            a = first_rows[i]
            passing = screen(&products[i, 0], &halves[0],
                             (shrink * first.square_at[a] - widest) / 2, columns, &passed[0])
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
        cdef const double* x = &first.exact[first.rows[a], 0]
        cdef const double* y = &second.exact[second.rows[b], 0]
        cdef double squares = first.square_at[a] + second.square_at[b]
        cdef double total = squares - 2 * product, doubt
        cdef int ball, gate, column = self.spaces.rule.dimensions
        for gate in range(self.spaces.gates):
            if llabs(whole(x[column + gate]) - whole(y[column + gate])) > (
                    self.spaces.gate_limits[gate]):
                return len(self.limits)
        for ball in range(len(self.limits)):
            doubt = self.margin * (squares + self.limits[len(self.limits) - 1])
            if self.has_all_axes and total < self.limits[ball] - doubt:
                return ball
            if total <= self.limits[ball] + doubt:
                if pair_total(self.spaces + ball, x, y, 1) <= self.spaces[ball].limit:
                    return ball
        return len(self.limits)
