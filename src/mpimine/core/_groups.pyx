"""Group cells by some of their attributes, and measure how the decisions mix inside the groups.

A cell is a row of words: its packed key (attributes, then the decision), its weight, and its first row. The same key
may stand in several cells. A list of groups is stored as each group's size followed by its members.
"""

from libc.string cimport memset

from mpimine.native.bits cimport mix, prefetch, table_bits

import numpy as np

cdef enum:
    BATCH = 32  # cells whose slots are fetched from memory together


cdef class Groups:
    def __init__(self, const uint64_t[:, ::1] table, const uint64_t[::1] decision_mask):
        self.table, self.count, self.words = table, len(table), table.shape[1] - 2
        self.cells = &table[0, 0] if self.count else NULL
        self.decision_word = np.flatnonzero(decision_mask)[0]
        self.decision_mask = decision_mask[self.decision_word]
        self.slots = np.empty(1LL << table_bits(self.count), np.uint64)
        self.leaders, self.sizes = np.empty(len(self.slots), np.uint32), np.empty(self.count + 1, np.uint32)
        self.mixed = np.empty(self.count + 1, np.uint8)

    cdef uint32_t* everyone(self, int depth) except NULL:
        # All cells, followed by room for `depth` nested lists of groups. Pages never reached cost nothing.
        cdef Py_ssize_t cell
        self.stack = np.empty(self.count + depth * (3 * self.count // 2) + 1, np.uint32)
        for cell in range(self.count):
            self.stack[cell] = cell
        return &self.stack[0]

    cdef void find_leaders(self, const uint32_t* members, Py_ssize_t n, const uint64_t* mask) noexcept:
        # A group's leader is its first position in `members`. `sizes` and `mixed` describe it at that position.
        cdef int shift = 64 - table_bits(n)
        cdef uint64_t hashes[BATCH]
        cdef uint64_t* slots = &self.slots[0]
        cdef uint64_t at, hashed, differs, last = ~0ULL >> shift
        cdef Py_ssize_t first = 0, i, word, leader, words = self.words
        cdef const uint64_t* key
        cdef const uint64_t* other
        memset(slots, 0, 8 * (last + 1))
        while first < n:
            for i in range(first, min(first + BATCH, n)):
                key, hashed = key_of(self, members[i]), 0
                for word in range(words):
                    hashed = mix(hashed, key[word] & mask[word])
                hashes[i - first] = hashed = hashed * 0x9E3779B97F4A7C15ULL
                prefetch(slots + (hashed >> shift))
            for i in range(first, min(first + BATCH, n)):
                key, hashed = key_of(self, members[i]), hashes[i - first]
                at = hashed >> shift
                while slots[at]:
                    if slots[at] >> 32 == hashed >> 32:
                        leader = <uint32_t>slots[at] - 1
                        other, differs = key_of(self, members[leader]), 0
                        for word in range(words):
                            differs |= (key[word] ^ other[word]) & mask[word]
                        if not differs:
                            self.sizes[leader] += 1
                            self.mixed[leader] |= decision_of(self, members[i]) != decision_of(self, members[leader])
                            break
                    at = (at + 1) & last
                else:
                    slots[at], leader = hashed >> 32 << 32 | (i + 1), i
                    self.sizes[i], self.mixed[i] = 1, False
                self.leaders[i] = leader
            first += BATCH

    cdef uint32_t* split(self, const uint32_t* members, Py_ssize_t n, const uint64_t* mask, uint32_t* out) noexcept:
        # List at `out` the groups that agree on `mask` and hold more than one decision. Returns the list's end.
        cdef Py_ssize_t i, leader, used = 0
        self.find_leaders(members, n, mask)
        for i in range(n):
            leader = self.leaders[i]
            if self.mixed[leader]:
                if leader == i:  # from here on, `sizes` is where the group's next member goes
                    out[used], self.sizes[i] = self.sizes[i], used + 1
                    used += out[used] + 1
                out[self.sizes[leader]] = members[i]
                self.sizes[leader] += 1
        return out + used

    cdef void add_class(self, const uint32_t* members, Py_ssize_t n, Mixing* total) noexcept:
        # Each object conflicts with those before it, except those of its own decision.
        cdef uint64_t* by_decision = &self.slots[0]
        cdef uint64_t decision, weight, at, objects = 0, last = (1ULL << table_bits(n)) - 1
        cdef int shift = 64 - table_bits(n)
        cdef Py_ssize_t i
        cdef uint32_t* holder = &self.leaders[0]
        memset(by_decision, 0, 8 * (last + 1))
        for i in range(n):
            decision, weight = decision_of(self, members[i]), weight_of(self, members[i])
            at = mix(0, decision) >> shift
            while by_decision[at] and decision_of(self, holder[at]) != decision:
                at = (at + 1) & last
            total.conflicts += <uint128>weight * (objects - by_decision[at])
            holder[at] = members[i]
            by_decision[at] += weight
            objects += weight
        total.boundary += objects

    cdef void add_classes(self, const uint32_t* groups, const uint32_t* end, Mixing* total) noexcept:
        while groups < end:
            self.add_class(groups + 1, groups[0], total)
            groups += groups[0] + 1

    def mixing(self, const uint64_t[::1] mask, const uint64_t[:, ::1] refinements):
        """The `Mixing` of the classes of `mask` once each refinement has split them further."""
        totals = np.zeros((len(refinements), 4), np.uint64)
        cdef uint64_t[:, ::1] out = totals
        cdef uint32_t* cells = self.everyone(2)
        cdef uint32_t* group = cells + self.count
        cdef uint32_t* end = self.split(cells, self.count, &mask[0], group)
        cdef Py_ssize_t k
        while group < end:
            for k in range(len(refinements)):
                self.add_classes(end, self.split(group + 1, group[0], &refinements[k, 0], end), <Mixing*>&out[k, 0])
            group += group[0] + 1
        return totals

    def undecided(self, const uint64_t[::1] mask):
        """The cells whose class under `mask` has more than one decision, class by class, and those classes' sizes."""
        cdef uint32_t* cells = self.everyone(1)
        cdef uint32_t* group = cells + self.count
        cdef uint32_t* end = self.split(cells, self.count, &mask[0], group)
        cdef Py_ssize_t classes = 0, kept = 0, i
        while group < end:
            self.sizes[classes] = group[0]
            for i in range(group[0]):
                cells[kept + i] = group[1 + i]
            classes, kept, group = classes + 1, kept + group[0], group + group[0] + 1
        return np.array(self.stack[:kept]), np.array(self.sizes[:classes], np.int64)
