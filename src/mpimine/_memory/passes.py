"""Run a step in passes, each on as much of its data as fits. `Workspace.passes_for` counts them."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from mpimine._memory.columns import LongColumn, SpilledColumn, pieces, rewritten
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Workspace, give_back_memory
from mpimine._native._order import group_order
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, offsets_of

T = TypeVar("T")


def in_passes(step: Callable[[int], T], count: int) -> Iterator[T]:
    """`step(0)`, `step(1)` and so on, each when it is asked for.

    What a pass has freed goes back to the system before its answer is used, and again before the
    next pass. Nothing here keeps an answer, so a caller that drops each holds one at a time.
    """
    if count == 1:
        yield step(0)
        return
    for number in progress.over(range(count)):
        give_back_memory()
        answer = [step(number)]
        give_back_memory()
        yield answer.pop()


class PassAssignment:
    """The pass of each row of some columns, under `passes`. The number `passes` means no pass."""

    def __init__(self, workspace: Workspace, pass_of_row: LongColumn, passes: int) -> None:
        self._workspace, self._pass_of_row, self.passes = workspace, pass_of_row, passes

    def run(self, step: Callable[..., T], *columns: LongColumn | None) -> Iterator[T]:
        """`step(number, *columns)` for each pass, with that pass's rows. None stays None."""
        split = [None if column is None else self.split(column) for column in columns]
        return in_passes(
            lambda number: step(number, *(parts and parts[number] for parts in split)), self.passes
        )

    def split(self, column: LongColumn) -> list[SpilledColumn]:
        """A spilled column for each pass, in which its rows keep their order."""
        file = ScratchFile(self._workspace)
        spilled_columns = [SpilledColumn(self._workspace, file) for _ in range(self.passes)]
        for pass_of_row, rows in pieces(self._pass_of_row, column):
            order, starts = self._grouped(pass_of_row)
            order = order[: starts[self.passes]]
            rows = rows.take(order, axis=0) if isinstance(rows, np.ndarray) else rows.take(order)
            for pass_number, spilled in enumerate(spilled_columns):
                spilled.append(rows[starts[pass_number] : starts[pass_number + 1]])
        return spilled_columns

    def merge(self, by_pass: Iterable[LongColumn], other: int = -1) -> LongColumn:
        """From each pass's number for each of its rows, one for every row.

        A pass's answers go to scratch before those of the next are asked for.
        """
        file = ScratchFile(self._workspace)
        answers = [
            answer
            if isinstance(answer, SpilledColumn)
            else SpilledColumn.of(self._workspace, (rows for (rows,) in pieces(answer)), file)
            for answer in by_pass
        ]
        done = np.zeros(self.passes, np.int64)

        def in_order(pass_of_row: Array) -> Array:
            order, starts = self._grouped(pass_of_row)
            merged = np.full(len(order), other, answers[0][:0].dtype)
            for pass_number, count in enumerate(np.diff(starts)[: self.passes].tolist()):
                rows = order[starts[pass_number] : starts[pass_number + 1]]
                merged[rows] = answers[pass_number][done[pass_number] : done[pass_number] + count]
                done[pass_number] += count
            return merged

        return rewritten(in_order, self._pass_of_row)

    def _grouped(self, pass_of_row: Array) -> tuple[Array, list[int]]:
        order, counts = group_order(pass_of_row.astype(np.uint32, copy=False), self.passes + 1)
        return order, offsets_of(counts).tolist()
