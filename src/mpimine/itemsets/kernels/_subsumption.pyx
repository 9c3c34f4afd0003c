"""Which of all frequent itemsets are not closed, or not maximal. SON needs this after its count.

Each itemset marks those that lack just one of its items. To find them, a hash table leads from the
row of an itemset and a next item to the row of the longer itemset.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from mpimine.itemsets.kernels._baskets cimport END
from mpimine.itemsets.kernels._writer cimport Record
from mpimine._native.bits cimport mix, table_bits

import numpy as np


@cython.final
cdef class RowTable:
    cdef uint64_t[::1] keys  # by row: the parent's row, and then the item
    cdef uint32_t[::1] slots  # rows, or END where free

    def __init__(self, rows):
        self.keys = np.empty(rows, np.uint64)
        self.slots = np.full(1LL << table_bits(rows), END, np.uint32)

    cdef void add(self, uint32_t parent, uint32_t item, uint32_t row) noexcept:
        self.keys[row] = <uint64_t>parent << 32 | item
        self.slots[self.slot_of(self.keys[row])] = row

    cdef uint32_t row_of(self, uint32_t parent, uint32_t item) noexcept:
        return self.slots[self.slot_of(<uint64_t>parent << 32 | item)]

    cdef uint64_t slot_of(self, uint64_t key) noexcept:
        cdef uint64_t last = len(self.slots) - 1, slot = mix(0, key) & last
        while self.slots[slot] != END and self.keys[self.slots[slot]] != key:
            slot = (slot + 1) & last
        return slot


def subsumed(const uint32_t[:, ::1] trie, bint same_count):
    """Which itemsets have a frequent superset; with `same_count`, one in just as many baskets.

    `trie` must hold every subset of each of its itemsets. A subset then comes before its superset.
    """
    cdef const Record* records = <const Record*>&trie[0, 0] if len(trie) else NULL
    cdef RowTable table = RowTable(len(trie))
    cdef uint8_t[::1] is_subsumed = np.zeros(len(trie), np.uint8)
    # The rows of the current itemset's prefixes, by length. END stands for the empty set.
    cdef uint32_t[::1] prefixes = np.full(np.asarray(trie)[:, 0].max(initial=0) + 1, END, np.uint32)
    cdef uint32_t row, subset, length, dropped, later
    for row in range(len(trie)):
        length = records[row].depth
        prefixes[length] = row
        table.add(prefixes[length - 1], records[row].item, row)
        for dropped in range(length if length > 1 else 0):
            subset = prefixes[dropped]
            for later in range(dropped + 2, length + 1):
                subset = table.row_of(subset, records[prefixes[later]].item)
            is_subsumed[subset] |= not same_count or records[subset].count == records[row].count
    return np.asarray(is_subsumed).view(bool)
