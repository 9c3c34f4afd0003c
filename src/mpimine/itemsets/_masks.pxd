from libc.stdint cimport int64_t, uint32_t, uint64_t

from mpimine.itemsets._trie cimport TrieWriter
from mpimine.itemsets.counting cimport MaskRow
from mpimine.native._buffer cimport Buffer


cdef enum Target:
    FREQUENT
    CLOSED
    MAXIMAL


cdef struct Span:  # the extensions of an itemset that a task covers; the task that starts at 0 reports the itemset
    uint32_t low, high


cdef struct Node:
    MaskRow* rows
    int64_t size, length, level
    uint32_t count
    uint64_t chosen, candidates, excluded


cdef class MaskMiner:
    cdef TrieWriter out
    cdef Target target
    cdef int64_t min_count, min_length, max_length
    cdef list levels
    cdef uint32_t[::1] slots, spelled
    cdef uint32_t names[64]
    cdef const uint32_t* fixed
    cdef int64_t fixed_length, words
    cdef Buffer columns

    cdef char* memory(self, int64_t level, size_t size) except NULL
    cdef int enter(self, Node* node, const uint32_t* fixed) except -1
    cdef int64_t merge_equal(self, MaskRow* rows, int64_t size, uint64_t keep) noexcept
    cdef int descend(self, const Node* parent, int item, uint32_t count, Span span) except -1
    cdef int extend(self, const Node* node, const uint32_t* counts, Span span) except -1
    cdef int report(self, uint64_t chosen, int64_t length, uint32_t count) except -1
    cdef bint settle_maximal(self, const Node* node, Span span) except -1
    cdef uint64_t* baskets_of(self, int64_t chosen_count) noexcept


cdef inline bint may_double(MaskMiner miner, int64_t length, int64_t reach, Span span) noexcept:
    # Whether all that was found so far under an itemset is here to be copied, and fits the length limits.
    return miner.target == FREQUENT and span.low == 0 and miner.min_length <= length and reach <= miner.max_length
