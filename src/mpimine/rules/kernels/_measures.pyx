"""The comparison of a rule's ratios, which NumPy can't do exactly."""

from libc.stdint cimport uint8_t, uint64_t

from mpimine._native.bits cimport uint128

import numpy as np


def ratios_reach(const uint64_t[::1] tops, const uint64_t[::1] bottoms, least):
    """Where `tops / bottoms` is at least the fraction `least`, in exact integers."""
    cdef uint64_t numerator = least.numerator, denominator = least.denominator
    reach = np.empty(len(tops), np.uint8)
    cdef uint8_t[::1] out = reach
    cdef Py_ssize_t i
    for i in range(len(tops)):
        out[i] = <uint128>tops[i] * denominator >= <uint128>bottoms[i] * numerator
    return reach.view(bool)
