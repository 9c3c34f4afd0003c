"""Count, recode and project baskets.

A *stream* is the form that the miners read: each basket's frequent items in ascending order, item 0 being the most
frequent, and then END. Since END exceeds every item, "while the item is below x" also stops at a basket's end.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from mpimine.native.bits cimport bit, lowest_bit

import numpy as np


cdef int compare(const void* a, const void* b) noexcept nogil:
    return ((<uint32_t*>a)[0] > (<uint32_t*>b)[0]) - ((<uint32_t*>a)[0] < (<uint32_t*>b)[0])


cdef void sort_items(uint32_t* items, Py_ssize_t count) noexcept:
    cdef Py_ssize_t i, j
    cdef uint32_t item
    if count > 100:
        qsort(items, count, sizeof(uint32_t), compare)
        return
    for i in range(1, count):
        item, j = items[i], i
        while j and items[j - 1] > item:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


def count_items(const int64_t[::1] offsets, const uint32_t[::1] items, Py_ssize_t item_count):
    """In how many baskets each item lies."""
    table = np.zeros((item_count, 2), np.int64)
    cdef int64_t[:, ::1] seen = table  # the count, and the end of the last basket that held it
    cdef Py_ssize_t basket, at
    cdef int64_t stop
    for basket in range(len(offsets) - 1):
        stop = offsets[basket + 1]
        for at in range(offsets[basket], stop):
            seen[items[at], 0] += seen[items[at], 1] != stop
            seen[items[at], 1] = stop
    return table[:, 0]


def recode(const int64_t[::1] offsets, const uint32_t[::1] items, const uint32_t[::1] codes):
    """The stream of the baskets, and their bounds in it. A code of END drops its item; empty baskets go too."""
    stream, bounds = np.empty(len(items) + len(offsets), np.uint32), np.zeros(len(offsets), np.int64)
    cdef uint32_t[::1] out = stream, rare = np.empty(np.diff(offsets).max(initial=0) + 1, np.uint32)
    cdef int64_t[::1] ends = bounds
    cdef Py_ssize_t basket, at, rare_count, used = 0, kept = 0
    cdef uint64_t common  # the first 64 items sort themselves as bits
    cdef uint32_t code
    for basket in range(len(offsets) - 1):
        common = rare_count = 0
        for at in range(offsets[basket], offsets[basket + 1]):
            rare[rare_count] = code = codes[items[at]]
            rare_count += (code >= 64) & (code != END)
            common |= bit(code & 63) * (code < 64)
        while common:
            out[used] = lowest_bit(common)
            used, common = used + 1, common & (common - 1)
        sort_items(&rare[0], rare_count)
        for at in range(rare_count):
            out[used] = rare[at]
            used += at == 0 or rare[at] != rare[at - 1]
        if used > ends[kept]:
            out[used] = END
            used, kept = used + 1, kept + 1
            ends[kept] = used
    return stream[:used], bounds[:kept + 1]


def deal(const uint32_t[::1] stream, const int64_t[::1] bounds, const uint32_t[::1] chosen, int ranks):
    """A stream for each rank, end to end, of the baskets chosen for it; and their lengths."""
    dealt, lengths = np.empty(len(stream), np.uint32), np.zeros(ranks, np.int64)
    cdef uint32_t[::1] out = dealt
    cdef int64_t[::1] cursors = lengths
    cdef Py_ssize_t basket, size
    for basket in range(len(chosen)):
        cursors[chosen[basket]] += bounds[basket + 1] - bounds[basket]
    cursors = np.cumsum(lengths) - lengths
    for basket in range(len(chosen)):
        size = bounds[basket + 1] - bounds[basket]
        memcpy(&out[cursors[chosen[basket]]], &stream[bounds[basket]], 4 * size)
        cursors[chosen[basket]] += size
    return dealt, lengths


def project(const uint32_t[::1] stream, const int64_t[::1] bounds, const uint64_t[::1] holders, int ranks, bint whole):
    """A stream for each of up to 64 ranks, end to end, and their lengths. `holders` has each item's ranks as bits.

    A rank gets the baskets that hold an item of its own: `whole`, or else cut off after the last such item.
    """
    lengths = np.zeros(ranks, np.int64)
    cdef int64_t[::1] cursors = lengths
    cdef uint32_t[::1] out
    cdef Py_ssize_t basket, start, at, size
    cdef uint64_t served, fresh, everyone = ~0ULL >> (64 - ranks)
    cdef uint32_t* copy
    cdef int rank, is_writing
    for is_writing in range(2):
        if is_writing:
            out = projected = np.empty(lengths.sum(), np.uint32)
            cursors = np.cumsum(lengths) - lengths
        for basket in range(len(bounds) - 1):
            start, at, served = bounds[basket], bounds[basket + 1] - 2, 0
            while at >= start and served != everyone:
                fresh = holders[stream[at]] & ~served
                served |= fresh
                size = bounds[basket + 1] - 1 - start if whole else at + 1 - start
                while fresh:
                    rank, fresh = lowest_bit(fresh), fresh & (fresh - 1)
                    if is_writing:
                        copy = &out[cursors[rank]]
                        memcpy(copy, &stream[start], 4 * size)
                        copy[size] = END
                    cursors[rank] += size + 1
                at -= 1
    return projected, lengths
