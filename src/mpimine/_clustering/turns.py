"""Totals for more clusters than fit in memory.

Each rank's slab of the cluster numbers is cut into equal runs, and turn t takes the t-th run of
every slab. The points are dealt to their clusters' turns, and each turn is one `Members`:

    cluster   0 1 2 3 4 5 | 6 7 8 9
    keeper    0 0 0 0 0 0 | 1 1 1 1
    turn      0 0 1 1 2 2 | 0 0 1 1
    in turn   0 1 0 1 0 1 | 2 3 2 3
"""

from collections.abc import Callable, Iterator, Mapping
from math import ceil

import numpy as np

from mpimine._data.points.members import Members
from mpimine._io.table import Column
from mpimine._memory.spill import ScratchFile
from mpimine._memory.tape import Deal, Lazy, Long, Tape, count_where, mapped, rewritten
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

TOTALS_SHARE = 0.4  # of the room
SIZE_BYTES = 64  # that counting takes for a cluster


class ClusterTurns:
    """This rank's points, by cluster, in as many turns as it takes. Every method is collective."""

    def __init__(self, team: Team, labels: Long, count: int, cluster_bytes: int) -> None:
        self.team, self._count = team, count
        workspace = team.workspace
        present = team.max(count if isinstance(labels, Lazy) else min(count, len(labels)))
        self._only: Members | None = None
        if workspace.turns_for(present * cluster_bytes, TOTALS_SHARE) == 1:
            self._only = Members(team, labels, count)
            self.first_kept = self._only.kept.start
            return
        wanted = workspace.turns_for(count * cluster_bytes, TOTALS_SHARE)
        self._run = run = ceil(count / (team.size * wanted))
        turns = ceil(count / (team.size * run))
        self._slab = slab = run * turns
        self.first_kept = min(team.rank * slab, count)

        def turn_of(labels: Array) -> Array:
            return np.where(labels < 0, turns, labels % slab // run).astype(np.uint32)

        self._deal = Deal(workspace, rewritten(turn_of, labels), turns)
        in_turn = mapped(lambda some: some // slab * run + some % run, labels)
        self._labels = self._deal.split(in_turn)
        self._file = ScratchFile(workspace)

    def each(
        self, step: Callable[..., Mapping[str, Column]], *columns: Long | None
    ) -> dict[str, Long]:
        """`step(members, *columns)` gives named columns, with a row for each kept cluster."""
        if self._only:
            return dict(step(self._only, *columns))
        dealt = [None if column is None else self._deal.split(column) for column in columns]
        tapes: dict[str, Tape] = {}
        for turn, members in enumerate(self._members()):
            for name, rows in step(members, *(parts and parts[turn] for parts in dealt)).items():
                tapes.setdefault(name, Tape(self.team.workspace, self._file)).append(rows)
        return dict(tapes)

    def for_points(self, values: Long, noise: int) -> Long:
        """From a number for each kept cluster, one for each of this rank's points."""
        if self._only:
            return rewritten(np.asarray, self._only.for_points(values, noise))  # frees the table
        answers = (
            members.for_points(values[turn * self._run : (turn + 1) * self._run], noise)
            for turn, members in enumerate(self._members())
        )
        return self._deal.merge(answers, noise)

    def _members(self) -> Iterator[Members]:
        for turn, labels in enumerate(self._labels):
            give_back_memory()
            firsts = np.arange(self.team.size) * self._slab + turn * self._run
            starts = np.append(0, (self._count - firsts).clip(0, self._run).cumsum())
            yield Members(self.team, labels, int(starts[-1]), starts)


def without_small(team: Team, labels: Long, count: int, least: int) -> tuple[Long, int]:
    """The labels and their count, once clusters of under `least` points are noise. Collective.

    The others are numbered again in the same order.
    """
    clusters = ClusterTurns(team, labels, count, SIZE_BYTES)
    (stays,) = clusters.each(lambda members: {"stays": members.sizes >= least}).values()
    starts = team.offsets(count_where(np.asarray, stays))
    taken = starts[team.rank]

    def numbered(some: Array) -> Array:
        nonlocal taken
        numbers = np.where(some, taken + np.cumsum(some) - 1, -1)
        taken += np.count_nonzero(some)
        return numbers

    return clusters.for_points(rewritten(numbered, stays), -1), int(starts[-1])
