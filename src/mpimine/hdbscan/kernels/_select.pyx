"""Loops over the condensed tree, in which a cluster's parent comes before it, and the root first.

Sums are of whole numbers, in two halves of 31 bits, so that no order of adding can change them.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

cdef enum:
    HALF_BITS = 31
    NONE = -1

cdef double TIE = 1 - 2.0**-44  # sums that are equal but for the rounding of each 1 / distance


cdef struct Fall:  # as `condensing.FALL`
    double distance
    int32_t cluster


cdef struct StabilitySum:  # as `hierarchy.STABILITY_SUM`
    double birth, scale
    int64_t high, low, first


def add_stabilities(const Fall[::1] falls, int64_t first_global_index,
                    StabilitySum[::1] stability_sums):
    """Add each point's share of stability to the cluster that it falls out of.

    The share is 1 / distance - `birth`, where `birth` is 1 / (the distance of the cluster's birth).
    It is added as a whole number, times `scale`, which is 0 for an infinite stability. `first`
    becomes the lowest global index.
    """
    cdef StabilitySum* stability
    cdef int64_t whole
    cdef Py_ssize_t i
    for i in range(len(falls)):
        stability = &stability_sums[falls[i].cluster]
        stability.first = min(stability.first, first_global_index + i)
        if stability.scale:
            whole = <int64_t>((1 / falls[i].distance - stability.birth) * stability.scale)
            stability.high += whole >> HALF_BITS
            stability.low += whole & ((1LL << HALF_BITS) - 1)


def sum_halves(const double[:] values, double scale):
    """The high and the low half of the sum of values that the scale brings below 2^62."""
    cdef int64_t high = 0, low = 0, whole
    cdef Py_ssize_t i
    for i in range(len(values)):
        whole = <int64_t>(values[i] * scale)
        high += whole >> HALF_BITS
        low += whole & ((1LL << HALF_BITS) - 1)
    return high, low


def least_below(const int32_t[::1] parents, const double[::1] values):
    """For each cluster, the least value of itself and its descendants."""
    cdef double[::1] least = np.array(values)
    cdef Py_ssize_t cluster
    for cluster in reversed(range(1, len(parents))):
        least[parents[cluster]] = min(least[parents[cluster]], least[cluster])
    return np.asarray(least)


def outweighs(const int32_t[::1] parents, const double[::1] stabilities,
              const uint8_t[::1] may_win):
    """Which clusters are at least as stable as the best choice among their descendants."""
    cdef double[::1] below = np.zeros(len(parents))
    cdef uint8_t[::1] wins = np.empty(len(parents), np.uint8)
    cdef Py_ssize_t cluster
    for cluster in reversed(range(len(parents))):
        wins[cluster] = may_win[cluster] and stabilities[cluster] >= below[cluster] * TIE
        if cluster:
            below[parents[cluster]] += stabilities[cluster] if wins[cluster] else below[cluster]
    return np.asarray(wins).view(bool)


def pass_up(const int32_t[::1] parents, uint8_t[::1] is_chosen, const uint8_t[::1] yields):
    """Choose the parent of each chosen cluster for which `yields` is set, and so on upwards."""
    cdef Py_ssize_t cluster
    for cluster in reversed(range(1, len(parents))):
        is_chosen[parents[cluster]] |= is_chosen[cluster] & yields[cluster]


def highest_chosen(const int32_t[::1] parents, const uint8_t[::1] is_chosen):
    """For each cluster, the chosen one nearest the root among it and its ancestors, or -1."""
    cdef int32_t[::1] highest = np.empty(len(parents), np.int32)
    cdef int32_t cluster, above
    for cluster in range(len(parents)):
        above = highest[parents[cluster]] if cluster else NONE
        highest[cluster] = cluster if above == NONE and is_chosen[cluster] else above
    return np.asarray(highest)


cdef struct LabelRule:  # as `selection.LABEL_RULE`
    double reach, end, deepest
    int32_t label, number


def score_points(const Fall[::1] falls, const LabelRule[::1] label_rules):
    """Each point's label, probability and outlier score, last cluster and last distance."""
    cdef int64_t[::1] labels = np.empty(len(falls), np.int64)
    cdef double[::1] probabilities = np.empty(len(falls)), scores = np.empty(len(falls))
    cdef int32_t[::1] numbers = np.empty(len(falls), np.int32)
    cdef double[::1] distances = np.empty(len(falls))
    cdef const LabelRule* label_rule
    cdef double distance
    cdef Py_ssize_t i
    for i in range(len(falls)):
        distance, label_rule = falls[i].distance, &label_rules[falls[i].cluster]
        labels[i] = label_rule.label if distance < label_rule.reach else NONE
        probabilities[i] = (labels[i] != NONE) * share(label_rule.end, distance)
        scores[i] = 1 - share(label_rule.deepest, distance)
        numbers[i], distances[i] = label_rule.number, distance
    return labels.base, probabilities.base, scores.base, numbers.base, distances.base


cdef inline double share(double part, double whole) noexcept:
    cdef double ratio = part / whole
    return ratio if ratio < 1 else 1  # 1 for 0 / 0 as well
