cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from mpimine.itemsets.kernels._dfs cimport Node, DepthFirst
from mpimine.itemsets.kernels.counting cimport MaskRow


cdef enum:
    MOST_CANDIDATES = 64  # at a node that turns to masks
    MOST_LIVE = 128


cdef struct Masks:  # a node's baskets; the sets of items have a bit for each
    MaskRow* rows
    int64_t size
    uint64_t candidates, excluded
    uint64_t overflow  # the excluded items that rows have no bit for; bit i is column 64 + i
    int level  # the choices since the search turned to masks


cdef struct Run:  # some first candidates, and the baskets that hold them all
    uint64_t items
    int64_t count


@cython.final
cdef class MaskSearch:
    cdef DepthFirst dfs
    cdef const uint32_t* item_of  # each bit's
    cdef uint32_t[::1] slots  # the hash table of `merge_equal`
    # To judge excluded items:
    cdef const uint64_t* columns  # (live, words), at the node that turned to masks
    cdef int64_t words
    cdef uint64_t chosen[MOST_CANDIDATES + 1]  # the items that each level added
    cdef uint64_t* level_baskets  # (levels, words), made when first needed
    cdef int levels_made

    cdef int take_over(self, const Node* node, const uint64_t* columns, int64_t words) except -1
    cdef int extend(self, const Node* node, const Masks* masks) except -1
    cdef int visit(self, const Node* parent, const Masks* above, uint64_t chosen,
                   int64_t count) except -1
    cdef bint is_subsumed(self, const Node* node, Masks* masks, uint64_t just_passed) noexcept
    cdef uint64_t holding(self, const Masks* masks, uint64_t items, int first_column,
                          int64_t slack, bint just_one) noexcept
    cdef const uint64_t* baskets_at(self, int level) noexcept
    cdef void merge_equal(self, Masks* masks) noexcept
