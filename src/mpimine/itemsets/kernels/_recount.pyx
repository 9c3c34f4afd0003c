"""SON's second pass: count a trie of candidates in a stream of baskets.

The baskets go in blocks. In a block, each item has a *column*, with a bit for each basket, and so
has each prefix of the current candidate. A candidate then costs one intersection of two columns.
"""

from libc.stdint cimport uint32_t, uint64_t

from mpimine.itemsets.kernels._baskets cimport END
from mpimine.itemsets.kernels._writer cimport Record
from mpimine.itemsets.kernels.counting cimport count_shared, intersect, words_for
from mpimine._native.bits cimport bit

import numpy as np

cdef enum:
    CACHED_WORDS = 1 << 18  # for all columns together, which sets how many baskets go in a block
    FEWEST_WORDS = 16
    MOST_WORDS = 512


def recount(const uint32_t[:, ::1] candidates, const uint32_t[::1] stream, Py_ssize_t item_count):
    """The count of each record of the trie `candidates`. One that has a count already keeps it."""
    depths, _, known = np.asarray(candidates).T
    cdef uint32_t[::1] counts = known.copy()
    cdef Py_ssize_t deepest = depths.max(initial=0)
    cdef Py_ssize_t width = min(max(CACHED_WORDS // max(item_count, 1), FEWEST_WORDS), MOST_WORDS)
    cdef uint64_t[:, ::1] columns = np.empty((item_count, width), np.uint64)
    cdef uint64_t[:, ::1] prefixes = np.full((deepest + 1, width), ~0ULL, np.uint64)
    cdef uint32_t[::1] path = np.empty(deepest + 1, np.uint32)
    cdef Py_ssize_t words, row, length, ready, at = 0
    cdef const Record* record
    while at < len(stream) and len(candidates):
        words = fill_block(stream, &at, columns)
        ready = 0  # the prefixes up to this length are those of the current path
        for row in range(len(candidates)):
            record = <const Record*>&candidates[row, 0]
            length = record.depth - 1
            path[length] = record.item
            ready = min(ready, length)
            if record.count:
                continue
            while ready < length:
                intersect(&prefixes[ready, 0], &columns[path[ready], 0], &prefixes[ready + 1, 0],
                          words)
                ready += 1
            counts[row] += count_shared(&prefixes[length, 0], &columns[record.item, 0], words)
    return np.asarray(counts)


cdef Py_ssize_t fill_block(const uint32_t[::1] stream, Py_ssize_t* start,
                           uint64_t[:, ::1] columns) noexcept:
    # Take as many baskets as fit, and move `start` past them. Returns the words that they fill.
    cdef size_t basket = 0, most = 64 * columns.shape[1]
    cdef Py_ssize_t at = start[0]
    columns[:] = 0
    while at < len(stream) and basket < most:
        if stream[at] == END:
            basket += 1
        else:
            columns[stream[at], basket // 64] |= bit(basket % 64)
        at += 1
    start[0] = at
    return words_for(basket)
