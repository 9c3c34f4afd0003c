"""Sort rows by group, and copy them in that order."""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from mpimine._native.bits cimport prefetch

import numpy as np

ctypedef fused index_t:
    uint32_t
    int64_t

cdef enum:
    AHEAD = 32  # rows being fetched from memory while one is copied


def group_order(const uint32_t[::1] groups, Py_ssize_t group_count):
    """A counting sort: the stable order that brings each group together, and the groups' sizes."""
    counts = np.zeros(group_count, np.int64)
    cdef int64_t[::1] sizes = counts
    cdef Py_ssize_t i
    for i in range(len(groups)):
        sizes[groups[i]] += 1
    order = np.empty(len(groups), np.uint32 if len(groups) < 1LL << 32 else np.int64)
    place(groups, np.cumsum(counts) - counts, order)
    return order, counts


def place(const uint32_t[::1] groups, int64_t[::1] cursors, index_t[::1] order):
    """Put each row's number at its group's cursor in `order`, and move that cursor on."""
    cdef Py_ssize_t i
    for i in range(len(groups)):
        order[cursors[groups[i]]] = i
        cursors[groups[i]] += 1


cdef inline void pick(const uint8_t* rows, const index_t* order, Py_ssize_t count, int64_t size,
                      uint8_t* out) noexcept:
    cdef Py_ssize_t i
    cdef const uint8_t* coming
    for i in range(count):
        coming = rows + order[min(i + AHEAD, count - 1)] * size
        prefetch(coming)
        prefetch(coming + size - 1)
        memcpy(out + i * size, rows + order[i] * size, size)


def pick_rows(const uint8_t[::1] rows, const index_t[::1] order, int64_t row_bytes,
              uint8_t[::1] out):
    """`out[:] = rows[order]`, on bytes. NumPy's `take` waits for each row that isn't cached."""
    if not len(out):
        return
    if row_bytes == 4:  # each constant compiles to a loop of its own
        pick(&rows[0], &order[0], len(order), 4, &out[0])
    elif row_bytes == 8:
        pick(&rows[0], &order[0], len(order), 8, &out[0])
    elif row_bytes == 16:
        pick(&rows[0], &order[0], len(order), 16, &out[0])
    elif row_bytes == 24:
        pick(&rows[0], &order[0], len(order), 24, &out[0])
    elif row_bytes == 32:
        pick(&rows[0], &order[0], len(order), 32, &out[0])
    else:
        pick(&rows[0], &order[0], len(order), row_bytes, &out[0])
