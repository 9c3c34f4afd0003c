"""SON's second pass: count a trie of candidates in a stream of baskets, on one bit vector for each item."""

from libc.stdint cimport uint32_t, uint64_t

from mpimine.itemsets._baskets cimport END
from mpimine.itemsets.counting cimport count_shared, intersect
from mpimine.native.bits cimport bit

import numpy as np

cdef enum:
    CACHED_WORDS = 1 << 18  # for all vectors together, which sets how many baskets go in a block


def recount(const uint32_t[:, ::1] candidates, const uint32_t[::1] stream, Py_ssize_t item_count):
    """Each candidate's count. One that has a count already keeps it."""
    result = np.array(candidates[:, 2])
    cdef Py_ssize_t deepest = np.asarray(candidates)[:, 0].max(initial=0)
    cdef Py_ssize_t width = min(max(CACHED_WORDS // max(item_count, 1), 16), 512)
    cdef Py_ssize_t words, basket, at = 0, i, depth, ready
    cdef uint32_t[::1] counts = result, path = np.empty(deepest + 1, np.uint32)
    cdef uint64_t[:, ::1] columns = np.empty((item_count, width), np.uint64)
    cdef uint64_t[:, ::1] prefixes = np.full((deepest + 1, width), ~0ULL, np.uint64)  # the baskets of each
    while at < len(stream):
        columns[:], basket, ready = 0, 0, 0
        while at < len(stream) and basket < 64 * width:
            if stream[at] == END:
                basket += 1
            else:
                columns[stream[at], basket // 64] |= bit(basket % 64)
            at += 1
        words = (basket + 63) // 64
        for i in range(len(candidates)):
            depth = candidates[i, 0] - 1
            path[depth], ready = candidates[i, 1], min(ready, depth)
            if candidates[i, 2] == 0:
                while ready < depth:
                    intersect(&prefixes[ready, 0], &columns[path[ready], 0], &prefixes[ready + 1, 0], words)
                    ready += 1
                counts[i] += count_shared(&prefixes[depth, 0], &columns[path[depth], 0], words)
    return result
