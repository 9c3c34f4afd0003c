"""Weights for rules between two items, and the ranking of a basket's items by those weights.

The pairs are a ragged array: item i has the `partners[offsets[i]:offsets[i + 1]]`, which are all
below i, and `counts` has the number of baskets that hold each pair.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t

from mpimine._native._buffer cimport Buffer

import numpy as np

cdef uint32_t NONE = UINT32_MAX


def count_pairs(const int64_t[::1] offsets, const uint32_t[::1] partners,
                const int64_t[::1] bounds, const uint32_t[::1] items, uint32_t[::1] counts):
    """Add the baskets `items[bounds[b]:bounds[b + 1]]` to the `counts` of the pairs.

    A basket has no item twice. Items that have no row of partners are passed over.
    """
    cdef Py_ssize_t basket, at, pair, item_count = len(offsets) - 1
    cdef int64_t[::1] last_basket = np.full(item_count, -1, np.int64)
    for basket in range(len(bounds) - 1):
        for at in range(bounds[basket], bounds[basket + 1]):
            if items[at] < item_count:
                last_basket[items[at]] = basket
        for at in range(bounds[basket], bounds[basket + 1]):
            if items[at] < item_count:
                for pair in range(offsets[items[at]], offsets[items[at] + 1]):
                    counts[pair] += last_basket[partners[pair]] == basket


def ridge_weights(const int64_t[::1] offsets, const uint32_t[::1] partners,
                  const uint32_t[::1] counts, const uint32_t[::1] item_counts,
                  const int64_t[::1] bounds, const uint32_t[::1] antecedents,
                  const uint32_t[::1] rule_counts, double ridge):
    """Each rule's weight. The rules from `bounds[c]` to `bounds[c + 1]` share a consequent.

    Their weights w solve (G + ridge I) w = rule_counts, where G has the counts of the antecedents
    and of their pairs. No BLAS takes part, so the bits are the same on every rank and machine.
    """
    found = np.zeros(len(antecedents))
    cdef double[::1] weights = found
    cdef Py_ssize_t widest = np.diff(bounds).max(initial=1)
    cdef double[:, ::1] system = np.empty((widest, widest + 1))
    cdef int32_t[::1] places = np.full(len(item_counts), -1, np.int32)
    cdef Py_ssize_t consequent, first, size, row, column, pair
    cdef uint32_t item
    for consequent in range(len(bounds) - 1):
        PyErr_CheckSignals()
        first = bounds[consequent]
        size = bounds[consequent + 1] - first
        for row in range(size):
            places[antecedents[first + row]] = row
            for column in range(row, size):
                system[row, column] = 0
        for row in range(size):
            item = antecedents[first + row]
            system[row, row] = item_counts[item] + ridge
            system[row, size] = rule_counts[first + row]
            for pair in range(offsets[item], offsets[item + 1]):
                column = places[partners[pair]]
                if column >= 0:
                    system[min(row, column), max(row, column)] = counts[pair]
        for row in range(size):
            places[antecedents[first + row]] = -1
        if size:
            solve(system, size, ridge / 2, &weights[first])
    return found


cdef void solve(double[:, ::1] system, Py_ssize_t size, double least_pivot,
                double* weights) noexcept:
    # Gaussian elimination on the upper triangle, with the right-hand side as column `size`.
    # With all counts known, no pivot is below the ridge. Rare pairs count as 0, which may lower
    # one; that antecedent then keeps the weight 0.
    cdef Py_ssize_t pivot, row, column
    cdef double factor, rest
    cdef double* source
    cdef double* target
    for pivot in range(size):
        source = &system[pivot, 0]
        if source[pivot] < least_pivot:
            continue
        for row in range(pivot + 1, size):
            factor = source[row] / source[pivot]
            target = &system[row, 0]
            for column in range(row, size + 1):
                target[column] -= factor * source[column]
    for row in range(size - 1, -1, -1):
        if system[row, row] >= least_pivot:
            rest = system[row, size]
            for column in range(row + 1, size):
                rest -= system[row, column] * weights[column]
            weights[row] = rest / system[row, row]


cdef struct Tally:  # what a basket's rules say of an item
    int64_t basket  # the latest for which the other fields were set
    double total
    double best_weight
    uint32_t best_rule  # NONE if no rule has a positive weight
    bint is_held


cdef struct Entry:
    double score
    uint32_t place  # among equal scores, the lowest goes first
    uint32_t number


@cython.final
cdef class Scorer:
    """Ranks the items that a basket lacks.

    The rules of the antecedent i are those from `offsets[i]` to `offsets[i + 1]`. An item's score
    is its `base`, plus the sum of its rules' weights if `adds`, or else the highest of those.
    An item needs a rule of positive weight, or a place in `fallback`, along which `base` must fall.
    """

    cdef const int64_t[::1] offsets
    cdef const uint32_t[::1] consequents, fallback
    cdef const double[::1] weights, base
    cdef bint adds
    cdef uint32_t[::1] places, touched
    cdef Buffer tally_memory, list_memory
    cdef Tally* tallies  # by item
    cdef Entry* short_list  # best first
    cdef int64_t basket  # its number, from 1
    cdef Py_ssize_t length, top

    def __init__(self, offsets, consequents, weights, base, fallback, adds):
        self.offsets, self.consequents, self.weights = offsets, consequents, weights
        self.base, self.fallback, self.adds = base, fallback, adds
        places = np.arange(len(base), dtype=np.uint32) + len(fallback)
        places[fallback] = np.arange(len(fallback))
        self.places, self.touched = places, np.empty(len(base), np.uint32)
        self.tally_memory, self.list_memory = Buffer(), Buffer()
        self.tally_memory.reserve((len(base) + 1) * sizeof(Tally))
        self.tallies = <Tally*>self.tally_memory.data
        cdef Py_ssize_t item
        for item in range(len(base)):
            self.tallies[item].basket = 0

    def suggest(self, const int64_t[::1] offsets, const uint32_t[::1] items, Py_ssize_t top):
        """Each basket's `top` best items, as offsets, numbers and scores.

        A number is that of the item's weightiest rule, or else the number of rules plus the item's
        place in `fallback`. The baskets' items may repeat, and unknown ones are passed over.
        """
        self.top = top
        self.list_memory.reserve(top * sizeof(Entry))
        self.short_list = <Entry*>self.list_memory.data
        cdef Buffer numbers = Buffer(), scores = Buffer()
        found_offsets = np.zeros(len(offsets), np.int64)
        cdef int64_t[::1] ends = found_offsets[1:]
        cdef Py_ssize_t basket, place, used = 0
        for basket in range(len(ends)):
            PyErr_CheckSignals()
            self.rank(self.tally(items, offsets[basket], offsets[basket + 1]))
            numbers.reserve((used + self.length) * sizeof(uint32_t))
            scores.reserve((used + self.length) * sizeof(double))
            for place in range(self.length):
                (<uint32_t*>numbers.data)[used + place] = self.short_list[place].number
                (<double*>scores.data)[used + place] = self.short_list[place].score
            used += self.length
            ends[basket] = used
        return found_offsets, numbers.array(np.uint32, used), scores.array(np.float64, used)

    cdef Py_ssize_t tally(self, const uint32_t[::1] items, int64_t first, int64_t stop) noexcept:
        # Go through the rules of a basket's items. Returns the number of items in `touched`.
        cdef Py_ssize_t at, rule, touched = 0
        cdef uint32_t item
        cdef double weight
        cdef Tally* tally
        self.basket += 1
        for at in range(first, stop):
            item = items[at]
            if item >= len(self.base):
                continue
            tally = &self.tallies[item]
            if tally.basket == self.basket and tally.is_held:
                continue
            tally[0] = Tally(self.basket, 0, 0, NONE, True)
            for rule in range(self.offsets[item], self.offsets[item + 1]):
                tally = &self.tallies[self.consequents[rule]]
                if tally.basket != self.basket:
                    tally[0] = Tally(self.basket, 0, 0, NONE, False)
                    self.touched[touched] = self.consequents[rule]
                    touched += 1
                weight = self.weights[rule]
                tally.total += weight
                if weight >= tally.best_weight and weight > 0 and (
                        weight > tally.best_weight or rule < tally.best_rule):
                    tally.best_weight, tally.best_rule = weight, rule
        return touched

    cdef void rank(self, Py_ssize_t touched) noexcept:
        cdef Py_ssize_t at, rules = len(self.consequents)
        cdef uint32_t item, place
        cdef double score
        cdef const Tally* tally
        self.length = 0
        for at in range(touched):
            item = self.touched[at]
            tally, place = &self.tallies[item], self.places[item]
            if tally.is_held:
                continue
            score = self.base[item] + (tally.total if self.adds else tally.best_weight)
            if tally.best_rule != NONE:
                self.enter(Entry(score, place, tally.best_rule))
            elif place < len(self.fallback):
                self.enter(Entry(score, place, rules + place))
        for at in range(len(self.fallback)):
            item = self.fallback[at]
            if self.tallies[item].basket != self.basket:
                if not self.enter(Entry(self.base[item], at, rules + at)):
                    break

    cdef inline bint enter(self, Entry new) noexcept:
        # Put it on the short list, if it is good enough.
        cdef Py_ssize_t at = self.length
        if at < self.top:
            self.length += 1
        elif outranks(new, self.short_list[at - 1]):
            at -= 1
        else:
            return False
        while at and outranks(new, self.short_list[at - 1]):
            self.short_list[at] = self.short_list[at - 1]
            at -= 1
        self.short_list[at] = new
        return True


cdef inline bint outranks(Entry one, Entry other) noexcept:
    return one.score > other.score or (one.score == other.score and one.place < other.place)
