"""Count, pack and route the cells of a counting table."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from mpimine.native.bits cimport mix

import numpy as np

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    int8_t
    int16_t
    int32_t
    int64_t


def tally(const uint32_t[::1] cells, const int64_t[:] weights, int64_t row, int64_t[:, ::1] totals):
    """Add each row's weight (1 if None) to its cell's total, and note the cell's first row. `row` numbers the first."""
    cdef Py_ssize_t i
    cdef int64_t* total
    cdef bint weighted = weights is not None
    for i in range(len(cells)):
        total = &totals[cells[i], 0]
        if total[0] == 0:
            total[1] = row + i
        total[0] += weights[i] if weighted else 1


def pack(const code_t[:, ::1] codes, const int64_t[::1] columns, const uint64_t[::1] least, const int64_t[::1] starts,
         const int64_t[:] weights, const int64_t[:] first_rows, uint64_t[:, ::1] cells):
    """Put each code of column `columns[k]`, less `least[k]`, at bit `starts[k]` of its cell. Starts ascend."""
    cdef Py_ssize_t first = 0, row, k, count, column, word, key_words = cells.shape[1] - 2
    cdef int shift
    cdef uint64_t base
    cdef uint64_t words[256]  # one word of a block of rows, so that the inner loop has constant shifts
    while first < len(codes):
        count = min(256, len(codes) - first)
        for k in range(len(columns)):
            column, word, shift, base = columns[k], starts[k] >> 6, starts[k] & 63, least[k]
            if shift == 0:
                for row in range(count):
                    words[row] = 0
            for row in range(count):
                words[row] |= (<uint64_t>codes[first + row, column] - base) << shift
            if k + 1 == len(columns) or starts[k + 1] >> 6 != word:
                for row in range(count):
                    cells[first + row, word] = words[row]
        for row in range(first, first + count):
            cells[row, key_words], cells[row, key_words + 1] = weights[row], first_rows[row]
        first += count


def buckets_of(const uint64_t[:, ::1] cells, const uint64_t[::1] mask, uint64_t buckets):
    """A bucket for each cell, the same for all that agree on the masked bits."""
    chosen = np.empty(len(cells), np.uint32)
    cdef uint32_t[::1] out = chosen
    cdef Py_ssize_t row, word
    cdef uint64_t state
    for row in range(len(cells)):
        state = 1
        for word in range(len(mask)):
            state = mix(state, cells[row, word] & mask[word])
        out[row] = <uint32_t>mix(state, 0) * buckets >> 32
    return chosen
