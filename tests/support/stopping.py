"""Stop a search at a chosen chance for a checkpoint, which no timing can move.

As a script, under mpirun: `stopping.py SIGNAL RANK CHANCE TUNED JOB WORD ...` runs the command, and
that rank signals itself at that chance. With the SIGNAL `SIGKILL_IN_SAVE` it is killed when it has
written its files for that save, and before rank 0 has made them the checkpoint. With `WAIT`
it makes the file `waiting`, and waits there for a signal, unless SLURM has restarted the job.
"""

import json
import os
import signal
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch


class Killed(Exception):
    """Stands for a SIGKILL on all ranks, where the processes must live on."""


@contextmanager
def at_chance(chance, strike):
    """Call `strike` at this call of `is_due`, counted from 1. Yields a list of all the calls."""
    from mpimine._mpi.checkpoints import SavedSearch

    is_due, calls = SavedSearch.is_due, []

    def counted(self):
        calls.append(self)
        if len(calls) == chance:
            strike()
        return is_due(self)

    with patch.object(SavedSearch, "is_due", counted):
        yield calls


def killed_at(chance, run):
    """`run()`, or None if it got as far as this chance; and the number of chances that it met."""

    def kill():
        raise Killed

    with at_chance(chance, kill) as calls:
        try:
            return run(), len(calls)
        except Killed:
            return None, len(calls)


def main(name, rank, chance, tuned, job, *words):
    from mpimine.cli.process import prepare_process

    if job == "python":  # as a job script's launcher, it is given `python -m mpimine.JOB`
        job, words = words[1].removeprefix("mpimine."), words[2:]
    prepare_process()
    from mpi4py import MPI

    from mpimine._mpi import checkpoints
    from mpimine._native import _status
    from mpimine._utils.tuning import tuning
    from mpimine.cli.console import run_command

    def strike():
        if MPI.COMM_WORLD.rank != int(rank):
            return
        if name == "WAIT":
            if "SLURM_RESTART_COUNT" not in os.environ:
                Path("waiting").touch()
                while not (number := _status.take_deferred()):
                    time.sleep(0.01)
                signal.raise_signal(number)
            return
        if name != "SIGKILL_IN_SAVE":
            os.kill(os.getpid(), getattr(signal, name))
            return
        sync, files = checkpoints._sync, count(1)

        def sync_and_die(stream):
            sync(stream)
            if next(files) == 2:  # the log, and then the state
                os.kill(os.getpid(), signal.SIGKILL)

        checkpoints._sync = sync_and_die

    with tuning.replaced(**json.loads(tuned)), at_chance(int(chance), strike):
        sys.exit(run_command(job, list(words)))


if __name__ == "__main__":
    main(*sys.argv[1:])
