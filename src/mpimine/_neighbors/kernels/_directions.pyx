"""Unit vectors, in one pass and with no temporary copy of the points."""

from libc.math cimport fabs, frexp, ldexp, sqrt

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
