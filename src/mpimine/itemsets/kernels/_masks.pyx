"""The search on *masks*, for a deep search among at most 64 candidates. See `_dfs.pyx`.

A basket is one word with a bit for each item. Baskets that agree on the candidates merge into one
row with a weight, so deep nodes have few rows, however many baskets they stand for.

A merged row keeps the AND of its excluded bits. That tells whether all baskets hold an excluded
item, but not how many do, which maximal sets need. For that, and for the excluded items beyond the
64th, the search looks back at the columns that it took over from.
"""

cimport cython
from libc.string cimport memset

from mpimine.itemsets.kernels._scheduler cimport Children
from mpimine.itemsets.kernels._dfs cimport CLOSED, FREQUENT, HELPER, MAXIMAL, classify_item
from mpimine.itemsets.kernels.counting cimport (
    count_bits, intersect, lacks_at_most, low_bits, transpose
)
from mpimine._native.bits cimport bit, count_ones, leading_zeros, lowest_bit, table_bits

import numpy as np

cdef enum:
    SLOT_BITS = 16
    MERGE_FROM = 3  # candidates; fewer don't read the rows often enough to repay a merge
    THIN_FROM = 10  # candidates; fewer don't ask the columns often enough to repay a recount
    ROW_COST = 5  # nanoseconds


@cython.final
cdef class MaskSearch:
    def __init__(self, DepthFirst dfs):
        self.dfs = dfs
        self.slots = np.zeros(1 << SLOT_BITS, np.uint32)

    cdef int take_over(self, const Node* node, const uint64_t* columns, int64_t words) except -1:
        # Search the children of a node whose live items have `columns`, of shape (live, words).
        cdef size_t row_bytes = 64 * words * sizeof(MaskRow)
        cdef size_t level_bytes = (node.candidates + 1) * words * sizeof(uint64_t)
        cdef char* memory = <char*>self.dfs.memory(node.depth, HELPER, row_bytes + level_bytes)
        self.item_of = node.items
        self.columns = columns
        self.words = words
        self.level_baskets = <uint64_t*>(memory + row_bytes)
        self.levels_made = 0
        cdef Masks masks
        masks.rows = <MaskRow*>memory
        masks.candidates = low_bits(node.candidates)
        masks.excluded = low_bits(node.live) & ~masks.candidates
        masks.overflow = low_bits(node.live - 64)
        masks.level = 0
        fill_rows(&masks, columns, min(node.live, 64), words)
        self.merge_equal(&masks)
        return self.extend(node, &masks)

    cdef int extend(self, const Node* node, const Masks* masks) except -1:
        cdef Run run = Run(0, 0)
        if self.dfs.target == MAXIMAL:
            run = longest_run(masks, self.dfs.min_count)
        cdef int64_t position, together = count_ones(run.items)
        cdef uint64_t bit_at[MOST_CANDIDATES]
        cdef uint64_t left = masks.candidates
        for position in range(node.candidates):
            bit_at[position] = left & -left
            left &= left - 1
        cdef Children children
        self.dfs.list_children(&children, node, together, ROW_COST * masks.size)
        while (position := self.dfs.next_child(&children, node)) >= 0:
            if position + 1 == together:
                self.visit(node, masks, run.items, run.count)
            else:
                self.visit(node, masks, bit_at[position], node.counts[position])
        return 0

    cdef int visit(self, const Node* parent, const Masks* above, uint64_t chosen,
                   int64_t count) except -1:
        # The child whose baskets hold the `chosen` items: one candidate, or a run of them.
        cdef int top = 63 - leading_zeros(chosen)
        cdef uint64_t lower = above.candidates & (bit(top) - 1)
        cdef uint64_t just_passed = above.candidates & ~lower & ~bit(top)
        cdef Node node
        self.dfs.begin(&node, parent, count, count_ones(lower), (above.size + 1) * sizeof(MaskRow))
        cdef Masks masks = Masks(<MaskRow*>node.baskets, 0, 0, above.excluded | just_passed,
                                 above.overflow, above.level + 1)
        cdef uint64_t in_all = select_rows(above, chosen, &masks)
        if self.dfs.target != FREQUENT and in_all & masks.excluded:
            return 0
        cdef uint32_t counts[64]
        cdef int place
        cdef int64_t live
        count_bits(masks.rows, masks.size, lower, counts)
        while lower:
            place = lowest_bit(lower)
            lower &= lower - 1
            live = node.live
            classify_item(self.dfs, &node, self.item_of[place], counts[place])
            masks.candidates |= <uint64_t>(node.live - live) << place
        node.candidates = node.live
        if self.dfs.target == MAXIMAL or masks.overflow:
            self.chosen[masks.level] = chosen
            self.levels_made = min(self.levels_made, masks.level)
            if self.is_subsumed(&node, &masks, just_passed):
                return 0
        if not self.dfs.arrive(&node, parent, self.item_of[top]):
            return 0
        if node.candidates >= MERGE_FROM:
            self.merge_equal(&masks)
        return self.extend(&node, &masks)

    cdef bint is_subsumed(self, const Node* node, Masks* masks, uint64_t just_passed) noexcept:
        # Whether an excluded item rules the node out. Also drops those that no longer can.
        cdef int64_t min_count = self.dfs.min_count, slack = node.count - min_count
        if node.candidates >= THIN_FROM:
            masks.overflow = self.holding(masks, masks.overflow, 64, slack, False)
            if self.dfs.target == MAXIMAL:
                masks.excluded = self.holding(masks, masks.excluded, 0, slack, False)
        if self.dfs.target == CLOSED:
            return self.holding(masks, masks.overflow, 64, 0, True) != 0
        if node.candidates:
            return False
        # The rows count the items just passed over exactly, and the others too low.
        cdef uint32_t counts[64]
        cdef uint64_t left = masks.excluded
        count_bits(masks.rows, masks.size, left, counts)
        while left:
            if counts[lowest_bit(left)] >= min_count:
                return True
            left &= left - 1
        return (self.holding(masks, masks.excluded & ~just_passed, 0, slack, True) != 0
                or self.holding(masks, masks.overflow, 64, slack, True) != 0)

    cdef uint64_t holding(self, const Masks* masks, uint64_t items, int first_column,
                          int64_t slack, bint just_one) noexcept:
        # Those of `items` that lie in all but at most `slack` of the node's baskets.
        if not items:
            return 0
        cdef const uint64_t* baskets = self.baskets_at(masks.level)
        cdef const uint64_t* column
        cdef uint64_t found = 0
        while items and not (found and just_one):
            column = self.columns + (first_column + lowest_bit(items)) * self.words
            if lacks_at_most(column, baskets, slack, self.words):
                found |= items & -items
            items &= items - 1
        return found

    cdef const uint64_t* baskets_at(self, int level) noexcept:
        # The baskets of the open node at a level, as a column.
        cdef uint64_t* baskets = self.level_baskets + level * self.words
        if level < self.levels_made:
            return baskets
        cdef const uint64_t* so_far
        cdef uint64_t items
        if level == 0:
            memset(baskets, 0xFF, self.words * sizeof(uint64_t))
        else:
            so_far = self.baskets_at(level - 1)
            items = self.chosen[level]
            while items:
                intersect(so_far, self.columns + lowest_bit(items) * self.words, baskets,
                          self.words)
                so_far = baskets
                items &= items - 1
        self.levels_made = level + 1
        return baskets

    cdef void merge_equal(self, Masks* masks) noexcept:
        # A missed merge costs only time, so this table needs no probing, clearing or branch.
        cdef MaskRow* rows = masks.rows
        cdef uint64_t key_bits = masks.candidates
        cdef int shift = 64 - min(table_bits(masks.size), SLOT_BITS)
        cdef int64_t i, twin, is_new, kept = 0
        cdef uint32_t* slots = &self.slots[0]
        cdef uint32_t* slot
        cdef MaskRow row
        for i in range(masks.size):
            row = rows[i]
            slot = slots + ((row.items & key_bits) * 0x9E3779B97F4A7C15ULL >> shift)
            twin = min(<int64_t>slot[0], i)
            is_new = (twin >= kept) | ((rows[twin].items ^ row.items) & key_bits != 0)
            rows[kept] = MaskRow(row.items, 0)  # a new row's twin, empty as yet
            twin += (kept - twin) & -is_new
            rows[twin].items &= row.items
            rows[twin].weight += row.weight
            slot[0] = twin
            kept += is_new
        masks.size = kept


cdef void fill_rows(Masks* masks, const uint64_t* columns, int64_t items, int64_t words) noexcept:
    # A row for each basket that holds a candidate, 64 baskets at a time.
    cdef uint64_t square[64]
    cdef int64_t word, i, size = 0
    for word in range(words):
        for i in range(64):
            square[i] = columns[i * words + word] if i < items else 0
        transpose(square)
        for i in range(64):
            masks.rows[size] = MaskRow(square[i], 1)
            size += square[i] & masks.candidates != 0
    masks.size = size


cdef inline uint64_t select_rows(const Masks* above, uint64_t chosen, Masks* masks) noexcept:
    # Copy the rows that hold all `chosen` items. Returns the items that all of those hold.
    cdef const MaskRow* rows = above.rows
    cdef MaskRow* selected = masks.rows
    cdef uint64_t holds, in_all = ~0ULL
    cdef int64_t i, size = 0
    for i in range(above.size):
        holds = chosen & ~rows[i].items == 0
        in_all &= rows[i].items | (holds - 1)
        selected[size] = rows[i]
        size += holds
    masks.size = size
    return in_all


cdef Run longest_run(const Masks* masks, int64_t min_count) noexcept:
    # The most first candidates that are frequent together.
    cdef uint32_t stopped_at[64]  # the weight of the rows whose first missing candidate this is
    cdef uint64_t missing, left = masks.candidates
    cdef Run run = Run(masks.candidates, 0)
    cdef int64_t i
    cdef int top
    while left:
        stopped_at[lowest_bit(left)] = 0
        left &= left - 1
    for i in range(masks.size):
        missing = masks.candidates & ~masks.rows[i].items
        if missing:
            stopped_at[lowest_bit(missing)] += masks.rows[i].weight
        else:
            run.count += masks.rows[i].weight
    while run.count < min_count:
        top = 63 - leading_zeros(run.items)
        run.items ^= bit(top)
        run.count += stopped_at[top]
    return run
