"""Per-cluster totals, in several passes if the clusters are too many for memory.

Each rank owns a slab of the cluster numbers. Every slab is cut into equal runs, and pass t takes
the t-th run of every slab. The points are split by the pass of their cluster, and each pass has its
own `ClusterAggregator`. Ten clusters on two ranks, in three passes:

    cluster         0 1 2 3 4 5 | 6 7 8 9
    owner           0 0 0 0 0 0 | 1 1 1 1
    pass            0 0 1 1 2 2 | 0 0 1 1
    label in pass   0 1 0 1 0 1 | 2 3 2 3
"""

from collections.abc import Callable, Mapping
from math import ceil

import numpy as np

from mpimine._data.points.aggregates import ClusterAggregator
from mpimine._memory.columns import (
    ColumnArgument,
    LazyColumn,
    LongColumn,
    SpilledColumn,
    count_where,
    counting,
    mapped,
    rewritten,
    whole,
)
from mpimine._memory.passes import PassAssignment, in_passes
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Share
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

SIZE_BYTES = 64  # that counting takes for a cluster


class ClusterPasses:
    """Runs a `ClusterAggregator` in as many passes as memory requires. All is collective."""

    def __init__(self, team: Team, labels: LongColumn, count: int, cluster_bytes: int) -> None:
        self.team, self._count, self._all_labels = team, count, labels
        workspace = team.workspace
        present = team.max(count if isinstance(labels, LazyColumn) else min(count, len(labels)))
        self._only: ClusterAggregator | None = None
        if workspace.fits(present * cluster_bytes, Share.COPIED):
            self._only = ClusterAggregator(team, labels, count)
            self.first_owned = self._only.owned.start
            return
        wanted = workspace.passes_for(count * cluster_bytes, Share.COPIED)
        self._run = run = ceil(count / (team.size * wanted))
        passes = ceil(count / (team.size * run))
        self._slab = slab = run * passes
        self.first_owned = min(team.rank * slab, count)

        def pass_of(labels: Array) -> Array:
            return np.where(labels < 0, passes, labels % slab // run).astype(np.uint32)

        self._assignment = PassAssignment(workspace, rewritten(pass_of, labels), passes)
        label_in_pass = mapped(lambda some: some // slab * run + some % run, labels)
        self._labels = self._assignment.split(label_in_pass)
        self._file = ScratchFile(workspace)

    def each(
        self, step: Callable[..., Mapping[str, LongColumn]], *columns: ColumnArgument
    ) -> dict[str, LongColumn]:
        """Call `step(aggregator, *columns)` for each pass, and join the answers.

        `columns` have a row for each point. The step returns named columns with a row for each
        owned cluster.
        """
        if self._only:
            return dict(step(self._only, *columns))
        totals: dict[str, SpilledColumn] = {}

        def add_pass(number: int, *parts: LongColumn | None) -> None:
            for name, rows in step(self._members(number), *parts).items():
                totals.setdefault(name, SpilledColumn(self.team.workspace, self._file)).append(
                    whole(rows)
                )

        split = (
            counting(self._all_labels, column.start) if isinstance(column, range) else column
            for column in columns
        )
        list(self._assignment.run(add_pass, *split))
        return dict(totals)

    def for_points(self, values: LongColumn, noise: int) -> LongColumn:
        """From a number for each owned cluster, one for each of this rank's points."""
        if self._only:
            return rewritten(np.asarray, self._only.for_points(values, noise))  # frees the table

        def for_pass(number: int) -> LongColumn:
            owned = values[number * self._run : (number + 1) * self._run]
            return self._members(number).for_points(owned, noise)

        return self._assignment.merge(in_passes(for_pass, len(self._labels)), noise)

    def _members(self, pass_number: int) -> ClusterAggregator:
        firsts = np.arange(self.team.size) * self._slab + pass_number * self._run
        starts = np.append(0, (self._count - firsts).clip(0, self._run).cumsum())
        return ClusterAggregator(self.team, self._labels[pass_number], int(starts[-1]), starts)


def without_small(team: Team, labels: LongColumn, count: int, least: int) -> tuple[LongColumn, int]:
    """The labels and their count, once clusters of under `least` points are noise. Collective.

    The others are numbered again in the same order.
    """
    clusters = ClusterPasses(team, labels, count, SIZE_BYTES)
    (stays,) = clusters.each(lambda aggregator: {"stays": aggregator.sizes >= least}).values()
    starts = team.offsets(count_where(np.asarray, stays))
    taken = starts[team.rank]

    def numbered(some: Array) -> Array:
        nonlocal taken
        numbers, rows = np.full(len(some), -1), np.flatnonzero(some)
        numbers[rows] = taken + np.arange(len(rows))
        taken += len(rows)
        return numbers

    return clusters.for_points(rewritten(numbered, stays), -1), int(starts[-1])
