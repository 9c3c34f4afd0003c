"""Find the clusters that an edge of some minimum spanning tree joins directly to another.

A cluster's *place* is its number in the dendrogram's order of the chosen clusters. So two clusters
merge at the highest of the levels between their places, and no two of their points are nearer than
that. A pair that is just so near is such an edge. All levels here are reduced distances.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from mpimine._neighbors.kernels._screen cimport (
    ABREAST, Float32Points, bar_for, exact_point, exact_rdists, screen
)
from mpimine._neighbors.kernels._tree cimport Node, Tree
from mpimine._neighbors.kernels.distance cimport Space, box_gap, fill_space, reduced_distance

import numpy as np


cdef extern from *:
    int leading_zeros "__builtin_clz"(unsigned int value) nogil


@cython.final
cdef class PlacedTree:
    """A k-d tree with a place, or -1, for each tree index.

    `ranges` is (node_count, 2): each node's lowest and highest place; -1 is the highest of none.
    """

    cdef Tree tree
    cdef const int32_t[::1] places
    cdef readonly int32_t[:, ::1] ranges

    def __init__(self, Tree tree, places):
        cdef int32_t index, i, low, high
        cdef const Node* node
        self.tree, self.places = tree, places
        self.ranges = np.empty((tree.node_count, 2), np.int32)
        for index in reversed(range(tree.node_count)):
            node, low, high = tree.nodes + index, INT32_MAX, -1
            if node.leaf:
                for i in range(node.start, node.start + node.count):
                    if self.places[i] >= 0:
                        low, high = min(low, self.places[i]), max(high, self.places[i])
            else:
                low = min(self.ranges[index + 1, 0], self.ranges[node.right, 0])
                high = max(self.ranges[index + 1, 1], self.ranges[node.right, 1])
            self.ranges[index, 0], self.ranges[index, 1] = low, high

    def top_nodes(self, Py_ssize_t most_points):
        """The highest nodes that are leaves or have at most so many points. They cover the tree."""
        cdef const Node* node
        found, pending = [], [0] if self.tree.size else []
        while pending:
            index = pending.pop()
            node = self.tree.nodes + <int32_t>index
            if node.leaf or node.count <= most_points:
                found.append(index)
            else:
                pending += [index + 1, node.right]
        return np.array(found, int)

    cdef inline const double* box(self, int32_t node) noexcept:
        return self.tree.boxes + <int64_t>node * 2 * self.tree.columns.width


@cython.final
cdef class SeparationSearch:
    """Lowers `separations`, which has each place's lowest direct edge so far, for the visitors.

    `levels` has the level at which each place merges with the next.
    """

    cdef object radius_test
    cdef Space space
    cdef double[:, ::1] highest  # [r, i]: of the 2^r levels from i on
    cdef double[::1] separations, query

    def __init__(self, radius_test, levels, separations):
        self.radius_test, self.separations = radius_test, separations
        fill_space(&self.space, radius_test)
        self.query = np.empty(radius_test.width)
        rows = [levels]
        for power in range(len(levels).bit_length() - 1):
            rows.append(np.maximum(rows[power], np.roll(rows[power], -2**power)))
        self.highest = np.array(rows)

    cdef inline double level(self, int32_t first, int32_t second) noexcept:
        # At which two places merge; -1 for the same place, since no distance is so low.
        cdef int32_t low = min(first, second), high = max(first, second)
        if low == high:
            return -1
        cdef int power = 31 - leading_zeros(high - low)
        return max(self.highest[power, low], self.highest[power, high - (1 << power)])

    cdef inline bint may_join(self, PlacedTree visitors, int32_t node, const double* box,
                              int32_t low, int32_t high) noexcept:
        # Whether a node's points may have a lower edge to points of these places in a box.
        cdef int32_t own_low = visitors.ranges[node, 0], own_high = visitors.ranges[node, 1]
        if own_high < 0 or high < 0:
            return False
        cdef double level = self.level(min(own_low, low), max(own_high, high))
        if own_low == own_high and low == high and level >= self.separations[own_low]:
            return False
        return level >= 0 and box_gap(&self.space, visitors.box(node), box) <= level

    def reaching(self, PlacedTree visitors, const double[:, ::1] boxes,
                 const int32_t[:, ::1] ranges):
        """A mask, by tree index, of the points that may have an edge into one of the boxes."""
        cdef unsigned char[::1] mask = np.zeros(visitors.tree.size, np.uint8)
        cdef Py_ssize_t i
        for i in range(len(boxes) if visitors.tree.size else 0):
            self.mark(visitors, 0, &boxes[i, 0], ranges[i, 0], ranges[i, 1], &mask[0])
        return np.asarray(mask).view(bool) & (np.asarray(visitors.places) >= 0)

    cdef void mark(self, PlacedTree visitors, int32_t index, const double* box, int32_t low,
                   int32_t high, unsigned char* mask) noexcept:
        cdef const Node* node = visitors.tree.nodes + index
        cdef int32_t i
        if not self.may_join(visitors, index, box, low, high):
            return
        if node.leaf:
            for i in range(node.start, node.start + node.count):
                mask[i] = True
        else:
            self.mark(visitors, index + 1, box, low, high, mask)
            self.mark(visitors, node.right, box, low, high, mask)

    def by_trees(self, PlacedTree visitors, PlacedTree own):
        """Seek the edges from the points of one tree to those of another."""
        if visitors.tree.size and own.tree.size:
            self.walk(visitors, 0, own, 0)

    cdef int walk(self, PlacedTree visitors, int32_t first, PlacedTree own,
                  int32_t second) except -1:
        cdef const Node* a = visitors.tree.nodes + first
        cdef const Node* b = own.tree.nodes + second
        if not self.may_join(visitors, first, own.box(second), own.ranges[second, 0],
                             own.ranges[second, 1]):
            return 0
        if a.leaf and b.leaf:
            self.scan(visitors, a, own, b)
        elif b.leaf or (not a.leaf and a.count > b.count):
            PyErr_CheckSignals()
            self.walk(visitors, first + 1, own, second)
            self.walk(visitors, a.right, own, second)
        else:
            self.walk(visitors, first, own, second + 1)
            self.walk(visitors, first, own, b.right)
        return 0

    cdef void scan(self, PlacedTree visitors, const Node* a, PlacedTree own,
                   const Node* b) noexcept:
        cdef int32_t i, j, axis, place
        cdef double level
        for i in range(a.count):
            place = visitors.places[a.start + i]
            if place < 0:
                continue
            for axis in range(len(self.query)):
                self.query[axis] = a.leaf[axis * a.count + i]
            for j in range(b.count):
                if own.places[b.start + j] < 0:
                    continue
                level = self.level(place, own.places[b.start + j])
                if 0 <= level < self.separations[place] and level >= reduced_distance(
                    &self.space, &self.query[0], b.leaf + j, b.count
                ):
                    self.separations[place] = level

    def by_gemm(self, const float[:, ::1] products, Float32Points visitors,
                const int32_t[::1] visitor_places, Py_ssize_t first_row, Float32Points own,
                const int32_t[::1] own_places, Py_ssize_t first_column):
        """Seek the edges in one tile of products. Own points of one place should lie together."""
        cdef Py_ssize_t columns = products.shape[1], start = 0, stop, row, i, j, step, passing
        cdef int32_t[::1] passed = np.empty(columns + ABREAST, np.int32)
        cdef double exact[ABREAST]
        cdef double level
        cdef int32_t place
        while start < columns:
            place, stop = own_places[first_column + start], start + 1
            while stop < columns and own_places[first_column + stop] == place:
                stop += 1
            for row in range(products.shape[0]):
                i = first_row + row
                level = self.level(visitor_places[i], place)
                if not 0 <= level < self.separations[visitor_places[i]]:
                    continue
                passing = screen(&products[row, start], &own.half_at[first_column + start],
                                 bar_for(visitors, i, level), stop - start, &passed[0])
                for step in range(0, passing, ABREAST):
                    exact_rdists(own, exact_point(visitors, i), first_column + start,
                                 &passed[step], passing - step, exact)
                    for j in range(ABREAST):
                        if exact[j] <= level:
                            self.separations[visitor_places[i]] = level
            start = stop
