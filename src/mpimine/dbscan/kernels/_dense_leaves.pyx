"""Join clusters across a partition's boundary without sending all core points that lie along it.

A *dense leaf* is a leaf that has core points, or a larger such node whose points are all each
other's neighbours. It is sent as its box and one of its core points, the *leaf point*. In a
dense cluster the leaf points alone make the join, and the boxes show that the rest add nothing.

    boxes         (dense leaves, 2 * width)
    leaf_points   (dense leaves, width)
    elements      (dense leaves,)            each one's element in the disjoint-set `forest`, which
                                             also holds the partition's own local labels
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from mpimine.dbscan.kernels._partition_tree cimport NOT_CORE, PartitionTree, Summary
from mpimine._native._buffer cimport Buffer
from mpimine._native.bits cimport count_ones, lowest_bit
from mpimine._neighbors.kernels._radius cimport box_of, is_tight
from mpimine._neighbors.kernels._tree cimport Node
from mpimine._neighbors.kernels.distance cimport box_gap, near_box
from mpimine._neighbors.kernels.forest cimport find, unite

import numpy as np

DENSE_LEAF = np.dtype([("node", "i4"), ("leaf_point", "i4"), ("is_screened", "i4")])

cdef enum:
    MOST_DENSE_LEAF_POINTS = 1024  # or one request could fetch millions
    FEW_CORES = 6  # in a leaf: they are quicker to send than to ask about

cdef struct DenseLeaf:
    int32_t node, leaf_point  # the leaf point is a tree index
    int32_t is_screened  # or else its core points are sent unasked


cdef int64_t collect(PartitionTree partition, int32_t index, const double* box, Buffer found,
                     int64_t count) except -1:
    # Add to the `count` dense leaves found so far, and return their new number.
    cdef const Node* node = partition.nodes + index
    cdef int32_t leaf_point = node.start
    if partition.summaries[index].lowest == NOT_CORE:
        return count
    if box_gap(&partition.space, box_of(partition, index), box) > partition.space.limit:
        return count
    if not node.leaf and (node.count > MOST_DENSE_LEAF_POINTS or not is_tight(partition, index)):
        count = collect(partition, index + 1, box, found, count)
        return collect(partition, node.right, box, found, count)
    while partition.local_labels[leaf_point] == NOT_CORE:
        leaf_point += 1
    found.reserve((count + 1) * sizeof(DenseLeaf))
    cdef const Summary* summary = partition.summaries + index
    cdef bint is_few = node.leaf and count_ones(summary.cores) <= FEW_CORES
    (<DenseLeaf*>found.data)[count] = DenseLeaf(index, leaf_point, summary.uniform and not is_few)
    return count + 1


def find_dense_leaves(PartitionTree partition, const double[:, ::1] boxes):
    """A `DENSE_LEAF` for each one within reach, box after box; and their number for each box."""
    cdef int64_t[::1] ends = np.zeros(len(boxes) + 1, np.int64)
    cdef Buffer found = Buffer()
    cdef Py_ssize_t i
    for i in range(len(boxes)):
        ends[i + 1] = collect(partition, 0, &boxes[i, 0], found, ends[i])
    return found.array(DENSE_LEAF, ends[len(boxes)]), np.diff(ends)


def cores_under(PartitionTree partition, const int32_t[::1] nodes):
    """By tree index, which points are core and lie under one of the nodes."""
    cdef uint8_t[::1] is_under = np.zeros(partition.size, np.uint8)
    cdef const Node* node
    cdef Py_ssize_t i, at
    for i in range(len(nodes)):
        node = partition.nodes + nodes[i]
        for at in range(node.start, node.start + node.count):
            is_under[at] = partition.local_labels[at] != NOT_CORE
    return np.asarray(is_under).view(bool)


cdef int32_t find_other_cluster(PartitionTree partition, int32_t index, const double* box,
                                int32_t root, int32_t* forest) noexcept:
    # The local label of a core point within reach of the box that isn't in the root's set, or
    # NOT_CORE.
    cdef const Node* node = partition.nodes + index
    cdef const Summary* summary = partition.summaries + index
    cdef int32_t local_label
    cdef uint32_t near
    if summary.lowest == NOT_CORE or (summary.uniform and find(forest, summary.lowest) == root):
        return NOT_CORE
    if box_gap(&partition.space, box_of(partition, index), box) > partition.space.limit:
        return NOT_CORE
    if not node.leaf:
        local_label = find_other_cluster(partition, index + 1, box, root, forest)
        return local_label if local_label != NOT_CORE else find_other_cluster(partition, node.right,
                                                                              box, root, forest)
    near = summary.cores & near_box(&partition.space, node.leaf, node.count, box)
    while near:
        local_label = partition.local_labels[node.start + lowest_bit(near)]
        if find(forest, local_label) != root:
            return local_label
        near &= near - 1
    return NOT_CORE


def screen_dense_leaves(PartitionTree partition, const double[:, ::1] boxes, leaf_points,
                        const int32_t[::1] elements, int32_t[::1] forest):
    """Join each leaf's point to a cluster here. Returns the leaves that may touch another."""
    # A box round one point tests as that point does.
    cdef const double[:, ::1] point_boxes = np.hstack([leaf_points, leaf_points])
    cdef uint8_t[::1] is_wanted = np.empty(len(elements), np.uint8)
    cdef int32_t root, other_cluster
    cdef Py_ssize_t i
    for i in range(len(elements)):
        root = find(&forest[0], elements[i])
        other_cluster = find_other_cluster(partition, 0, &point_boxes[i, 0], root, &forest[0])
        if other_cluster != NOT_CORE:
            unite(&forest[0], root, other_cluster)
    for i in range(len(elements)):
        root = find(&forest[0], elements[i])
        is_wanted[i] = find_other_cluster(partition, 0, &boxes[i, 0], root, &forest[0]) != NOT_CORE
    return np.asarray(is_wanted).view(bool)
