"""Find where rows fall among a few sorted rows, the splitters.

Both come as uint64 matrices with one line for each key, the most significant first.
"""

from libc.stdint cimport uint32_t, uint64_t

import numpy as np


def splitters_before(const uint64_t[:, ::1] keys, const uint64_t[:, ::1] splitters):
    """For each row, how many of the splitters come before it."""
    before = np.zeros(keys.shape[1], np.uint32)
    cdef uint32_t[::1] out = before
    cdef Py_ssize_t row, half, left = splitters.shape[1]
    if not left:
        return before
    # A binary search on the first key. All rows take each step together, and none branches.
    while left > 1:
        half = left // 2
        for row in range(len(out)):
            out[row] += half * (splitters[0, out[row] + half] < keys[0, row])
        left -= half
    for row in range(len(out)):
        out[row] += splitters[0, out[row]] < keys[0, row]
        if out[row] < splitters.shape[1] and splitters[0, out[row]] == keys[0, row]:
            out[row] = settle_tie(keys, row, splitters, out[row])
    return before


cdef inline Py_ssize_t settle_tie(const uint64_t[:, ::1] keys, Py_ssize_t row,
                                  const uint64_t[:, ::1] splitters, Py_ssize_t low) noexcept:
    # The same search by all keys, among the splitters from `low` on.
    cdef Py_ssize_t key, middle, high = splitters.shape[1]
    while low < high:
        middle = (low + high) // 2
        key = 0
        while key < keys.shape[0] - 1 and splitters[key, middle] == keys[key, row]:
            key += 1
        if splitters[key, middle] < keys[key, row]:
            low = middle + 1
        else:
            high = middle
    return low
