from libc.stdint cimport int64_t, uint32_t

from mpimine._neighbors.kernels.distance cimport MOST_CONSTRAINTS


cdef struct Columns:  # of packed points, with their `ColumnScales`
    int dimensions, width
    int64_t floors[MOST_CONSTRAINTS]
    double stretches[MOST_CONSTRAINTS]


cdef Columns columns_of(int width, column_scales) except *
cdef Py_ssize_t split(double* points, uint32_t* ids, Py_ssize_t count,
                      const Columns* columns) noexcept
cdef Py_ssize_t halve_box(double* points, uint32_t* ids, Py_ssize_t count, int width,
                          double* box) noexcept
