"""What Linux and SLURM say about this process's memory and cores."""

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
    for group, folder, is_version_1 in _cgroups(own_cgroups, "memory"):
        name = "memory.limit_in_bytes" if is_version_1 else "memory.max"
        with suppress(OSError, ValueError):  # no such file, or "max"
            yield f"cgroup {group}", int((folder / name).read_text())


def _cgroups(own_cgroups: Path, controller: str) -> Iterator[tuple[Path, Path, bool]]:
    """This process's cgroup and each above it: its name, its folder, and if it is of version 1."""
    for line in own_cgroups.read_text().splitlines() if own_cgroups.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                yield group, CGROUPS / controllers / group, bool(controllers)


def own_cores() -> set[int]:
    """The cores that this process's affinity allows."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def usable_cores() -> int:
    """How many cores this process may keep busy, by its affinity, its cgroups and SLURM."""
    counts = [len(own_cores()), _slurm_number("SLURM_CPUS_ON_NODE")]
    for _, folder, is_version_1 in _cgroups(OWN_CGROUPS, "cpu"):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if is_version_1 else ("cpu.max",)
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
            counts.append(-(-quota // period))
    return min(count for count in counts if count > 0)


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
