"""The minimal sets of attributes that tell two objects of different decisions apart.

A set of attributes is some words, with one attribute to a bit. `planes` is (packed rows, code bits,
words): `planes[row, b]` holds bit b of every attribute's code. The attributes on which two packed
rows differ are then the OR, over the planes, of their XOR.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

import numpy as np


cdef inline bint is_subset(const uint64_t* part, const uint64_t* whole, Py_ssize_t words) noexcept:
    cdef Py_ssize_t word
    for word in range(words):
        if part[word] & ~whole[word]:
            return False
    return True


cdef inline void swap(uint64_t* first, uint64_t* second, Py_ssize_t words) noexcept:
    cdef Py_ssize_t word
    for word in range(words):
        first[word], second[word] = second[word], first[word]


@cython.final
cdef class MinimalSets:
    """A family in which no set holds another. It raises OverflowError past `most` sets."""

    cdef uint64_t[:, ::1] sets
    cdef Py_ssize_t count, words

    def __init__(self, Py_ssize_t words, Py_ssize_t most):
        self.sets = np.empty((most, words), np.uint64)
        self.words = words

    def contents(self):
        """The family, as (sets, words)."""
        return np.array(self.sets[:self.count])

    cdef inline int add(self, const uint64_t* new) except -1:
        cdef Py_ssize_t k, kept = 0, words = self.words
        cdef uint64_t* sets = &self.sets[0, 0]
        for k in range(self.count):
            if is_subset(sets + k * words, new, words):
                if k:  # sets that often absorb others drift to the front
                    swap(sets + k * words, sets + k // 2 * words, words)
                return 0
        for k in range(self.count):
            if not is_subset(new, sets + k * words, words):
                if kept < k:
                    memcpy(sets + kept * words, sets + k * words, 8 * words)
                kept += 1
        if kept == len(self.sets):
            raise OverflowError
        memcpy(sets + kept * words, new, 8 * words)
        self.count = kept + 1
        return 0

    def add_sets(self, const uint64_t[:, ::1] sets):
        """Add another family's sets."""
        cdef Py_ssize_t k
        for k in range(len(sets)):
            self.add(&sets[k, 0])

    def add_pairs(self, const uint64_t[:, :, ::1] planes, const int64_t[::1] rows,
                  const int64_t[::1] starts, const int64_t[::1] stops):
        """Compare each of `rows` with the packed rows from its start up to its stop."""
        cdef uint64_t[::1] differs = np.empty(self.words, np.uint64)
        cdef uint64_t bits, any_bits
        cdef Py_ssize_t i, other, word, plane
        for i in range(len(rows)):
            for other in range(starts[i], stops[i]):
                any_bits = 0
                for word in range(self.words):
                    bits = 0
                    for plane in range(planes.shape[1]):
                        bits |= planes[rows[i], plane, word] ^ planes[other, plane, word]
                    differs[word] = bits
                    any_bits |= bits
                if any_bits:
                    self.add(&differs[0])
