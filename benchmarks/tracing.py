"""Run a command as one rank of a job, and record each step from one collective to the next.

    mpirun -n 19 python -m benchmarks.tracing FOLDER core table.h5

Each rank leaves a JSON list of `Step`s in the folder. A step's CPU time ends when the rank enters a
collective, and the next starts when that has completed. So neither waiting nor tracing is counted.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time
from types import FrameType
from typing import Any, NamedTuple

from mpimine.cli.main import main
from mpimine.cli.process import prepare_process


class Step(NamedTuple):
    """One rank's work before a collective, and its part in that."""

    place: str  # the function that called the collective
    cpu_seconds: float
    link_bytes: int  # sent or received, whichever is more
    peers: int  # in an all-to-all exchange, the ranks that it sends to or receives from


Load = tuple[int, int]  # a step's `link_bytes` and `peers`


def _exchange(rank: int, sent: list[int], received: list[int]) -> Load:
    sides = [side[:rank] + side[rank + 1 :] for side in (sent, received)]
    return max(map(sum, sides)), max(len(side) - side.count(0) for side in sides)


def _typed_bytes(message: list[Any]) -> list[int]:
    _, counts, _, types = message
    return [count * datatype.size for count, datatype in zip(counts, types, strict=True)]


def _buffer_bytes(message: Any) -> int:
    return memoryview(message[0] if isinstance(message, list) else message).nbytes


# From a rank's number and a collective's arguments, in the forms that mpimine gives them.
LOADS: dict[str, Callable[..., Load]] = {
    "Iallgather": lambda rank, source, target: (_buffer_bytes(target), 0),
    "Iallgatherv": lambda rank, source, target: (_buffer_bytes(target), 0),
    "Iallreduce": lambda rank, source, target, op: (2 * target.nbytes, 0),  # up a tree, and down
    "Ibcast": lambda rank, data, root=0: (data.nbytes, 0),
    "Ialltoall": lambda rank, source, target: _exchange(
        rank, [row.nbytes for row in source], [row.nbytes for row in target]
    ),
    "Ialltoallv": lambda rank, source, target: _exchange(rank, source[1][0], target[1][0]),
    "Ialltoallw": lambda rank, source, target: _exchange(
        rank, _typed_bytes(source), _typed_bytes(target)
    ),
}


def _place(frame: FrameType | None) -> str:
    """The innermost of mpimine's functions that is no plumbing."""
    while frame:
        module = frame.f_globals["__name__"]
        if module.startswith("mpimine.") and module.split(".")[1] not in ("_mpi", "cli"):
            return f"{module.rpartition('.')[2]}.{frame.f_code.co_name}:{frame.f_lineno}"
        frame = frame.f_back
    return "the command"


class Recorder:
    """The steps of this rank. It also stands in for the request of the running collective."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._request: Any = None
        self._resumed = 0.0

    def traced(self, start: Callable[..., Any], load: Callable[..., Load]) -> Callable[..., Any]:
        """A communicator's method that ends a step, and then starts the collective."""

        def method(comm: Any, *arguments: Any) -> "Recorder":
            seconds = self.step_seconds()
            self.steps.append(Step(_place(sys._getframe()), seconds, *load(comm.rank, *arguments)))
            self._request = start(comm, *arguments)
            return self

        return method

    def step_seconds(self) -> float:
        """The CPU time since the last collective was done."""
        return process_time() - self._resumed

    def Test(self) -> bool:  # named as in mpi4py
        """Whether the collective is done."""
        is_done: bool = self._request.Test()
        self._resumed = process_time()
        return is_done


def _unknown(*_: object) -> Load:
    raise NotImplementedError("this collective needs an entry in benchmarks.tracing.LOADS")


def trace(folder: Path) -> None:
    """Run the command that `sys.argv` has, on a world that records its collectives."""
    prepare_process()  # before MPI starts, as in any command
    from mpi4py import MPI

    recorder = Recorder()
    others = "Ibarrier Igather Igatherv Iscatter Iscatterv Ireduce Iscan Iexscan Isend Irecv"
    methods = {
        name: recorder.traced(getattr(MPI.Intracomm, name), load)
        for name, load in (dict.fromkeys(others.split(), _unknown) | LOADS).items()
    }
    world = type("TracedWorld", (MPI.Intracomm,), methods)(MPI.COMM_WORLD)
    vars(MPI)["COMM_WORLD"] = world
    try:
        main()
    finally:
        recorder.steps.append(Step("the command", recorder.step_seconds(), 0, 0))
        (folder / f"{world.rank}.json").write_text(json.dumps(recorder.steps))


if __name__ == "__main__":
    trace(Path(sys.argv.pop(1)))
