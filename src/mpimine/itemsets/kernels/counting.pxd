# The loops of counting.h, where each is explained.

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "counting.h" nogil:
    ctypedef struct MaskRow:
        uint64_t items
        uint64_t weight

    void count_bits(const MaskRow* rows, size_t n, uint64_t wanted, uint32_t* counts)
    uint64_t count_shared(const uint64_t* a, const uint64_t* b, size_t words)
    void intersect(const uint64_t* a, const uint64_t* b, uint64_t* out, size_t words)
    uint64_t intersect_and_count(const uint64_t* a, const uint64_t* b, uint64_t* out, size_t words)
    bint lacks_at_most(const uint64_t* column, const uint64_t* baskets, int64_t slack, size_t words)
    void squeeze(const uint64_t* column, const uint64_t* kept, uint64_t* out, size_t words)
    void transpose(uint64_t* square)


cdef inline int64_t words_for(int64_t bits) noexcept nogil:
    return (bits + 63) >> 6


cdef inline uint64_t low_bits(int64_t count) noexcept nogil:
    # A word whose lowest `count` bits are set; `count` may be negative, or above 64.
    if count <= 0:
        return 0
    return ~0ULL >> (64 - min(count, 64))
