"""Find what the table loses without each attribute, by halving the attributes.

Two packed rows that differ only in one attribute agree on every set of attributes without it. So
group by all attributes but those in the fields [low, high), drop the groups with one decision, and
ask the same of each half of that range inside each group. Every class of all attributes lies whole
in one group of each range; it is counted where the range starts at field 0.

`added` is an `Impurity` for each field, what leaving it out adds, and then that of all attributes.
`witnesses` is (fields, 2): the lowest pair of rows that only the field tells apart.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from mpimine._data.tables.kernels._groups cimport (
    Groups, Impurity, decision_of, key_of, members_of, next_group, row_of, size_of, weight_of,
)
from mpimine._native.bits cimport bit, lowest_bit, uint128

import numpy as np

cdef enum:
    FEW = 12  # packed rows in a group for which comparing all pairs is quicker than hashing
    FEW_IN_CLASS = 3  # the same, where they differ in one field only, so that every pair counts
    SAME = -1  # in place of the one field in which two packed rows differ
    SEVERAL = -2


cdef inline uint64_t bits_below(int64_t position, Py_ssize_t word) noexcept:
    # The bits of one word of a key that lie below a position in the whole key.
    position -= 64 * word
    return 0 if position <= 0 else ~0ULL if position >= 64 else bit(position) - 1


@cython.final
cdef class Halving(Groups):
    """The halving of packed rows among which every group of the range lies whole."""

    cdef const int64_t[::1] starts  # each field's first bit; the decision's is the last
    cdef int32_t[::1] field_at  # by bit
    cdef uint64_t[::1] mask, attributes
    cdef uint8_t[::1] in_boundary
    cdef bint by_positive_region, by_entropy
    cdef Impurity* added
    cdef Impurity* whole
    cdef int64_t[:, ::1] witnesses

    def solve(self, starts, int low, int high, str criterion, uint64_t[:, ::1] added, witnesses):
        """Add to `added`, and lower `witnesses`, for the fields in [low, high).

        Entropies are right only under that criterion. Where `low` is 0, the result marks the
        packed rows of the boundary.
        """
        cdef Py_ssize_t fields = len(starts) - 1
        self.starts = starts
        self.by_positive_region = criterion == "positive-region"
        self.by_entropy = criterion == "entropy"
        self.witnesses = witnesses
        self.added = <Impurity*>&added[0, 0]
        self.whole = self.added + fields
        self.field_at = np.repeat(np.arange(fields, dtype=np.int32), np.diff(starts))
        self.mask, self.attributes = np.empty((2, self.words), np.uint64)
        self.mask_without(0, 0, &self.attributes[0])
        self.in_boundary = in_boundary = np.zeros(self.count, np.uint8)
        cdef uint32_t* members = self.everyone(int(high - low).bit_length() + 2)
        self.narrow(members, self.count, low, high, members + self.count)
        return in_boundary.view(bool)

    cdef void mask_without(self, int low, int high, uint64_t* mask) noexcept:
        cdef int64_t end = self.starts[len(self.starts) - 1]
        cdef Py_ssize_t word
        for word in range(self.words):
            mask[word] = bits_below(end, word) & ~bits_below(self.starts[high], word)
            mask[word] |= bits_below(self.starts[low], word)

    cdef void narrow(self, const uint32_t* members, Py_ssize_t n, int low, int high,
                     uint32_t* group) noexcept:
        self.mask_without(low, high, &self.mask[0])
        cdef uint32_t* end = self.split(members, n, &self.mask[0], group)
        cdef int middle = (low + high + 1) // 2, few = FEW_IN_CLASS if high - low == 1 else FEW
        while group < end:
            members = members_of(group)
            n = size_of(group)
            if n <= few and not self.by_entropy:  # entropy is no sum over pairs
                self.compare_pairs(members, n, low == 0)
            elif high - low == 1:
                self.count_class(members, n, low, end)
            else:
                self.narrow(members, n, low, middle, end)
                self.narrow(members, n, middle, high, end)
            group = next_group(group)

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
        cdef int fields[FEW][FEW]  # where two members of different decisions differ
        cdef Py_ssize_t i, j
        cdef int field
        cdef uint128 pairs
        cdef bint any_close = False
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
                pairs = <uint128>weight_of(self, members[i]) * weight_of(self, members[j])
                if field != SAME:
                    self.added[field].conflicts += pairs
                    continue
                self.in_boundary[members[i]] = self.in_boundary[members[j]] = True
                if is_first:
                    self.whole.conflicts += pairs
        if any_close:
            for i in range(n):
                if is_first and self.in_boundary[members[i]]:
                    self.whole.boundary += weight_of(self, members[i])
                self.note_partners(members[i], members, n, fields[i])

    cdef inline void note_partners(self, uint32_t member, const uint32_t* members, Py_ssize_t n,
                                   const int* fields) noexcept:
        # Without a field in which it has a partner, the packed row falls into the boundary: once.
        cdef Py_ssize_t j, first
        for j in range(n):
            if fields[j] >= 0:
                self.offer_witness(fields[j], member, members[j])
                first = 0
                while fields[first] != fields[j]:
                    first += 1
                if first == j and not self.in_boundary[member]:
                    self.added[fields[j]].boundary += weight_of(self, member)

    cdef void count_class(self, const uint32_t* members, Py_ssize_t n, int field,
                          uint32_t* group) noexcept:
        # The members are one class of all attributes but `field`.
        cdef Impurity without = Impurity(0, 0, 0), within = Impurity(0, 0, 0)
        cdef uint32_t* end = self.split(members, n, &self.attributes[0], group)
        cdef Py_ssize_t i
        self.add_class(members, n, &without)
        self.add_classes(group, end, &within)
        while group < end:
            for i in range(size_of(group)):
                self.in_boundary[members_of(group)[i]] = True
            group = next_group(group)
        self.added[field].conflicts += without.conflicts - within.conflicts
        self.added[field].boundary += without.boundary - within.boundary
        self.added[field].entropy += without.entropy - within.entropy
        if field == 0:
            self.whole.conflicts += within.conflicts
            self.whole.boundary += within.boundary
            self.whole.entropy += within.entropy
        if without.conflicts > within.conflicts:
            self.find_witness(members, n, field)

    cdef void find_witness(self, const uint32_t* members, Py_ssize_t n, int field) noexcept:
        # Try the members by row. Some pair differs in both the field and the decision, so at most
        # two keys lack a partner: those with the value of one and the decision of the other.
        cdef uint32_t tried[3]
        cdef int64_t lowest
        cdef Py_ssize_t attempt, i
        for attempt in range(3):
            lowest = self.witnesses[field, 0]
            for i in range(n):
                if row_of(self, members[i]) < lowest and self.may_witness(members[i]):
                    if not self.has_key_of(members[i], tried, attempt):
                        tried[attempt] = members[i]
                        lowest = row_of(self, members[i])
            if lowest == self.witnesses[field, 0]:
                return
            for i in range(n):
                if decision_of(self, tried[attempt]) != decision_of(self, members[i]):
                    if self.sole_difference(tried[attempt], members[i]) == field:
                        self.offer_witness(field, tried[attempt], members[i])

    cdef inline bint has_key_of(self, uint32_t member, const uint32_t* others,
                                Py_ssize_t n) noexcept:
        cdef Py_ssize_t i
        for i in range(n):
            if decision_of(self, member) == decision_of(self, others[i]):
                if self.sole_difference(member, others[i]) == SAME:
                    return True
        return False

    cdef inline bint may_witness(self, uint32_t member) noexcept:
        return not (self.by_positive_region and self.in_boundary[member])

    cdef inline void offer_witness(self, int field, uint32_t member, uint32_t partner) noexcept:
        cdef int64_t* best = &self.witnesses[field, 0]
        cdef int64_t row = row_of(self, member), other = row_of(self, partner)
        if self.may_witness(member) and (row < best[0] or (row == best[0] and other < best[1])):
            best[0] = row
            best[1] = other
