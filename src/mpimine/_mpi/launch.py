"""How this job was started, and where its ranks run."""

import os
import re
import socket
from typing import Any, NamedTuple

from mpi4py import MPI

from mpimine._mpi.team import Team

# A launcher's name, its variable for this process's number, and that for the number of processes.
# One that may run inside another comes first. SLURM_NTASKS is no sign: a serial step has it too.
LAUNCHERS = [
    ("Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MVAPICH's launcher", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("MVAPICH's mpirun_rsh", "MPIRUN_RANK", "MPIRUN_NPROCS"),
    ("MPICH's or Intel's mpirun, or srun --mpi=pmi2", "PMI_RANK", "PMI_SIZE"),
    ("jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"),
    ("Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]
# These tell a process its number, but at most how many share its host.
SIZELESS_LAUNCHERS = [
    ("Cray's PALS", "PALS_RANKID", "PALS_LOCAL_SIZE"),
    ("Cray's aprun", "ALPS_APP_PE", ""),
    ("a PMIx launcher", "PMIX_RANK", ""),
]
# The variables for the number of the job's processes on this host.
HOST_SIZES = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "JSM_NAMESPACE_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
)


class Launch(NamedTuple):
    """What a launcher has told this process."""

    variable: str  # of the environment, which shows this launcher
    name: str
    order: int  # among the processes that can tell that there are several; number 0 reports it
    has_several: bool


def launcher() -> Launch | None:
    """The launcher that started this process, if any."""
    for name, rank, size in LAUNCHERS:
        if (count := _number_in(size)) is not None:
            return Launch(size, name, _number_in(rank) or 0, count > 1)
    for name, rank, neighbours in SIZELESS_LAUNCHERS:
        if (number := _number_in(rank)) is not None:
            if (_number_in(neighbours) or 1) > 1:
                return Launch(neighbours, name, number, True)
            return Launch(rank, name, number - 1, number > 0)
    return None


def ranks_on_host() -> int:
    """How many of the world's ranks share this host. Not collective, so the launcher must tell.

    Where it doesn't, a host is taken to have as many as it has cores.
    """
    told = next(filter(None, map(_number_in, HOST_SIZES)), None)
    # SLURM lists each host's tasks, with 4(x2),3 for 4,4,3.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    tasks = [int(count) for count, hosts in runs for _ in range(int(hosts or 1))]
    if not told and (host := _number_in("SLURM_NODEID") or 0) < len(tasks):
        told = tasks[host]
    return min(told or os.cpu_count() or 1, MPI.COMM_WORLD.size)


def _number_in(variable: str) -> int | None:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else None


def wrong_launcher(team: Team) -> str | None:
    """A refusal, if another MPI's launcher has started processes that each think they are alone."""
    found = launcher()
    is_meant = os.environ.get("MPIMINE_ALONE") == "1"
    if team.size > 1 or not found or not found.has_several or is_meant:
        return None
    value = os.environ[found.variable]
    return (
        f"{found.name} started several processes ({found.variable} is {value}), but "
        "MPI sees only one, so each would do the whole job. Use the mpirun that belongs to "
        f"{mpi_library()}, or srun --mpi=pmi2 (MPICH) or srun --mpi=pmix (Open MPI). If separate "
        "jobs are what you want, set MPIMINE_ALONE=1"
    )


def mpi_library() -> str:
    """The name and version of the MPI library in use."""
    first_phrase = MPI.Get_library_version().splitlines()[0].split(",")[0]
    return " ".join(first_phrase.replace("Version:", "").split())


def hosts(team: Team) -> dict[str, dict[str, Any]]:
    """For each host, its ranks and the number of cores that they may use in all. Collective."""
    ranks: dict[str, list[int]] = {}
    cores: dict[str, set[int]] = {}
    for rank, (host, allowed) in enumerate(team.allgather((socket.gethostname(), _own_cores()))):
        ranks.setdefault(host, []).append(rank)
        cores.setdefault(host, set()).update(allowed)
    return {host: {"ranks": ranks[host], "cores": len(cores[host])} for host in ranks}


def _own_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))
