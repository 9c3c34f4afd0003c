from libc.stdint cimport int32_t


cdef struct Pair:  # as `PAIR`
    int32_t first, second, radius_test
