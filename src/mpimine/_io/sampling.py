"""Read only a sample of an input, with the same code that reads all of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from mpimine._memory import machine
from mpimine._mpi.stretches import Sample
from mpimine._mpi.team import Team


@contextmanager
def sampled(team: Team) -> Iterator[Sample]:
    """An input that is opened and read in this block gives only some stretches. Collective.

    Afterwards the sample has its `scale`, and `workspace.start_bytes` counts what reading takes.
    """
    team.sample = sample = Sample(team.rank, team.size)
    try:
        yield sample
    finally:
        team.sample = None
    if read := team.sum(sample.read):
        sample.scale = max(team.sum(sample.share) / read, 1.0)
    team.workspace.start_bytes = team.max(machine.usage().resident)
