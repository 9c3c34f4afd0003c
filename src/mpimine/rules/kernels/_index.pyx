"""Find the best suggestions for each basket, in a prefix tree of antecedents.

A suggestion is an antecedent and an item. Suggestions are numbered from the best, so comparing two
is comparing their numbers. A basket visits only the nodes whose sets it holds, and leaves a branch
as soon as its best suggestion can't enter the basket's short list.

The 64 most frequent items are *common*. A node has its common children as bits, and so has a basket
its common items, so one `and` finds those to visit. Only the rare ones need the tree's hash table.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t

from mpimine._native._buffer cimport Buffer
from mpimine._native.bits cimport bit, count_ones, lowest_bit
from mpimine.rules.kernels._tree cimport ROOT, PrefixTree

import numpy as np

from mpimine._utils.arrays import offsets_of

cdef uint32_t NONE = UINT32_MAX

cdef enum:
    COMMON = 64


cdef struct Suggestion:
    uint32_t number, item


cdef struct Branch:  # what the index knows of a node
    uint64_t common_children  # bit i for the child with item i
    uint32_t first_child  # in `children`, where a node's lie together in the order of their items
    uint32_t first_listed, stop_listed  # in `listed`, where a node's suggestions lie, best first
    uint32_t best_below  # the best suggestion at the node or below it
    bint has_rare_children


@cython.final
cdef class Suggester:
    """Suggestion i is for the item `items[i]`, and its antecedent is the node `nodes[i]`."""

    cdef PrefixTree tree
    cdef Buffer memory
    cdef Branch* branches  # by node
    cdef uint32_t[::1] children
    cdef const uint32_t[:, ::1] listed  # as Suggestions
    cdef Py_ssize_t item_count

    def __init__(self, PrefixTree tree, nodes, items, item_count):
        self.tree = tree
        self.item_count = item_count
        by_node = np.argsort(nodes, kind="stable")
        self.listed = np.column_stack([by_node, items[by_node]]).astype(np.uint32, order="C")
        self.memory = Buffer()
        self.memory.reserve(tree.size * sizeof(Branch))
        self.branches = <Branch*>self.memory.data
        self.sum_up_branches(offsets_of(np.bincount(nodes, minlength=tree.size)))
        self.list_children()

    cdef void sum_up_branches(self, const int64_t[::1] starts) noexcept:
        cdef Py_ssize_t node
        cdef Branch* parent
        for node in range(self.tree.size):
            self.branches[node] = Branch(0, 0, starts[node], starts[node + 1], NONE, False)
            if starts[node] < starts[node + 1]:
                self.branches[node].best_below = self.listed[starts[node], 0]
        for node in range(self.tree.size - 1, ROOT, -1):  # a child comes after its parent
            parent = &self.branches[self.tree.nodes[node].parent]
            parent.best_below = min(parent.best_below, self.branches[node].best_below)
            if self.tree.nodes[node].item < COMMON:
                parent.common_children |= bit(self.tree.nodes[node].item)
            else:
                parent.has_rare_children = True

    cdef int list_children(self) except -1:
        cdef Py_ssize_t node, used = 0
        cdef uint64_t bits
        self.children = np.empty(self.tree.size, np.uint32)
        for node in range(self.tree.size):
            self.branches[node].first_child = used
            bits = self.branches[node].common_children
            while bits:
                self.children[used] = self.tree.slot_of(node, lowest_bit(bits))[0]
                used += 1
                bits &= bits - 1
        return 0

    def suggest(self, const int64_t[::1] offsets, const uint32_t[::1] items, Py_ssize_t top):
        """Each basket's `top` best suggestions, one to an item, as offsets and numbers.

        The baskets' items may repeat, and those from `item_count` up are passed over.
        """
        cdef BasketWalk walk = BasketWalk(self, top)
        cdef Buffer numbers = Buffer()
        found_offsets = np.zeros(len(offsets), np.int64)
        cdef int64_t[::1] ends = found_offsets[1:]
        cdef Py_ssize_t basket, place, used = 0
        for basket in range(len(ends)):
            PyErr_CheckSignals()
            walk.start(items, offsets[basket], offsets[basket + 1])
            walk.visit(ROOT, walk.rare_count)
            numbers.reserve((used + walk.length) * sizeof(uint32_t))
            for place in range(walk.length):
                (<uint32_t*>numbers.data)[used + place] = walk.short_list[place].number
            used += walk.length
            ends[basket] = used
        return found_offsets, numbers.array(np.uint32, used)


@cython.final
cdef class BasketWalk:
    """One basket on its way through the tree, and its short list so far."""

    cdef Suggester index
    cdef int64_t basket  # its number, from 1
    cdef uint64_t common  # its common items, as bits
    cdef uint32_t[::1] rare  # its rare items, in rising order
    cdef int64_t[::1] last_basket  # by item: the latest basket that holds it
    cdef uint32_t[::1] listed_as  # by item: its suggestion on the short list, or NONE
    cdef Buffer memory
    cdef Suggestion* short_list  # best first
    cdef Py_ssize_t rare_count, length, top
    cdef uint32_t cutoff  # only suggestions before this one can enter

    def __init__(self, Suggester index, Py_ssize_t top):
        self.index = index
        self.top = top
        self.rare = np.empty(index.item_count, np.uint32)
        self.last_basket = np.zeros(index.item_count, np.int64)
        self.listed_as = np.full(index.item_count, NONE, np.uint32)
        self.memory = Buffer()
        self.memory.reserve(top * sizeof(Suggestion))
        self.short_list = <Suggestion*>self.memory.data

    cdef void start(self, const uint32_t[::1] items, int64_t first, int64_t stop) noexcept:
        cdef Py_ssize_t at, place
        cdef uint32_t item
        for place in range(self.length):
            self.listed_as[self.short_list[place].item] = NONE
        self.length = 0
        self.cutoff = NONE
        self.common = 0
        self.rare_count = 0
        self.basket += 1
        for at in range(first, stop):
            item = items[at]
            if item >= self.index.item_count or self.last_basket[item] == self.basket:
                continue
            self.last_basket[item] = self.basket
            if item < COMMON:
                self.common |= bit(item)
                continue
            place = self.rare_count
            while place and self.rare[place - 1] > item:
                self.rare[place] = self.rare[place - 1]
                place -= 1
            self.rare[place] = item
            self.rare_count += 1

    cdef void visit(self, uint32_t node, Py_ssize_t rare_count) noexcept:
        # A child's item is lower than its parent's, so only the first `rare_count` can be one.
        cdef const Branch* branch = &self.index.branches[node]
        cdef uint64_t shared = branch.common_children & self.common, before
        cdef Py_ssize_t at, place
        cdef uint32_t number, item, child
        for place in range(rare_count if branch.has_rare_children else 0):
            child = self.index.tree.slot_of(node, self.rare[place])[0]
            if child != ROOT and self.index.branches[child].best_below < self.cutoff:
                self.visit(child, place)
        while shared:
            before = branch.common_children & (bit(lowest_bit(shared)) - 1)
            child = self.index.children[branch.first_child + count_ones(before)]
            if self.index.branches[child].best_below < self.cutoff:
                self.visit(child, 0)
            shared &= shared - 1
        # Longer antecedents went first, as they tend to be the more confident.
        for at in range(branch.first_listed, branch.stop_listed):
            number = self.index.listed[at, 0]
            item = self.index.listed[at, 1]
            if number >= self.cutoff:
                break
            if (number < self.listed_as[item]) & (self.last_basket[item] != self.basket):
                self.enter(Suggestion(number, item))

    cdef void enter(self, Suggestion new) noexcept:
        # It takes the place of its item's worse suggestion, or else a new place, or else the last.
        cdef Py_ssize_t place = self.length - 1
        if self.listed_as[new.item] != NONE:
            while self.short_list[place].item != new.item:
                place -= 1
        elif self.length < self.top:
            place += 1
            self.length += 1
        else:
            self.listed_as[self.short_list[place].item] = NONE
        while place and self.short_list[place - 1].number > new.number:
            self.short_list[place] = self.short_list[place - 1]
            place -= 1
        self.short_list[place] = new
        self.listed_as[new.item] = new.number
        if self.length == self.top:
            self.cutoff = self.short_list[self.length - 1].number
