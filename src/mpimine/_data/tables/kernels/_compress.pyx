"""Compress a matrix of words into few bytes, where the disk or the network sets the pace.

For scratch, each column keeps only the bytes in which its words, less the least of them, can
differ. A last column that counts up by one, as row numbers often do, keeps none. The bytes start
with a header of words: the number of rows, whether the last column counts up, and each column's
least and size. The columns follow one after the other.

For a shuffle, the rows must stay whole. A *narrow* row has the lowest `sizes[k]` bytes of its k-th
word. The word's other bytes are those of `usual[k]`.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mpimine._native.bits cimport leading_zeros, prefetch

import numpy as np

ctypedef fused index_t:
    uint32_t
    int64_t

cdef enum:
    ROWS = 0
    COUNTS_UP = 1
    FIXED_WORDS = 2
    BLOCK = 256  # rows that are filled while they are in the cache
    AHEAD = 32  # rows being fetched from memory while one is narrowed


def compress(const uint64_t[:, ::1] matrix):
    """The bytes of a matrix that has rows."""
    cdef Py_ssize_t rows = len(matrix), width = matrix.shape[1], last = width - 1, row, k
    cdef uint64_t[::1] header = np.zeros(FIXED_WORDS + 2 * width, np.uint64)
    cdef uint64_t* leasts = &header[FIXED_WORDS]
    cdef uint64_t* sizes = leasts + width
    cdef const uint64_t* column
    cdef uint64_t word, least, greatest, size, row_bytes = 0
    row = 1
    while row < rows and matrix[row, last] == matrix[0, last] + row:
        row += 1
    header[ROWS], header[COUNTS_UP] = rows, row == rows
    for k in range(width):
        column = &matrix[0, k]
        least = greatest = column[0]
        for row in range(0 if k == last and header[COUNTS_UP] else rows):
            least = min(least, column[row * width])
            greatest = max(greatest, column[row * width])
        leasts[k] = least
        sizes[k] = 8 - leading_zeros(greatest - least) // 8 if greatest > least else 0
        row_bytes += sizes[k]

    # Whole words are written, each over the unused end of the one before.
    data = np.empty(8 * len(header) + rows * row_bytes + 8, np.uint8)
    cdef uint8_t[::1] out = data
    cdef uint8_t* at = &out[8 * len(header)]
    memcpy(&out[0], &header[0], 8 * len(header))
    for k in range(width):
        column, least, size = &matrix[0, k], leasts[k], sizes[k]
        for row in range(rows if size else 0):
            word = column[row * width] - least
            memcpy(at, &word, 8)
            at += size
    return data


def decompress(const uint8_t[::1] data, Py_ssize_t width):
    """The matrix that `compress` was given."""
    cdef const uint64_t* header = <const uint64_t*>&data[0]
    cdef const uint64_t* leasts = header + FIXED_WORDS
    cdef const uint64_t* sizes = leasts + width
    cdef Py_ssize_t rows = header[ROWS], first = 0, row, k
    matrix = np.empty((rows, width), np.uint64)
    cdef uint64_t[:, ::1] out = matrix
    cdef const uint8_t* column
    cdef uint64_t word, least, size, mask, step
    while first < rows:
        column = <const uint8_t*>(sizes + width)
        for k in range(width):
            least, size = leasts[k], sizes[k]
            mask = ~0ULL >> (64 - 8 * size) if size else 0
            step = header[COUNTS_UP] if k == width - 1 else 0
            for row in range(first, min(first + BLOCK, rows)):
                memcpy(&word, column + row * size, 8)
                out[row, k] = (word & mask) + least + row * step
            column += rows * size
        first += BLOCK
    return matrix


def differing_bits(const uint64_t[:, ::1] matrix, const uint64_t[::1] usual):
    """For each column, the bits in which some word differs from the `usual` one."""
    cdef uint64_t[::1] differing = np.zeros(len(usual), np.uint64)
    cdef Py_ssize_t first = 0, row, k
    cdef uint64_t bits
    while first < len(matrix):
        for k in range(len(usual)):
            bits = 0
            for row in range(first, min(first + BLOCK, len(matrix))):
                bits |= matrix[row, k] ^ usual[k]
            differing[k] |= bits
        first += BLOCK
    return np.asarray(differing)


def narrow_rows(const uint64_t[:, ::1] matrix, const index_t[::1] order, const int64_t[::1] sizes):
    """The rows `matrix[order]` as narrow rows, of shape (rows, bytes)."""
    cdef Py_ssize_t rows = len(order), row_bytes = sum(sizes), width = len(sizes), row, k
    data = np.empty(rows * row_bytes + 8, np.uint8)
    cdef uint8_t[::1] out = data
    cdef uint8_t* at = &out[0]
    cdef const uint64_t* words
    for row in range(rows):
        words = &matrix[order[min(row + AHEAD, rows - 1)], 0]
        prefetch(words)
        prefetch(words + width - 1)
        words = &matrix[order[row], 0]
        for k in range(width):
            memcpy(at, words + k, 8)
            at += sizes[k]
    return data[:rows * row_bytes].reshape(rows, row_bytes)


def widen_rows(const uint8_t[:, ::1] narrow, const int64_t[::1] sizes, const uint64_t[::1] usual):
    """The matrix that `narrow_rows` made these rows from."""
    cdef Py_ssize_t rows = len(narrow), row_bytes = narrow.shape[1], first = 0, start, row, k
    matrix = np.empty((rows, len(sizes)), np.uint64)
    cdef uint64_t[:, ::1] out = matrix
    cdef uint64_t word = 0, mask, rest
    while first < rows:
        start = 0
        for k in range(len(sizes)):
            mask = ~0ULL >> (64 - 8 * sizes[k]) if sizes[k] else 0
            rest = usual[k] & ~mask
            for row in range(first, min(first + BLOCK, rows)):
                if row + 8 < rows:  # a whole word is quicker to read, but not past the end
                    memcpy(&word, &narrow[0, 0] + row * row_bytes + start, 8)
                else:
                    memcpy(&word, &narrow[0, 0] + row * row_bytes + start, sizes[k])
                out[row, k] = word & mask | rest
            start += sizes[k]
        first += BLOCK
    return matrix
