"""The loops of condensing.py, which explains seeds, pieces and the skeleton."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from mpimine.hdbscan.kernels.edges cimport Edge
from mpimine._native.bits cimport prefetch
from mpimine._neighbors.kernels.forest cimport find

import numpy as np

cdef enum:
    AHEAD = 16  # edges whose ends are being fetched from memory
    NONE = -1


cdef struct Member:  # of a set of points
    int32_t up  # its parent; or at the root, minus the set's size
    int32_t seed  # at the root: the seed that the set has joined, or NONE


cdef inline int32_t root_of(Member* members, int32_t point) noexcept:
    while members[point].up >= 0:  # sets are united by size, and are small
        point = members[point].up
    return point


def gather_pieces(const Edge[::1] edges, Py_ssize_t points, int64_t least_size,
                  int64_t[::1] end_seeds):
    """Run single linkage over a rank's edges, sorted by height, and cut the result into pieces.

    An edge whose `second` is ~e is end e of an edge to another rank, and `end_seeds[e]` is set to
    the seed there. Returns:

    - each point's piece;
    - each piece's seed, distance and size, as three arrays in ascending order of distance;
    - the distance at which each seed was formed;
    - the `EDGE`s between seeds.
    """
    cdef int32_t[:, ::1] memory = np.full((points + 1, 2), -1, np.int32)
    cdef Member* members = <Member*>&memory[0, 0]
    cdef int32_t[::1] roots = np.empty(points, np.int32), seeds = np.empty(points, np.int32)
    cdef int32_t[::1] sizes = np.empty(points, np.int32)
    cdef double[::1] distances = np.empty(points), seed_distances = np.empty(points)
    cdef Edge[::1] bridges = np.empty_like(edges)
    cdef int32_t pieces = 0, seed_count = 0, bridged = 0, a, b, seed
    cdef Py_ssize_t i, last = len(edges) - 1
    cdef Edge edge
    for i in range(len(edges)):
        edge = edges[min(i + AHEAD, last)]
        prefetch(members + edge.first)
        prefetch(members + max(edge.second, 0))
        edge = edges[i]
        a = root_of(members, edge.first)
        if edge.second < 0:
            seed = seed_count if members[a].seed == NONE else members[a].seed
            end_seeds[~edge.second] = seed
            if seed != seed_count:
                continue
        else:
            b = root_of(members, edge.second)
            if members[a].seed > members[b].seed:  # so that `a` has none, if either has none
                a, b = b, a
            seed = members[b].seed
            if members[a].seed != NONE:
                bridges[bridged] = Edge(members[a].seed, seed, edge.height)
                bridged += 1
                continue
            if seed == NONE:
                if members[a].up > members[b].up:
                    a, b = b, a
                members[a].up += members[b].up
                members[b].up = a
                if -members[a].up < least_size:
                    continue
                seed = seed_count
        if seed == seed_count:
            seed_distances[seed_count] = edge.height
            seed_count += 1
        members[a].seed = seed
        roots[pieces], seeds[pieces] = a, seed
        distances[pieces], sizes[pieces] = edge.height, -members[a].up
        pieces += 1

    for i in range(pieces):
        members[roots[i]].seed = i
    for i in range(points):
        roots[i] = members[root_of(members, i)].seed
    of_pieces = [values[:pieces] for values in (seeds.base, distances.base, sizes.base)]
    of_seeds = np.array(seed_distances[:seed_count])
    return np.asarray(roots), of_pieces, of_seeds, np.array(bridges[:bridged])


def grow_skeleton(const Edge[::1] bridges, const double[::1] distances):
    """The dendrogram of the seeds, as each node's parent.

    Its nodes are the seeds, and then one for each of the sorted edges between them, `bridges`.
    Touching nodes of equal distance count as one, the last of them: the others get it as their
    parent, and have no children. The root is the last node, and its own parent.
    """
    cdef int32_t seeds = len(bridges) + 1, a, b, node, parent
    cdef int32_t[::1] parents = np.arange(len(distances), dtype=np.int32)
    cdef int32_t[::1] sets = np.arange(seeds, dtype=np.int32), tops = np.array(sets)
    for node in range(seeds, len(distances)):
        a = find(&sets[0], bridges[node - seeds].first)
        b = find(&sets[0], bridges[node - seeds].second)
        parents[tops[a]] = parents[tops[b]] = node
        sets[max(a, b)], tops[min(a, b)] = min(a, b), node
    for node in reversed(range(len(distances))):
        parent = parents[node]
        if distances[parents[parent]] == distances[parent]:
            parents[node] = parents[parent]
    return np.asarray(parents)


def place_pieces(const int32_t[::1] parents, const double[::1] node_distances, int32_t[::1] nodes,
                 const double[::1] distances, const int32_t[::1] sizes):
    """Move each piece up from its seed in `nodes`, to the last node formed at its distance or less.

    Returns (2, nodes): how many points each node got in all, and how many above its own distance.
    """
    cdef int64_t[:, ::1] counts = np.zeros((2, len(parents)), np.int64)
    cdef int32_t[::1] reached = np.arange(len(parents), dtype=np.int32)  # by lower pieces
    cdef int32_t node
    cdef Py_ssize_t i
    for i in range(len(nodes)):
        node = find(&reached[0], nodes[i])
        while parents[node] != node and node_distances[parents[node]] <= distances[i]:
            reached[node] = parents[node]
            node = find(&reached[0], node)
        nodes[i] = node
        counts[0, node] += sizes[i]
        counts[1, node] += sizes[i] * (distances[i] > node_distances[node])
    return np.asarray(counts)


def find_clusters(const int32_t[::1] parents, const double[::1] distances, int64_t[::1] sizes,
                  int64_t least_size):
    """Condense the skeleton. Each node's entry in `sizes` grows by those of its descendants.

    Returns each node's cluster, and a lower bound on the distance at which its points fall out of
    that cluster. Then, for the clusters in the order of their births: the parent, the size, and
    the lowest node that still belongs to the cluster.
    """
    cdef int32_t root = len(parents) - 1, node, parent, cluster, count = 1
    cdef int32_t[::1] large_children = np.zeros(root + 1, np.int32)
    cdef int32_t[::1] clusters = np.zeros(root + 1, np.int32), next_child = np.array(clusters)
    cdef double[::1] lower_bounds = np.zeros(root + 1)
    cdef int32_t[::1] cluster_parents = np.full(root + 1, NONE,
                                                np.int32), lowest_nodes = np.array(clusters)
    cdef int64_t[::1] cluster_sizes = np.empty(root + 1, np.int64)
    for node in range(root):
        sizes[parents[node]] += sizes[node]
        large_children[parents[node]] += sizes[node] >= least_size
    cluster_sizes[0] = sizes[root]
    for node in reversed(range(root + 1)):
        parent = parents[node]
        clusters[node] = cluster = clusters[parent]
        if sizes[node] < least_size:
            lower_bounds[node] = (distances[parent] if sizes[parent] >= least_size
                                  else lower_bounds[parent])
            continue
        if node != root and large_children[parent] > 1:
            clusters[node] = cluster = next_child[parent]
            next_child[parent] += 1
            cluster_parents[cluster], cluster_sizes[cluster] = clusters[parent], sizes[node]
        lowest_nodes[cluster] = node
        if large_children[node] > 1:
            next_child[node] = count
            count += large_children[node]
    columns = cluster_parents[:count], cluster_sizes[:count], lowest_nodes[:count]
    of_clusters = tuple(map(np.array, columns))
    return np.asarray(clusters), np.asarray(lower_bounds), of_clusters


def first_pieces(const int32_t[::1] nodes, const int32_t[::1] sizes, int64_t[::1] lacking):
    """A mask of the pieces that come while their node's `lacking` is positive. It counts down."""
    cdef uint8_t[::1] is_needed = np.empty(len(nodes), np.uint8)
    cdef Py_ssize_t i
    for i in range(len(nodes)):
        is_needed[i] = lacking[nodes[i]] > 0
        lacking[nodes[i]] -= sizes[i]
    return np.asarray(is_needed).view(bool)
