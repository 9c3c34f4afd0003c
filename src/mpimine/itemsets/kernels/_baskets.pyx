"""Count, recode and share out baskets.

Baskets come in as `offsets` (baskets + 1) into `items`, in any order and perhaps with repeats.
The miner reads a *stream*: each basket's frequent items in ascending order, item 0 being the most
frequent, and then END. Since END exceeds every item, "while the item is below x" also stops at a
basket's end. `bounds` (baskets + 1) has the place where each basket starts in its stream.

A stream that is made for other ranks may be *narrow*: int16, in which END is -1.
"""

from libc.stdint cimport int16_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from mpimine.itemsets.kernels.counting cimport low_bits, words_for
from mpimine._native.bits cimport bit, lowest_bit, mix

import numpy as np

cdef enum:
    SHORT_LIST = 20  # up to here, insertion sort is the quickest
    WORDS_PER_ITEM = 48  # that a sweep over bitmap may read, and still beat qsort
    CHUNK = 16  # words, which are copied as one


cdef int64_t sort_items(uint32_t* items, int64_t count, uint64_t* bitmap) noexcept:
    # Sorts in place, drops repeats, and returns how many items are left.
    # `bitmap` is scratch with a bit for every item; it comes clear, and is left so.
    cdef int64_t i, kept = min(count, 1)
    cdef uint32_t highest = 0
    if count <= SHORT_LIST:
        insertion_sort(items, count)
    else:
        for i in range(count):
            highest = max(highest, items[i])
        if highest // 64 < WORDS_PER_ITEM * count:
            return sort_by_bitmap(items, count, bitmap, highest // 64 + 1)
        qsort(items, count, sizeof(uint32_t), compare)
    for i in range(1, count):
        items[kept] = items[i]
        kept += items[i] != items[kept - 1]
    return kept


cdef inline void insertion_sort(uint32_t* items, int64_t count) noexcept:
    cdef int64_t i, place
    cdef uint32_t item
    for i in range(1, count):
        item = items[i]
        place = i
        while place and items[place - 1] > item:
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


cdef int64_t sort_by_bitmap(uint32_t* items, int64_t count, uint64_t* bitmap,
                            int64_t words) noexcept:
    cdef int64_t i, kept = 0
    for i in range(count):
        bitmap[items[i] // 64] |= bit(items[i] % 64)
    for i in range(words):
        kept += list_bits(bitmap[i], 64 * i, items + kept)
        bitmap[i] = 0
    return kept


cdef inline int64_t list_bits(uint64_t bits, uint32_t first, uint32_t* items) noexcept:
    cdef int64_t count = 0
    while bits:
        items[count] = first + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    return count


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef uint32_t first = (<uint32_t*>a)[0], second = (<uint32_t*>b)[0]
    return (first > second) - (first < second)


def count_items(const int64_t[::1] offsets, const uint32_t[::1] items, Py_ssize_t item_count):
    """In how many baskets each item lies. A repeat within a basket doesn't count."""
    cdef int64_t[::1] counts = np.zeros(item_count, np.int64)
    cdef uint32_t[::1] last_basket = np.full(item_count, END, np.uint32)
    cdef Py_ssize_t basket, at
    cdef uint32_t item
    for basket in range(len(offsets) - 1):
        for at in range(offsets[basket], offsets[basket + 1]):
            item = items[at]
            counts[item] += last_basket[item] != basket
            last_basket[item] = basket
    return np.asarray(counts)


def recode(const int64_t[::1] offsets, const uint32_t[::1] items, const uint32_t[::1] codes):
    """The stream of the baskets and its bounds, with item i called `codes[i]`.

    A code of END drops its item, and a basket that has none left goes too.
    """
    cdef uint32_t[::1] stream = np.empty(len(items) + len(offsets), np.uint32)
    cdef int64_t[::1] bounds = np.zeros(len(offsets), np.int64)
    cdef uint32_t[::1] rare = np.empty(np.diff(offsets).max(initial=0) + 1, np.uint32)
    cdef uint64_t[::1] bitmap = np.zeros(words_for(len(codes)) + 1, np.uint64)
    cdef Py_ssize_t basket, at, rare_count, used = 0, kept = 0
    cdef uint64_t common  # the first 64 items sort themselves, as bits
    cdef uint32_t code
    for basket in range(len(offsets) - 1):
        common = rare_count = 0
        for at in range(offsets[basket], offsets[basket + 1]):
            code = codes[items[at]]
            common |= <uint64_t>(code < 64) << (code & 63)
            rare[rare_count] = code
            rare_count += (code >= 64) & (code != END)
        used += list_bits(common, 0, &stream[used])
        for at in range(sort_items(&rare[0], rare_count, &bitmap[0])):
            stream[used] = rare[at]
            used += 1
        if used > bounds[kept]:
            stream[used] = END
            used += 1
            kept += 1
            bounds[kept] = used
    return np.asarray(stream)[:used], np.asarray(bounds)[:kept + 1]


ctypedef fused word_t:
    int16_t
    uint32_t


cdef inline void copy_words(word_t* out, const uint32_t* words, Py_ssize_t count,
                            Py_ssize_t space) noexcept:
    # Whole chunks spare a short copy its branches. `space` words may be read, and written.
    cdef word_t chunk[CHUNK]
    cdef Py_ssize_t i, done = 0
    while done < count and done + CHUNK <= space:
        for i in range(CHUNK):
            chunk[i] = <word_t>words[done + i]
        memcpy(out + done, chunk, sizeof(chunk))
        done += CHUNK
    for i in range(done, count):
        out[i] = <word_t>words[i]


def deal(const uint32_t[::1] stream, const int64_t[::1] bounds, uint64_t first, int partitions,
         Py_ssize_t together, word_t[::1] dealt):
    """Fill `dealt` with a stream for each partition. Returns their lengths, and their baskets.

    The baskets are numbered from `first`. They go `together` at a time, by a hash of that number.
    """
    cdef int64_t[::1] lengths = np.zeros(partitions, np.int64)
    cdef int64_t[::1] baskets = np.zeros(partitions, np.int64)
    cdef Py_ssize_t count = len(bounds) - 1, group, basket, stop, start, size, partition
    cdef Py_ssize_t groups = (count + together - 1) // together
    for group in range(groups):
        basket, stop = group * together, min((group + 1) * together, count)
        partition = partition_of(first + basket, partitions)
        lengths[partition] += bounds[stop] - bounds[basket]
        baskets[partition] += stop - basket
    cdef int64_t[::1] ends = np.cumsum(lengths), cursors = np.subtract(ends, lengths)
    for group in range(groups):
        basket, stop = group * together, min((group + 1) * together, count)
        partition = partition_of(first + basket, partitions)
        start = bounds[basket]
        size = bounds[stop] - start
        copy_words(&dealt[cursors[partition]], &stream[start], size,
                   min(ends[partition] - cursors[partition], len(stream) - start))
        cursors[partition] += size
    return np.asarray(lengths), np.asarray(baskets)


cdef inline uint64_t partition_of(uint64_t basket, uint64_t partitions) noexcept:
    return (mix(0, mix(0, basket)) >> 32) * partitions >> 32


def add_projected_words(const uint32_t[::1] stream, const int64_t[::1] bounds, bint whole,
                        int64_t[::1] words):
    """Add to each item's `words` the length of the stream that `project` makes for it alone."""
    cdef Py_ssize_t basket, at, start, end
    for basket in range(len(bounds) - 1):
        start = bounds[basket]
        end = bounds[basket + 1] - 1
        for at in range(start, end):
            words[stream[at]] += (end if whole else at + 1) + 1 - start


def project(const uint32_t[::1] stream, const int64_t[::1] bounds, const uint64_t[::1] receivers,
            int ranks, bint whole, dtype=np.uint32):
    """A stream of `dtype` for each of up to 64 ranks, end to end, and their lengths.

    `receivers` has each item's ranks as bits. A rank gets the baskets that hold an item of its own:
    `whole`, or else cut off after the last such item.
    """
    cdef int16_t[::1] narrow
    cdef uint32_t[::1] wide
    cdef int64_t[::1] cursors = np.zeros(ranks, np.int64)
    copy_to_receivers(stream, bounds, receivers, whole, cursors, cursors, <uint32_t*>NULL)
    lengths = np.array(cursors)
    cdef int64_t[::1] ends = np.cumsum(lengths)
    cursors = np.subtract(ends, lengths)
    projected = np.empty(lengths.sum() + 1, dtype)
    if projected.dtype == np.int16:
        narrow = projected
        copy_to_receivers(stream, bounds, receivers, whole, cursors, ends, &narrow[0])
    else:
        wide = projected
        copy_to_receivers(stream, bounds, receivers, whole, cursors, ends, &wide[0])
    return projected[:lengths.sum()], lengths


cdef void copy_to_receivers(const uint32_t[::1] stream, const int64_t[::1] bounds,
                            const uint64_t[::1] receivers, bint whole, int64_t[::1] cursors,
                            const int64_t[::1] ends, word_t* out) noexcept:
    # Moves each rank's cursor past its copies, up to its end. With no `out`, that is all.
    cdef uint64_t served, fresh, everyone = low_bits(len(cursors))
    cdef Py_ssize_t basket, start, last, at, size
    cdef int rank
    for basket in range(len(bounds) - 1):
        start = bounds[basket]
        at = last = bounds[basket + 1] - 2
        served = 0
        while at >= start and served != everyone:
            fresh = receivers[stream[at]] & ~served
            served |= fresh
            size = (last if whole else at) + 1 - start
            while fresh:
                rank = lowest_bit(fresh)
                fresh &= fresh - 1
                if out:
                    copy_words(out + cursors[rank], &stream[start], size,
                               min(ends[rank] - cursors[rank], len(stream) - start))
                    out[cursors[rank] + size] = <word_t>END
                cursors[rank] += size + 1
            at -= 1
