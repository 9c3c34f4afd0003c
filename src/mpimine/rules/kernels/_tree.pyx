"""A prefix tree of sets, with a hash table from a node and an item to the child.

A node is its parent and its last item, and nodes are numbered as they are made. Sets come as
`offsets` and `items` (see `_sets.pyx`). Neighbouring sets mostly start alike, so each walk goes on
from where it parts with the one before.
"""

cimport cython
from libc.stdint cimport int64_t

from mpimine._native.bits cimport count_ones, lowest_bit

import numpy as np


@cython.final
cdef class PrefixTree:
    """Has room for `capacity` nodes beside the root."""

    def __init__(self, uint64_t capacity):
        cdef uint32_t[:, ::1] nodes = np.zeros((capacity + 1, 2), np.uint32)
        cdef uint32_t[::1] slots = np.zeros(2 * capacity + 1, np.uint32)
        self.arrays = nodes, slots  # which keeps them alive
        self.nodes = <Node*>&nodes[0, 0]
        self.slots = &slots[0]
        self.slot_count = len(slots)
        self.capacity = capacity
        self.size = 1

    def walk(self, const int64_t[::1] offsets, const uint32_t[::1] items, bint add):
        """Each set's node, which with `add` is made while there is room. ROOT for a missing set."""
        found = np.empty(len(offsets) - 1, np.uint32)
        cdef uint32_t[::1] out = found
        cdef uint32_t path[LONGEST + 1]  # the last walk's nodes, by depth
        cdef uint32_t* slot
        cdef Py_ssize_t i, start, length, depth, known = 0
        path[0] = ROOT
        for i in range(len(out)):
            start = offsets[i]
            length = offsets[i + 1] - start
            depth = 0
            while depth < min(known, length) and (
                    self.nodes[path[depth + 1]].item == items[start + depth]):
                depth += 1
            while depth < min(length, LONGEST):
                slot = self.slot_of(path[depth], items[start + depth])
                if slot[0] == ROOT:
                    if not add or self.size > self.capacity:
                        break
                    self.nodes[self.size] = Node(path[depth], items[start + depth])
                    slot[0] = self.size
                    self.size += 1
                depth += 1
                path[depth] = slot[0]
            known = depth
            out[i] = path[depth] if depth == length else ROOT
        return found

    def walk_subsets(self, const int64_t[::1] offsets, const uint32_t[::1] items,
                     const uint32_t[::1] sets, const uint32_t[::1] subsets):
        """The node of subset i of the set `sets[i]`, without spelling it out. ROOT if missing."""
        found = np.zeros(len(sets), np.uint32)
        cdef uint32_t[::1] out = found
        cdef uint32_t path[LONGEST + 1]
        cdef uint32_t differs, shared, rest, node
        cdef const uint32_t* members
        cdef Py_ssize_t i, depth
        path[0] = ROOT
        for i in range(len(sets)):
            members = &items[offsets[sets[i]]]
            shared = 0
            if i and sets[i] == sets[i - 1]:
                differs = subsets[i] ^ subsets[i - 1]
                shared = subsets[i] & ~differs & (differs - 1)  # the bits below the first change
            depth = count_ones(shared)
            node = path[depth]
            rest = subsets[i] ^ shared
            while rest:
                node = self.slot_of(node, members[lowest_bit(rest)])[0]
                if node == ROOT:
                    return found
                depth += 1
                path[depth] = node
                rest &= rest - 1
            out[i] = node
        return found

    def spell(self, const uint32_t[::1] nodes, const int64_t[::1] offsets):
        """The items of the nodes' sets, whose lengths `offsets` gives."""
        spelled = np.empty(offsets[len(nodes)], np.uint32)
        cdef uint32_t[::1] items = spelled
        cdef Py_ssize_t i, at
        cdef uint32_t node
        for i in range(len(nodes)):
            node = nodes[i]
            for at in range(offsets[i + 1] - 1, offsets[i] - 1, -1):
                items[at] = self.nodes[node].item
                node = self.nodes[node].parent
        return spelled
