"""Which parts of the search to do, and how to stop when time is up and leave the rest to others.

A *task* is a subtree of the search, named by the items chosen on the way to it. `tasks` has the
shape (tasks, TASK_WIDTH): each choice plus one, and then zeros. So tasks that are compared from
the left fall in the order of their results.

The search always starts at the root. At a node *above* the tasks, the search enters only the
children that lead to a task; consecutive tasks share the common part of their paths. Within a task
it enters every child, until time is up. From then on, each open node turns the children that it has
not entered into new tasks.

For example, the task (8, 3, 0, ...) is the subtree that item 7 and then item 2 lead to.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset
from posix.time cimport CLOCK_THREAD_CPUTIME_ID, clock_gettime, timespec

from mpimine._native._status cimport is_signalled, report_progress

import numpy as np

cdef enum:
    FEW_CANDIDATES = 6  # a node with no more is soon done, so it is never split
    WORK_BETWEEN_CHECKS = 100_000  # of the clock, since each is a system call

TASK_WIDTH = MOST_CHOICES


@cython.final
cdef class Scheduler:
    def __init__(self, TrieWriter out):
        self.out = out

    cdef int start(self, const uint32_t[:, :] tasks, double seconds) except -1:
        self.tasks = tasks
        self.ends = np.empty(len(tasks), np.int64)
        self.postponed = Buffer()
        self.deadline = cpu_seconds() + seconds
        self.done = self.postponed_count = self.next_check = 0
        self.is_late = self.has_stopped = False
        self.is_above_tasks = True
        self.trial_seconds = self.trial_started = 0
        return 0

    cdef double trial_time(self) noexcept:
        return cpu_seconds() - self.trial_started if self.trial_started else 0

    cdef tuple outcome(self):
        postponed = self.postponed.array(np.uint32, self.postponed_count * MOST_CHOICES)
        return np.asarray(self.ends)[:self.done], postponed.reshape(-1, MOST_CHOICES)

    cdef int64_t next_toward_task(self, Children* children) except -2:
        # The position of the child that leads to the next task, or -1 if none does.
        cdef int64_t depth = children.depth
        cdef uint32_t choice
        if children.task == self.done:  # the last child was that task, or was a dead end
            self.finish_task()
        while self.next_task_is_below(depth):
            choice = self.tasks[self.done, depth]
            children.position = position_of(choice - 1, children)
            if children.position < children.first:
                self.finish_task()
                continue
            children.task = self.done
            self.choices[depth] = choice
            self.is_above_tasks = (depth + 1 < MOST_CHOICES
                                   and self.tasks[self.done, depth + 1] != 0)
            self.out.last_length = 0  # a task's records must stand by themselves
            self.work += children.cost
            if self.trial_seconds and not self.is_above_tasks:
                self.trial_started = cpu_seconds()
                self.deadline = self.trial_started + self.trial_seconds
                self.next_check = 0
            self.check_clock()
            return children.position
        return -1

    cdef bint next_task_is_below(self, int64_t depth) noexcept:
        # Whether the next task lies below the node that the first `depth` choices led to.
        cdef int64_t i
        if self.has_stopped or self.done == len(self.tasks):
            return False
        for i in range(depth):
            if self.tasks[self.done, i] != self.choices[i]:
                return False
        return True

    cdef void finish_task(self) noexcept:
        self.ends[self.done] = self.out.size
        self.done += 1
        self.has_stopped = self.is_late
        report_progress(self.done, len(self.tasks))

    cdef bint postpones(self, Children* children) except -1:
        # Whether the current child and those after it have become tasks, and are not to be entered.
        cdef int64_t position, depth = children.depth
        if children.count <= FEW_CANDIDATES:
            return False
        self.work += children.cost
        self.check_clock()
        if depth >= MOST_CHOICES:
            return False
        if not self.is_late:
            self.choices[depth] = children.items[children.position] + 1
            return False
        memset(self.choices + depth, 0, (MOST_CHOICES - depth) * sizeof(uint32_t))
        for position in range(children.position, children.count):
            self.choices[depth] = children.items[position] + 1
            self.postponed.reserve((self.postponed_count + 1) * sizeof(self.choices))
            memcpy(self.postponed.data + self.postponed_count * sizeof(self.choices),
                   self.choices, sizeof(self.choices))
            self.postponed_count += 1
        return True

    cdef int check_clock(self) except -1:
        if self.work + self.out.size >= self.next_check:
            self.next_check = self.work + self.out.size + WORK_BETWEEN_CHECKS
            # A caller that sets no deadline takes no tasks back.
            self.is_late = (cpu_seconds() >= self.deadline
                            or (is_signalled() and self.deadline < INFINITY))
            PyErr_CheckSignals()
        return 0


cdef int64_t position_of(uint32_t item, const Children* children) noexcept:
    # By bisection; -1 if the item is not a candidate.
    cdef int64_t middle, low = 0, high = children.count
    while low < high:
        middle = (low + high) // 2
        if children.items[middle] < item:
            low = middle + 1
        else:
            high = middle
    return low if low < children.count and children.items[low] == item else -1


cdef double cpu_seconds() noexcept:
    cdef timespec now
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec
