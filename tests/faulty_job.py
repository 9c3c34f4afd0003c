"""`faulty_job.py FAULT PHASE JOB ...` is the real command, in which the last rank meets a fault as a phase ends."""

import os
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from mpimine.cli.main import main
from mpimine.parallel.team import Team

fault, faulty_phase = sys.argv.pop(1), sys.argv.pop(1)
real_phase = Team.phase


@contextmanager
def phase(team, name):
    with real_phase(team, name):
        yield
        if name == faulty_phase and team.rank == team.size - 1:
            Path("fault-time").write_text(str(time.time()))
            if fault == "stall":
                time.sleep(600)
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise {"exception": ZeroDivisionError, "memory": MemoryError}[fault]


Team.phase = phase
main()
