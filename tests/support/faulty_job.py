"""`faulty_job.py FAULT PHASE JOB ...` is the real command, but that its last rank meets a fault.

That comes as the phase ends. The phase `mid-write` stands for the first rows of an HDF5 result.
The file `fault` then says when it came, and to which process.
"""

import json
import os
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from mpi4py import MPI

from mpimine._io.write.hdf5 import Appender
from mpimine._mpi.team import Team
from mpimine.cli.main import main

fault = sys.argv.pop(1)
faulty_phase = sys.argv.pop(1)
real_phase = Team.phase
real_append = Appender.append


def strike(name):
    if name != faulty_phase or MPI.COMM_WORLD.rank != MPI.COMM_WORLD.size - 1:
        return
    Path("fault.new").write_text(json.dumps({"time": time.time(), "process": os.getpid()}))
    Path("fault.new").replace("fault")
    if fault == "stall":
        while not Path("go on").exists():
            time.sleep(0.05)
    elif fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    else:
        raise {"exception": ZeroDivisionError, "memory": MemoryError}[fault]


@contextmanager
def phase(team, name):
    with real_phase(team, name):
        yield
        strike(name)


def append(out, name, rows):
    real_append(out, name, rows)
    strike("mid-write")


Team.phase = phase
Appender.append = append
main()
