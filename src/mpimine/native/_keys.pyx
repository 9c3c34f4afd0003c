"""Number distinct byte strings in the order first seen, and sort by such numbers.

A slot of the hash table holds a hash's upper half above the key's number plus one; 0 is a free slot. The slot's
position comes from the same upper bits, so the table doubles without reading a key. Only the bytes decide equality.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mpimine.native._buffer cimport Buffer
from mpimine.native.bits cimport mix, prefetch

import numpy as np

from mpimine.errors import UserError

cdef enum:
    BATCH = 32  # keys whose slots are fetched from memory together
    MOST_KEYS = 2_000_000_000


cdef inline uint64_t word_at(const uint8_t* at) noexcept:
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


cdef inline uint64_t short_word(const uint8_t* key, int64_t size) noexcept:
    # All of a key of under 8 bytes, from loads that may overlap.
    cdef uint32_t first, last
    if size < 4:
        return key[0] | key[size >> 1] << 8 | key[size - 1] << 16 if size else 0
    memcpy(&first, key, 4)
    memcpy(&last, key + size - 4, 4)
    return <uint64_t>first << 32 | last


cdef inline uint64_t hash_of(const uint8_t* key, int64_t size) noexcept:
    cdef uint64_t state = size
    cdef int64_t at = 0
    if size < 8:
        return mix(mix(0, short_word(key, size)), state)
    while at < size - 8:
        state = mix(state, word_at(key + at))
        at += 8
    return mix(mix(state, word_at(key + size - 8)), 0)


cdef inline bint same(const uint8_t* a, const uint8_t* b, int64_t size) noexcept:
    cdef int64_t at = 0
    if size < 8:
        return short_word(a, size) == short_word(b, size)
    while at < size - 8:
        if word_at(a + at) != word_at(b + at):
            return False
        at += 8
    return word_at(a + size - 8) == word_at(b + size - 8)


@cython.final
cdef class KeyTable:
    """Holds keys of `width` bytes each, or of any length where the width is 0."""

    cdef Buffer stored, ends
    cdef uint64_t[::1] slots
    cdef int bits
    cdef int64_t width, count, used

    def __init__(self, int64_t width=0):
        self.width, self.stored, self.ends, self.bits = width, Buffer(), Buffer(), 7
        self.slots = np.zeros(1 << self.bits, np.uint64)
        self.ends.reserve(8)
        (<int64_t*>self.ends.data)[0] = 0

    def __len__(self):
        return self.count

    def contents(self):
        """The keys' bytes and offsets (only the first, for a fixed width). Add nothing while holding them."""
        return self.stored.array(np.uint8, self.used), self.ends.array(np.int64, 1 if self.width else self.count + 1)

    def add(self, const uint8_t[::1] data, const int64_t[::1] offsets=None):
        """Each key's number."""
        cdef int64_t width = self.width
        cdef Py_ssize_t n = len(data) // width if width else len(offsets) - 1, first = 0, i, batch
        cdef const uint8_t* keys = &data[0] if len(data) else NULL
        cdef uint64_t hashes[BATCH]
        numbers = np.empty(n, np.uint32)
        cdef uint32_t[::1] out = numbers
        while first < n:
            batch = min(BATCH, n - first)
            if self.count + BATCH > (1LL << self.bits) >> (1 if self.bits > 14 else 2):
                self.double_slots()
            for i in range(first, first + batch):
                hashes[i - first] = (hash_of(keys + i * width, width) if width
                                     else hash_of(keys + offsets[i], offsets[i + 1] - offsets[i]))
                prefetch(&self.slots[hashes[i - first] >> (64 - self.bits)])
            for i in range(first, first + batch):
                out[i] = (self.number(keys + i * width, width, hashes[i - first]) if width
                          else self.number(keys + offsets[i], offsets[i + 1] - offsets[i], hashes[i - first]))
            first += batch
        return numbers

    cdef inline int64_t number(self, const uint8_t* key, int64_t size, uint64_t hashed) except -1:
        cdef uint64_t at = hashed >> (64 - self.bits)
        cdef int64_t known
        cdef const int64_t* ends = <int64_t*>self.ends.data
        cdef const uint8_t* stored = <uint8_t*>self.stored.data
        while self.slots[at]:
            if self.slots[at] >> 32 == hashed >> 32:
                known = <uint32_t>self.slots[at] - 1
                if self.width:
                    if same(key, stored + known * size, size):
                        return known
                elif ends[known + 1] - ends[known] == size and same(key, stored + ends[known], size):
                    return known
            at = (at + 1) & ((1ULL << self.bits) - 1)
        self.store(key, size)
        self.slots[at] = hashed >> 32 << 32 | self.count
        return self.count - 1

    cdef int store(self, const uint8_t* key, int64_t size) except -1:
        if self.count == MOST_KEYS:
            raise UserError(f"one rank holds over {MOST_KEYS:,} distinct values, the limit; use more ranks")
        self.stored.reserve(self.used + size)
        memcpy(self.stored.data + self.used, key, size)
        self.used += size
        self.count += 1
        if not self.width:
            self.ends.reserve(8 * (self.count + 1))
            (<int64_t*>self.ends.data)[self.count] = self.used
        return 0

    cdef int double_slots(self) except -1:
        cdef uint64_t[::1] grown = np.zeros(2LL << self.bits, np.uint64)
        cdef uint64_t at
        cdef Py_ssize_t i
        self.bits += 1
        for i in range(len(self.slots)):
            if self.slots[i]:
                at = self.slots[i] >> (64 - self.bits)
                while grown[at]:
                    at = (at + 1) & ((1ULL << self.bits) - 1)
                grown[at] = self.slots[i]
        self.slots = grown
        return 0


def spread_keys(const uint8_t[::1] data, const int64_t[::1] offsets, uint64_t buckets):
    """A bucket for each key, from the half of its hash that `KeyTable` leaves unused."""
    chosen = np.empty(len(offsets) - 1, np.uint32)
    cdef uint32_t[::1] out = chosen
    cdef const uint8_t* keys = &data[0] if len(data) else NULL
    cdef Py_ssize_t i
    for i in range(len(out)):
        out[i] = <uint32_t>hash_of(keys + offsets[i], offsets[i + 1] - offsets[i]) * buckets >> 32
    return chosen


def group_order(const uint32_t[::1] groups, Py_ssize_t group_count):
    """A counting sort: the stable order that brings equal groups together, and each group's size."""
    order, counts = np.empty(len(groups), np.int64), np.zeros(group_count, np.int64)
    cdef int64_t[::1] out = order, sizes = counts
    cdef Py_ssize_t i
    for i in range(len(groups)):
        sizes[groups[i]] += 1
    cdef int64_t[::1] cursor = np.cumsum(counts) - counts
    for i in range(len(groups)):
        out[cursor[groups[i]]] = i
        cursor[groups[i]] += 1
    return order, counts
