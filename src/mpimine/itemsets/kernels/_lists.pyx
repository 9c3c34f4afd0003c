"""The search on *lists*, for sparse data. See `_dfs.pyx`.

A node's baskets are *occurrences*: pointers into a stream. A visit counts their items, copies the
live ones to a shorter stream, and hands each candidate the list of its own occurrences in that.
This is LCM's occurrence delivery. A node that is dense enough switches to columns instead.
"""

cimport cython
from libc.string cimport memset

from mpimine.itemsets.kernels._scheduler cimport Children
from mpimine.itemsets.kernels._baskets cimport END, sort_items
from mpimine.itemsets.kernels._columns cimport Columns
from mpimine.itemsets.kernels._dfs cimport CONVERTED, FREQUENT, HELPER, MAXIMAL, classify_item
from mpimine.itemsets.kernels.counting cimport words_for
from mpimine._native.bits cimport bit, prefetch

import numpy as np

cdef enum:
    LOOK_AHEAD = 12  # baskets, to prefetch
    LINE_ITEMS = 16
    SWEPT_PER_BASKET = 4  # items; a sweep over no more beats noting which ones occur

# Nanoseconds, as measured.
cdef double PAIR_COST = 2  # for two items of one basket, in lists
cdef double CHILD_COST = 100  # for a child, in lists
cdef double COLUMN_COST = 1.5  # for two columns
cdef double WORD_COST = 0.4  # and for each of their words


cdef bint suits_columns(double baskets, double items, double occurrences, double skew) noexcept:
    # Whether columns would count all pairs of items sooner than lists. `skew` is how many times
    # more pairs the baskets hold than if they were equally long.
    cdef double pairs = skew * occurrences * occurrences / baskets / 2
    cdef double in_columns = items * items / 2 * (COLUMN_COST + WORD_COST * baskets / 64)
    cdef double in_lists = (pairs + 2 * occurrences) * PAIR_COST + items * CHILD_COST
    return in_columns < in_lists


@cython.final
cdef class ListSearch:
    def __init__(self, DepthFirst dfs, ColumnSearch columns, item_count):
        self.dfs = dfs
        self.columns = columns
        self.tally, self.seen = np.zeros((2, item_count + 1), np.uint32)
        self.place_of, self.bitmap = np.zeros((2, item_count + 1), np.uint64)

    cdef int visit(self, const Node* parent, Occurrences own, int64_t position) except -1:
        # The child that adds the candidate at `position`, and has these baskets.
        cdef DepthFirst dfs = self.dfs
        cdef uint32_t item, chosen = parent.items[position]
        cdef int64_t i, found = 0, counted = parent.live  # so many of the parent's items matter
        if dfs.target == FREQUENT:
            counted = position if parent.length + 1 < dfs.max_length else 0
        if counted > own.count * SWEPT_PER_BASKET:
            found = self.count_few(own, parent.items[counted - 1] + 1)
        elif counted:
            found = self.count_many(own, parent.items, counted)
        cdef Node node
        dfs.begin(&node, parent, own.count, found, 0)
        for i in range(found):
            item = self.seen[i]
            if item != chosen:
                classify_item(dfs, &node, item, self.tally[item])
            if item < chosen:
                node.candidates = node.live
            self.tally[item] = 0
        if node.taken_count and node.taken[node.taken_count - 1] > chosen:
            return 0  # all baskets hold an excluded item
        if not dfs.arrive(&node, parent, chosen):
            return 0
        cdef int64_t occurrences = 0
        for i in range(node.live):
            occurrences += node.counts[i]
        if suits_columns(node.count, node.live, occurrences, self.skew):
            return self.switch_to_columns(&node, own)
        return self.extend(&node, own, occurrences)

    cdef int64_t count_many(self, Occurrences own, const uint32_t* items,
                            int64_t item_count) noexcept:
        # Leaves the frequent ones of `items` in `seen`, ascending, and their counts in `tally`.
        # Returns how many they are. The baskets hold no other item below the last of these.
        cdef uint32_t* tally = &self.tally[0]
        cdef uint32_t last = items[item_count - 1]
        cdef int64_t i, length, lengths = 1
        cdef double squares = 1
        cdef Basket basket
        for i in range(own.count):
            basket = fetch(own, i)
            length = 0
            while basket[length] <= last:
                tally[basket[length]] += 1
                length += 1
            lengths += length
            squares += length * length
        self.skew = squares * own.count / (<double>lengths * lengths)
        return pick_frequent(items, item_count, tally, self.dfs.min_count, &self.seen[0])

    cdef int64_t count_few(self, Occurrences own, uint32_t limit) noexcept:
        # The same for the items below `limit`, where most don't occur, so it notes those that do.
        cdef uint32_t* tally = &self.tally[0]
        cdef uint32_t* seen = &self.seen[0]
        cdef int64_t i, kinds = 0
        cdef uint32_t item
        cdef double length, lengths = 1, squares = 1
        cdef Basket basket
        for i in range(own.count):
            basket = fetch(own, i)
            while basket[0] < limit:
                seen[kinds] = item = basket[0]
                kinds += tally[item] == 0
                tally[item] += 1
                basket += 1
            length = basket - own.baskets[i]
            lengths += length
            squares += length * length
        self.skew = squares * own.count / (lengths * lengths)
        kinds = pick_frequent(seen, kinds, tally, self.dfs.min_count, seen)
        return sort_items(seen, kinds, &self.bitmap[0])

    cdef int switch_to_columns(self, const Node* node, Occurrences own) except -1:
        # To need no branch, the items that aren't live share a spare column, which comes first.
        cdef int64_t i, words = words_for(own.count)
        cdef size_t size = (1 + node.live) * words * sizeof(uint64_t)
        cdef uint64_t* bits = <uint64_t*>self.dfs.memory(node.depth, CONVERTED, size)
        memset(bits, 0, size)
        cdef uint64_t* column_start = &self.place_of[0]
        cdef uint32_t last = node.items[node.live - 1]
        cdef uint64_t* word
        cdef Basket basket
        for i in range(node.live):
            column_start[node.items[i]] = (1 + i) * words
        for i in range(own.count):
            basket = fetch(own, i)
            word = bits + (i >> 6)
            while basket[0] <= last:
                word[column_start[basket[0]]] |= bit(i & 63)
                basket += 1
        for i in range(node.live):
            column_start[node.items[i]] = 0
        return self.columns.extend(node, Columns(bits + words, words))

    cdef int extend(self, const Node* node, Occurrences own, int64_t occurrences) except -1:
        cdef Basket* lists = self.deliver(node, own, occurrences)
        cdef int64_t* starts = <int64_t*>self.dfs.memory(node.depth, HELPER, 8 * (node.live + 1))
        cdef Occurrences run = Occurrences(lists, node.counts[0])
        cdef int64_t position, together = 0
        if self.dfs.target == MAXIMAL:
            together = keep_longest_run(node, self.dfs.min_count, &run)
        starts[0] = 0
        for position in range(node.candidates):
            starts[position + 1] = starts[position] + node.counts[position]
        cdef Children children
        cdef Occurrences child
        self.dfs.list_children(&children, node, together, occurrences)
        while (position := self.dfs.next_child(&children, node)) >= 0:
            child = Occurrences(lists + starts[position], node.counts[position])
            self.visit(node, run if position + 1 == together else child, position)
        return 0

    cdef Basket* deliver(self, const Node* node, Occurrences own, int64_t occurrences) except NULL:
        # Copy the live items to a new stream. Returns the lists of their occurrences, end to end.
        # To need no branch, the other items write to a spare place, which comes first.
        cdef size_t list_bytes = (1 + occurrences) * sizeof(Basket)
        cdef size_t stream_bytes = (occurrences + own.count) * sizeof(uint32_t)
        cdef Basket* lists = <Basket*>self.dfs.memory(node.depth, CONVERTED,
                                                      list_bytes + stream_bytes)
        cdef uint32_t* copy = <uint32_t*>(lists + 1 + occurrences)
        cdef uint64_t* next_place = &self.place_of[0]
        cdef uint32_t item, last = node.items[node.live - 1]
        cdef int64_t i, is_live, place = 1
        cdef Basket basket, copied
        for i in range(node.live):
            next_place[node.items[i]] = place
            place += node.counts[i]
        for i in range(own.count):
            basket = fetch(own, i)
            copied = copy
            while basket[0] <= last:
                item = basket[0]
                place = next_place[item]
                is_live = place != 0
                lists[place] = copied
                next_place[item] = place + is_live
                copy[0] = item
                copy += is_live
                basket += 1
            copy[0] = END
            copy += 1
        for i in range(node.live):
            next_place[node.items[i]] = 0
        return lists + 1


cdef inline int64_t pick_frequent(const uint32_t* items, int64_t count, uint32_t* tally,
                                  int64_t min_count, uint32_t* frequent) noexcept:
    # Copy the frequent items, and clear the tally of the others. Returns how many were copied.
    cdef int64_t i, found = 0
    cdef uint32_t item, is_frequent
    for i in range(count):
        frequent[found] = item = items[i]
        is_frequent = tally[item] >= min_count
        found += is_frequent
        tally[item] *= is_frequent
    return found


cdef inline Basket fetch(Occurrences own, int64_t i) noexcept:
    cdef Basket later = own.baskets[min(i + LOOK_AHEAD, own.count - 1)]
    prefetch(later)
    prefetch(later + LINE_ITEMS - 1)  # even a short basket often runs into the next cache line
    return own.baskets[i]


cdef int64_t keep_longest_run(const Node* node, int64_t min_count, Occurrences* first) noexcept:
    # How many of the first candidates are frequent together. `first` comes with the baskets of
    # the first candidate, in a stream of the live items, and keeps those that hold all of these.
    cdef int64_t together, i, holding
    cdef uint32_t item
    for together in range(1, node.candidates):
        item = node.items[together]
        holding = 0
        for i in range(first.count):
            holding += first.baskets[i][together] == item
        if holding < min_count:
            return together
        holding = 0
        for i in range(first.count):
            first.baskets[holding] = first.baskets[i]
            holding += first.baskets[i][together] == item
        first.count = holding
    return node.candidates
