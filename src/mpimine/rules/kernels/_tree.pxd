cimport cython
from libc.stdint cimport uint32_t, uint64_t

from mpimine._native.bits cimport mix


cdef enum:
    ROOT = 0  # the node of the empty set. It is no node's child, so it also stands for "none"
    LONGEST = 32  # items in a set


cdef struct Node:
    uint32_t parent, item


@cython.final
cdef class PrefixTree:
    cdef object arrays
    cdef Node* nodes
    cdef uint32_t* slots
    cdef uint64_t capacity, slot_count
    cdef readonly uint64_t size

    cdef inline uint32_t* slot_of(self, uint32_t parent, uint32_t item) noexcept:
        # The slot that holds this child, or else the free one where it would go.
        cdef uint64_t at = (mix(0, <uint64_t>parent << 32 | item) >> 33) * self.slot_count >> 31
        cdef uint32_t node = self.slots[at]
        while node != ROOT and (self.nodes[node].parent != parent or self.nodes[node].item != item):
            at = at + 1 if at + 1 < self.slot_count else 0
            node = self.slots[at]
        return &self.slots[at]
