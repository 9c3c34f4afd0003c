# The miner's third form, for an itemset in at most 64 baskets: each item's baskets are one word, as in Eclat.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from mpimine.itemsets._trie cimport Record, TrieWriter
from mpimine.native.bits cimport count_ones


cdef struct Column:
    uint64_t baskets
    uint32_t item


cdef struct Limits:
    int64_t min_count, max_length


cdef inline int extend_by_columns(TrieWriter out, Column* columns, int64_t size, int64_t length, uint32_t count,
                                  Limits limits) except -1:
    # Write all that is frequent under the itemset just written. Its frequent items ascend in `columns`, and the deeper
    # levels' follow them. Those are under 64, since reaching depth d takes 2^d results.
    cdef Column* lower = columns + size
    cdef int64_t first = out.size, k, j, kept
    cdef uint64_t own
    for k in range(size):
        own, kept = columns[k].baskets, 0
        if count_ones(own) == count and length + k < limits.max_length:
            out.add_doubled(first, length, columns[k].item, count)
            continue
        out.room(1, 1)[0] = Record(length + 1, columns[k].item, count_ones(own))
        for j in range(k if length + 1 < limits.max_length else 0):
            lower[kept] = Column(columns[j].baskets & own, columns[j].item)
            kept += count_ones(columns[j].baskets & own) >= limits.min_count
        if kept:
            extend_by_columns(out, lower, kept, length + 1, count_ones(own), limits)
    out.last_length = length
    return 0
