"""Join clusters across a part's edge without sending all core points that lie along it.

A *patch* is a leaf, or a larger node whose points are all neighbours, that has core points. It
travels as its box and one of those points, its *scout*. In a dense cluster the scouts alone make
the join, and the boxes then show that the patches' other points have nothing to add.

    boxes   (patches, 2 * width)
    scouts  (patches, width)
    marks   (patches,)  each scout's element in the `forest`, which also holds the part's marks
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from mpimine.dbscan.kernels._part cimport NO_MARK, Part, Summary
from mpimine._native._buffer cimport Buffer
from mpimine._native.bits cimport lowest_bit
from mpimine._neighbors.kernels._radius cimport box_of, is_tight
from mpimine._neighbors.kernels._tree cimport Node
from mpimine._neighbors.kernels.distance cimport box_gap, near_box
from mpimine._neighbors.kernels.forest cimport find, unite

import numpy as np

PATCH = np.dtype([("node", "i4"), ("scout", "i4"), ("is_uniform", "i4")])

cdef enum:
    MOST_PATCH_POINTS = 1024  # or one doubt would call for millions of points

cdef struct Patch:
    int32_t node, scout, is_uniform  # the scout is a position


cdef int64_t collect(Part part, int32_t index, const double* box, Buffer found,
                     int64_t count) except -1:
    # Add to the `count` patches found so far, and return their new number.
    cdef const Node* node = part.nodes + index
    cdef int32_t scout = node.start
    if part.summaries[index].lowest == NO_MARK:
        return count
    if box_gap(&part.space, box_of(part, index), box) > part.space.limit:
        return count
    if not node.leaf and (node.count > MOST_PATCH_POINTS or not is_tight(part, index)):
        count = collect(part, index + 1, box, found, count)
        return collect(part, node.right, box, found, count)
    while part.marks[scout] == NO_MARK:
        scout += 1
    found.reserve((count + 1) * sizeof(Patch))
    (<Patch*>found.data)[count] = Patch(index, scout, part.summaries[index].uniform)
    return count + 1


def find_patches(Part part, const double[:, ::1] boxes):
    """The `PATCH`es within reach of each box, box after box, and their number for each."""
    cdef int64_t[::1] ends = np.zeros(len(boxes) + 1, np.int64)
    cdef Buffer found = Buffer()
    cdef Py_ssize_t i
    for i in range(len(boxes)):
        ends[i + 1] = collect(part, 0, &boxes[i, 0], found, ends[i])
    return found.array(PATCH, ends[len(boxes)]), np.diff(ends)


def cores_under(Part part, const int32_t[::1] nodes):
    """By position, which points are core and lie under one of the nodes."""
    cdef uint8_t[::1] is_under = np.zeros(part.size, np.uint8)
    cdef const Node* node
    cdef Py_ssize_t i, at
    for i in range(len(nodes)):
        node = part.nodes + nodes[i]
        for at in range(node.start, node.start + node.count):
            is_under[at] = part.marks[at] != NO_MARK
    return np.asarray(is_under).view(bool)


cdef int32_t find_stranger(Part part, int32_t index, const double* box, int32_t root,
                           int32_t* forest) noexcept:
    # The mark of a core point within reach of the box that isn't in the root's set, or NO_MARK.
    cdef const Node* node = part.nodes + index
    cdef const Summary* summary = part.summaries + index
    cdef int32_t mark
    cdef uint32_t near
    if summary.lowest == NO_MARK or (summary.uniform and find(forest, summary.lowest) == root):
        return NO_MARK
    if box_gap(&part.space, box_of(part, index), box) > part.space.limit:
        return NO_MARK
    if not node.leaf:
        mark = find_stranger(part, index + 1, box, root, forest)
        return mark if mark != NO_MARK else find_stranger(part, node.right, box, root, forest)
    near = summary.marked & near_box(&part.space, node.leaf, node.count, box)
    while near:
        mark = part.marks[node.start + lowest_bit(near)]
        if find(forest, mark) != root:
            return mark
        near &= near - 1
    return NO_MARK


def screen_patches(Part part, const double[:, ::1] boxes, scouts, const int32_t[::1] marks,
                   int32_t[::1] forest):
    """Join each scout to a cluster here. Returns which patches may still touch another."""
    cdef const double[:, ::1] places = np.hstack([scouts, scouts])  # such a box tests as its point
    cdef uint8_t[::1] is_wanted = np.empty(len(marks), np.uint8)
    cdef int32_t root, stranger
    cdef Py_ssize_t i
    for i in range(len(marks)):
        root = find(&forest[0], marks[i])
        stranger = find_stranger(part, 0, &places[i, 0], root, &forest[0])
        if stranger != NO_MARK:
            unite(&forest[0], root, stranger)
    for i in range(len(marks)):
        root = find(&forest[0], marks[i])
        is_wanted[i] = find_stranger(part, 0, &boxes[i, 0], root, &forest[0]) != NO_MARK
    return np.asarray(is_wanted).view(bool)
