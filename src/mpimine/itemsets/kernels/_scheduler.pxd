cimport cython
from libc.stdint cimport int64_t, uint32_t

from mpimine.itemsets.kernels._writer cimport TrieWriter
from mpimine._native._buffer cimport Buffer


cdef enum:
    MOST_CHOICES = 16  # in a task; the search below that depth is never split


cdef struct Children:  # a loop over the children of one node
    const uint32_t* items  # the node's candidates, one for each child
    int64_t count
    int64_t position  # of the current child among them
    int64_t first  # the children before this one hold no result
    int64_t depth  # the choices that led to the node
    int64_t cost  # of a child, roughly, in nanoseconds
    int64_t first_record  # that the children wrote
    bint is_above_tasks
    int64_t task  # that the current child was entered for, or -1


@cython.final
cdef class Scheduler:
    cdef TrieWriter out
    cdef const uint32_t[:, :] tasks
    cdef int64_t[::1] ends
    cdef int64_t done  # tasks
    cdef uint32_t choices[MOST_CHOICES]  # that led to the current node, as a task
    cdef bint is_above_tasks  # whether the current node only leads to tasks, and lies in none
    cdef Buffer postponed
    cdef int64_t postponed_count
    cdef double deadline
    cdef double trial_seconds, trial_started  # of a trial, whose time starts within its task
    cdef int64_t work, next_check
    cdef bint is_late, has_stopped

    cdef int start(self, const uint32_t[:, :] tasks, double seconds) except -1
    cdef double trial_time(self) noexcept
    cdef tuple outcome(self)
    cdef int64_t next_toward_task(self, Children* children) except -2
    cdef bint next_task_is_below(self, int64_t depth) noexcept
    cdef void finish_task(self) noexcept
    cdef bint postpones(self, Children* children) except -1
    cdef int check_clock(self) except -1
