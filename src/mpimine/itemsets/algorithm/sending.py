"""Send baskets to the ranks that will mine them, a block at a time. Every function is collective.

A *seat* is one rank in one turn. What arrives waits in piles, one for each turn.
"""

from collections.abc import Iterator

import numpy as np

from mpimine._memory.spill import Piles
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.shuffle import exchange, send_to_all
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine.itemsets.algorithm.recoded import NO_BASKETS, Streams
from mpimine.itemsets.kernels._baskets import project

SEATS_AT_ONCE = 64  # `project` takes them as the bits of a word


def send_to_seats(team: Team, parcels: Array, lengths: Array, piles: Piles) -> None:
    """`parcels` has a stream for each seat, end to end; `lengths` has the shape (ranks, turns)."""
    arrived = exchange(team, parcels, lengths.sum(axis=1))
    if len(piles) == 1:
        piles.append(arrived)
        return
    lengths = exchange(team, lengths, np.ones(team.size, np.int64))
    by_seat = np.split(arrived, offsets_of(lengths.ravel())[1:-1])
    for turn in np.flatnonzero(lengths.any(axis=0)).tolist():
        piles.append(np.concatenate(by_seat[turn :: len(piles)]), pile=turn)


def stream_of(piles: Piles, turn: int) -> Array:
    """All that arrived for a turn. Not collective."""
    if len(piles) > 1:
        give_back_memory()
    return piles.whole(NO_BASKETS.stream, turn)


def baskets_for_all(team: Team, streams: Streams, wanted: Array, whole: bool) -> Array:
    """All ranks' baskets that hold a `wanted` item; `whole`, or cut off after the last such."""
    piles = Piles(team.workspace, narrow=True)
    for block in streams.in_step(team, copies=team.size):
        own = block.stream if wanted.all() else project(*block, wanted.astype("u8"), 1, whole)[0]
        piles.append(send_to_all(team, own))
    return stream_of(piles, 0)


def baskets_by_turn(
    team: Team, streams: Streams, turns: Array, ranks: Array, whole: bool
) -> Iterator[Array]:
    """For each turn, the baskets that hold an item which this rank mines then.

    `turns` and `ranks` give each item's seat. One pass over the baskets serves several turns.
    """
    for batch in spans(0, int(turns.max(initial=0)) + 1, max(1, SEATS_AT_ONCE // team.size)):
        piles = Piles(team.workspace, batch.stop - batch.start, narrow=True)
        is_in_batch = (batch.start <= turns) & (turns < batch.stop)
        seats = np.where(is_in_batch, ranks * len(piles) + turns - batch.start, -1)
        seat_count = team.size * len(piles)
        groups = [(_holders(seats, span), span) for span in spans(0, seat_count, SEATS_AT_ONCE)]
        for block in streams.in_step(team, copies=seat_count, by_item=True):
            parcels, lengths = [], np.zeros(seat_count, np.int64)
            for holders, span in groups:
                some, lengths[span] = project(*block, holders, span.stop - span.start, whole)
                parcels.append(some)
            some = parcels.pop() if len(parcels) == 1 else joined(parcels, np.uint32)
            send_to_seats(team, some, lengths.reshape(team.size, -1), piles)
        del some
        for turn in range(len(piles)):
            yield _taken(piles, turn)


def _taken(piles: Piles, turn: int) -> Array:
    stream = stream_of(piles, turn)
    piles.clear(turn)
    return stream


def _holders(seats: Array, span: slice) -> Array:
    """Each item's seat as a bit, if it is one of these."""
    among = (span.start <= seats) & (seats < span.stop)
    return among.astype(np.uint64) << (seats % SEATS_AT_ONCE).astype(np.uint64)
