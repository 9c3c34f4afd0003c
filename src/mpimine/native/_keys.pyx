"""Number distinct byte strings in the order first seen.

A slot of the hash table holds a hash's upper half above the key's number plus one; 0 is a free slot. The slot's
position comes from the same upper bits, so the table grows without reading a key. Only the bytes decide equality.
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
    RECENT_BITS = 15
    FEW_KEYS = 3000  # up to here, two of them seldom meet in one `Recent`
    MANY_ROWS = 4096  # that repay clearing those

cdef struct Recent:  # a key of up to 16 bytes, and its number plus one
    uint64_t first, last, number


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
    cdef uint64_t[:, ::1] recent
    cdef int bits
    cdef int64_t width, count, used

    def __init__(self, int64_t width=0):
        self.width, self.stored, self.ends, self.bits = width, Buffer(), Buffer(), 8
        self.slots, self.recent = np.zeros(1 << self.bits, np.uint64), None
        self.ends.reserve(8)
        (<int64_t*>self.ends.data)[0] = 0

    def __len__(self):
        return self.count

    def contents(self):
        """The keys' bytes and offsets (only the first, for a fixed width). Add nothing while holding them."""
        return self.stored.array(np.uint8, self.used), self.ends.array(np.int64, 1 if self.width else self.count + 1)

    def add(self, const uint8_t[::1] data, const int64_t[::1] offsets=None):
        """Each key's number."""
        cdef const uint8_t* keys = &data[0] if len(data) else NULL
        cdef Py_ssize_t count = len(data) // self.width if self.width else len(offsets) - 1, done = 0
        numbers = np.empty(count + 1, np.uint32)
        cdef uint32_t[::1] out = numbers
        if 0 < self.width <= 16 and count >= MANY_ROWS and self.count <= FEW_KEYS:
            done = self.add_while_few(keys, &out[0], count)
        if self.width == 0:
            number_keys(self, keys, &offsets[0], 0, &out[0], count)
        else:
            self.add_fixed(keys + done * self.width, &out[done], count - done)
        return numbers[:count]

    cdef int add_fixed(self, const uint8_t* keys, uint32_t* out, Py_ssize_t count) except -1:
        if self.width == 4:  # each constant compiles to a loop of its own
            return number_keys(self, keys, NULL, 4, out, count)
        if self.width == 8:
            return number_keys(self, keys, NULL, 8, out, count)
        return number_keys(self, keys, NULL, self.width, out, count)

    cdef Py_ssize_t add_while_few(self, const uint8_t* key, uint32_t* out, Py_ssize_t count) except -1:
        # Few short keys, met again and again, are found in a cache with no probing. Returns how many were numbered.
        if self.recent is None:
            self.recent = np.zeros((1 << RECENT_BITS, 3), np.uint64)
        cdef Recent* recent = <Recent*>&self.recent[0, 0]
        cdef Recent* entry
        cdef int64_t width = self.width, i
        cdef uint64_t first, last = 0
        for i in range(count):
            if width < 8:
                first = short_word(key, width)
            else:
                first, last = word_at(key), word_at(key + width - 8)
            entry = recent + ((first * 0x9E3779B97F4A7C15ULL + last * 0x2545F4914F6CDD1DULL) >> (64 - RECENT_BITS))
            if entry.first != first or entry.last != last or not entry.number:
                if self.count > FEW_KEYS:
                    return i
                self.add_fixed(key, out + i, 1)
                entry[0] = Recent(first, last, out[i] + 1)
            out[i], key = entry.number - 1, key + width
        return count

    cdef int store(self, const uint8_t* key, int64_t size) except -1:
        if self.count == MOST_KEYS:
            raise UserError(f"one rank holds over {MOST_KEYS:,} distinct values, the limit; use more ranks")
        if self.used + size >= self.stored.capacity:
            self.stored.reserve(self.used + size)
        memcpy(self.stored.data + self.used, key, size)
        self.used += size
        self.count += 1
        if not self.width:
            self.ends.reserve(8 * (self.count + 1))
            (<int64_t*>self.ends.data)[self.count] = self.used
        return 0

    cdef int grow_slots(self) except -1:
        self.bits += 2 if self.bits < 22 else 1
        cdef uint64_t[::1] grown = np.zeros(1LL << self.bits, np.uint64)
        cdef uint64_t at
        cdef Py_ssize_t i
        for i in range(len(self.slots)):
            if self.slots[i]:
                at = self.slots[i] >> (64 - self.bits)
                while grown[at]:
                    at = (at + 1) & ((1ULL << self.bits) - 1)
                grown[at] = self.slots[i]
        self.slots = grown
        return 0


cdef inline int number_keys(KeyTable table, const uint8_t* keys, const int64_t* offsets, int64_t width,
                            uint32_t* out, Py_ssize_t count) except -1:
    cdef Py_ssize_t first = 0, last, i
    cdef uint64_t hashes[BATCH]
    cdef uint64_t* slots
    cdef uint64_t at, hashed
    cdef int64_t known, size, start
    cdef const int64_t* ends
    cdef int shift
    while first < count:
        if table.count > len(table.slots) >> (1 if table.bits > 15 else 4):  # sparse while that costs little
            table.grow_slots()
        last, slots, shift = min(first + BATCH, count), &table.slots[0], 64 - table.bits
        for i in range(first, last):
            start, size = offsets[i] if offsets else i * width, offsets[i + 1] - offsets[i] if offsets else width
            hashes[i - first] = hashed = hash_of(keys + start, size)
            prefetch(slots + (hashed >> shift))
        for i in range(first, last):
            start, size = offsets[i] if offsets else i * width, offsets[i + 1] - offsets[i] if offsets else width
            hashed = hashes[i - first]
            at = hashed >> shift
            while slots[at]:
                if slots[at] >> 32 == hashed >> 32:
                    known, ends = <uint32_t>slots[at] - 1, <int64_t*>table.ends.data
                    if offsets == NULL or ends[known + 1] - ends[known] == size:
                        if same(keys + start, <uint8_t*>table.stored.data + (ends[known] if offsets else known * size),
                                size):
                            break
                at = (at + 1) & (~0ULL >> shift)
            else:
                table.store(keys + start, size)
                slots[at] = hashed >> 32 << 32 | table.count
            out[i] = <uint32_t>slots[at] - 1
        first = last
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


def gather_keys(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] offsets):
    """The bytes from each start, laid at the given offsets. NumPy would need an index for every byte."""
    gathered = np.empty(offsets[len(starts)], np.uint8)
    cdef uint8_t[::1] out = gathered
    cdef Py_ssize_t i
    for i in range(len(starts)):
        if offsets[i + 1] > offsets[i]:
            memcpy(&out[offsets[i]], &data[starts[i]], offsets[i + 1] - offsets[i])
    return gathered
