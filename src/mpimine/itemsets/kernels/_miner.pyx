"""The miner on one rank: the root of the search, which is the empty set. See `_dfs.pyx`.

The root is made once for a stream, and serves any number of calls. It holds the most frequent
items as columns, as far as those are dense enough, and lists the occurrences of the others.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from mpimine.itemsets.kernels._scheduler cimport Children
from mpimine.itemsets.kernels._baskets cimport END, Basket
from mpimine.itemsets.kernels._columns cimport Columns, ColumnSearch, column_at
from mpimine.itemsets.kernels._lists cimport (
    ListSearch, Occurrences, keep_longest_run, suits_columns
)
from mpimine.itemsets.kernels._dfs cimport FREQUENT, MAXIMAL, Node, DepthFirst
from mpimine.itemsets.kernels._writer cimport TrieWriter
from mpimine.itemsets.kernels.counting cimport words_for
from mpimine._native.bits cimport mix

import numpy as np


@cython.final
cdef class Miner:
    """Writes to `out` the itemsets of `stream` whose rarest item is one that `wanted` marks."""

    cdef DepthFirst dfs
    cdef ListSearch list_search
    cdef ColumnSearch column_search
    cdef const uint32_t[::1] stream  # only while occurrences point into it
    cdef int64_t stream_words
    cdef Node root
    cdef uint32_t[::1] items, counts  # the root's; the last place stands for END
    cdef int64_t column_items  # so many of the first items have columns
    cdef uint64_t[:, ::1] bits  # (column_items + 1, words), the last being spare
    cdef uint64_t[::1] lists  # the other wanted items' occurrences, end to end
    cdef int64_t[::1] list_starts
    cdef uint8_t[::1] has_equivalent  # whether a higher item lies in just the same baskets
    cdef int64_t together  # the first items that are frequent all at once
    cdef uint64_t[::1] run_baskets
    cdef Occurrences run

    def __init__(self, TrieWriter out, const uint32_t[::1] stream, wanted, target, min_count,
                 min_length, max_length):
        cdef int64_t item_count = len(wanted)
        self.dfs = DepthFirst(out, target, min_count, min_length, max_length)
        self.column_search = ColumnSearch(self.dfs)
        self.list_search = ListSearch(self.dfs, self.column_search, item_count)
        self.stream, self.stream_words = stream, len(stream)
        self.items = np.arange(item_count + 1, dtype=np.uint32)
        self.counts = count_in(stream, item_count)
        self.root.items = &self.items[0]
        self.root.counts = &self.counts[0]
        self.root.live = self.root.candidates = item_count
        self.root.count = self.counts[item_count]
        self.column_items = self.dense_items()
        self.bits = fill_columns(stream, self.column_items, self.root.count)
        sizes = np.asarray(self.counts) * np.append(wanted, False).astype(np.int64)
        sizes[:self.column_items] = 0
        self.list_starts = np.cumsum(sizes) - sizes
        self.lists = list_occurrences(stream, sizes)
        self.has_equivalent = np.zeros(item_count, np.uint8)
        if self.dfs.target != FREQUENT:
            self.mark_equivalent_items(sizes)
        if self.dfs.target == MAXIMAL and item_count and self.counts[0] >= min_count:
            self.find_run()
        elif self.column_items == item_count:
            self.stream = None

    def mine(self, const uint32_t[:, :] tasks, double seconds):
        """Do `tasks` in turn, for about so many seconds of CPU time, as `_scheduler.pyx` explains.

        Returns the writer's size after each task that was begun, and the tasks that the last of
        those left over, in ascending order.
        """
        self.dfs.scheduler.start(tasks, seconds)
        self.search()
        return self.dfs.scheduler.outcome()

    def trial(self, const uint32_t[:, :] task, double seconds, TrieWriter out):
        """Mine one task, of shape (1, TASK_WIDTH), into another writer, to see what it costs.

        Returns the CPU time within the task, without the walk to it, and the tasks left over.
        """
        cdef TrieWriter own = self.dfs.out
        self.dfs.out = self.dfs.scheduler.out = out
        try:
            self.dfs.scheduler.start(task, INFINITY)
            self.dfs.scheduler.trial_seconds = seconds
            self.search()
        finally:
            self.dfs.out = self.dfs.scheduler.out = own
        return self.dfs.scheduler.trial_time(), self.dfs.scheduler.outcome()[1]

    cdef int search(self) except -1:
        cdef Children children
        cdef int64_t item
        cdef int64_t cost = self.stream_words // max(self.root.live, 1)
        self.dfs.list_children(&children, &self.root, self.together, cost)
        while (item := self.dfs.next_child(&children, &self.root)) >= 0:
            if self.counts[item] >= self.dfs.min_count and not self.has_equivalent[item]:
                self.visit(item)
        return 0

    cdef int visit(self, int64_t item) except -1:
        cdef Columns columns = Columns(&self.bits[0, 0], self.bits.shape[1])
        if item + 1 == self.together:
            return self.list_search.visit(&self.root, self.run, item)
        if item >= self.column_items:
            return self.list_search.visit(&self.root, self.occurrences_of(item), item)
        return self.column_search.visit(&self.root, columns, item, column_at(columns, item),
                                        self.counts[item])

    cdef Occurrences occurrences_of(self, int64_t item) noexcept:
        return Occurrences(<Basket*>&self.lists[self.list_starts[item]], self.counts[item])

    cdef int64_t dense_items(self) except -1:
        # How many of the first items to hold as columns.
        cdef int64_t item, items = self.root.live
        cdef double baskets = self.root.count
        if self.dfs.target != FREQUENT:  # these look at higher items too, so it is all or none
            return items if suits_columns(baskets, items, len(self.stream) - baskets, 1) else 0
        if self.dfs.max_length == 1:
            return 0
        for item in range(items):
            # An item adds the cost of its own pairs, so take all to be as rare as it.
            if not suits_columns(baskets, item + 1, (item + 1.0) * self.counts[item], 1):
                return item
        return items

    cdef mark_equivalent_items(self, sizes):
        # Items that lie in the same baskets have one closure, so only the highest needs a search.
        # Without this, each item of some long, equal baskets would read them all to find that out.
        cdef int64_t[::1] listed = np.flatnonzero(sizes)
        cdef uint64_t[::1] hashes = np.zeros(len(listed), np.uint64)
        cdef Occurrences own, other
        cdef int64_t i, at
        for i in range(len(listed)):
            own = self.occurrences_of(listed[i])
            for at in range(own.count):
                hashes[i] += mix(0, <uint64_t>own.baskets[at])
        listed = np.asarray(listed)[np.argsort(hashes, kind="stable")]
        for i in range(len(listed) - 1):
            own = self.occurrences_of(listed[i])
            other = self.occurrences_of(listed[i + 1])
            if listed[i] < listed[i + 1] and own.count == other.count:
                self.has_equivalent[listed[i]] = (
                    memcmp(own.baskets, other.baskets, own.count * sizeof(Basket)) == 0
                )

    cdef find_run(self):
        sizes = np.zeros(len(self.counts), np.int64)
        sizes[0] = self.counts[0]
        self.run_baskets = list_occurrences(self.stream, sizes)
        self.run = Occurrences(<Basket*>&self.run_baskets[0], self.counts[0])
        self.together = keep_longest_run(&self.root, self.dfs.min_count, &self.run)


cdef count_in(const uint32_t[::1] stream, uint32_t item_count):
    # How often each item occurs, and then END.
    cdef uint32_t[::1] counts = np.zeros(item_count + 1, np.uint32)
    cdef Py_ssize_t at
    for at in range(len(stream)):
        counts[min(stream[at], item_count)] += 1
    return counts


cdef fill_columns(const uint32_t[::1] stream, uint32_t items, int64_t baskets):
    # The columns of the first `items`. To need no branch, the others share a spare one.
    cdef int64_t words = max(words_for(baskets), 1) if items else 1
    cdef uint64_t[:, ::1] bits = np.zeros((items + 1, words), np.uint64)
    cdef uint64_t basket = 0
    cdef Py_ssize_t at
    for at in range(len(stream) if items else 0):
        bits[min(stream[at], items), basket // 64] |= 1ULL << basket % 64
        basket += stream[at] == END
    return bits


cdef list_occurrences(const uint32_t[::1] stream, sizes):
    # The occurrences of each item that has a size, item by item, as addresses in the stream.
    # To need no branch, the other items write to a spare place at the end.
    spare = sizes.sum()
    cdef int64_t[::1] next_place = np.where(sizes, np.cumsum(sizes) - sizes, spare)
    cdef int64_t[::1] is_listed = np.minimum(sizes, 1)
    cdef uint64_t[::1] occurrences = np.empty(spare + 1, np.uint64)
    cdef Py_ssize_t at, item, start = 0, end_item = len(sizes) - 1
    for at in range(len(stream) if spare else 0):
        item = min(stream[at], end_item)
        occurrences[next_place[item]] = <uint64_t>&stream[start]
        next_place[item] += is_listed[item]
        start += (at + 1 - start) & -<Py_ssize_t>(item == end_item)
    return occurrences
