"""Slabs, which are the ranks' contiguous shares of some rows, and samples across all slabs."""

from typing import TYPE_CHECKING

import numpy as np

from mpimine._utils.arrays import Array

if TYPE_CHECKING:
    from mpimine._mpi.team import Team


def slab(length: int, rank: int, size: int) -> range:
    """A rank's contiguous share of `length` rows. Shares differ by one row at most."""
    return range(length * rank // size, length * (rank + 1) // size)


GOLDEN_RATIO = 0.6180339887498949


def sample_positions(team: "Team", count: int, wanted: int) -> Array:
    """The indices of this rank's `count` rows that lie in a sample of `wanted` rows. Collective.

    The sample has one row from each of `wanted` equal ranges of all ranks' rows, so it is the same
    at any rank count.
    """
    start, stop, total = team.offsets(count)[[team.rank, team.rank + 1, -1]].tolist()
    if total <= wanted:
        return np.arange(count)
    stretches = np.arange(start * wanted // total, min(stop * wanted // total + 1, wanted))
    # Each is shifted differently, so that rows that repeat in a cycle aren't all met at one point.
    shifts = stretches * GOLDEN_RATIO % 1 * (total // wanted)
    picks = stretches * total // wanted + shifts.astype(np.int64)
    return picks[(start <= picks) & (picks < stop)] - start
