"""A fault ends the whole job, with a non-zero status, and leaves no file behind."""

import json
import os
import signal
import sys
import time
from itertools import cycle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from mpimine._framework.registry import JOBS
from tests.support.launching import HERE, finish
from tests.support.testbed import wait_for

DEADLINE = 10  # seconds from the fault: a promise that the job doesn't hang, not a measure of speed
FAULTS = ["exception", "kill", "memory"]
# Every job runs on its sample. These options bring more phases.
OPTIONS = {
    "core": ["--reduct", "--all-reducts"],
    "itemsets": ["--method=prefix"],
    "rules": ["--method=son", "--min-support=0.2"],
    "dbscan": ["--suggest-eps"],
}


@pytest.fixture
def earlier_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out.h5").write_text("an earlier result")
    yield
    assert Path("out.h5").read_text() == "an earlier result"
    # A launcher may end before the ranks have tidied up.
    wait_for(lambda: [path.name for path in Path().glob("*out*")] == ["out.h5"])


def faulty(fault, phase, job="core", output="out.h5"):
    return [HERE / "faulty_job.py", fault, phase, job, *OPTIONS.get(job, []), "-o", output]


def struck():
    """When the fault came, and to which process."""
    wait_for(Path("fault").exists)
    facts = json.loads(Path("fault").read_text())
    Path("fault").unlink()
    return facts


def assert_all_ranks_end(launcher, ranks, fault, phase, job):
    done = launcher.run(launcher.python(ranks, *faulty(fault, phase, job)))
    context = f"{fault} in {phase}:\n{done.stderr}"
    assert Path("fault").exists(), context
    assert time.time() - struck()["time"] < DEADLINE, context
    if fault == "kill":  # each launcher passes the signal's number on in one of these ways
        assert done.returncode in (signal.SIGKILL, 128 + signal.SIGKILL), context
    else:
        status, said = {"exception": (1, "ZeroDivisionError"), "memory": (2, "Out of memory")}[
            fault
        ]
        assert done.returncode == status and said in done.stderr, context


@pytest.mark.parametrize("job", JOBS)
def test_a_fault_on_one_rank_in_each_phase(launcher, earlier_result, job, request):
    """The kinds of fault take turns, and each job starts with another.

    Only the long profile tries every phase. The others try every third, and the writing.
    """
    phases = launcher.mpimine(job, *OPTIONS.get(job, []), "--json", "-o", "whole.h5").json["phases"]
    first = list(JOBS).index(job) % len(FAULTS)
    assert len(phases) >= 2
    if request.config.getoption("--hypothesis-profile") != "long":
        phases = [*list(phases)[first:-1:3], "write"]
    for phase, fault in zip(phases, cycle(FAULTS[first:] + FAULTS[:first]), strict=False):
        assert_all_ranks_end(launcher, 2, fault, phase, job)


def test_memory_that_runs_out_after_the_rows_are_written_is_named(launcher, earlier_result):
    """The rank must leave the scratch file to rank 0, or that would report it as missing."""
    assert_all_ranks_end(launcher, 2, "memory", "write", "core")


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_in_the_middle_of_writing(launcher, earlier_result, fault):
    assert_all_ranks_end(launcher, 3, fault, "mid-write", "dbscan")


def test_a_half_written_scratch_file_does_not_open(launcher, earlier_result):
    process = launcher.start(launcher.python(2, *faulty("stall", "mid-write", "rules")))
    rank = struck()["process"]
    opens = [h5py.is_hdf5(path) for path in Path().glob(".*.partial")]
    os.kill(rank, signal.SIGKILL)
    assert finish(process, DEADLINE).returncode != 0
    assert opens == [False]


def test_a_killed_job_leaves_no_scratch(launcher, earlier_result):
    launcher.mpimine("generate", "dbscan", "--rows=3000000", "-o", "in.h5")
    scratch = Path("scratch").resolve()
    scratch.mkdir()
    options = ["in.h5", "--eps=0.01", "--memory=180M", f"--scratch={scratch}"]
    process = launcher.start(launcher.python(2, *faulty("stall", "describe", "dbscan"), *options))
    rank = struck()["process"]
    links = Path(f"/proc/{rank}/fd").iterdir()
    spilled = sum(link.stat().st_size for link in links if link.resolve().parent == scratch)
    os.kill(rank, signal.SIGKILL)
    assert finish(process, DEADLINE).returncode != 0
    assert spilled > 0 and list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("number", "phase"),
    [
        (signal.SIGTERM, "compare"),
        (signal.SIGINT, "compare"),
        (signal.SIGTERM, "write"),
        (signal.SIGINT, "write"),
        (signal.SIGHUP, "write"),
    ],
)
def test_a_signal_to_the_launcher(launcher, earlier_result, number, phase):
    process = launcher.start(launcher.python(2, *faulty("stall", phase)))
    struck()
    process.send_signal(number)
    assert finish(process, DEADLINE).returncode != 0


@pytest.mark.parametrize(("name", "ranks"), [("SIGTERM", 2), ("SIGHUP", 2), ("SIGXCPU", 1)])
def test_a_rank_that_is_stopped_while_writing_tidies_up_itself(
    launcher, earlier_result, name, ranks
):
    process = launcher.start(launcher.python(ranks, *faulty("stall", "write")))
    os.kill(struck()["process"], getattr(signal, name))
    done = finish(process, DEADLINE)
    assert done.returncode == 1 and f"stopped by {name}" in done.stderr


def test_nohup_still_keeps_a_job_going(launcher, earlier_result):
    process = launcher.start(["nohup", sys.executable, *faulty("stall", "write", output="new.h5")])
    os.kill(struck()["process"], signal.SIGHUP)
    Path("go on").touch()
    assert finish(process).returncode == 0
    assert h5py.is_hdf5("new.h5")


@pytest.mark.parametrize("name", ["in.h5", "in.parquet", "in.npy", "in.csv.gz"])
def test_a_truncated_input(mpimine, earlier_result, name):
    points = pd.DataFrame(np.random.default_rng(0).random((50_000, 2)), columns=["x", "y"])
    with h5py.File("in.h5", "w") as file:
        file["points"] = points
    points.to_parquet("in.parquet")
    points.to_csv("in.csv.gz", index=False)
    np.save("in.npy", points)
    Path(name).write_bytes(Path(name).read_bytes()[:600_000])
    done = mpimine("dbscan", name, "--eps=0.01", "-o", "out.h5", status=2)
    assert f"can't read {name}" in done.stderr


@pytest.mark.parametrize("elsewhere", [None, "a,d\n1,2\n"], ids=["absent", "another file"])
def test_an_input_that_only_some_ranks_see(launcher, earlier_result, tmp_path, elsewhere):
    Path("in.csv").write_text("a,d\n1,2\n3,4\n")
    Path("other").mkdir()
    if elsewhere:
        Path("other/in.csv").write_text(elsewhere)
    job = [sys.executable, "-m", "mpimine.core", "in.csv", "-o", tmp_path / "out.h5"]
    done = launcher.run(
        [launcher.mpirun, "-n", 2, *job, ":", "-n", 1, "-wdir", tmp_path / "other", *job]
    )
    assert done.returncode == 2
    assert "rank 2 on" in done.stderr and "file system that all hosts share" in done.stderr


def test_a_lone_rank_under_a_launcher_is_refused_with_the_cure(launcher):
    job = [sys.executable, "-m", "mpimine.core"]
    done = launcher.run(job, SLURM_STEP_NUM_TASKS="4", SLURM_PROCID="0")
    assert (done.returncode, done.stdout) == (2, "")
    assert "srun --mpi=pmi2" in done.stderr
