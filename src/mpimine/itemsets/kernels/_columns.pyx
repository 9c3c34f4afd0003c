"""The search on *columns*, for dense data and for few baskets. See `_dfs.pyx`.

Each live item has a column, with a bit for each basket, as in Eclat. A child's columns are its
parent's, each intersected with that of the chosen item. Once most bits stand for baskets that the
node no longer has, they are squeezed out.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from mpimine.itemsets.kernels._scheduler cimport Children
from mpimine.itemsets.kernels._masks cimport MOST_CANDIDATES, MOST_LIVE
from mpimine.itemsets.kernels._dfs cimport FREQUENT, HELPER, MAXIMAL, classify_item
from mpimine.itemsets.kernels.counting cimport (
    count_shared, intersect, intersect_and_count, lacks_at_most, squeeze, words_for
)

cdef enum:
    SQUEEZE_FROM = 12  # candidates; fewer don't read the columns often enough to repay it
    MASK_WORDS = 8  # columns no longer than this are as quick as merged rows
    MASK_DEPTH = 8  # a shallower search doesn't repay making the rows


@cython.final
cdef class ColumnSearch:
    def __init__(self, DepthFirst dfs):
        self.dfs = dfs
        self.masks = MaskSearch(dfs)

    cdef int extend(self, const Node* node, Columns columns) except -1:
        # Search a node's children.
        if self.suits_masks(node, columns):
            return self.masks.take_over(node, columns.bits, columns.words)
        cdef int64_t position, together = 0, run_count = 0
        cdef uint64_t* run = NULL  # the baskets that hold the first `together` candidates
        if self.dfs.target == MAXIMAL:
            run = <uint64_t*>self.dfs.memory(node.depth, HELPER, 8 * columns.words)
            together = longest_run(node, columns, self.dfs.min_count, run)
            run_count = count_shared(run, run, columns.words)
        cdef Children children
        self.dfs.list_children(&children, node, together, node.live * columns.words)
        while (position := self.dfs.next_child(&children, node)) >= 0:
            if position + 1 == together:
                self.visit(node, columns, position, run, run_count)
            else:
                self.visit(node, columns, position, column_at(columns, position),
                           node.counts[position])
        return 0

    cdef int visit(self, const Node* parent, Columns above, int64_t position,
                   const uint64_t* baskets, int64_t count) except -1:
        # The child that adds the candidate at `position`, and has these `count` `baskets`.
        cdef DepthFirst dfs = self.dfs
        cdef int64_t words = above.words, lower = position, most_live = position, other
        if dfs.target != FREQUENT:
            most_live = parent.live
            if any_excluded_holds(parent, above, position, baskets, count, count):
                return 0
        elif parent.length + 1 == dfs.max_length:
            most_live = lower = 0
        cdef Node node
        dfs.begin(&node, parent, count, most_live, (most_live + 1) * words * sizeof(uint64_t))
        cdef Columns columns = Columns(<uint64_t*>node.baskets, words)
        narrow(dfs, &node, parent, above, baskets, 0, lower)
        node.candidates = node.live
        if dfs.target == MAXIMAL and self.is_subsumed(&node, parent, above, position, baskets):
            return 0
        if dfs.target != FREQUENT and node.candidates:
            narrow(dfs, &node, parent, above, baskets, position + 1, parent.live)
        if not dfs.arrive(&node, parent, parent.items[position]):
            return 0
        if node.candidates >= SQUEEZE_FROM and 2 * words_for(count) <= words:
            columns.words = words_for(count)
            for other in range(node.live):
                squeeze(columns.bits + other * words, baskets, column_at(columns, other), words)
        return self.extend(&node, columns)

    cdef bint is_subsumed(self, const Node* node, const Node* parent, Columns above,
                          int64_t position, const uint64_t* baskets) except -1:
        # Whether the node is frequent with all of its candidates and an excluded item besides.
        cdef int64_t count = node.count, min_count = self.dfs.min_count
        cdef Columns columns = Columns(<uint64_t*>node.baskets, above.words)
        cdef uint64_t* run
        if node.candidates:
            run = <uint64_t*>self.dfs.memory(node.depth, HELPER, 8 * columns.words)
            if longest_run(node, columns, min_count, run) < node.candidates:
                return False
            baskets = run
            count = count_shared(run, run, columns.words)
        return any_excluded_holds(parent, above, position, baskets, count, min_count)

    cdef bint suits_masks(self, const Node* node, Columns columns) noexcept:
        if not MASK_DEPTH <= node.candidates <= MOST_CANDIDATES:
            return False
        if node.live > MOST_LIVE or columns.words <= MASK_WORDS:
            return False
        cdef double expected = node.count  # baskets with the first candidates, if independent
        cdef int64_t position
        for position in range(MASK_DEPTH):
            expected *= <double>node.counts[position] / node.count
        return expected >= self.dfs.min_count


cdef inline void narrow(DepthFirst dfs, Node* node, const Node* parent, Columns above,
                        const uint64_t* baskets, int64_t start, int64_t stop) noexcept:
    # Classify the parent's items from `start` to `stop`, each with its column among `baskets`.
    if above.words == 1:  # as constants, short lengths unroll
        narrow_all(dfs, node, parent, Columns(above.bits, 1), baskets, start, stop)
    elif above.words == 2:
        narrow_all(dfs, node, parent, Columns(above.bits, 2), baskets, start, stop)
    elif above.words == 3:
        narrow_all(dfs, node, parent, Columns(above.bits, 3), baskets, start, stop)
    elif above.words == 4:
        narrow_all(dfs, node, parent, Columns(above.bits, 4), baskets, start, stop)
    else:
        narrow_all(dfs, node, parent, above, baskets, start, stop)


cdef inline void narrow_all(DepthFirst dfs, Node* node, const Node* parent, Columns above,
                            const uint64_t* baskets, int64_t start, int64_t stop) noexcept:
    cdef Node own = node[0]  # a copy stays in registers
    cdef const uint32_t* items = parent.items
    cdef int64_t position, count
    cdef uint64_t* column
    for position in range(start, stop):
        column = <uint64_t*>own.baskets + own.live * above.words
        count = intersect_and_count(baskets, column_at(above, position), column, above.words)
        classify_item(dfs, &own, items[position], count)
    node.live = own.live
    node.taken_count = own.taken_count


cdef bint any_excluded_holds(const Node* parent, Columns above, int64_t position,
                             const uint64_t* baskets, int64_t count, int64_t least) noexcept:
    # Whether an item after `position` lies in `least` of the `count` `baskets`.
    cdef int64_t other
    for other in range(position + 1, parent.live):
        if parent.counts[other] < least:
            continue
        if lacks_at_most(column_at(above, other), baskets, count - least, above.words):
            return True
    return False


cdef int64_t longest_run(const Node* node, Columns columns, int64_t min_count,
                         uint64_t* baskets) noexcept:
    # How many of the first candidates are frequent together. Fills `baskets` with theirs.
    cdef int64_t together
    cdef const uint64_t* column
    memcpy(baskets, columns.bits, columns.words * sizeof(uint64_t))
    for together in range(1, node.candidates):
        column = column_at(columns, together)
        if <int64_t>count_shared(baskets, column, columns.words) < min_count:
            return together
        intersect(baskets, column, baskets, columns.words)
    return node.candidates
