from libc.stdint cimport int32_t, int64_t


cdef extern from "screen.h":
    int screen(const float* products, const float* halves, float bar, int count, int32_t* passed)

cdef enum:
    ABREAST = 4  # exact distances at once, so that no addition waits for the last


cdef class Float32Points:
    cdef const double[:, ::1] exact
    cdef const int64_t[::1] rows
    cdef const double[::1] square_at
    cdef const float[::1] half_at
    cdef double margin, underflow
    cdef double unit  # turns a reduced distance into half of its scaled value
    cdef readonly object values, squares, halves


cdef inline const double* exact_point(Float32Points points, Py_ssize_t i) noexcept:
    return &points.exact[points.rows[i], 0]


cdef inline float bar_for(Float32Points points, Py_ssize_t i, double rdist) noexcept:
    # With this bar, `screen` passes every point that lies within `rdist` of point i.
    return points.half_at[i] - rdist * points.unit


cdef inline double error_of(Float32Points points, double squares) noexcept:
    # The most that an estimate is off, for two points whose squared lengths add up to `squares`.
    return points.margin * squares + points.underflow


cdef inline void exact_rdists(Float32Points points, const double* query, Py_ssize_t first,
                              const int32_t* columns, Py_ssize_t count, double* rdists) noexcept:
    # The Euclidean reduced distances of distance.h, to up to ABREAST points `first + columns[j]`.
    cdef const double* others[ABREAST]
    cdef double[ABREAST] sums = [0, 0, 0, 0]
    cdef double step
    cdef Py_ssize_t axis, j
    for j in range(ABREAST):
        others[j] = exact_point(points, first + columns[min(j, count - 1)])
    for axis in range(points.exact.shape[1]):
        for j in range(ABREAST):
            step = query[axis] - others[j][axis]
            sums[j] += step * step
    for j in range(ABREAST):
        rdists[j] = sums[j]
