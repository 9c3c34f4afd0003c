"""Count subsets under a budget, for the estimate of a prefix's cost."""

from libc.stdint cimport int64_t

import numpy as np


def count_within_budget(const int64_t[:, ::1] costs, Py_ssize_t budget):
    """`[j, i]`, for i < j: the sets of items up to i, with i, whose `costs[j]` fit. A negative cost is not counted."""
    result = np.zeros((len(costs), len(costs)))
    cdef double[:, ::1] sizes = result
    cdef double[::1] within = np.empty(budget + 1)  # the sets of the items so far that cost at most this much
    cdef Py_ssize_t j, i, spent
    for j in range(len(costs)):
        within[:] = 1
        for i in range(j):
            if costs[j, i] <= budget:
                sizes[j, i] = within[budget - max(costs[j, i], 0)]
                for spent in range(budget if costs[j, i] >= 0 else -2, costs[j, i] - 1, -1):
                    within[spent] += within[spent - costs[j, i]]
    return result
