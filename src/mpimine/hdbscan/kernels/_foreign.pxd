cimport cython
from libc.stdint cimport int32_t, uint32_t

from mpimine._neighbors.kernels._walk cimport Walk


@cython.final
cdef class ForeignSearch(Walk):
    cdef double[::1] packet_box
    cdef double[::1] cores, floors, lowest, leaf_floors
    cdef int32_t[::1] labels, leaves
    cdef int32_t positions[32]  # of the packet's queries, where they are the tree's own points

    cdef void rename(self, const int32_t* new_labels) noexcept
    cdef bint load_asking(self, int32_t leaf) noexcept
    cdef bint is_hopeless(self) noexcept
    cdef void raise_floors(self, int32_t leaf) noexcept
