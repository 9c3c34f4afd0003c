"""The k-nearest-neighbour search of a k-d tree, exact for every metric and constraint column.

It finds the k least reduced distances from each query to the tree's points, and not which points
those are. The k-th is HDBSCAN's core distance, and a value of DBSCAN's k-distance curve. Queries go
through the tree in packets of 32 (see _walk.pyx), so it pays to keep neighbours together.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine._neighbors.kernels._walk cimport (
    MOST_SORTED, PACKET, PacketWalk, keep_least, scan_nearest
)
from mpimine._native._status cimport report_progress
from mpimine._native.bits cimport count_ones
from mpimine._neighbors.kernels._tree cimport Node, Tree
from mpimine._neighbors.kernels.distance cimport Space, box_gap, fill_space, reduced_distance

import numpy as np

cdef enum:
    RUN = 1024  # consecutive points, which share most of their neighbours


@cython.final
cdef class NearestSearch(PacketWalk):
    """A search for the `k` nearest of the tree's points. It ignores the radius test's radius."""
    cdef double[:, ::1] lists  # (PACKET, list_size), as packet.h keeps them
    cdef double[::1] blank  # a sorted list before any reduced distance is in it
    cdef int64_t[::1] entries  # where in a list its k reduced distances are
    cdef int32_t next_node
    cdef readonly int64_t passes_done  # by `own_points`
    cdef readonly int64_t pairs  # compared so far

    def __init__(self, Tree tree, radius_test, int64_t k):
        PacketWalk.__init__(self, tree, radius_test)
        if k <= MOST_SORTED:  # a list fills whole vectors, so zeros come before its entries
            size = (k + 3) // 4 * 4
            entries = np.arange(size).reshape(-1, 4).T.ravel()[size - k:]
            self.blank = np.where(np.isin(np.arange(size), entries), INFINITY, 0)
        else:
            size, entries = k + k // 2 + 2 * PACKET, np.arange(k)
        self.entries, self.lists = entries, np.zeros((PACKET, size))
        self.packet.lists, self.packet.k, self.packet.list_size = &self.lists[0, 0], k, size

    cdef void scan(self, const Node* leaf, uint32_t asking) noexcept:
        self.pairs += count_ones(asking) * leaf.count
        scan_nearest(&self.space, &self.packet, asking, leaf.leaf, leaf.count)

    cdef inline void begin(self, int i, double bound) noexcept:
        cdef Py_ssize_t j
        self.packet.bounds[i], self.packet.held_count[i] = bound, 0
        if self.packet.k <= MOST_SORTED:
            for j in range(self.packet.list_size):
                self.lists[i, j] = min(self.blank[j], bound)

    cdef inline double finish(self, int i) noexcept:
        # The query's k-th reduced distance. Its bound stands in for those that it lacks.
        cdef Py_ssize_t j, k = self.packet.k
        if k <= MOST_SORTED:
            return self.packet.bounds[i]
        for j in range(self.packet.held_count[i], k):
            self.lists[i, j] = self.packet.bounds[i]
        return keep_least(&self.lists[i, 0], max(self.packet.held_count[i], k), k)

    cdef inline void copy_list(self, int i, double* rdists) noexcept:
        cdef Py_ssize_t j
        for j in range(self.packet.k):
            rdists[j] = self.lists[i, self.entries[j]]

    def own_points(self, double[::1] cores, const double[::1] clearances, Py_ssize_t most,
                   int64_t passes):
        """Search for the tree's own points, going on from where the last call stopped.

        It fills in `cores`, each point's k-th reduced distance in this tree, by tree index. A point
        whose entry in `clearances` is less may have nearer neighbours on another rank. The search
        stops after about `most` of those, and returns their tree indices and their k least reduced
        distances, (points, k).

        It also stops at the end of each of the `passes`. Those take turns at runs of `RUN` points,
        so that each gets a like share of every part of the tree. After the last pass, a call
        changes nothing and returns no points.
        """
        cdef int32_t[::1] tree_indices = np.empty(most + PACKET, np.int32)
        cdef double[:, ::1] rdists = np.empty((most + PACKET, self.packet.k))
        cdef Py_ssize_t uncertain = 0
        cdef const Node* node
        cdef int i
        while self.next_node < self.tree.node_count and uncertain < most:
            node = self.tree.nodes + self.next_node
            if node.leaf and node.start // RUN % passes == self.passes_done:
                PyErr_CheckSignals()
                report_progress(self.passes_done + <double>node.start / self.tree.size, passes)
                self.load_leaf(node)
                for i in range(node.count):
                    self.begin(i, INFINITY)
                self.from_leaf(self.next_node)
                for i in range(node.count):
                    cores[node.start + i] = self.finish(i)
                    if clearances[node.start + i] < cores[node.start + i]:
                        tree_indices[uncertain] = node.start + i
                        self.copy_list(i, &rdists[uncertain, 0])
                        uncertain += 1
            self.next_node += 1
        if self.next_node == self.tree.node_count:
            self.next_node, self.passes_done = 0, self.passes_done + 1
        return np.asarray(tree_indices)[:uncertain], np.asarray(rdists)[:uncertain]

    def nearest(self, const double[:, ::1] queries, const double[::1] bounds):
        """(queries, k): the least reduced distances, unsorted. A query's bound caps its row."""
        cdef double[:, ::1] rdists = np.empty((len(queries), self.packet.k))
        cdef Py_ssize_t first
        cdef int i
        for first in range(0, len(queries), PACKET):
            PyErr_CheckSignals()
            self.load_rows(&queries[first, 0], min(PACKET, len(queries) - first))
            for i in range(self.count):
                self.begin(i, bounds[first + i])
            self.from_root()
            for i in range(self.count):
                self.finish(i)
                self.copy_list(i, &rdists[first + i, 0])
        return np.asarray(rdists)


def gaps_to_boxes(radius_test, queries, const double[:, ::1] boxes):
    """(queries, boxes): the least reduced distance from each query to a point of each box."""
    cdef const double[:, ::1] own = np.hstack([queries, queries])
    cdef double[:, ::1] gaps = np.full((len(own), len(boxes)), INFINITY)
    cdef Space space
    cdef Py_ssize_t i, j
    fill_space(&space, radius_test)
    for i in range(len(own)):
        for j in range(len(boxes)):
            gaps[i, j] = box_gap(&space, &own[i, 0], &boxes[j, 0])
    return np.asarray(gaps)


def consecutive_rdists(radius_test, const double[:, ::1] points):
    """The reduced distance from each packed point but the last to the next one."""
    cdef double[::1] rdists = np.empty(max(len(points), 1) - 1)
    cdef Space space
    cdef Py_ssize_t i
    fill_space(&space, radius_test)
    for i in range(len(rdists)):
        rdists[i] = reduced_distance(&space, &points[i, 0], &points[i + 1, 0], 1)
    return np.asarray(rdists)
