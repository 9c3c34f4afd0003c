"""Bring every rank's value to rank 0, or its rows to all ranks."""

import pickle
from typing import TypeVar

import numpy as np

from mpimine._mpi.shuffle import send_to
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

T = TypeVar("T")


def gather(team: Team, value: T) -> list[T]:
    """All ranks' values on rank 0, and none elsewhere. They may have any size. Collective."""
    pickled = b"" if team.is_root else pickle.dumps(value, protocol=5)
    bounds = team.offsets(len(pickled))
    arrived = send_to(team, np.frombuffer(pickled, np.uint8))
    if not team.is_root:
        return []
    return [value, *(pickle.loads(part.data) for part in np.split(arrived, bounds[1:-1])[1:])]


def all_rows(team: Team, own: Array) -> Array:
    """All ranks' rows of numbers, end to end, on every rank. Collective."""
    bounds = team.offsets(len(own))
    rows = np.zeros((bounds[-1], *own.shape[1:]), own.dtype)
    rows[bounds[team.rank] : bounds[team.rank + 1]] = own
    return team.allreduce(rows)
