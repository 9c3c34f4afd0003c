"""All frequent itemsets, with a quick way from any of them to its subsets: a hash table of (prefix, next item)."""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from mpimine.itemsets._baskets cimport END
from mpimine.native.bits cimport bit, lowest_bit, mix, table_bits

import numpy as np


@cython.final
cdef class Lattice:
    """Over a trie that has every subset of each of its itemsets. END stands for the empty set."""

    def __init__(self, const uint32_t[:, ::1] records):
        cdef uint32_t path[LONGEST + 1]
        cdef uint64_t at
        cdef Py_ssize_t row
        self.records, self.shift = records, 64 - table_bits(len(records))
        self.parents, self.slots = np.empty(len(records), np.uint32), np.full(1LL << 64 - self.shift, END, np.uint32)
        path[0] = END
        for row in range(len(records)):
            if records[row, 0] > LONGEST:
                raise ValueError("the itemsets lack some of their subsets")
            self.parents[row], path[records[row, 0]] = path[records[row, 0] - 1], row
            at = mix(0, <uint64_t>self.parents[row] << 32 | records[row, 1]) >> self.shift
            while self.slots[at] != END:
                at = (at + 1) & (len(self.slots) - 1)
            self.slots[at] = row

    cdef uint32_t child(self, uint32_t parent, uint32_t item) noexcept:
        cdef uint64_t at = mix(0, <uint64_t>parent << 32 | item) >> self.shift
        while self.slots[at] != END and (
                self.parents[self.slots[at]] != parent or self.records[self.slots[at], 1] != item):
            at = (at + 1) & (len(self.slots) - 1)
        return self.slots[at]

    cdef void trace(self, uint32_t row, Path* path) noexcept:
        cdef int position
        path.length = self.records[row, 0]
        for position in range(path.length - 1, -1, -1):
            path.items[position], path.prefixes[position] = self.records[row, 1], row
            row = self.parents[row]

    cdef uint32_t subset(self, const Path* path, uint64_t kept) noexcept:
        # The row of the items at the `kept` positions; END only if a saved file has lost it.
        cdef int prefix = lowest_bit(~kept)
        cdef uint32_t row = path.prefixes[prefix - 1] if prefix else END
        kept &= kept + 1
        while kept:
            row, kept = self.child(row, path.items[lowest_bit(kept)]), kept & (kept - 1)
            if row == END:
                break
        return row

    def parent_rows(self):
        return np.asarray(self.parents)

    def spell(self, const uint32_t[:] rows, const int64_t[::1] offsets):
        """The items of the given rows, at the given offsets."""
        spelled = np.empty(offsets[len(rows)], np.uint32)
        cdef uint32_t[::1] items = spelled
        cdef Py_ssize_t i, at
        cdef uint32_t row
        for i in range(len(rows)):
            row = rows[i]
            for at in range(offsets[i + 1] - 1, offsets[i] - 1, -1):
                items[at], row = self.records[row, 1], self.parents[row]
        return spelled

    def absorbed(self, bint same_count):
        """Which itemsets have a frequent superset; with `same_count`, one in just as many baskets."""
        flags = np.zeros(len(self.records), np.uint8)
        cdef uint8_t[::1] out = flags
        cdef Path path
        cdef uint32_t row, smaller
        cdef int position
        for row in range(len(self.records)):
            self.trace(row, &path)
            for position in range(path.length if path.length > 1 else 0):
                smaller = self.subset(&path, bit(path.length) - 1 - bit(position))
                out[smaller] |= not same_count or self.records[smaller, 2] == self.records[row, 2]
        return flags.view(bool)
