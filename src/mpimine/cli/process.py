"""A command's process: its environment, its signals and its two output streams.

This module imports no heavy library, since the thread counts must be set before NumPy loads.
"""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn, TextIO

from mpimine._utils.errors import UserError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class HidePandas:
    """No command needs pandas, but pyarrow imports it if it can, which costs each rank 0.3 s."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        """Leave every other import to the next finder."""
        if name == "pandas":
            raise ModuleNotFoundError(name)


def prepare_process() -> None:
    """One thread, a quick start, and output that no character can break."""
    for name in THREAD_VARIABLES:  # a rank has one core
        os.environ.setdefault(name, os.environ.get("OMP_NUM_THREADS", "1"))
    # Arrow's own pool claims 1 GB of a `ulimit` at once.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # UCX spends 40 ms hooking the allocator, for the sake of a network card's pinned memory.
    if _is_mpich_on_one_host():
        os.environ.setdefault("UCX_MEM_EVENTS", "no")
    # Python's own handler would wait for a kernel to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.meta_path.insert(0, HidePandas())
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.disable()  # imports make many objects and no garbage; `run_command` turns it on again


def _is_mpich_on_one_host() -> bool:
    ranks_here = os.environ.get("MPI_LOCALNRANKS")
    return ranks_here is not None and ranks_here == os.environ.get("PMI_SIZE")


# Those that end a process and are sent from outside: by a user, a terminal, a scheduler or a limit.
STOP_SIGNALS = (
    signal.SIGTERM,
    signal.SIGINT,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGXCPU,
)


class Stopped(BaseException):
    """A signal has stopped the command. The message is the signal's name."""


def fatal_signals() -> list[int]:
    """Those of `STOP_SIGNALS` that are not ignored, as under `nohup`, or handled in Python."""
    return [number for number in STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]


@contextmanager
def tidy_on_signals() -> Iterator[None]:
    """While scratch files exist, a signal unwinds the stack to remove them. Otherwise it kills."""
    fatal = fatal_signals()

    def stop(number: int, _: object) -> NoReturn:
        for other in fatal:  # a second signal must not cut the tidying short
            signal.signal(other, lambda *_: None)
        raise Stopped(signal.Signals(number).name)

    for number in fatal:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def print_result(text: object) -> None:
    """Print to stdout. A reader that has left, as `head` does, is no fault; a full disk is one."""
    error = _print(text, sys.stdout)
    if error and not isinstance(error, BrokenPipeError):
        raise UserError(f"can't write to standard output: {error.strerror}")


def print_note(text: str) -> None:
    """Print to stderr, if anyone can read it."""
    _print(text, sys.stderr)


def complain(command: str, error: Exception) -> None:
    """Print the one message with which a command fails."""
    print_note(f"mpimine {command}: error: {error}")


def _print(text: object, stream: TextIO | None) -> OSError | None:
    if stream is None:  # closed before Python started
        return None
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again at exit
        return error
    return None
