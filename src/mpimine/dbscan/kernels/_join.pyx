"""Join neighbouring core points into clusters, by walking pairs of nodes.

Local labels are elements of a disjoint-set `forest`. Two nodes whose local labels are known to be
all in one set are never compared, and nor are the *main* pieces of two leaves, once joined.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from mpimine.dbscan.kernels._partition_tree cimport NOT_CORE, PartitionTree, Summary, may_wrap
from mpimine._native._status cimport report_progress
from mpimine._native.bits cimport count_ones, leading_zeros, lowest_bit
from mpimine._neighbors.kernels._radius cimport box_of, find_hits, is_tight, near_node
from mpimine._neighbors.kernels._tree cimport LEAF_SIZE, Node
from mpimine._neighbors.kernels.distance cimport box_gap
from mpimine._neighbors.kernels.forest cimport find, unite

import numpy as np

cdef enum:
    FEW_NEIGHBOURS = 4  # in a point's own leaf: it is so sparse that all its points will search


cdef inline int32_t main_set(PartitionTree partition, int32_t leaf, int32_t* forest) noexcept:
    cdef int32_t at = partition.nodes[leaf].start + lowest_bit(partition.summaries[leaf].main)
    return find(forest, partition.local_labels[at])


cdef inline bint is_uniform(PartitionTree partition, int32_t index, int32_t* forest) noexcept:
    # Sets only ever merge, so a node that wasn't uniform may have become so.
    cdef Summary* summary = partition.summaries + index
    if summary.uniform:
        return True
    cdef const Node* node = partition.nodes + index
    cdef const Summary* left = summary + 1
    cdef const Summary* right = partition.summaries + node.right
    cdef uint32_t unseen = summary.cores & ~summary.main
    cdef int32_t root
    if node.leaf:
        root = main_set(partition, index, forest)
        while unseen and find(forest,
                              partition.local_labels[node.start + lowest_bit(unseen)]) == root:
            unseen &= unseen - 1
        summary.main, summary.uniform = summary.cores ^ unseen, not unseen
    elif left.uniform and right.uniform:
        summary.uniform = (NOT_CORE in (left.lowest, right.lowest)
                           or find(forest, left.lowest) == find(forest, right.lowest))
    return summary.uniform


cdef inline bint are_joined(PartitionTree first, int32_t i, PartitionTree second, int32_t j,
                            int32_t* forest) noexcept:
    # As far as their summaries know, all core points of the two nodes are in one set.
    cdef const Summary* of_a = first.summaries + i
    cdef const Summary* of_b = second.summaries + j
    return of_a.uniform & of_b.uniform and find(forest, of_a.lowest) == find(forest, of_b.lowest)


cdef inline void join_each_pair(PartitionTree first, const Node* a, uint32_t asking,
                                PartitionTree second, int32_t j, int32_t* forest) noexcept:
    # All searches come first, so that no wrongly guessed branch holds them up.
    cdef const Node* b = second.nodes + j
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t found, main = second.summaries[j].main
    cdef int asker
    if not asking:
        return
    find_hits(first, a, asking, second, b, hits)
    while asking:
        asker, asking = lowest_bit(asking), asking & (asking - 1)
        found = hits[asker] & second.summaries[j].cores
        while found:
            unite(forest, first.local_labels[a.start + asker],
                  second.local_labels[b.start + lowest_bit(found)])
            found &= ~main if found & -found & main else found - 1


cdef void join_leaves(PartitionTree first, int32_t i, PartitionTree second, int32_t j,
                      int32_t* forest) noexcept:
    cdef const Node* a = first.nodes + i
    cdef const Node* b = second.nodes + j
    cdef const Summary* of_a = first.summaries + i
    cdef const Summary* of_b = second.summaries + j
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t asking = of_a.cores & near_node(a, second, j)
    cdef int32_t local_label
    cdef int asker
    if asking & (asking - 1):  # or else the one search is quicker than asking the forest
        is_uniform(first, i, forest)
        is_uniform(second, j, forest)
        if are_joined(first, i, second, j, forest):
            return
    if (count_ones(asking & of_a.main) > 1
            and main_set(first, i, forest) == main_set(second, j, forest)):
        # Only the points outside the two main pieces can join anything more.
        join_each_pair(first, a, asking & ~of_a.main, second, j, forest)
        if not of_b.uniform:
            asking = of_b.cores & ~of_b.main & near_node(b, first, i)
            join_each_pair(second, b, asking, first, i, forest)
        return
    if not of_b.uniform:
        join_each_pair(first, a, asking, second, j, forest)
        return
    while asking:
        asker, asking = lowest_bit(asking), asking & (asking - 1)
        local_label = first.local_labels[a.start + asker]
        if not of_a.uniform and find(forest, local_label) == find(forest, of_b.lowest):
            continue
        find_hits(first, a, 1U << asker, second, b, hits)
        if hits[asker] & of_b.cores:
            unite(forest, local_label, of_b.lowest)
            if of_a.uniform:
                return


cdef inline void join_nodes(PartitionTree first, int32_t i, PartitionTree second, int32_t j,
                            int32_t* forest) noexcept:
    if NOT_CORE in (first.summaries[i].lowest, second.summaries[j].lowest):
        return
    if box_gap(&first.space, box_of(first, i), box_of(second, j)) <= first.space.limit:
        join_near_nodes(first, i, second, j, forest)


cdef void join_near_nodes(PartitionTree first, int32_t i, PartitionTree second, int32_t j,
                          int32_t* forest) noexcept:
    cdef const Node* a = first.nodes + i
    cdef const Node* b = second.nodes + j
    cdef const double* periods = first.space.rule.periods
    if periods and not may_wrap(&first.space, box_of(first, i), box_of(second, j)):
        first.space.rule.periods = second.space.rule.periods = NULL
        join_near_nodes(first, i, second, j, forest)
        first.space.rule.periods = second.space.rule.periods = periods
        return
    if not a.leaf:
        is_uniform(first, i, forest)
    if not b.leaf:
        is_uniform(second, j, forest)
    if are_joined(first, i, second, j, forest):
        return
    if a.leaf and b.leaf:
        if first.summaries[i].uniform and not second.summaries[j].uniform:
            join_leaves(second, j, first, i, forest)
        else:
            join_leaves(first, i, second, j, forest)
    elif b.leaf or (not a.leaf and a.count > b.count):
        join_nodes(first, a.right, second, j, forest)
        join_nodes(first, i + 1, second, j, forest)
    else:
        join_nodes(first, i, second, j + 1, forest)
        join_nodes(first, i, second, b.right, forest)


cdef void join_in_leaf(PartitionTree partition, int32_t index, int32_t* forest) noexcept:
    # Flood each piece of the leaf from its first point, and stop as soon as no point is left.
    cdef const Node* leaf = partition.nodes + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t cores = partition.summaries[index].cores, unreached, frontier, piece
    cdef uint32_t searched = cores & -cores, alone = 0
    cdef int32_t root, pieces
    cdef int i
    find_hits(partition, leaf, searched, partition, leaf, hits)
    if count_ones(hits[lowest_bit(cores)]) <= FEW_NEIGHBOURS:
        find_hits(partition, leaf, cores ^ searched, partition, leaf, hits)
        searched = frontier = cores
        while frontier:
            i, frontier = lowest_bit(frontier), frontier & (frontier - 1)
            alone |= <uint32_t>(hits[i] & cores == 1U << i) << i
    pieces, unreached = count_ones(alone), cores ^ alone
    while unreached:
        pieces += 1
        root = find(forest, leaf.start + lowest_bit(unreached))
        piece, frontier = unreached, unreached & -unreached
        unreached ^= frontier
        while frontier:
            i = 63 - leading_zeros(frontier)
            frontier ^= 1U << i
            root = adopt(forest, root, leaf.start + i)
            if unreached:
                if not searched >> i & 1:
                    find_hits(partition, leaf, 1U << i, partition, leaf, hits)
                frontier |= hits[i] & unreached
                unreached &= ~hits[i]
        piece ^= unreached
        if count_ones(piece) > count_ones(partition.summaries[index].main):
            partition.summaries[index].main = piece
    partition.summaries[index].uniform = pieces == 1


cdef inline int32_t adopt(int32_t* forest, int32_t root, int32_t element) noexcept:
    # As `unite`, for a known root. Returns the root of both.
    cdef int32_t other = find(forest, element)
    forest[max(root, other)] = min(root, other)
    return min(root, other)


cdef int join_under(PartitionTree partition, int32_t index, int32_t* forest) except -1:
    cdef const Node* node = partition.nodes + index
    cdef int32_t at, root, end = node.start + node.count
    cdef const double* box = box_of(partition, index)
    cdef const double* periods = partition.space.rule.periods
    if partition.summaries[index].uniform:
        return 0
    if periods and not may_wrap(&partition.space, box, box):
        partition.space.rule.periods = NULL
        try:
            return join_under(partition, index, forest)
        finally:
            partition.space.rule.periods = periods
    if is_tight(partition, index):
        root = find(forest, partition.summaries[index].lowest)
        for at in range(node.start, end):
            if forest[at] != NOT_CORE:
                root = adopt(forest, root, at)
        while index < partition.node_count and partition.nodes[index].start < end:
            partition.summaries[index].uniform = True
            partition.summaries[index].main = partition.summaries[index].cores
            index += 1
    elif node.leaf:
        join_in_leaf(partition, index, forest)
    else:
        PyErr_CheckSignals()
        report_progress(node.start, partition.size)
        join_under(partition, index + 1, forest)
        join_under(partition, node.right, forest)
        join_nodes(partition, index + 1, partition, node.right, forest)
        is_uniform(partition, index, forest)
    return 0


def start_forest(int32_t[::1] local_labels, const uint8_t[::1] is_core,
                 Py_ssize_t earlier_clusters):
    """Make `local_labels` a forest of tree indices for core points, and NOT_CORE for the others.

    If they hold some clusters from a smaller eps, the points of each of those start in one set.
    """
    cdef int32_t[::1] roots = np.full(earlier_clusters, NOT_CORE, np.int32)
    cdef int32_t at, local_label
    for at in range(len(local_labels)):
        local_label = local_labels[at] if earlier_clusters else NOT_CORE
        if local_label == NOT_CORE:
            local_labels[at] = at if is_core[at] else NOT_CORE
        else:
            local_labels[at] = roots[local_label] = min(roots[local_label], at)


def join_cores(PartitionTree partition, int32_t[::1] local_labels):
    """Turn local labels that are a forest of tree indices into clusters numbered from 0.

    Returns each cluster's lowest id.
    """
    cdef uint32_t[::1] lowest = np.empty(partition.size, np.uint32)
    cdef const uint32_t[::1] ids = partition.tree.id_at
    cdef int32_t at, clusters = 0
    partition.set_local_labels(local_labels)
    join_under(partition, 0, &local_labels[0])
    for at in range(partition.size):
        if local_labels[at] == at:
            local_labels[at], lowest[clusters] = clusters, ids[at]
            clusters += 1
        elif local_labels[at] != NOT_CORE:
            # The parent lies before this point, and is numbered already.
            local_labels[at] = local_labels[local_labels[at]]
            lowest[local_labels[at]] = min(lowest[local_labels[at]], ids[at])
    return np.array(lowest[:clusters])


def drop_small(int32_t[::1] local_labels, Py_ssize_t count, int64_t least_size,
               const int32_t[::1] near_others):
    """Give NOT_CORE to the points of each cluster that is too small, and number the others again.

    Every point is in one of `count` clusters. Those with a point at the tree indices `near_others`
    stay whatever their size. Returns the former local labels of all that stay, and their sizes.
    """
    cdef int32_t[::1] sizes = np.zeros(count, np.int32)
    cdef Py_ssize_t at
    for at in range(len(local_labels)):
        sizes[local_labels[at]] += 1
    stays = np.asarray(sizes) >= least_size
    stays[np.asarray(local_labels).take(near_others)] = True
    kept = np.flatnonzero(stays)
    numbers = np.full(count, NOT_CORE, np.int32)
    numbers[kept] = np.arange(len(kept))
    cdef const int32_t[::1] new_labels = numbers
    for at in range(len(local_labels)):
        local_labels[at] = new_labels[local_labels[at]]
    return kept, np.asarray(sizes).take(kept)


def join_partitions(PartitionTree first, PartitionTree second, int32_t[::1] forest):
    """Unite the local labels of all neighbours from the two partitions."""
    if first.size and second.size and len(forest):
        join_nodes(first, 0, second, 0, &forest[0])
