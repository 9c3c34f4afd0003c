"""The ranks of one job, and the rule that keeps them from hanging.

Every collective starts with a roll call in which each rank says whether it has failed. A rank that
raises inside `with Team(...)` answers the next roll call on its way out, whichever collective the
others have reached, and then all of them raise. So code may raise anywhere, on any rank, provided
that it talks to other ranks only through `Team`.

The roll call is an Allgather of a fixed size, with room for a small value from each rank. So a
small sum, gather or broadcast is one roll call and nothing more.

A team also holds what the job has to tell its user, which is one of three things:

- a note: the input was odd but clear, and this is how it was read;
- an ambiguity: the input has two likely readings, so the job ends and gives the options for each;
- a warning: the answer is right, but an option has no effect or the job will be slow.
"""

import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate
from types import TracebackType
from typing import Any, Self, TypeVar

import numpy as np
from mpi4py import MPI

from mpimine._memory.workspace import Workspace
from mpimine._mpi.checkpoints import Checkpoints, Suspended
from mpimine._mpi.clock import Clock
from mpimine._mpi.communicators import usable
from mpimine._native.progress import progress
from mpimine._utils.ambiguity import Ambiguity, Keywords, Reading, as_arguments, describe
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine._utils.options import as_keywords
from mpimine._utils.tuning import tuning

T = TypeVar("T")

SPIN_SECONDS = 0.002
NAP_SECONDS = 0.0005

# A rank's answer to a roll call is an int64, and then room for a value.
NUMBER_BYTES = 8
FAILED = -1  # in place of the number
LEAST_ANSWER_BYTES, MOST_ANSWER_BYTES = 16, 1024
# Each with the kinds of number for which it is exact, so that the order of the ranks can't matter.
EXACT_REDUCTIONS: list[tuple[MPI.Op, np.ufunc, str]] = [
    (MPI.SUM, np.add, "iu"),
    (MPI.MAX, np.maximum, "iuf"),
    (MPI.MIN, np.minimum, "iuf"),
    (MPI.BOR, np.bitwise_or, "iu"),
]


class Team:
    """The ranks of a Python call. A command's `Console` is one too, and prints more."""

    def __init__(self, comm: MPI.Comm | None = None) -> None:
        self.comm = usable(MPI.COMM_WORLD if comm is None else comm)
        self.rank = self.comm.rank
        self.size = self.comm.size
        self.is_root = self.rank == 0
        share = tuning.mpi_roll_call_bytes // self.size // NUMBER_BYTES * NUMBER_BYTES
        # The bytes of a value that a roll call carries from each rank.
        self.value_bytes = min(max(share, LEAST_ANSWER_BYTES), MOST_ANSWER_BYTES) - NUMBER_BYTES
        self.clock = Clock()
        self.workspace = Workspace()
        self.checkpoints = Checkpoints()
        # By a column's name in lower case: how its times were written here, and in a model's data.
        self.time_spellings: dict[str, Sequence[Any]] = {}
        self.model_time_spellings: Mapping[str, Sequence[Any]] = {}
        self.notes: list[str] = []  # on rank 0, until `share_notes`
        self._ambiguities: list[Ambiguity] = []  # on rank 0
        self._has_failed = False
        self._display = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if error is None:
                self.refuse_if_ambiguous()
            elif not (self._has_failed or isinstance(error, Suspended)):
                self.roll_call(error)
        except UserError as shared:
            error = shared
            raise
        finally:
            if isinstance(error, UserError):
                error.args = (self.respell(str(error)),)
            self._display.__exit__(None if error is None else type(error), error, None)

    def show_progress(self, as_bar: bool) -> None:
        """Let rank 0 show its progress on stderr, until the team's block ends."""
        if self.is_root:
            self._display.enter_context(progress.shown(as_bar, self.clock.age()))

    def alone(self) -> "Team":
        """A team of this rank only, whose notes, ambiguities and warnings go to this team."""
        single = Team(MPI.COMM_SELF)
        for method in ("note", "ambiguous", "warn"):
            setattr(single, method, getattr(self, method))
        return single

    def respell(self, message: str) -> str:
        """A message that names options by their flags, as this team's user names them."""
        return as_keywords(message)

    def spell(self, options: Keywords) -> str:
        """Options with their values, as this team's user would type them."""
        return as_arguments(options)

    def roll_call(self, error: BaseException | None = None) -> None:
        """Wait for all ranks. If any has failed, raise the lowest such rank's error on all."""
        if self.size > 1 or error is not None:
            self._call_roll(error=error)

    def _call_roll(self, value: bytes | Array = b"", error: BaseException | None = None) -> Array:
        """A roll call. Each rank's row of int64 has its value's length, then the value if it fits.

        An array must be flat, and of bytes.
        """
        length, mine = len(value), bytearray(NUMBER_BYTES + self.value_bytes)
        number = length if error is None else FAILED
        mine[:NUMBER_BYTES] = number.to_bytes(NUMBER_BYTES, sys.byteorder, signed=True)
        if length <= self.value_bytes:
            mine[NUMBER_BYTES : NUMBER_BYTES + length] = bytes(value)
        answers = np.empty((self.size, len(mine) // NUMBER_BYTES), np.int64)
        cpu = time.process_time()
        request = self.comm.Iallgather([mine, MPI.INT64_T], [answers, MPI.INT64_T])
        started = time.perf_counter()
        while not request.Test():  # napping frees the core for the ranks that we wait for
            if time.perf_counter() - started < SPIN_SECONDS:
                os.sched_yield()
            else:
                time.sleep(NAP_SECONDS)
        self.clock.waited(cpu, length if length <= self.value_bytes and self.size > 1 else 0)
        if FAILED in answers[:, 0].tolist():
            self._raise_together(error)
        return answers

    def _raise_together(self, error: BaseException | None) -> None:
        self._has_failed = True
        shared: Exception | None = None
        if isinstance(error, UserError):
            shared = UserError(str(error))
        elif error is not None:
            shared = RuntimeError(f"rank {self.rank} failed with {error!r}")
        everyone = self.comm.allgather((shared, self._ambiguities))
        rank, first = next((rank, said) for rank, (said, _) in enumerate(everyone) if said)
        if isinstance(first, UserError) and (ambiguities := everyone[0][1]):
            # A wrong reading may be what led to the error, so the user gets both at once.
            first.args = (f"{first}\nBesides, {describe(ambiguities, self.spell)}",)
            if isinstance(error, UserError):
                error.args = first.args
        if error is not None and (rank == self.rank or not isinstance(error, UserError)):
            raise error
        raise first from None

    def run(self, start: Callable[[], MPI.Request], bytes_sent: int) -> None:
        """Do one non-blocking collective. Allocate first: nothing may fail after the roll call."""
        self.run_all([start], bytes_sent)

    def run_all(self, starts: Sequence[Callable[[], MPI.Request]], bytes_sent: int) -> None:
        """As `run`, for several collectives in turn after one roll call."""
        self.roll_call()
        cpu = time.process_time()
        for start in starts:
            request = start()
            while not request.Test():
                os.sched_yield()
        self.clock.waited(cpu, bytes_sent if self.size > 1 else 0)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """A named, timed step. A phase inside another counts as part of the outer one."""
        if self.clock.running:
            yield
            return
        if name not in self.clock.costs:
            self.announce(name)
        with self.clock.phase(name), progress.phase(name):
            yield
            self.roll_call()

    def announce(self, phase: str) -> None:
        """Hook for progress lines; a library call prints none."""

    def warn(self, message: str) -> None:
        """Tell of something that leaves the answer right. Only rank 0's call counts."""
        if self.is_root:
            warnings.warn(self.respell(message), stacklevel=2)

    def note(self, message: str, *overruling: Reading) -> None:
        """Tell how an odd but clear input was read, and the options that read it otherwise.

        Only rank 0's call counts, and a note is kept once.
        """
        others = (f"; {meaning}: {self.spell(options)}" for meaning, options in overruling)
        message = self.respell(message) + "".join(others)
        if self.is_root and message not in self.notes:
            self.notes.append(message)
            self.show_note(message)

    def show_note(self, message: str) -> None:
        """A library call logs its notes; its result has them too."""
        import logging

        logging.getLogger("mpimine").info(message)

    def share_notes(self) -> list[str]:
        """Rank 0's notes, on every rank. Refuses an ambiguous input. Collective."""
        self.refuse_if_ambiguous()
        self.notes = self.broadcast(self.notes)
        return self.notes

    def ambiguous(self, finding: str, *readings: Reading) -> None:
        """Record a finding that will end the job. Only rank 0's call counts.

        The caller goes on with either reading, so that one message can cover all findings.
        """
        is_new = all(finding != earlier.finding for earlier in self._ambiguities)
        if self.is_root and is_new:
            self._ambiguities.append(Ambiguity(finding, readings))

    def refuse_if_ambiguous(self) -> None:
        """End the job if any finding was ambiguous: call it once the input is read. Collective."""
        if self._has_failed:
            return
        found, self._ambiguities = self._ambiguities, []
        self.roll_call(UserError(describe(found, self.spell)) if found else None)

    def allreduce(self, values: Array, op: MPI.Op = MPI.SUM) -> Array:
        """All ranks' arrays, combined element by element."""
        combined = np.array(values, order="C")
        if self.size == 1:
            return combined
        flat = combined.reshape(-1)
        if 0 < flat.nbytes <= self.value_bytes:
            for known, reduction, kinds in EXACT_REDUCTIONS:
                if op == known and flat.dtype.kind in kinds:
                    reduction.reduce(self.stacked(flat), axis=0, dtype=flat.dtype, out=flat)
                    return combined
        for span in spans(0, len(flat), tuning.mpi_message_bytes // flat.itemsize):
            self.run(partial(self.comm.Iallreduce, MPI.IN_PLACE, flat[span], op), flat[span].nbytes)
        return combined

    def stacked(self, row: Array) -> Array:
        """(ranks, columns): every rank's flat array. All have one length and type."""
        row = np.ascontiguousarray(row)
        if row.nbytes <= self.value_bytes:
            values = self._call_roll(row.tobytes())[:, 1:].view(np.uint8)
            return values[:, : row.nbytes].copy().view(row.dtype)
        rows = np.empty((self.size, len(row)), row.dtype)
        self.run(partial(self.comm.Iallgather, row, rows), row.nbytes)
        return rows

    def _integers(self, value: int) -> list[int]:
        """Every rank's integer."""
        if self.size == 1:
            return [int(value)]
        mine = int(value).to_bytes(NUMBER_BYTES, sys.byteorder, signed=True)
        integers: list[int] = self._call_roll(mine)[:, 1].tolist()
        return integers

    def sum(self, value: int) -> int:
        """The total of all ranks' integers."""
        return sum(self._integers(value))

    def max(self, value: int) -> int:
        """The greatest of all ranks' integers."""
        return max(self._integers(value))

    def offsets(self, length: int) -> Array:
        """Where each rank's rows start if all are laid end to end, and then their total."""
        return np.array([0, *accumulate(self._integers(length))], np.int64)

    def allgather(self, value: T) -> list[T]:
        """Every rank's value. For small values only."""
        mine = pickle.dumps(value)
        if self.size == 1:
            return [pickle.loads(mine)]  # a copy, as among several ranks
        answers = self._call_roll(mine)
        lengths = answers[:, 0].tolist()
        if max(lengths) <= self.value_bytes:
            data = answers.reshape(-1).view(np.uint8).data
            starts = list(range(NUMBER_BYTES, len(data), NUMBER_BYTES + self.value_bytes))
        else:
            *starts, total = 0, *accumulate(lengths)
            data = np.empty(total, np.uint8).data
            target = [data, (lengths, starts), MPI.BYTE]
            self.run(partial(self.comm.Iallgatherv, mine, target), len(mine))
        parts = zip(starts, lengths, strict=True)
        return [pickle.loads(data[start : start + length]) for start, length in parts]

    def require_same(self, **arguments: object) -> None:
        """Refuse a call whose ranks were given different arguments, which would hang it."""
        if self.size == 1:
            return
        spelled = {
            k: str(sorted(map(str, v)) if isinstance(v, Set) else v) for k, v in arguments.items()
        }
        first, *others = self.allgather(spelled)
        for rank, other in enumerate(others, 1):
            if differing := first.items() ^ other.items():
                name, _ = min(differing)
                raise UserError(
                    f"`{name}` is {first.get(name)} on rank 0 but {other.get(name)} on rank "
                    f"{rank}; all ranks of a call must give the same, so use a `comm` of their "
                    "own for calls that differ"
                )

    def broadcast(self, value: T | None) -> T:
        """Rank 0's value, of any size."""
        if self.size == 1:
            return value  # type: ignore[return-value]
        mine = np.frombuffer(pickle.dumps(value, protocol=5) if self.is_root else b"", np.uint8)
        roots_answer = self._call_roll(mine)[0]
        size = int(roots_answer[0])
        if size <= self.value_bytes:
            data = roots_answer[1:].view(np.uint8)[:size]
        else:
            data = mine if self.is_root else np.empty(size, np.uint8)
            pieces = spans(0, size, tuning.mpi_message_bytes)
            self.run_all([partial(self.comm.Ibcast, data[span]) for span in pieces], len(mine))
        return value if self.is_root else pickle.loads(data.data)  # type: ignore[return-value]

    def on_root(self, decide: Callable[[], T]) -> T:
        """Let rank 0 decide, and tell the others."""
        return self.broadcast(decide() if self.is_root else None)


class SilentTeam(Team):
    """A team's ranks and workspace, but it shows no notes or warnings. For a trial or a re-read."""

    def __init__(self, team: Team) -> None:
        super().__init__(team.comm)
        self.workspace, self._speaking = team.workspace, team

    def respell(self, message: str) -> str:
        return self._speaking.respell(message)

    def spell(self, options: Keywords) -> str:
        return self._speaking.spell(options)

    def warn(self, message: str) -> None:
        pass

    def show_note(self, message: str) -> None:
        pass
