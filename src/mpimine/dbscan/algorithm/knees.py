"""Where the k-distance curve bends. A knee is a good first eps for the points to its left."""

from itertools import pairwise

import numpy as np

from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

# A step separates two densities. Its measures are in percentiles of the curve.
STEP_REACH = 3  # a rise is measured from so far before a place to so far after
LEAST_LEVEL = 15  # on either side of a step; a smaller tail is noise, and no density of its own
LEAST_RISE = np.log(1.4)
LEAST_STEEPNESS = 2.5  # of the step, over that of the flattest stretch on either side
LEAST_POINTS = 50


def knee(curve: Array) -> float:
    """Where an ascending curve lies farthest below its chord, rounded up to three digits.

    The top 1% is left out, as outliers.
    """
    if np.isinf(curve).all():
        raise UserError(
            "no sampled point has --min-samples points in its group and time, so no eps would "
            "make a cluster; lower --min-samples"
        )
    curve = _telling(curve)
    if not len(curve):
        raise UserError(
            "every sampled point has --min-samples exact copies, so any eps will do; "
            "give --eps in place of --suggest-eps"
        )
    curve = curve[: len(curve) - len(curve) // 100]
    distance = curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)]
    rounded = float(f"{distance:.3g}")
    if rounded >= distance:
        return rounded
    last_digit = 10 ** (np.floor(np.log10(distance)) - 2)
    return float(f"{rounded + last_digit:.3g}")


def knees(curve: Array) -> list[float]:
    """The knee of each level stretch of the curve, ascending. Each stands for one density."""
    curve = _telling(curve)
    if len(curve) < LEAST_POINTS:
        return [knee(curve)]
    places = percentiles(curve)
    bounds = [0, *_steps(np.log(curve[places]), 0, 100), 100]
    found = set()
    for start, stop in pairwise(bounds):
        past_step = places[min(stop + STEP_REACH, 100)]
        found.add(knee(curve[places[start] : past_step + 1]))
    return sorted(found)


def percentiles(curve: Array) -> Array:
    """The places of the percentiles from 0 to 100."""
    return np.arange(101) * (len(curve) - 1) // 100


def _telling(curve: Array) -> Array:
    return curve[(curve > 0) & np.isfinite(curve)]


def _steps(heights: Array, start: int, stop: int) -> list[int]:
    """The percentiles between `start` and `stop` at which one level gives way to the next."""
    rises = np.full(len(heights), np.inf)
    rises[STEP_REACH:-STEP_REACH] = heights[2 * STEP_REACH :] - heights[: -2 * STEP_REACH]
    steps = []
    for at in range(start + LEAST_LEVEL, stop - LEAST_LEVEL + 1):
        level = max(rises[start:at].min(), rises[at:stop].min())
        if rises[at] >= max(LEAST_RISE, LEAST_STEEPNESS * level):
            steps.append(at)
    if not steps:
        return []
    step = max(steps, key=lambda at: rises[at])
    return [*_steps(heights, start, step), step, *_steps(heights, step, stop)]
