"""Sum the value of each itemset of a trie: its items' amounts, in the baskets that hold it.

The walk goes down the trie with a *projection*: the baskets that hold the current itemset, cut to
the items that occur below it. One sweep over a projection gives the values of all the children.
Baskets that the cut makes alike become one row, since values only add up. This is LCM's occurrence
deliver and database reduction, with amounts in place of weights.

In dense data, most itemsets below a node add only some of the few most frequent items. Those are
all summed at once, in a *cube* with a row for each subset of these items.

Amounts are unsigned, so sums wrap around, and a negative one comes out right as int64.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memset

from mpimine.itemsets.kernels._baskets cimport END
from mpimine.itemsets.kernels._writer cimport Record
from mpimine._native.bits cimport mix

import numpy as np

cdef enum:
    MOST_CUBE_ITEMS = 13  # whose cube still suits the cache


cdef struct Projection:  # row r has the cells from starts[r] to starts[r + 1], by ascending item
    size_t rows
    uint64_t* shared  # by row: the amounts of the current itemset's items
    uint64_t* amounts  # by cell
    uint32_t* starts
    uint32_t* items  # by cell


cdef struct Occurrence:
    uint32_t row
    uint32_t cell


cdef struct Tally:  # of an item, in the projection at hand
    uint64_t total
    uint32_t rows
    uint32_t next  # where its next occurrence goes; 0 if it needs none


cdef struct Branch:  # a child that has children
    size_t record
    uint32_t first, count  # its occurrences


cdef void* allocated(size_t size) except NULL:
    cdef void* memory = malloc(size + 1)
    if memory == NULL:
        raise MemoryError
    return memory


cdef int make_room(Projection* table, size_t rows, size_t cells) except -1:
    # An empty projection. One `free` of `shared` releases it.
    table.shared = <uint64_t*>allocated(12 * (rows + cells + 2))
    table.amounts = table.shared + rows + 1
    table.starts = <uint32_t*>(table.amounts + cells + 1)
    table.items = table.starts + rows + 1
    table.rows = table.starts[0] = 0
    return 0


@cython.final
cdef class ValueSums:
    """The sums so far, as int64: `of_records` for a trie that holds each path once, `of_items`."""

    cdef readonly object of_records, of_items
    cdef object arrays  # which keeps them alive
    cdef const Record* records
    cdef size_t record_count
    cdef uint64_t* sums
    cdef size_t* ends  # by record: the row after its last descendant
    cdef Tally* tallies  # by item
    cdef uint64_t* item_keys  # by item: random bits, whose sum is the hash of a row
    cdef uint64_t* cube
    cdef size_t* marks  # by item: the first record of the latest run that it was seen in

    def __init__(self, const uint32_t[:, ::1] records, Py_ssize_t item_count):
        cdef uint64_t[::1] sums = np.zeros(len(records) + 1, np.uint64)
        cdef size_t[::1] ends = np.empty(len(records) + 1, np.uintp)
        cdef uint64_t[:, ::1] tallies = np.zeros((item_count + 1, 2), np.uint64)
        cdef size_t[::1] marks = np.zeros(item_count + 1, np.uintp)
        cdef uint64_t[::1] item_keys = np.empty(item_count + 1, np.uint64)
        cdef uint64_t[::1] cube = np.empty((MOST_CUBE_ITEMS + 1) << MOST_CUBE_ITEMS, np.uint64)
        self.arrays = records, sums, ends, tallies, marks, item_keys, cube
        self.item_keys, self.cube = &item_keys[0], &cube[0]
        self.records, self.record_count = <const Record*>&records[0, 0], len(records)
        self.sums, self.ends, self.marks = &sums[0], &ends[0], &marks[0]
        self.tallies = <Tally*>&tallies[0, 0]
        self.of_records = np.asarray(sums)[:len(records)].view(np.int64)
        self.of_items = np.zeros(item_count, np.int64)
        cdef size_t row, end
        for row in range(<size_t>item_count):
            item_keys[row] = mix(mix(0, row + 1), row)
        for row in reversed(range(self.record_count)):
            end = row + 1
            while end < self.record_count and self.records[end].depth > self.records[row].depth:
                end = ends[end]
            ends[row] = end

    def add(self, const int64_t[::1] offsets, const uint32_t[::1] items,
            const int64_t[::1] amounts, const uint32_t[::1] codes, const uint32_t[::1] stream):
        """Add some baskets, with an amount for each item. `recode` made their `stream`."""
        cdef uint64_t[::1] of_items = self.of_items.view(np.uint64)
        cdef uint64_t[::1] in_basket = np.zeros(len(of_items), np.uint64)  # of an item's repeats
        cdef Projection table
        cdef Py_ssize_t basket, at, word = 0, used = 0
        cdef uint32_t item
        cdef bint is_kept
        make_room(&table, len(offsets), len(stream))
        try:
            for basket in range(len(offsets) - 1):
                is_kept = False
                for at in range(offsets[basket], offsets[basket + 1]):
                    item = codes[items[at]]
                    if item != END:
                        in_basket[item] += amounts[at]
                        is_kept = True
                if not is_kept:
                    continue
                while stream[word] != END:
                    item = stream[word]
                    table.items[used], table.amounts[used] = item, in_basket[item]
                    of_items[item] += in_basket[item]
                    in_basket[item] = 0
                    used += 1
                    word += 1
                word += 1
                table.shared[table.rows] = 0
                table.rows += 1
                table.starts[table.rows] = used
            self.visit(0, self.record_count, &table)
        finally:
            free(table.shared)

    cdef int visit(self, size_t first, size_t stop, const Projection* table) except -1:
        # Add to the sums of the records from `first` to `stop`, which are all of one parent's.
        cdef Tally* tallies = self.tallies
        cdef Tally* tally
        cdef size_t row, cell, index, child = first, branch_count = 0, used = 1
        cdef uint64_t shared
        PyErr_CheckSignals()
        while child < stop:
            tallies[self.records[child].item] = Tally(0, 0, 0)
            branch_count += self.ends[child] > child + 1
            child = self.ends[child]
        for row in range(table.rows):
            shared = table.shared[row]
            for cell in range(table.starts[row], table.starts[row + 1]):
                tally = &tallies[table.items[cell]]
                tally.total += shared + table.amounts[cell]
                tally.rows += 1

        cdef Branch* branches = <Branch*>allocated(
            branch_count * sizeof(Branch) + (table.starts[table.rows] + 1) * sizeof(Occurrence))
        cdef Occurrence* occurrences = <Occurrence*>(branches + branch_count)
        child, branch_count = first, 0
        while child < stop:
            tally = &tallies[self.records[child].item]
            self.sums[child] += tally.total
            if self.ends[child] > child + 1 and tally.rows:
                branches[branch_count] = Branch(child, used, tally.rows)
                branch_count += 1
                tally.next = used
                used += tally.rows
            child = self.ends[child]
        for row in range(table.rows if branch_count else 0):
            for cell in range(table.starts[row], table.starts[row + 1]):
                tally = &tallies[table.items[cell]]
                occurrences[tally.next] = Occurrence(row, cell)  # place 0 takes the unwanted
                tally.next += tally.next != 0
        for index in range(branch_count):
            tallies[self.records[branches[index].record].item].next = 0
        try:
            for index in range(branch_count):
                self.descend(branches[index], occurrences + branches[index].first, table)
        finally:
            free(branches)
        return 0

    cdef size_t sum_by_cube(self, Branch branch, const Occurrence* occurrences,
                            const Projection* table) noexcept:
        # Sum the first children and all below them, if that pays. Returns the first record left.
        cdef size_t first = branch.record + 1, end = first, items = 0, row, cell, at, half, start
        cdef Occurrence found
        while end < self.ends[branch.record] and self.records[end].item < MOST_CUBE_ITEMS and (
                <size_t>4 << self.records[end].item <= branch.count):
            items, end = self.records[end].item + 1, self.ends[end]
        if end - first <= items:
            return first
        # A row of the cube has each item's amounts, and last the shared ones.
        cdef size_t width = items + 1, size = width << items
        cdef uint32_t subset
        cdef uint32_t subsets[MOST_CUBE_ITEMS + 1]  # of the path's records
        cdef uint64_t* cube = self.cube
        cdef uint64_t* sums
        memset(cube, 0, 8 * size)
        for row in range(branch.count):
            found = occurrences[row]
            subset, cell = 0, table.starts[found.row]
            while cell < found.cell and table.items[cell] < items:
                subset |= 1 << table.items[cell]
                cell += 1
            sums = cube + subset * width
            sums[items] += table.shared[found.row] + table.amounts[found.cell]
            for at in range(table.starts[found.row], cell):
                sums[table.items[at]] += table.amounts[at]
        half = width
        while half < size:  # each subset takes in its supersets, one item at a time
            start = 0
            while start < size:
                for at in range(start, start + half):
                    cube[at] += cube[at + half]
                start += 2 * half
            half *= 2
        subsets[0] = 0
        for row in range(first, end):
            at = self.records[row].depth - self.records[first].depth
            subset = subsets[at + 1] = subsets[at] | 1 << self.records[row].item
            sums = cube + subset * width
            self.sums[row] += sums[items]
            for cell in range(items):
                self.sums[row] += sums[cell] * (subset >> cell & 1)
        return end

    cdef int descend(self, Branch branch, const Occurrence* occurrences,
                     const Projection* table) except -1:
        cdef size_t first = self.sum_by_cube(branch, occurrences, table)
        cdef size_t stop = self.ends[branch.record]
        if first == stop:
            return 0
        cdef size_t row, index, cell, cells = 0
        cdef uint32_t depth = self.records[first].depth
        cdef bint are_leaves = True
        cdef uint64_t shared
        cdef Tally* tallies = self.tallies
        for row in range(first, stop):
            self.marks[self.records[row].item] = first
            tallies[self.records[row].item].total = 0
            are_leaves &= self.records[row].depth == depth
        if are_leaves:  # which need no projection of their own
            for index in range(branch.count):
                row = occurrences[index].row
                shared = table.shared[row] + table.amounts[occurrences[index].cell]
                for cell in range(table.starts[row], occurrences[index].cell):
                    tallies[table.items[cell]].total += shared + table.amounts[cell]
            for row in range(first, stop):
                self.sums[row] += tallies[self.records[row].item].total
            return 0
        for index in range(branch.count):
            cells += occurrences[index].cell - table.starts[occurrences[index].row]
        cdef Projection cut
        make_room(&cut, branch.count, cells)
        try:
            self.project(table, occurrences, branch.count, first, &cut)
            self.visit(first, stop, &cut)
        finally:
            free(cut.shared)
        return 0

    cdef int project(self, const Projection* table, const Occurrence* occurrences, size_t count,
                     size_t mark, Projection* cut) except -1:
        # Fill `cut` with the marked cells before each occurrence, and merge rows of like items.
        cdef size_t slot_count = 4, index, row, cell, start, used, slot, twin
        while slot_count < 2 * count:
            slot_count *= 2
        cdef uint64_t* slots = <uint64_t*>allocated(8 * slot_count)  # half a hash, and a row + 1
        cdef uint64_t key, shared, is_kept
        cdef uint32_t item
        cdef const size_t* marks = self.marks
        cdef const uint64_t* item_keys = self.item_keys
        memset(slots, 0, 8 * slot_count)
        for index in range(count):
            row = occurrences[index].row
            start = used = cut.starts[cut.rows]
            key = 0
            for cell in range(table.starts[row], occurrences[index].cell):
                item = table.items[cell]
                cut.items[used], cut.amounts[used] = item, table.amounts[cell]
                is_kept = marks[item] == mark
                key += item_keys[item] & -is_kept
                used += is_kept
            if used == start:
                continue
            shared = table.shared[row] + table.amounts[occurrences[index].cell]
            slot = key & (slot_count - 1)
            while slots[slot]:
                twin = <uint32_t>slots[slot] - 1
                if (slots[slot] ^ key) >> 32 == 0 and are_alike(cut, twin, start, used):
                    break
                slot = (slot + 1) & (slot_count - 1)
            if slots[slot]:
                cut.shared[twin] += shared
                for cell in range(used - start):
                    cut.amounts[cut.starts[twin] + cell] += cut.amounts[start + cell]
            else:
                cut.shared[cut.rows] = shared
                cut.rows += 1
                cut.starts[cut.rows] = used
                slots[slot] = key >> 32 << 32 | cut.rows
        free(slots)
        return 0


cdef inline bint are_alike(const Projection* table, size_t row, size_t start, size_t stop) noexcept:
    # Whether a row has the items of the cells from `start` to `stop`.
    return table.starts[row + 1] - table.starts[row] == stop - start and not memcmp(
        table.items + table.starts[row], table.items + start, 4 * (stop - start))
