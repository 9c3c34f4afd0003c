"""`n_jobs` and `-n`: ranks that mpimine starts. The calls' scenes are in n_jobs_caller.py."""

import json
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from mpimine._framework.n_jobs.shares import shares_of
from mpimine._memory import machine
from mpimine._mpi import launchers
from mpimine._utils.errors import UserError
from mpimine.cli.commands import find_command
from tests.support.launching import HERE, PATIENCE, finish


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_calls_equal_one_ranks_and_leave_nothing_however_they_end(launcher, tmp_path, monkeypatch):
    """One caller plays all scenes, since each start costs a second. In the last it is killed."""
    monkeypatch.chdir(tmp_path)
    scenes = ["every_variant", "every_kind_of_data", "what_stays_in_the_process"]
    scenes += ["what_reaches_the_caller", "interrupted", "rank_killed", "caller_killed"]
    caller = launcher.start([sys.executable, HERE / "n_jobs_caller.py", *scenes])
    try:
        assert caller.wait(3 * PATIENCE) == -signal.SIGKILL, finish(caller).stderr
    finally:
        caller.kill()
    started, deadline = caller.stdout.readline().split(), time.monotonic() + PATIENCE
    while any(map(is_running, started)) and time.monotonic() < deadline:
        time.sleep(0.02)
    left = list(filter(is_running, started))
    next(tmp_path.rglob("fifo")).write_text("")  # which lets the caller's forked child go
    finish(caller)
    assert len(started) >= 3
    assert left == []


def test_a_command_starts_its_own_ranks_with_no_launcher_on_the_path(launcher):
    words = [sys.executable, "-m", "mpimine.core", "-n", "2", "--json"]
    done = launcher.run(words, PATH="", SLURM_JOBID="7", SLURM_NODELIST="elsewhere")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["ranks"] == 2
    assert "warning" not in done.stderr


def warnings_under_a_launcher(comm, n_jobs):
    from mpimine.core import find_core

    with warnings.catch_warnings(record=True, action="always") as caught:
        result = find_core({"a": [comm.rank], "d": [comm.rank]}, n_jobs=n_jobs, comm=comm)
    return result.rows, [str(warning.message).split(":")[0] for warning in caught]


def test_under_a_launcher_nothing_more_is_started(on_ranks):
    said = on_ranks(2, warnings_under_a_launcher, -1)
    assert said == [(2, ["n_jobs has no effect"]), (2, [])]


def test_n_before_the_command_is_sent_to_its_place():
    with pytest.raises(UserError, match="options go after the command"):
        find_command("-n")


def test_a_missing_launcher_is_named(monkeypatch):
    monkeypatch.setattr(launchers.shutil, "which", lambda *_, **__: None)
    with pytest.raises(UserError, match="mpiexec is neither on the PATH nor beside its library"):
        launchers.local_launch(2)


def test_a_small_dev_shm_limits_the_ranks(monkeypatch):
    monkeypatch.setattr(launchers, "_free_shared_bytes", lambda: 5 << 20)
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    assert launchers.most_ranks() == 3
    with pytest.raises(UserError, match="--shm-size"):
        launchers.local_launch(4)


def test_more_ranks_than_the_memory_holds_are_refused(monkeypatch):
    monkeypatch.setattr(launchers, "_free_bytes", lambda: 100 << 20)
    with pytest.raises(UserError, match="before they have any data"):
        launchers.local_launch(4)


def test_a_share_of_arrow_data_holds_only_its_own_rows():
    table = pa.table({"x": np.arange(100_000)})
    for data in (table, table.to_batches()[0], table["x"], {"x": table["x"].chunk(0)}):
        for pickled, arrays in shares_of({"X": data}, len(table), 4):
            assert pickled.nbytes + sum(array.nbytes for array in arrays) < table.nbytes / 3


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("1:cpu,x:/a", {"cpu,x/a/cpu.cfs_quota_us": "5", "cpu,x/a/cpu.cfs_period_us": "10"}, 1),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, 8),
    ],
)
def test_all_cores_heeds_a_cgroups_quota(tmp_path, monkeypatch, own, files, cores):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
    assert machine.usable_cores() == cores
