from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine._neighbors.kernels._tree cimport Node, Tree
from mpimine._neighbors.kernels.distance cimport Space


cdef extern from "packet.h" nogil:
    enum: PACKET, MIXED, MOST_SORTED

    ctypedef struct Packet:
        double* points
        double bounds[PACKET]
        double lower_bounds[PACKET]
        double beyond[PACKET]
        double* lists
        int64_t k, list_size
        int64_t held_count[PACKET]
        int32_t labels[PACKET]
        int32_t partners[PACKET]
        double found[PACKET]

    double keep_least(double* values, int64_t count, int64_t k)
    uint32_t measure_gaps(const Space* space, Packet* packet, uint32_t asking, const double* box,
                          double lower_bound, int32_t label, double* gaps)
    uint32_t admit(Packet* packet, uint32_t asking, const double* gaps)
    uint32_t nearer(uint32_t asking, const double* first, const double* second)
    void scan_nearest(const Space* space, Packet* packet, uint32_t asking, const double* leaf,
                      int count)
    uint32_t scan_outgoing(const Space* space, Packet* packet, uint32_t asking, const double* leaf,
                           int count, int32_t start, const double* cores, const int32_t* labels)
    double gap_to_outgoing(const Space* space, const double* box, int32_t label, const double* leaf,
                           int count, const double* cores, const int32_t* labels)


cdef class PacketWalk:
    cdef readonly Tree tree
    cdef object radius_test
    cdef Space space
    cdef Py_ssize_t width  # the columns of a packed point
    cdef Packet packet
    cdef int count  # of the packet's queries
    cdef double[:, ::1] columns
    cdef double[::1] node_lower_bounds
    cdef int32_t[::1] node_labels

    cdef void load_leaf(self, const Node* leaf) noexcept
    cdef void load_rows(self, const double* rows, int count) noexcept
    cdef void scan(self, const Node* leaf, uint32_t asking) noexcept
    cdef void from_root(self) noexcept
    cdef void from_leaf(self, int32_t leaf) noexcept


cdef inline double widest_bound(PacketWalk walk) noexcept:
    cdef double widest = 0
    cdef int i
    for i in range(walk.count):
        widest = max(widest, walk.packet.bounds[i])
    return widest


cdef inline void skip_beyond(PacketWalk walk, double gap) noexcept:
    # Note for every query that something at least so far away was left unsearched.
    cdef int i
    for i in range(walk.count):
        walk.packet.beyond[i] = min(walk.packet.beyond[i], gap)
