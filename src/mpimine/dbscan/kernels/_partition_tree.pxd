cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine._neighbors.kernels._radius cimport RadiusSearch


cdef enum:
    NOT_CORE = 0x7FFFFFFF


cdef struct Summary:  # of the points under one node
    int64_t weight  # up to the threshold
    int32_t lowest  # of their local labels
    uint32_t cores  # in a leaf, which points have a local label
    uint32_t lonely  # in a leaf, which points are known to have no neighbour
    bint uniform  # all local labels are known to stand for one cluster


@cython.final
cdef class PartitionTree(RadiusSearch):
    cdef Summary* summaries
    cdef object summary_memory
    cdef int64_t threshold
    cdef readonly const int64_t[::1] weights
    cdef const int32_t[::1] local_labels
