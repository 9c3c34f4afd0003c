cimport cython
from libc.stdint cimport int64_t, uint32_t

from mpimine.native._buffer cimport Buffer


cdef struct Record:
    uint32_t depth, item, count


@cython.final
cdef class TrieWriter:
    cdef Buffer stored
    cdef uint32_t[::1] last
    cdef int64_t size, itemsets, share, last_length
    cdef object allowance
    cdef Record* room(self, int64_t records, int64_t itemsets) except NULL
    cdef int add(self, const uint32_t* items, int64_t length, uint32_t count) except -1
    cdef int add_doubled(self, int64_t first, int64_t length, uint32_t item, uint32_t count) except -1
