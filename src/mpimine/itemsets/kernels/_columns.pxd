cimport cython
from libc.stdint cimport int64_t, uint64_t

from mpimine.itemsets.kernels._masks cimport MaskSearch
from mpimine.itemsets.kernels._dfs cimport Node, DepthFirst


cdef struct Columns:  # a node's baskets
    uint64_t* bits  # (live, words)
    int64_t words


@cython.final
cdef class ColumnSearch:
    cdef DepthFirst dfs
    cdef MaskSearch masks

    cdef int extend(self, const Node* node, Columns columns) except -1
    cdef int visit(self, const Node* parent, Columns above, int64_t position,
                   const uint64_t* baskets, int64_t count) except -1
    cdef bint is_subsumed(self, const Node* node, const Node* parent, Columns above,
                          int64_t position, const uint64_t* baskets) except -1
    cdef bint suits_masks(self, const Node* node, Columns columns) noexcept


cdef inline uint64_t* column_at(Columns columns, int64_t position) noexcept:
    return columns.bits + position * columns.words
