"""The program of a rank that `n_jobs` starts: it makes one call after another for its caller.

    python -m mpimine._framework.n_jobs.rank SOCKET

The caller sends a `CallRequest` and this rank's share of the data. The rank answers with messages
that each start with a word: any number of "warning" and "note", perhaps a "result", and at last
"done" or "failed".
"""

import ctypes
import fcntl
import gc
import io
import logging
import os
import select
import signal
import socket
import struct
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple

from mpimine._framework.n_jobs.channel import Channel
from mpimine._memory.workspace import give_back_memory
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # the C library's numbers for `mallopt`
HEAP_BLOCK_SHARE = 1 / 32  # of the budget


class CallRequest(NamedTuple):
    """A call, and the state of the process in which it was made."""

    module: str
    name: str  # of a function or an estimator's class
    method: str | None
    state: dict[str, Any]  # the estimator's parameters, and None for each attribute of a past fit
    keywords: dict[str, Any]  # but for those that are shared out
    folder: str | None
    caller_bytes: int
    rank_bytes: int  # about each rank's budget
    is_terminal: bool  # whether the caller's stderr can show a bar in place
    tuned: dict[str, Any]


def peer_of(link: socket.socket) -> int | None:
    """The id of the process at the other end, or None if it is another user's."""
    credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    process, user, _ = struct.unpack("iII", credentials)
    return process if user == os.geteuid() else None


def main(address: str) -> None:
    """Serve the caller that listens there, until it hangs up."""
    link = socket.socket(socket.AF_UNIX)
    link.connect(f"\0{address}")
    if peer_of(link) is None:
        raise ConnectionRefusedError("the socket is another user's")
    shared_file, lifeline, stderr = socket.recv_fds(link, 1, 3)[1]
    channel = Channel(link, shared_file)
    with _dying_with_caller(lifeline):
        from mpimine._mpi.launch import unlink_shared_memory
        from mpimine._mpi.team import Team

        team = Team()
        unlink_shared_memory(team)
        channel.send((team.rank, team.size))
    os.dup2(stderr, sys.stderr.fileno())
    warnings.simplefilter("always")  # the caller's filters decide
    warnings.showwarning = lambda text, kind, *_: channel.send(("warning", str(text), _known(kind)))
    logging.getLogger("mpimine").addHandler(_NoteSender(channel))
    logging.getLogger("mpimine").setLevel(logging.INFO)
    gc.freeze()
    with suppress(EOFError):
        while True:
            os.chdir("/")  # so that an idle rank keeps no folder busy
            select.select([link], [], [])
            if not link.recv(1, socket.MSG_PEEK):
                return
            with _dying_with_caller(lifeline):
                _answer(channel)
            gc.collect()
            gc.freeze()  # what is left was imported, and need not be searched again
            give_back_memory()


@contextmanager
def _dying_with_caller(lifeline: int) -> Iterator[None]:
    """Have Linux kill this rank when the pipe's other end closes, however the caller ends.

    A Python thread couldn't watch for that, since a kernel may hold Python's lock for minutes.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:  # it has closed already
        signal.raise_signal(signal.SIGKILL)
    yield
    fcntl.fcntl(lifeline, fcntl.F_SETFL, 0)


def _known(kind: type[Warning]) -> type[Warning]:
    return next(base for base in kind.__mro__ if base.__module__ == "builtins")


class _NoteSender(logging.Handler):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send(("note", record.getMessage(), record.levelno))


class _Stderr(io.TextIOWrapper):
    """A pipe to the caller, which passes for the caller's own stream."""

    is_terminal = False

    def isatty(self) -> bool:
        return self.is_terminal


def _answer(channel: Channel) -> None:
    try:
        gc.disable()  # a share may be millions of lists, and none is garbage
        request, share = channel.receive(), channel.receive()
        gc.enable()
        _take_over_state(request)
        with tuning.replaced(**request.tuned):
            channel.send(("done", _call(channel, request, request.keywords | share)))
    except EOFError:
        raise
    except Exception as error:
        channel.send(("failed", _portable(error)))


def _take_over_state(request: CallRequest) -> None:
    from mpimine._framework import budget

    if request.folder:
        os.chdir(request.folder)
    budget.caller_bytes = request.caller_bytes
    _reuse_freed_memory(request.rank_bytes)
    stream = _Stderr(io.FileIO(2, "w", closefd=False), "utf-8", "replace", write_through=True)
    stream.is_terminal = request.is_terminal
    sys.stderr = sys.__stderr__ = stream  # type: ignore[misc]


def _reuse_freed_memory(budget: int) -> None:
    """Have large arrays come from the heap, since Linux must zero each page that is mapped anew.

    The heap keeps up to two such blocks free at its end, so their size follows the budget.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for most in (32 << 20, 256 << 20):  # an older glibc refuses the second
            block_bytes = min(max(int(budget * HEAP_BLOCK_SHARE), 1 << 20), most)
            if mallopt(M_MMAP_THRESHOLD, block_bytes):
                mallopt(M_TRIM_THRESHOLD, 2 * block_bytes)


def _call(channel: Channel, request: CallRequest, keywords: dict[str, Any]) -> Any:
    """Make the call and send its result. Returns whatever else the caller needs."""
    from mpimine._framework.n_jobs.gathering import send_result
    from mpimine._framework.results import Result

    public = getattr(import_module(request.module), request.name)
    if request.method is None:
        result = rest = public(**keywords)
    elif request.method == "fit":
        result, rest = _fit(public, request.state, keywords)
    else:
        return getattr(public, request.method)(**keywords)
    if not isinstance(result, Result):
        return rest
    channel.send(("result",))
    send_result(channel, result)
    return None if rest is result else rest


def _fit(kind: Any, state: dict[str, Any], keywords: dict[str, Any]) -> tuple[Any, Any]:
    """The fit's result; and the other attributes that it sets, and the earlier ones it drops."""
    earlier = {name: None for name in state if name.endswith("_")}
    parameters = {name: value for name, value in state.items() if name not in earlier}
    fitted, blank = kind(**parameters), kind(**parameters)
    vars(fitted).update(earlier)
    own = vars(fitted.fit(**keywords))
    if (result := own.get("result_")) is not None:
        blank._adopt(result)  # which the caller does too, with the whole result
    untouched = {name for name in earlier if own.get(name) is None}
    attributes = {name: own[name] for name in own.keys() - vars(blank).keys() - untouched}
    return result, (attributes, earlier.keys() - own.keys())


def _portable(error: Exception) -> Exception:
    """An error that the caller can unpickle. One that is no mistake of the user's has its trace."""
    if isinstance(error, UserError):
        return type(error)(*error.args)
    kind = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
    portable: Exception = RuntimeError(repr(error))
    with suppress(TypeError):
        portable = kind(str(error))
    portable.add_note("On a rank of n_jobs:\n" + "".join(traceback.format_exception(error)))
    return portable


if __name__ == "__main__":
    import_module("mpimine._framework.n_jobs.rank").main(sys.argv[1])
