"""Boruvka's algorithm: in each round, every component picks its lowest outgoing edge.

Equal edges need no order. Picked edges can close a cycle only if all on it are equal, and the one
that would close it is dropped. The largest component picks none, since its search costs the most.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, int64_t, uint8_t

from mpimine.hdbscan.kernels._outgoing cimport OutgoingSearch
from mpimine._neighbors.kernels._walk cimport PACKET
from mpimine.hdbscan.kernels.edges cimport Edge
from mpimine._native._buffer cimport Buffer
from mpimine._native._status cimport report_progress
from mpimine._neighbors.kernels.forest cimport find

import numpy as np

from mpimine.hdbscan.algorithm.spanning import EDGE


def span_tree(OutgoingSearch search, double[::1] remote_bounds):
    """The minimum spanning tree of one rank's points: its `EDGE`s, and a mask of the *sure* ones.

    `remote_bounds` has a lower bound on each point's edges to other ranks, and is overwritten.
    A picked edge that is no higher than all such bounds of its component is sure: it is also an
    edge of the spanning tree of all ranks' points.
    """
    cdef Py_ssize_t count = search.tree.size, taken = 0, known = 0, component
    edges, sure = np.empty(max(count - 1, 0), EDGE), np.empty(max(count - 1, 0), bool)
    cdef Edge[::1] out = edges
    cdef uint8_t[::1] is_sure = sure.view(np.uint8)
    # By component. A pick is a place among the candidates: the edges known to leave a component.
    cdef int64_t[::1] picks = np.empty(count, np.int64)
    cdef int32_t[::1] parents = np.arange(count, dtype=np.int32), sizes = np.ones(count, np.int32)
    cdef Buffer candidates = Buffer()
    cdef int32_t largest = 0, a, b
    cdef Edge edge
    candidates.reserve((count + PACKET) * sizeof(Edge))
    search.start(parents, np.array(search.cores))
    search.lowest = np.empty(count)
    while count > 1:
        known = review(search, <Edge*>candidates.data, known, &picks[0], count)
        search.lowest[largest] = 0
        known = seek(search, candidates, known, &picks[0], count)
        for component in range(count):
            if component == largest:
                continue
            edge = (<Edge*>candidates.data)[picks[component]]
            a = find(&parents[0], search.labels[edge.first])
            b = find(&parents[0], search.labels[edge.second])
            if a != b:
                parents[max(a, b)] = min(a, b)
                out[taken], is_sure[taken] = edge, edge.height <= remote_bounds[component]
                taken += 1
        count = contract(&parents[0], &sizes[0], &remote_bounds[0], count, &largest)
        search.rename(&parents[0])
        for component in range(count):
            parents[component] = component
    search.lowest = None
    return edges, sure


cdef Py_ssize_t review(OutgoingSearch search, Edge* candidates, Py_ssize_t known, int64_t* picks,
                       Py_ssize_t components) noexcept:
    # Drop the candidates that now lie within a component, and pick among the others.
    cdef const int32_t* labels = &search.labels[0]
    cdef double* lowest = &search.lowest[0]
    cdef Py_ssize_t i, kept = 0
    cdef Edge edge
    for i in range(components):
        lowest[i] = INFINITY
    for i in range(known):
        candidates[kept] = edge = candidates[i]
        kept += labels[edge.first] != labels[edge.second]
    for i in range(kept):
        offer(lowest, picks, labels[candidates[i].first], candidates[i].height, i)
        offer(lowest, picks, labels[candidates[i].second], candidates[i].height, i)
    return kept


cdef inline void offer(double* lowest, int64_t* picks, int32_t component, double height,
                       int64_t candidate) noexcept:
    cdef int64_t if_lower = -<int64_t>(height <= lowest[component])  # a branch would mispredict
    picks[component] ^= (picks[component] ^ candidate) & if_lower
    lowest[component] = min(lowest[component], height)


cdef Py_ssize_t seek(OutgoingSearch search, Buffer candidates, Py_ssize_t known,
                     int64_t* picks, Py_ssize_t components) except -1:
    # Search from every point that may beat its component's pick. Returns the candidates' number.
    cdef int32_t leaf
    cdef double height
    cdef Py_ssize_t number, i
    # Progress is counted in halvings of the components. A round makes at least one.
    cdef double halvings = log2(search.tree.size), done = halvings - log2(components)
    for number in range(len(search.leaves)):
        leaf = search.leaves[number]
        if not search.load_asking(leaf):
            continue
        PyErr_CheckSignals()
        report_progress(done + <double>number / len(search.leaves), halvings)
        if not search.is_box_ruled_out():
            search.from_leaf(leaf)
        search.raise_lower_bounds(leaf)
        candidates.reserve((known + PACKET) * sizeof(Edge))
        for i in range(search.count):
            height = search.packet.found[i]
            if height < INFINITY:
                (<Edge*>candidates.data)[known] = Edge(search.tree_indices[i],
                                                       search.packet.partners[i], height)
                offer(&search.lowest[0], picks, search.packet.labels[i], height, known)
                known += 1
    return known


cdef Py_ssize_t contract(int32_t* parents, int32_t* sizes, double* remote_bounds, Py_ssize_t count,
                         int32_t* largest) noexcept:
    # Number the sets of a forest, and turn each parent into its set's number. The sizes and exits
    # become the sets'. Returns how many there are.
    cdef int32_t sets = 0, old, new, size
    cdef double least
    largest[0] = 0
    for old in range(count):
        size, least = sizes[old], remote_bounds[old]
        sizes[old], remote_bounds[old] = 0, INFINITY
        new = sets if parents[old] == old else parents[parents[old]]
        sets += parents[old] == old
        parents[old] = new
        sizes[new] += size
        remote_bounds[new] = min(remote_bounds[new], least)
    for new in range(sets):
        if sizes[new] > sizes[largest[0]]:
            largest[0] = new
    return sets


def number_sets(int32_t[::1] parents):
    """Turn each parent in a forest into its set's number, in place. Returns how many there are."""
    cdef int32_t sets = 0, element
    cdef bint is_root
    for element in range(len(parents)):
        is_root = parents[element] == element
        parents[element] = sets if is_root else parents[parents[element]]
        sets += is_root
    return sets


def unite_ends(int32_t[::1] parents, const Edge[::1] edges, uint8_t[::1] is_taken):
    """Unite the ends of the edges that are taken. One that would close a cycle no longer is."""
    cdef Py_ssize_t i
    cdef int32_t a, b
    for i in range(len(edges)):
        if is_taken[i]:
            a, b = find(&parents[0], edges[i].first), find(&parents[0], edges[i].second)
            parents[max(a, b)] = min(a, b)
            is_taken[i] = a != b
