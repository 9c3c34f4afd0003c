"""The dense half of the miner: once at most 64 items matter, a basket is one word, and equal baskets merge.

An itemset grows only by items below its last choice, its *candidates*. Higher items that it passed over are *excluded*.
For closed and maximal sets, a candidate that all of its baskets hold is taken at once, and an excluded item that they
all hold ends the branch: those sets are found under that item (LCM's prefix-preserving closure). Merged rows keep the
AND of their excluded bits, which is all that this test needs. Maximality needs counts, so it asks bit columns.
"""

from libc.string cimport memset

from mpimine.itemsets.counting cimport count_bits, count_shared, intersect
from mpimine.native.bits cimport bit, count_ones, leading_zeros, lowest_bit, table_bits

import numpy as np

from mpimine.errors import UserError

cdef enum:
    SLOT_BITS = 16
    MOST_LEVELS = 5000  # of recursion, well within the stack

cdef Span WHOLE = Span(0, 0xFFFFFFFFU)


cdef class MaskMiner:
    def __init__(self, TrieWriter out, item_count, target, min_count, min_length, max_length):
        self.out, self.min_count, self.min_length, self.max_length = out, min_count, min_length, max_length
        self.target = {"frequent": FREQUENT, "closed": CLOSED, "maximal": MAXIMAL}[target]
        self.levels, self.columns = [], Buffer()
        self.slots, self.spelled = np.zeros(1 << SLOT_BITS, np.uint32), np.empty(item_count + 1, np.uint32)

    cdef char* memory(self, int64_t level, size_t size) except NULL:
        # One level of the search's own memory, which deeper levels leave alone.
        while level >= len(self.levels):
            if level > MOST_LEVELS:
                raise UserError(f"the search is {MOST_LEVELS:,} items deep, the limit; set a lower --max-length")
            self.levels.append(Buffer())
        (<Buffer>self.levels[level]).reserve(size)
        return (<Buffer>self.levels[level]).data

    cdef int enter(self, Node* node, const uint32_t* fixed) except -1:
        # Start from a node with one row for each basket, whose own items are `fixed`. `names` gives each bit's item.
        cdef int64_t row
        cdef uint64_t bits
        self.fixed, self.fixed_length = fixed, node.length
        if self.target == MAXIMAL:  # 64 columns, then the baskets of the itemset at each of 66 levels
            self.words = node.size // 64 + 1
            self.columns.reserve(130 * 8 * self.words)
            memset(self.columns.data, 0, 64 * 8 * self.words)
            memset(self.baskets_of(0), 255, 8 * self.words)
            for row in range(node.size):
                bits = node.rows[row].items
                while bits:
                    (<uint64_t*>self.columns.data)[lowest_bit(bits) * self.words + row // 64] |= bit(row % 64)
                    bits &= bits - 1
        node.size = self.merge_equal(node.rows, node.size, node.candidates)
        return 0

    cdef uint64_t* baskets_of(self, int64_t chosen_count) noexcept:
        return <uint64_t*>self.columns.data + (64 + chosen_count) * self.words

    cdef int64_t merge_equal(self, MaskRow* rows, int64_t size, uint64_t keep) noexcept:
        # A missed merge costs only time, so this table needs no probing, no clearing and no branch.
        cdef int shift = 64 - min(table_bits(size), SLOT_BITS)
        cdef int64_t i, at, is_new, kept = 0
        cdef uint32_t* slot
        cdef MaskRow row
        for i in range(size):
            row = rows[i]
            slot = &self.slots[(row.items & keep) * 0x9E3779B97F4A7C15ULL >> shift]
            at = min(<int64_t>slot[0], i)
            is_new = (at >= kept) | ((rows[at].items ^ row.items) & keep != 0)
            rows[kept].items, rows[kept].weight = row.items, 0
            at += (kept - at) & -is_new
            rows[at].items &= row.items
            rows[at].weight += row.weight
            slot[0] = at
            kept += is_new
        return kept

    cdef int extend(self, const Node* node, const uint32_t* counts, Span span) except -1:
        cdef int64_t first = self.out.size, reach = node.length  # the longest itemset under the current candidate
        cdef uint64_t left = node.candidates if node.length < self.max_length else 0
        cdef int item
        while left:
            item, left, reach = lowest_bit(left), left & (left - 1), reach + 1
            if reach < self.min_length or not span.low <= self.names[item] < span.high:
                continue
            if counts[item] == node.count and may_double(self, node.length, reach, span):
                self.out.add_doubled(first, node.length, self.names[item], node.count)
            else:
                self.descend(node, item, counts[item], WHOLE)
        return 0

    cdef int descend(self, const Node* parent, int item, uint32_t count, Span span) except -1:
        cdef uint64_t lower = parent.candidates & (bit(item) - 1), shared = ~0ULL, holds, left
        cdef Node node = Node(NULL, 0, parent.length + 1, parent.level + 1, count, parent.chosen | bit(item), lower,
                              parent.excluded | (parent.candidates & ~lower & ~bit(item)))
        cdef uint32_t counts[64]
        cdef int64_t i, depth
        if self.target == FREQUENT and (not lower or node.length == self.max_length):
            return self.report(node.chosen, node.length, count) if span.low == 0 else 0
        node.rows = <MaskRow*>self.memory(node.level, (parent.size + 1) * sizeof(MaskRow))
        for i in range(parent.size):
            node.rows[node.size], holds = parent.rows[i], parent.rows[i].items >> item & 1
            shared &= parent.rows[i].items | (holds - 1)
            node.size += holds
        if self.target != FREQUENT:
            if shared & node.excluded:
                return 0
            node.chosen, node.candidates = node.chosen | (shared & lower), lower & ~shared
            node.length += count_ones(shared & lower)
        count_bits(node.rows, node.size, node.candidates, counts)
        left = node.candidates
        while left:
            i, left = lowest_bit(left), left & (left - 1)
            node.candidates ^= <uint64_t>(counts[i] < self.min_count) << i
        if count_ones(node.candidates) > 2:  # fewer don't read the rows often enough to repay it
            node.size = self.merge_equal(node.rows, node.size, node.candidates)
        if self.target == MAXIMAL:
            depth = node.length - self.fixed_length
            intersect(self.baskets_of(parent.length - self.fixed_length),
                      <uint64_t*>self.columns.data + item * self.words, self.baskets_of(depth), self.words)
            if self.settle_maximal(&node, span):
                return 0
        elif span.low == 0:
            self.report(node.chosen, node.length, count)
        return self.extend(&node, counts, span)

    cdef bint settle_maximal(self, const Node* node, Span span) except -1:
        # If the itemset is frequent with all of its candidates, nothing else under it can be maximal.
        cdef uint64_t count = 0 if node.candidates else node.count, left = node.candidates
        cdef uint64_t* baskets = self.baskets_of(node.length - self.fixed_length)
        cdef const uint64_t* columns = <uint64_t*>self.columns.data
        cdef int64_t i
        for i in range(node.size if node.candidates else 0):
            count += node.rows[i].weight * (node.candidates & ~node.rows[i].items == 0)
        if count < <uint64_t>self.min_count:
            return False
        while left:
            intersect(baskets, columns + lowest_bit(left) * self.words, baskets, self.words)
            left &= left - 1
        left = node.excluded
        while left:
            if count_shared(baskets, columns + lowest_bit(left) * self.words, self.words) >= <uint64_t>self.min_count:
                return True
            left &= left - 1
        if span.low == 0:
            self.report(node.chosen | node.candidates, node.length + count_ones(node.candidates), count)
        return True

    cdef int report(self, uint64_t chosen, int64_t length, uint32_t count) except -1:
        # Merge the fixed items with the chosen bits, from the rarest item down.
        cdef int64_t taken = 0, i
        cdef int top
        if not self.min_length <= length <= self.max_length:
            return 0
        for i in range(length):
            top = 63 - leading_zeros(chosen | 1)
            if taken < self.fixed_length and (not chosen or self.fixed[taken] > self.names[top]):
                self.spelled[i] = self.fixed[taken]
                taken += 1
            else:
                self.spelled[i] = self.names[top]
                chosen ^= bit(top)
        return self.out.add(&self.spelled[0], length, count)
