"""Each job by its definition, slowly, with none of the product's code."""

from collections import Counter
from fractions import Fraction
from itertools import chain, combinations
from math import radians, sin

import numpy as np


def subsets(items, least=0):
    return chain.from_iterable(combinations(items, size) for size in range(least, len(items) + 1))


def disc(rows, weights, attributes):
    pairs = combinations(zip(rows, weights, strict=True), 2)
    return sum(
        v * w
        for (x, v), (y, w) in pairs
        if x[-1] != y[-1] and any(x[a] != y[a] for a in attributes)
    )


def positive(rows, weights, attributes):
    present = [(row, weight) for row, weight in zip(rows, weights, strict=True) if weight]
    return sum(
        w
        for x, w in present
        if all(x[-1] == y[-1] or any(x[a] != y[a] for a in attributes) for y, _ in present)
    )


def reducts(rows, weights, measure):
    everything = range(len(rows[0]) - 1)
    whole = measure(rows, weights, everything)
    enough = [
        set(chosen) for chosen in subsets(everything) if measure(rows, weights, chosen) == whole
    ]
    return [sorted(chosen) for chosen in enough if not any(other < chosen for other in enough)]


def itemsets(baskets, min_count, target="frequent", min_length=1, max_length=None):
    counts = Counter(
        frozenset(items) for basket in baskets for items in subsets(sorted(set(basket)), 1)
    )
    found = {items: count for items, count in counts.items() if count >= min_count}
    absorbed = {
        items - {item}
        for items, count in found.items()
        for item in items
        if target == "maximal" or (target == "closed" and found.get(items - {item}) == count)
    }
    return {
        s: n
        for s, n in found.items()
        if s not in absorbed and min_length <= len(s) <= (max_length or len(s))
    }


def rules(baskets, min_count, min_confidence, non_redundant=False):
    """The three counts of each (antecedent, consequent)."""
    counts, found = itemsets(baskets, min_count), {}

    def confidence(left, right):
        return Fraction(counts[left | right], counts[left])

    for items, count in counts.items():
        for left in list(map(frozenset, subsets(list(items), 1)))[:-1]:
            right, smaller = items - left, list(map(frozenset, subsets(list(left), 1)))[:-1]
            is_redundant = non_redundant and any(
                confidence(s, right) >= confidence(left, right) for s in smaller
            )
            if confidence(left, right) >= Fraction(min_confidence) and not is_redundant:
                found[left, right] = count, counts[left], counts[right]
    return found


def neighbours(first, second, eps, metric="euclidean", periodic=None):
    """The pair test of each point of `first` with each of `second`."""
    if metric == "haversine":
        (lat, lon), (other_lat, other_lon) = np.radians(first).T[:, :, None], np.radians(second).T
        half = (
            np.sin((lat - other_lat) / 2) ** 2
            + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
        )
        return half <= sin(min(eps / 6371.0088 / 2, radians(90))) ** 2
    if metric == "cosine":
        return (
            1 - first @ second.T / np.outer(*(np.linalg.norm(x, axis=1) for x in (first, second)))
            <= eps
        )
    total = np.zeros((len(first), len(second)))
    for axis in range(first.shape[1]):
        step = np.abs(first[:, axis, None] - second[:, axis])
        if periodic and periodic[axis]:
            step = np.minimum(step % periodic[axis], periodic[axis] - step % periodic[axis])
        total = (
            np.maximum(total, step)
            if metric == "chebyshev"
            else total + step ** (1 + (metric == "euclidean"))
        )
    return total <= (eps * eps if metric == "euclidean" else eps)


def dbscan(near, min_samples, weights=None):
    """Labels and flags, by growing one cluster at a time in row order."""
    is_core = near @ (np.ones(len(near)) if weights is None else weights) >= min_samples
    labels = np.full(len(near), -1)
    for seed in np.flatnonzero(is_core):
        label, frontier = labels.max() + 1, [seed] if labels[seed] < 0 else []
        while frontier:
            reached = np.flatnonzero(near[frontier.pop()] & (labels < 0))
            labels[reached] = label
            frontier += list(reached[is_core[reached]])
    return labels, (labels >= 0).astype(int) + is_core
