"""The depth-first search for itemsets, apart from how baskets are held. docs/miner.md explains it.

A *node* is an itemset with the baskets that hold it. An item is *live* there if it is frequent
among those baskets. A node grows only by its *candidates*, the live items below its last choice, so
each itemset is reached once. Higher live items are *excluded*: their sets are found elsewhere.

For closed and maximal sets, a lower item that all of a node's baskets hold is its *closure*, and is
taken at once. An excluded item that they all hold ends the branch. A node with no live item is
maximal.

Each form of baskets (`_lists`, `_columns`, `_masks`) visits a node in the same steps:

    dfs.begin(node, ...)
    classify_item(dfs, node, item, count)  for each item
    if dfs.arrive(node, ...):
        dfs.list_children(children, node, ...)
        while (position := dfs.next_child(children, node)) >= 0:
            visit the child
"""

cimport cython
from libc.stdlib cimport calloc, free, malloc

from mpimine._utils.errors import UserError

cdef enum:
    DEEPEST = 5000  # choices, which is well within the stack
    CHILD_COST = 200  # nanoseconds, besides reading baskets


@cython.final
cdef class DepthFirst:
    def __init__(self, TrieWriter out, target, min_count, min_length, max_length):
        self.out = out
        self.scheduler = Scheduler(out)
        self.target = {"frequent": FREQUENT, "closed": CLOSED, "maximal": MAXIMAL}[target]
        self.min_count = min_count
        self.min_length = min_length
        self.max_length = max_length
        self.allocations = <Allocation*>calloc((DEEPEST + 1) * PURPOSES, sizeof(Allocation))
        if not self.allocations:
            raise MemoryError

    def __dealloc__(self):
        cdef int64_t i
        for i in range((DEEPEST + 1) * PURPOSES if self.allocations else 0):
            free(self.allocations[i].data)
        free(self.allocations)

    cdef void* memory(self, int64_t depth, Purpose purpose, size_t size) except NULL:
        # Memory that lasts until the next node of this depth asks for some with the same purpose.
        if depth > DEEPEST:
            raise UserError(
                f"the search is {DEEPEST:,} items deep, the limit; give --max-length {DEEPEST - 1}"
            )
        cdef Allocation* allocation = &self.allocations[depth * PURPOSES + purpose]
        if size >= allocation.size:
            free(allocation.data)
            allocation.size = size + size // 2 + 64
            allocation.data = malloc(allocation.size)
            if not allocation.data:
                allocation.size = 0
                raise MemoryError(f"no memory for {size:,} bytes")
        return allocation.data

    cdef int begin(self, Node* node, const Node* parent, int64_t count, int64_t most_live,
                   size_t basket_bytes) except -1:
        # Make an empty child, with room for `most_live` items and for `basket_bytes`.
        cdef int64_t places = most_live + 1
        cdef size_t array_bytes = sizeof(uint32_t) * (4 * places + parent.length)
        node.depth = parent.depth + 1
        node.count = count
        node.live = node.candidates = node.taken_count = 0
        node.baskets = self.memory(node.depth, OWN, basket_bytes + array_bytes)
        node.items = <uint32_t*>(<char*>node.baskets + basket_bytes)
        node.counts = node.items + places
        node.taken = node.counts + places
        node.itemset = node.taken + places
        return 0

    cdef bint arrive(self, Node* node, const Node* parent, uint32_t chosen) except -1:
        # Build the itemset, and write it if it is a result. True if its children may hold more.
        node.taken[node.taken_count] = chosen
        node.taken_count += 1
        merge_itemset(node, parent)
        cdef bint is_wanted = self.min_length <= node.length <= self.max_length
        is_wanted = is_wanted and not (self.target == MAXIMAL and node.live)
        if is_wanted and not self.scheduler.is_above_tasks:
            self.out.add(node.itemset, node.length, node.count)
        return (node.candidates > 0 and node.length < self.max_length
                and node.length + node.candidates >= self.min_length)

    cdef void list_children(self, Children* children, const Node* node, int64_t together,
                            int64_t cost) noexcept:
        # Start a loop over a node's children. For maximal sets, `together` is the look-ahead:
        # how many of the first candidates are frequent as one itemset. The children before the
        # last of those candidates hold only subsets of that itemset, and are skipped.
        cdef int64_t first_long_enough = self.min_length - node.length - 1
        children.items = node.items
        children.count = node.candidates
        children.first = max(together - 1, first_long_enough, 0)
        children.position = children.first - 1
        children.depth = node.depth
        children.cost = cost + CHILD_COST
        children.first_record = self.out.size
        children.is_above_tasks = self.scheduler.is_above_tasks
        children.task = -1

    cdef int64_t next_child(self, Children* children, const Node* node) except -2:
        # The position among the candidates of the next child to visit, or -1.
        if children.is_above_tasks:
            return self.scheduler.next_toward_task(children)
        while True:
            children.position += 1
            if children.position >= children.count or self.scheduler.postpones(children):
                return -1
            if not self.writes_without_visit(children, node):
                return children.position

    cdef bint writes_without_visit(self, const Children* children, const Node* node) except -1:
        # Write the current child's frequent sets if that needs no look at the baskets.
        if self.target != FREQUENT or node.length < self.min_length:
            return False
        cdef uint32_t item = node.items[children.position], count = node.counts[children.position]
        cdef int64_t longest = node.length + children.position + 1
        if children.position == 0 or node.length + 1 == self.max_length:  # it has no children
            self.out.add_child(node.length, item, count)
        elif (count == node.count and longest <= self.max_length
              and self.out.can_copy(children.first_record)):
            self.out.add_copies(children.first_record, node.length, item, count)
        else:
            return False
        return True


cdef inline void merge_itemset(Node* node, const Node* parent) noexcept:
    # Merge the parent's itemset, which descends, with the taken items, which ascend.
    cdef int64_t i, inherited = 0, length = 0
    cdef uint32_t item
    for i in range(node.taken_count - 1, -1, -1):
        item = node.taken[i]
        while inherited < parent.length and parent.itemset[inherited] > item:
            node.itemset[length] = parent.itemset[inherited]
            length += 1
            inherited += 1
        node.itemset[length] = item
        length += 1
    for i in range(inherited, parent.length):
        node.itemset[length] = parent.itemset[i]
        length += 1
    node.length = length
