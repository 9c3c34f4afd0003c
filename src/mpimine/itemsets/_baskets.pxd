from libc.stdint cimport uint32_t


cdef extern from *:
    const uint32_t END "UINT32_MAX"


cdef void sort_items(uint32_t* items, Py_ssize_t count) noexcept
