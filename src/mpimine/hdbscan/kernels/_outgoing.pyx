"""Search a k-d tree for each component's lowest *outgoing* edge: one to another component.

An edge's *height* is the mutual reachability of its ends, as a reduced distance: the greatest of
their reduced distance and their two `cores`.

    cores         (size,)        by tree index: the point's core distance, reduced
    labels        (size,)        by tree index: the point's component
    lower_bounds  (size,)        by tree index: no outgoing edge still to be found is lower
    lowest        (components,)  the height of the lowest outgoing edge so far; it bounds a search

Components only grow, so a lower bound that one search proves holds in all later rounds.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from mpimine._neighbors.kernels._walk cimport (
    MIXED, PACKET, PacketWalk, gap_to_outgoing, measure_gaps, scan_outgoing, skip_beyond,
    widest_bound
)
from mpimine.hdbscan.kernels.edges cimport Answer
from mpimine._native._buffer cimport Buffer
from mpimine._native._status cimport report_progress
from mpimine._native.bits cimport lowest_bit
from mpimine._neighbors.kernels._tree cimport Node, Tree
from mpimine._neighbors.kernels.distance cimport box_gap, box_span, first_bits

import numpy as np

from mpimine.hdbscan.algorithm.spanning import ANSWER

cdef enum:
    OVERREAD = 8  # how far a vector loop may read past a leaf's cores and labels
    NARROW = 4  # a packet goes as one box if its bound is so many times the box's span
    LEAST_BOXED = 4  # queries
    FAR = 16  # times a packet's widest bound: another rank's tree so far from this one is skipped


@cython.final
cdef class OutgoingSearch(PacketWalk):
    def __init__(self, Tree tree, radius_test, cores):
        PacketWalk.__init__(self, tree, radius_test)
        self.cores = np.concatenate([cores, np.zeros(OVERREAD)])
        self.labels = np.zeros(tree.size + OVERREAD, np.int32)
        self.packet_box = np.empty(2 * self.width)
        self.leaves = np.flatnonzero(_is_leaf(tree)).astype(np.int32)
        cdef const Node* node
        cdef int32_t index, i
        for index in reversed(range(tree.node_count)):
            node = tree.nodes + index
            if node.leaf:
                self.node_lower_bounds[index] = INFINITY
                for i in range(node.start, node.start + node.count):
                    self.node_lower_bounds[index] = min(self.node_lower_bounds[index],
                                                        self.cores[i])
            else:
                self.node_lower_bounds[index] = min(self.node_lower_bounds[index + 1],
                                                    self.node_lower_bounds[node.right])

    def start(self, labels, lower_bounds):
        """Begin anew with these component labels. The `lower_bounds` are changed in place."""
        np.asarray(self.labels)[:self.tree.size] = labels
        np.asarray(self.node_labels).fill(MIXED)
        self.lower_bounds, self.leaf_lower_bounds = lower_bounds, np.zeros(self.tree.node_count)

    def relabel(self, const int32_t[::1] new_labels):
        """Give the points of each label l the label `new_labels[l]`."""
        self.rename(&new_labels[0])

    cdef void rename(self, const int32_t* new_labels) noexcept:
        cdef const Node* node
        cdef int32_t* labels
        cdef int32_t index, label, differing, i
        for index in reversed(range(self.tree.node_count)):
            node = self.tree.nodes + index
            if node.leaf:
                labels = &self.labels[node.start]
                label, differing = new_labels[labels[0]], 0
                for i in range(node.count):
                    labels[i] = new_labels[labels[i]]
                    differing |= labels[i] ^ label
            else:
                label = self.node_labels[index + 1]
                differing = label ^ self.node_labels[node.right]
            self.node_labels[index] = MIXED if differing else label

    cdef bint load_asking(self, int32_t leaf) noexcept:
        # Make a packet of the leaf's points that may beat their component's lowest edge, if any do.
        cdef const Node* node = self.tree.nodes + leaf
        cdef int32_t label = self.node_labels[leaf], tree_index
        cdef Py_ssize_t count = 0, i, axis
        if label != MIXED and self.leaf_lower_bounds[leaf] >= self.lowest[label]:
            return False
        for tree_index in range(node.start, node.start + node.count):
            self.tree_indices[count] = tree_index
            count += self.lower_bounds[tree_index] < self.lowest[self.labels[tree_index]]
        for i in range(count):
            tree_index = self.tree_indices[i]
            begin(self, i, self.labels[tree_index], self.lower_bounds[tree_index])
            for axis in range(self.width):
                self.columns[axis, i] = node.leaf[axis * node.count + tree_index - node.start]
        self.count = count
        if not count:
            self.raise_lower_bounds(leaf)
        return count > 0

    cdef bint is_box_ruled_out(self) noexcept:
        # Whether one search, with the packet's box, shows that none of its queries can beat their
        # bound. That saves most of the last rounds, in which whole clumps look far out.
        cdef double* box = &self.packet_box[0]
        cdef double* upper = box + self.width
        cdef double lower_bound, bound = self.packet.bounds[0]
        cdef int32_t label = self.packet.labels[0]
        cdef Py_ssize_t i, axis
        if self.count < LEAST_BOXED or not self.tree.size:
            return False
        for i in range(self.count):
            if self.packet.labels[i] != label:
                return False
        for axis in range(self.width):
            box[axis] = upper[axis] = self.columns[axis, 0]
            for i in range(self.count):
                box[axis] = min(box[axis], self.columns[axis, i])
                upper[axis] = max(upper[axis], self.columns[axis, i])
        if NARROW * box_span(&self.space, box, box) > bound:
            return False
        lower_bound = lower_bound_of_box(self, 0, box, label, bound)
        for i in range(self.count if lower_bound >= bound else 0):
            self.packet.beyond[i] = lower_bound
        return lower_bound >= bound

    cdef void raise_lower_bounds(self, int32_t leaf) noexcept:
        # Keep what the packet of a leaf's points has learned.
        cdef const Node* node = self.tree.nodes + leaf
        cdef double least = INFINITY
        cdef int i
        for i in range(self.count):
            self.lower_bounds[self.tree_indices[i]] = lower_bound_of(self, i)
        if self.node_labels[leaf] != MIXED:
            for i in range(node.start, node.start + node.count):
                least = min(least, self.lower_bounds[i])
            self.leaf_lower_bounds[leaf] = least

    cdef void scan(self, const Node* leaf, uint32_t asking) noexcept:
        cdef uint32_t lowering = scan_outgoing(&self.space, &self.packet, asking, leaf.leaf,
                                               leaf.count, leaf.start, &self.cores[0],
                                               &self.labels[0])
        cdef double* lowest
        cdef int i
        if not lowering:
            return
        while lowering:
            i, lowering = lowest_bit(lowering), lowering & (lowering - 1)
            lowest = &self.lowest[self.packet.labels[i]]
            lowest[0] = min(lowest[0], self.packet.found[i])
        for i in range(self.count):
            self.packet.bounds[i] = self.lowest[self.packet.labels[i]]

    def answer(self, const double[:, ::1] queries, const double[::1] cores,
               const int32_t[::1] labels, double[::1] lowest):
        """An `ANSWER` for each of another rank's points, `queries`, which is (m, dimensions).

        `cores` and `labels` are the queries'. Each edge that is found may lower `lowest`.
        """
        answers = np.zeros(len(queries), ANSWER)
        cdef Answer[::1] out = answers
        cdef Py_ssize_t first
        cdef int32_t i, partner
        self.lowest = lowest
        for first in range(0, len(queries), PACKET):
            PyErr_CheckSignals()
            self.load_rows(&queries[first, 0], min(PACKET, len(queries) - first))
            for i in range(self.count):
                begin(self, i, labels[first + i], cores[first + i])
            if not self.is_box_ruled_out():
                self.from_root()
            for i in range(self.count):
                partner = self.packet.partners[i]
                out[first + i] = Answer(self.packet.found[i], lower_bound_of(self, i), partner,
                                        self.labels[partner])
        return answers

    def narrow_nodes(self, const double[::1] lowest, int32_t least, int32_t most):
        """The nodes for which one search with their box is worth a try.

        Each has `least` to `most` points of one component, and is small beside that component's
        lowest outgoing edge.
        """
        cdef const Node* node
        cdef const double* box
        cdef int32_t index, label, i, covered = 0
        found = []
        for index in range(self.tree.node_count):
            node, label = self.tree.nodes + index, self.node_labels[index]
            if node.start < covered or label == MIXED or not least <= node.count <= most:
                continue
            box = self.tree.boxes + <Py_ssize_t>index * 2 * self.width
            if NARROW * box_span(&self.space, box, box) > lowest[label]:
                continue
            covered = node.start + node.count
            for i in range(node.start, covered):
                if self.lower_bounds[i] < lowest[label]:
                    found.append(index)
                    break
        return np.array(found, np.int32)

    def lower_bounds_of(self, const double[:, ::1] boxes, const int32_t[::1] labels,
                        const double[::1] lowest):
        """For each box, a lower bound on its outgoing edges into this tree.

        It is 0 if an edge may be lower than the entry in `lowest` of the box's label.
        """
        cdef double[::1] lower_bounds = np.full(len(boxes), INFINITY)
        cdef Py_ssize_t i
        for i in range(len(boxes) if self.tree.size else 0):
            lower_bounds[i] = lower_bound_of_box(self, 0, &boxes[i, 0], labels[i],
                                                 lowest[labels[i]])
            lower_bounds[i] = lower_bounds[i] if lower_bounds[i] >= lowest[labels[i]] else 0
        return np.asarray(lower_bounds)

    def raise_lower_bounds_in(self, const int32_t[::1] nodes, const double[::1] lower_bounds):
        """Give each node's points at least its lower bound."""
        cdef const Node* node
        cdef Py_ssize_t i, tree_index
        for i in range(len(nodes)):
            node = self.tree.nodes + nodes[i]
            for tree_index in range(node.start, node.start + node.count):
                self.lower_bounds[tree_index] = max(self.lower_bounds[tree_index], lower_bounds[i])

    def top_nodes(self, int depth):
        """The nodes down to `depth` as a heap: entry h leads to 2h and 2h + 1. A leaf repeats."""
        cdef int32_t[::1] top = np.zeros(2 << depth, np.int32)
        cdef const Node* node
        cdef Py_ssize_t place
        for place in range(1, 1 << depth if self.tree.size else 0):
            node = self.tree.nodes + top[place]
            top[2 * place] = top[place] if node.leaf else top[place] + 1
            top[2 * place + 1] = top[place] if node.leaf else node.right
        return np.asarray(top)

    def views(self):
        """Views of the points' cores and labels, and of the nodes' labels and lower bounds."""
        cores, labels = np.asarray(self.cores)[:-OVERREAD], np.asarray(self.labels)[:-OVERREAD]
        return cores, labels, np.asarray(self.node_labels), np.asarray(self.node_lower_bounds)

    def askers(self, const double[:, :, ::1] boxes, const double[:, ::1] lower_bounds,
               const int32_t[:, ::1] labels, double[::1] lowest, Py_ssize_t leaf, Py_ssize_t step,
               Py_ssize_t most):
        """Find the points that may have an edge below `lowest` into another rank's tree.

        `boxes`, `lower_bounds` and `labels` describe those trees' `top_nodes`, (trees, nodes).
        It looks at every `step`-th leaf from number `leaf` on, until it has about `most` pairs of a
        tree index and a tree. Returns those pairs, (pairs, 2), and the next leaf or None.

        It raises the points' lower bounds as if the other ranks will find nothing, so the caller
        must lower them again by the answers.
        """
        cdef Buffer found = Buffer()
        cdef int64_t count = 0
        cdef int32_t* pairs
        cdef uint32_t reaching
        cdef Py_ssize_t other, place
        cdef double far
        cdef double[::1] gaps = np.empty(len(boxes))  # from this tree to each other
        for other in range(len(boxes) if self.tree.size else 0):
            gaps[other] = box_gap(&self.space, self.tree.boxes, &boxes[other, 1, 0])
        cdef const int64_t[::1] nearest_first = np.argsort(gaps)
        self.lowest = lowest
        while leaf < len(self.leaves) and count < most:
            if self.load_asking(self.leaves[leaf]):
                report_progress(leaf, len(self.leaves))
                found.reserve((count + PACKET * len(boxes)) * 2 * sizeof(int32_t))
                pairs = <int32_t*>found.data
                far = FAR * widest_bound(self)
                for place in range(len(boxes)):
                    other = nearest_first[place]
                    if gaps[other] > far:
                        skip_beyond(self, gaps[other])
                        break
                    reaching = reach(self, &boxes[other, 0, 0], &lower_bounds[other, 0],
                                     &labels[other, 0], boxes.shape[1], 1, first_bits(self.count))
                    while reaching:
                        pairs[2 * count] = self.tree_indices[lowest_bit(reaching)]
                        pairs[2 * count + 1] = other
                        count, reaching = count + 1, reaching & (reaching - 1)
                self.raise_lower_bounds(self.leaves[leaf])
                if count and pairs[2 * count - 2] >= self.tree.nodes[self.leaves[leaf]].start:
                    self.leaf_lower_bounds[self.leaves[leaf]] = 0  # the answers are yet to come
            leaf += step
        rest = leaf if leaf < len(self.leaves) else None
        return found.array(np.int32, 2 * count).reshape(-1, 2), rest


cdef inline void begin(OutgoingSearch search, int i, int32_t label, double lower_bound) noexcept:
    search.packet.labels[i], search.packet.lower_bounds[i] = label, lower_bound
    search.packet.bounds[i], search.packet.partners[i] = search.lowest[label], 0
    search.packet.found[i] = search.packet.beyond[i] = INFINITY


cdef inline double lower_bound_of(OutgoingSearch search, int i) noexcept:
    return max(search.packet.lower_bounds[i], min(search.packet.found[i], search.packet.beyond[i]))


cdef double lower_bound_of_box(OutgoingSearch search, int32_t index, const double* box,
                               int32_t label, double bound) noexcept:
    # A lower bound on the edges from the box to the node's points of other components. The search
    # gives up once that is below `bound`.
    cdef const Node* node = search.tree.nodes + index
    cdef const double* own = search.tree.boxes + <Py_ssize_t>index * 2 * search.width
    if search.node_labels[index] == label:
        return INFINITY
    cdef double lower_bound = max(box_gap(&search.space, box, own), search.node_lower_bounds[index])
    if lower_bound >= bound:
        return lower_bound
    if node.leaf:
        return gap_to_outgoing(&search.space, box, label, node.leaf, node.count,
                               &search.cores[node.start], &search.labels[node.start])
    lower_bound = lower_bound_of_box(search, index + 1, box, label, bound)
    if lower_bound < bound:
        return lower_bound
    return min(lower_bound, lower_bound_of_box(search, node.right, box, label, bound))


cdef uint32_t reach(OutgoingSearch search, const double* boxes, const double* lower_bounds,
                    const int32_t* labels, Py_ssize_t places, Py_ssize_t place,
                    uint32_t asking) noexcept:
    # The queries that get to the bottom of another tree's top nodes.
    cdef double gaps[PACKET]
    cdef uint32_t arrived
    asking = measure_gaps(&search.space, &search.packet, asking, boxes + place * 2 * search.width,
                          lower_bounds[place], labels[place], gaps)
    if not asking or 2 * place >= places:
        return asking
    arrived = reach(search, boxes, lower_bounds, labels, places, 2 * place, asking)
    if arrived != asking:
        arrived |= reach(search, boxes, lower_bounds, labels, places, 2 * place + 1,
                         asking & ~arrived)
    return arrived


def _is_leaf(Tree tree):
    cdef unsigned char[::1] is_leaf = np.empty(tree.node_count, np.uint8)
    cdef int32_t node
    for node in range(tree.node_count):
        is_leaf[node] = tree.nodes[node].leaf != NULL
    return is_leaf
