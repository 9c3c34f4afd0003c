"""Sum the value of each itemset of a trie: its items' amounts, in the baskets that hold it.

The walk goes down the trie with a *projection*: the baskets that hold the current itemset, cut to
the items that occur below it. One sweep over a projection gives the values of all the children.
Baskets that the cut makes alike become one row, since values only add up. This is LCM's occurrence
deliver and database reduction, with amounts in place of weights.

In dense data, most itemsets below a node add only some of the few most frequent items. A basket has
those as bits, and their amounts as a vector that projections point to and seldom copy. Their
itemsets are summed all at once, in a *cube* with a vector for each subset of these items.

Amounts are unsigned, so sums wrap around, and a negative one comes out right as int64.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memset

from mpimine.itemsets.kernels._baskets cimport END
from mpimine.itemsets.kernels._writer cimport Record
from mpimine._native._buffer cimport Buffer
from mpimine._native.bits cimport mix, prefetch

import numpy as np

cdef enum:
    FEW = 8  # dense items, whose amounts fill a cache line
    TRIED_ROWS = 64  # the fewest that tell whether merging pays
    AHEAD = 16  # rows, whose amounts are fetched while others are added
    DENSE_ITEMS = 13  # the most frequent ones, whose cube still suits the cache


cdef struct Vector:
    uint64_t of_item[DENSE_ITEMS]


cdef struct Corner:  # of a cube: the sums of the rows that have just these dense items
    Vector amounts
    uint64_t shared


cdef struct Row:
    Vector* amounts  # of the dense items
    uint64_t shared  # the amounts of the current itemset's items
    uint32_t bits  # the dense items that it holds
    bint owns_amounts  # or else they are those of a row further up


cdef struct Projection:  # row r has the cells from starts[r] to starts[r + 1], by ascending item
    size_t row_count, vector_count
    Row* rows
    Vector* vectors
    uint64_t* amounts  # by cell, which is an item that isn't dense
    uint32_t* starts
    uint32_t* items  # by cell
    uint32_t* owners  # by cell: its row, so that a sweep is one loop, which is quicker than two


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


cdef void* room_in(Buffer memory, size_t size) except NULL:
    memory.reserve(size)
    return memory.data


cdef int make_room(Projection* table, Buffer memory, size_t rows, size_t vectors,
                   size_t cells) except -1:
    # An empty projection, which lasts as long as `memory`.
    table.rows = <Row*>room_in(
        memory, (rows + 1) * (sizeof(Row) + 4) + vectors * sizeof(Vector) + (cells + 1) * 16)
    table.vectors = <Vector*>(table.rows + rows + 1)
    table.amounts = <uint64_t*>(table.vectors + vectors)
    table.starts = <uint32_t*>(table.amounts + cells + 1)
    table.items = table.starts + rows + 1
    table.owners = table.items + cells + 1
    table.row_count = table.vector_count = table.starts[0] = 0
    return 0


cdef inline void add_vector(Vector* total, const Vector* other, size_t items) noexcept:
    # Add at least the first `items`. The compiler adds several at once, from a copy of fixed size.
    cdef Vector copy = other[0]
    cdef int item
    for item in range(FEW):
        total.of_item[item] += copy.of_item[item]
    if items > FEW:
        for item in range(FEW, DENSE_ITEMS):
            total.of_item[item] += copy.of_item[item]


cdef inline void give_own_amounts(Projection* table, Row* row) noexcept:
    if not row.owns_amounts:
        table.vectors[table.vector_count] = row.amounts[0]
        row.amounts, row.owns_amounts = &table.vectors[table.vector_count], True
        table.vector_count += 1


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
    cdef Corner* cube
    cdef size_t* marks  # by item: the first record of the latest run that it was seen in

    def __init__(self, const uint32_t[:, ::1] records, Py_ssize_t item_count):
        cdef uint64_t[::1] sums = np.zeros(len(records) + 1, np.uint64)
        cdef size_t[::1] ends = np.empty(len(records) + 1, np.uintp)
        cdef uint64_t[:, ::1] tallies = np.zeros((item_count + 1, 2), np.uint64)
        cdef size_t[::1] marks = np.zeros(item_count + 1, np.uintp)
        cdef uint64_t[::1] item_keys = np.empty(item_count + 1, np.uint64)
        cdef uint64_t[::1] cube = np.empty((DENSE_ITEMS + 1) << DENSE_ITEMS, np.uint64)
        self.arrays = records, sums, ends, tallies, marks, item_keys, cube
        self.item_keys, self.cube = &item_keys[0], <Corner*>&cube[0]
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
        cdef Row* row
        cdef Vector nothing
        memset(&nothing, 0, sizeof(Vector))
        cdef Buffer memory = Buffer()
        make_room(&table, memory, len(offsets), len(offsets), len(stream))
        for basket in range(len(offsets) - 1):
            is_kept = False
            for at in range(offsets[basket], offsets[basket + 1]):
                item = codes[items[at]]
                if item != END:
                    in_basket[item] += amounts[at]
                    is_kept = True
            if not is_kept:
                continue
            row = &table.rows[table.row_count]
            row[0] = Row(&nothing, 0, 0, False)
            while stream[word] != END:
                item = stream[word]
                if item < DENSE_ITEMS:
                    give_own_amounts(&table, row)
                    row.amounts.of_item[item] = in_basket[item]
                    row.bits |= 1 << item
                else:
                    table.items[used], table.amounts[used] = item, in_basket[item]
                    table.owners[used] = table.row_count
                    used += 1
                of_items[item] += in_basket[item]
                in_basket[item] = 0
                word += 1
            word += 1
            table.row_count += 1
            table.starts[table.row_count] = used
        self.visit(0, self.record_count, &table)

    cdef int visit(self, size_t first, size_t stop, const Projection* table) except -1:
        # Add to the sums of the records from `first` to `stop`, which are all of one parent's.
        first = self.sum_dense(first, stop, table.rows, table.row_count)
        if first == stop:
            return 0
        cdef Tally* tallies = self.tallies
        cdef Tally* tally
        cdef size_t cell, index, child = first, branch_count = 0, used = 1
        cdef size_t cells = table.starts[table.row_count]
        PyErr_CheckSignals()
        while child < stop:
            tallies[self.records[child].item] = Tally(0, 0, 0)
            branch_count += self.ends[child] > child + 1
            child = self.ends[child]
        for cell in range(cells):
            tally = &tallies[table.items[cell]]
            tally.total += table.rows[table.owners[cell]].shared + table.amounts[cell]
            tally.rows += 1

        cdef Buffer memory = Buffer()
        cdef Branch* branches = <Branch*>room_in(
            memory, branch_count * sizeof(Branch) + (cells + 1) * sizeof(Occurrence))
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
        for cell in range(cells if branch_count else 0):
            tally = &tallies[table.items[cell]]
            occurrences[tally.next] = Occurrence(table.owners[cell], cell)  # 0 takes the unwanted
            tally.next += tally.next != 0
        for index in range(branch_count):
            tallies[self.records[branches[index].record].item].next = 0
        for index in range(branch_count):
            self.descend(branches[index], occurrences + branches[index].first, table)
        return 0

    cdef int descend(self, Branch branch, const Occurrence* occurrences,
                     const Projection* table) except -1:
        cdef size_t first = branch.record + 1, stop = self.ends[branch.record]
        cdef size_t row, index, cells = 0
        cdef uint32_t item, bits = 0
        cdef bint are_shallow = True  # whether nothing is below a child that isn't dense
        for row in range(first, stop):
            item = self.records[row].item
            if item < DENSE_ITEMS:
                bits |= 1 << item
            else:
                self.marks[item], self.tallies[item].total = first, 0
                are_shallow &= self.ends[row] == row + 1
        if are_shallow:
            return self.sum_shallow(branch, occurrences, table)
        for index in range(branch.count):
            cells += occurrences[index].cell - table.starts[occurrences[index].row]
        cdef Projection cut
        cdef Buffer memory = Buffer()
        make_room(&cut, memory, branch.count, branch.count // 2, cells)
        self.project(table, occurrences, branch.count, first, bits, &cut)
        self.visit(first, stop, &cut)
        return 0

    cdef int sum_shallow(self, Branch branch, const Occurrence* occurrences,
                         const Projection* table) except -1:
        # Sum all that is below a branch, with no projection of its own.
        cdef size_t first, stop = self.ends[branch.record], index, cell
        cdef Buffer memory = Buffer()
        cdef Row* rows = <Row*>room_in(memory, branch.count * sizeof(Row))
        cdef Tally* tallies = self.tallies
        cdef uint64_t shared
        for index in range(branch.count):
            prefetch(&table.rows[occurrences[min(index + AHEAD, branch.count - 1)].row])
            prefetch(&table.amounts[occurrences[min(index + AHEAD, branch.count - 1)].cell])
            rows[index] = table.rows[occurrences[index].row]
            rows[index].shared += table.amounts[occurrences[index].cell]
        first = self.sum_dense(branch.record + 1, stop, rows, branch.count)
        for index in range(branch.count if first < stop else 0):
            shared = rows[index].shared
            for cell in range(table.starts[occurrences[index].row], occurrences[index].cell):
                tallies[table.items[cell]].total += shared + table.amounts[cell]
        for index in range(first, stop):
            self.sums[index] += tallies[self.records[index].item].total
        return 0

    cdef Py_ssize_t sum_dense(self, size_t first, size_t stop, const Row* rows,
                              size_t count) except -1:
        # Sum the dense children, which come first, and all below them. Returns the next record.
        cdef size_t child = first, items = 0, index, kept
        cdef uint32_t item
        cdef uint64_t total
        cdef Corner* corner
        while child < stop and self.records[child].item < DENSE_ITEMS and (
                <size_t>1 << self.records[child].item <= count):  # else most corners are empty
            items, child = self.records[child].item + 1, self.ends[child]
        if items:
            memset(self.cube, 0, sizeof(Corner) << items)
            for index in range(count):
                prefetch(rows[min(index + AHEAD, count - 1)].amounts)
                if items > FEW:
                    prefetch(&rows[min(index + AHEAD, count - 1)].amounts.of_item[DENSE_ITEMS - 1])
                prefetch(&rows[min(index + AHEAD, count - 1)].amounts.of_item[FEW - 1])
                corner = &self.cube[rows[index].bits & ((1 << items) - 1)]
                corner.shared += rows[index].shared
                add_vector(&corner.amounts, rows[index].amounts, items)
            self.fold(first, child, self.cube, items)
        if child == stop or self.records[child].item >= DENSE_ITEMS:
            return child
        cdef Buffer memory = Buffer()
        cdef Row* holding = <Row*>room_in(memory, count * sizeof(Row))
        while child < stop and self.records[child].item < DENSE_ITEMS:
            item, kept, total = self.records[child].item, 0, 0
            for index in range(count):
                holding[kept] = rows[index]
                kept += rows[index].bits >> item & 1
            for index in range(kept):
                holding[index].shared += holding[index].amounts.of_item[item]
                total += holding[index].shared
            self.sums[child] += total
            if kept:
                self.sum_dense(child + 1, self.ends[child], holding, kept)
            child = self.ends[child]
        return child

    cdef void fold(self, size_t first, size_t stop, Corner* cube, size_t items) noexcept:
        # Sum these records in a cube of so many items, and leave all its sums in corner 0.
        # The upper half of the cube has the last item, so it is the cube of that child.
        cdef size_t children[DENSE_ITEMS]
        cdef size_t item, half, at
        for item in range(items):
            children[item] = stop
        while first < stop:
            children[self.records[first].item], first = first, self.ends[first]
        for item in reversed(range(items)):
            half = 1 << item
            for at in range(half):
                cube[at].shared += cube[half + at].shared
                cube[half + at].shared += cube[half + at].amounts.of_item[item]
                add_vector(&cube[at].amounts, &cube[half + at].amounts, item)
            if children[item] != stop:
                self.fold(children[item] + 1, self.ends[children[item]], cube + half, item)
                self.sums[children[item]] += cube[half].shared

    cdef int project(self, const Projection* table, const Occurrence* occurrences, size_t count,
                     size_t mark, uint32_t bits, Projection* cut) except -1:
        # Fill `cut` with these bits and the marked cells before each occurrence.
        cdef size_t slot_count = 4, index, cell, start, used, tried = TRIED_ROWS + count // 16
        while slot_count < 2 * count:
            slot_count *= 2
        cdef Buffer memory = Buffer()
        cdef uint64_t* slots = <uint64_t*>room_in(memory, 8 * slot_count)
        cdef bint merges = True
        cdef Occurrence found
        cdef Row* row
        cdef const size_t* marks = self.marks
        cdef Projection old = table[0], new = cut[0]  # whose pointers can stay in registers
        cdef uint32_t item, owner
        memset(slots, 0, 8 * slot_count)
        for index in range(count):
            found = occurrences[min(index + AHEAD, count - 1)]
            prefetch(&table.rows[found.row])
            prefetch(&table.starts[found.row])
            prefetch(&table.items[found.cell])
            prefetch(&table.amounts[found.cell])
            found, row = occurrences[index], &cut.rows[cut.row_count]
            row[0] = table.rows[found.row]
            row.shared += table.amounts[found.cell]
            row.bits, row.owns_amounts = row.bits & bits, False
            owner = cut.row_count
            start = used = new.starts[owner]
            for cell in range(old.starts[found.row], found.cell):
                item = old.items[cell]
                new.items[used], new.owners[used] = item, owner
                new.amounts[used] = old.amounts[cell]
                used += marks[item] == mark
            if index == tried:  # merging pays only where most rows have a twin
                merges = 2 * cut.row_count < index
            cut.starts[cut.row_count + 1] = used
            if used > start or row.bits:
                cut.row_count += not (merges and self.merge_last(cut, slots, slot_count))
        return 0

    cdef inline bint merge_last(self, Projection* cut, uint64_t* slots, size_t slot_count) noexcept:
        # Add the row after the last to one of like items, or else enter it in the hash table.
        # A slot has half a hash, and a row + 1.
        cdef const Row* row = &cut.rows[cut.row_count]
        cdef size_t start = cut.starts[cut.row_count], stop = cut.starts[cut.row_count + 1]
        cdef size_t cell, slot, twin
        cdef uint64_t key = mix(0, row.bits)
        for cell in range(start, stop):
            key += self.item_keys[cut.items[cell]]
        slot = key & (slot_count - 1)
        while slots[slot]:
            twin = <uint32_t>slots[slot] - 1
            if (slots[slot] ^ key) >> 32 == 0 and cut.rows[twin].bits == row.bits and (
                    are_alike(cut, twin, start, stop)):
                cut.rows[twin].shared += row.shared
                if row.bits:
                    give_own_amounts(cut, &cut.rows[twin])
                    add_vector(cut.rows[twin].amounts, row.amounts, DENSE_ITEMS)
                for cell in range(stop - start):
                    cut.amounts[cut.starts[twin] + cell] += cut.amounts[start + cell]
                return True
            slot = (slot + 1) & (slot_count - 1)
        slots[slot] = key >> 32 << 32 | cut.row_count + 1
        return False


cdef inline bint are_alike(const Projection* table, size_t row, size_t start, size_t stop) noexcept:
    # Whether a row has the items of the cells from `start` to `stop`.
    return table.starts[row + 1] - table.starts[row] == stop - start and not memcmp(
        table.items + table.starts[row], table.items + start, 4 * (stop - start))
