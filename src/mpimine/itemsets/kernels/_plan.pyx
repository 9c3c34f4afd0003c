"""Count subsets under a budget, as in a knapsack, to guess at the size of an answer."""

from libc.stdint cimport int64_t

import numpy as np


def count_within_budget(const int64_t[:, ::1] costs, Py_ssize_t budget):
    """Summed over each item j, the sets of lower items i whose `costs[j, i]` fit the budget.

    `costs` has the shape (items, items). An item with a negative cost counts only as a set's last.
    """
    cdef double[::1] within = np.empty(budget + 1)  # the sets so far that cost at most this much
    cdef double total = 0
    cdef Py_ssize_t j, i, spent, cost
    for j in range(len(costs)):
        within[:] = 1
        for i in range(j):
            cost = costs[j, i]
            if cost < 0:
                total += within[budget]
            elif cost <= budget:
                total += within[budget - cost]
                for spent in range(budget, cost - 1, -1):
                    within[spent] += within[spent - cost]
    return total
