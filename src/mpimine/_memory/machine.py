"""What Linux and SLURM say about this process's memory."""

import mmap
import os
import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
MEMORY_FILE_SYSTEMS = ("tmpfs", "ramfs")
MEBIBYTE = 1 << 20


class Usage(NamedTuple):
    """This process's bytes."""

    mapped: int
    resident: int
    data: int


def usage() -> Usage:
    """As it stands now."""
    if sys.platform != "linux":
        return Usage(0, 0, 0)
    with open("/proc/self/statm", "rb", buffering=0) as file:
        pages = file.read(256).split()
    return Usage(*(int(pages[field]) * mmap.PAGESIZE for field in (0, 1, 5)))


def peak_bytes() -> int:
    """The most that this process has had resident."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def memory_limits() -> dict[str, int]:
    """The limits on this process, by name. A host's ranks share those that have one name."""
    limits = dict(_host_limits(OWN_CGROUPS, int(time.monotonic())))
    if per_node := _slurm_number("SLURM_MEM_PER_NODE"):
        limits["SLURM"] = per_node * MEBIBYTE
    own = f"process {os.getpid()}"
    if per_core := _slurm_number("SLURM_MEM_PER_CPU"):
        cores = _slurm_number("SLURM_CPUS_PER_TASK") or 1
        limits[f"SLURM, {own}"] = per_core * cores * MEBIBYTE
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        most = resource.getrlimit(kind)[0]
        if most != resource.RLIM_INFINITY:  # it counts pages that aren't resident too
            now = usage()
            used = now.mapped if kind == resource.RLIMIT_AS else now.data
            limits[f"ulimit {kind}, {own}"] = now.resident + most - used
    return limits


def is_own_limit(name: str) -> bool:
    """Whether that limit is on this process alone, as the cgroup of a SLURM task is."""
    return bool(re.search(r"(process |/task_)\d+$", name))


def _slurm_number(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


@lru_cache(maxsize=1)
def _host_limits(own_cgroups: Path, second: int) -> dict[str, int]:
    """The host's memory and the cgroups' limits. A loop of small calls reads them once a second."""
    host = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    return {"host": host, **dict(_cgroup_limits(own_cgroups))}


def _cgroup_limits(own_cgroups: Path) -> Iterator[tuple[str, int]]:
    """Those of this process's cgroup and of each above it, in either version of cgroups."""
    for line in own_cgroups.read_text().splitlines() if own_cgroups.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield f"cgroup {folder}", int((CGROUPS / controllers / folder / name).read_text())


def is_in_memory(folder: Path) -> bool:
    """Whether the folder's files take memory, as those in /dev/shm do."""
    if sys.platform != "linux":
        return False
    device = folder.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        mount, file_system = line.split(" - ", 1)
        if mount.split()[2] == number:
            return file_system.split()[0] in MEMORY_FILE_SYSTEMS
    return False
