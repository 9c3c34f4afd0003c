"""A sample of all ranks' rows that doesn't depend on how they are shared out."""

import numpy as np

from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

GOLDEN_RATIO = 0.6180339887498949


def sample_positions(team: Team, count: int, wanted: int) -> Array:
    """Which of this rank's `count` rows are among `wanted` ones, one from each equal stretch."""
    start, stop, total = team.offsets(count)[[team.rank, team.rank + 1, -1]].tolist()
    if total <= wanted:
        return np.arange(count)
    stretches = np.arange(start * wanted // total, min(stop * wanted // total + 1, wanted))
    # Each is shifted differently, so that rows that repeat in a cycle aren't all met at one point.
    shifts = stretches * GOLDEN_RATIO % 1 * (total // wanted)
    picks = stretches * total // wanted + shifts.astype(np.int64)
    return picks[(start <= picks) & (picks < stop)] - start
