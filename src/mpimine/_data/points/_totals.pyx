"""Totals for each cluster that don't depend on the order of its points, and so not on the ranks.

A sum of floats changes with its order, and a sum of integers doesn't. So each value is scaled to a
whole number of `BITS` bits, whose two halves are summed apart, with room for 2^35 values.

Where a function takes `slots`, row i of the n inputs goes to row `slots[i]` of the m outputs, or
to none if that is negative. Inputs and outputs have k columns, and the inputs may be strided.
"""

from libc.math cimport fabs, fmod, sqrt
from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from mpimine._native.bits cimport prefetch


cdef extern from "distance.h" nogil:
    enum: SQUARES, SUM

cdef enum:
    HALF = 28
    LOOK_AHEAD = 16  # rows, to prefetch: many clusters' totals don't fit the cache
    LANES = 8  # of a long sum, so that no addition waits for the last
    CACHED_SLOTS = 1 << 14  # whose totals do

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
    if lows.shape[1] == 2:  # as constants, the usual widths unroll
        widen_in(slots, lows, highs, least, greatest, 2)
    elif lows.shape[1] == 3:
        widen_in(slots, lows, highs, least, greatest, 3)
    else:
        widen_in(slots, lows, highs, least, greatest, lows.shape[1])


cdef inline void widen_in(const int64_t[::1] slots, const number[:, :] lows,
                          const number[:, :] highs, number[:, ::1] least, number[:, ::1] greatest,
                          Py_ssize_t width) noexcept:
    cdef Py_ssize_t row, column, slot
    cdef number value, bound
    cdef number* lower = &least[0, 0] if least.shape[0] else NULL
    cdef number* upper = &greatest[0, 0] if least.shape[0] else NULL
    cdef bint is_long = least.shape[0] > CACHED_SLOTS
    for row in range(slots.shape[0]):
        slot = slots[row]
        if slot < 0:
            continue
        if is_long:
            prefetch(lower + coming(slots, row) * width)
            prefetch(upper + coming(slots, row) * width)
        for column in range(width):
            value, bound = lows[row, column], lower[slot * width + column]
            lower[slot * width + column] = value if value < bound else bound
            value, bound = highs[row, column], upper[slot * width + column]
            upper[slot * width + column] = value if value > bound else bound


def add_scaled(const int64_t[::1] slots, const real[:, :] values, const double[::1] shares,
               const int16_t[:, ::1] exponents, int64_t[:, ::1] halves):
    """Add `values` (n, k) times `shares` (n, or None) times 2 to the `exponents` (m, k).

    Column 2c of `halves` (m, 2k) gets the high half of column c, and 2c + 1 the low. What is not
    finite adds nothing.
    """
    if values.shape[1] == 2:
        add_scaled_in(slots, values, shares, exponents, halves, 2)
    elif values.shape[1] == 3:
        add_scaled_in(slots, values, shares, exponents, halves, 3)
    else:
        add_scaled_in(slots, values, shares, exponents, halves, values.shape[1])


cdef inline void add_scaled_in(const int64_t[::1] slots, const real[:, :] values,
                               const double[::1] shares, const int16_t[:, ::1] exponents,
                               int64_t[:, ::1] halves, Py_ssize_t width) noexcept:
    cdef Py_ssize_t row, column
    cdef bint is_weighted = shares is not None, is_long = halves.shape[0] > CACHED_SLOTS
    cdef double share = 1, scaled, most = 1LL << 2 * HALF
    cdef const int16_t* powers
    cdef int64_t* sums
    cdef int64_t whole
    for row in range(slots.shape[0]):
        if slots[row] < 0:
            continue
        if is_long:
            prefetch(&exponents[coming(slots, row), 0])
            prefetch(&halves[coming(slots, row), 0])
        if is_weighted:
            share = shares[row]
        powers, sums = &exponents[slots[row], 0], &halves[slots[row], 0]
        for column in range(width):
            scaled = values[row, column] * power_of_two(powers[column]) * share
            whole = <int64_t>scaled if fabs(scaled) <= most else 0
            sums[2 * column] += whole >> HALF
            sums[2 * column + 1] += whole & ((1 << HALF) - 1)


def add_squares(const int64_t[::1] slots, const double[::1] values, const int16_t[::1] exponents,
                int64_t[:, ::1] halves):
    """As `add_scaled`, for the squares of `values` (n) times 2 to the `exponents` (m)."""
    cdef Py_ssize_t row, slot
    cdef double scaled, most = 2.0 ** BITS
    cdef int64_t whole
    for row in range(len(slots)):
        slot = slots[row]
        if slot >= 0:
            scaled = values[row] * power_of_two(exponents[slot])
            whole = <int64_t>(scaled * scaled) if scaled * scaled <= most else 0
            halves[slot, 0] += whole >> HALF
            halves[slot, 1] += whole & ((1 << HALF) - 1)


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


def place_rows(const int64_t[::1] slots, const real[:, :] values, real[:, ::1] rows):
    """Copy `values` (n, k) into `rows` (m, k), with 0 for -0. The last for a slot stays."""
    cdef Py_ssize_t row, column
    for row in range(len(slots)):
        for column in range(values.shape[1] if slots[row] >= 0 else 0):
            rows[slots[row], column] = values[row, column] + 0.0


def place_row_numbers(const int64_t[::1] slots, const int64_t[::1] numbers, int64_t first,
                      int64_t[::1] placed):
    """Raise `placed` (m) to `numbers` (n). If those are None, they count up from `first`."""
    cdef Py_ssize_t row
    cdef bint is_counted = numbers is None
    for row in range(len(slots)):
        if slots[row] >= 0:
            placed[slots[row]] = max(placed[slots[row]],
                                     first + row if is_counted else numbers[row])


def find_nearest(const int64_t[::1] slots, const double[:] lows, const double[:] highs,
                 const int64_t[::1] numbers, int64_t first, double[:, ::1] found):
    """Keep in `found` (m, 3) the least of `lows` (n), its row number, and the greatest of `highs`.

    Of equal values, the lowest number wins. The numbers are as in `place_row_numbers`.
    """
    cdef Py_ssize_t row
    cdef bint is_counted = numbers is None
    cdef double number
    cdef double* best
    for row in range(len(slots)):
        if slots[row] < 0:
            continue
        best = &found[slots[row], 0]
        if highs[row] > best[2]:
            best[2] = highs[row]
        if lows[row] <= best[0]:
            number = first + row if is_counted else numbers[row]
            if lows[row] < best[0] or number < best[1]:
                best[0], best[1] = lows[row], number


cdef inline double combined(const real* point, const double* centre, Py_ssize_t width, int norm,
                            const double* periods, double scale) noexcept:
    # The reduced distance, with each difference times `scale`.
    cdef Py_ssize_t axis
    cdef double step, total = 0
    cdef double[LANES] totals
    cdef Py_ssize_t lane, in_lanes = width - width % LANES if norm == SQUARES and not periods else 0
    if in_lanes:
        for lane in range(LANES):
            totals[lane] = 0
        for axis in range(0, in_lanes, LANES):
            for lane in range(LANES):
                step = (point[axis + lane] - centre[axis + lane]) * scale
                totals[lane] += step * step
        for lane in range(LANES):
            total += totals[lane]
    for axis in range(in_lanes, width):
        step = fabs(point[axis] - centre[axis])
        if periods and 2 * step > periods[axis]:
            step = fmod(step, periods[axis])
            step = min(step, periods[axis] - step)
        step *= scale
        if norm == SQUARES:
            total += step * step
        else:
            total = total + step if norm == SUM else max(total, step)
    return total


def measure_distances(const int64_t[::1] slots, const real[:, ::1] points,
                      const double[:, ::1] centres, int norm, const double[::1] periods,
                      double[::1] distances):
    """Fill `distances` (n) with those of `points` (n, k) from their `centres` (m, k), or with 0.

    `periods` (k, or None) is infinite on an open axis.
    """
    cdef Py_ssize_t row, width = points.shape[1]
    cdef const double* lengths = NULL
    cdef const double* centre
    cdef double total, scale
    if periods is not None:
        lengths = &periods[0]
    for row in range(len(slots)):
        if slots[row] < 0:
            distances[row] = 0
            continue
        centre = &centres[slots[row], 0]
        if norm != SQUARES:
            distances[row] = combined(&points[row, 0], centre, width, norm, lengths, 1)
            continue
        if width == 2:
            total = combined(&points[row, 0], centre, 2, SQUARES, lengths, 1)
        elif width == 3:
            total = combined(&points[row, 0], centre, 3, SQUARES, lengths, 1)
        else:
            total = combined(&points[row, 0], centre, width, SQUARES, lengths, 1)
        if 1e-280 < total < 1e280:
            distances[row] = sqrt(total)
        else:  # the squares have left the range of floats
            scale = power_of_two(600 if total < 1 else -600)
            total = combined(&points[row, 0], centre, width, SQUARES, lengths, scale)
            distances[row] = sqrt(total) / scale
