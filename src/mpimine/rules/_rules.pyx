"""Make rules level by level. A rule is three rows of the lattice: its itemset, antecedent and consequent.

Moving an item from antecedent to consequent can only lower the confidence. So each level grows only the consequents
that passed, and only by a later position, so that none is tested twice. Every test is in exact integers.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint32_t, uint64_t

from mpimine.itemsets._baskets cimport END
from mpimine.itemsets._lattice cimport Lattice, Path
from mpimine.native._buffer cimport Buffer
from mpimine.native.bits cimport bit, count_ones, leading_zeros, lowest_bit, uint128

import numpy as np

from mpimine.errors import UserError


@cython.final
cdef class RuleMaker:
    cdef Lattice lattice
    cdef Path path
    cdef Buffer rules, queue
    cdef object allowance
    cdef const uint32_t[::1] on_left, on_right
    cdef uint64_t confidence[2]
    cdef uint64_t lift[2]
    cdef uint64_t transactions, left_bits, right_bits
    cdef int64_t size, share, max_consequent
    cdef bint non_redundant, prune
    cdef readonly int64_t tested
    cdef readonly double best_failure  # the highest confidence that fell short

    def __init__(self, lattice, transactions, confidence, lift, max_consequent, on_left, on_right, non_redundant,
                 allowance, prune=True):
        self.lattice, self.transactions, self.max_consequent = lattice, transactions, max_consequent
        self.confidence, self.lift = confidence.as_integer_ratio(), lift.as_integer_ratio()
        self.on_left, self.on_right, self.non_redundant, self.prune = on_left, on_right, non_redundant, prune
        self.rules, self.queue, self.allowance, self.share = Buffer(), Buffer(), allowance, allowance.share

    def make(self, const int64_t[::1] rows):
        """The rules of the itemsets in `rows`."""
        cdef Py_ssize_t i
        for i in range(len(rows)):
            PyErr_CheckSignals()
            self.lattice.trace(rows[i], &self.path)
            self.left_bits, self.right_bits = self.positions(self.on_left), self.positions(self.on_right)
            if count_ones(self.left_bits | self.right_bits) == len(self.on_left) + len(self.on_right):
                self.grow_consequents(rows[i])
        return self.rules.array(np.uint32, 3 * self.size).reshape(-1, 3)

    cdef uint64_t positions(self, const uint32_t[::1] items) noexcept:
        cdef uint64_t found = 0
        cdef Py_ssize_t i, position
        for i in range(len(items)):
            for position in range(self.path.length):
                found |= <uint64_t>(self.path.items[position] == items[i]) << position
        return found

    cdef int grow_consequents(self, uint32_t itemset) except -1:
        cdef uint64_t everything = bit(self.path.length) - 1, passed = 0, consequent, count = self.count(itemset)
        cdef int64_t queued = 0, taken = 0, longest = min(self.max_consequent, self.path.length - 1)
        cdef uint32_t antecedent
        cdef int position
        cdef bint holds
        while True:
            for position in range(64 - leading_zeros(passed) if passed else 0, self.path.length):
                consequent = passed | bit(position)
                if consequent & self.left_bits:
                    continue
                antecedent = self.row_of(everything ^ consequent)
                holds = <uint128>count * self.confidence[1] >= <uint128>self.count(antecedent) * self.confidence[0]
                self.tested += 1
                if holds:
                    self.offer(itemset, antecedent, everything ^ consequent, consequent)
                else:
                    self.best_failure = max(self.best_failure, <double>count / self.count(antecedent))
                if (holds or not self.prune) and count_ones(consequent) < longest:
                    self.queue.reserve(8 * (queued + 1))
                    (<uint64_t*>self.queue.data)[queued] = consequent
                    queued += 1
            if taken == queued:
                return 0
            passed, taken = (<uint64_t*>self.queue.data)[taken], taken + 1

    cdef int offer(self, uint32_t itemset, uint32_t antecedent, uint64_t left, uint64_t right) except -1:
        if self.right_bits & ~right:
            return 0
        cdef uint32_t consequent = self.row_of(right)
        if (<uint128>(self.count(itemset) * self.transactions) * self.lift[1]
                < <uint128>(self.count(antecedent) * self.count(consequent)) * self.lift[0]):
            return 0
        if self.non_redundant and self.is_redundant(self.count(itemset), self.count(antecedent), left, right):
            return 0
        self.size += 1
        if self.size > self.share:
            self.share = self.allowance.renew(self.size)
        self.rules.reserve(12 * self.size)
        cdef uint32_t* rule = <uint32_t*>self.rules.data + 3 * (self.size - 1)
        rule[0], rule[1], rule[2] = itemset, antecedent, consequent
        return 0

    cdef bint is_redundant(self, uint64_t both, uint64_t given, uint64_t left, uint64_t right) except -1:
        # Dropping one item usually shows it, so those antecedents go first; but only all subsets can clear a rule.
        cdef uint64_t bits = left if count_ones(left) > 2 else 0, smaller = (left - 1) & left
        while bits:
            if self.is_as_confident(left ^ bit(lowest_bit(bits)), right, both, given):
                return True
            bits &= bits - 1
        while smaller:
            if self.is_as_confident(smaller, right, both, given):
                return True
            smaller = (smaller - 1) & left
        return False

    cdef bint is_as_confident(self, uint64_t left, uint64_t right, uint64_t both, uint64_t given) except -1:
        return self.count(self.row_of(left | right)) * given >= both * self.count(self.row_of(left))

    cdef inline int64_t row_of(self, uint64_t kept) except -1:
        cdef uint32_t row = self.lattice.subset(&self.path, kept)
        if row == END:
            raise UserError("the saved itemsets lack some of their subsets; mine them again")
        return row

    cdef inline uint64_t count(self, uint32_t row) noexcept:
        return self.lattice.records[row, 2]
