"""The shuffle: rows of typed arrays go to the ranks that they belong to, by Alltoallv.

    route = Route(team, destinations)   # a rank number for each of this rank's rows
    arrived = route.send(rows)          # the rows that all ranks sent here
    answers = route.reply(f(arrived))   # f's answer for each of this rank's rows

Rows travel in rounds of a few megabytes, so buffers stay small and MPI's 32-bit counts suffice.
The gathers at the end of this module are built on the shuffle, and so take values of any size.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from math import prod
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
MOST_SHORT_COUNT = 2**32 - 1  # in a roll call, where it stands for any greater count too


@record(frozen=True)
class Traffic:
    """How many rows go from this rank to each, and come from each."""

    team: Team
    outgoing: Array
    incoming: Array
    most: int  # between any two ranks, which settles the number of rounds
    # Rows that are sent as they lie need no buffer, and may go in one round if MPI can count them.
    is_unbuffered: bool = False

    @classmethod
    def of(cls, team: Team, counts: Array) -> "Traffic":
        """Tell each rank r that `counts[r]` rows are coming. Collective."""
        if team.size > 1 and 4 * team.size <= team.value_bytes:
            table = team.stacked(np.minimum(counts, MOST_SHORT_COUNT, dtype=np.int64).astype("u4"))
            if table.max() < MOST_SHORT_COUNT:
                incoming = table[:, team.rank].astype(np.int64)
                table.reshape(-1)[:: team.size + 1] = 0
                return cls(team, np.array(counts, np.int64), incoming, int(table.max()))
        return cls.of_each(team, np.asarray(counts)[np.newaxis])[0]

    @classmethod
    def of_each(cls, team: Team, counts: Array) -> list["Traffic"]:
        """As `of` for each row of `counts`, in one exchange. Collective."""
        outgoing = np.array(counts, np.int64)
        if team.size == 1:
            return [cls(team, staying, staying, 0) for staying in outgoing]
        told = np.empty((team.size, len(outgoing), 2), np.int64)
        told[..., 0] = outgoing.T
        told[..., 1] = np.delete(outgoing, team.rank, axis=1).max(axis=1, initial=0)
        heard = np.empty_like(told)
        team.run(lambda: team.comm.Ialltoall(told, heard), told.nbytes)
        incoming, most = heard[..., 0].T, heard[..., 1].max(axis=0).tolist()
        return [cls(team, *each) for each in zip(outgoing, incoming, most, strict=True)]

    def reversed(self) -> "Traffic":
        """The traffic that takes one answer back for each row."""
        return replace(self, outgoing=self.incoming, incoming=self.outgoing)

    def is_one_round(self, row_bytes: int) -> bool:
        """Whether there are several ranks, and one round takes all rows. All ranks agree on it."""
        team = self.team
        is_addressable = self.most * row_bytes * team.size <= tuning.mpi_message_bytes
        is_short = self.is_unbuffered or self.most <= _round_rows(team, row_bytes)
        return team.size > 1 and is_addressable and is_short

    def carry(self, rows: Array, order: Array | None = None, out: Array | None = None) -> Array:
        """Send the first of `rows[order]` to rank 0, the next to rank 1, and so on. Collective.

        Returns the rows that arrived here, in the order of their source ranks. They are put
        in `out`, if that is given; it is contiguous, and doesn't overlap `rows`.
        """
        if self.is_one_round(_row_bytes(rows)):
            return carry_all([self], [rows], order, [out])[0]
        return self._carry_in_rounds(rows, order, out)

    def _carry_in_rounds(self, rows: Array, order: Array | None, out: Array | None) -> Array:
        """As `carry`, through buffers of bounded size. A single rank only copies."""
        team, row_bytes = self.team, _row_bytes(rows)
        rows = rows if order is None else np.ascontiguousarray(rows)
        shape = (int(self.incoming.sum()), *rows.shape[1:])
        received = np.empty(shape, rows.dtype) if out is None else out
        if team.size == 1:
            _pick(rows, order, 0, received)
            return received
        step = _round_rows(team, row_bytes)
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


def carry_all(
    traffics: Sequence[Traffic],
    arrays: Sequence[Array],
    order: Array | None = None,
    outs: Sequence[Array | None] | None = None,
) -> list[Array]:
    """`Traffic.carry` for each traffic and its array. Collective.

    Those that take one round go after one roll call.
    """
    team, arrived, exchanges, bytes_sent = traffics[0].team, [], [], 0
    staged_targets = []
    for traffic, given, out in zip(traffics, arrays, outs or [None] * len(arrays), strict=True):
        row_bytes = _row_bytes(given)
        if not traffic.is_one_round(row_bytes):
            arrived.append(traffic._carry_in_rounds(given, order, out))
            continue
        rows = np.ascontiguousarray(given)
        outgoing, incoming = traffic.outgoing.tolist(), traffic.incoming.tolist()
        received = np.empty((sum(incoming), *rows.shape[1:]), rows.dtype) if out is None else out
        arrived.append(received)
        rank, staying = team.rank, outgoing[team.rank]
        first_sent, first_received = sum(outgoing[:rank]), sum(incoming[:rank])
        _pick(rows, order, first_sent, received[first_received : first_received + staying])
        if not traffic.most:
            continue
        # Any number of rows may stay. A buffer leaves them out, so that its offsets fit 32 bits.
        source, target, leaving = rows, received, sum(outgoing) - staying
        if order is not None or rows.nbytes > tuning.mpi_message_bytes:
            source, outgoing[rank] = np.empty((leaving, *rows.shape[1:]), rows.dtype), 0
            _pick(rows, order, 0, source[:first_sent])
            _pick(rows, order, first_sent + staying, source[first_sent:])
        if received.nbytes > tuning.mpi_message_bytes:
            target, incoming[rank] = np.empty_like(received[staying:]), 0
            staged_targets.append((target, received, first_received, staying))
        messages = (
            _message(source, outgoing, row_bytes, rank),
            _message(target, incoming, row_bytes, rank),
        )
        exchanges.append(partial(team.comm.Ialltoallv, *messages))
        bytes_sent += leaving * row_bytes
    if exchanges:
        team.run_all(exchanges, bytes_sent)
    for target, received, first, staying in staged_targets:
        received[:first], received[first + staying :] = target[:first], target[first:]
    return arrived


def _message(rows: Array, counts: list[int], row_bytes: int, rank: int) -> list[object]:
    """As mpi4py takes them: `counts[r]` rows for each rank r, of which `rank`'s are skipped."""
    sizes = [count * row_bytes for count in counts]
    offsets = [0, *accumulate(sizes[:-1])]
    sizes[rank] = 0
    return [bytes_of(rows), (sizes, offsets), MPI.BYTE]


def _row_bytes(rows: Array) -> int:
    return rows.itemsize * prod(rows.shape[1:])


def _round_rows(team: Team, row_bytes: int) -> int:
    """The rows that go to one peer in a round."""
    peer_bytes = max(tuning.shuffle_round_bytes // team.size, tuning.shuffle_least_peer_bytes)
    return max(1, peer_bytes // max(1, row_bytes))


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
    """Send this rank's rows to the rank that all ranks name: by default, rank 0. Collective."""
    if team.size == 1:
        return np.array(rows, order="C")
    lengths = team.stacked(np.array([len(rows)], np.int64))[:, 0]
    incoming = lengths * (team.rank == destination)
    lengths[destination] = 0
    outgoing = _all_to(team, destination, len(rows))
    return Traffic(team, outgoing, incoming, int(lengths.max())).carry(rows)


def send_to_all(team: Team, rows: Array) -> Array:
    """All ranks' rows end to end, on every rank, with no copy made for each."""
    starts = team.offsets(len(rows))
    everyones = np.empty((starts[-1], *rows.shape[1:]), rows.dtype)
    everyones[starts[team.rank] : starts[team.rank + 1]] = rows
    if team.size == 1 or not everyones.nbytes:
        return everyones
    bytes_sent = (team.size - 1) * rows.nbytes
    if everyones.nbytes <= tuning.mpi_message_bytes:
        offsets = starts * _row_bytes(rows)
        target = [bytes_of(everyones), (np.diff(offsets).tolist(), offsets[:-1].tolist()), MPI.BYTE]
        team.run(partial(team.comm.Iallgatherv, MPI.IN_PLACE, target), bytes_sent)
        return everyones
    broadcasts = [
        partial(team.comm.Ibcast, share[span], sender)
        for sender, share in enumerate(map(bytes_of, np.split(everyones, starts[1:-1])))
        for span in spans(0, len(share), tuning.mpi_message_bytes)
    ]
    team.run_all(broadcasts, bytes_sent)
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

    def send_all(self, *arrays: Array) -> list[Array]:
        """As `send` for each array, with fewer roll calls."""
        return carry_all([self.traffic] * len(arrays), arrays, self.order)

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
