"""Work on sets of items, and on their subsets as bits.

n sets are `offsets` (n + 1, int64) and `items` (uint32): set i is items[offsets[i]:offsets[i + 1]],
from its highest item down. A subset of a set is a uint32 whose bit p stands for its p-th item.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from mpimine._native.bits cimport bit, count_ones, leading_zeros, lowest_bit

import numpy as np


def sizes_of(const uint32_t[::1] subsets):
    """The number of items in each subset."""
    sizes = np.empty(len(subsets), np.uint8)
    cdef uint8_t[::1] out = sizes
    cdef Py_ssize_t i
    for i in range(len(subsets)):
        out[i] = count_ones(subsets[i])
    return sizes


def marked_subsets(const int64_t[::1] offsets, const uint32_t[::1] items, const uint8_t[::1] marks):
    """For each set, the subset of its items that have a mark."""
    subsets = np.zeros(len(offsets) - 1, np.uint32)
    cdef uint32_t[::1] out = subsets
    cdef Py_ssize_t i, at
    for i in range(len(out)):
        for at in range(offsets[i], offsets[i + 1]):
            out[i] |= <uint32_t>marks[items[at]] << (at - offsets[i])
    return subsets


def spell_subsets(const int64_t[::1] offsets, const uint32_t[::1] items,
                  const uint32_t[::1] sets, const uint32_t[::1] subsets):
    """The offsets and items of subset i of the set `sets[i]`. Bits past a set's end don't count."""
    new_offsets = np.zeros(len(sets) + 1, np.int64)
    cdef int64_t[::1] ends = new_offsets[1:]
    cdef Py_ssize_t i, at, used = 0
    cdef uint64_t whole, bits
    cdef const uint32_t* source
    for i in range(len(sets)):
        whole = bit(offsets[sets[i] + 1] - offsets[sets[i]]) - 1
        used += count_ones(subsets[i] & whole)
        ends[i] = used

    new_items = np.empty(used, np.uint32)
    cdef uint32_t[::1] out = new_items
    used = 0
    for i in range(len(sets)):
        if ends[i] > used:
            source = &items[offsets[sets[i]]]
            bits = subsets[i]
            for at in range(used, ends[i]):
                out[at] = source[lowest_bit(bits)]
                bits &= bits - 1
            used = ends[i]
    return new_offsets, new_items


cdef inline uint64_t above(uint64_t subset) noexcept:
    # The positions past the last one of the subset.
    return ~(bit(64 - leading_zeros(subset)) - 1) if subset else ~0ULL


def grow_subsets(const uint32_t[::1] sets, const uint32_t[::1] subsets, const uint32_t[::1] free):
    """Each subset with one more of the positions `free[set]`, as new `sets` and `subsets`.

    Only later positions are added, so growing from the empty subset makes each subset once.
    """
    cdef Py_ssize_t i, used = 0
    cdef uint64_t choices
    for i in range(len(sets)):
        used += count_ones(free[sets[i]] & above(subsets[i]))

    grown = np.empty((2, used), np.uint32)
    cdef uint32_t[::1] new_sets = grown[0], new_subsets = grown[1]
    used = 0
    for i in range(len(sets)):
        choices = free[sets[i]] & above(subsets[i])
        while choices:
            new_sets[used] = sets[i]
            new_subsets[used] = subsets[i] | bit(lowest_bit(choices))
            used += 1
            choices &= choices - 1
    return grown[0], grown[1]


def unite(const int64_t[::1] left_offsets, const uint32_t[::1] left,
          const int64_t[::1] right_offsets, const uint32_t[::1] right):
    """The items of each left set with its right set, and which subset of that union is right."""
    united = np.empty(len(left) + len(right), np.uint32)
    subsets = np.zeros(len(left_offsets) - 1, np.uint32)
    cdef uint32_t[::1] items = united, right_bits = subsets
    cdef Py_ssize_t i, start, a = 0, b = 0
    for i in range(len(right_bits)):
        start = a + b
        while a < left_offsets[i + 1] or b < right_offsets[i + 1]:
            if b == right_offsets[i + 1] or (a < left_offsets[i + 1] and left[a] > right[b]):
                items[a + b] = left[a]
                a += 1
            else:
                items[a + b] = right[b]
                right_bits[i] |= bit(a + b - start)
                b += 1
    return united, subsets


cdef inline bint comes_before(const uint32_t* first, int64_t first_length,
                              const uint32_t* second, int64_t second_length) noexcept:
    cdef int64_t at
    for at in range(min(first_length, second_length)):
        if first[at] != second[at]:
            return first[at] < second[at]
    return first_length < second_length


def find_runs(const int64_t[::1] offsets, const uint32_t[::1] items,
              const int64_t[::1] head_offsets, const uint32_t[::1] heads):
    """Which run each set falls in, given the set at the head of each run. No set is empty."""
    runs = np.empty(len(offsets) - 1, np.uint32)
    cdef uint32_t[::1] out = runs
    cdef Py_ssize_t i, low, high, middle
    for i in range(len(out)):
        low = 0
        high = len(head_offsets) - 1
        while high - low > 1:
            middle = (low + high) // 2
            if comes_before(&items[offsets[i]], offsets[i + 1] - offsets[i],
                            &heads[head_offsets[middle]],
                            head_offsets[middle + 1] - head_offsets[middle]):
                high = middle
            else:
                low = middle
        out[i] = low
    return runs
