"""Settle a team's workspace before its job starts."""

import platform
from collections import Counter

from mpi4py import MPI

from mpimine._memory import machine
from mpimine._memory.options import MemoryOptions
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Limit, Workspace
from mpimine._mpi.launch import ranks_on_host
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import size_of
from mpimine._utils.tuning import tuning

# What a job adds to a started rank whatever its data: later imports, and blocks on their way.
RESERVE_BYTES = 48 << 20

# For each limit on a rank: its name, its bytes, and the fewest ranks that share it.
OwnLimits = tuple[tuple[str, int, int], ...]

caller_bytes = 0  # on a rank that `n_jobs` started: what its caller holds, under the same limits


def open_workspace(team: Team, options: MemoryOptions) -> None:
    """Give the team the workspace that the options and the machine allow. Collective."""
    # Ranks outside a split communicator need their shares of the host too.
    neighbours = ranks_on_host() if team.size < MPI.COMM_WORLD.size else 1
    own = platform.node(), _own_limits(neighbours)
    everyone = team.allgather((own, machine.usage().resident))
    start = max(resident for _, resident in everyone)
    overhead = start + RESERVE_BYTES
    shared = _shared_limits([limits for limits, _ in everyone])
    budget = options.memory or min(size // sharers for size, _, sharers in shared)
    # A rank outside the team is taken to stay as small as one that has just started.
    limits = [
        Limit(size, ranks, size - ranks * overhead - (sharers - ranks) * start)
        for size, ranks, sharers in shared
    ]
    available_bytes = int(budget * tuning.budget_safe_share) - overhead
    if options.memory and available_bytes < tuning.budget_least_available_bytes:
        least = least_budget(start)
        raise UserError(
            f"a rank can't start in {size_of(budget)}; give at least --memory {size_of(least)}"
        )
    team.workspace = Workspace(
        budget=budget,
        available_bytes=max(available_bytes, tuning.budget_least_available_bytes),
        is_given=options.memory is not None,
        scratch=options.scratch,
        start_bytes=start,
        limits=limits,
    )
    if options.scratch or options.memory:  # a folder that won't do is better refused now
        ScratchFile(team.workspace).close()
        _warn_if_in_memory(team)


def least_budget(start_bytes: int) -> int:
    """The least `--memory` that is taken from a rank that holds so many bytes before its job."""
    needed = start_bytes + RESERVE_BYTES + tuning.budget_least_available_bytes
    return int(needed / tuning.budget_safe_share * 1.02)  # start-up varies a little


def spilled_bytes(team: Team, options: MemoryOptions) -> int:
    """What all ranks have written to scratch. Collective."""
    total = team.sum(team.workspace.spilled_bytes)
    if total and not (options.scratch or options.memory):  # or else it was said at the start
        _warn_if_in_memory(team)
    return total


def _own_limits(neighbours: int) -> OwnLimits:
    """`neighbours` is the fewest ranks that share this host."""
    return tuple(
        (name, size, 1)
        if machine.is_own_limit(name)
        else (name, max(size - caller_bytes, RESERVE_BYTES), neighbours)
        for name, size in machine.memory_limits().items()
    )


def _shared_limits(by_rank: list[tuple[str, OwnLimits]]) -> list[tuple[int, int, int]]:
    """Each distinct limit's bytes, the team's ranks under it, and all ranks under it.

    Each rank gives its host and its limits. Most of a host's ranks give the same.
    """
    alike, members = Counter(by_rank), Counter[tuple[str, str]]()
    for (host, limits), ranks in alike.items():
        members.update({(host, name): ranks for name, _, _ in limits})
    shared = {
        (size, members[host, name], max(members[host, name], sharers))
        for host, limits in alike
        for name, size, sharers in limits
    }
    return sorted(shared)


def _warn_if_in_memory(team: Team) -> None:
    folder = team.workspace.folder
    if team.max(machine.is_in_memory(folder)):
        team.warn(
            f"the scratch folder {folder} is itself in memory, so spilling to it saves none; "
            "name a folder on a disk with --scratch"
        )
