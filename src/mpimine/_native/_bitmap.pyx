"""A set of whole numbers from 0 up to a limit, as a bitmap. It ranks them with no sort.

Bit i of word w stands for the number 64 w + i. A member's *position* is the number of members
below it. Negative numbers are never members.
"""

from libc.stdint cimport int64_t, uint64_t

from mpimine._native.bits cimport count_ones, lowest_bit

import numpy as np


def empty_bitmap(int64_t limit):
    return np.zeros(limit // 64 + 1, np.uint64)


def add_members(uint64_t[::1] words, const int64_t[::1] numbers):
    cdef Py_ssize_t i
    for i in range(len(numbers)):
        if numbers[i] >= 0:
            words[numbers[i] >> 6] |= <uint64_t>1 << (numbers[i] & 63)


def remove_members(uint64_t[::1] words, const int64_t[::1] numbers):
    cdef Py_ssize_t i
    for i in range(len(numbers)):
        if numbers[i] >= 0:
            words[numbers[i] >> 6] &= ~(<uint64_t>1 << (numbers[i] & 63))


def members_of(const uint64_t[::1] words):
    """The members, ascending."""
    cdef int64_t[::1] members = np.empty(count_below(words)[len(words)], np.int64)
    cdef Py_ssize_t word, count = 0
    cdef uint64_t left
    for word in range(len(words)):
        left = words[word]
        while left:
            members[count] = 64 * word + lowest_bit(left)
            count, left = count + 1, left & (left - 1)
    return np.asarray(members)


def count_below(const uint64_t[::1] words):
    """For each word, the members in all earlier words; and then the number of all members."""
    cdef int64_t[::1] below = np.zeros(len(words) + 1, np.int64)
    cdef Py_ssize_t word
    for word in range(len(words)):
        below[word + 1] = below[word] + count_ones(words[word])
    return np.asarray(below)


def positions_of(const uint64_t[::1] words, const int64_t[::1] below, const int64_t[::1] numbers):
    """Each number's position, or -1 if it is no member. `below` is from `count_below`."""
    cdef int64_t[::1] positions = np.empty(len(numbers), np.int64)
    cdef Py_ssize_t i
    cdef uint64_t word, bit
    for i in range(len(numbers)):
        word = words[numbers[i] >> 6] if numbers[i] >= 0 else 0
        bit = <uint64_t>1 << (numbers[i] & 63)
        positions[i] = below[numbers[i] >> 6] + count_ones(word & (bit - 1)) if word & bit else -1
    return np.asarray(positions)
