"""Join neighbouring core points into clusters, by walking pairs of nodes.

Marks are elements of a disjoint-set `forest`. Two nodes whose marks are known to be all in one set
are never compared.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine.dbscan.kernels._part cimport NO_MARK, Part, Summary
from mpimine._native.bits cimport leading_zeros, lowest_bit
from mpimine._neighbors.kernels._radius cimport box_of, find_hits, is_tight, near_node
from mpimine._neighbors.kernels._tree cimport LEAF_SIZE, Node
from mpimine._neighbors.kernels.distance cimport box_gap
from mpimine._neighbors.kernels.forest cimport find, unite

import numpy as np


cdef inline bint is_uniform(Part part, int32_t index, int32_t* forest) noexcept:
    # Sets only ever merge, so a node that wasn't uniform may have become so.
    cdef Summary* summary = part.summaries + index
    if summary.uniform:
        return True
    cdef const Node* node = part.nodes + index
    cdef const Summary* left = summary + 1
    cdef const Summary* right = part.summaries + node.right
    cdef uint32_t unseen = summary.marked
    cdef int32_t root
    if node.leaf:
        root = find(forest, summary.lowest)
        while unseen and find(forest, part.marks[node.start + lowest_bit(unseen)]) == root:
            unseen &= unseen - 1
        summary.uniform = not unseen
    elif left.uniform and right.uniform:
        summary.uniform = (NO_MARK in (left.lowest, right.lowest)
                           or find(forest, left.lowest) == find(forest, right.lowest))
    return summary.uniform


cdef void join_leaves(Part first, int32_t i, Part second, int32_t j, int32_t* forest) noexcept:
    cdef const Node* a = first.nodes + i
    cdef const Node* b = second.nodes + j
    cdef Summary of_a = first.summaries[i], of_b = second.summaries[j]
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t asking = of_a.marked & near_node(a, second, j), found
    cdef int32_t mark
    cdef int asker
    while asking:
        asker, asking = lowest_bit(asking), asking & (asking - 1)
        mark = first.marks[a.start + asker]
        if of_b.uniform and not of_a.uniform and find(forest, mark) == find(forest, of_b.lowest):
            continue
        find_hits(first, a, 1U << asker, second, b, hits)
        found = hits[asker] & of_b.marked
        while found:
            unite(forest, mark, second.marks[b.start + lowest_bit(found)])
            if of_a.uniform and of_b.uniform:
                return
            found &= 0 if of_b.uniform else found - 1


cdef void join_nodes(Part first, int32_t i, Part second, int32_t j, int32_t* forest) noexcept:
    cdef const Node* a = first.nodes + i
    cdef const Node* b = second.nodes + j
    cdef const Summary* of_a = first.summaries + i
    cdef const Summary* of_b = second.summaries + j
    if NO_MARK in (of_a.lowest, of_b.lowest):
        return
    if box_gap(&first.space, box_of(first, i), box_of(second, j)) > first.space.limit:
        return
    if is_uniform(first, i, forest) & is_uniform(second, j, forest):
        if find(forest, of_a.lowest) == find(forest, of_b.lowest):
            return
    if a.leaf and b.leaf:
        if of_a.uniform and not of_b.uniform:
            join_leaves(second, j, first, i, forest)
        else:
            join_leaves(first, i, second, j, forest)
    elif b.leaf or (not a.leaf and a.count > b.count):
        join_nodes(first, a.right, second, j, forest)
        join_nodes(first, i + 1, second, j, forest)
    else:
        join_nodes(first, i, second, j + 1, forest)
        join_nodes(first, i, second, b.right, forest)


cdef void join_in_leaf(Part part, int32_t index, int32_t* forest) noexcept:
    # Flood each piece of the leaf from its first point, and stop as soon as no point is left.
    cdef const Node* leaf = part.nodes + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t unreached = part.summaries[index].marked, frontier
    cdef int32_t root, pieces = 0
    cdef int i
    while unreached:
        pieces += 1
        root = find(forest, leaf.start + lowest_bit(unreached))
        frontier = unreached & -unreached
        unreached ^= frontier
        while frontier:
            i = 63 - leading_zeros(frontier)
            frontier ^= 1U << i
            root = adopt(forest, root, leaf.start + i)
            if unreached:
                find_hits(part, leaf, 1U << i, part, leaf, hits)
                frontier |= hits[i] & unreached
                unreached &= ~hits[i]
    part.summaries[index].uniform = pieces == 1


cdef inline int32_t adopt(int32_t* forest, int32_t root, int32_t element) noexcept:
    # As `unite`, for a known root. Returns the root of both.
    cdef int32_t other = find(forest, element)
    forest[max(root, other)] = min(root, other)
    return min(root, other)


cdef int join_under(Part part, int32_t index, int32_t* forest) except -1:
    cdef const Node* node = part.nodes + index
    cdef int32_t at, root, end = node.start + node.count
    if part.summaries[index].uniform:
        return 0
    if is_tight(part, index):
        root = find(forest, part.summaries[index].lowest)
        for at in range(node.start, end):
            if forest[at] != NO_MARK:
                root = adopt(forest, root, at)
        while index < part.node_count and part.nodes[index].start < end:
            part.summaries[index].uniform = True
            index += 1
    elif node.leaf:
        join_in_leaf(part, index, forest)
    else:
        PyErr_CheckSignals()
        join_under(part, index + 1, forest)
        join_under(part, node.right, forest)
        join_nodes(part, index + 1, part, node.right, forest)
        is_uniform(part, index, forest)
    return 0


def plant_forest(int32_t[::1] marks, const int64_t[::1] lacking, Py_ssize_t earlier_clusters):
    """Make `marks` a forest of positions for the points that lack no weight, and NO_MARK elsewhere.

    If they hold some clusters from a smaller eps, the points of each of those start in one set.
    """
    cdef int32_t[::1] roots = np.full(earlier_clusters, NO_MARK, np.int32)
    cdef int32_t at, mark
    for at in range(len(marks)):
        mark = marks[at] if earlier_clusters else NO_MARK
        if mark == NO_MARK:
            marks[at] = NO_MARK if lacking[at] > 0 else at
        else:
            marks[at] = roots[mark] = min(roots[mark], at)


def join_cores(Part part, int32_t[::1] marks):
    """Turn marks that are a forest of positions into clusters numbered from 0.

    Returns each cluster's lowest id.
    """
    cdef uint32_t[::1] lowest = np.empty(part.size, np.uint32)
    cdef const uint32_t[::1] ids = part.tree.id_at
    cdef int32_t at, clusters = 0
    part.mark(marks)
    join_under(part, 0, &marks[0])
    for at in range(part.size):
        if marks[at] == at:
            marks[at], lowest[clusters] = clusters, ids[at]
            clusters += 1
        elif marks[at] != NO_MARK:
            marks[at] = marks[marks[at]]  # the parent lies before it, and is numbered already
            lowest[marks[at]] = min(lowest[marks[at]], ids[at])
    return np.array(lowest[:clusters])


def join_parts(Part first, Part second, int32_t[::1] forest):
    """Unite the marks of all neighbours from the two parts."""
    if first.size and second.size and len(forest):
        join_nodes(first, 0, second, 0, &forest[0])
