"""A tree together with a radius test: the steps that any search for neighbours is made of.

The steps that run for each node are inline, in _radius.pxd. A job subclasses `RadiusSearch`, and
adds what it needs to know of each node.
"""

from libc.math cimport ldexp, log2, sqrt
from libc.stdint cimport uint8_t

from mpimine._neighbors.kernels._tree cimport LEAF_SIZE
from mpimine._neighbors.kernels.distance cimport SQUARES, Rule, box_gap, coarsen, fill_space

import numpy as np

cdef enum:
    LEAST_SIEVED_DIMENSIONS = 12
    MOST_BOXED_DIMENSIONS = 18  # with more, the sieve is quicker than most tests of a box


cdef class RadiusSearch:
    def __init__(self, Tree tree, radius_test):
        self.tree, self.radius_test = tree, radius_test
        self.nodes, self.boxes = tree.nodes, tree.boxes
        self.size, self.node_count = tree.size, tree.node_count
        self.box_values = 2 * tree.columns.width
        fill_space(&self.space, radius_test)
        cdef Rule rule = self.space.rule
        is_plain = rule.norm == SQUARES and rule.periods == NULL and rule.scale == 1
        if is_plain and rule.dimensions >= LEAST_SIEVED_DIMENSIONS and radius_test.radius < np.inf:
            self.make_sieve()

    def __len__(self):
        return self.size

    cdef int make_sieve(self) except -1:
        cdef int64_t dimensions = self.space.rule.dimensions, index, axis, i, at
        cdef double radius = sqrt(self.space.limit)
        cdef double scale = ldexp(1, 11 - <int>log2(radius))  # the radius becomes a few thousand
        cdef const Node* node
        self.coarse_pairs = (dimensions + 1) // 2
        self.coarse_limit = <uint32_t>((radius * scale + sqrt(dimensions) + 1) ** 2)
        self.coarse = np.zeros(2 * (<int64_t>self.size * self.coarse_pairs + LEAF_SIZE), np.int16)
        self.sieve_beats_boxes = dimensions > MOST_BOXED_DIMENSIONS
        for index in range(self.node_count):
            node = self.nodes + index
            if not node.leaf:
                continue
            for axis in range(dimensions):
                at = <int64_t>node.start * self.coarse_pairs + axis // 2 * node.count
                for i in range(node.count):
                    self.coarse[2 * (at + i) + axis % 2] = coarsen(
                        node.leaf[axis * node.count + i] * scale)
        return 0

    def boxes_in_reach(self, const double[:, ::1] boxes):
        """The numbers of the boxes that may hold a neighbour of one of the tree's points."""
        cdef uint8_t[::1] is_near = np.zeros(len(boxes), np.uint8)
        cdef Py_ssize_t i
        for i in range(len(boxes) if self.size else 0):
            is_near[i] = box_gap(&self.space, self.boxes, &boxes[i, 0]) <= self.space.limit
        return np.flatnonzero(is_near)

    def reaching(self, const double[:, ::1] boxes, const uint8_t[::1] is_chosen):
        """The chosen points that may have a neighbour in each box.

        `is_chosen` goes by tree index, and None chooses all. Returns the points' tree indices, box
        after box, and their number for each box.
        """
        cdef int64_t[::1] ends = np.zeros(len(boxes) + 1, np.int64)
        cdef Buffer found = Buffer()
        cdef Py_ssize_t i
        if not self.size or not len(boxes):
            return np.empty(0, np.int32), np.diff(ends)
        cdef uint32_t[::1] chosen = masks_of(self, is_chosen)
        for i in range(len(boxes)):
            ends[i + 1] = self.collect(0, &boxes[i, 0], &chosen[0], found, ends[i])
        return found.array(np.int32, ends[len(boxes)]), np.diff(ends)

    def note_reaching(self, const double[:, ::1] boxes, uint8_t[::1] is_near):
        """Set `is_near`, by tree index, for each point that may have a neighbour in some box."""
        cdef uint32_t[::1] everyone = masks_of(self, None)
        cdef Buffer found = Buffer()
        cdef Py_ssize_t box, i
        for box in range(len(boxes) if self.size else 0):
            for i in range(self.collect(0, &boxes[box, 0], &everyone[0], found, 0)):
                is_near[(<int32_t*>found.data)[i]] = True

    cdef int64_t collect(self, int32_t index, const double* box, const uint32_t* chosen,
                         Buffer found, int64_t count) except -1:
        # Add to the `count` tree indices found so far, and return their new number. `chosen` has a
        # mask for each leaf, and is 0 for a node with no chosen point.
        cdef const Node* node = self.nodes + index
        if not chosen[index] or box_gap(&self.space, box_of(self, index), box) > self.space.limit:
            return count
        if not node.leaf:
            count = self.collect(index + 1, box, chosen, found, count)
            return self.collect(node.right, box, chosen, found, count)
        cdef uint32_t near = chosen[index] & near_box(&self.space, node.leaf, node.count, box)
        found.reserve((count + LEAF_SIZE) * sizeof(int32_t))
        while near:
            (<int32_t*>found.data)[count] = node.start + lowest_bit(near)
            count += 1
            near &= near - 1
        return count


cdef masks_of(RadiusSearch search, const uint8_t[::1] is_chosen):
    # The `chosen` that `collect` takes.
    if is_chosen is None:
        return np.full(search.node_count, 0xFFFFFFFF, np.uint32)
    cdef uint32_t[::1] chosen = np.empty(search.node_count, np.uint32)
    cdef const Node* node
    cdef Py_ssize_t index, i
    cdef uint32_t points
    for index in range(search.node_count - 1, -1, -1):
        node, points = search.nodes + index, 0
        if node.leaf:
            for i in range(node.count):
                points |= <uint32_t>is_chosen[node.start + i] << i
        chosen[index] = points if node.leaf else chosen[index + 1] | chosen[node.right]
    return chosen
