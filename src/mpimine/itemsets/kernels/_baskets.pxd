from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from *:
    const uint32_t END "UINT32_MAX"


ctypedef const uint32_t* Basket  # its first item in a stream


cdef int64_t sort_items(uint32_t* items, int64_t count, uint64_t* bitmap) noexcept
