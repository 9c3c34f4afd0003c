cimport cython
from libc.stdint cimport int64_t, uint32_t

from mpimine._native._buffer cimport Buffer


cdef struct Record:  # a row of a trie, as `_trie.pyx` explains
    uint32_t depth, item, count


@cython.final
cdef class TrieWriter:
    cdef Buffer stored
    cdef readonly int64_t size  # in records, with those flushed
    cdef int64_t flushed
    cdef int64_t most_held
    cdef object overflow
    cdef readonly int64_t itemsets
    cdef int64_t limit  # on itemsets
    cdef uint32_t[::1] last  # the itemset last written, as far as `last_length`
    cdef int64_t last_length

    cdef Record* reserve(self, int64_t records, int64_t itemsets) except NULL
    cdef int add(self, const uint32_t* items, int64_t length, uint32_t count) except -1
    cdef int add_child(self, int64_t length, uint32_t item, uint32_t count) except -1
    cdef bint can_copy(self, int64_t first) noexcept
    cdef int add_copies(self, int64_t first, int64_t length, uint32_t item,
                        uint32_t count) except -1
