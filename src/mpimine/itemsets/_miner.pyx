"""The local miner's sparse half: occurrence delivery on lists of items, down to where `_masks` can take over.

An *occurrence* points at a basket in a stream. A step counts the items in an itemset's occurrences, copies the
frequent ones to a shorter stream, and hands each candidate the list of its own occurrences in that.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint32_t, uint64_t

from mpimine.itemsets._baskets cimport END, sort_items
from mpimine.itemsets._masks cimport FREQUENT, MAXIMAL, MaskMiner, Node, Span, may_double
from mpimine.itemsets.counting cimport MaskRow
from mpimine.itemsets.eclat cimport Column, Limits, extend_by_columns
from mpimine.native.bits cimport bit, count_ones, prefetch

import numpy as np

ctypedef const uint32_t* Basket

cdef Span WHOLE = Span(0, END)

cdef struct Step:  # an itemset, and the frequent items in its baskets: `candidates` lower ones, then excluded ones
    Basket* baskets
    uint32_t* path
    uint32_t* items
    uint32_t* counts
    int64_t size, length, level, candidates, live, occurrences
    uint32_t limit  # no item from here on matters


cdef list_occurrences(const uint32_t[::1] stream, sizes):
    # The occurrences of each item that has a size, item by item. To need no branch, the others write to a spare place.
    cdef int64_t[::1] steps = np.minimum(sizes, 1), cursors = np.where(sizes, np.cumsum(sizes) - sizes, sizes.sum())
    cdef uint64_t[::1] occurrences = np.empty(sizes.sum() + 1, np.uint64)
    cdef Py_ssize_t at, item, start = 0, end_item = len(sizes) - 1
    for at in range(len(stream) if sizes.any() else 0):
        item = min(stream[at], end_item)
        occurrences[cursors[item]] = <uint64_t>&stream[start]
        cursors[item] += steps[item]
        start += (at + 1 - start) & -<Py_ssize_t>(item == end_item)
    return occurrences


@cython.final
cdef class Miner(MaskMiner):
    cdef uint32_t[::1] tally, frequent, place
    cdef uint64_t[::1] bit_of, column_of

    def mine(self, const uint32_t[::1] stream, const int64_t[:, ::1] tasks):
        """Run each task (item, low, high): the itemsets whose rarest item is that, and whose next is in [low, high).

        Tasks go by ascending item. Returns the number of records after each.
        """
        cdef Py_ssize_t item_count = len(self.spelled) - 1, k, at
        self.tally, self.frequent, self.place = np.zeros((3, item_count + 1), np.uint32)
        self.bit_of, self.column_of = np.zeros((2, item_count + 1), np.uint64)
        # The first 64 items can start from masks, unless a rarer item could be in their closure.
        cdef Py_ssize_t dense = 64 if item_count <= 64 or self.target == FREQUENT else 0
        cdef Node root = Node(NULL, 0, 0, 0, 0, 0, ~0ULL >> max(0, 64 - max(item_count, 1)), 0)
        cdef int64_t[::1] sizes = np.zeros(item_count + 1, np.int64), ends = np.zeros(len(tasks), np.int64)
        cdef Span span
        for at in range(len(stream)):
            sizes[min(stream[at], item_count)] += 1
        if len(tasks) and tasks[0, 0] < dense:
            self.enter_at_root(stream, sizes[item_count], &root)
        listed = np.zeros(item_count + 1, np.int64)
        listed[np.asarray(tasks)[:, 0]], listed[:dense], listed[item_count] = 1, 0, 0
        cdef int64_t[::1] stops = np.cumsum(listed * sizes)
        cdef uint64_t[::1] occurrences = list_occurrences(stream, listed * sizes)
        for at in range(len(tasks)):
            k, span = tasks[at, 0], Span(tasks[at, 1], tasks[at, 2])
            self.out.cut()
            PyErr_CheckSignals()
            if sizes[k] >= self.min_count and k + 1 >= self.min_length:
                if k < dense:
                    self.descend(&root, k, sizes[k], span)
                else:
                    self.visit(NULL, <Basket*>&occurrences[stops[k] - sizes[k]], sizes[k], k, span)
            ends[at] = self.out.size
        return np.asarray(ends)

    cdef int enter_at_root(self, const uint32_t[::1] stream, int64_t baskets, Node* root) except -1:
        cdef uint64_t items = 0, is_end
        cdef Py_ssize_t at, size = 0
        cdef MaskRow* rows = <MaskRow*>self.memory(0, (baskets + 1) * sizeof(MaskRow))
        for at in range(64):
            self.names[at] = at
        for at in range(len(stream)):
            rows[size], is_end = MaskRow(items, 1), stream[at] == END
            size += is_end
            items = (items | <uint64_t>(stream[at] < 64) << (stream[at] & 63)) & (is_end - 1)
        root.rows, root.size = rows, size
        return self.enter(root, NULL)

    cdef int visit(self, const Step* parent, Basket* baskets, int64_t size, uint32_t item, Span span) except -1:
        cdef Step step
        step.baskets, step.size, step.limit = baskets, size, item if self.target == FREQUENT else END
        step.length, step.level = parent.length if parent else 0, parent.level + 2 if parent else 0
        if self.target == FREQUENT and step.length + 1 == self.max_length:
            step.limit = 0
        cdef bint is_few = size <= 64 and span.high == END and may_double(self, step.length + 1, 0, span)
        cdef int64_t found = self.find_columns(&step) if is_few else self.count(&step)
        if not self.describe(&step, parent.path if parent else NULL, item, found):
            return 0
        if span.low == 0 and self.min_length <= step.length <= self.max_length:
            if self.target != MAXIMAL or not step.live:
                self.out.add(step.path, step.length, size)
        if not step.candidates or step.length >= self.max_length or step.length + step.candidates < self.min_length:
            return 0
        if is_few:
            return self.go_few(&step)
        if step.live <= 16 or (step.live <= 64 and 8 * step.occurrences >= size * step.live):
            return self.go_dense(&step, span)
        return self.deliver(&step, span)

    cdef int64_t count(self, const Step* step) noexcept:
        # Leaves the frequent items in `frequent` and their counts in `place`, and returns how many they are.
        cdef uint32_t* tally = &self.tally[0]
        cdef uint32_t* seen = &self.frequent[0]
        cdef int64_t i, kinds = 0, found = 0
        cdef uint32_t item, limit = step.limit
        cdef Basket basket
        for i in range(step.size):
            prefetch(step.baskets[min(i + 12, step.size - 1)])
            basket = step.baskets[i]
            while basket[0] < limit:
                seen[kinds] = item = basket[0]
                kinds += tally[item] == 0
                tally[item] += 1
                basket += 1
        for i in range(kinds):
            seen[found] = item = seen[i]
            found += tally[item] >= self.min_count
            self.place[item], tally[item] = tally[item], 0
        sort_items(seen, found)
        return found

    cdef int64_t find_columns(self, const Step* step) noexcept:
        # As `count`, and leaves each frequent item's baskets in `column_of`.
        cdef uint64_t* columns = &self.bit_of[0]
        cdef uint32_t* seen = &self.frequent[0]
        cdef int64_t i, kinds = 0, found = 0, min_count = self.min_count
        cdef uint64_t column
        cdef uint32_t item, limit = step.limit
        cdef Basket basket
        for i in range(step.size):
            basket = step.baskets[i]
            while basket[0] < limit:
                seen[kinds] = item = basket[0]
                kinds += columns[item] == 0
                columns[item] |= bit(i)
                basket += 1
        for i in range(kinds):
            item = seen[i]
            column, columns[item] = columns[item], 0
            if count_ones(column) >= min_count:
                seen[found], self.column_of[item], self.place[item] = item, column, count_ones(column)
                found += 1
        sort_items(seen, found)
        return found

    cdef int go_few(self, const Step* step) except -1:
        cdef Column* columns = <Column*>self.memory(step.level + 1, step.live * min(step.live, 64) * sizeof(Column))
        cdef int64_t i
        for i in range(step.live):
            columns[i] = Column(self.column_of[step.items[i]], step.items[i])
        return extend_by_columns(self.out, columns, step.live, step.length, step.size,
                                 Limits(self.min_count, self.max_length))

    cdef bint describe(self, Step* step, const uint32_t* path, uint32_t item, int64_t found) except -1:
        # Add `item` to the path, with its closure unless all frequent sets are wanted. False if it lies elsewhere.
        cdef int64_t i, taken = 0, inherited = step.length
        cdef uint32_t other
        step.items = <uint32_t*>self.memory(step.level, 4 * (3 * found + inherited + 1))
        step.counts, step.path = step.items + found, step.items + 2 * found
        step.length = step.candidates = step.live = step.occurrences = 0
        for i in range(found):
            other = self.frequent[i]
            if self.target == FREQUENT or self.place[other] < step.size:
                step.items[step.live], step.counts[step.live] = other, self.place[other]
                step.live, step.candidates = step.live + 1, step.candidates + (other < item)
                step.occurrences += self.place[other]
            elif other > item:
                return False
            elif other < item:
                self.frequent[taken] = other
                taken += 1
        self.frequent[taken], taken, i = item, taken + 1, 0
        while taken or i < inherited:
            if i < inherited and (not taken or path[i] > self.frequent[taken - 1]):
                step.path[step.length], i = path[i], i + 1
            else:
                step.path[step.length], taken = self.frequent[taken - 1], taken - 1
            step.length += 1
        return True

    cdef int go_dense(self, const Step* step, Span span) except -1:
        cdef uint64_t items, candidates = ~0ULL >> (64 - step.candidates)
        cdef Node node = Node(<MaskRow*>self.memory(step.level + 1, (step.size + 1) * sizeof(MaskRow)), step.size,
                              step.length, step.level + 1, step.size, 0, candidates,
                              ~0ULL >> (64 - step.live) & ~candidates)
        cdef uint64_t* bit_of = &self.bit_of[0]
        cdef uint32_t last = step.items[step.live - 1]
        cdef int64_t i
        cdef Basket basket
        for i in range(step.live):
            self.names[i], bit_of[step.items[i]] = step.items[i], bit(i)
        for i in range(step.size):
            prefetch(step.baskets[min(i + 12, step.size - 1)])
            basket, items = step.baskets[i], 0
            while basket[0] <= last:
                items |= bit_of[basket[0]]
                basket += 1
            node.rows[i] = MaskRow(items, 1)
        for i in range(step.live):
            bit_of[step.items[i]] = 0
        self.enter(&node, step.path)
        if self.target == MAXIMAL and self.settle_maximal(&node, span):
            return 0
        return self.extend(&node, step.counts, span)

    cdef int deliver(self, const Step* step, Span span) except -1:
        cdef Basket* lists = <Basket*>self.memory(step.level + 1, 12 * step.occurrences + 4 * step.size + 12)
        cdef uint32_t* copy = <uint32_t*>(lists + 1 + step.occurrences)
        cdef uint32_t* start
        cdef uint64_t* cursor = &self.bit_of[0]  # each item's next place in `lists`; a dropped item's is the spare, 0
        cdef uint32_t item, last = step.items[step.live - 1]
        cdef int64_t i, at = 1, first = self.out.size
        cdef Basket basket
        for i in range(step.live):
            cursor[step.items[i]], at = at, at + step.counts[i]
        for i in range(step.size):
            prefetch(step.baskets[min(i + 12, step.size - 1)])
            basket, start = step.baskets[i], copy
            while basket[0] <= last:
                item, at, basket = basket[0], cursor[basket[0]], basket + 1
                copy[0], lists[at] = item, start
                copy, cursor[item] = copy + (at != 0), at + (at != 0)
            copy[0] = END
            copy += 1
        lists += 1
        for i in range(step.live):
            cursor[step.items[i]] = 0
        for i in range(step.candidates):
            if step.length + i + 1 >= self.min_length and span.low <= step.items[i] < span.high:
                if step.counts[i] == step.size and may_double(self, step.length, step.length + i + 1, span):
                    self.out.add_doubled(first, step.length, step.items[i], step.size)
                else:
                    self.visit(step, lists, step.counts[i], step.items[i], WHOLE)
            lists += step.counts[i]
        return 0
