"""The prefix method: split the search, not the baskets, and mine at the global threshold.

Each rank starts with the tasks of some items. The ranks mine for a round and compare their queues.
If a rank is running short, the remaining tasks are dealt again.

A rank can take any task only if it holds the baskets of all unfinished items. While those baskets
are too many, each rank holds only the baskets of its own items, and no task moves. Where even a
rank's own baskets don't fit in memory, its items are mined in passes.
"""

from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import RecodedBaskets
from mpimine.itemsets.algorithm.pieces import MinerOutput, Pieces, redistribute, single_piece
from mpimine.itemsets.algorithm.plan import Footprint
from mpimine.itemsets.algorithm.search import (
    LimitPassed,
    Query,
    Worker,
    mine_alone,
    rarest_items,
    result_order,
    tasks_of,
)
from mpimine.itemsets.algorithm.sending import baskets_by_pass, baskets_for_all

ROUND_SHARE = 1 / 8  # of the time spent so far
SECONDS_PER_ITEM = 1e-9  # of the baskets that a rank holds, for the walk from the root


class Premined(NamedTuple):
    """The trie of the `items` most frequent items, which SON has mined already."""

    items: int
    records: Array


def mine_by_prefix(
    team: Team,
    recoded: RecodedBaskets,
    query: Query,
    footprint: Footprint,
    premined: Premined | None,
) -> SpillPartitions:
    """This rank's run of the result's records. Raises `LimitPassed` on all ranks. Collective."""
    with team.phase("project"):
        output = MinerOutput(team.workspace, len(recoded.names), query.limit)
        passes, ranks = np.divmod(
            footprint.assignments(premined.items if premined else 0), team.size
        )
    if team.size == 1 and not passes.any():
        with team.phase("mine"):
            if not mine_alone(output.out, recoded.streams.whole(), len(recoded.names), query):
                raise LimitPassed(query.refusal)
            return redistribute(team, output, single_piece(team, output))
    search = _SharedSearch(team, recoded, query, footprint, Worker(output.out, query))
    if premined and team.is_root:
        search.worker.add_premined(premined.records)
    has_passes = passes.max(initial=0) > 0
    own_baskets = baskets_by_pass(team, recoded.streams, passes, ranks, search.needs_whole_baskets)
    for pass_number in range(passes.max(initial=0) + 1):
        with team.phase("project"):
            is_own = (passes == pass_number) & (ranks == team.rank)
            search.worker.queue = tasks_of(np.flatnonzero(is_own))
            if has_passes or not search.share_baskets(passes == 0):
                search.load(next(own_baskets), is_own, is_shared=False)
        with team.phase("mine"):
            search.run()
    with team.phase("order"):
        return redistribute(team, output, search.pieces())


class _SharedSearch:
    """A search on several ranks. Every method is collective."""

    def __init__(
        self,
        team: Team,
        recoded: RecodedBaskets,
        query: Query,
        footprint: Footprint,
        worker: Worker,
    ) -> None:
        self.team = team
        self.recoded = recoded
        self.query = query
        self.footprint = footprint
        self.worker = worker
        # Only closed and maximal sets need the items above their rarest.
        self.needs_whole_baskets = query.target != "frequent"
        self.is_shared = False  # whether any rank can take any task
        self.shortest_round = tuning.itemset_shortest_round

    def run(self) -> None:
        """Mine in rounds until no task is left."""
        seconds = self.shortest_round
        spent = 0.0
        idle_rounds = 0
        while True:
            self.worker.work(seconds)
            spent += seconds
            queues = self.queue_lengths()
            if not queues.any():
                self.worker.unload()
                return
            idle_rounds += not queues.all()
            if not self.is_shared and idle_rounds > tuning.itemset_idle_rounds:
                self.share_baskets(self.unfinished_items())
            if self.is_shared and queues.min() < queues.mean() / 2:
                self.rebalance(queues)
            growth = 2 if queues.all() else 1 / 4
            seconds = min(seconds * growth, spent * ROUND_SHARE, tuning.itemset_longest_round)
            seconds = max(seconds, self.shortest_round)

    def queue_lengths(self) -> Array:
        """The length of each rank's queue. Raises `LimitPassed` for too many itemsets."""
        report = np.zeros(self.team.size + 1, np.int64)
        report[self.team.rank] = len(self.worker.queue)
        report[-1] = self.worker.out.itemsets
        report = self.team.allreduce(report)
        if report[-1] > self.query.limit:
            raise LimitPassed(self.query.refusal)
        return report[:-1]

    def rebalance(self, queues: Array) -> None:
        """Deal all tasks round-robin, which separates neighbours: large tasks lie side by side."""
        team, tasks = self.team, self.worker.queue
        receivers = (queues[: team.rank].sum() + np.arange(len(tasks))) % team.size
        by_receiver = tasks[np.argsort(receivers, kind="stable")]
        arrived = exchange(team, by_receiver, np.bincount(receivers, minlength=team.size))
        self.worker.queue = arrived[result_order(arrived)]

    def unfinished_items(self) -> Array:
        """For each item, whether some rank still has a task of it."""
        is_unfinished = np.zeros(len(self.recoded.names), np.uint8)
        is_unfinished[rarest_items(self.worker.queue)] = 1
        return self.team.allreduce(is_unfinished, MPI.MAX).astype(bool)

    def share_baskets(self, wanted: Array) -> bool:
        """Give every rank all baskets of the `wanted` items, and return True, if they fit."""
        if self.footprint.allows_sharing(wanted):
            self.worker.unload()
            stream = baskets_for_all(
                self.team, self.recoded.streams, wanted, self.needs_whole_baskets
            )
            self.load(stream, wanted, is_shared=True)
        return self.is_shared

    def load(self, stream: Array, wanted: Array, is_shared: bool) -> None:
        """Start this rank's miner on new baskets."""
        self.worker.load(stream, wanted)
        self.is_shared = is_shared
        self.shortest_round = max(
            tuning.itemset_shortest_round, SECONDS_PER_ITEM * self.team.max(len(stream))
        )

    def pieces(self) -> Pieces:
        """All ranks' pieces of the trie, in the order of the result."""
        tasks, sizes = zip(*self.team.allgather(self.worker.pieces()), strict=True)
        owners = np.repeat(np.arange(self.team.size), [len(own) for own in sizes])
        places = np.concatenate([np.cumsum(own) - own for own in sizes])
        order = result_order(np.concatenate(tasks))
        return Pieces(owners[order], places[order], np.concatenate(sizes)[order])
