"""Fisher's exact test, for many tables of counts at once."""

from libc.math cimport exp, expl, lgammal, log, log1p, log1pl, logl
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


cdef struct Margins:  # `both` of the `left` baskets are among `right` of the `total`
    int64_t left, right, total


def log_p_two_sided(const uint32_t[:, ::1] tables):
    """The logarithm of Fisher's two-sided p-value: the odds of all tables that are no likelier.

    A row of `tables` is the hits in one group, that group's size, and the same for the other.
    """
    logs = np.zeros(len(tables))
    cdef double[::1] out = logs
    cdef int64_t both, left, right, total
    cdef Py_ssize_t i
    for i in range(len(tables)):
        both, left = tables[i, 0], tables[i, 1]
        right, total = both + tables[i, 2], left + tables[i, 3]
        if <uint64_t>both * total > <uint64_t>left * right:
            out[i] = log_two_tails(both, Margins(left, right, total))
        elif <uint64_t>both * total < <uint64_t>left * right:  # so the misses lie above their mean
            out[i] = log_two_tails(left - both, Margins(left, total - right, total))
    return logs


cdef double log_two_tails(int64_t both, Margins of) noexcept:
    # For a count above the mean. Slacks let a table that is just as likely count, despite rounding.
    cdef long double seen = log_ways(both, of), log_all = log_choose(of.total, of.right)
    cdef double mean = <double>of.left * of.right / of.total, term = 1, between = 0
    cdef double variance = mean * (of.total - of.left) / of.total * (of.total - of.right) / of.total
    cdef int64_t low = both, fewest = max(of.left + of.right - of.total, 0)
    if (both - mean) * (both - mean) < 6 * variance:  # it is quicker to sum between the tails
        while low > fewest:
            low -= 1
            term /= step_up(low, of)
            if term <= 1 + 1e-11:
                break
            between += term
        return log1p(-between * exp(seen - log_all))

    # Find the last count of the lower tail, from the mirror image of `both` and by Newton's steps.
    cdef long double limit = seen + 1e-12 + 2e-17 * of.total, ways, low_ways = 0
    cdef int64_t high = <uint64_t>(of.left + 1) * (of.right + 1) // <uint64_t>(of.total + 2)
    cdef double guess = 2 * mean - both
    cdef int64_t tried
    if high >= both or (high + 1 == both and step_up(high, of) >= 1 - 1e-11):
        return 0  # no table is likelier
    low = fewest - 1
    while high - low > 1:
        tried = <int64_t>min(max(guess, low + 1), high - 1)
        ways = log_ways(tried, of)
        if ways <= limit:
            low, low_ways = tried, ways
        else:
            high = tried
        guess = tried + (limit - ways) / max(log(step_up(tried, of)), 1e-12)
    cdef double tails = tail_over_first(both, of)
    if low >= fewest:
        tails += exp(low_ways - seen) * tail_over_first(
            of.left - low, Margins(of.left, of.total - of.right, of.total))
    return min(seen - log_all + log(tails), 0)


cdef inline double step_up(int64_t both, Margins of) noexcept:
    # How many times likelier one more shared basket is.
    return (<double>(of.left - both) * (of.right - both)
            / (<double>(both + 1) * (of.total - of.left - of.right + both + 1)))


cdef double tail_over_first(int64_t both, Margins of) noexcept:
    cdef double term = 1, terms = 1
    while term > 1e-15 * terms and both < min(of.left, of.right):
        term *= step_up(both, of)
        terms += term
        both += 1
    return terms


cdef inline long double log_ways(int64_t both, Margins of) noexcept:
    return log_choose(of.left, both) + log_choose(of.total - of.left, of.right - both)
