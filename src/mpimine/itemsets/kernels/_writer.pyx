"""Write itemsets as the records of a trie, in the order that they come. See `_trie.pyx`."""

cimport cython
from libc.stdint cimport INT64_MAX

import numpy as np

# glibc maps a block of over 32 MiB by itself, and lets it grow in place. A smaller one may lie in
# the heap, where growing copies it and leaves a resident hole. Pages never written cost nothing.
cdef enum:
    FEW_RECORDS = 300_000
    MAPPED_RECORDS = 3_000_000


class WriterFull(Exception):
    """There are more itemsets than the writer's limit."""


@cython.final
cdef class TrieWriter:
    """Holds about `most_held` records, and then hands them to `overflow` and starts again."""

    def __init__(self, item_count, limit, most_held=INT64_MAX, overflow=None):
        self.stored = Buffer()
        self.last = np.empty(item_count + 1, np.uint32)
        self.limit = limit
        self.most_held = most_held
        self.overflow = overflow

    def records(self):
        """The unflushed records, of shape (records, 3). Add nothing while they are in use."""
        return self.stored.array(np.uint32, 3 * (self.size - self.flushed)).reshape(-1, 3)

    def flush(self):
        """Hand the records to `overflow`."""
        self.overflow(self.records())
        self.flushed = self.size

    def extend(self, const uint32_t[:, ::1] records):
        """Add the records of a trie."""
        cdef Py_ssize_t row
        for row in range(len(records)):
            self.reserve(1, records[row, 2] != 0)[0] = (<const Record*>&records[row, 0])[0]
        self.last_length = 0

    cdef Record* reserve(self, int64_t records, int64_t itemsets) except NULL:
        self.itemsets += itemsets
        if self.itemsets > self.limit:
            raise WriterFull
        if self.size - self.flushed + records > self.most_held:
            self.flush()
        cdef int64_t held = self.size - self.flushed
        if (held + records) * sizeof(Record) > self.stored.capacity:
            if held + records > FEW_RECORDS:
                self.stored.reserve(min(MAPPED_RECORDS, self.most_held) * sizeof(Record))
            self.stored.reserve((held + records) * sizeof(Record))
        self.size += records
        return <Record*>self.stored.data + held

    cdef int add(self, const uint32_t* items, int64_t length, uint32_t count) except -1:
        # Any itemset, rarest item first. It takes a record for each item that the last one lacks.
        cdef uint32_t* last = &self.last[0]
        cdef int64_t i, shared = 0, most_shared = min(self.last_length, length - 1)
        while shared < most_shared and last[shared] == items[shared]:
            shared += 1
        cdef Record* out = self.reserve(length - shared, 1)
        for i in range(shared, length):
            out[i - shared] = Record(i + 1, items[i], count if i + 1 == length else 0)
            last[i] = items[i]
        self.last_length = length
        return 0

    cdef int add_child(self, int64_t length, uint32_t item, uint32_t count) except -1:
        # The first `length` items of the last itemset, and then `item`.
        self.reserve(1, 1)[0] = Record(length + 1, item, count)
        self.last[length] = item
        self.last_length = length + 1
        return 0

    cdef bint can_copy(self, int64_t first) noexcept:
        # Whether the records from `first` on are still here, and stay while `add_copies` runs.
        cdef int64_t held = self.size - self.flushed
        return first >= self.flushed and held + 1 + (self.size - first) <= self.most_held

    cdef int add_copies(self, int64_t first, int64_t length, uint32_t item,
                        uint32_t count) except -1:
        # The records from `first` on extend one itemset of `length` items, and `item` lies in all
        # of its baskets. So they are frequent with `item` too, at the same counts.
        cdef int64_t i, copies = self.size - first
        self.add_child(length, item, count)
        cdef Record* out = self.reserve(copies, copies)
        cdef const Record* originals = <Record*>self.stored.data + (first - self.flushed)
        for i in range(copies):
            out[i] = Record(originals[i].depth + 1, originals[i].item, originals[i].count)
        return 0
