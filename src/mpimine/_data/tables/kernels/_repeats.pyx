"""Find the 32-bit hashes that occur more than once, in parts that fit the cache.

Of `count` buckets, the hash h lies in the bucket h * count / 2^32.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from mpimine._native.bits cimport bit

import numpy as np

cdef enum:
    HASHES_A_WORD = 4  # of a filter; about one single hash in 140 then seems to repeat


cdef inline uint64_t bucket_of(uint32_t hashed, uint64_t count) noexcept:
    return hashed * count >> 32


def to_buckets(uint32_t[::1] hashes, uint64_t count):
    """Replace each hash by its bucket."""
    cdef Py_ssize_t i
    for i in range(len(hashes)):
        hashes[i] = bucket_of(hashes[i], count)


def by_bucket(const uint32_t[::1] hashes, uint64_t count):
    """The hashes bucket by bucket, and otherwise in their order, and the buckets' sizes."""
    cdef int64_t[::1] sizes = np.zeros(count, np.int64)
    cdef Py_ssize_t i, bucket
    for i in range(len(hashes)):
        sizes[bucket_of(hashes[i], count)] += 1
    cdef int64_t[::1] cursors = np.cumsum(sizes) - sizes
    cdef uint32_t[::1] grouped = np.empty(len(hashes), np.uint32)
    for i in range(len(hashes)):
        bucket = bucket_of(hashes[i], count)
        grouped[cursors[bucket]] = hashes[i]
        cursors[bucket] += 1
    return np.asarray(grouped), np.asarray(sizes)


def marked_places(const uint32_t[::1] hashes, const int64_t[::1] sizes, const uint8_t[::1] marks):
    """The places in `hashes` of those that are marked. `marks` is in the order of `by_bucket`."""
    cdef int64_t[::1] cursors = np.cumsum(sizes) - sizes
    cdef int64_t[::1] places = np.empty(np.count_nonzero(marks), np.int64)
    cdef Py_ssize_t i, bucket, found = 0, count = len(sizes)
    for i in range(len(hashes)):
        bucket = bucket_of(hashes[i], count)
        if marks[cursors[bucket]]:
            places[found] = i
            found += 1
        cursors[bucket] += 1
    return np.asarray(places)


cdef inline uint64_t bits_of(uint32_t hashed) noexcept:
    return bit(hashed & 63) | bit(hashed >> 6 & 63)


cdef inline uint64_t word_of(uint32_t hashed, uint64_t words) noexcept:
    # The hashes of one bucket have their high bits in common, so the low ones are moved up.
    return bucket_of(hashed * 0x9E3779B1U, words)


def may_repeat(const uint32_t[::1] hashes):
    """1 for each hash that occurs more than once, and for a few others; 0 for the rest.

    There are two Bloom filters, in which a hash has two bits of one word. One has the hashes
    `seen` so far, and the other has those that came `again`.
    """
    cdef uint64_t words = len(hashes) // HASHES_A_WORD + 1, fewer = words // 4 + 1, word, bits
    cdef uint64_t[::1] seen = np.zeros(words, np.uint64), again = np.zeros(fewer, np.uint64)
    cdef uint8_t[::1] marks = np.empty(len(hashes), np.uint8)
    cdef Py_ssize_t i
    for i in range(len(hashes)):
        word, bits = word_of(hashes[i], words), bits_of(hashes[i])
        if seen[word] & bits == bits:
            again[word_of(hashes[i], fewer)] |= bits
        seen[word] |= bits
    for i in range(len(hashes)):
        bits = bits_of(hashes[i])
        marks[i] = again[word_of(hashes[i], fewer)] & bits == bits
    return np.asarray(marks)
