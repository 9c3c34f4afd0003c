"""The prefix method: split the search, not the recoded, and mine at the global threshold.

Each rank starts with the tasks of some items. All mine for a while, meet, and deal what is left
anew if a rank is running short. That needs all ranks to hold the baskets of the tasks left. Where
those are too many, each rank gets only the baskets of its own items, until they are few enough.
Where even those don't fit, the items are mined in passes.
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
from mpimine.itemsets.algorithm.pieces import MinerOutput, Pieces, evened, in_one_piece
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


class Head(NamedTuple):
    """The whole trie of so many first items, which need no more search."""

    items: int
    records: Array


def mine_by_prefix(
    team: Team, recoded: RecodedBaskets, query: Query, footprint: Footprint, head: Head | None
) -> SpillPartitions:
    """This rank's run of the result's records. Raises `LimitPassed` on all ranks. Collective."""
    with team.phase("project"):
        found = MinerOutput(team.workspace, len(recoded.names), query.limit)
        passes, ranks = np.divmod(footprint.seats(head.items if head else 0), team.size)
    if team.size == 1 and not passes.any():
        with team.phase("mine"):
            if not mine_alone(found.out, recoded.streams.whole(), len(recoded.names), query):
                raise LimitPassed(query.refusal)
            return evened(team, found, in_one_piece(team, found))
    search = _SharedSearch(team, recoded, query, footprint, Worker(found.out, query))
    if head and team.is_root:
        search.worker.adopt_head(head.records)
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
        return evened(team, found, search.pieces())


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
            queues = self.meet()
            if not queues.any():
                self.worker.unload()
                return
            idle_rounds += not queues.all()
            if not self.is_shared and idle_rounds > tuning.itemset_idle_rounds:
                self.share_baskets(self.unfinished_items())
            if self.is_shared and queues.min() < queues.mean() / 2:
                self.deal_again(queues)
            growth = 2 if queues.all() else 1 / 4
            seconds = min(seconds * growth, spent * ROUND_SHARE, tuning.itemset_longest_round)
            seconds = max(seconds, self.shortest_round)

    def meet(self) -> Array:
        """The length of each rank's queue. Raises `LimitPassed` if the limit is."""
        report = np.zeros(self.team.size + 1, np.int64)
        report[self.team.rank] = len(self.worker.queue)
        report[-1] = self.worker.out.itemsets
        report = self.team.allreduce(report)
        if report[-1] > self.query.limit:
            raise LimitPassed(self.query.refusal)
        return report[:-1]

    def deal_again(self, queues: Array) -> None:
        """Deal all tasks round the table, so that the neighbours of a large one part."""
        team, tasks = self.team, self.worker.queue
        takers = (queues[: team.rank].sum() + np.arange(len(tasks))) % team.size
        by_taker = tasks[np.argsort(takers, kind="stable")]
        arrived = exchange(team, by_taker, np.bincount(takers, minlength=team.size))
        self.worker.queue = arrived[result_order(arrived)]

    def unfinished_items(self) -> Array:
        """For each item, whether some rank still has a task of it."""
        is_unfinished = np.zeros(len(self.recoded.names), np.uint8)
        is_unfinished[rarest_items(self.worker.queue)] = 1
        return self.team.allreduce(is_unfinished, MPI.MAX).astype(bool)

    def share_baskets(self, wanted: Array) -> bool:
        """Give every rank all baskets of the `wanted` items, if they fit."""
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
