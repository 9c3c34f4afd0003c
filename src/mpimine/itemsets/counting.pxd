from libc.stdint cimport uint32_t, uint64_t


cdef extern from "counting.h" nogil:
    ctypedef struct MaskRow:
        uint64_t items
        uint64_t weight

    void count_bits(const MaskRow* rows, size_t n, uint64_t wanted, uint32_t* counts)
    uint64_t count_shared(const uint64_t* a, const uint64_t* b, size_t words)
    void intersect(const uint64_t* a, const uint64_t* b, uint64_t* out, size_t words)
