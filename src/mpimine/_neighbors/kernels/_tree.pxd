cimport cython
from libc.stdint cimport int32_t, uint32_t

from mpimine._native._buffer cimport Buffer
from mpimine._neighbors.kernels._split cimport Columns


cdef enum:
    LEAF_SIZE = 32


cdef struct Node:
    const double* leaf  # its points, column by column; NULL above the leaves
    int32_t start, count, right, parent


@cython.final
cdef class Tree:
    cdef Columns columns
    cdef Node* nodes
    cdef double* boxes
    cdef int32_t size, node_count
    cdef double[:, ::1] points
    cdef uint32_t[::1] id_at
    cdef double[::1] scratch, tail
    cdef Buffer node_memory, box_memory

    cdef int32_t build(self, int32_t start, int32_t count, int32_t parent, int halvings) except -1
    cdef void make_leaf(self, int32_t node) noexcept
