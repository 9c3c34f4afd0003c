"""From the ranks' shares of a result to one whole result in the caller.

The job's layout says what there is. The ranks send their rows of each spread dataset a block at a
time, as they would write them to a file, and the caller puts each block in its final place. All
else comes from rank 0. The job's `unpack` then makes the result, as it does from a pickle.
"""

import os
from contextlib import ExitStack
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, NamedTuple, cast

import numpy as np
from mpi4py import MPI

from mpimine._framework.layout import Dataset, FilePlan, Stored, Stream
from mpimine._framework.n_jobs.channel import Channel
from mpimine._framework.registry import find_job
from mpimine._framework.results import ORIGIN, Result
from mpimine._io.write.hdf5 import Appender
from mpimine._memory.scratch import using_scratch
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, DType

Forms = dict[str, tuple[tuple[int, ...], DType]]  # each spread dataset's shape and type, by path


class Outline(NamedTuple):
    """What a rank sends first."""

    forms: Forms
    groups: dict[str, Any]  # its share of the entries that are no datasets
    common: dict[str, Any] | None  # from rank 0: all that isn't spread


def send_result(channel: Channel, result: Result) -> None:
    """Send this rank's share. Collective."""
    with Team(result.comm) as team:
        contents = find_job(result.job).layout.contents(result)
        plan, groups = FilePlan(team, dict(contents.totals), contents.sizes()), {}
        for entry, value in contents.present().items():
            if not isinstance(entry, Dataset):
                groups[entry.path] = entry.pickled(value)
            elif not entry.derived:
                entry.plan(value, plan)
        for stream in contents.streams:
            needed = [dataset for dataset in stream.datasets if not dataset.derived]
            if stream.compact:
                replaced, compact_stream = stream.compact
                needed = [dataset for dataset in needed if dataset not in replaced]
                plan.add_stream(compact_stream())
            if needed:
                plan.add_stream(Stream(needed, stream.sizes, stream.blocks))
        sender = _RowSender(channel, team, plan)
    common = {
        "job": result.job,
        "datasets": plan.whole,
        "parameters": result.parameters,
        "totals": contents.totals,
        "share": contents.share(),
        "origin": {name: getattr(result, name) for name in ORIGIN},
    }
    channel.send(Outline(sender.forms, groups, common if team.is_root else None))
    for fill in plan.fills:
        fill(cast(Appender, sender))
    channel.send(None)


class _RowSender:
    """Takes the place of a file's `Appender`. Making one is collective."""

    def __init__(self, channel: Channel, team: Team, plan: FilePlan) -> None:
        self._channel = channel
        self.forms: Forms = {}
        self._offsets: dict[str, int] = {}  # in bytes, of this rank's next row
        everyone = team.allgather(plan.spread)
        for path in plan.spread:
            shares = [spread[path] for spread in everyone]
            filled = [share for share in shares if share[1]] or shares  # only these know their type
            dtype, row_shape = np.result_type(*(share[0] for share in filled)), filled[0][2:]
            rows = [int(share[1]) for share in shares]
            self.forms[path] = (sum(rows), *row_shape), dtype
            self._offsets[path] = sum(rows[: team.rank]) * prod(row_shape) * dtype.itemsize

    def append(self, path: str, rows: Array) -> None:
        rows = rows.astype(self.forms[path][1], copy=False)
        self._channel.send((path, self._offsets[path], rows.nbytes))
        self._channel.send_array(rows)
        self._offsets[path] += rows.nbytes


class Gathering(ExitStack):
    """One result on its way to the caller. Spread datasets beyond `most_bytes` go to scratch."""

    def __init__(self, most_bytes: float, scratch: Path) -> None:
        super().__init__()
        self._most_bytes, self._scratch = most_bytes, scratch
        self._lock = Lock()
        self._outlines: dict[int, Outline] = {}
        self._arrays: dict[str, Array] = {}
        self._files: dict[str, int] = {}  # of those arrays that are mapped files

    def receive(self, rank: int, channel: Channel) -> None:
        """Take what one rank's `send_result` sends. Each rank has a thread for this."""
        outline = channel.receive()
        with self._lock:
            if not self._outlines:
                self._allocate(outline.forms)
            self._outlines[rank] = outline
        while block := channel.receive():
            path, start, size = block
            data = self._arrays[path].reshape(-1).view(np.uint8)
            for offset, part in channel.parts(size):
                if path in self._files:  # written past the mapping, the rows don't become resident
                    with using_scratch(self._scratch):
                        os.pwrite(self._files[path], part.data, start + offset)
                else:
                    data[start + offset : start + offset + len(part)] = part

    def _allocate(self, forms: Forms) -> None:
        sizes = {path: prod(shape) * dtype.itemsize for path, (shape, dtype) in forms.items()}
        held = 0
        for path in sorted(sizes, key=sizes.__getitem__):
            shape, dtype = forms[path]
            held += sizes[path]
            if held <= self._most_bytes or not sizes[path]:
                self._arrays[path] = np.empty(shape, dtype)
                continue
            with using_scratch(self._scratch):
                file = self.enter_context(TemporaryFile(dir=self._scratch))  # noqa: SIM115
                os.posix_fallocate(file.fileno(), 0, sizes[path])
                self._arrays[path] = np.asarray(np.memmap(file, dtype, "c", shape=shape))
            self._files[path] = file.fileno()

    def result(self, comm: MPI.Comm, replicated: bool | None) -> Result | None:
        """The whole result, if one was sent, with the caller's own `comm` and `replicated`."""
        if not self._outlines:
            return None
        outlines = [self._outlines[rank] for rank in sorted(self._outlines)]
        common = outlines[0].common
        assert common
        layout, datasets = find_job(common["job"]).layout, common["datasets"] | self._arrays
        for entry in layout.entries:
            if entry.path in outlines[0].groups:
                shares = [outline.groups.pop(entry.path) for outline in outlines]
                datasets[entry.path] = entry.of_all_ranks(shares)
        parameters = _with_replicated(common["parameters"], replicated)
        parts = datasets, parameters, common["totals"], common["share"]
        stored = Stored(Team(MPI.COMM_SELF), layout, *parts)
        stored.comm, stored.is_fresh = comm, True
        result: Result = layout.unpack(stored)
        vars(result).update(common["origin"])
        return result


def _with_replicated(parameters: Any, replicated: bool | None) -> Any:
    """The ranks were told that their rows are shares, which the caller never said."""
    if not isinstance(parameters, dict):
        return parameters
    return {
        name: replicated if name == "replicated" else _with_replicated(value, replicated)
        for name, value in parameters.items()
    }
