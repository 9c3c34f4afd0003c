"""Send baskets to the ranks that will mine them, a block at a time. Every function is collective.

An *assignment* is one rank in one pass. What arrives waits in a spill partition for each pass.
Streams travel and wait in 16 bits a word if the items are few enough, and are widened to be mined.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpimine._memory.passes import in_passes
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.shuffle import exchange, send_to_all
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import NO_BASKETS, Streams
from mpimine.itemsets.kernels._baskets import project

MOST_RECEIVERS = 64  # at once, since `project` takes them as the bits of a word


def word_type(item_count: int) -> type[np.integer]:
    """The type in which a stream is sent. It is signed, so that widening turns -1 into END."""
    return np.int16 if item_count <= tuning.itemset_most_narrow_items else np.uint32


def arrived_stream(partitions: SpillPartitions, pass_number: int = 0) -> Array:
    """The streams that have arrived for a pass, as one stream of uint32. Don't change it."""
    return partitions.whole(NO_BASKETS.stream, pass_number).astype(np.uint32, copy=False)


def send_to_partitions(
    team: Team, outgoing: Array, lengths: Array, partitions: SpillPartitions
) -> None:
    """Send streams, and append those that arrive to the partition of their pass.

    `outgoing` has a stream for each assignment, end to end, with `lengths` (ranks, passes).
    """
    arrived = exchange(team, outgoing, lengths.sum(axis=1))
    if len(partitions) == 1:
        partitions.append(arrived)
        return
    lengths = exchange(team, lengths, np.ones(team.size, np.int64))
    by_assignment = np.split(arrived, offsets_of(lengths.ravel())[1:-1])
    for pass_number in np.flatnonzero(lengths.any(axis=0)).tolist():
        partitions.append(
            np.concatenate(by_assignment[pass_number :: len(partitions)]), partition=pass_number
        )


def baskets_for_all(team: Team, streams: Streams, wanted: Array, whole: bool) -> Array:
    """All ranks' baskets that hold a `wanted` item; `whole`, or cut off after the last such."""
    partitions, dtype = SpillPartitions(team.workspace, narrow=True), word_type(len(wanted))
    for block in streams.lockstep_blocks(team, copies=team.size):
        if wanted.all():
            own = block.stream.astype(dtype, copy=False)
        else:
            own, _ = project(*block, wanted.astype("u8"), 1, whole, dtype)
        partitions.append(send_to_all(team, own))
    return arrived_stream(partitions)


def baskets_by_pass(
    team: Team, streams: Streams, passes: Array, ranks: Array, whole: bool
) -> Iterator[Array]:
    """For each pass, the baskets that hold an item which this rank mines then.

    `passes` and `ranks` say where each item is mined. One reading serves several passes.
    """
    dtype = word_type(len(passes))
    for batch in spans(0, int(passes.max(initial=0)) + 1, max(1, MOST_RECEIVERS // team.size)):
        partitions = SpillPartitions(team.workspace, batch.stop - batch.start, narrow=True)
        is_in_batch = (batch.start <= passes) & (passes < batch.stop)
        assignments = np.where(is_in_batch, ranks * len(partitions) + passes - batch.start, -1)
        assignment_count = team.size * len(partitions)
        groups = [
            (_receivers(assignments, span), span)
            for span in spans(0, assignment_count, MOST_RECEIVERS)
        ]
        for block in streams.lockstep_blocks(team, copies=assignment_count, by_item=True):
            outgoing, lengths = [], np.zeros(assignment_count, np.int64)
            for receivers, span in groups:
                some, lengths[span] = project(*block, receivers, len(lengths[span]), whole, dtype)
                outgoing.append(some)
            some = outgoing.pop() if len(outgoing) == 1 else joined(outgoing, dtype)
            send_to_partitions(team, some, lengths.reshape(team.size, -1), partitions)
        del some
        yield from in_passes(partial(_take_stream, partitions), len(partitions))


def _take_stream(partitions: SpillPartitions, pass_number: int) -> Array:
    stream = arrived_stream(partitions, pass_number)
    partitions.clear(pass_number)
    return stream


def _receivers(assignments: Array, span: slice) -> Array:
    """Each item's assignment as a bit, or 0 if it lies outside `span`."""
    among = (span.start <= assignments) & (assignments < span.stop)
    return among.astype(np.uint64) << (assignments % MOST_RECEIVERS).astype(np.uint64)
