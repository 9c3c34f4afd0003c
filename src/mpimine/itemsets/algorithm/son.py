"""SON: an itemset that is frequent overall is frequent, in proportion, in at least one partition.

So each partition is mined alone, and all that any of them found is then counted in all of them.
Where a rank's baskets don't fit, it has several partitions, and takes them up in passes.
"""

from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from math import ceil

import numpy as np

from mpimine._memory.passes import in_passes
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import fold, send_to
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import END, NO_BASKETS, RecodedBaskets
from mpimine.itemsets.algorithm.pieces import MinerOutput, held_records, redistribute, single_piece
from mpimine.itemsets.algorithm.search import LimitPassed, Query, mine_alone
from mpimine.itemsets.algorithm.sending import send_to_partitions
from mpimine.itemsets.algorithm.trie import COUNT, DEPTH, NO_RECORDS
from mpimine.itemsets.kernels._baskets import deal
from mpimine.itemsets.kernels._recount import recount
from mpimine.itemsets.kernels._subsumption import subsumed
from mpimine.itemsets.kernels._trie import merge
from mpimine.itemsets.kernels._writer import TrieWriter

SKEW_SHARE = 0.02
SKEW_DEVIATIONS = 5
MINED_WORD_BYTES = 16  # for a word of a partition, with the miner's lists and columns
CANDIDATE_COPIES = 2  # that are held while a partition is mined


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

    def united(first: Array | None, second: Array | None) -> Array | None:
        both = None if first is None or second is None else merge(first, second)
        return both if both is not None and len(both) <= most_held else None

    def propose(pass_number: int) -> Array | None:
        return _propose(own.stream(pass_number), item_count, query, own.shares[pass_number], limit)

    def count(candidates: Array, pass_number: int) -> Array:
        # The partition has counted its own proposals already.
        partly_counted = merge(candidates, proposed.whole(NO_RECORDS, pass_number))
        return recount(partly_counted, own.stream(pass_number), item_count)

    with team.phase("deal"):
        own = _Partitions(team, recoded, partitions)
    with team.phase("mine"):
        proposed = SpillPartitions(team.workspace, own.passes)
        candidates: Array | None = NO_RECORDS
        for pass_number, local in enumerate(in_passes(propose, own.passes)):
            candidates = united(candidates, local)
            if team.max(candidates is None) or local is None:
                raise TooManyCandidates
            proposed.append(local, partition=pass_number)
    with team.phase("count candidates"):
        if (candidates := fold(team, candidates, united)) is None:
            raise TooManyCandidates
        candidates = candidates.copy()
        candidates[:, COUNT] = 0
        if partitions < team.size:  # the ranks without a partition should share this work
            counts = recoded.count(candidates)
        else:
            counts = reduce(np.add, in_passes(partial(count, candidates), own.passes))
        candidates[:, COUNT] = team.allreduce(counts)
        frequent = _wanted(candidates[candidates[:, COUNT] >= query.min_count], query)
    return frequent, len(candidates)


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
    ranks hold such samples already, baskets go by a hash of their number.
    """

    def __init__(self, team: Team, recoded: RecodedBaskets, partitions: int) -> None:
        self.passes = ceil(partitions / team.size)
        self._recoded = recoded
        self._dealt: SpillPartitions | None = None
        starts = team.offsets(recoded.streams.baskets)
        baskets = [recoded.streams.baskets]
        if partitions != team.size or team.max(_is_skewed(recoded, team.size)):
            baskets = self._deal(team, partitions, first=int(starts[team.rank]))
        self.shares = [Fraction(count, max(int(starts[-1]), 1)) for count in baskets]

    def stream(self, pass_number: int) -> Array:
        """The baskets of a pass."""
        if self._dealt is None:
            return self._recoded.streams.whole()
        return self._dealt.whole(NO_BASKETS.stream, pass_number)

    def _deal(self, team: Team, partitions: int, first: int) -> list[int]:
        """Deal the baskets, numbered from `first`. Returns how many each pass of this rank got."""
        self._dealt = SpillPartitions(team.workspace, self.passes, narrow=True)
        idle_ranks = (0, self.passes * team.size - partitions)
        baskets = np.zeros(partitions, np.int64)
        for block in self._recoded.streams.lockstep_blocks(team, copies=1):
            dealt, lengths, counts = deal(*block, first + baskets.sum(), partitions)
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
    stream: Array, item_count: int, query: Query, share: Fraction, limit: int
) -> Array | None:
    """The trie of all that is frequent in a partition, or None if that passes the limit."""
    # Closed and maximal are judged among all frequent itemsets, whatever their length.
    local_query = replace(
        query,
        min_count=max(1, ceil(query.min_count * share)),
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
