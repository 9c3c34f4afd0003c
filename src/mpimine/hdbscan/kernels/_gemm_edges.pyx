"""Find the lowest edges to other components from float32 products, exactly.

The screen of _screen.pyx gives a lower bound on each edge's height. Only an edge whose bound is
below the lowest edge known for its component gets its float64 distance.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from mpimine._neighbors.kernels._screen cimport ABREAST, Float32Points, exact_point, exact_rdists
from mpimine.hdbscan.kernels.edges cimport Answer

import numpy as np


cdef extern from "edge_bounds.h":
    float bound_edges(float* products, int count, float half, int32_t label, const float* halves,
                      const float* half_cores, const int32_t* labels)


def bound_block(Float32Points queries, const int32_t[::1] cells, const double[::1] with_own,
                const float[::1] with_block, const float[::1] projections,
                const float[::1] spacings, double[::1] bounds):
    """Fill in `bounds`: for each query, a lower bound on its reduced distances to one block.

    `with_own` and `with_block` are the queries' products with the centres of their own `cells` and
    of the block's. `projections` and `spacings` are the block's, by cell: see `GemmIndex`.
    """
    cdef double gap, to_rdist = 0.5 / queries.unit
    cdef Py_ssize_t i
    for i in range(len(bounds)):
        gap = max(with_own[i] - with_block[i] + projections[cells[i]], 0) / spacings[cells[i]]
        bounds[i] = gap * gap * to_rdist


def askers_of_block(const double[::1] bounds, double least_core, int32_t label,
                    const int32_t[::1] query_labels, const double[::1] lowest, Answer[::1] answers):
    """The queries that may have an edge into a block below their component's `lowest`.

    The others' `answers` take the lower bound that rules the block out. `label` is that of all
    the block's points, or -1 if they differ.
    """
    cdef int64_t[::1] rows = np.empty(len(bounds), np.int64)
    cdef Py_ssize_t i, count = 0
    cdef double bound
    for i in range(len(bounds)):
        bound = INFINITY if query_labels[i] == label else max(bounds[i], least_core)
        if bound < lowest[query_labels[i]]:
            rows[count] = i
            count += 1
        else:
            answers[i].lower_bound = min(answers[i].lower_bound, bound)
    return np.asarray(rows)[:count]


def lower_answers(float[:, ::1] products, Float32Points queries, const int64_t[::1] rows,
                  const double[::1] query_cores, const int32_t[::1] query_labels,
                  Float32Points points, Py_ssize_t first, const double[::1] cores,
                  const float[::1] half_cores, const int32_t[::1] labels, double[::1] lowest,
                  Answer[::1] answers):
    """Lower some queries' `ANSWER`s, and their components' entries in `lowest`, by some points.

    `products` is (rows, columns), for the points from `first` on, and is overwritten.
    `half_cores` are the points' `cores` on the scale of their `halves`, rounded down.
    """
    cdef double exact[ABREAST]
    cdef double lower_bound, height
    cdef double* bound
    cdef float least
    cdef int32_t j, best
    cdef Py_ssize_t row, i, columns = products.shape[1]
    for row in range(len(rows)):
        i = rows[row]
        least = bound_edges(&products[row, 0], columns, queries.half_at[i], query_labels[i],
                            &points.half_at[first], &half_cores[first], &labels[first])
        lower_bound, bound = max(least / points.unit, query_cores[i]), &lowest[query_labels[i]]
        answers[i].lower_bound = min(answers[i].lower_bound, lower_bound)
        if lower_bound >= bound[0]:
            continue
        best = 0
        while products[row, best] != least:
            best += 1
        for j in range(best, best + columns):  # the likeliest first, and then round
            j = j if j < columns else j - columns
            if products[row, j] < bound[0] * points.unit and lower_bound < bound[0]:
                exact_rdists(points, exact_point(queries, i), first, &j, 1, exact)
                height = max(exact[0], query_cores[i], cores[first + j])
                if height < bound[0]:
                    bound[0] = answers[i].height = height
                    answers[i].partner, answers[i].label = first + j, labels[first + j]


def askers_below_limits(const double[::1] bounds, const double[::1] query_cores,
                        const int32_t[::1] query_labels, const double[::1] block_limits,
                        const int64_t[::1] tree_indices, int64_t first):
    """The queries that may have an edge into a block below their component's `block_limits`.

    Of two points, the one with the higher tree index asks, whatever their ranks. So a query whose
    index is below the block's `first` is left out.
    """
    cdef int64_t[::1] rows = np.empty(len(bounds), np.int64)
    cdef Py_ssize_t i, count = 0
    for i in range(len(bounds)):
        if tree_indices[i] >= first:
            rows[count] = i
            count += max(bounds[i], query_cores[i]) < block_limits[query_labels[i]]
    return np.asarray(rows)[:count]


def lower_limits(float[:, ::1] products, Float32Points queries, const int64_t[::1] rows,
                 const double[::1] query_cores, const int32_t[::1] query_labels,
                 Float32Points points, Py_ssize_t first, const double[::1] cores,
                 const float[::1] half_cores, const int32_t[::1] labels,
                 const double[::1] block_limits, double[:, ::1] limits, int32_t[:, :, ::1] ends):
    """As `lower_answers`, but with a limit for each pair of components.

    An edge that is below its entry in `limits`, (components, components), takes that entry. `ends`
    then has its query and its point. `block_limits` has each component's highest limit with any of
    the points' components.
    """
    cdef double exact[ABREAST]
    cdef double height
    cdef double* limit
    cdef float least
    cdef int32_t j, best, label
    cdef Py_ssize_t row, i, columns = products.shape[1]
    for row in range(len(rows)):
        i = rows[row]
        label = query_labels[i]
        least = bound_edges(&products[row, 0], columns, queries.half_at[i], label,
                            &points.half_at[first], &half_cores[first], &labels[first])
        if least >= block_limits[label] * points.unit:
            continue
        best = 0
        while products[row, best] != least:
            best += 1
        for j in range(best, best + columns):
            j = j if j < columns else j - columns
            limit = &limits[label, labels[first + j]]
            if products[row, j] < limit[0] * points.unit and query_cores[i] < limit[0]:
                exact_rdists(points, exact_point(queries, i), first, &j, 1, exact)
                height = max(exact[0], query_cores[i], cores[first + j])
                if height < limit[0]:
                    limit[0] = height
                    ends[label, labels[first + j], 0] = i
                    ends[label, labels[first + j], 1] = first + j


def minimax_heights(const double[:, ::1] heights):
    """For each two nodes of a graph, the least height that a path between them must reach.

    `heights` is a symmetric (nodes, nodes) table of edges, infinite where there is none. That path
    lies in the minimum spanning tree, which Prim's algorithm grows here from node 0.
    """
    cdef Py_ssize_t count = len(heights), size, i, best
    cdef double[:, ::1] minimax = np.zeros((count, count))
    cdef int32_t[::1] order = np.arange(count, dtype=np.int32)  # the tree's nodes come first
    cdef int32_t[::1] parents = np.zeros(count, np.int32)
    cdef double[::1] lowest = np.full(count, INFINITY)  # of each other node's edges to the tree
    cdef int32_t node = 0, other
    for size in range(1, count):
        best = size
        for i in range(size, count):
            other = order[i]
            if heights[node, other] < lowest[other]:
                lowest[other], parents[other] = heights[node, other], node
            if lowest[other] < lowest[order[best]]:
                best = i
        node = order[best]
        order[best], order[size] = order[size], node
        for i in range(size):
            other = order[i]
            minimax[node, other] = max(minimax[parents[node], other], lowest[node])
            minimax[other, node] = minimax[node, other]
    return np.asarray(minimax)
