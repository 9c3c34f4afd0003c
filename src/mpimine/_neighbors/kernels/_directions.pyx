"""Unit vectors, in one pass and with no temporary copy of the points."""

from libc.math cimport M_PI, fabs, frexp, ldexp, rint, sqrt

ctypedef fused real:
    float
    double

cdef enum:
    MOST_EXPONENT = 1000  # keeps the scale itself finite


def unit_vectors(const real[:, ::1] points, double[:, ::1] directions):
    """Fill `directions` (n, d) with `points` (n, d) over their lengths. No point may be all zero.

    Each is first scaled by a power of two, which is exact, so that its squares can't overflow.
    """
    cdef Py_ssize_t row, axis, dimensions = points.shape[1]
    cdef double largest, scale, squares, length, value
    cdef int exponent
    for row in range(len(points)):
        largest = 0
        for axis in range(dimensions):
            largest = max(largest, fabs(points[row, axis]))
        frexp(largest, &exponent)
        scale = ldexp(1, min(-exponent, MOST_EXPONENT))
        squares = 0
        for axis in range(dimensions):
            value = points[row, axis] * scale
            squares += value * value
        length = sqrt(squares)
        for axis in range(dimensions):
            directions[row, axis] = points[row, axis] * scale / length


def on_circle(const real[:] values, double period, double[:, ::1] directions):
    """Fill `directions` (n, 2) with the sine and cosine of `values` (n), where `period` is a turn.

    Faster than the C library: a short series for a quarter of the angle, doubled twice.
    """
    cdef Py_ssize_t row
    cdef int power
    cdef double turns, angle, square, sine, cosine
    for row in range(len(values)):
        turns = values[row] / period
        angle = (turns - rint(turns)) * (M_PI / 2)
        square = angle * angle
        sine = cosine = 1
        for power in range(16, 0, -2):
            sine = 1 - sine * (square * (1.0 / (power * (power + 1))))
            cosine = 1 - cosine * (square * (1.0 / (power * (power - 1))))
        sine *= angle
        for _ in range(2):
            sine, cosine = 2 * sine * cosine, (cosine - sine) * (cosine + sine)
        directions[row, 0] = sine
        directions[row, 1] = cosine
