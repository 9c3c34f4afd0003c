"""Between Python's collections of items and flat arrays of their numbers."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.set cimport PySet_Add
from libc.stdint cimport int64_t, uint32_t, uint64_t

import numpy as np

from mpimine._utils.errors import UserError


cdef extern from "Python.h":
    object PyFrozenSet_New(PyObject* iterable)
    bint PyObject_IS_GC(object value)
    void PyObject_GC_UnTrack(void* value)
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    unsigned char* PyUnicode_1BYTE_DATA(object text)

cdef enum:
    CACHE_BITS = 15
    FIRST_ITEMS = 1 << 16


def number_items(baskets):
    """Number the items of some lists by first appearance, in one pass.

    Returns each list's length, each item's number, and the distinct items. To a dict, 1, 1.0 and
    True are one key, so each type has a dict of its own. A dict's lookup follows pointers, so short
    strings first try a direct-mapped cache of their `packed` forms and numbers.
    """
    cdef uint32_t[::1] numbers = np.empty(FIRST_ITEMS, np.uint32)
    cdef uint64_t[:, ::1] cache = np.zeros((1 << CACHE_BITS, 2), np.uint64)
    cdef dict by_type = {}, known = None
    cdef list basket, distinct = [], lengths = []
    cdef uint64_t key, slot
    cdef Py_ssize_t used = 0, start
    kind = None
    for basket in baskets:
        start = used
        for item in basket:
            if used == len(numbers):
                numbers = np.concatenate([numbers, numbers])
            key = packed(item)
            slot = key * 0x9E3779B97F4A7C15ULL >> (64 - CACHE_BITS)
            if not key or cache[slot, 0] != key:
                if type(item) is not kind:
                    kind = type(item)
                    known = by_type.setdefault(kind, {})
                cache[slot, 0], cache[slot, 1] = key, number_of(item, known, distinct)
            numbers[used] = cache[slot, 1]
            used += 1
        lengths.append(used - start)
    return np.array(lengths, np.int64), np.asarray(numbers)[:used], distinct


cdef inline uint64_t packed(item) noexcept:
    # A 1 bit, then 7 bits for each of at most 9 ASCII characters. Any other item gives 0.
    cdef uint64_t key = 1
    cdef Py_ssize_t at
    if not (type(item) is str and PyUnicode_IS_COMPACT_ASCII(item)):
        return 0
    if PyUnicode_GET_LENGTH(item) > 9:
        return 0
    for at in range(PyUnicode_GET_LENGTH(item)):
        key = key << 7 | PyUnicode_1BYTE_DATA(item)[at]
    return key


cdef inline int64_t number_of(item, dict known, list distinct) except -1:
    cdef PyObject* found
    try:
        found = PyDict_GetItemWithError(known, item)
    except TypeError as error:
        raise UserError(f"an item must be a name or a number, and one is of {error}") from None
    if found:
        return <object>found
    known[item] = len(distinct)
    distinct.append(item)
    return len(distinct) - 1


def frozensets(object[::1] labels, const int64_t[::1] offsets, const uint32_t[::1] items):
    """An array of the frozensets of `labels[items[offsets[i]:offsets[i + 1]]]`.

    A frozenset of strings or numbers can't be part of a cycle. It is taken off the garbage
    collector's list, as CPython does with such tuples; else visiting them takes most of the time.
    """
    cdef object[::1] sets = np.empty(len(offsets) - 1, object)
    cdef Py_ssize_t row, at
    cdef bint has_containers
    for row in range(len(sets)):
        members, has_containers = PyFrozenSet_New(NULL), False
        for at in range(offsets[row], offsets[row + 1]):
            label = labels[items[at]]
            PySet_Add(members, label)  # which may fill a frozenset that is still new
            has_containers |= PyObject_IS_GC(label)
        if not has_containers:
            PyObject_GC_UnTrack(<void*>members)
        sets[row] = members
        PyErr_CheckSignals()
    return np.asarray(sets)
