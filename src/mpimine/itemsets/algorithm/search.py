"""The search on one rank: the query, the tasks, and the worker that mines them.

A *task* is a subtree of the search, named by the items chosen on the way to it. An array of tasks
has the shape (tasks, TASK_WIDTH), as `_scheduler.pyx` explains.
"""

from math import inf

import numpy as np

from mpimine._native.progress import progress
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine.itemsets.algorithm.forecast import Forecast, forecast
from mpimine.itemsets.kernels._miner import Miner
from mpimine.itemsets.kernels._scheduler import TASK_WIDTH
from mpimine.itemsets.kernels._writer import TrieWriter, WriterFull


class LimitPassed(UserError):
    """There are too many itemsets. All ranks raise it at one step, so a caller may go on."""


@record(frozen=True)
class Query:
    """Which itemsets are wanted. `max_length` is END where any length will do."""

    min_count: int
    target: str
    min_length: int
    max_length: int
    limit: int  # on the number of itemsets
    hints: str = "Raise --max-results"  # what to tell a user who passes the limit

    @property
    def refusal(self) -> str:
        """The message for an answer that passes the limit."""
        what = f"{self.limit:,} {self.target} itemsets"
        return f"there are over {what} at a count of {self.min_count:,}. {self.hints}"


def tasks_of(items: Array) -> Array:
    """For each item, the task of all itemsets in which it is the rarest."""
    tasks = np.zeros((len(items), TASK_WIDTH), np.uint32)
    tasks[:, 0] = items + 1
    return tasks


def rarest_items(tasks: Array) -> Array:
    """The item that each task chooses first."""
    return tasks[:, 0] - 1


def result_order(tasks: Array) -> Array:
    """The indexes that put tasks in the order of their itemsets."""
    width = int(tasks.max(axis=0, initial=0).astype(bool).sum()) or 1
    as_bytes = np.ascontiguousarray(tasks[:, :width], ">u4").view(f"S{4 * width}")
    return np.argsort(as_bytes.ravel(), kind="stable")


def mine_alone(out: TrieWriter, stream: Array, item_count: int, query: Query) -> bool:
    """Write the trie of a whole search of `stream`. False if it passes the writer's limit."""
    miner = _miner(out, stream, np.ones(item_count, bool), query)
    try:
        with progress.kernel():
            miner.mine(tasks_of(np.arange(item_count)), inf)
    except WriterFull:
        return False
    return True


class Worker:
    """Works through a queue of tasks, a while at a time. Each task leaves a piece of the trie."""

    def __init__(self, out: TrieWriter, query: Query, is_alone: bool = False) -> None:
        self._is_alone = is_alone
        self.queue = tasks_of(np.arange(0))  # in the order of the result
        self.out = out
        self._query = query
        self._miner: Miner | None = None
        self._begun = [self.queue[:0]]
        self._ends = [np.zeros(0, np.int64)]
        self._saved = 1

    def add_premined(self, records: Array) -> None:
        """Take the trie of the most frequent items, which SON has mined, as the first piece."""
        self.out.extend(records)
        self.add_begun(tasks_of(np.arange(1)), np.array([self.out.size]))

    def add_begun(self, tasks: Array, ends: Array) -> None:
        """Record some tasks that were mined, and the writer's size after each."""
        self._begun.append(tasks)
        self._ends.append(ends)

    def take_unsaved(self) -> list[tuple[Array, Array]]:
        """The arguments of each `add_begun` since the last call."""
        first, self._saved = self._saved, len(self._begun)
        return list(zip(self._begun[first:], self._ends[first:], strict=True))

    def load(self, stream: Array, wanted: Array) -> None:
        """Take the baskets for all tasks whose rarest item is `wanted`."""
        self._miner = _miner(self.out, stream, wanted, self._query)

    def unload(self) -> None:
        """Free the baskets."""
        self._miner = None

    def work(self, seconds: float) -> None:
        """Mine for about so much CPU time, or until `out.itemsets` passes the query's limit."""
        assert self._miner is not None
        # Later tasks have more candidates. They go first, so that small ones are left for the end.
        # But a rank that is alone keeps the result's order, and so needs to move no records.
        tasks = self.queue if self._is_alone else self.queue[::-1]
        try:
            ends, postponed = self._miner.mine(tasks, seconds)
        except WriterFull:
            return
        self.add_begun(tasks[: len(ends)].copy(), ends.copy())
        left = tasks[len(ends) :]
        self.queue = np.concatenate(
            [postponed, left] if self._is_alone else [left[::-1], postponed]
        )

    def forecast(self, counts: Array, seconds: float) -> Forecast:
        """What the queue will take, judged in about so many seconds."""
        assert self._miner is not None
        return forecast(self._miner, self.queue, counts, seconds)

    def pieces(self) -> tuple[Array, Array]:
        """The tasks that wrote records, and each one's number of records, in the order written."""
        sizes = np.diff(np.concatenate(self._ends), prepend=0)
        return np.concatenate(self._begun)[sizes > 0], sizes[sizes > 0]


def _miner(out: TrieWriter, stream: Array, wanted: Array, query: Query) -> Miner:
    return Miner(
        out, stream, wanted, query.target, query.min_count, query.min_length, query.max_length
    )
