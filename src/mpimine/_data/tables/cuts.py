"""Choose where to cut one numeric column. A value at or above a cut goes to the bin on its right.

The values come in ascending order, with no NaN, and may repeat. Gap i lies after `values[i]`.
"""

from math import log2
from typing import NamedTuple

import numpy as np

from mpimine._utils.arrays import Array


def width_cuts(values: Array, bins: int) -> Array:
    """Cuts that part the range of the finite values into equal stretches."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return finite
    halves = np.linspace(finite[0] / 2, finite[-1] / 2, bins + 1)  # the whole range may overflow
    cuts = np.unique(halves[1:-1] * 2)
    return cuts[cuts > finite[0]]


def quantile_cuts(values: Array, weights: Array, bins: int) -> Array:
    """For each k, a cut in the gap that has nearest to k / bins of the objects on its left."""
    gaps = _gaps_in(values)
    if not len(gaps):
        return values[:0]
    on_left = np.cumsum(weights)[gaps]
    wanted = weights.sum() / bins * np.arange(1, bins)
    above = np.searchsorted(on_left, wanted).clip(max=len(gaps) - 1)
    below = (above - 1).clip(min=0)
    nearest = np.where(wanted - on_left[below] <= on_left[above] - wanted, below, above)
    return _middles(values, gaps[np.unique(nearest)])


def mdl_cuts(values: Array, decisions: Array, weights: Array) -> Array:
    """Fayyad and Irani's rule: cut where the decision's entropy falls most, while that pays."""
    gaps = []
    pending = [slice(0, len(values))]
    while pending:
        part = pending.pop()
        gap = _paying_gap(values[part], decisions[part], weights[part])
        if gap is not None:
            gap += part.start
            gaps.append(gap)
            pending += [slice(part.start, gap + 1), slice(gap + 1, part.stop)]
    return _middles(values, np.sort(np.array(gaps, np.int64)))


def tidied(cuts: Array, values: Array) -> Array:
    """The cuts with 15 digits, where no value changes its bin by that: 0.3, not 0.30...04."""
    rounded = np.array([float(f"{cut:.15g}") for cut in cuts.tolist()])
    is_harmless = np.searchsorted(values, rounded) == np.searchsorted(values, cuts)
    tidy = np.where(is_harmless & np.isfinite(rounded), rounded, cuts)
    return tidy if (tidy[1:] > tidy[:-1]).all() else cuts


class _Side(NamedTuple):
    """The objects on one side of a gap, or on both."""

    objects: int
    bits: float  # the objects times their decisions' entropy
    decisions: int

    @property
    def spread(self) -> float:
        return self.decisions * self.bits / self.objects


def _paying_gap(values: Array, decisions: Array, weights: Array) -> int | None:
    """The gap that leaves the least entropy, if it saves more bits than describing it takes."""
    gaps = _gaps_in(values)
    if not len(gaps):
        return None
    objects = int(weights.sum())
    unit = objects * log2(objects) / 2**60
    units_up_to, decisions_up_to = _information(decisions, weights, unit)
    backwards = _information(decisions[::-1], weights[::-1], unit)
    units_from, decisions_from = (running[::-1] for running in backwards)

    gap = int(gaps[np.argmin(units_up_to[gaps] + units_from[gaps + 1])])
    on_left = int(weights[: gap + 1].sum())
    whole = _Side(objects, int(units_up_to[-1]) * unit, int(decisions_up_to[-1]))
    left = _Side(on_left, int(units_up_to[gap]) * unit, int(decisions_up_to[gap]))
    right = _Side(objects - on_left, int(units_from[gap + 1]) * unit, int(decisions_from[gap + 1]))

    count = whole.decisions
    naming_sides = log2(3**count - 2) if count < 40 else count * log2(3)
    cost = log2(objects - 1) + naming_sides - whole.spread
    cost += left.spread + right.spread
    return gap if count > 1 and whole.bits - left.bits - right.bits > cost else None


def _information(decisions: Array, weights: Array, unit: float) -> tuple[Array, Array]:
    """For each prefix: its objects times its entropy, and how many decisions it holds.

    The first is in whole `unit`s, because a sum of floats would depend on the order of equal
    values, and so on the number of ranks.
    """

    def n_log_n(counts: Array) -> Array:
        return np.rint(counts * np.log2(np.maximum(counts, 1)) / unit).astype(np.int64)

    order = np.argsort(decisions, kind="stable")
    is_first = np.append(True, decisions[order][1:] != decisions[order][:-1])
    passed = np.cumsum(weights[order]) - weights[order]
    earlier = np.empty_like(weights)  # objects of the same decision
    earlier[order] = passed - np.maximum.accumulate(np.where(is_first, passed, 0))
    within = np.cumsum(n_log_n(earlier + weights) - n_log_n(earlier))
    return n_log_n(np.cumsum(weights)) - within, np.cumsum(earlier == 0)


def _gaps_in(values: Array) -> Array:
    return np.flatnonzero(values[1:] != values[:-1])


def _middles(values: Array, gaps: Array) -> Array:
    left, right = values[gaps], values[gaps + 1]
    with np.errstate(invalid="ignore"):
        middle = left / 2 + right / 2
    return np.where(middle > left, middle, right)  # adjacent floats have no middle
