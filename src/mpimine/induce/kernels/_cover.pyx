"""Count the objects that rules cover, 64 examples at a time.

A set of examples is a row of words, a whole number of chunks long. A test's outcomes are
bit-sliced: bit b of the outcomes to test q is the set `planes[first_planes[q] + b]`. The last
test is the decision. `weights` is sliced likewise.

Rules come as `CandidateRules`. To find a rule's examples, one chunk of words at a time goes through
all its conditions in registers, and only the words that aren't empty are listed. All rules visit a
block of words before the next is begun, so that its planes stay in the cache.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from mpimine._native.bits cimport count_ones

import numpy as np

cdef extern from *:
    """
    typedef uint64_t Pair __attribute__((vector_size(16), aligned(8), may_alias));
    #define either_of(pair) ((pair)[0] | (pair)[1])
    """
    ctypedef uint64_t Pair  # two words in one of the vectors that every processor has
    uint64_t either_of(Pair pair) noexcept

cpdef enum:
    CHUNK = 8  # words

cdef enum:
    PAIRS = CHUNK // 2
    BLOCK = 32 * CHUNK

cdef struct Term:  # one bit of one condition: the examples of `plane ^ flip` have it
    const uint64_t* plane
    uint64_t flip
    bint ends_condition

cdef struct Words:  # the words of a set of examples that aren't empty, within one block
    Py_ssize_t count
    uint32_t places[BLOCK + 1]
    uint64_t examples[BLOCK + 1]


cdef inline uint64_t flip_for(uint32_t outcome, Py_ssize_t bit) noexcept:
    return <uint64_t>(outcome >> bit & 1) - 1


cdef inline void append(Words* words, Py_ssize_t place, uint64_t examples) noexcept:
    words.places[words.count] = place
    words.examples[words.count] = examples
    words.count += examples != 0


cdef inline void append_chunk(Words* words, Py_ssize_t first, const Pair* chunk) noexcept:
    cdef Py_ssize_t i
    if either_of(chunk[0] | chunk[1] | chunk[2] | chunk[3]):
        for i in range(CHUNK):
            append(words, first + i, (<const uint64_t*>chunk)[i])


cdef inline void part(const Words* words, const uint64_t* examples, Words* inside,
                      Words* outside) noexcept:
    cdef Py_ssize_t i
    inside.count = outside.count = 0
    for i in range(words.count):
        append(inside, words.places[i], words.examples[i] & examples[words.places[i]])
        append(outside, words.places[i], words.examples[i] & ~examples[words.places[i]])


cdef inline void flip(uint64_t* examples, const Words* words) noexcept:
    cdef Py_ssize_t i
    for i in range(words.count):
        examples[words.places[i]] ^= words.examples[i]


cdef inline uint64_t with_outcome(const uint64_t* plane, Py_ssize_t length, Py_ssize_t bits,
                                  uint32_t outcome) noexcept:
    # The examples that give an outcome, from their word in the test's first plane.
    cdef uint64_t examples = ~0ULL
    cdef Py_ssize_t bit
    for bit in range(bits):
        examples &= plane[bit * length] ^ flip_for(outcome, bit)
    return examples


cdef inline int64_t count_with_outcome(const Words* words, const uint64_t* plane, Py_ssize_t length,
                                       Py_ssize_t bits, uint32_t outcome) noexcept:
    cdef int64_t count = 0
    cdef Py_ssize_t i
    for i in range(words.count):
        count += count_ones(
            words.examples[i] & with_outcome(plane + words.places[i], length, bits, outcome))
    return count


@cython.final
cdef class Cover:
    """One rank's examples. Counts are of objects, and of this rank's alone."""

    cdef const uint64_t[:, ::1] planes, weights
    cdef const int64_t[::1] first_planes
    cdef const uint64_t[::1] present  # all examples
    cdef Py_ssize_t length, decision  # of a set, in words; the decision's test
    # The rules in hand, the block, and the terms of one rule.
    cdef const int32_t[:, ::1] tests
    cdef const uint32_t[:, ::1] outcomes
    cdef const uint32_t[::1] decisions
    cdef Py_ssize_t start, stop, term_count
    cdef uint64_t[::1] term_buffer

    def __init__(self, planes, first_planes, weights, present):
        self.planes = planes
        self.first_planes = first_planes
        self.weights = weights
        self.present = present
        self.length = len(present)
        self.decision = len(first_planes) - 2
        self.term_buffer = np.empty(len(planes) * sizeof(Term) // 8, np.uint64)

    cdef Py_ssize_t load_rules(self, rules) except -1:
        self.tests, self.outcomes, self.decisions = rules
        self.stop = 0
        return len(self.decisions)

    cdef bint next_block(self) noexcept:
        self.start = self.stop
        self.stop = min(self.start + BLOCK, self.length)
        return self.start < self.stop

    cdef inline Py_ssize_t bits_of(self, Py_ssize_t test) noexcept:
        return self.first_planes[test + 1] - self.first_planes[test]

    cdef inline void add_terms(self, Py_ssize_t test, uint32_t outcome) noexcept:
        cdef Term* terms = <Term*>&self.term_buffer[0]
        cdef Py_ssize_t bit, bits = self.bits_of(test)
        for bit in range(bits):
            terms[self.term_count] = Term(&self.planes[self.first_planes[test] + bit, 0],
                                          flip_for(outcome, bit), bit + 1 == bits)
            self.term_count += 1

    cdef inline const Term* terms_of(self, Py_ssize_t rule, bint with_decision) noexcept:
        cdef Py_ssize_t slot
        self.term_count = 0
        if with_decision:
            self.add_terms(self.decision, self.decisions[rule])
        for slot in range(self.tests.shape[1]):
            if self.tests[rule, slot] >= 0:
                self.add_terms(self.tests[rule, slot], self.outcomes[rule, slot])
        return <Term*>&self.term_buffer[0]

    cdef void meet(self, Py_ssize_t rule, bint with_decision, const uint64_t* among,
                   Words* found) noexcept:
        # Find the block's examples, among some, that meet the rule.
        cdef const Term* terms = self.terms_of(rule, with_decision)
        cdef Py_ssize_t first = self.start, k, i
        cdef Pair met[PAIRS]
        found.count = 0
        while first < self.stop:
            for i in range(PAIRS):
                met[i] = (<const Pair*>(among + first))[i]
            for k in range(self.term_count):
                for i in range(PAIRS):
                    met[i] &= (<const Pair*>(terms[k].plane + first))[i] ^ terms[k].flip
            append_chunk(found, first, met)
            first += CHUNK

    cdef void meet_nearly(self, Py_ssize_t rule, Words* found, Words* found_near) noexcept:
        # Find the block's examples that fail no condition, and those that fail at most one.
        cdef const Term* terms = self.terms_of(rule, False)
        cdef Py_ssize_t first = self.start, k, i
        cdef Pair met[PAIRS]
        cdef Pair near[PAIRS]
        found.count = found_near.count = 0
        while first < self.stop:
            for i in range(PAIRS):
                met[i] = near[i] = (<const Pair*>&self.present[first])[i]
            for k in range(self.term_count):
                for i in range(PAIRS):
                    near[i] &= (<const Pair*>(terms[k].plane + first))[i] ^ terms[k].flip
                if terms[k].ends_condition:  # those that had failed none are forgiven
                    for i in range(PAIRS):
                        near[i], met[i] = near[i] | met[i], near[i] & met[i]
            append_chunk(found, first, met)
            append_chunk(found_near, first, near)
            first += CHUNK

    cdef void part_by_decision(self, const Words* words, Py_ssize_t rule, Words* correct,
                               Words* wrong) noexcept:
        cdef const uint64_t* plane = &self.planes[self.first_planes[self.decision], 0]
        cdef Py_ssize_t i, bits = self.bits_of(self.decision)
        cdef uint64_t examples
        correct.count = wrong.count = 0
        for i in range(words.count):
            examples = with_outcome(plane + words.places[i], self.length, bits,
                                    self.decisions[rule])
            append(correct, words.places[i], words.examples[i] & examples)
            append(wrong, words.places[i], words.examples[i] & ~examples)

    cdef int64_t objects_in(self, const Words* words) noexcept:
        cdef Py_ssize_t bit
        cdef int64_t objects = 0
        for bit in range(len(self.weights)):
            objects += count_with_outcome(words, &self.weights[bit, 0], 0, 1, 1) << bit
        return objects

    cdef void add_objects(self, const Words* words, const int32_t* tests,
                          const uint32_t* outcomes, Py_ssize_t count, int64_t* out) noexcept:
        # For each of some conditions, add the objects among the examples that meet it.
        cdef Words weighty, others
        cdef Py_ssize_t bit, k
        for bit in range(len(self.weights)):
            part(words, &self.weights[bit, 0], &weighty, &others)
            for k in range(count if weighty.count else 0):
                if tests[k] >= 0:
                    out[k] += self.examples_with(&weighty, tests[k], outcomes[k]) << bit

    cdef inline int64_t examples_with(self, const Words* words, Py_ssize_t test,
                                      uint32_t outcome) noexcept:
        cdef const uint64_t* plane = &self.planes[self.first_planes[test], 0]
        cdef Py_ssize_t bits = self.bits_of(test)
        if bits == 1:  # each constant compiles to a loop of its own
            return count_with_outcome(words, plane, self.length, 1, outcome)
        if bits == 2:
            return count_with_outcome(words, plane, self.length, 2, outcome)
        if bits == 3:
            return count_with_outcome(words, plane, self.length, 3, outcome)
        return count_with_outcome(words, plane, self.length, bits, outcome)

    def extended(self, rules, const int64_t[::1] offsets, const int32_t[::1] tests,
                 const uint32_t[::1] outcomes, const uint64_t[::1] open_examples):
        """What rules would cover with one more condition: rule r with each from `offsets[r]` on.

        Returns (3, conditions): the open objects that have the rule's decision, all that have it,
        and those that have another.
        """
        cdef Py_ssize_t rule, first, count, rule_count = self.load_rules(rules)
        counts = np.zeros((3, len(tests)), np.int64)
        cdef int64_t[::1] fresh_out = counts[0], closed_out = counts[1], wrong_out = counts[2]
        cdef Words met, correct, wrong, fresh, closed
        while self.next_block():
            for rule in range(rule_count):
                first = offsets[rule]
                count = offsets[rule + 1] - first
                if not count:
                    continue
                self.meet(rule, False, &self.present[0], &met)
                self.part_by_decision(&met, rule, &correct, &wrong)
                part(&correct, &open_examples[0], &fresh, &closed)
                self.add_objects(&fresh, &tests[first], &outcomes[first], count,
                                 &fresh_out[first])
                self.add_objects(&closed, &tests[first], &outcomes[first], count,
                                 &closed_out[first])
                self.add_objects(&wrong, &tests[first], &outcomes[first], count,
                                 &wrong_out[first])
        counts[1] += counts[0]
        return counts

    def shortened(self, rules):
        """What each rule would cover without each slot's condition, and last, with them all.

        Returns (2, rules, slots + 1): the objects that have its decision, and those with another.
        """
        cdef Py_ssize_t rule, side, rule_count = self.load_rules(rules)
        cdef Py_ssize_t slots = self.tests.shape[1]
        met_objects, near_objects = np.zeros((2, 2, rule_count), np.int64)
        near_meeting = np.zeros((2, rule_count, slots), np.int64)
        cdef int64_t[:, ::1] met_out = met_objects, near_out = near_objects
        cdef int64_t[:, :, ::1] meeting_out = near_meeting
        cdef Words met, near
        cdef Words sides[2]
        while self.next_block():
            for rule in range(rule_count):
                self.meet_nearly(rule, &met, &near)
                self.part_by_decision(&met, rule, &sides[0], &sides[1])
                for side in range(2):
                    met_out[side, rule] += self.objects_in(&sides[side])
                self.part_by_decision(&near, rule, &sides[0], &sides[1])
                for side in range(2):
                    near_out[side, rule] += self.objects_in(&sides[side])
                    self.add_objects(&sides[side], &self.tests[rule, 0], &self.outcomes[rule, 0],
                                     slots, &meeting_out[side, rule, 0])
        freed = near_objects[:, :, None] - near_meeting
        return np.dstack([met_objects[:, :, None] + freed, met_objects])

    def close_covered(self, rules, uint64_t[::1] open_examples, bint only_correct=True):
        """Let each rule in turn close the open examples that it covers. Returns their objects."""
        cdef Py_ssize_t rule, i, rule_count = self.load_rules(rules)
        closed = np.zeros(rule_count, np.int64)
        cdef int64_t[::1] out = closed
        cdef Words met
        while self.next_block():
            for rule in range(rule_count):
                self.meet(rule, only_correct, &open_examples[0], &met)
                out[rule] += self.objects_in(&met)
                for i in range(met.count):
                    open_examples[met.places[i]] ^= met.examples[i]
        return closed

    def sole(self, rules, const uint64_t[::1] open_examples):
        """For each rule, whether it alone would close some open example."""
        cdef Py_ssize_t rule, i, rule_count = self.load_rules(rules)
        is_sole = np.zeros(rule_count, np.uint8)
        cdef uint8_t[::1] out = is_sole
        cdef uint64_t[::1] seen = np.zeros(self.length, np.uint64)
        cdef uint64_t[::1] not_twice = np.array(open_examples)
        cdef Words met
        while self.next_block():
            for rule in range(rule_count):
                self.meet(rule, True, &open_examples[0], &met)
                for i in range(met.count):
                    not_twice[met.places[i]] &= ~(seen[met.places[i]] & met.examples[i])
                    seen[met.places[i]] |= met.examples[i]
            for rule in range(rule_count):
                if not out[rule]:
                    self.meet(rule, True, &not_twice[0], &met)
                    out[rule] = met.count > 0
        return is_sole

    def counts(self, rules):
        """(2, rules): the objects that each rule gets right, and all that it covers."""
        cdef Py_ssize_t rule, rule_count = self.load_rules(rules)
        counts = np.zeros((2, rule_count), np.int64)
        cdef int64_t[:, ::1] out = counts
        cdef Words met, correct, wrong
        while self.next_block():
            for rule in range(rule_count):
                self.meet(rule, False, &self.present[0], &met)
                self.part_by_decision(&met, rule, &correct, &wrong)
                out[0, rule] += self.objects_in(&correct)
                out[1, rule] += self.objects_in(&met)
        return counts

    cdef inline uint64_t with_decision(self, Py_ssize_t place, uint32_t decision) noexcept:
        return with_outcome(&self.planes[self.first_planes[self.decision], place], self.length,
                            self.bits_of(self.decision), decision)

    def outcome(self, rules, uint32_t otherwise):
        """If the first rule that an example meets decides: the unmet examples, and the wrong."""
        cdef Py_ssize_t rule, i, place, rule_count = self.load_rules(rules)
        sets = np.array(self.present), np.zeros(self.length, np.uint64)
        cdef uint64_t[::1] unmet = sets[0], wrong = sets[1]
        cdef Words met
        while self.next_block():
            for rule in range(rule_count):
                self.meet(rule, False, &unmet[0], &met)
                for i in range(met.count):
                    place = met.places[i]
                    unmet[place] ^= met.examples[i]
                    wrong[place] |= met.examples[i] & ~self.with_decision(place,
                                                                          self.decisions[rule])
        for place in range(self.length):
            wrong[place] |= unmet[place] & ~self.with_decision(place, otherwise)
        return sets

    def gains(self, rules, const uint8_t[::1] is_listed, uint32_t otherwise):
        """For each rule, how many more objects a list gets right with it than without it.

        The list is the rules that `is_listed` marks, and the first that an example meets decides.
        Going down, each listed rule takes its examples from the `unmet`. Going up, it gives them
        back, and `right` is the examples that the listed rules further down would get right.
        """
        cdef Py_ssize_t rule, i, place, depth, rule_count = self.load_rules(rules)
        gains = np.zeros(rule_count, np.int64)
        cdef int64_t[::1] out = gains
        cdef uint64_t[::1] unmet = np.array(self.present), right = np.empty(self.length, np.uint64)
        cdef uint64_t[:, ::1] room = np.empty(
            (np.count_nonzero(is_listed) + 1, sizeof(Words) // 8), np.uint64)
        cdef Words* taken = <Words*>&room[0, 0]
        cdef Words met, won, lost
        cdef uint64_t agreeing
        while self.next_block():
            depth = 0
            for rule in range(rule_count):
                if is_listed[rule]:
                    self.meet(rule, False, &unmet[0], &taken[depth])
                    flip(&unmet[0], &taken[depth])
                    depth += 1
            for place in range(self.start, self.stop):
                right[place] = self.with_decision(place, otherwise)
            for rule in range(rule_count - 1, -1, -1):
                if is_listed[rule]:
                    depth -= 1
                    flip(&unmet[0], &taken[depth])
                self.meet(rule, False, &unmet[0], &met)
                won.count = lost.count = 0
                for i in range(met.count):
                    place = met.places[i]
                    agreeing = self.with_decision(place, self.decisions[rule])
                    append(&won, place, met.examples[i] & agreeing & ~right[place])
                    append(&lost, place, met.examples[i] & ~agreeing & right[place])
                out[rule] += self.objects_in(&won) - self.objects_in(&lost)
                if is_listed[rule]:
                    self.meet(rule, False, &self.present[0], &met)
                    for i in range(met.count):
                        place = met.places[i]
                        agreeing = self.with_decision(place, self.decisions[rule])
                        right[place] ^= (right[place] ^ agreeing) & met.examples[i]
        return gains

    def by_decision(self, rules, const int32_t[::1] tests, const uint32_t[::1] outcomes,
                    const uint64_t[::1] among):
        """(rules, conditions): the objects of a set that meet a condition and bear a rule out."""
        cdef Py_ssize_t rule, rule_count = self.load_rules(rules)
        counts = np.zeros((rule_count, len(tests)), np.int64)
        cdef int64_t[:, ::1] out = counts
        cdef Words met
        while self.next_block():
            for rule in range(rule_count):
                self.meet(rule, True, &among[0], &met)
                self.add_objects(&met, &tests[0], &outcomes[0], len(tests), &out[rule, 0])
        return counts
