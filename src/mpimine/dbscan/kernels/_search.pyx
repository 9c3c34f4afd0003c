"""Searches of a part: for the weight of a point's neighbours, their lowest mark, or all marks.

The askers are the part's own points or visitors, and ask a leaf at a time. No neighbour is stored,
and an asker drops out as soon as its answer is known.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from mpimine.dbscan.kernels._part cimport NO_MARK, Part, Summary
from mpimine._native._buffer cimport Buffer
from mpimine._native.bits cimport count_ones, lowest_bit
from mpimine._neighbors.kernels._radius cimport box_of, find_hits, is_tight, near_node
from mpimine._neighbors.kernels._tree cimport LEAF_SIZE, Node
from mpimine._neighbors.kernels.distance cimport box_gap, box_span, first_bits

import numpy as np

cdef enum:
    PAIRS_PER_BOX = 512  # that the sieve gets through in the time that a long box takes


cdef struct Askers:
    void* part
    const Node* leaf
    const double* box
    uint32_t open  # those that still lack their answer
    int64_t values[LEAF_SIZE]  # the weight still lacking, or the lowest mark so far
    int64_t floors[LEAF_SIZE]  # in a search for all marks: the highest that is listed already
    uint32_t contested  # those that have met several marks above their floors

ctypedef void (*Search)(Part, int32_t, Askers*, uint32_t) noexcept

# A *verdict* is a point's label and whether it is core, in one number that is cheap to send.
ctypedef fused verdict_t:
    int32_t
    int64_t

NOISE_VERDICT = verdict_of(-1, False)


cdef inline int64_t verdict_of(int64_t label, bint is_core) noexcept:
    return 2 * label + is_core


def labels_in(verdicts):
    """As int64."""
    return np.right_shift(verdicts, 1, dtype=np.int64)


def cores_in(const verdict_t[::1] verdicts):
    """Which points are core."""
    cdef uint8_t[::1] is_core = np.empty(len(verdicts), np.uint8)
    cdef Py_ssize_t i
    for i in range(len(verdicts)):
        is_core[i] = verdicts[i] & 1
    return np.asarray(is_core).view(bool)


def lower_verdicts(verdict_t[::1] verdicts, const uint32_t[::1] ids, const verdict_t[::1] offers):
    """Let each of these points that isn't core take the label offered, if that is its lowest."""
    cdef Py_ssize_t i
    cdef verdict_t held
    for i in range(len(ids)):
        held = verdicts[ids[i]]
        if offers[i] >= 0 and not held & 1 and not 0 <= held < offers[i]:
            verdicts[ids[i]] = offers[i]


cdef inline double gap_to(Part part, int32_t node, Askers* askers, uint32_t asking) noexcept:
    cdef int64_t pairs = <int64_t>count_ones(asking) * part.nodes[node].count
    if part.sieve_beats_boxes and pairs <= PAIRS_PER_BOX:
        return 0
    return box_gap(&part.space, askers.box, box_of(part, node))


cdef inline void try_node(Search search, Part part, int32_t node, Askers* askers,
                          uint32_t asking) noexcept:
    if gap_to(part, node, askers, asking) <= part.space.limit:
        search(part, node, askers, asking)


cdef inline void search_part(Search search, Part part, int32_t leaf, Askers* askers) noexcept:
    # Visitors start at the root. The part's own points search their own leaf, and then the other
    # child of each node above it: nearest first.
    cdef int32_t node = leaf, parent, other
    if askers.part != <void*>part:
        try_node(search, part, 0, askers, askers.open)
        return
    search(part, node, askers, askers.open)
    while node and askers.open:
        parent = part.nodes[node].parent
        other = part.nodes[parent].right if node == parent + 1 else parent + 1
        try_node(search, part, other, askers, askers.open)
        node = parent


cdef void add_weight(Part part, int32_t index, Askers* askers, uint32_t asking) noexcept:
    cdef const Node* node = part.nodes + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef int32_t near = index + 1, far = node.right
    cdef double near_gap, far_gap
    cdef int i
    if node != askers.leaf and (node.leaf or part.space.rule.dimensions > 3):
        asking &= near_node(askers.leaf, part, index)
    if not asking:
        return
    if node.leaf:
        find_hits(<Part>askers.part, askers.leaf, asking, part, node, hits)
    elif box_span(&part.space, askers.box, box_of(part, index)) > part.space.limit:
        near_gap, far_gap = gap_to(part, near, askers, asking), gap_to(part, far, askers, asking)
        if far_gap < near_gap:
            near, far = far, near
            near_gap, far_gap = far_gap, near_gap
        if near_gap <= part.space.limit:
            add_weight(part, near, askers, asking)
        if far_gap <= part.space.limit and asking & askers.open:
            add_weight(part, far, askers, asking & askers.open)
        return
    while asking:
        i, asking = lowest_bit(asking), asking & (asking - 1)
        if node.leaf:
            askers.values[i] -= weight_among(part, node, hits[i])
        else:  # the whole node lies within reach
            askers.values[i] -= part.summaries[index].weight
        askers.open &= ~(<uint32_t>(askers.values[i] <= 0) << i)


cdef inline int64_t weight_among(Part part, const Node* leaf, uint32_t points) noexcept:
    cdef int64_t weight = 0
    if part.weights is None:
        return count_ones(points)
    while points:
        weight += part.weights[leaf.start + lowest_bit(points)]
        points &= points - 1
    return weight


def find_lacking(Part asking, Part part, int64_t[::1] lacking, const int32_t[::1] known_cores=None):
    """Note how far the weight of each asker's neighbours in `part` is below the threshold.

    `lacking` goes by position, and starts as zeros. `known_cores` are marks, as from a smaller eps,
    of points that needn't ask.
    """
    cdef int64_t when_alone = part.threshold - (asking is part) if part.weights is None else -1
    cdef int32_t index, i, knot_end = 0
    cdef uint32_t lonely
    cdef const Node* node
    cdef Askers askers
    askers.part = <void*>asking
    for index in range(asking.node_count):
        node = asking.nodes + index
        if node.start < knot_end:
            continue
        if asking is part and part.summaries[index].weight >= part.threshold:
            if is_tight(part, index):  # a knot: all of its points are core
                knot_end = node.start + node.count
                continue
        if not node.leaf:
            continue
        PyErr_CheckSignals()
        askers.leaf, askers.box, askers.open = node, box_of(asking, index), first_bits(node.count)
        for i in range(LEAF_SIZE):
            askers.values[i] = part.threshold
        for i in range(node.count if known_cores is not None else 0):
            askers.open &= ~(<uint32_t>(known_cores[node.start + i] != NO_MARK) << i)
        if askers.open:
            search_part(add_weight, part, index, &askers)
        lonely = 0
        while askers.open:
            i, askers.open = lowest_bit(askers.open), askers.open & (askers.open - 1)
            lacking[node.start + i] = askers.values[i]
            lonely |= <uint32_t>(askers.values[i] == when_alone) << i
        asking.summaries[index].lonely = lonely


cdef void lower_mark(Part part, int32_t index, Askers* askers, uint32_t asking) noexcept:
    cdef const Node* node = part.nodes + index
    cdef const Summary* summary = part.summaries + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t left = asking, found
    cdef int i
    if summary.lowest == NO_MARK:
        return
    while left:
        i, left = lowest_bit(left), left & (left - 1)
        asking &= ~(<uint32_t>(askers.values[i] <= summary.lowest) << i)
    if asking:
        asking &= near_node(askers.leaf, part, index)
    if not asking:
        return
    if not node.leaf:
        try_node(lower_mark, part, index + 1, askers, asking)
        try_node(lower_mark, part, node.right, askers, asking)
        return
    find_hits(<Part>askers.part, askers.leaf, asking, part, node, hits)
    while asking:
        i, asking = lowest_bit(asking), asking & (asking - 1)
        found = hits[i] & summary.marked
        if summary.uniform:
            askers.values[i] = summary.lowest if found else askers.values[i]
            continue
        while found:
            askers.values[i] = min(askers.values[i], part.marks[node.start + lowest_bit(found)])
            found &= found - 1


def label_points(Part asking, Part part, const int64_t[::1] labels, verdict_t[::1] verdicts):
    """Write each asker's verdict at its id, by its own mark or its neighbours' lowest in `part`.

    `labels` has one for each mark, ascending, and then the one for noise.
    """
    cdef int32_t index, i
    cdef int64_t label
    cdef const Node* node
    cdef const Summary* summary
    cdef Askers askers
    askers.part = <void*>asking
    for index in range(asking.node_count):
        node, summary = asking.nodes + index, asking.summaries + index
        if not node.leaf:
            continue
        PyErr_CheckSignals()
        askers.leaf, askers.box = node, box_of(asking, index)
        askers.open = first_bits(node.count) & ~(summary.marked | summary.lonely)
        for i in range(node.count):
            askers.values[i] = asking.marks[node.start + i] if summary.marked else NO_MARK
        if askers.open:
            search_part(lower_mark, part, index, &askers)
        for i in range(node.count):
            label = labels[min(askers.values[i], len(labels) - 1)]
            verdicts[asking.tree.id_at[node.start + i]] = verdict_of(label, summary.marked >> i & 1)


cdef void next_mark(Part part, int32_t index, Askers* askers, uint32_t asking) noexcept:
    # As `lower_mark`, among the marks above each asker's floor.
    cdef const Node* node = part.nodes + index
    cdef const Summary* summary = part.summaries + index
    cdef uint32_t hits[LEAF_SIZE]
    cdef uint32_t left = asking if summary.uniform else 0, found
    cdef int32_t mark = summary.lowest
    cdef int i
    if mark == NO_MARK:
        return
    while left:
        i, left = lowest_bit(left), left & (left - 1)
        asking &= ~(<uint32_t>(mark == askers.values[i] or mark <= askers.floors[i]) << i)
    if asking:
        asking &= near_node(askers.leaf, part, index)
    if not asking:
        return
    if not node.leaf:
        try_node(next_mark, part, index + 1, askers, asking)
        try_node(next_mark, part, node.right, askers, asking)
        return
    find_hits(part, askers.leaf, asking, part, node, hits)
    while asking:
        i, asking = lowest_bit(asking), asking & (asking - 1)
        found = hits[i] & summary.marked
        while found:
            mark, found = part.marks[node.start + lowest_bit(found)], found & (found - 1)
            if mark > askers.floors[i] and mark != askers.values[i]:
                askers.contested |= <uint32_t>(askers.values[i] != NO_MARK) << i
                askers.values[i] = min(askers.values[i], mark)


def claim_points(Part part, int32_t first_label, int32_t[::1] verdicts):
    """As `label_points` for the part's own points, where it isn't known yet which label is lowest.

    A mark's label is `first_label` more. Returns (n, 2): an id, and a further verdict on it.
    """
    cdef Buffer further = Buffer()
    cdef Py_ssize_t count = 0
    cdef int32_t index, i, label
    cdef uint32_t left
    cdef const Node* node
    cdef const Summary* summary
    cdef const uint32_t* ids
    cdef Askers askers
    askers.part = <void*>part
    for index in range(part.node_count):
        node, summary = part.nodes + index, part.summaries + index
        if not node.leaf:
            continue
        PyErr_CheckSignals()
        ids = &part.tree.id_at[node.start]
        askers.leaf, askers.box, askers.contested = node, box_of(part, index), 0
        askers.open = first_bits(node.count) & ~(summary.marked | summary.lonely)
        for i in range(node.count):
            askers.values[i], askers.floors[i] = part.marks[node.start + i], -1
        if askers.open:
            search_part(next_mark, part, index, &askers)
        for i in range(node.count):
            label = -1 if askers.values[i] == NO_MARK else first_label + askers.values[i]
            verdicts[ids[i]] = verdict_of(label, summary.marked >> i & 1)
        while askers.contested:
            left = askers.open = askers.contested
            askers.contested = 0
            for i in range(node.count):
                askers.values[i], askers.floors[i] = NO_MARK, askers.values[i]
            search_part(next_mark, part, index, &askers)
            further.reserve(2 * (count + LEAF_SIZE) * sizeof(int32_t))
            while left:
                i, left = lowest_bit(left), left & (left - 1)
                (<int32_t*>further.data)[2 * count] = ids[i]
                (<int32_t*>further.data)[2 * count + 1] = verdict_of(
                    first_label + askers.values[i], False)
                count += 1
    return further.array(np.int32, 2 * count).reshape(count, 2)


def relabelled(const int32_t[::1] verdicts, const verdict_t[::1] labels):
    """The verdicts with each label l replaced by `labels[l]`, in that array's type."""
    cdef verdict_t[::1] changed = np.empty(len(verdicts), np.asarray(labels).dtype)
    cdef Py_ssize_t i
    for i in range(len(verdicts)):
        changed[i] = verdicts[i] if verdicts[i] < 0 else verdict_of(
            labels[verdicts[i] >> 1], verdicts[i] & 1)
    return np.asarray(changed)
