"""The k nearest points of a tree, exactly, by the totals of distance.h.

    queries  (m, width)  packed points
    totals   (m, k)      for each query a heap of the least totals so far, the greatest first
    names    (m, k)      what the caller calls those points

A point gets in only if it is nearer than the heap's first, so a heap that starts full of one total
finds the points below it, and many equally near points cost no more than k do.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine._native.bits cimport lowest_bit
from mpimine._neighbors.kernels._tree cimport Node, Tree
from mpimine._neighbors.kernels.distance cimport Space, box_gap, fill_space, neighbours, pair_total

import numpy as np


cdef struct Heap:
    double* totals
    int64_t* names
    Py_ssize_t size


cdef inline void offer(Heap heap, double total, int64_t name) noexcept:
    cdef Py_ssize_t hole = 0, child = 1
    if total >= heap.totals[0]:
        return
    while child < heap.size:
        if child + 1 < heap.size and heap.totals[child + 1] > heap.totals[child]:
            child += 1
        if heap.totals[child] <= total:
            break
        heap.totals[hole], heap.names[hole] = heap.totals[child], heap.names[child]
        hole, child = child, 2 * child + 1
    heap.totals[hole], heap.names[hole] = total, name


cdef void descend(Tree tree, int32_t index, Space* space, const double* query, Heap heap) noexcept:
    # `query` is a box round one point.
    cdef const Node* node = tree.nodes + index
    cdef int64_t box_values = 2 * tree.columns.width
    cdef int32_t near = index + 1, far = node.right
    cdef double near_gap, far_gap, total
    cdef uint32_t hits
    cdef int i
    if node.leaf:
        space.limit = min(heap.totals[0], DBL_MAX)
        neighbours(space, query, 1, 1, node.leaf, node.count, &hits)
        while hits:
            i, hits = lowest_bit(hits), hits & (hits - 1)
            total = pair_total(space, query, node.leaf + i, node.count)
            offer(heap, total, tree.id_at[node.start + i])
        return
    near_gap = box_gap(space, query, tree.boxes + near * box_values)
    far_gap = box_gap(space, query, tree.boxes + far * box_values)
    if far_gap < near_gap:
        near, far = far, near
        near_gap, far_gap = far_gap, near_gap
    if near_gap < heap.totals[0]:
        descend(tree, near, space, query, heap)
    if far_gap < heap.totals[0]:
        descend(tree, far, space, query, heap)


def search_nearest(Tree tree, ball, queries, bounds, Py_ssize_t k):
    """Heaps of each query's k nearest below its bound, named by id. Spare places are named -1."""
    cdef const double[:, ::1] boxes = np.hstack([queries, queries])
    cdef double[:, ::1] totals = np.repeat(bounds[:, None], k, axis=1)
    cdef int64_t[:, ::1] ids = np.full((len(queries), k), -1, np.int64)
    cdef Space space
    cdef Py_ssize_t i
    fill_space(&space, ball)
    for i in range(len(boxes) if tree.size else 0):
        PyErr_CheckSignals()
        descend(tree, 0, &space, &boxes[i, 0], Heap(&totals[i, 0], &ids[i, 0], k))
    return np.asarray(totals), np.asarray(ids)


def gaps_to_boxes(ball, queries, const double[:, ::1] boxes):
    """The least total that each query can have with a point of each box: (m, len(boxes))."""
    cdef const double[:, ::1] own = np.hstack([queries, queries])
    cdef double[:, ::1] gaps = np.full((len(own), len(boxes)), INFINITY)
    cdef Space space
    cdef Py_ssize_t i, j
    fill_space(&space, ball)
    for i in range(len(own)):
        for j in range(len(boxes)):
            gaps[i, j] = box_gap(&space, &own[i, 0], &boxes[j, 0])
    return np.asarray(gaps)
