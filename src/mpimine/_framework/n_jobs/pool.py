"""The ranks that `n_jobs` starts. They are kept for the next call, and never outlive the caller.

- An idle rank sleeps on its socket, and ends when that closes.
- A busy rank is killed when its *lifeline* closes: a pipe whose other end only the caller holds.
- The launcher has a session of its own, so Ctrl-C reaches only the caller. It ends with its ranks.

The socket, the shared memory and the launcher's log have no names, so nothing is left to remove.
"""

import atexit
import codecs
import ctypes
import logging
import os
import resource
import select
import socket
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from mpi4py import MPI

from mpimine._framework.n_jobs import rank as rank_program
from mpimine._framework.n_jobs.channel import SLOTS, Channel, Message
from mpimine._framework.n_jobs.gathering import Gathering
from mpimine._memory import machine
from mpimine._mpi.launch import unlink_shared_memory
from mpimine._mpi.launchers import local_launch
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

POLL_SECONDS = 0.05
START_SECONDS = 120
END_SECONDS = 5  # that the launcher gets to end by itself, and again after a SIGTERM
ERROR_SECONDS = 2  # that the other ranks get to raise an error too
MFD_CLOEXEC = 1
LOG_CHARACTERS = 1500
RANK_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    "PYTHONHASHSEED": "0",  # so that all ranks spell an item that is a set alike
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "UCX_MEM_EVENTS": "no",  # saves 40 ms, and only a network card needs it
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
PACKAGE = str(Path(__file__).parents[2]) + os.sep


class Pool:
    """One launcher and its ranks. One thread at a time may use it."""

    def __init__(self, size: int) -> None:
        self.size, self._inherited = size, _inherited()
        self._files: list[IO[bytes] | socket.socket] = []  # all that `forget` must close
        self._links: list[socket.socket] = []
        self._lifelines: list[IO[bytes]] = []
        self._channels: list[Channel] = []
        self._launcher: subprocess.Popen[bytes] | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def start(self) -> None:
        """Start the ranks, and wait until all can talk to each other."""
        if sys.platform != "linux":
            raise UserError("n_jobs starts ranks only on Linux; run the script under mpiexec")
        words, variables = local_launch(self.size)
        unlink_shared_memory(Team(MPI.COMM_SELF))  # the caller is an MPI process too
        variables.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")  # far fewer page faults
        try:
            self._start(words, variables | RANK_VARIABLES)
        except (OSError, EOFError) as error:
            self.end(at_once=True, keeps_log=True)
            reason = self._logged() or str(error) or "it ended without a word"
            raise UserError(
                f"can't start {self.size} ranks with {words[0]}. Try `mpimine doctor -n "
                f"{self.size}`, or leave out n_jobs. The cause: {reason}"
            ) from None

    def _start(self, words: list[str], variables: dict[str, str]) -> None:
        self._log = _memory_file(b"mpimine-log")
        self._files.append(self._log)
        self._stderr, stderr = self._pipe()
        os.set_blocking(self._stderr.fileno(), False)
        address = f"mpimine-{os.urandom(16).hex()}"
        listener = socket.socket(socket.AF_UNIX)
        self._files.append(listener)
        listener.bind(f"\0{address}")
        listener.listen(self.size)
        listener.settimeout(POLL_SECONDS)
        self._launcher = subprocess.Popen(
            [*words, "-m", rank_program.__name__, address],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        deadline = time.monotonic() + START_SECONDS
        channels: list[Channel] = []
        while len(channels) < self.size:
            if self._launcher.poll() is not None:
                raise EOFError
            if time.monotonic() > deadline:
                raise TimeoutError(f"no rank answered in {START_SECONDS} s")
            with suppress(TimeoutError):
                link = listener.accept()[0]
                self._files.append(link)
                if rank_program.peer_of(link) is not None:
                    channels.append(self._connect(link, stderr))
        listener.close()
        stderr.close()
        places = [channel.receive() for channel in channels]
        if any(size != self.size for _, size in places):
            raise OSError("it belongs to another MPI library than the one that mpi4py has loaded")
        self._channels = [channels[places.index((rank, self.size))] for rank in range(self.size)]
        for link in self._links:
            link.settimeout(None)

    def _connect(self, link: socket.socket, stderr: IO[bytes]) -> Channel:
        link.settimeout(START_SECONDS)
        self._links.append(link)
        theirs, ours = self._pipe()
        self._lifelines.append(ours)
        with theirs, _memory_file(b"mpimine-slots") as shared:
            shared.truncate(SLOTS * tuning.n_jobs_slot_bytes)
            socket.send_fds(link, [b"."], [shared.fileno(), theirs.fileno(), stderr.fileno()])
            return Channel(link, shared.fileno())

    def _pipe(self) -> tuple[IO[bytes], IO[bytes]]:
        reading, writing = os.pipe()
        ends = os.fdopen(reading, "rb", buffering=0), os.fdopen(writing, "wb", buffering=0)
        self._files += ends
        return ends

    def suits(self, size: int) -> bool:
        """Whether these ranks are so many, and have what new ones would inherit from the caller."""
        return (self.size, self._inherited) == (size, _inherited())

    def is_ready(self) -> bool:
        """Whether all ranks wait for a call. One may have been killed since the last."""
        hangups = select.poll()  # an idle rank sends nothing, so any event is its end
        for link in self._links:
            hangups.register(link, select.POLLIN)
        return bool(self._channels) and not hangups.poll(0)

    def call(self, request: Message, shares: list[Message], gathering: Gathering) -> list[Any]:
        """Each rank's answer. Meanwhile the ranks' warnings, notes and stderr become the caller's.

        After a `UserError` of all ranks, they are ready for more. Any other error ends them.
        """
        events: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        told: set[tuple[Any, ...]] = set()

        def converse(rank: int) -> Any:
            channel = self._channels[rank]
            channel.send(request)
            channel.send(shares[rank])
            while (message := channel.receive())[0] not in ("done", "failed"):
                if message[0] == "result":
                    gathering.receive(rank, channel)
                else:
                    events.put(message)
            return message[1]

        def relay() -> None:
            if (data := self._stderr.read(1 << 16)) and sys.stderr:
                print(self._decoder.decode(data), end="", file=sys.stderr, flush=True)
            while not events.empty():
                if (event := events.get()) not in told:
                    told.add(event)
                    _tell(*event)

        is_ready = False
        with ThreadPoolExecutor(self.size, "mpimine") as threads:
            try:
                talks = [threads.submit(converse, rank) for rank in range(self.size)]
                pending, deadline = set(talks), float("inf")
                while pending and time.monotonic() < deadline:
                    ended, pending = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
                    relay()
                    if any(map(_error_of, ended)):
                        deadline = min(deadline, time.monotonic() + ERROR_SECONDS)
                    for talk in ended:
                        talk.result()  # an error of the caller's own, or a rank that is gone
                errors = [error for talk in talks if talk.done() and (error := _error_of(talk))]
                is_ready = not pending and all(isinstance(error, UserError) for error in errors)
                if errors:  # the others only tell which rank has failed
                    raise min(errors, key=lambda error: " failed with " in str(error))
                return [talk.result() for talk in talks]
            except EOFError:
                self.end(at_once=True, keeps_log=True)
                raise RuntimeError(
                    "a rank of n_jobs was killed, as when the system runs out of memory; if so, "
                    f"lower `memory` or `n_jobs`. The launcher said: {self._logged() or 'nothing'}"
                ) from None
            finally:
                if not is_ready:
                    self.end(at_once=True)

    def end(self, at_once: bool = False, keeps_log: bool = False) -> None:
        """End the ranks and wait for their launcher. It does no harm to call this again."""
        self._channels = []
        for lifeline in self._lifelines if at_once else ():
            lifeline.close()
        for link in self._links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)  # which also wakes a thread that waits on it
        for file in self._files:
            if isinstance(file, socket.socket) and file not in self._links:
                file.close()  # a rank that is yet to connect then fails
        if launcher := self._launcher:
            for stop in (launcher.terminate, launcher.kill, lambda: None):
                with suppress(subprocess.TimeoutExpired):
                    launcher.wait(END_SECONDS)
                    break
                stop()
        if not keeps_log:
            self.forget()

    def forget(self) -> None:
        """Close this process's ends, and leave the ranks alone."""
        for file in self._files:
            file.close()
        if self._launcher and self._launcher.returncode is None:
            self._launcher.returncode = 0  # in a forked child, which must not wait for it
        self._files, self._links, self._lifelines, self._channels = [], [], [], []

    def _logged(self) -> str:
        if not self._files:
            return ""
        text = os.pread(self._log.fileno(), 1 << 16, 0).decode(errors="replace")
        lines = [line.strip("=- \0") for line in text.splitlines()]
        return "\n".join(filter(None, lines))[-LOG_CHARACTERS:]


def _memory_file(label: bytes) -> IO[bytes]:
    """A file in memory, with no path. conda's Pythons are built without `os.memfd_create`."""
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(label, MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return os.fdopen(descriptor, "w+b", buffering=0)


def _error_of(talk: Future[Any]) -> BaseException | None:
    """The error that a rank has reported."""
    answer = None if talk.exception() else talk.result()
    return answer if isinstance(answer, BaseException) else None


def _tell(kind: str, text: str, detail: Any) -> None:
    if kind == "note":
        logging.getLogger("mpimine").log(detail, text)
    else:
        warn(text, detail)


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """Warn from the line of the user's own code."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, level)


def _inherited() -> object:
    """What ranks take over from the caller when they start. If it changes, they start anew."""
    limits = [resource.getrlimit(kind) for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    status = Path("/proc/self/status")
    lines = status.read_bytes().splitlines() if status.exists() else []
    rights = [line for line in lines if line.startswith((b"Umask", b"Uid", b"Gid"))]
    return dict(os.environ), list(sys.path), machine.own_cores(), limits, rights


class _Keeper:
    """Holds the one pool of this process between calls."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: Pool | None = None
        self._timer: threading.Timer | None = None

    @contextmanager
    def ranks(self, size: int) -> Iterator[Pool]:
        """So many ranks, ready for a call. Calls from several threads take turns."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            pool = self._pool
            try:
                if not (pool and pool.suits(size) and pool.is_ready()):
                    self._end()
                    pool = self._pool = Pool(size)
                    pool.start()
                yield pool
            finally:
                if pool and pool.is_ready():
                    self._timer = threading.Timer(tuning.n_jobs_idle_seconds, self.end_if_idle)
                    self._timer.daemon = True
                    self._timer.start()
                else:
                    self._end(at_once=True)

    def end_if_idle(self) -> None:
        """End the ranks, unless a call is under way."""
        if self._lock.acquire(blocking=False):
            try:
                self._end()
            finally:
                self._lock.release()

    def _end(self, at_once: bool = False) -> None:
        if self._pool:
            self._pool.end(at_once)
        self._pool = None

    def forget(self) -> None:
        """In a forked child: the ranks are the parent's, and must not live on for the child."""
        if self._pool:
            self._pool.forget()
        self._lock, self._pool, self._timer = threading.Lock(), None, None


keeper = _Keeper()
atexit.register(keeper.end_if_idle)
os.register_at_fork(after_in_child=keeper.forget)
