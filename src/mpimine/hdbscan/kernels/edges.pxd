from libc.stdint cimport int32_t


cdef struct Edge:  # as `spanning.EDGE`
    int32_t first, second
    double height


cdef struct Answer:  # as `spanning.ANSWER`
    double height, lower_bound
    int32_t partner, label
