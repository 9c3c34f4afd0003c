"""What `doctor` looks at and tries."""

import os
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from mpimine._mpi import launch, launchers
from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._native._buffer import vector_path
from mpimine.doctor.writing import try_writing

SHUFFLED_VALUES = 1 << 21  # from each rank


def examine(team: Team, folder: Path, thread_variables: Sequence[str]) -> dict[str, Any]:
    """Try a shuffle, and writing in the folder. Returns the findings, as JSON has them."""
    found = launchers.launcher()
    with team.phase("shuffle"):
        speed = _try_shuffle(team)
    with team.phase("shared write"):
        formats = try_writing(team, folder)
    return {
        "mpi": launch.mpi_library(),
        "launcher": found.name if found else "none",
        "vector_path": ", ".join(sorted(set(team.allgather(vector_path())))),
        "threads": {name: os.environ.get(name) for name in thread_variables},
        "shuffle_bytes_per_second": speed,
        "shared_write": str(folder.resolve()),
        "formats": formats,
    }


def _try_shuffle(team: Team) -> int:
    """The bytes a second that the slowest rank sends. A value names its sender and receiver."""
    each = SHUFFLED_VALUES // team.size
    ranks = np.arange(team.size)
    outgoing = np.repeat(team.rank * team.size + ranks, each)
    team.roll_call()
    started = perf_counter()
    arrived = exchange(team, outgoing, np.full(team.size, each))
    seconds = perf_counter() - started
    if not np.array_equal(arrived, np.repeat(ranks * team.size + team.rank, each)):
        raise RuntimeError(
            f"a shuffle brought rank {team.rank} wrong data; this MPI or network can't be trusted"
        )
    return min(team.allgather(int(outgoing.nbytes / seconds)))


def describe(findings: dict[str, Any]) -> str:
    """The findings as lines to read."""
    threads = " ".join(f"{name}={value}" for name, value in findings["threads"].items())
    megabytes = findings["shuffle_bytes_per_second"] / 1e6
    lines = [
        f"mpimine {findings['version']}",
        f"MPI library: {findings['mpi']}",
        f"Launcher: {findings['launcher']}",
        *(_host_line(name, **host) for name, host in findings["hosts"].items()),
        f"Vector path: {findings['vector_path']}",
        f"Threads: {threads}",
        f"Shuffle: ok, {megabytes:,.0f} MB/s on the slowest rank",
        f"Shared write: ok, in {findings['shared_write']} ({', '.join(findings['formats'])})",
    ]
    return "\n".join(lines)


def _host_line(name: str, ranks: list[int], cores: int) -> str:
    line = f"Host {name}: {len(ranks)} rank(s) on {cores} core(s)"
    if len(ranks) > cores:
        line += " (more ranks than cores: results hold, timings don't)"
    return line
