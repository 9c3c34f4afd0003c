cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from mpimine.itemsets.kernels._baskets cimport Basket
from mpimine.itemsets.kernels._columns cimport ColumnSearch
from mpimine.itemsets.kernels._dfs cimport Node, DepthFirst


cdef struct Occurrences:  # a node's baskets
    Basket* baskets
    int64_t count


@cython.final
cdef class ListSearch:
    cdef DepthFirst dfs
    cdef ColumnSearch columns
    # Scratch, with a place for each item. All but `seen` are zero between steps.
    cdef uint32_t[::1] tally, seen
    cdef uint64_t[::1] place_of, bitmap
    cdef double skew  # of the baskets last counted

    cdef int visit(self, const Node* parent, Occurrences own, int64_t position) except -1
    cdef int64_t count_many(self, Occurrences own, const uint32_t* items,
                            int64_t item_count) noexcept
    cdef int64_t count_few(self, Occurrences own, uint32_t limit) noexcept
    cdef int switch_to_columns(self, const Node* node, Occurrences own) except -1
    cdef int extend(self, const Node* node, Occurrences own, int64_t occurrences) except -1
    cdef Basket* deliver(self, const Node* node, Occurrences own, int64_t occurrences) except NULL


cdef bint suits_columns(double baskets, double items, double occurrences, double skew) noexcept
cdef int64_t keep_longest_run(const Node* node, int64_t min_count, Occurrences* first) noexcept
