"""Real MPI jobs: whole commands, and a pool of waiting ranks that makes property tests quick."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from socket import AF_UNIX, socket
from tempfile import TemporaryDirectory

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
BIN = Path(sys.executable).parent
SAMPLES = ROOT / "src/mpimine/samples"
JOBS = ["core", "induce", "itemsets", "rules", "dbscan", "hdbscan"]
POOL_RANKS = 4
PATIENCE = 120  # seconds, past which a job is taken to hang
OPEN_MPI = {
    "MPI4PY_LIBMPI": "libmpi.so.40",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",  # skips a search for fast networks at each start
    "OMPI_MCA_btl": "self,vader",
}


def sample_arguments(job):
    name, *options = {
        "core": ["machines.csv", "--reduct"],
        "induce": ["machines.csv"],
        "itemsets": ["baskets.csv", "--min-support", "0.02"],
        "rules": ["baskets.csv", "--min-support", "0.02"],
        "dbscan": ["points.csv", "--eps", "0.35", "--min-samples", "8"],
        "hdbscan": ["points.csv", "--min-cluster-size", "25"],
    }[job]
    return [SAMPLES / name, *options]


class Launcher:
    def __init__(self, library):
        self.library = library
        self.mpirun = "mpirun.openmpi" if library == "openmpi" else BIN / "mpirun"
        self.environment = OPEN_MPI if library == "openmpi" else {}

    def start(self, words, **variables):
        environment = os.environ | self.environment | variables
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(list(map(str, words)), env=environment, text=True, **pipes)

    def python(self, ranks, *words):
        return [self.mpirun, "-n", ranks, sys.executable, *words]

    def run(self, words, **variables):
        return finish(self.start(words, **variables))

    def mpimine(self, command, *words, ranks=2, status=0, **variables):
        done = self.run(self.python(ranks, "-m", f"mpimine.{command}", *words), **variables)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        done.json = json.loads(done.stdout) if "--json" in words and status == 0 else None
        return done


def finish(process, seconds=PATIENCE):
    try:
        stdout, stderr = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        process.terminate()
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class Pool(ExitStack):
    """Ranks of one mpirun, each waiting on a socket for a function to call (see pool_rank.py)."""

    def __init__(self, launcher, **variables):
        super().__init__()
        self._launcher, self._variables, self._ranks = launcher, variables, []

    def _start(self):
        folder = self.enter_context(TemporaryDirectory())
        listener = self.enter_context(socket(AF_UNIX))
        listener.bind(f"{folder}/socket")
        listener.listen()
        listener.settimeout(PATIENCE)
        words = self._launcher.python(POOL_RANKS, HERE / "pool_rank.py", f"{folder}/socket")
        self._process = self._launcher.start(words, OMP_NUM_THREADS="1", **self._variables)
        self.callback(finish, self._process)
        links = [
            self.enter_context(Connection(listener.accept()[0].detach())) for _ in range(POOL_RANKS)
        ]
        self._ranks = sorted(links, key=Connection.recv)

    def call(self, ranks, function, *arguments, tuned=None):
        """Each rank's `function(comm, *arguments)`, with the product's `tuned` set by name."""
        if not self._ranks:
            self._start()
        for link in self._ranks[:ranks]:
            link.send((ranks, function, arguments, tuned or {}))
        try:
            outcomes = [
                link.recv() if link.poll(PATIENCE) else self._give_up()
                for link in self._ranks[:ranks]
            ]
        except (EOFError, ConnectionError):
            self._give_up()
        errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
        assert len(errors) in (0, ranks), f"only some ranks failed: {outcomes}"
        if errors:
            raise next((error for error in errors if "failed with" not in str(error)), errors[0])
        return outcomes

    def _give_up(self):
        self._ranks = []
        self._process.terminate()
        raise AssertionError(f"the ranks hung or died:\n{finish(self._process).stderr}")


def share(comm, rows):
    """A rank's rows. The shares are uneven on purpose, and often empty."""
    start, stop = (len(rows) * rank**2 // comm.size**2 for rank in (comm.rank, comm.rank + 1))
    return rows[start:stop]
