"""A flat k-d tree whose nodes carry boxes. It knows no metric, and serves any search.

    nodes   (node_count,)           depth first: the left child follows its parent
    boxes   (node_count, 2, width)  each node's lower and upper corner
    points  (size, width)           taken over and reordered; a leaf is stored column by column
    ids     (size,)                 the caller's name for each point, reordered likewise

A node owns the points at the *tree indices* [start, start + count). Arrays with a value for each
point go by tree index.

A node is cut into halves of equally many points. A tree `by_space` halves its box instead, which
sets stray points apart from dense clumps: a search with a long reach is several times quicker.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from mpimine._native._status cimport report_progress
from mpimine._neighbors.kernels._split cimport columns_of, halve_box, split

import numpy as np

cdef enum:
    MOST_HALVINGS = 64  # on the way to a leaf, which bounds the depth
    LEAST_HALVED = 2 * LEAF_SIZE  # fewer points are cut by count, which fills the leaves


@cython.final
cdef class Tree:
    def __init__(self, double[:, ::1] points, uint32_t[::1] ids, column_scales,
                 bint by_space=False):
        cdef int width = points.shape[1]
        cdef int64_t likely_nodes = len(points) // 8 + 1
        self.points, self.id_at, self.size = points, ids, len(points)
        self.columns = columns_of(width, column_scales)
        self.scratch = np.empty(LEAF_SIZE * width)
        self.tail = np.zeros((LEAF_SIZE + 1) * (width + 2))
        self.node_memory, self.box_memory = Buffer(), Buffer()
        self.node_memory.reserve(likely_nodes * sizeof(Node))
        self.box_memory.reserve(likely_nodes * 2 * width * sizeof(double))
        if self.size:
            self.build(0, self.size, -1, MOST_HALVINGS if by_space else 0)

    def __len__(self):
        return self.size

    def __reduce__(self):
        arrays = np.asarray(self.points), self.ids, np.asarray(self.tail)
        nodes = self.node_memory.array(np.uint8, self.node_count * sizeof(Node))
        return restored_tree, (self.columns, *arrays, nodes, self.node_boxes().reshape(-1))

    cdef int32_t build(self, int32_t start, int32_t count, int32_t parent, int halvings) except -1:
        cdef int32_t node = self.node_count, left_count = 0, right
        cdef int64_t column, width = self.columns.width
        self.node_count += 1
        self.node_memory.reserve(self.node_count * sizeof(Node))
        self.box_memory.reserve(self.node_count * 2 * width * sizeof(double))
        self.nodes, self.boxes = <Node*>self.node_memory.data, <double*>self.box_memory.data
        self.nodes[node] = Node(NULL, start, count, 0, parent)
        if count <= LEAF_SIZE:
            self.make_leaf(node)
            report_progress(start + count, self.size)
            return node
        cdef double* points = &self.points[start, 0]
        if halvings > 0 and count > LEAST_HALVED:
            left_count = halve_box(points, &self.id_at[start], count, width, &self.scratch[0])
        if left_count == 0 or left_count == count:
            left_count = split(points, &self.id_at[start], count, &self.columns)
        self.build(start, left_count, node, halvings - 1)
        right = self.build(start + left_count, count - left_count, node, halvings - 1)
        self.nodes[node].right = right
        cdef double* box = self.boxes + node * 2 * width
        cdef const double* left_box = box + 2 * width
        cdef const double* right_box = self.boxes + right * 2 * width
        for column in range(width):
            box[column] = min(left_box[column], right_box[column])
        for column in range(width, 2 * width):
            box[column] = max(left_box[column], right_box[column])
        return node

    cdef void make_leaf(self, int32_t node) noexcept:
        cdef int64_t width = self.columns.width, count = self.nodes[node].count, column, i
        cdef double* leaf = place_of_leaf(self, self.nodes + node)
        cdef double* box = self.boxes + node * 2 * width
        cdef double* rows = &self.scratch[0]
        cdef double least, greatest, x
        memcpy(rows, &self.points[self.nodes[node].start, 0], count * width * sizeof(double))
        for column in range(width):
            least, greatest = INFINITY, -INFINITY
            for i in range(count):
                leaf[column * count + i] = x = rows[i * width + column]
                least, greatest = min(least, x), max(greatest, x)
            box[column], box[width + column] = least, greatest
        self.nodes[node].leaf = leaf

    @property
    def ids(self):
        """The id of the point at each tree index."""
        return np.asarray(self.id_at)

    def node_boxes(self):
        """All nodes' boxes, (node_count, 2 * width), as a view. The root's is the first."""
        cdef int64_t values = 2 * self.columns.width
        return self.box_memory.array(np.float64, self.node_count * values).reshape(-1, values)

    def leaves(self):
        """The nodes that are leaves."""
        return np.array([node for node in range(self.node_count) if self.nodes[node].leaf], int)

    def points_at(self, const int32_t[::1] tree_indices):
        """Those points, (len(tree_indices), width). It is quickest where they mostly ascend."""
        points = np.empty((len(tree_indices), self.columns.width))
        cdef double[:, ::1] out = points
        cdef const Node* node = self.nodes
        cdef const Node* right
        cdef Py_ssize_t i, column
        for i in range(len(tree_indices)):
            while not node.start <= tree_indices[i] < node.start + node.count:
                node = self.nodes + node.parent
            while not node.leaf:
                right = self.nodes + node.right
                node = node + 1 if tree_indices[i] < right.start else right
            for column in range(self.columns.width):
                out[i, column] = node.leaf[column * node.count + tree_indices[i] - node.start]
        return points


cdef inline double* place_of_leaf(Tree tree, const Node* leaf) noexcept:
    # Among the points, unless a vector loop would then read past their end.
    cdef int64_t width = tree.columns.width, values_left = (tree.size - leaf.start) * width
    if values_left < leaf.count * width + LEAF_SIZE:
        return &tree.tail[len(tree.tail) - LEAF_SIZE - values_left]
    return &tree.points[leaf.start, 0]


def restored_tree(columns, points, ids, tail, nodes, boxes):
    """A tree that was pickled. It takes over the points and the ids."""
    cdef Tree tree = Tree.__new__(Tree)
    cdef int32_t node
    tree.columns, tree.points, tree.id_at, tree.tail = columns, points, ids, tail
    tree.size, tree.node_count = len(points), len(nodes) // sizeof(Node)
    tree.node_memory, tree.box_memory = Buffer(), Buffer()
    tree.node_memory.reserve(nodes.nbytes)
    tree.box_memory.reserve(boxes.nbytes)
    tree.node_memory.array(np.uint8, len(nodes))[:] = nodes
    tree.box_memory.array(np.float64, len(boxes))[:] = boxes
    tree.nodes, tree.boxes = <Node*>tree.node_memory.data, <double*>tree.box_memory.data
    for node in range(tree.node_count):
        if tree.nodes[node].leaf:
            tree.nodes[node].leaf = place_of_leaf(tree, tree.nodes + node)
    return tree
