"""Fisher's exact test, for many tables of counts at once."""

from libc.math cimport exp, expl, lgammal, log1p, log1pl, logl
from libc.stdint cimport int64_t, uint32_t, uint64_t

import numpy as np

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


def log_p_two_sided(const uint32_t[:, ::1] tables):
    """The logarithm of Fisher's two-sided p-value: the odds of all tables that are no likelier.

    A row of `tables` is the hits in one group, that group's size, and the same for the other.
    """
    logs = np.zeros(len(tables))
    cdef double[::1] out = logs
    cdef int64_t both, left, right, total, low, high, middle
    cdef long double seen
    cdef double near, far
    cdef Py_ssize_t i
    for i in range(len(tables)):
        both, left = tables[i, 0], tables[i, 1]
        right, total = both + tables[i, 2], left + tables[i, 3]
        if <uint64_t>both * total == <uint64_t>left * right:
            continue
        if <uint64_t>both * total < <uint64_t>left * right:  # count misses, to lie above the mean
            both, right = left - both, total - right
        # The slack lets a table that is just as likely count, in spite of rounding.
        seen = log_ways(both, left, right, total) + 1e-12 + 2e-17 * total
        high = <uint64_t>(left + 1) * (right + 1) // <uint64_t>(total + 2)  # the likeliest count
        if log_ways(high, left, right, total) <= seen:
            continue
        low = max(left + right - total, 0) - 1
        while high - low > 1:  # find where the lower tail starts
            middle = (low + high) // 2
            if log_ways(middle, left, right, total) <= seen:
                low = middle
            else:
                high = middle
        near = log_tail(both, left, right, total)
        if low >= max(left + right - total, 0):
            far = log_tail(left - low, left, total - right, total)
            near += log1p(exp(far - near))
        out[i] = min(near, 0)
    return logs


cdef inline long double log_ways(int64_t both, int64_t left, int64_t right, int64_t total) noexcept:
    return log_choose(left, both) + log_choose(total - left, right - both)
