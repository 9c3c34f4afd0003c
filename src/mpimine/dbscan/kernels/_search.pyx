"""Three searches of a partition's tree, for each query point's neighbours within eps.

    find_lacking   their weight, which tells whether the query is core
    label_points   their lowest local label, which a border point takes
    claim_points   all their local labels, where it isn't known yet which will be the lowest

The queries are the partition's own points or ghosts, and search together a leaf at a time. `asking`
is the mask of those that are still searching. No neighbour is stored, and a query drops out as soon
as its answer is known.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from mpimine.dbscan.kernels._partition_tree cimport NOT_CORE, PartitionTree, Summary, may_wrap
from mpimine._native._buffer cimport Buffer
from mpimine._native._status cimport report_progress
from mpimine._native.bits cimport count_ones, lowest_bit
from mpimine._neighbors.kernels._radius cimport box_of, find_hits, is_tight, near_node
from mpimine._neighbors.kernels._tree cimport LEAF_SIZE, Node
from mpimine._neighbors.kernels.distance cimport box_gap, box_span, first_bits

import numpy as np

cdef enum:
    PAIRS_PER_BOX = 512  # that the sieve gets through in the time that a long box takes
    FEW_WEIGHTY = 4  # points of a leaf: it is quicker for these to look for the askers


cdef struct LeafQueries:
    void* partition
    const Node* leaf
    const double* box
    uint32_t open  # the queries that still lack their answer
    int64_t values[LEAF_SIZE]  # the weight still lacking, or the lowest local label so far
    int64_t floors[LEAF_SIZE]  # in a search for all local labels: the highest listed so far
    uint32_t contested  # those that have met several local labels above their floors

ctypedef void (*Search)(PartitionTree, int32_t, LeafQueries*, uint32_t) noexcept

# A *packed label* is a point's label and whether it is core, in one number that is cheap to send.
ctypedef fused packed_label_t:
    int32_t
    int64_t

NOISE_PACKED_LABEL = packed_label_of(-1, False)


cdef inline int64_t packed_label_of(int64_t label, bint is_core) noexcept:
    return 2 * label + is_core


def labels_in(packed_labels):
    """As int64."""
    return np.right_shift(packed_labels, 1, dtype=np.int64)


def cores_in(const packed_label_t[::1] packed_labels):
    """Which points are core."""
    cdef uint8_t[::1] is_core = np.empty(len(packed_labels), np.uint8)
    cdef Py_ssize_t i
    for i in range(len(packed_labels)):
        is_core[i] = packed_labels[i] & 1
    return np.asarray(is_core).view(bool)


def lower_packed_labels(packed_label_t[::1] packed_labels, const uint32_t[::1] ids,
                        const packed_label_t[::1] offers):
    """Let each of these points that isn't core take the label offered, if that is its lowest."""
    cdef Py_ssize_t i
    cdef packed_label_t held
    for i in range(len(ids)):
        held = packed_labels[ids[i]]
        if offers[i] >= 0 and not held & 1 and not 0 <= held < offers[i]:
            packed_labels[ids[i]] = offers[i]


cdef inline double gap_to(PartitionTree partition, int32_t node, LeafQueries* askers,
                          uint32_t asking) noexcept:
    cdef int64_t pairs = <int64_t>count_ones(asking) * partition.nodes[node].count
    if partition.sieve_beats_boxes and pairs <= PAIRS_PER_BOX:
        return 0
    return box_gap(&partition.space, askers.box, box_of(partition, node))


cdef inline void try_node(Search search, PartitionTree partition, int32_t node, LeafQueries* askers,
                          uint32_t asking) noexcept:
    if gap_to(partition, node, askers, asking) <= partition.space.limit:
        search(partition, node, askers, asking)


cdef inline void search_partition(Search search, PartitionTree partition, int32_t leaf,
                                  LeafQueries* askers) noexcept:
    # Visitors start at the root. The partition's own points search their own leaf, and then the
    # other child of each node above it: nearest first.
    cdef int32_t node = leaf, parent, other
    cdef const double* periods = partition.space.rule.periods
    if askers.partition != <void*>partition:
        try_node(search, partition, 0, askers, askers.open)
        return
    if not may_wrap(&partition.space, askers.box, box_of(partition, 0)):
        partition.space.rule.periods = NULL
    search(partition, node, askers, askers.open)
    while node and askers.open:
        parent = partition.nodes[node].parent
        other = partition.nodes[parent].right if node == parent + 1 else parent + 1
        try_node(search, partition, other, askers, askers.open)
        node = parent
    partition.space.rule.periods = periods


cdef void add_weight(PartitionTree partition, int32_t index, LeafQueries* askers,
                     uint32_t asking) noexcept:
    cdef const Node* node = partition.nodes + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef int32_t near = index + 1, far = node.right
    cdef double near_gap, far_gap
    cdef int i
    if not partition.summaries[index].weight:
        return
    if partition.weights is not None and node.leaf:
        if count_ones(partition.summaries[index].weighty) <= FEW_WEIGHTY:
            offer_weights(partition, index, askers, asking)
            return
    if node != askers.leaf and (node.leaf or partition.space.rule.dimensions > 3):
        asking &= near_node(askers.leaf, partition, index)
    if not asking:
        return
    if node.leaf:
        find_hits(<PartitionTree>askers.partition, askers.leaf, asking, partition, node, hits)
    elif box_span(&partition.space, askers.box, box_of(partition, index)) > partition.space.limit:
        near_gap, far_gap = gap_to(partition, near, askers, asking), gap_to(partition, far, askers,
                                                                            asking)
        if far_gap < near_gap:
            near, far = far, near
            near_gap, far_gap = far_gap, near_gap
        if near_gap <= partition.space.limit:
            add_weight(partition, near, askers, asking)
        if far_gap <= partition.space.limit and asking & askers.open:
            add_weight(partition, far, askers, asking & askers.open)
        return
    while asking:
        i, asking = lowest_bit(asking), asking & (asking - 1)
        if node.leaf:
            askers.values[i] -= weight_among(partition, node, hits[i])
        else:  # the whole node lies within reach
            askers.values[i] -= partition.summaries[index].weight
        askers.open &= ~(<uint32_t>(askers.values[i] <= 0) << i)


cdef void offer_weights(PartitionTree partition, int32_t index, LeafQueries* askers,
                        uint32_t asking) noexcept:
    # As `add_weight` for a leaf, the other way round: each point with a weight finds the askers.
    cdef const Node* leaf = partition.nodes + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t weighty = partition.summaries[index].weighty, found
    cdef int i, j
    find_hits(partition, leaf, weighty, <PartitionTree>askers.partition, askers.leaf, hits)
    while weighty:
        j, weighty = lowest_bit(weighty), weighty & (weighty - 1)
        found = hits[j] & asking & askers.open
        while found:
            i, found = lowest_bit(found), found & (found - 1)
            askers.values[i] -= partition.weights[leaf.start + j]
            askers.open &= ~(<uint32_t>(askers.values[i] <= 0) << i)


cdef inline int64_t weight_among(PartitionTree partition, const Node* leaf,
                                 uint32_t points) noexcept:
    cdef int64_t weight = 0
    if partition.weights is None:
        return count_ones(points)
    while points:
        weight += partition.weights[leaf.start + lowest_bit(points)]
        points &= points - 1
    return weight


def find_lacking(PartitionTree asking, PartitionTree partition, int64_t[::1] lacking,
                 const int32_t[::1] known_cores=None):
    """Note how far the weight of each asker's neighbours in `partition` is below the threshold.

    `lacking` goes by tree index, and starts as zeros. `known_cores` are local labels, as from a
    smaller eps, of points that needn't ask.
    """
    if asking is partition and partition.is_all_core:
        return
    # What a point with no neighbour lacks. With weights that can't be told.
    cdef int64_t when_alone = partition.threshold - (asking is partition)
    if partition.weights is not None:
        when_alone = -1
    cdef int32_t index, i, dense_node_end = 0
    cdef uint32_t lonely
    cdef const Node* node
    cdef LeafQueries askers
    askers.partition = <void*>asking
    for index in range(asking.node_count):
        node = asking.nodes + index
        if node.start < dense_node_end:
            continue
        if asking is partition and partition.summaries[index].weight >= partition.threshold:
            if is_tight(partition, index):  # a dense node: all of its points are core
                dense_node_end = node.start + node.count
                continue
        if not node.leaf:
            continue
        PyErr_CheckSignals()
        report_progress(node.start, asking.size)
        askers.leaf, askers.box, askers.open = node, box_of(asking, index), first_bits(node.count)
        for i in range(LEAF_SIZE):
            askers.values[i] = partition.threshold
        for i in range(node.count if known_cores is not None else 0):
            askers.open &= ~(<uint32_t>(known_cores[node.start + i] != NOT_CORE) << i)
        if askers.open:
            search_partition(add_weight, partition, index, &askers)
        lonely = 0
        while askers.open:
            i, askers.open = lowest_bit(askers.open), askers.open & (askers.open - 1)
            lacking[node.start + i] = askers.values[i]
            lonely |= <uint32_t>(askers.values[i] == when_alone) << i
        asking.summaries[index].lonely = lonely


cdef void find_lowest_label(PartitionTree partition, int32_t index, LeafQueries* askers,
                            uint32_t asking) noexcept:
    cdef const Node* node = partition.nodes + index
    cdef const Summary* summary = partition.summaries + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t left = asking, found
    cdef int i
    if summary.lowest == NOT_CORE:
        return
    while left:
        i, left = lowest_bit(left), left & (left - 1)
        asking &= ~(<uint32_t>(askers.values[i] <= summary.lowest) << i)
    if asking:
        asking &= near_node(askers.leaf, partition, index)
    if not asking:
        return
    if not node.leaf:
        try_node(find_lowest_label, partition, index + 1, askers, asking)
        try_node(find_lowest_label, partition, node.right, askers, asking)
        return
    find_hits(<PartitionTree>askers.partition, askers.leaf, asking, partition, node, hits)
    while asking:
        i, asking = lowest_bit(asking), asking & (asking - 1)
        found = hits[i] & summary.cores
        if summary.uniform:
            askers.values[i] = summary.lowest if found else askers.values[i]
            continue
        while found:
            askers.values[i] = min(askers.values[i],
                                   partition.local_labels[node.start + lowest_bit(found)])
            found &= found - 1


def label_points(PartitionTree asking, PartitionTree partition, const int64_t[::1] labels,
                 packed_label_t[::1] packed_labels):
    """Write each query's packed label at its id, from its own cluster or its neighbours' lowest.

    `labels` has one for each local label, ascending, and then the one for noise. Where all points
    were core, they needn't ascend, and a cluster that was too small has -1 or no local label.
    """
    cdef int32_t index, i
    cdef int64_t label
    cdef const Node* node
    cdef const Summary* summary
    cdef LeafQueries askers
    askers.partition = <void*>asking
    for index in range(asking.node_count):
        node, summary = asking.nodes + index, asking.summaries + index
        if not node.leaf:
            continue
        PyErr_CheckSignals()
        report_progress(node.start, asking.size)
        askers.leaf, askers.box = node, box_of(asking, index)
        askers.open = first_bits(node.count) & ~(summary.cores | summary.lonely)
        for i in range(node.count):
            askers.values[i] = asking.local_labels[node.start + i] if summary.cores else NOT_CORE
        if askers.open and not asking.is_all_core:
            search_partition(find_lowest_label, partition, index, &askers)
        for i in range(node.count):
            label = labels[min(askers.values[i], len(labels) - 1)]
            packed_labels[asking.tree.id_at[node.start + i]] = packed_label_of(
                label, summary.cores >> i & (label >= 0))


cdef void find_next_label(PartitionTree partition, int32_t index, LeafQueries* askers,
                          uint32_t asking) noexcept:
    # As `find_lowest_label`, among the local labels above each asker's floor.
    cdef const Node* node = partition.nodes + index
    cdef const Summary* summary = partition.summaries + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t left = asking if summary.uniform else 0, found
    cdef int32_t local_label = summary.lowest
    cdef int i
    if local_label == NOT_CORE:
        return
    while left:
        i, left = lowest_bit(left), left & (left - 1)
        asking &= ~(<uint32_t>(local_label == askers.values[i]
                               or local_label <= askers.floors[i]) << i)
    if asking:
        asking &= near_node(askers.leaf, partition, index)
    if not asking:
        return
    if not node.leaf:
        try_node(find_next_label, partition, index + 1, askers, asking)
        try_node(find_next_label, partition, node.right, askers, asking)
        return
    find_hits(partition, askers.leaf, asking, partition, node, hits)
    while asking:
        i, asking = lowest_bit(asking), asking & (asking - 1)
        found = hits[i] & summary.cores
        while found:
            local_label = partition.local_labels[node.start + lowest_bit(found)]
            found &= found - 1
            if local_label > askers.floors[i] and local_label != askers.values[i]:
                askers.contested |= <uint32_t>(askers.values[i] != NOT_CORE) << i
                askers.values[i] = min(askers.values[i], local_label)


def claim_points(PartitionTree partition, int32_t first_label, int32_t[::1] packed_labels):
    """As `label_points` for the partition's own points, before it is known which label is lowest.

    A local label's label is `first_label` more. Returns (n, 2): an id, and a further packed label
    on it.
    """
    cdef Buffer further = Buffer()
    cdef Py_ssize_t count = 0
    cdef int32_t index, i, label
    cdef uint32_t left
    cdef const Node* node
    cdef const Summary* summary
    cdef const uint32_t* ids
    cdef LeafQueries askers
    askers.partition = <void*>partition
    for index in range(partition.node_count):
        node, summary = partition.nodes + index, partition.summaries + index
        if not node.leaf:
            continue
        PyErr_CheckSignals()
        ids = &partition.tree.id_at[node.start]
        askers.leaf, askers.box, askers.contested = node, box_of(partition, index), 0
        askers.open = first_bits(node.count) & ~(summary.cores | summary.lonely)
        for i in range(node.count):
            askers.values[i], askers.floors[i] = partition.local_labels[node.start + i], -1
        if askers.open:
            search_partition(find_next_label, partition, index, &askers)
        for i in range(node.count):
            label = -1 if askers.values[i] == NOT_CORE else first_label + askers.values[i]
            packed_labels[ids[i]] = packed_label_of(label, summary.cores >> i & 1)
        while askers.contested:
            left = askers.open = askers.contested
            askers.contested = 0
            for i in range(node.count):
                askers.values[i], askers.floors[i] = NOT_CORE, askers.values[i]
            search_partition(find_next_label, partition, index, &askers)
            further.reserve(2 * (count + LEAF_SIZE) * sizeof(int32_t))
            while left:
                i, left = lowest_bit(left), left & (left - 1)
                (<int32_t*>further.data)[2 * count] = ids[i]
                (<int32_t*>further.data)[2 * count + 1] = packed_label_of(
                    first_label + askers.values[i], False)
                count += 1
    return further.array(np.int32, 2 * count).reshape(count, 2)


def relabelled(const int32_t[::1] packed_labels, const packed_label_t[::1] labels):
    """The packed labels with each label l replaced by `labels[l]`, in that array's type."""
    cdef packed_label_t[::1] changed = np.empty(len(packed_labels), np.asarray(labels).dtype)
    cdef Py_ssize_t i
    for i in range(len(packed_labels)):
        changed[i] = packed_labels[i] if packed_labels[i] < 0 else packed_label_of(
            labels[packed_labels[i] >> 1], packed_labels[i] & 1)
    return np.asarray(changed)
