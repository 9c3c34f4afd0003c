"""Totals for each cluster that don't depend on the order of its points, and so not on the ranks.

A sum of floats changes with its order, and a sum of integers doesn't. So each value is scaled to a
whole number of `BITS` bits, whose two halves are summed apart, with room for 2^35 values.

Where a function takes `slots`, row i of the n inputs goes to row `slots[i]` of the m outputs, or
to none if that is negative. Inputs and outputs have k columns, and the inputs may be strided.
"""

from libc.math cimport fabs
from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from mpimine._native.bits cimport prefetch

cdef enum:
    HALF = 28
    LOOK_AHEAD = 16  # rows, to prefetch: many clusters' totals don't fit the cache

BITS = 2 * HALF

ctypedef fused real:
    float
    double

ctypedef fused number:
    float
    double
    int64_t
    uint64_t


cdef inline double power_of_two(int16_t exponent) noexcept:
    """From -1022 to 1023. It sets a float's exponent bits, as `ldexp` would with a call."""
    cdef uint64_t bits = <uint64_t>(exponent + 1023) << 52
    cdef double power
    memcpy(&power, &bits, sizeof(power))
    return power


cdef inline Py_ssize_t coming(const int64_t[::1] slots, Py_ssize_t row) noexcept:
    """The slot of a row a little further on; the first, if it has none."""
    return max(slots[min(row + LOOK_AHEAD, slots.shape[0] - 1)], 0)


def count_rows(const int64_t[::1] slots, const uint8_t[::1] chosen, int64_t[:, ::1] counts):
    """Add to `counts` (m, 1) the rows for which `chosen` (n) is 1, or all rows if it is None."""
    cdef Py_ssize_t row
    cdef bint takes_all = chosen is None
    for row in range(len(slots)):
        if slots[row] >= 0:
            counts[slots[row], 0] += 1 if takes_all else chosen[row]


def widen(const int64_t[::1] slots, const number[:, :] lows, const number[:, :] highs,
          number[:, ::1] least, number[:, ::1] greatest):
    """Lower `least` (m, k) to `lows` (n, k), and raise `greatest` to `highs`. NaN does neither."""
    cdef Py_ssize_t row, column, slot
    cdef number value, bound
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0:
            continue
        prefetch(&least[coming(slots, row), 0])
        prefetch(&greatest[coming(slots, row), 0])
        for column in range(lows.shape[1]):
            value, bound = lows[row, column], least[slot, column]
            least[slot, column] = value if value < bound else bound
            value, bound = highs[row, column], greatest[slot, column]
            greatest[slot, column] = value if value > bound else bound


def add_scaled(const int64_t[::1] slots, const real[:, :] values, const double[::1] shares,
               const int16_t[:, ::1] exponents, int64_t[:, ::1] halves):
    """Add `values` (n, k) times `shares` (n, or None) times 2 to the `exponents` (m, k).

    Column 2c of `halves` (m, 2k) gets the high half of column c, and 2c + 1 the low. What is not
    finite adds nothing.
    """
    cdef Py_ssize_t row, column, slot
    cdef bint is_weighted = shares is not None
    cdef double share = 1, scaled, most = 2.0 ** BITS
    cdef int64_t whole
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0:
            continue
        prefetch(&exponents[coming(slots, row), 0])
        prefetch(&halves[coming(slots, row), 0])
        if is_weighted:
            share = shares[row]
        for column in range(values.shape[1]):
            scaled = values[row, column] * power_of_two(exponents[slot, column]) * share
            whole = <int64_t>scaled if fabs(scaled) <= most else 0
            halves[slot, 2 * column] += whole >> HALF
            halves[slot, 2 * column + 1] += whole & ((1 << HALF) - 1)


def add_rows(const int64_t[::1] slots, const int64_t[:, ::1] values, int64_t[:, ::1] sums):
    """Add `values` (n, k) to `sums` (m, k). No slot is negative."""
    cdef Py_ssize_t row, column
    for row in range(len(slots)):
        for column in range(values.shape[1]):
            sums[slots[row], column] += values[row, column]


def join_halves(const int64_t[:, ::1] halves, double[:, ::1] sums):
    """Fill `sums` (m, k) with the numbers whose `halves` (m, 2k) `add_scaled` left."""
    cdef Py_ssize_t row, column
    cdef double high
    for row in range(len(sums)):
        for column in range(sums.shape[1]):
            high = halves[row, 2 * column]
            sums[row, column] = high * (1 << HALF) + halves[row, 2 * column + 1]


def place_rows(const int64_t[::1] slots, const real[:, :] values, double[:, ::1] rows):
    """Copy `values` (n, k) into `rows` (m, k), with 0 for -0. The last for a slot stays."""
    cdef Py_ssize_t row, column
    for row in range(len(slots)):
        for column in range(values.shape[1] if slots[row] >= 0 else 0):
            rows[slots[row], column] = values[row, column] + 0.0
