cimport cython
from libc.stdint cimport int64_t, uint32_t

from mpimine.itemsets.kernels._scheduler cimport Scheduler, Children
from mpimine.itemsets.kernels._writer cimport TrieWriter


cdef enum Target:
    FREQUENT
    CLOSED
    MAXIMAL


cdef enum Purpose:  # of the memory that a node keeps while its children run
    OWN  # its arrays, and the baskets in the form that it was reached in
    CONVERTED  # the baskets as new lists, or as columns made from lists
    HELPER  # what its loop over the children needs, or masks made from columns
    PURPOSES


cdef struct Node:
    uint32_t* itemset  # rarest item first
    int64_t length
    int64_t count  # of its baskets
    int64_t depth  # the choices that led to it
    uint32_t* items  # the live ones, ascending: its candidates, and then the excluded
    uint32_t* counts  # of each live item, among its baskets
    int64_t live, candidates
    uint32_t* taken  # what its parent lacks, ascending: its closure, and then the chosen item
    int64_t taken_count
    void* baskets  # memory for the baskets, as lists, columns or masks


cdef struct Allocation:
    void* data
    size_t size


@cython.final
cdef class DepthFirst:
    cdef TrieWriter out
    cdef Scheduler scheduler
    cdef Target target
    cdef int64_t min_count, min_length, max_length
    cdef Allocation* allocations  # (depths, PURPOSES)

    cdef void* memory(self, int64_t depth, Purpose purpose, size_t size) except NULL
    cdef int begin(self, Node* node, const Node* parent, int64_t count, int64_t most_live,
                   size_t basket_bytes) except -1
    cdef bint arrive(self, Node* node, const Node* parent, uint32_t chosen) except -1
    cdef void list_children(self, Children* children, const Node* node, int64_t together,
                            int64_t cost) noexcept
    cdef int64_t next_child(self, Children* children, const Node* node) except -2
    cdef bint writes_without_visit(self, const Children* children, const Node* node) except -1


cdef inline void classify_item(DepthFirst dfs, Node* node, uint32_t item, int64_t count) noexcept:
    # Record an item that `count` of the node's baskets hold: as live, as closure, or not at all.
    # Items must come in ascending order. It writes both places, to need no branch.
    cdef bint is_closure = (count == node.count) & (dfs.target != FREQUENT)
    node.items[node.live] = node.taken[node.taken_count] = item
    node.counts[node.live] = count
    node.live += (count >= dfs.min_count) & (not is_closure)
    node.taken_count += is_closure
