"""The budget, and rows that wait in scratch files."""

import os
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine._framework.budget import open_workspace
from mpimine._memory import machine
from mpimine._memory.options import MemoryOptions
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._mpi.launch import ranks_on_host
from mpimine._mpi.team import Team


@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([1, 3000, 10**9]))
def test_partitions_give_back_their_rows_in_order_wherever_they_waited(
    seed, count, available_bytes
):
    rng, workspace = np.random.default_rng(seed), Workspace(available_bytes=available_bytes)
    points, chosen = rng.random((200, 3)), rng.integers(0, count, 200) // 2 * 2
    partitions = SpillPartitions(workspace, count)
    for rows in np.array_split(np.arange(200), 7):
        partitions.deal(chosen[rows], points[rows], rows.astype(np.int32))
    assert (workspace.spilled_bytes == 0) == (available_bytes == 10**9)
    for partition in range(count):
        wanted = np.flatnonzero(chosen == partition).tolist()
        assert partitions.rows[partition] == len(wanted)
        assert [row for _, rows in partitions.blocks(partition) for row in rows] == wanted
        found, rows = partitions.take(points[:0], np.empty(0, np.int64), partition=partition)
        assert (found.tolist(), rows.tolist()) == (points[wanted].tolist(), wanted)
    assert workspace.held_bytes == 0


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.int32, np.uint64, np.int64])
def test_narrow_partitions_keep_every_integer(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = [sign * 2**bits + step for sign in (1, -1) for bits in (7, 15, 31) for step in (-1, 0)]
    for edge in [least, most, *(edge for edge in edges if least <= edge <= most)]:
        workspace = Workspace(available_bytes=1)
        partitions = SpillPartitions(workspace, narrow=True)
        partitions.append(np.array([3, edge], dtype))
        whole = partitions.whole(np.empty(0, dtype))
        assert (whole.dtype, whole.tolist()) == (dtype, [3, edge])
        assert workspace.spilled_bytes == 2 or not -128 <= edge < 128


def test_a_scratch_file_is_private_has_no_name_and_goes_with_its_partitions(tmp_path):
    def open_files():
        links = Path("/proc/self/fd").iterdir()
        return [link for link in links if str(tmp_path) in os.path.realpath(link)]

    partitions = SpillPartitions(Workspace(available_bytes=1, scratch=tmp_path))
    partitions.append(np.arange(9))
    assert [link.stat().st_mode & 0o777 for link in open_files()] == [0o600]
    assert list(tmp_path.iterdir()) == []
    del partitions
    assert open_files() == []


@pytest.mark.parametrize(
    ("given", "size"), [("250M", 250 << 20), ("1.5 gb", 3 << 29), ("2GiB", 2 << 30), (4096, 4096)]
)
def test_sizes(given, size):
    assert MemoryOptions(memory=given).memory == size


@pytest.mark.parametrize("given", ["500", "0M", "lots", -1])
def test_a_size_needs_its_unit(given):
    with pytest.raises(UserError, match="such as 500M"):
        MemoryOptions(memory=given)


def budget_of(comm, variables, options):
    os.environ.update(variables)
    try:
        with Team(comm) as team:
            open_workspace(team, MemoryOptions(**options))
        return team.workspace.budget
    finally:
        for name in variables:
            del os.environ[name]


@pytest.mark.parametrize(
    ("variables", "mebibytes"),
    [
        ({"SLURM_MEM_PER_NODE": "1200"}, 300),
        ({"SLURM_MEM_PER_CPU": "200", "SLURM_CPUS_PER_TASK": "2"}, 400),
    ],
)
def test_the_default_is_a_ranks_share_of_slurms_limit(on_ranks, variables, mebibytes):
    for ranks in (1, 3, 4):  # of a world of 4, whose other ranks need their shares too
        assert on_ranks(ranks, budget_of, variables, {}) == [mebibytes << 20] * ranks


def ranks_under_slurm(_):
    told = {"SLURM_STEP_TASKS_PER_NODE": "1(x2),3", "SLURM_NODEID": "2"}
    with patch.dict(os.environ, told, clear=True):
        return ranks_on_host()


def test_slurm_tells_how_many_ranks_share_a_host(on_ranks):
    assert on_ranks(1, ranks_under_slurm) == [3]


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_default_is_a_ranks_share_of_a_cgroup_above_it(on_ranks, tmp_path, line, file):
    (tmp_path / "own").write_text(f"5:cpu:/other\n{line}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{1200 << 20}\n")
    places = {
        "_memory.machine.CGROUPS": tmp_path,
        "_memory.machine.OWN_CGROUPS": tmp_path / "own",
    }
    assert on_ranks(2, budget_of, {}, {}, tuned=places) == [300 << 20] * 2


def test_too_small_a_budget_is_refused_with_one_that_does(on_ranks):
    with pytest.raises(UserError, match="can't start in 10M") as caught:
        on_ranks(2, budget_of, {}, {"memory": "10M"})
    least = re.search(r"memory='(\d+)M'", str(caught.value))[1]
    assert on_ranks(2, budget_of, {}, {"memory": f"{least}M"}) == [int(least) << 20] * 2


def require(comm, memory):
    with Team(comm) as team:
        open_workspace(team, MemoryOptions(memory=memory))
        team.workspace.require(5 << 30, "the tree")


def test_the_budget_that_a_refusal_names_is_enough(on_ranks):
    with pytest.raises(UserError, match="the tree must fit") as caught:
        on_ranks(2, require, "1G")
    on_ranks(2, require, re.search(r"memory='(\d+M)'", str(caught.value))[1])


def test_what_must_fit_is_refused_under_a_given_budget():
    workspace = Workspace(is_given=True, budget=200 << 20, available_bytes=100 << 20)
    workspace.require(100 << 20, "the tree")
    with pytest.raises(UserError, match=r"the tree must fit .* Give --memory 42.M"):
        workspace.require(300 << 20, "the tree")


def require_of_slurm(comm, mebibytes, on_others):
    with patch.dict(os.environ, SLURM_MEM_PER_NODE="4000"), Team(comm) as team:
        open_workspace(team, MemoryOptions())
        team.workspace.require(mebibytes << 20, "the tree", on_others=on_others)


def test_the_default_budget_refuses_only_what_passes_the_real_limit(on_ranks):
    on_ranks(4, require_of_slurm, 2000, 0)  # twice a rank's share
    on_ranks(2, require_of_slurm, 1100, None)  # the ranks outside the team leave theirs
    for mebibytes, on_others in [(1100, None), (4000, 0)]:
        with pytest.raises(UserError, match=r"the tree must fit .* limit is 4000M for 4 ranks"):
            on_ranks(4, require_of_slurm, mebibytes, on_others)


def test_a_missing_scratch_folder_is_refused_at_the_start(on_ranks, tmp_path):
    with pytest.raises(UserError, match=r"can't use the scratch folder .*No such file"):
        on_ranks(2, budget_of, {}, {"scratch": tmp_path / "nowhere"})


def test_a_folder_in_memory_is_told_from_one_that_is_not():
    assert machine.is_in_memory(Path("/dev/shm"))
    assert not machine.is_in_memory(Path("/proc"))
