"""The shuffle: rows of typed arrays go to the ranks that they belong to, by Alltoallv.

    route = Route(team, destinations)   # a rank number for each of this rank's rows
    arrived = route.send(rows)          # the rows that all ranks sent here
    answers = route.reply(f(arrived))   # f's answer for each of this rank's rows

Rows travel in rounds of a few megabytes, so buffers stay small and MPI's 32-bit counts suffice.
The gathers at the end of this module are built on the shuffle, and so take values of any size.
"""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from mpi4py import MPI

from mpimine._mpi.team import Team
from mpimine._native._order import group_order, pick_rows
from mpimine._native.keys import bytes_of
from mpimine._utils.arrays import INDEX_ROWS, Array, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

T = TypeVar("T")

MOST_FOLDED = 32  # the ranks in one group of `fold`


@record(frozen=True)
class Traffic:
    """How many rows go from this rank to each, and come from each."""

    team: Team
    outgoing: Array
    incoming: Array
    most: int  # between any two ranks, which settles the number of rounds

    @classmethod
    def of(cls, team: Team, counts: Array) -> "Traffic":
        """Tell each rank r that `counts[r]` rows are coming. Collective."""
        if team.size == 1:
            staying = np.array(counts, np.int64)
            return cls(team, staying, staying, 0)
        own_most = np.delete(counts, team.rank).max(initial=0)
        told = np.column_stack([counts, np.full(team.size, own_most)]).astype(np.int64)
        heard = np.empty_like(told)
        team.run(lambda: team.comm.Ialltoall(told, heard), told.nbytes)
        incoming, others_most = heard.T
        return cls(team, told[:, 0], incoming, int(others_most.max()))

    def reversed(self) -> "Traffic":
        """The traffic that takes one answer back for each row."""
        return replace(self, outgoing=self.incoming, incoming=self.outgoing)

    def carry(self, rows: Array, order: Array | None = None) -> Array:
        """Send the first of `rows[order]` to rank 0, the next to rank 1, and so on. Collective.

        Returns the rows that arrived here, in the order of their source ranks.
        """
        team = self.team
        rows = rows if order is None else np.ascontiguousarray(rows)
        received = np.empty((int(self.incoming.sum()), *rows.shape[1:]), rows.dtype)
        if team.size == 1:
            _pick(rows, order, 0, received)
            return received
        row_bytes = max(1, np.empty(rows.shape[1:], rows.dtype).nbytes)
        step = max(
            1,
            max(tuning.shuffle_round_bytes // team.size, tuning.shuffle_least_peer_bytes)
            // row_bytes,
        )
        source = _Side(team, rows, self.outgoing, step, in_place=order is None)
        target = _Side(team, received, self.incoming, step, in_place=True)

        staying = received[target.starts[team.rank] : target.starts[team.rank + 1]]
        _pick(rows, order, source.starts[team.rank], staying)
        for done in range(0, self.most, step):
            for start, staged in source.staged(done):
                _pick(rows, order, start, staged)
            messages = source.message(done, row_bytes), target.message(done, row_bytes)
            bytes_sent = int(source.counts(done).sum()) * row_bytes
            team.run(partial(team.comm.Ialltoallv, *messages), bytes_sent)
            for start, staged in target.staged(done):
                received[start : start + len(staged)] = staged
        return received


class _Side:
    """The sending or the receiving end of a shuffle, in rounds of `step` rows for each peer.

    MPI works on the array itself where it can. Its offsets have 32 bits, so a larger array goes
    through a small buffer. A round is named by `done`, the rows for each peer before that round.
    """

    def __init__(self, team: Team, rows: Array, counts: Array, step: int, in_place: bool) -> None:
        self.starts = offsets_of(counts)
        self._step = step
        self._totals = np.where(np.arange(team.size) == team.rank, 0, counts)
        self._in_place = (
            in_place and rows.nbytes <= tuning.mpi_message_bytes and rows.flags.c_contiguous
        )
        buffer_shape = (self.counts(0).sum(), *rows.shape[1:])
        self._buffer = rows if self._in_place else np.empty(buffer_shape, rows.dtype)

    def counts(self, done: int) -> Array:
        """The round's rows for each peer."""
        return np.minimum(np.maximum(self._totals - done, 0), self._step)

    def _places(self, done: int) -> Array:
        if self._in_place:
            return self.starts[:-1] + np.minimum(self._totals, done)
        return offsets_of(self.counts(done))[:-1]

    def message(self, done: int, row_bytes: int) -> list[object]:
        """The round, as mpi4py takes it."""
        sizes = self.counts(done) * row_bytes
        offsets = self._places(done) * row_bytes
        return [bytes_of(self._buffer), (sizes.tolist(), offsets.tolist()), MPI.BYTE]

    def staged(self, done: int) -> list[tuple[int, Array]]:
        """For each peer: its first row in the array, and its part of the buffer."""
        if self._in_place:
            return []
        starts = (self.starts[:-1] + done).tolist()
        parts = zip(starts, self._places(done).tolist(), self.counts(done).tolist(), strict=True)
        return [(start, self._buffer[at : at + count]) for start, at, count in parts if count]


def _pick(rows: Array, order: Array | None, start: int, out: Array) -> None:
    if order is None:
        out[:] = rows[start : start + len(out)]
    elif len(out):
        pick_rows(bytes_of(rows), order[start : start + len(out)], out[:1].nbytes, bytes_of(out))


def exchange(team: Team, rows: Array, counts: Array, order: Array | None = None) -> Array:
    """Send `counts[r]` rows to each rank r."""
    return Traffic.of(team, counts).carry(rows, order)


def send_to(team: Team, rows: Array, destination: int = 0) -> Array:
    """Send all of this rank's rows to one rank; by default, gather on rank 0."""
    if team.size == 1:
        return np.array(rows, order="C")
    return exchange(team, rows, _all_to(team, destination, len(rows)))


def send_to_all(team: Team, rows: Array) -> Array:
    """All ranks' rows end to end, on every rank, with no copy made for each."""
    starts = team.offsets(len(rows))
    everyones = np.empty((starts[-1], *rows.shape[1:]), rows.dtype)
    shares = np.split(everyones, starts[1:-1])
    shares[team.rank][:] = rows
    for sender, share in enumerate(map(bytes_of, shares)):
        takers = team.size - 1 if sender == team.rank else 0
        for span in spans(0, len(share), tuning.mpi_message_bytes):
            team.run(partial(team.comm.Ibcast, share[span], sender), takers * len(share[span]))
    return everyones


def _all_to(team: Team, destination: int, count: int) -> Array:
    return np.where(np.arange(team.size) == destination, count, 0)


class Route:
    """A destination for each row, good for any number of arrays and for answers going back."""

    def __init__(self, team: Team, destinations: Array) -> None:
        self.order, self.counts = group_order(destinations.astype(np.uint32, copy=False), team.size)
        self.traffic = Traffic.of(team, self.counts)

    def send(self, rows: Array) -> Array:
        """The rows bound for this rank, by source rank and then in their order there."""
        return self.traffic.carry(rows, self.order)

    def reply(self, answers: Array) -> Array:
        """Take an answer for each row that arrived here; give the answer for each row that left."""
        returned = self.traffic.reversed().carry(answers)
        in_order = np.empty_like(returned)
        for span in spans(0, len(returned), INDEX_ROWS):
            in_order[self.order[span].astype(np.intp)] = returned[span]
        return in_order


def fold(team: Team, value: T, combine: Callable[[T, T], T]) -> T:
    """Combine all ranks' values in rank order, and give every rank the result.

    At each level of a tree, the first rank of a group takes in the others' values. The smaller the
    values, the larger the groups.
    """
    stride = 1  # between the ranks that still hold a value
    while stride < team.size:
        may_send = team.rank % stride == 0 and not team.is_root
        payload = pickle.dumps(value, protocol=5) if may_send else b""
        stride *= min(max(tuning.shuffle_fold_bytes // team.max(len(payload)), 2), MOST_FOLDED)
        leader = team.rank // stride * stride
        sent = np.frombuffer(b"" if leader == team.rank else payload, np.uint8)
        traffic = Traffic.of(team, _all_to(team, leader, len(sent)))
        arrived = traffic.carry(sent)
        for size in traffic.incoming[traffic.incoming > 0].tolist():
            value = combine(value, pickle.loads(arrived[:size].data))
            arrived = arrived[size:]
    return team.broadcast(value)


def gather(team: Team, value: T) -> list[T]:
    """All ranks' values on rank 0, and none elsewhere. They may have any size. Collective."""
    pickled = b"" if team.is_root else pickle.dumps(value, protocol=5)
    bounds = team.offsets(len(pickled))
    arrived = send_to(team, np.frombuffer(pickled, np.uint8))
    if not team.is_root:
        return []
    return [value, *(pickle.loads(part.data) for part in np.split(arrived, bounds[1:-1])[1:])]


def all_rows(team: Team, own: Array) -> Array:
    """All ranks' rows of numbers, end to end, on every rank. Collective."""
    bounds = team.offsets(len(own))
    rows = np.zeros((bounds[-1], *own.shape[1:]), own.dtype)
    rows[bounds[team.rank] : bounds[team.rank + 1]] = own
    return team.allreduce(rows)
