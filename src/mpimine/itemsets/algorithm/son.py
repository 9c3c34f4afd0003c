"""SON: an itemset that is frequent overall is frequent, in proportion, in at least one partition.

So each partition is mined alone, and what they found is then counted in all of them. Where a rank's
baskets don't fit, it has several partitions, and takes them up in passes.

A partition that didn't find an itemset holds it less often than its local count. That bounds each
itemset's total, and only those that may still be frequent are candidates. In a record, the *excess*
is how far its count is above what the partition could hold unseen.
"""

from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from itertools import pairwise
from math import ceil, isqrt

import numpy as np

from mpimine._memory.passes import in_passes
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import Traffic, send_to, send_to_all
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import END, RecodedBaskets
from mpimine.itemsets.algorithm.pieces import MinerOutput, held_records, redistribute, single_piece
from mpimine.itemsets.algorithm.search import LimitPassed, Query, mine_alone
from mpimine.itemsets.algorithm.sending import arrived_stream, send_to_partitions, word_type
from mpimine.itemsets.algorithm.trie import COUNT, DEPTH, ITEM, NO_RECORDS
from mpimine.itemsets.kernels._baskets import deal
from mpimine.itemsets.kernels._recount import recount
from mpimine.itemsets.kernels._subsumption import subsumed
from mpimine.itemsets.kernels._trie import merge, with_counts_of
from mpimine.itemsets.kernels._writer import TrieWriter

SKEW_SHARE = 0.02
SKEW_DEVIATIONS = 5
MINED_WORD_BYTES = 16  # for a word of a partition, with the miner's lists and columns
CANDIDATE_COPIES = 2  # that are held while a partition is mined
MOST_DEALT_TOGETHER = 16  # baskets
LOWEST_LOCAL_SHARE = 3 / 4  # of `itemset_least_local_count`, to which a local count may be lowered


class TooManyCandidates(Exception):
    """SON's candidates pass their limit or don't fit. All ranks raise this at the same step."""


def least_partitions(team: Team, recoded: RecodedBaskets) -> int:
    """The fewest partitions of the baskets at which each fits in a rank's memory. Collective."""
    needed = MINED_WORD_BYTES * team.sum(recoded.streams.words)
    return team.workspace.passes_for(needed, Share.STRUCTURE)


def partitions_for(team: Team, recoded: RecodedBaskets, min_count: int) -> int:
    """The number of partitions, which is usually one for each rank. Collective.

    There are fewer if a partition's least count would be too low, and more if they wouldn't fit.
    """
    least = least_partitions(team, recoded)
    if least > team.size:
        return ceil(least / team.size) * team.size
    return max(least, min(team.size, min_count // tuning.itemset_least_local_count))


def mine_by_son(
    team: Team, recoded: RecodedBaskets, query: Query, partitions: int, most_candidates: int
) -> tuple[Array, int]:
    """All of the result's records, on every rank, and the number of candidates. Collective.

    Each partition may propose an equal share of `most_candidates`.
    """
    item_count = len(recoded.names)
    most_held = held_records(team.workspace) // CANDIDATE_COPIES
    limit = min(most_candidates // partitions, most_held)

    def propose(pass_number: int) -> Array | None:
        return _propose(own.stream(pass_number), item_count, query, least[pass_number], limit)

    def count(candidates: Array, pass_number: int) -> Array:
        # The partition has counted its own proposals already.
        partly_counted = with_counts_of(candidates, proposed.whole(NO_RECORDS, pass_number))
        return recount(partly_counted, own.stream(pass_number), item_count)

    with team.phase("deal"):
        own = _Partitions(team, recoded, partitions, query.min_count)
        least = [_local_count(query.min_count, share) for share in own.shares]
    with team.phase("mine"):
        proposed, excesses = SpillPartitions(team.workspace, own.passes), NO_RECORDS
        for pass_number, local in enumerate(in_passes(propose, own.passes)):
            if local is not None:
                proposed.append(local.copy(), partition=pass_number)
                local[:, COUNT] -= least[pass_number] - 1
                excesses = merge(excesses, local) if pass_number else local
            if team.max(local is None or len(excesses) > most_held):
                raise TooManyCandidates
            del local
    with team.phase("count candidates"):
        least_excess = query.min_count - team.sum(sum(least) - len(least))
        candidates = _candidates(team, excesses, item_count, least_excess, most_held)
        del excesses
        if partitions < team.size:  # the ranks without a partition should share this work
            counts = recoded.count(candidates)
        else:
            counts = reduce(np.add, in_passes(partial(count, candidates), own.passes))
        candidates[:, COUNT] = team.allreduce(counts)
        frequent = _wanted(candidates.compress(candidates[:, COUNT] >= query.min_count, 0), query)
    return frequent, len(candidates)


def _local_count(min_count: int, share: Fraction) -> int:
    """The count at which a partition with this share of the baskets is mined.

    It is about a standard deviation below the partition's share of `min_count`. Then the first pass
    counts nearly every frequent itemset everywhere, and the bound rules out nearly every other.
    """
    in_proportion = max(1, ceil(min_count * share))
    lowest = ceil(LOWEST_LOCAL_SHARE * tuning.itemset_least_local_count)
    return min(in_proportion, max(in_proportion - isqrt(in_proportion), lowest))


def _candidates(
    team: Team, excesses: Array, item_count: int, least_excess: int, most_held: int
) -> Array:
    """The trie of the itemsets whose excesses add up to `least_excess`, with no counts. Collective.

    Each rank merges all ranks' subtrees of some consecutive items, and then all get what is left.
    """
    roots = np.flatnonzero(excesses[:, DEPTH] == 1)
    sizes = np.zeros(item_count, np.int64)
    sizes[excesses[roots, ITEM]] = np.diff(roots, append=len(excesses))
    starts = offsets_of(team.allreduce(sizes))
    owners = starts[:-1] * team.size // (starts[-1] + 1)
    counts = np.bincount(owners, sizes, team.size).astype(np.int64)
    union = NO_RECORDS
    for senders in spans(0, team.size, max(most_held // max(team.max(counts.max()), 1), 1)):
        is_sending = senders.start <= team.rank < senders.stop
        traffic = Traffic.of(team, counts * is_sending)
        arrived = traffic.carry(excesses if is_sending else NO_RECORDS)
        for start, stop in pairwise(offsets_of(traffic.incoming[senders]).tolist()):
            union = merge(union, arrived[start:stop]) if len(union) <= most_held else union
    is_incomplete = len(union) > most_held
    kept = union if is_incomplete else union.compress(union[:, COUNT] >= least_excess, axis=0)
    if team.sum(len(kept)) > most_held:
        raise TooManyCandidates
    kept[:, COUNT] = 0
    return send_to_all(team, kept)


def mine_whole(team: Team, recoded: RecodedBaskets, query: Query) -> tuple[SpillPartitions, int]:
    """SON with one partition, whose candidates are the answer and need no second pass.

    Returns this rank's run of the result's records, and the number of itemsets. Collective.
    """
    with team.phase("deal"):
        stream = recoded.streams.whole()
        stream = send_to(team, stream) if team.size > 1 else stream
    with team.phase("mine"):
        output = MinerOutput(team.workspace, len(recoded.names), query.limit)
        if team.max(not mine_alone(output.out, stream, len(recoded.names), query)):
            raise LimitPassed(query.refusal)
        return redistribute(team, output, single_piece(team, output)), team.sum(output.out.itemsets)


class _Partitions:
    """This rank's partitions, one for each pass. Making them is collective.

    A partition should be a fair sample, or it proposes much that is frequent only there. Unless the
    ranks hold such samples already, baskets go by a hash of their number. It is quicker to deal a
    few consecutive ones together. Those may be alike, so it must take as many such groups to reach
    the local count as it takes baskets to reach the least one.
    """

    def __init__(
        self, team: Team, recoded: RecodedBaskets, partitions: int, min_count: int
    ) -> None:
        self.passes = ceil(partitions / team.size)
        self._recoded = recoded
        self._dealt: SpillPartitions | None = None
        self._only_stream: Array | None = None  # with one pass, it is joined once for both uses
        starts = team.offsets(recoded.streams.baskets)
        baskets = [recoded.streams.baskets]
        if partitions != team.size or team.max(_is_skewed(recoded, team.size)):
            together = min_count // partitions // tuning.itemset_least_local_count
            together = min(max(together, 1), MOST_DEALT_TOGETHER)
            baskets = self._deal(team, partitions, together, first=int(starts[team.rank]))
        if self.passes == 1:
            dealt, self._dealt = self._dealt, None
            if dealt is None:
                self._only_stream = recoded.streams.whole()
            elif partitions < team.size or team.max(team.workspace.spilled_bytes):
                self._only_stream = arrived_stream(dealt)
            else:  # any later step can as well use the dealt baskets, so one copy will do
                make_stream = partial(arrived_stream, dealt)
                self._only_stream = recoded.streams.replace(make_stream, baskets[0])
        self.shares = [Fraction(count, max(int(starts[-1]), 1)) for count in baskets]

    def stream(self, pass_number: int) -> Array:
        """The baskets of a pass."""
        if self._only_stream is not None:
            return self._only_stream
        assert self._dealt is not None
        return arrived_stream(self._dealt, pass_number)

    def _deal(self, team: Team, partitions: int, together: int, first: int) -> list[int]:
        """Deal the baskets, numbered from `first`. Returns how many each pass of this rank got."""
        self._dealt = SpillPartitions(team.workspace, self.passes, narrow=True)
        idle_ranks = (0, self.passes * team.size - partitions)
        baskets = np.zeros(partitions, np.int64)
        for block in self._recoded.streams.lockstep_blocks(team, copies=1):
            dealt = np.empty(len(block.stream), word_type(len(self._recoded.names)))
            lengths, counts = deal(*block, first + baskets.sum(), partitions, together, dealt)
            baskets += counts
            lengths = np.pad(lengths, idle_ranks).reshape(team.size, self.passes)
            send_to_partitions(team, dealt, lengths, self._dealt)
        by_assignment = team.allreduce(np.pad(baskets, idle_ranks)).reshape(team.size, self.passes)
        return by_assignment[team.rank].tolist()


def _is_skewed(recoded: RecodedBaskets, ranks: int) -> bool:
    """Whether this rank has more or less of some item than chance explains, as in a sorted file."""
    expected = recoded.counts / ranks
    leeway = SKEW_SHARE * expected + SKEW_DEVIATIONS * np.sqrt(expected)
    return bool((np.abs(recoded.own_counts - expected) > leeway).any())


def _propose(
    stream: Array, item_count: int, query: Query, min_count: int, limit: int
) -> Array | None:
    """The trie of all that is frequent in a partition, or None if that passes the limit."""
    # Closed and maximal are judged among all frequent itemsets, whatever their length.
    local_query = replace(
        query,
        min_count=min_count,
        target="frequent",
        min_length=1,
        max_length=query.max_length if query.target == "frequent" else END,
    )
    out = TrieWriter(item_count, limit)
    return out.records() if mine_alone(out, stream, item_count, local_query) else None


def _wanted(frequent: Array, query: Query) -> Array:
    """Set to 0 the count of each frequent itemset that the query doesn't ask for."""
    unwanted = (frequent[:, DEPTH] < query.min_length) | (frequent[:, DEPTH] > query.max_length)
    if query.target != "frequent":
        unwanted |= subsumed(frequent, same_count=query.target == "closed")
    if len(frequent) - np.count_nonzero(unwanted) > query.limit:
        raise LimitPassed(query.refusal)
    frequent[unwanted, COUNT] = 0
    return frequent
