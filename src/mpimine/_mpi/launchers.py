"""The launcher that started this process, and the one with which mpimine starts its own ranks.

A command asks here before MPI or NumPy is loaded, so this module imports neither at its top.
"""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from mpimine._memory import machine
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import size_of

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

# The names of each library's launcher. Debian's own come first, since its `mpiexec` may be either.
PROGRAMS = {
    "Open MPI": ("mpiexec.openmpi", "mpiexec", "mpirun"),
    "other": ("mpiexec.hydra", "mpiexec.mpich", "mpiexec", "mpirun"),
}
# By these a launcher would find a scheduler's other hosts, or a rank would find an outer job.
OUTER_VARIABLES = re.compile(
    r"SLURM_(?!MEM_PER_|TMPDIR)|PMIX?_(?!MCA_)|PBS_|LS[BF]_|PE_HOSTFILE|HYDRA_HOST_FILE"
    r"|OMPI_(APP_|MCA_(ess|pmix|orte_(launch|ess|precondition)))|ORTE_"
)
OPEN_MPI_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",  # with the next, skips a search for networks that one host doesn't need
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_shmem_sysv_priority": "100",  # has no name, which a killed launcher would leave
    "OMPI_MCA_plm_rsh_agent": "/bin/false",  # it demands an ssh, though it uses none
}
MOST_RANKS = 4096  # on one host; a larger number is a slip
SHARED_MEMORY = "/dev/shm"
# What MPI takes there for each rank: at least, and if it may. A container often has only 64 MB.
LEAST_SHARED_BYTES, USUAL_SHARED_BYTES = 3 << 19, 8 << 20
LEAST_RANK_BYTES = 256 << 20  # "all cores" starts no more ranks than can have so much each
STARTED_RANK_BYTES = 32 << 20  # that a rank shares with no other, before it has any data


class Launch(NamedTuple):
    """What a launcher has told this process."""

    variable: str  # of the environment, which shows this launcher
    name: str
    order: int  # among the processes that can tell that there are several; number 0 reports it
    has_several: bool


def launcher() -> Launch | None:
    """The launcher that started this process, if any."""
    for name, rank, size in LAUNCHERS:
        if (count := number_in(size)) is not None:
            return Launch(size, name, number_in(rank) or 0, count > 1)
    for name, rank, neighbours in SIZELESS_LAUNCHERS:
        if (number := number_in(rank)) is not None:
            if (number_in(neighbours) or 1) > 1:
                return Launch(neighbours, name, number, True)
            return Launch(rank, name, number - 1, number > 0)
    return None


def number_in(variable: str) -> int | None:
    """The whole number in a variable of the environment, if it has one."""
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else None


def is_launched() -> bool:
    """Whether a launcher has settled the ranks, so that mpimine is to start none.

    One task of srun doesn't count, since that is how a shell or a notebook gets its cores. Nor does
    a lone PMIX_RANK, which Open MPI sets in any process that loads it.
    """
    found = launcher()
    if found is None:
        return False
    return found.has_several or found.variable not in ("SLURM_STEP_NUM_TASKS", "PMIX_RANK")


def most_ranks() -> int:
    """One for each core that this process may use, as far as its memory allows."""
    by_memory = _free_bytes() // LEAST_RANK_BYTES, _free_shared_bytes() // LEAST_SHARED_BYTES
    return max(min(machine.usable_cores(), *by_memory), 1)


def _free_bytes() -> int:
    shared = (n for name, n in machine.memory_limits().items() if not machine.is_own_limit(name))
    return min(shared) - machine.usage().resident


def _free_shared_bytes() -> int:
    return shutil.disk_usage(SHARED_MEMORY).free if os.path.isdir(SHARED_MEMORY) else sys.maxsize


def local_launch(ranks: int) -> tuple[list[str], dict[str, str]]:
    """The words and the environment that start so many Pythons on this host.

    The ranks load the same MPI library and the same packages as this process. They are bound to no
    core, so they keep this process's affinity.
    """
    from mpi4py import MPI

    vendor, library = MPI.get_vendor()[0], _loaded_library()
    program = _program_beside(library, PROGRAMS.get(vendor, PROGRAMS["other"]))
    if program is None:
        raise UserError(
            f"can't start ranks: {vendor}'s mpiexec is neither on the PATH nor beside its library, "
            f"{library or 'libmpi'}. Install it, as by `pip install mpich`, or put it on the PATH"
        )
    if not sys.executable:
        raise UserError("can't start ranks: this Python doesn't know its own program")
    variables = {k: v for k, v in os.environ.items() if not OUTER_VARIABLES.match(k)}
    if cores := number_in("SLURM_CPUS_PER_TASK"):  # a rank's share of --mem-per-cpu follows from it
        variables["SLURM_CPUS_PER_TASK"] = str(max(cores // ranks, 1))
    if library:
        variables["MPI4PY_LIBMPI"] = str(library)
    paths, ours = [path for path in sys.path if path], str(Path(__file__).parents[2])
    variables["PYTHONPATH"] = os.pathsep.join(paths if ours in paths else [ours, *paths])
    if (free := _free_bytes()) < ranks * STARTED_RANK_BYTES:
        raise UserError(
            f"can't start {ranks} ranks: they need {size_of(ranks * STARTED_RANK_BYTES)} of memory "
            f"before they have any data, and {size_of(max(free, 0))} is left. Ask for fewer ranks"
        )
    if (free := _free_shared_bytes()) < ranks * LEAST_SHARED_BYTES:
        raise UserError(
            f"can't start {ranks} ranks: MPI needs {size_of(ranks * LEAST_SHARED_BYTES)} of "
            f"{SHARED_MEMORY}, which has {size_of(free)} free. Ask for fewer ranks, or enlarge it, "
            "as by Docker's --shm-size"
        )
    if free < ranks * USUAL_SHARED_BYTES:  # then MPI's message buffers go elsewhere
        variables.setdefault("UCX_TLS", "^posix")
        variables.setdefault("OMPI_MCA_btl_vader_backing_directory", os.getenv("TMPDIR") or "/tmp")
    variables.setdefault("UCX_TLS", "^sysv")  # whose segments the user's whole group may open
    words = [program, "-n", str(ranks)]
    if vendor == "Open MPI":
        variables = OPEN_MPI_VARIABLES | variables
        variables["PATH"] = variables.get("PATH") or os.defpath  # it can't start with none
        words += ["--host", f"localhost:{ranks}", "--oversubscribe", "--bind-to", "none"]
    return [*words, sys.executable, "-P"], variables


def _loaded_library() -> Path | None:
    maps = Path("/proc/self/maps")
    text = os.fsdecode(maps.read_bytes()) if maps.exists() else ""
    found = re.search(r" (/.*/libmpi(ch|_abi)?\.so[.\d]*)$", text, re.MULTILINE)
    return Path(found[1]) if found else None


def _program_beside(library: Path | None, names: tuple[str, ...]) -> str | None:
    """In the `bin` of the library's own prefix, or else on the PATH."""
    folders = [str(above / "bin") for above in library.parents[1:3]] if library else []
    places = ((name, folder) for folder in [*folders, None] for name in names)
    return next(filter(None, (shutil.which(name, path=folder) for name, folder in places)), None)
