"""Find the lowest tag among a tree's points that lie within a given distance of a query.

A tag is any whole number for each point. Prediction and --assign-noise tag the points by their
labels, to break ties between equally near ones.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from mpimine._neighbors.kernels._tree cimport Node, Tree
from mpimine._neighbors.kernels.distance cimport Space, box_gap, fill_space, reduced_distance

import numpy as np


@cython.final
cdef class TagSearch:
    """`tags` go by tree index. A node knows its lowest, so equal points cost as little as one."""

    cdef Tree tree
    cdef object radius_test
    cdef Space space
    cdef const int64_t[::1] tags
    cdef int64_t[::1] node_tags

    def __init__(self, Tree tree, radius_test, tags):
        self.tree, self.radius_test, self.tags = tree, radius_test, tags
        fill_space(&self.space, radius_test)
        self.node_tags = np.full(tree.node_count, INT64_MAX)
        cdef const Node* node
        cdef int32_t index, i
        for index in reversed(range(tree.node_count)):
            node = tree.nodes + index
            if node.leaf:
                for i in range(node.start, node.start + node.count):
                    self.node_tags[index] = min(self.node_tags[index], self.tags[i])
            else:
                self.node_tags[index] = min(self.node_tags[index + 1], self.node_tags[node.right])

    def lowest(self, queries, const double[::1] rdists):
        """Each query's lowest tag within its entry of `rdists`, inclusive; or INT64_MAX."""
        cdef const double[:, ::1] boxes = np.hstack([queries, queries])
        cdef int64_t[::1] tags = np.full(len(rdists), INT64_MAX)
        cdef Py_ssize_t i
        for i in range(len(rdists) if self.tree.size else 0):
            PyErr_CheckSignals()
            tags[i] = self.descend(0, &boxes[i, 0], rdists[i], tags[i])
        return np.asarray(tags)

    cdef int64_t descend(self, int32_t index, const double* query, double rdist,
                         int64_t tag) noexcept:
        cdef const Node* node = self.tree.nodes + index
        cdef const double* box = self.tree.boxes + <int64_t>index * 2 * self.tree.columns.width
        cdef int32_t i
        if self.node_tags[index] >= tag or box_gap(&self.space, query, box) > rdist:
            return tag
        if not node.leaf:
            tag = self.descend(index + 1, query, rdist, tag)
            return self.descend(node.right, query, rdist, tag)
        for i in range(node.count):
            if reduced_distance(&self.space, query, node.leaf + i, node.count) <= rdist:
                tag = min(tag, self.tags[node.start + i])
        return tag
