"""The prefix method: split the search, not the baskets, and mine at the global threshold.

Each rank starts with the tasks of some items. The ranks mine for a round and compare their queues.
If a rank is running short, the remaining tasks are dealt again.

A rank can take any task only if it holds the baskets of all unfinished items. While those baskets
are too many, each rank holds only the baskets of its own items, and no task moves. Where even a
rank's own baskets don't fit in memory, its items are mined in passes.

A checkpoint is the tasks that are left after a round, and the records of those that are done.
"""

from collections.abc import Iterator
from math import inf
from time import perf_counter, thread_time
from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.checkpoints import SavedSearch
from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._native.progress import Work, progress
from mpimine._utils.arrays import Array, spans
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import RecodedBaskets
from mpimine.itemsets.algorithm.pieces import MinerOutput, Pieces, redistribute, single_piece
from mpimine.itemsets.algorithm.plan import Footprint
from mpimine.itemsets.algorithm.search import (
    LimitPassed,
    Query,
    Worker,
    rarest_items,
    result_order,
    tasks_of,
)
from mpimine.itemsets.algorithm.sending import baskets_by_pass, baskets_for_all
from mpimine.itemsets.algorithm.trie import RECORD_BYTES

ROUND_SHARE = 1 / 8  # of the time spent so far
FIRST_FORECAST = 0.7  # of the time to the first line of progress
FORECAST_SHARE = 0.02  # of the time since the last
SAVED_BLOCK_RECORDS = 1 << 18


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
    plan = query.min_count, query.target, query.min_length, query.max_length, query.limit
    # Rules may search only the baskets that hold some items, under the counts of all baskets.
    baskets = team.sum(recoded.streams.baskets) if team.checkpoints.is_on else None
    with team.checkpoints.search(
        "mine", plan, baskets, footprint.counts, premined and premined.items
    ) as saved:
        search = _SharedSearch(team, recoded, query, footprint, output, saved)
        with team.phase("project"):
            if saved.restored:
                search.restore(ranks)
            else:
                search.waiting = tasks_of(np.flatnonzero((passes >= 0) & (ranks == team.rank)))
                if premined and team.is_root:
                    search.worker.add_premined(premined.records)
        search.run_passes(passes, ranks)
    with team.phase("order"):
        return redistribute(team, output, search.pieces())


class _SharedSearch:
    """A search in rounds, which may be saved after any of them. Every method is collective."""

    def __init__(
        self,
        team: Team,
        recoded: RecodedBaskets,
        query: Query,
        footprint: Footprint,
        output: MinerOutput,
        saved: SavedSearch,
    ) -> None:
        self.team = team
        self.recoded = recoded
        self.query = query
        self.footprint = footprint
        self.output = output
        self.saved = saved
        self.worker = Worker(output.out, query, is_alone=team.size == 1)
        self.waiting = self.worker.queue  # this rank's tasks of later passes
        self.saved_records = 0
        self.spent = 0.0  # the CPU seconds that all ranks have mined for in this pass
        # Only closed and maximal sets need the items above their rarest.
        self.needs_whole_baskets = query.target != "frequent"
        self.is_shared = False  # whether any rank can take any task
        self.shortest_round = tuning.itemset_shortest_round

    def run_passes(self, passes: Array, ranks: Array) -> None:
        """Mine the waiting tasks. `passes` and `ranks` say where each item is mined."""
        team, streams = self.team, self.recoded.streams
        count = int(passes.max(initial=0)) + 1
        own_baskets = baskets_by_pass(team, streams, passes, ranks, self.needs_whole_baskets)
        for number in progress.over(range(count)) if count > 1 else [0]:
            with team.phase("project"):
                is_now = passes[rarest_items(self.waiting)] == number
                self.worker.queue, self.waiting = self.waiting[is_now], self.waiting[~is_now]
                if team.size == 1 and not passes.any():
                    self.load(streams.whole(), passes == 0, is_shared=True)
                elif count > 1 or not self.share_baskets(passes == 0):
                    is_own = (passes == number) & (ranks == team.rank)
                    self.load(next(own_baskets), is_own, is_shared=False)
            with team.phase("mine"), progress.counting(0) as work:
                if count == 1:
                    work.resume(self.spent)
                self.run(_TimeLeft(work))
                self.spent = 0
        with team.phase("mine"):
            if self.saved.is_due_at_end(RECORD_BYTES * (self.output.out.size - self.saved_records)):
                self.save()

    def run(self, time_left: "_TimeLeft") -> None:
        """Mine in rounds until no task of this pass is left."""
        seconds = self.shortest_round
        spent = 0.0
        idle_rounds = 0
        while True:
            started = thread_time()
            self.worker.work(seconds)
            spent += seconds
            queues, wants_forecast = self.compare(thread_time() - started, time_left.is_stale())
            if self.saved.is_due():
                self.save()
            if not queues.any():
                self.worker.unload()
                return
            if wants_forecast:
                own = self.worker.forecast(self.recoded.counts, time_left.trial_seconds())
                time_left.revise(self.spent, self.team.allreduce(np.array([own.seconds]))[0])
            time_left.work.reach(self.spent)
            idle_rounds += not queues.all()
            if not self.is_shared and idle_rounds > tuning.itemset_idle_rounds:
                self.share_baskets(self.unfinished_items())
            if self.is_shared and queues.min() < queues.mean() / 2:
                self.rebalance(queues)
            growth = 2 if queues.all() else 1 / 4
            seconds = min(seconds * growth, spent * ROUND_SHARE, tuning.itemset_longest_round)
            seconds = max(seconds, self.shortest_round)

    def compare(self, seconds: float, wants_forecast: bool) -> tuple[Array, bool]:
        """After a round: the length of each rank's queue, and whether any rank wants a forecast.

        Raises `LimitPassed` for too many itemsets.
        """
        report = np.zeros(self.team.size + 3, np.int64)
        report[self.team.rank] = len(self.worker.queue)
        report[-3:] = self.worker.out.itemsets, seconds * 1e6, wants_forecast
        report = self.team.allreduce(report)
        itemsets, microseconds, wishes = report[-3:].tolist()
        if itemsets > self.query.limit:
            raise LimitPassed(self.query.refusal)
        self.spent += microseconds / 1e6
        return report[:-3], wishes > 0

    def save(self) -> None:
        """Save the tasks that are left, and append the records that are new."""
        tasks = np.concatenate([self.worker.queue, self.waiting])
        self.saved.save({"tasks": tasks, "spent": self.spent}, self._unsaved())

    def _unsaved(self) -> Iterator[dict[str, Array]]:
        first, self.saved_records = self.saved_records, self.output.out.size
        for span in spans(first, self.saved_records, SAVED_BLOCK_RECORDS):
            size = span.stop - span.start
            records, (start,) = self.output.fetch(np.array([span.start]), np.array([size]))
            yield {"records": records[start : start + size]}
        for tasks, ends in self.worker.take_unsaved():
            yield {"begun": tasks, "ends": ends}

    def restore(self, ranks: Array) -> None:
        """Take up the saved records. The tasks that are left go to the `ranks` of their items.

        So the passes may differ from those of the job that saved them.
        """
        for piece in self.saved.appended():
            if "records" in piece:
                self.output.out.extend(piece["records"])
            else:
                self.worker.add_begun(piece["begun"], piece["ends"])
        self.worker.take_unsaved()
        self.saved_records, self.spent = self.output.out.size, float(self.saved.restored["spent"])
        tasks = self.saved.restored["tasks"]
        self.waiting = self._sent(tasks, ranks[rarest_items(tasks)])

    def rebalance(self, queues: Array) -> None:
        """Deal all tasks round-robin, which separates neighbours: large tasks lie side by side."""
        team, tasks = self.team, self.worker.queue
        receivers = (queues[: team.rank].sum() + np.arange(len(tasks))) % team.size
        self.worker.queue = self._sent(tasks, receivers)

    def _sent(self, tasks: Array, receivers: Array) -> Array:
        """The tasks that come to this rank, in the order of the result."""
        by_receiver = tasks[np.argsort(receivers, kind="stable")]
        arrived = exchange(self.team, by_receiver, np.bincount(receivers, minlength=self.team.size))
        return arrived[result_order(arrived)]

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
            give_back_memory()  # that of the messages
            self.load(stream, wanted, is_shared=True)
        return self.is_shared

    def load(self, stream: Array, wanted: Array, is_shared: bool) -> None:
        """Start this rank's miner on new baskets."""
        self.worker.load(stream, wanted)
        self.is_shared = is_shared
        least = tuning.itemset_shortest_round
        if self.team.size == 1:  # no rank waits for its rounds to end
            least = tuning.itemset_longest_round
        walk = tuning.itemset_walk_seconds * self.team.max(len(stream))
        self.shortest_round = max(least, walk)

    def pieces(self) -> Pieces:
        """All ranks' pieces of the trie, in the order of the result."""
        tasks, sizes = zip(*self.team.allgather(self.worker.pieces()), strict=True)
        owners = np.repeat(np.arange(self.team.size), [len(own) for own in sizes])
        places = np.concatenate([np.cumsum(own) - own for own in sizes])
        order = result_order(np.concatenate(tasks))
        if self.team.size == 1 and (np.diff(order) > 0).all():
            return single_piece(self.team, self.output)
        return Pieces(owners[order], places[order], np.concatenate(sizes)[order])


class _TimeLeft:
    """Keeps a count of CPU seconds up to date with forecasts, where the progress is shown."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self._started = self._revised = perf_counter()
        self._stale_at = inf  # seconds spent

    def is_stale(self) -> bool:
        """Whether to forecast: before the first line of progress, and then ever more rarely."""
        now, first = perf_counter(), FIRST_FORECAST * tuning.progress_first_seconds
        if not progress.is_shown or now - self._revised < first:
            return False
        is_old = now - self._revised >= self._revised - self._started
        return is_old or self.work.done >= self._stale_at

    def trial_seconds(self) -> float:
        """How long a forecast may take."""
        return min(FORECAST_SHARE * (perf_counter() - self._revised), tuning.itemset_longest_round)

    def revise(self, spent: float, left: float) -> None:
        """Take a new forecast."""
        self.work.total, self._stale_at = spent + left, spent + left / 2
        self._revised = perf_counter()
