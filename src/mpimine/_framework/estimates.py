"""What `--estimate` tells."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from math import inf
from typing import Any

import numpy as np
from mpi4py import MPI

from mpimine._framework.pickles import reduced
from mpimine._io.sampling import SampledInput, Source, sampled
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import SilentTeam, Team
from mpimine._utils.formatting import duration_of, size_of
from mpimine._utils.tuning import tuning

SAMPLE_GROWTH = 4


@dataclass(frozen=True, repr=False)
class Estimate:
    """What each rank will need, judged from a sample. A call with `estimate=True` returns one.

    Attributes
    ----------
    memory_bytes : int
        The resident memory to work with no scratch.
    scratch_bytes : int
        The scratch to work within the budget; 0 where all fits.
    budget_bytes : int
        The budget, given or found.
    unknown : str or None
        What comes on top and can't be known beforehand, such as the answer.
    seconds : float or None
        A rough time for the job on these ranks; None if that can't be known.
    least_budget_bytes : int
        The least `memory` that a rank can start in, which may be above `memory_bytes`.
    """

    memory_bytes: int
    scratch_bytes: int
    budget_bytes: int
    unknown: str | None = None
    seconds: float | None = None
    least_budget_bytes: int = 0

    @classmethod
    def of(
        cls, workspace: Workspace, data_bytes: float, spilled_bytes: float, unknown: str | None
    ) -> "Estimate":
        """From the peak of a rank's data in memory, and what it would spill if that didn't fit."""
        scratch = 0 if workspace.fits(data_bytes) else spilled_bytes
        memory = workspace.start_bytes + data_bytes
        return cls(int(memory), int(scratch), workspace.budget, unknown)

    def summary(self) -> dict[str, Any]:
        """The fields of what `--json` prints."""
        return {
            "estimated_memory_bytes": self.memory_bytes,
            "estimated_scratch_bytes": self.scratch_bytes,
            "estimated_seconds": self.seconds and round(self.seconds, 2),
            "budget_bytes": self.budget_bytes,
            "least_budget_bytes": self.least_budget_bytes,
            "unknown": self.unknown,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Estimate", *astuple(self))

    def __repr__(self) -> str:
        budget = size_of(self.budget_bytes)
        lines = [f"To work in memory, each rank needs about {size_of(self.memory_bytes)}."]
        if self.memory_bytes < self.least_budget_bytes:
            least = size_of(self.least_budget_bytes)
            lines.append(f"Still, give it at least {least}: a lower memory budget is refused.")
        if self.scratch_bytes:
            lines.append(f"Within its {budget}, it needs {size_of(self.scratch_bytes)} of scratch.")
        else:
            lines.append(f"It has {budget}, and needs no scratch.")
        if self.seconds is None:
            lines.append("Its time can't be known from a sample; the job will tell the time left.")
        else:
            lines.append(f"It should take about {duration_of(self.seconds)}.")
        if self.unknown:
            lines.append(f"Not known beforehand: {self.unknown}.")
        return "\n".join(lines)


def linear_seconds(
    team: Team, paths: Source, work: Callable[[Team, SampledInput], object]
) -> float:
    """The time that `work` would take on whole files, if it grows with their size. Collective.

    Opening a sample's stretches and meeting other ranks take a fixed time, which must not be scaled
    up. So the sample grows until its CPU time, which a busy host doesn't move, doubles. At most a
    third of that is then fixed. An earlier sample should have paid for the imports.
    """
    growth, last_scale, last_cpu = 1, inf, inf
    while True:
        with (
            SilentTeam(team) as silent,
            silent.clock.phase("sample"),
            sampled(silent, paths, growth) as sample,
        ):
            work(silent, sample)
        cost = silent.clock.costs["sample"]
        seconds, cpu = team.allreduce(np.array([cost.seconds, cost.cpu_seconds]), MPI.MAX).tolist()
        # Compressed text can only be sampled from its start, and that sample doesn't grow.
        is_largest = sample.scale == 1 or sample.scale == last_scale
        if is_largest or cpu >= max(2 * last_cpu, tuning.timed_sample_seconds):
            return seconds * sample.scale
        growth, last_scale, last_cpu = growth * SAMPLE_GROWTH, sample.scale, cpu
