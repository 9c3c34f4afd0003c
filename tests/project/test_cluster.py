"""The job scripts on a real SLURM, jobs across three hosts, and disks that fill up."""

import errno
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from mpimine._framework.registry import JOBS
from tests.framework.test_results import datasets_in
from tests.support.launching import BIN, HERE, OPEN_MPI, ROOT, Launcher, sample_arguments
from tests.support.testbed import BRIDGE, HOSTS, Sandbox, wait_for

pytestmark = pytest.mark.cluster

LAUNCHERS = {
    "mpirun": {},
    "srun with MPICH": {"MPIMINE_LAUNCHER": "srun --mpi=pmi2 --kill-on-bad-exit=1"},
    "srun with Open MPI": {"MPIMINE_LAUNCHER": "srun --mpi=pmix --kill-on-bad-exit=1", **OPEN_MPI},
}
BY_NODES = ("--nodes=1", "--ntasks-per-node=3")


@pytest.fixture(scope="module")
def slurm():
    # Not in pytest's own folder, whose parents munged finds too private.
    with TemporaryDirectory() as folder, Sandbox(Path(folder)) as sandbox:
        sandbox.start_slurm()
        yield sandbox


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("hosts")) as sandbox:
        sandbox.make_hosts()
        yield sandbox


def submit(slurm, script, *words, size=("--ntasks=3",), **variables):
    done = slurm.run(["sbatch", "--parsable", *size, script, *words], **variables)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def outcome(slurm, job):
    return slurm.final_state(job), (slurm.folder / f"slurm-{job}.out").read_text()


def test_every_job_has_a_script_like_the_others():
    """So one job for each launcher tries them all."""

    def commands(job):
        lines = (ROOT / f"slurm/{job}.sbatch").read_text().replace(job, "JOB").splitlines()
        return [line for line in lines if not line.startswith("# ")]

    assert [job for job in JOBS if commands(job) != commands("core")] == []


@pytest.mark.parametrize(
    ("launch", "job"), list(zip(LAUNCHERS, ["core", "rules", "dbscan"], strict=True))
)
def test_a_script_fills_its_nodes_and_gives_the_usual_result(slurm, mpimine, tmp_path, job, launch):
    words = [*sample_arguments(job), "--json", "-q", "-o", tmp_path / "a result; $x.h5"]
    script = ROOT / f"slurm/{job}.sbatch"
    state, log = outcome(slurm, submit(slurm, script, *words, size=BY_NODES, **LAUNCHERS[launch]))
    assert state == "COMPLETED", log
    assert '"ranks": 3' in log
    mpimine(job, *sample_arguments(job), "-o", "alone.h5", ranks=1)
    assert datasets_in(words[-1]) == datasets_in("alone.h5")


@pytest.mark.parametrize("launch", LAUNCHERS)
def test_a_failed_job_shows_as_failed(slurm, launch):
    killing = f"${{MPIMINE_LAUNCHER:-mpirun}} python {HERE}/faulty_job.py kill compare core"
    killed = submit(slurm, f"--wrap={killing}", **LAUNCHERS[launch])
    refused = submit(slurm, ROOT / "slurm/core.sbatch", "nowhere.csv", **LAUNCHERS[launch])
    state, log = outcome(slurm, refused)
    assert (state, log.count("can't read nowhere.csv")) == ("FAILED", 1)
    assert slurm.final_state(killed) == "FAILED"


def test_a_cancelled_job_leaves_no_result(slurm):
    (slurm.folder / "fault").unlink(missing_ok=True)
    stalling = f"mpirun python {HERE}/faulty_job.py stall write core -o cancelled.h5"
    job = submit(slurm, f"--wrap={stalling}")
    wait_for((slurm.folder / "fault").exists)
    slurm.shell(f"scancel {job}")
    assert slurm.final_state(job) == "CANCELLED"
    assert not list(slurm.folder.glob("*cancelled.h5*"))


def test_a_script_saves_before_the_time_limit_and_requeues_itself(slurm, mpimine, tmp_path):
    tuned = '{"itemset_shortest_round":0,"itemset_longest_round":0,"itemset_walk_seconds":0}'
    launcher = f"mpirun python {HERE}/stopping.py WAIT 0 2 {tuned}"
    words = [*sample_arguments("itemsets"), "--method=prefix", "--json"]
    saving = ["--checkpoint", tmp_path / "saves", "-o", tmp_path / "out.h5"]
    script = ROOT / "slurm/itemsets.sbatch"
    job = submit(slurm, script, *words, *saving, size=["--ntasks=2"], MPIMINE_LAUNCHER=launcher)
    wait_for((slurm.folder / "waiting").exists)
    slurm.shell(f"scancel --batch --signal=USR1 {job}")  # as the script's --signal would
    wait_for(lambda: slurm.shell(f"squeue -h -j {job} -o %T").strip() == "PENDING")
    # SLURM would wait two minutes, and refuses a start in the very second of the last end.
    slurm.shell(f"sleep 2; scontrol update JobId={job} StartTime=now")
    state, log = outcome(slurm, job)
    assert state == "COMPLETED", log
    assert log.count("stopped by SIGUSR1") == 1 and '"resumed": true' in log
    mpimine("itemsets", *words, "-o", "alone.h5", ranks=1)
    assert datasets_in("out.h5") == datasets_in("alone.h5")


def test_the_wrong_launcher_is_refused(slurm):
    state, log = outcome(slurm, submit(slurm, ROOT / "slurm/core.sbatch", MPIMINE_LAUNCHER="srun"))
    assert (state, log.count("MPI sees only one")) == ("FAILED", 1)
    done = slurm.run([BIN / "mpirun", "-n", 2, sys.executable, "-m", "mpimine.core"], **OPEN_MPI)
    assert (done.returncode, done.stderr.count("MPI sees only one")) == (2, 1)


def test_a_sweep_by_script_and_by_submitting_itself(slurm):
    words = ["core", "--rows=1000", "--repeats=1", "--experiments=speedup", "-o"]
    jobs = [submit(slurm, ROOT / "slurm/scaling.sbatch", *words, "scripted", size=BY_NODES)]
    done = slurm.run(
        ["mpimine", "scaling", *words, "it's $mine", "--ranks", 2, 3, "--slurm", "--json"]
    )
    jobs.append(json.loads(done.stdout)["slurm_job"])
    assert list(map(slurm.final_state, jobs)) == ["COMPLETED"] * 2
    for folder in ("scripted", "it's $mine"):
        assert list(pd.read_csv(slurm.folder / folder / "scaling.csv")["ranks"]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("job", "option"),
    [("core", "--reduct"), ("rules", "--min-count=200"), ("dbscan", "--eps=0.05")],
)
def test_three_hosts_over_tcp(hosts, mpimine, tmp_path, job, option):
    mpimine("generate", job, "--rows=200000", "-o", "in.h5", ranks=1)
    mpimine(job, "in.h5", option, "-o", "alone.h5", ranks=1)
    remote = ["-launcher", "ssh", "-launcher-exec", hosts.folder / "ssh", "-localhost", BRIDGE]
    launch = [BIN / "mpirun", *remote, "-hosts", ",".join(HOSTS), "-ppn", 2, "-n", 6]
    command = [sys.executable, "-m", f"mpimine.{job}", tmp_path / "in.h5", option, "--json"]
    output = ["-o", tmp_path / "spread.h5"]
    before = hosts.bytes_between_hosts()
    done = hosts.run([*launch, *command, *output], UCX_TLS="tcp,self", FI_PROVIDER="tcp")
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert list(summary["hosts"]) == list(HOSTS)
    assert datasets_in("spread.h5") == datasets_in("alone.h5")
    sent = sum(phase["bytes_sent"] for phase in summary["phases"].values())
    assert hosts.bytes_between_hosts() - before > sent / 3


@pytest.mark.parametrize(
    ("library", "name"), [("mpich", "out.h5"), ("mpich", "out.csv"), ("openmpi", "out.parquet")]
)
def test_a_full_disk(tmp_path, library, name):
    launcher = Launcher(library)
    words = launcher.python(3, "-m", "mpimine.dbscan", "-o", f"small/{name}")
    with Sandbox(tmp_path) as sandbox:
        sandbox.shell(f"mkdir small; mount -t tmpfs -o size=12k none small; date > small/{name}")
        earlier = sandbox.shell(f"cat small/{name}")
        done = sandbox.run(words, **launcher.environment)
        assert done.returncode == 2, done.stderr
        assert done.stderr.count(os.strerror(errno.ENOSPC)) == 1
        assert sandbox.shell(f"ls -A small; cat small/{name}") == f"{name}\n{earlier}"


def test_a_scratch_folder_that_fills(mpimine, tmp_path):
    mpimine("generate", "dbscan", "--rows=3000000", "-o", "in.h5")
    job = ["-m", "mpimine.dbscan", "in.h5", "--eps=0.01", "--memory=180M", "--scratch=small"]
    with Sandbox(tmp_path) as sandbox:
        sandbox.shell("mkdir small; mount -t tmpfs -o size=1m none small; echo earlier > out.h5")
        done = sandbox.run([BIN / "mpirun", "-n", 2, "python", *job, "-o", "out.h5"])
        assert sandbox.shell("ls -A small; cat out.h5") == "earlier\n"
    assert done.returncode == 2, done.stderr
    assert done.stderr.count("is itself in memory") == 1
    assert done.stderr.count(os.strerror(errno.ENOSPC)) == 1


def test_a_disk_that_fills_at_any_page(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        sandbox.shell("mkdir small; mount -t tmpfs none small")
        done = sandbox.run([BIN / "mpirun", "-n", 2, "python", "-m", "mpi4py", HERE / "filling.py"])
    assert done.returncode == 0, done.stderr
    refusals = json.loads(done.stdout)
    assert len(refusals) == 4 and min(refusals.values()) >= 2
