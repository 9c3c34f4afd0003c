from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t

from mpimine._native._buffer cimport Buffer
from mpimine._native.bits cimport leading_zeros, lowest_bit
from mpimine._neighbors.kernels._tree cimport Node, Tree
from mpimine._neighbors.kernels.distance cimport (
    Space, box_span, first_bits, near_box, neighbours, sieve
)


cdef enum:
    LEAST_BOXED_POINTS = 128  # under a node whose box is worth a test in many dimensions


cdef class RadiusSearch:
    cdef readonly Tree tree
    cdef readonly object radius_test
    cdef Space space
    cdef const Node* nodes  # these five repeat the tree's, to be one step nearer
    cdef const double* boxes
    cdef int32_t size, node_count
    cdef int64_t box_values
    cdef int16_t[::1] coarse  # the leaves again, for the sieve
    cdef int coarse_pairs  # of columns; 0 where there is no sieve
    cdef uint32_t coarse_limit
    cdef bint sieve_beats_boxes

    cdef int make_sieve(self) except -1
    cdef int64_t collect(self, int32_t node, const double* box, const uint32_t* chosen,
                         Buffer found, int64_t count) except -1


cdef inline const double* box_of(RadiusSearch search, int32_t node) noexcept:
    return search.boxes + node * search.box_values


cdef inline bint is_tight(RadiusSearch search, int32_t node) noexcept:
    # All of the node's points are each other's neighbours.
    cdef const double* box = box_of(search, node)
    return box_span(&search.space, box, box) <= search.space.limit


cdef inline uint32_t near_node(const Node* leaf, RadiusSearch search, int32_t node) noexcept:
    # The leaf's points that may have a neighbour under the node.
    if search.sieve_beats_boxes and search.nodes[node].count < LEAST_BOXED_POINTS:
        return first_bits(leaf.count)
    return near_box(&search.space, leaf.leaf, leaf.count, box_of(search, node))


cdef inline void find_hits(RadiusSearch first, const Node* a, uint32_t asking, RadiusSearch second,
                           const Node* b, uint32_t* hits) noexcept:
    # For each point i of leaf `a` that is asking, hits[i] becomes its neighbours in leaf `b`.
    cdef int64_t pairs = first.coarse_pairs
    cdef uint32_t unsieved = asking if pairs else 0
    cdef const int16_t* points = &first.coarse[2 * pairs * a.start] if pairs else NULL
    cdef uint64_t passed
    cdef int i, j
    while unsieved:
        i, j = lowest_bit(unsieved), 63 - leading_zeros(unsieved)
        unsieved &= ~(1U << i | 1U << j)
        passed = sieve(pairs, first.coarse_limit, points + 2 * i, points + 2 * j, a.count,
                       &second.coarse[2 * pairs * b.start], b.count)
        hits[i], hits[j] = <uint32_t>passed, passed >> 32
        asking &= ~(<uint32_t>(not hits[i]) << i | <uint32_t>(not hits[j]) << j)
    neighbours(&first.space, a.leaf, a.count, asking, b.leaf, b.count, hits)
