cimport cython
from libc.stdint cimport int32_t, uint32_t

from mpimine._neighbors.kernels._walk cimport PacketWalk


@cython.final
cdef class OutgoingSearch(PacketWalk):
    cdef double[::1] packet_box
    cdef double[::1] cores, lower_bounds, lowest, leaf_lower_bounds
    cdef int32_t[::1] labels, leaves
    cdef int32_t tree_indices[32]  # of the packet's queries, where they are the tree's own points

    cdef void rename(self, const int32_t* new_labels) noexcept
    cdef bint load_asking(self, int32_t leaf) noexcept
    cdef bint is_box_ruled_out(self) noexcept
    cdef void raise_lower_bounds(self, int32_t leaf) noexcept
