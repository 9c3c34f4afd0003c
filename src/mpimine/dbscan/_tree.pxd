cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine.dbscan.distance cimport Space
from mpimine.native._buffer cimport Buffer


cdef enum:
    LEAF_SIZE = 32
    NO_MARK = 0x7FFFFFFF


cdef struct Node:
    const double* leaf  # its points, column by column; NULL above the leaves
    int64_t weight
    int32_t start, count, right, parent
    int32_t lowest  # of its points' marks
    uint32_t marked  # in a leaf, which points have a mark
    bint uniform  # all of its marks are known to stand for one cluster


@cython.final
cdef class Tree:
    cdef Space space
    cdef Node* nodes
    cdef double* boxes
    cdef int32_t size, node_count
    cdef int64_t threshold
    cdef const int64_t[::1] weights
    cdef const int32_t[::1] marks
    cdef const double[::1] periods
    cdef double[:, ::1] points
    cdef double[::1] scratch, tail
    cdef uint32_t[::1] ids
    cdef Buffer node_memory, box_memory

    cdef int32_t build(self, int32_t start, int32_t count, int32_t parent) except -1
    cdef void make_leaf(self, int32_t node) noexcept
    cdef int collect(self, int32_t node, const double* box, Buffer found, int64_t* count) except -1


cdef inline const double* box_of(Tree tree, int32_t node) noexcept:
    return tree.boxes + <int64_t>node * 2 * tree.space.dimensions
