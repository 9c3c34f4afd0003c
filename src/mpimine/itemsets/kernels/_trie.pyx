"""Itemsets as a trie in depth-first order: three uint32 for each, however long it is.

`records` has the shape (records, 3). A record (depth, item, count) stands for the first depth - 1
items of the record before it, and then `item`. A count of 0 marks one that only leads to others.

    (1, 4, 9)   {4} is in 9 baskets
    (2, 0, 7)   {4, 0} is in 7
    (2, 3, 0)   leads to the next
    (3, 1, 5)   {4, 3, 1} is in 5

Items go from rarest to most frequent. Itemsets are ordered as binary numbers in which item i is
bit i, which is the order that the search finds them in.
"""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    DEPTH, ITEM, COUNT  # the columns of `records`

cdef enum:
    RECORD_BYTES = 12
    SHORT_PATH = 16  # one copy of this fixed size is quicker than an exact one

SPARE_ITEMS = SHORT_PATH

ctypedef fused item_t:
    uint8_t
    uint16_t
    uint32_t


def expand(const uint32_t[:, ::1] records, item_t[::1] path, item_t[::1] items,
           int64_t[::1] ends, int64_t[::1] counts):
    """Write the itemsets out in full to `items`, with their `ends` and `counts`, while they fit.

    Returns the number of records read, and of itemsets found. `path` carries the current itemset
    from call to call. It needs SPARE_ITEMS more places than the longest, and `items` as many as it.
    """
    cdef int64_t row, depth, used = 0, found = 0, most_used = len(items) - len(path)
    for row in range(len(records)):
        depth = records[row, DEPTH]
        if records[row, COUNT]:
            if found == len(counts) or used > most_used:
                return row, found
            if depth <= SHORT_PATH:
                memcpy(&items[used], &path[0], SHORT_PATH * sizeof(item_t))
            else:
                memcpy(&items[used], &path[0], depth * sizeof(item_t))
            used += depth
            items[used - 1] = records[row, ITEM]
            ends[found] = used
            counts[found] = records[row, COUNT]
            found += 1
        path[depth - 1] = records[row, ITEM]
    return len(records), found


def compress(const int64_t[::1] offsets, const item_t[::1] items, const int64_t[::1] counts):
    """The inverse of `expand`: the records of the itemsets `items[offsets[i]:offsets[i + 1]]`.

    An itemset has a record for each item after the prefix that it shares with the itemset before,
    and always one for its last item.
    """
    cdef int64_t[::1] shared = np.zeros(len(counts), np.int64)
    cdef int64_t i, at, start, most_shared, used = 0
    for i in range(1, len(counts)):
        start = offsets[i]
        most_shared = min(start - offsets[i - 1], offsets[i + 1] - start - 1)
        at = 0
        while at < most_shared and items[start + at] == items[offsets[i - 1] + at]:
            at += 1
        shared[i] = at
    size = offsets[len(counts)] - offsets[0] - np.sum(shared)
    cdef uint32_t[:, ::1] records = np.empty((size, 3), np.uint32)
    for i in range(len(counts)):
        for at in range(offsets[i] + shared[i], offsets[i + 1]):
            records[used, DEPTH] = at - offsets[i] + 1
            records[used, ITEM] = items[at]
            records[used, COUNT] = counts[i] if at + 1 == offsets[i + 1] else 0
            used += 1
    return np.asarray(records)


def measure(const uint32_t[:, ::1] records):
    """The number of itemsets of each length from 0, and the last item at each depth, or -1."""
    cdef int64_t row
    cdef uint32_t deepest = 0
    for row in range(len(records)):
        deepest = max(deepest, records[row, DEPTH])
    cdef int64_t[::1] by_length = np.zeros(deepest + 1, np.int64)
    cdef int64_t[::1] last_items = np.full(deepest, -1, np.int64)
    for row in range(len(records)):
        by_length[records[row, DEPTH]] += records[row, COUNT] != 0
        last_items[records[row, DEPTH] - 1] = records[row, ITEM]
    return np.asarray(by_length), np.asarray(last_items)


def most_frequent(const uint32_t[:, ::1] records, uint32_t shortest, Py_ssize_t wanted):
    """The rows of the `wanted` itemsets with the highest counts, earliest first among equals."""
    cdef int64_t[::1] counts = np.zeros(wanted + 1, np.int64), rows = np.zeros(wanted + 1, np.int64)
    cdef int64_t row, place, to_beat = 0
    for row in range(len(records)):
        if records[row, COUNT] > to_beat and records[row, DEPTH] >= shortest:
            place = wanted
            while place and counts[place - 1] < records[row, COUNT]:
                counts[place] = counts[place - 1]
                rows[place] = rows[place - 1]
                place -= 1
            counts[place] = records[row, COUNT]
            rows[place] = row
            to_beat = counts[wanted - 1]
    return [rows[place] for place in range(wanted) if counts[place]]


def path_to(const uint32_t[:, ::1] records, Py_ssize_t row, lead):
    """A record's items. `lead` is the path at which the records start."""
    cdef uint32_t depth = records[row, DEPTH]
    path = lead[:depth].tolist()
    while depth and row >= 0:
        if records[row, DEPTH] == depth:
            depth -= 1
            path[depth] = records[row, ITEM]
        row -= 1
    return path


def without_repeats(const uint32_t[:, ::1] records):
    """A copy of a trie that holds each path once. A run may start by repeating its lead."""
    cdef uint32_t[:, ::1] kept = np.empty((len(records), 3), np.uint32)
    cdef uint32_t[::1] path = np.empty(np.asarray(records)[:, DEPTH].max(initial=0) + 1, np.uint32)
    cdef int64_t row, depth, length = 0, used = 0
    for row in range(len(records)):
        depth = records[row, DEPTH]
        if records[row, COUNT] or depth > length or path[depth] != records[row, ITEM]:
            path[depth], length = records[row, ITEM], depth
            memcpy(&kept[used, 0], &records[row, 0], RECORD_BYTES)
            used += 1
    return np.asarray(kept)[:used]


def parents_of(const uint32_t[:, ::1] records):
    """For each record of a whole trie, the row of the record with all but its last item."""
    cdef int64_t[::1] path = np.zeros(np.asarray(records)[:, DEPTH].max(initial=0) + 1, np.int64)
    cdef int64_t[::1] parents = np.empty(len(records), np.int64)
    cdef int64_t row
    for row in range(len(records)):
        parents[row] = path[records[row, DEPTH] - 1]
        path[records[row, DEPTH]] = row
    return np.asarray(parents)


def spell_rows(const uint32_t[:, ::1] records, const int64_t[::1] parents,
               const int64_t[::1] rows):
    """The offsets and items of the itemsets in some rows, which may come in any order."""
    cdef int64_t[::1] offsets = np.zeros(len(rows) + 1, np.int64)
    cdef int64_t i, at, row
    for i in range(len(rows)):
        offsets[i + 1] = offsets[i] + records[rows[i], DEPTH]
    cdef uint32_t[::1] items = np.empty(offsets[len(rows)], np.uint32)
    for i in range(len(rows)):
        row = rows[i]
        for at in range(offsets[i + 1] - 1, offsets[i] - 1, -1):
            items[at], row = records[row, ITEM], parents[row]
    return np.asarray(offsets), np.asarray(items)


def merge(const uint32_t[:, ::1] first, const uint32_t[:, ::1] second):
    """The union of two tries that hold each path once, with the counts added."""
    cdef uint32_t[:, ::1] union = np.empty((len(first) + len(second), 3), np.uint32)
    cdef int64_t i = 0, j = 0, used = 0, first_priority, second_priority
    cdef bint takes_first, takes_second
    while i < len(first) or j < len(second):
        first_priority = priority(&first[i, 0]) if i < len(first) else 0
        second_priority = priority(&second[j, 0]) if j < len(second) else 0
        takes_first = first_priority >= second_priority
        takes_second = second_priority >= first_priority
        memcpy(&union[used, 0], &first[i, 0] if takes_first else &second[j, 0], RECORD_BYTES)
        if takes_first and takes_second:
            union[used, COUNT] += second[j, COUNT]
        i += takes_first
        j += takes_second
        used += 1
    return np.asarray(union)[:used]


def with_counts_of(const uint32_t[:, ::1] records, const uint32_t[:, ::1] counted):
    """A copy of a trie with the counts that the trie `counted` has, and 0 where that has none."""
    cdef uint32_t[:, ::1] copy = np.array(records)
    cdef int64_t i = 0, j = 0, own_priority, other_priority
    while i < len(records):
        own_priority = priority(&records[i, 0])
        other_priority = priority(&counted[j, 0]) if j < len(counted) else 0
        copy[i, COUNT] = counted[j, COUNT] if own_priority == other_priority else 0
        i += own_priority >= other_priority
        j += other_priority >= own_priority
    return np.asarray(copy)


cdef inline int64_t priority(const uint32_t* record) noexcept:
    # Of two records that hang from one path, the deeper comes first, and then the lower item.
    return (<int64_t>record[DEPTH] << 32) - record[ITEM]
