"""The two computations on a rule's counts that NumPy can't do. Arrays have one entry a rule."""

from libc.math cimport expl, lgammal, log1pl, logl
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from mpimine._native.bits cimport uint128

import numpy as np


def ratios_reach(const uint64_t[::1] tops, const uint64_t[::1] bottoms, least):
    """Where `tops / bottoms` is at least the fraction `least`, in exact integers."""
    cdef uint64_t numerator = least.numerator, denominator = least.denominator
    reach = np.empty(len(tops), np.uint8)
    cdef uint8_t[::1] out = reach
    cdef Py_ssize_t i
    for i in range(len(tops)):
        out[i] = <uint128>tops[i] * denominator >= <uint128>bottoms[i] * numerator
    return reach.view(bool)


cdef enum:
    REMEMBERED = 1 << 14

cdef int64_t remembered_numbers[REMEMBERED]  # they start as 0, whose logarithm is 0 too
cdef long double remembered_logs[REMEMBERED]


cdef inline long double log_factorial(int64_t n) noexcept:
    # It is slow, and the same counts come again and again.
    cdef Py_ssize_t slot = n & (REMEMBERED - 1)
    if remembered_numbers[slot] != n:
        remembered_numbers[slot] = n
        remembered_logs[slot] = lgammal(n + 1)
    return remembered_logs[slot]


cdef long double log_choose(int64_t n, int64_t k) noexcept:
    # The terms cancel to a small number, hence the long doubles.
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k)


cdef long double log_tail(int64_t both, int64_t left, int64_t right, int64_t total) noexcept:
    # Chance's odds of sharing `both` baskets or more. Past the mean, each term is below the last.
    cdef double term = 1, terms = 1
    cdef int64_t shared = both
    while shared < min(left, right) and term > 1e-17 * terms:
        term *= <double>(left - shared) * (right - shared)
        term /= <double>(shared + 1) * (total - left - right + shared + 1)
        terms += term
        shared += 1
    return (log_choose(left, both) + log_choose(total - left, right - both)
            - log_choose(total, right) + logl(terms))


def log_p_values(const uint32_t[::1] counts, const uint32_t[::1] left_counts,
                 const uint32_t[::1] right_counts, totals):
    """The logarithm of Fisher's one-sided p-value: the upper tail of a hypergeometric law.

    `totals` is the number of baskets: one for all rules, or one for each.
    """
    cdef const uint32_t[:] baskets = np.broadcast_to(np.asarray(totals, np.uint32), len(counts))
    logs = np.empty(len(counts))
    cdef double[::1] out = logs
    cdef int64_t both, left, right, total
    cdef Py_ssize_t i
    for i in range(len(counts)):
        both, total = counts[i], baskets[i]
        left = min(left_counts[i], right_counts[i])  # so that a rule and its converse agree
        right = max(left_counts[i], right_counts[i])
        if both <= left + right - total:  # they can't share fewer
            out[i] = 0
        elif <uint64_t>both * total >= <uint64_t>left * right:
            out[i] = log_tail(both, left, right, total)
        else:  # the lower tail is the short one: it is the upper tail of "left without right"
            out[i] = log1pl(-expl(log_tail(left - both + 1, left, total - right, total)))
    return logs
