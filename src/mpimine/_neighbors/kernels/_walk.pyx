"""Take a packet of up to 32 queries through a k-d tree. A subclass's `scan` handles the leaves.

Each query meets the nodes in the order that it would choose alone, and skips the same ones. But the
gaps from a node to all queries are one vector loop, and the node's branches are taken once.

HDBSCAN's search for edges between components skips more nodes by two arrays. A search for the
nearest neighbours leaves them at 0 and MIXED.

    node_lower_bounds  (node_count,)  no point of the node counts as nearer than this
    node_labels        (node_count,)  the component of all the node's points, or MIXED
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from mpimine._neighbors.kernels.distance cimport box_gap, box_span, fill_space, first_bits

import numpy as np

cdef double FAR = 4  # times the widest bound: a node so far from a leaf isn't measured by query


cdef class PacketWalk:
    def __init__(self, Tree tree, radius_test):
        self.tree, self.radius_test, self.width = tree, radius_test, radius_test.width
        fill_space(&self.space, radius_test)
        self.columns = np.zeros((self.width, PACKET))
        self.packet.points = &self.columns[0, 0]
        self.node_lower_bounds = np.zeros(tree.node_count)
        self.node_labels = np.full(tree.node_count, MIXED, np.int32)

    cdef void load_leaf(self, const Node* leaf) noexcept:
        cdef Py_ssize_t axis
        self.count = leaf.count
        for axis in range(self.width):
            memcpy(&self.columns[axis, 0], leaf.leaf + axis * leaf.count, PACKET * sizeof(double))

    cdef void load_rows(self, const double* rows, int count) noexcept:
        cdef Py_ssize_t i, axis
        self.count = count
        for i in range(count):
            for axis in range(self.width):
                self.columns[axis, i] = rows[i * self.width + axis]

    cdef void scan(self, const Node* leaf, uint32_t asking) noexcept:
        pass

    cdef void from_root(self) noexcept:
        # Search for queries that lie anywhere.
        if self.tree.size:
            enter(self, 0, first_bits(self.count))

    cdef void from_leaf(self, int32_t leaf) noexcept:
        # Search for queries that lie in a leaf: there first, and then ever further out.
        cdef const Node* nodes = self.tree.nodes
        cdef int32_t node = leaf, parent, sibling
        cdef uint32_t everyone = first_bits(self.count)
        cdef double gap, widest, least_far = INFINITY
        if self.node_labels[leaf] == MIXED:
            self.scan(nodes + leaf, everyone)
        widest = widest_bound(self)
        while node:
            parent = nodes[node].parent
            sibling = nodes[parent].right if node == parent + 1 else parent + 1
            node = parent
            if MIXED != self.node_labels[sibling] == self.node_labels[leaf]:
                continue
            gap = box_gap(&self.space, box_of(self, leaf), box_of(self, sibling))
            if gap >= FAR * widest:
                least_far = min(least_far, gap)
            elif enter(self, sibling, everyone):
                widest = widest_bound(self)
        skip_beyond(self, least_far)

    def clearances(self, const double[:, ::1] boxes):
        """By tree index: a lower bound on the reduced distance to any point of the boxes."""
        cdef double[::1] clearances = np.full(self.tree.size, INFINITY)
        cdef int32_t[::1] others = np.arange(len(boxes), dtype=np.int32)
        if self.tree.size and len(boxes):
            clear(self, 0, &boxes[0, 0], &others[0], len(boxes), INFINITY, &clearances[0])
        return np.asarray(clearances)


cdef inline const double* box_of(PacketWalk walk, int32_t node) noexcept:
    return walk.tree.boxes + <Py_ssize_t>node * 2 * walk.width


cdef inline uint32_t measure(PacketWalk walk, int32_t node, uint32_t asking, double* gaps) noexcept:
    return measure_gaps(&walk.space, &walk.packet, asking, box_of(walk, node),
                        walk.node_lower_bounds[node], walk.node_labels[node], gaps)


cdef inline bint enter(PacketWalk walk, int32_t node, uint32_t asking) noexcept:
    cdef double gaps[PACKET]
    asking = measure(walk, node, asking, gaps)
    if asking:
        descend(walk, node, asking)
    return asking != 0


cdef void descend(PacketWalk walk, int32_t node, uint32_t asking) noexcept:
    if walk.tree.nodes[node].leaf:
        walk.scan(walk.tree.nodes + node, asking)
        return
    cdef double left_gaps[PACKET]
    cdef double right_gaps[PACKET]
    cdef int32_t left = node + 1, right = walk.tree.nodes[node].right
    cdef uint32_t to_left = measure(walk, left, asking, left_gaps)
    cdef uint32_t to_right = measure(walk, right, asking, right_gaps)
    cdef uint32_t to_both = to_left & to_right
    cdef uint32_t left_later = nearer(to_both, right_gaps, left_gaps) if to_both else 0
    if to_both and left_later == to_both:  # then one visit to the left serves all
        left_later = to_left
    if to_left != left_later:
        descend(walk, left, to_left & ~left_later)
        if to_both:
            to_right = admit(&walk.packet, to_right, right_gaps)
    if to_right:
        descend(walk, right, to_right)
    if left_later:
        left_later = admit(&walk.packet, left_later, left_gaps)
    if left_later:
        descend(walk, left, left_later)


cdef void clear(PacketWalk walk, int32_t index, const double* boxes, int32_t* others,
                Py_ssize_t count, double least, double* clearances) noexcept:
    # A box that is further from a node than the node is wide gives that gap to all its points, and
    # isn't measured again below. `least` is the least such gap so far. The boxes that are left are
    # the first `count` of `others`.
    cdef const Node* node = walk.tree.nodes + index
    cdef const double* own = box_of(walk, index)
    cdef double width = box_span(&walk.space, own, own), gap
    cdef double gaps[PACKET]
    cdef Py_ssize_t near = 0, other, i
    for other in range(count):
        gap = box_gap(&walk.space, own, boxes + others[other] * 2 * walk.width)
        if gap >= width:
            least = min(least, gap)
        else:
            others[near], others[other] = others[other], others[near]
            near += 1
    if near and not node.leaf:
        clear(walk, index + 1, boxes, others, near, least, clearances)
        clear(walk, node.right, boxes, others, near, least, clearances)
        return
    for i in range(node.start, node.start + node.count):
        clearances[i] = least
    if near:
        walk.load_leaf(node)
    for other in range(near):
        measure_gaps(&walk.space, &walk.packet, first_bits(node.count),
                     boxes + others[other] * 2 * walk.width, 0, MIXED, gaps)
        for i in range(node.count):
            clearances[node.start + i] = min(clearances[node.start + i], gaps[i])
