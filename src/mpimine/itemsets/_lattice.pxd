cimport cython
from libc.stdint cimport uint32_t, uint64_t


cdef enum:
    LONGEST = 63  # an itemset's items are bits of a word; all subsets of a longer one would never fit in memory


cdef struct Path:  # an itemset's items, and the row of each of its prefixes
    int length
    uint32_t items[LONGEST]
    uint32_t prefixes[LONGEST]


@cython.final
cdef class Lattice:
    cdef const uint32_t[:, ::1] records
    cdef uint32_t[::1] parents, slots
    cdef int shift
    cdef uint32_t child(self, uint32_t parent, uint32_t item) noexcept
    cdef void trace(self, uint32_t row, Path* path) noexcept
    cdef uint32_t subset(self, const Path* path, uint64_t kept) noexcept
