"""Send baskets to the ranks that will mine them, a block at a time. Every function is collective.

A *seat* is one rank in one pass. What arrives waits in partitions, one for each pass.
"""

from collections.abc import Iterator

import numpy as np

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.shuffle import exchange, send_to_all
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine.itemsets.algorithm.baskets import NO_BASKETS, Streams
from mpimine.itemsets.kernels._baskets import project

SEATS_AT_ONCE = 64  # `project` takes them as the bits of a word


def send_to_seats(team: Team, parcels: Array, lengths: Array, partitions: SpillPartitions) -> None:
    """`parcels` has a stream for each seat, end to end; `lengths` has the shape (ranks, passes)."""
    arrived = exchange(team, parcels, lengths.sum(axis=1))
    if len(partitions) == 1:
        partitions.append(arrived)
        return
    lengths = exchange(team, lengths, np.ones(team.size, np.int64))
    by_seat = np.split(arrived, offsets_of(lengths.ravel())[1:-1])
    for pass_number in np.flatnonzero(lengths.any(axis=0)).tolist():
        partitions.append(
            np.concatenate(by_seat[pass_number :: len(partitions)]), partition=pass_number
        )


def stream_of(partitions: SpillPartitions, pass_number: int) -> Array:
    """All that arrived for a pass. Not collective."""
    if len(partitions) > 1:
        give_back_memory()
    return partitions.whole(NO_BASKETS.stream, pass_number)


def baskets_for_all(team: Team, streams: Streams, wanted: Array, whole: bool) -> Array:
    """All ranks' baskets that hold a `wanted` item; `whole`, or cut off after the last such."""
    partitions = SpillPartitions(team.workspace, narrow=True)
    for block in streams.in_step(team, copies=team.size):
        own = block.stream if wanted.all() else project(*block, wanted.astype("u8"), 1, whole)[0]
        partitions.append(send_to_all(team, own))
    return stream_of(partitions, 0)


def baskets_by_pass(
    team: Team, streams: Streams, passes: Array, ranks: Array, whole: bool
) -> Iterator[Array]:
    """For each pass, the baskets that hold an item which this rank mines then.

    `passes` and `ranks` give each item's seat. One reading of the baskets serves several passes.
    """
    for batch in spans(0, int(passes.max(initial=0)) + 1, max(1, SEATS_AT_ONCE // team.size)):
        partitions = SpillPartitions(team.workspace, batch.stop - batch.start, narrow=True)
        is_in_batch = (batch.start <= passes) & (passes < batch.stop)
        seats = np.where(is_in_batch, ranks * len(partitions) + passes - batch.start, -1)
        seat_count = team.size * len(partitions)
        groups = [(_holders(seats, span), span) for span in spans(0, seat_count, SEATS_AT_ONCE)]
        for block in streams.in_step(team, copies=seat_count, by_item=True):
            parcels, lengths = [], np.zeros(seat_count, np.int64)
            for holders, span in groups:
                some, lengths[span] = project(*block, holders, span.stop - span.start, whole)
                parcels.append(some)
            some = parcels.pop() if len(parcels) == 1 else joined(parcels, np.uint32)
            send_to_seats(team, some, lengths.reshape(team.size, -1), partitions)
        del some
        for pass_number in range(len(partitions)):
            yield _taken(partitions, pass_number)


def _taken(partitions: SpillPartitions, pass_number: int) -> Array:
    stream = stream_of(partitions, pass_number)
    partitions.clear(pass_number)
    return stream


def _holders(seats: Array, span: slice) -> Array:
    """Each item's seat as a bit, if it is one of these."""
    among = (span.start <= seats) & (seats < span.stop)
    return among.astype(np.uint64) << (seats % SEATS_AT_ONCE).astype(np.uint64)
