"""Group packed rows by some of their attributes, and measure the impurity of the groups.

A hash table finds each packed row's leader: the first packed row that agrees with it on the masked
bits. Groups with one decision add nothing to any measure, and are left out. The same key may stand
in several packed rows. _packed.pxd has the layout of a packed row, and _groups.pxd that of a list
of groups.
"""

from libc.math cimport log2
from libc.string cimport memset

from mpimine._native.bits cimport mix, prefetch, table_bits

import numpy as np

cdef enum:
    BATCH = 32  # packed rows whose slots are fetched from memory together

UNITS_PER_BIT = 1 << 32


cdef uint128 large_n_log_n(uint64_t count) noexcept:
    return <uint128>(count * log2(count) * 4294967296.0)


cdef uint64_t small
for small in range(1, SMALL_COUNTS):
    SMALL_N_LOG_N[small] = <uint64_t>large_n_log_n(small)


def zero_impurity(Py_ssize_t count):
    """Room for `count` of the struct `Impurity`, all zero."""
    return np.zeros((count, IMPURITY_WORDS), np.uint64)


cdef inline bint agree(const uint64_t* key, const uint64_t* other, const uint64_t* mask,
                       Py_ssize_t words) noexcept:
    cdef uint64_t differs = 0
    cdef Py_ssize_t word
    for word in range(words):
        differs |= (key[word] ^ other[word]) & mask[word]
    return not differs


cdef class Groups:
    """Some packed rows, with the scratch space for grouping them."""

    def __init__(self, const uint64_t[:, ::1] table, const uint64_t[::1] decision_mask):
        self.table = table
        self.count = len(table)
        self.words = table.shape[1] - TAIL_WORDS
        self.packed = &table[0, 0] if self.count else NULL
        self.decision_word = np.flatnonzero(decision_mask)[0]
        self.decision_mask = decision_mask[self.decision_word]
        self.slots = np.empty(1LL << table_bits(self.count), np.uint64)
        self.leaders = np.empty(len(self.slots), np.uint32)
        self.sizes = np.empty(self.count + 1, np.uint32)
        self.mixed = np.empty(self.count + 1, np.uint8)

    cdef uint32_t* everyone(self, int depth) except NULL:
        # All packed rows, then room for `depth` nested lists of groups. Pages never reached are
        # free.
        cdef Py_ssize_t member
        self.stack = np.empty(self.count + depth * (3 * self.count // 2) + 1, np.uint32)
        for member in range(self.count):
            self.stack[member] = member
        return &self.stack[0]

    cdef void find_leaders(self, const uint32_t* members, Py_ssize_t n,
                           const uint64_t* mask) noexcept:
        # A leader is a position in `members`. `sizes` and `mixed` describe its group there.
        # A slot holds a hash's upper half above the leader plus one.
        cdef int shift = 64 - table_bits(n)
        cdef uint64_t hashes[BATCH]
        cdef uint64_t* slots = &self.slots[0]
        cdef uint64_t at, hashed, last = ~0ULL >> shift
        cdef Py_ssize_t first = 0, i, word, leader, words = self.words
        cdef const uint64_t* key
        memset(slots, 0, 8 * (last + 1))
        while first < n:
            for i in range(first, min(first + BATCH, n)):
                key = key_of(self, members[i])
                hashed = 0
                for word in range(words):
                    hashed = mix(hashed, key[word] & mask[word])
                hashes[i - first] = hashed = hashed * 0x9E3779B97F4A7C15ULL
                prefetch(slots + (hashed >> shift))
            for i in range(first, min(first + BATCH, n)):
                key = key_of(self, members[i])
                hashed = hashes[i - first]
                at = hashed >> shift
                while slots[at]:
                    if slots[at] >> 32 == hashed >> 32:
                        leader = <uint32_t>slots[at] - 1
                        if agree(key, key_of(self, members[leader]), mask, words):
                            self.sizes[leader] += 1
                            self.mixed[leader] |= (
                                decision_of(self, members[i]) != decision_of(self, members[leader]))
                            break
                    at = (at + 1) & last
                else:
                    leader = i
                    slots[at] = hashed >> 32 << 32 | (i + 1)
                    self.sizes[i] = 1
                    self.mixed[i] = False
                self.leaders[i] = leader
            first += BATCH

    cdef uint32_t* split(self, const uint32_t* members, Py_ssize_t n, const uint64_t* mask,
                         uint32_t* out) noexcept:
        # List at `out` the groups that agree on `mask` and mix decisions. Returns the list's end.
        cdef Py_ssize_t i, leader, used = 0
        self.find_leaders(members, n, mask)
        for i in range(n):
            leader = self.leaders[i]
            if self.mixed[leader]:
                if leader == i:  # from here on, `sizes` is where the group's next member goes
                    out[used] = self.sizes[i]
                    self.sizes[i] = used + 1
                    used += out[used] + 1
                out[self.sizes[leader]] = members[i]
                self.sizes[leader] += 1
        return out + used

    cdef void add_class(self, const uint32_t* members, Py_ssize_t n, Impurity* total) noexcept:
        # Each object conflicts with those before it, except those of its own decision.
        cdef uint64_t* by_decision = &self.slots[0]  # a hash table of the objects so far
        cdef uint32_t* holder = &self.leaders[0]  # a packed row with the slot's decision
        cdef uint64_t decision, weight, at, objects = 0, last = (1ULL << table_bits(n)) - 1
        cdef int shift = 64 - table_bits(n)
        cdef Py_ssize_t i
        memset(by_decision, 0, 8 * (last + 1))
        for i in range(n):
            decision = decision_of(self, members[i])
            weight = weight_of(self, members[i])
            at = mix(0, decision) >> shift
            while by_decision[at] and decision_of(self, holder[at]) != decision:
                at = (at + 1) & last
            total.conflicts += <uint128>weight * (objects - by_decision[at])
            holder[at] = members[i]
            by_decision[at] += weight
            objects += weight
        total.boundary += objects
        total.entropy += n_log_n(objects)
        for at in range(last + 1):
            total.entropy -= n_log_n(by_decision[at])

    cdef void add_classes(self, const uint32_t* group, const uint32_t* end,
                          Impurity* total) noexcept:
        while group < end:
            self.add_class(members_of(group), size_of(group), total)
            group = next_group(group)

    def impurity(self, const uint64_t[::1] mask):
        """The `Impurity` of the classes of `mask`."""
        total = zero_impurity(1)
        cdef uint64_t[:, ::1] out = total
        cdef uint32_t* members = self.everyone(1)
        cdef uint32_t* group = members + self.count
        cdef uint32_t* end = self.split(members, self.count, &mask[0], group)
        self.add_classes(group, end, <Impurity*>&out[0, 0])
        return total

    def impure(self, const uint64_t[::1] mask):
        """The indexes of the rows in impure classes of `mask`, class by class, and the sizes."""
        cdef uint32_t* members = self.everyone(1)
        cdef uint32_t* group = members + self.count
        cdef uint32_t* end = self.split(members, self.count, &mask[0], group)
        cdef Py_ssize_t classes = 0, kept = 0, i
        while group < end:
            self.sizes[classes] = size_of(group)
            for i in range(size_of(group)):
                members[kept + i] = members_of(group)[i]
            classes += 1
            kept += size_of(group)
            group = next_group(group)
        return np.array(self.stack[:kept]), np.array(self.sizes[:classes], np.int64)
