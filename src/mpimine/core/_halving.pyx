"""Find what the table loses without each attribute, by halving the attributes.

Two cells that differ only in attribute a agree on every set of attributes without a. So group by all attributes but
those in fields [low, high), drop the groups with one decision, and ask the same of each half of that range inside each
group. Every class of all attributes lies whole in one group of each range; it is counted where the range starts at 0.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from mpimine.core._groups cimport Groups, Mixing, decision_of, key_of, row_of, weight_of
from mpimine.native.bits cimport bit, lowest_bit, uint128

import numpy as np

cdef enum:
    FEW = 12  # cells in a group for which comparing all pairs is quicker than hashing
    SAME = -1
    SEVERAL = -2


cdef inline uint64_t bits_below(int64_t position, Py_ssize_t word) noexcept:
    position -= 64 * word
    return 0 if position <= 0 else ~0ULL if position >= 64 else bit(position) - 1


@cython.final
cdef class Halving(Groups):
    cdef const int64_t[::1] starts  # each field's first bit; the decision's is the last
    cdef int32_t[::1] field_at
    cdef uint64_t[::1] mask, attributes
    cdef uint8_t[::1] inconsistent
    cdef bint by_positive_region
    cdef Mixing* gains  # what each field's removal adds, and last, the mixing under all attributes
    cdef int64_t[:, ::1] witnesses

    def solve(self, starts, int low, int high, bint by_positive_region, uint64_t[:, ::1] gains, witnesses):
        """Add to `gains`, and lower `witnesses`, for the fields in [low, high)."""
        self.starts, self.by_positive_region, self.witnesses = starts, by_positive_region, witnesses
        self.gains = <Mixing*>&gains[0, 0]
        self.field_at = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
        self.mask, self.attributes = np.empty((2, self.words), np.uint64)
        self.mask_without(0, 0, &self.attributes[0])
        self.inconsistent = np.zeros(self.count + 1, np.uint8)
        cdef uint32_t* cells = self.everyone(int(high - low).bit_length() + 2)
        self.narrow(cells, self.count, low, high, cells + self.count)

    cdef void mask_without(self, int low, int high, uint64_t* mask) noexcept:
        cdef Py_ssize_t word
        for word in range(self.words):
            mask[word] = bits_below(self.starts[low], word) | (
                bits_below(self.starts[len(self.starts) - 1], word) & ~bits_below(self.starts[high], word))

    cdef void narrow(self, const uint32_t* members, Py_ssize_t n, int low, int high, uint32_t* group) noexcept:
        self.mask_without(low, high, &self.mask[0])
        cdef uint32_t* end = self.split(members, n, &self.mask[0], group)
        cdef int middle = (low + high + 1) // 2
        while group < end:
            if group[0] <= FEW:
                self.compare_pairs(group + 1, group[0], low == 0)
            elif high - low == 1:
                self.count_class(group + 1, group[0], low, end)
            else:
                self.narrow(group + 1, group[0], low, middle, end)
                self.narrow(group + 1, group[0], middle, high, end)
            group += group[0] + 1

    cdef inline int sole_difference(self, uint32_t a, uint32_t b) noexcept:
        cdef int field = SAME
        cdef uint64_t differs
        cdef Py_ssize_t word
        for word in range(self.words):
            differs = (key_of(self, a)[word] ^ key_of(self, b)[word]) & self.attributes[word]
            if differs:
                if field != SAME:
                    return SEVERAL
                field = self.field_at[64 * word + lowest_bit(differs)]
                if differs & ~bits_below(self.starts[field + 1], word):
                    return SEVERAL
        return field

    cdef void compare_pairs(self, const uint32_t* members, Py_ssize_t n, bint is_first) noexcept:
        cdef int fields[FEW][FEW]
        cdef Py_ssize_t i, j, k
        cdef int field
        cdef bint any_close = False
        cdef Mixing* whole = self.gains + len(self.starts) - 1
        for i in range(n):
            fields[i][i] = SEVERAL
            for j in range(i):
                field = SEVERAL
                if decision_of(self, members[i]) != decision_of(self, members[j]):
                    field = self.sole_difference(members[i], members[j])
                fields[i][j] = fields[j][i] = field
                if field == SEVERAL:
                    continue
                any_close = True
                if field == SAME:
                    self.inconsistent[members[i]] = self.inconsistent[members[j]] = True
                if field != SAME or is_first:
                    (whole if field == SAME else self.gains + field).conflicts += (
                        <uint128>weight_of(self, members[i]) * weight_of(self, members[j]))
        for i in range(n if any_close else 0):
            if is_first and self.inconsistent[members[i]]:
                whole.boundary += weight_of(self, members[i])
            for j in range(n):
                field = fields[i][j]
                if field >= 0:
                    self.offer_witness(field, members[i], members[j])
                    k = 0
                    while fields[i][k] != field:
                        k += 1
                    if k == j and not self.inconsistent[members[i]]:  # once for each field
                        self.gains[field].boundary += weight_of(self, members[i])

    cdef void count_class(self, const uint32_t* members, Py_ssize_t n, int field, uint32_t* group) noexcept:
        # The members are one class of all attributes but `field`.
        cdef Mixing without = Mixing(0, 0), within = Mixing(0, 0)
        cdef uint32_t* end = self.split(members, n, &self.attributes[0], group)
        cdef Py_ssize_t i
        self.add_class(members, n, &without)
        self.add_classes(group, end, &within)
        while group < end:
            for i in range(group[0]):
                self.inconsistent[group[1 + i]] = True
            group += group[0] + 1
        self.gains[field].conflicts += without.conflicts - within.conflicts
        self.gains[field].boundary += without.boundary - within.boundary
        if field == 0:
            self.gains[len(self.starts) - 1].conflicts += within.conflicts
            self.gains[len(self.starts) - 1].boundary += within.boundary
        if without.conflicts > within.conflicts:
            self.find_witness(members, n, field)

    cdef void find_witness(self, const uint32_t* members, Py_ssize_t n, int field) noexcept:
        # Try the members by row. Only copies of one cell can lack a partner, so this ends within a few passes.
        cdef int64_t tried = -1, cell
        cdef Py_ssize_t i
        while True:
            cell = -1
            for i in range(n):
                if self.may_witness(members[i]) and tried < row_of(self, members[i]) < self.witnesses[field, 0]:
                    if cell < 0 or row_of(self, members[i]) < row_of(self, cell):
                        cell = members[i]
            if cell < 0:
                return
            tried = row_of(self, cell)
            for i in range(n):
                if decision_of(self, cell) != decision_of(self, members[i]):
                    if self.sole_difference(cell, members[i]) == field:
                        self.offer_witness(field, cell, members[i])

    cdef inline bint may_witness(self, uint32_t cell) noexcept:
        return not (self.by_positive_region and self.inconsistent[cell])

    cdef inline void offer_witness(self, int field, uint32_t cell, uint32_t partner) noexcept:
        cdef int64_t* best = &self.witnesses[field, 0]
        cdef int64_t row = row_of(self, cell), other = row_of(self, partner)
        if self.may_witness(cell) and (row < best[0] or (row == best[0] and other < best[1])):
            best[0], best[1] = row, other
