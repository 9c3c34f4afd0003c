cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine._neighbors.kernels._radius cimport RadiusSearch
from mpimine._neighbors.kernels.distance cimport SQUARES, Space


cdef enum:
    NOT_CORE = 0x7FFFFFFF


cdef struct Summary:  # of the points under one node
    int64_t weight  # up to the threshold
    int32_t lowest  # of their local labels
    uint32_t cores  # in a leaf, which points have a local label
    uint32_t main  # in a leaf, some of those, which are known to be in one cluster
    uint32_t lonely  # in a leaf, which points are known to have no neighbour
    uint32_t weighty  # in a leaf with weights, which points weigh something
    bint uniform  # all local labels are known to stand for one cluster


@cython.final
cdef class PartitionTree(RadiusSearch):
    cdef Summary* summaries
    cdef object summary_memory
    cdef int64_t threshold
    cdef readonly const int64_t[::1] weights
    cdef readonly bint is_all_core
    cdef const int32_t[::1] local_labels


cdef inline bint may_wrap(const Space* space, const double* a, const double* b) noexcept:
    # Whether points of the two boxes may be neighbours across the wrap of a periodic axis. If not,
    # the pair test gives the same answers without the periods, and much sooner.
    cdef int axis, upper = space.rule.dimensions + space.constraints
    cdef double step
    for axis in range(space.rule.dimensions if space.rule.periods else 0):
        step = space.rule.periods[axis] - max(a[upper + axis] - b[axis], b[upper + axis] - a[axis])
        step *= space.rule.scale
        if (step * step if space.rule.norm == SQUARES else step) <= space.limit:
            return True
    return False
