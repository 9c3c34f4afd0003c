"""Itemsets as a trie in depth-first order: three uint32 for each, however long it is.

A record (depth, item, count) stands for the first depth - 1 items of the record before it, and then `item`. Items go
from rarest to most frequent. A count of 0 marks a record that only leads to others. Itemsets are ordered as binary
numbers in which item i is bit i, which is the order that the search finds them in.
"""

cimport cython
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy

import numpy as np

ctypedef fused item_t:
    uint8_t
    uint16_t
    uint32_t


@cython.final
cdef class TrieWriter:
    def __init__(self, Py_ssize_t item_count, allowance):
        self.stored, self.last = Buffer(), np.empty(item_count + 1, np.uint32)
        self.allowance, self.share = allowance, allowance.share

    def __len__(self):
        return self.size

    def itemset_count(self):
        return self.itemsets

    def cut(self):
        """Make the records from here on independent of those before."""
        self.last_length = 0

    def records(self):
        return self.stored.array(np.uint32, 3 * self.size).reshape(-1, 3)

    cdef Record* room(self, int64_t records, int64_t itemsets) except NULL:
        self.itemsets += itemsets
        if self.itemsets > self.share:
            self.share = self.allowance.renew(self.itemsets)
        self.size += records
        if self.size * sizeof(Record) > self.stored.capacity:
            self.stored.reserve(self.size * sizeof(Record))
        return <Record*>self.stored.data + self.size - records

    cdef int add(self, const uint32_t* items, int64_t length, uint32_t count) except -1:
        cdef int64_t shared = 0, i
        while shared < min(self.last_length, length - 1) and self.last[shared] == items[shared]:
            shared += 1
        cdef Record* out = self.room(length - shared, 1)
        for i in range(shared, length):
            out[i - shared] = Record(i + 1, items[i], count if i + 1 == length else 0)
            self.last[i] = items[i]
        self.last_length = length
        return 0

    cdef int add_doubled(self, int64_t first, int64_t length, uint32_t item, uint32_t count) except -1:
        # The records from `first` on extend one itemset of `length` items, and `item` lies in all of its baskets.
        # So they are frequent with `item` too, at the same counts, and need no search.
        cdef int64_t copies = self.size - first, i
        cdef Record* out = self.room(copies + 1, copies + 1)
        cdef const Record* block = out - copies
        out[0] = Record(length + 1, item, count)
        for i in range(copies):
            out[i + 1] = Record(block[i].depth + 1, block[i].item, block[i].count)
        self.last[length], self.last_length = item, length + 1
        return 0


def expand(const uint32_t[:, ::1] records, item_t[::1] path, item_t[::1] items, int64_t[::1] ends, int64_t[::1] counts):
    """Spell out the itemsets; returns how many there are. `path` carries the current itemset from call to call.

    `path` and `items` need 16 spare places, because one copy of fixed size is quicker than an exact one.
    """
    cdef int64_t i, depth, used = 0, found = 0
    for i in range(len(records)):
        depth = records[i, 0]
        if records[i, 2]:
            if depth <= 16:
                memcpy(&items[used], &path[0], 16 * sizeof(item_t))
            else:
                memcpy(&items[used], &path[0], depth * sizeof(item_t))
            used += depth
            items[used - 1], ends[found], counts[found] = records[i, 1], used, records[i, 2]
            found += 1
        path[depth - 1] = records[i, 1]
    return found


def measure(const uint32_t[:, ::1] records):
    """The number of itemsets of each length, and the last item at each depth."""
    cdef int64_t i, deepest = 0
    for i in range(len(records)):
        deepest = max(deepest, records[i, 0])
    lengths, last = np.zeros(deepest + 1, np.int64), np.full(deepest, -1, np.int64)
    cdef int64_t[::1] by_length = lengths, path = last
    for i in range(len(records)):
        by_length[records[i, 0]] += records[i, 2] != 0
        path[records[i, 0] - 1] = records[i, 1]
    return lengths, last


def most_frequent(const uint32_t[:, ::1] records, uint32_t shortest, Py_ssize_t wanted):
    """The rows of the itemsets with the highest counts, earliest first among equals."""
    cdef int64_t[:, ::1] best = np.zeros((wanted + 1, 2), np.int64)  # count and row
    cdef int64_t row, at, least = 0
    for row in range(len(records)):
        if records[row, 2] > least and records[row, 0] >= shortest:
            at = wanted
            while at and best[at - 1, 0] < records[row, 2]:
                best[at, 0], best[at, 1], at = best[at - 1, 0], best[at - 1, 1], at - 1
            best[at, 0], best[at, 1] = records[row, 2], row
            least = best[wanted - 1, 0]
    return [best[at, 1] for at in range(wanted) if best[at, 0]]


def path_to(const uint32_t[:, ::1] records, Py_ssize_t row, lead):
    """A record's items. `lead` is the path at which the records start."""
    cdef uint32_t depth = records[row, 0]
    path = lead[:depth].tolist()
    while depth and row >= 0:
        if records[row, 0] == depth:
            depth -= 1
            path[depth] = records[row, 1]
        row -= 1
    return path


def merge(const uint32_t[:, ::1] first, const uint32_t[:, ::1] second):
    """The union of two tries that hold each path once, with the counts added."""
    union = np.empty((len(first) + len(second), 3), np.uint32)
    cdef uint32_t[:, ::1] out = union
    cdef int64_t i = 0, j = 0, used = 0, a, b
    while i < len(first) or j < len(second):
        # Both next records hang from the current path, so the deeper one comes first, and then the lower item.
        a = (<int64_t>first[i, 0] << 32) - first[i, 1] if i < len(first) else 0
        b = (<int64_t>second[j, 0] << 32) - second[j, 1] if j < len(second) else 0
        out[used, 0] = first[i, 0] if a >= b else second[j, 0]
        out[used, 1] = first[i, 1] if a >= b else second[j, 1]
        out[used, 2] = (first[i, 2] if a >= b else 0) + (second[j, 2] if b >= a else 0)
        i, j, used = i + (a >= b), j + (b >= a), used + 1
    return union[:used]
