"""Let rules vote on rows, 64 rows at a time.

The codes of all attributes are numbered end to end, so `codes` is (rows, attributes) with -1 for a
value that was never seen. For 64 rows, `below[c]` is the XOR of the sets of rows that have each
code below c. The rows within a range of one attribute's codes are then the XOR of two entries.
Rule r has the conditions from `offsets[r]` to the next; condition k is `starts[k] <= code <
stops[k]`.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from mpimine._native.bits cimport bit, lowest_bit

import numpy as np

cdef enum:
    MOST_MISSES = 7


def vote(const int32_t[:, ::1] codes, Py_ssize_t code_count, int misses, const int64_t[::1] offsets,
         const int32_t[::1] starts, const int32_t[::1] stops, const int32_t[::1] decisions,
         const double[::1] strengths, Py_ssize_t decision_count):
    """The votes of the rules that a row meets in all but `misses` conditions, and in one at least.

    Returns the sum of their strengths and the first of them, both (rows, decisions), and their
    number for each row.
    """
    cdef Py_ssize_t rows = len(codes), first = 0, row, k, rule, level
    sums = np.zeros((rows, decision_count))
    firsts = np.full((rows, decision_count), -1, np.int32)
    counts = np.zeros(rows, np.int32)
    cdef double[:, ::1] sum_of = sums
    cdef int32_t[:, ::1] first_of = firsts
    cdef int32_t[::1] count_of = counts
    cdef uint64_t[::1] below = np.empty(code_count + 1, np.uint64)
    cdef uint64_t within[MOST_MISSES + 1]  # the rows that have missed at most so many conditions
    cdef uint64_t everyone, meeting
    assert misses <= MOST_MISSES
    while first < rows:
        memset(&below[0], 0, 8 * len(below))
        everyone = 0
        for row in range(first, min(first + 64, rows)):
            everyone |= bit(row - first)
            for k in range(codes.shape[1]):
                if codes[row, k] >= 0:
                    below[codes[row, k] + 1] |= bit(row - first)
        for k in range(code_count):
            below[k + 1] ^= below[k]

        for rule in range(len(decisions)):
            if misses and offsets[rule + 1] - offsets[rule] <= misses:
                continue
            for level in range(misses + 1):
                within[level] = everyone
            for k in range(offsets[rule], offsets[rule + 1]):
                meeting = below[stops[k]] ^ below[starts[k]]
                for level in range(misses, 0, -1):
                    within[level] = within[level] & meeting | within[level - 1]
                within[0] &= meeting
            meeting = within[misses]
            while meeting:
                row = first + lowest_bit(meeting)
                meeting &= meeting - 1
                count_of[row] += 1
                sum_of[row, decisions[rule]] += strengths[rule]
                if first_of[row, decisions[rule]] < 0:
                    first_of[row, decisions[rule]] = rule
        first += 64
    return sums, firsts, counts
