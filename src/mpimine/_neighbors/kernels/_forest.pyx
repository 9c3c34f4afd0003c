"""Disjoint sets for Python. A forest is an int32 array of parents, as in forest.pxd."""

from libc.stdint cimport int32_t

from mpimine._neighbors.kernels.forest cimport unite

import numpy as np


def unite_pairs(int32_t[::1] forest, const int32_t[::1] first, const int32_t[::1] second):
    """Put each element of `first` in one set with its partner in `second`."""
    cdef Py_ssize_t i
    for i in range(len(first)):
        unite(&forest[0], first[i], second[i])


def flatten(int32_t[::1] forest):
    """Make each element's parent its root, the lowest element of its set. Returns the forest."""
    cdef Py_ssize_t i
    for i in range(len(forest)):
        forest[i] = forest[forest[i]]
    return np.asarray(forest)
