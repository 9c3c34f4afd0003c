"""A tree as DBSCAN sees it, for one eps: its points have weights and marks.

    weights    (size,)        by position; None weighs each point as 1
    marks      (size,)        by position: a core point's cluster, and NO_MARK for any other
    summaries  (node_count,)  both, summed up for each node, so that a search can skip it whole

A point is core if its neighbours weigh `threshold`, which no single weight exceeds.
"""

cimport cython
from libc.stdint cimport uint8_t

from mpimine._neighbors.kernels._tree cimport Node, Tree

import numpy as np

UNMARKED = NO_MARK


@cython.final
cdef class Part(RadiusSearch):
    def __init__(self, Tree tree, ball, const int64_t[::1] weights=None, int64_t threshold=0):
        RadiusSearch.__init__(self, tree, ball)
        cdef uint8_t[::1] memory = np.empty((tree.node_count + 1) * sizeof(Summary), np.uint8)
        cdef const Node* node
        cdef int32_t index, at
        cdef int64_t weight
        self.summary_memory, self.summaries = memory, <Summary*>&memory[0]
        self.weights, self.threshold = weights, threshold
        for index in range(self.node_count - 1, -1, -1):
            node, weight = self.nodes + index, 0
            if weights is None:
                weight = node.count
            elif node.leaf:
                for at in range(node.start, node.start + node.count):
                    weight += weights[at]
            else:
                weight = self.summaries[index + 1].weight + self.summaries[node.right].weight
            self.summaries[index] = Summary(min(weight, threshold), NO_MARK, 0, 0, True)

    def mark(self, const int32_t[::1] marks):
        """Take these marks, without a copy."""
        cdef const Node* node
        cdef Summary* summary
        cdef int32_t index
        self.marks = marks
        for index in range(self.node_count - 1, -1, -1):
            node, summary = self.nodes + index, self.summaries + index
            if node.leaf:
                sum_up_leaf(summary, &marks[node.start], node.count)
            else:
                sum_up_children(summary, summary + 1, self.summaries + node.right)


cdef inline void sum_up_leaf(Summary* summary, const int32_t* marks, int count) noexcept:
    cdef int32_t lowest = NO_MARK, highest = 0
    cdef uint32_t marked = 0
    cdef int i
    for i in range(count):
        marked |= <uint32_t>(marks[i] != NO_MARK) << i
        lowest = min(lowest, marks[i])
        highest = max(highest, marks[i] * (marks[i] != NO_MARK))
    summary.lowest, summary.marked, summary.uniform = lowest, marked, highest <= lowest


cdef inline void sum_up_children(Summary* summary, const Summary* left,
                                 const Summary* right) noexcept:
    cdef int32_t higher = max(left.lowest, right.lowest)
    summary.lowest = min(left.lowest, right.lowest)
    summary.uniform = left.uniform and right.uniform and higher in (summary.lowest, NO_MARK)
