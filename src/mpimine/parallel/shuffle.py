"""The shuffle: rows of typed arrays go to the ranks that they belong to, by Alltoallv."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from mpi4py import MPI

from mpimine.arrays import Array, offsets_of, spans
from mpimine.native._keys import group_order
from mpimine.native.keys import bytes_of
from mpimine.parallel.team import Team

T = TypeVar("T")

ROUND_BYTES = 2 << 20  # what one rank sends in a round: small enough to stay in cache, far below MPI's 2^31
LEAST_PEER_BYTES = 32 << 10
INDEX_ROWS = 1 << 16  # NumPy widens narrow indexes into a copy, which this keeps in cache


def exchange_counts(team: Team, counts: Array) -> Array:
    """How many rows each rank will send here, given how many go from here to each."""
    outgoing, incoming = np.ascontiguousarray(counts, np.int64), np.empty(team.size, np.int64)
    team.run(lambda: team.comm.Ialltoall(outgoing, incoming), outgoing.nbytes)
    return incoming


def exchange(
    team: Team, rows: Array, counts: Array, incoming: Array | None = None, order: Array | None = None
) -> Array:
    """Send the first `counts[0]` of `rows[order]` to rank 0, the next to rank 1, and so on.

    Returns what arrives, by source rank. It goes in rounds through two reused buffers.
    """
    if incoming is None:
        incoming = exchange_counts(team, counts)
    received = np.empty((int(incoming.sum()), *rows.shape[1:]), rows.dtype)
    starts, places = offsets_of(counts).tolist(), offsets_of(incoming).tolist()

    def pick(start: int, out: Array) -> None:
        if order is None:
            out[:] = rows[start : start + len(out)]
        else:
            for span in spans(0, len(out), INDEX_ROWS):
                np.take(rows, order[start:][span], axis=0, out=out[span], mode="clip")

    pick(starts[team.rank], received[places[team.rank] : places[team.rank + 1]])
    elsewhere = np.arange(team.size) != team.rank
    counts, incoming = counts * elsewhere, incoming * elsewhere
    row_bytes = max(1, np.empty(rows.shape[1:], rows.dtype).nbytes)
    step = max(1, max(ROUND_BYTES // team.size, LEAST_PEER_BYTES) // row_bytes)
    outbox, inbox = (np.empty((np.minimum(n, step).sum(), *rows.shape[1:]), rows.dtype) for n in (counts, incoming))

    def message(box: Array, offsets: Array) -> list[object]:
        return [bytes_of(box), ((np.diff(offsets) * row_bytes).tolist(), (offsets[:-1] * row_bytes).tolist()), MPI.BYTE]

    for done in range(0, team.max(counts.max()), step):
        out_at, in_at = (offsets_of(np.clip(n - done, 0, step)) for n in (counts, incoming))
        for peer in np.flatnonzero(counts > done):
            pick(starts[peer] + done, outbox[out_at[peer] : out_at[peer + 1]])
        send = partial(team.comm.Ialltoallv, message(outbox, out_at), message(inbox, in_at))
        team.run(send, int(out_at[-1]) * row_bytes)
        for peer in np.flatnonzero(incoming > done):
            part = inbox[in_at[peer] : in_at[peer + 1]]
            received[places[peer] + done :][: len(part)] = part
    return received


class Route:
    """A destination for each row, good for any number of arrays and for answers going back."""

    def __init__(self, team: Team, destinations: Array) -> None:
        self.team = team
        self.order, self.counts = group_order(destinations.astype(np.uint32, copy=False), team.size)
        self.incoming = exchange_counts(team, self.counts)

    def send(self, rows: Array) -> Array:
        """The rows bound for this rank, by source rank and then in their order there."""
        return exchange(self.team, rows, self.counts, self.incoming, self.order)

    def reply(self, answers: Array) -> Array:
        """Take an answer for each row that arrived here; give the answer for each row that left."""
        returned = exchange(self.team, answers, self.incoming, self.counts)
        in_order = np.empty_like(returned)
        in_order[self.order] = returned
        return in_order


def send_to(team: Team, rows: Array, destination: int = 0) -> Array:
    """Send all of this rank's rows to one rank; by default, gather on rank 0."""
    return exchange(team, rows, len(rows) * (np.arange(team.size) == destination))


def fold(team: Team, value: T, combine: Callable[[T, T], T]) -> T:
    """Combine all ranks' values in rank order, in a binary tree, and give every rank the result."""
    stride = 1
    while stride < team.size:
        sends = team.rank % (2 * stride) == stride
        payload = np.frombuffer(pickle.dumps(value, protocol=5) if sends else b"", np.uint8)
        arrived = send_to(team, payload, team.rank - stride)
        if len(arrived):
            value = combine(value, pickle.loads(arrived.data))
        stride *= 2
    return team.broadcast(value)
