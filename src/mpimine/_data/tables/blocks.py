"""All of a rank's cells, which may be more than its memory holds."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mpimine._data.tables.cells import Cells, Combiner, Layout
from mpimine._data.tables.kernels._squeeze import squeeze, unsqueeze
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi.slabs import GOLDEN_RATIO
from mpimine._utils.arrays import Array, joined

WORKING_COPIES = 3  # cells that are worked on in memory need this many times their size
SAMPLES_IN_BLOCK = 8
MOST_SAMPLED = 100_000


class CellBlocks:
    """Cells that are gone through a block at a time. Nothing here is collective.

    Either they are `held`, as one block in memory; or blocks are appended, and wait in memory while
    they fit and then squeezed in scratch. A sample of those stays in memory.
    """

    def __init__(
        self,
        workspace: Workspace,
        layout: Layout,
        held: Cells | None = None,
        counts_decisions: bool = False,
    ) -> None:
        """With `counts_decisions`, `by_decision` is made as blocks come, which saves a pass."""
        self.workspace, self.layout = workspace, layout
        self.most_held = workspace.bytes_for(Share.ALL) // (WORKING_COPIES * layout.cell_bytes)
        self.block_cells = max(workspace.rows_for(Share.SIDE, layout.cell_bytes), 2)
        self._held = held
        self._partitions = SpillPartitions(workspace)
        self._row_spans: list[range] = []  # from each block's first cell to its last
        self._count = 0 if held is None else len(held)
        self._decisions = Combiner(layout, layout.mask([])) if counts_decisions else None
        self._sample: list[Array] = []
        self._sampled = 0
        self._sampling = 1.0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Cells]:
        return self.holding(None)

    def holding(self, rows: list[int] | None) -> Iterator[Cells]:
        """The blocks; or, of cells in the order of their rows, those that may have these rows."""
        if self._held is not None:
            yield self._held
        for index, span in enumerate(self._row_spans):
            if rows is None or any(row in span for row in rows):
                (table,) = self._partitions.block(index)
                yield Cells(table, self.layout) if table.ndim == 2 else self.unsqueezed(table)

    def unsqueezed(self, data: Array) -> Cells:
        """Cells of this layout, from `squeeze`."""
        return Cells(unsqueeze(data, self.layout.cell_words), self.layout)

    def append(self, cells: Cells) -> None:
        """Add a block, unless it is empty."""
        if not len(cells):
            return
        self._count += len(cells)
        self._row_spans.append(range(cells.first_rows[0], cells.first_rows[-1] + 1))
        self._add_to_sample(cells)
        if self._decisions:
            self._combine(self._decisions, cells, self._count)
        stays = not self.workspace.spilled_bytes and self.workspace.may_hold(cells.table.nbytes)
        self._partitions.append(cells.table if stays else squeeze(cells.table))

    def _add_to_sample(self, cells: Cells) -> None:
        """It is halved whenever it grows too large."""
        self._sample.append(_some_of(cells.table, self._sampling))
        self._sampled += len(self._sample[-1])
        while self._sampled > min(self.block_cells // SAMPLES_IN_BLOCK + 4, MOST_SAMPLED):
            self._sample = [_some_of(np.concatenate(self._sample), 0.5)]
            self._sampled = len(self._sample[0])
            self._sampling /= 2

    def sample(self) -> tuple[Cells, float]:
        """Some cells from all over, and how many each stands for."""
        if self._held is not None:
            return self._held, 1
        table = joined(list(self._sample), np.uint64, self.layout.cell_words)
        return Cells(table, self.layout), 1 / self._sampling

    def whole(self) -> Cells:
        """All in one block."""
        if self._held is not None:
            return self._held
        tables = [cells.table for cells in self]
        return Cells(joined(tables, np.uint64, self.layout.cell_words), self.layout)

    @cached_property
    def by_decision(self) -> Cells:
        """One cell for each decision, with no attributes."""
        return self._decisions.cells() if self._decisions else self.combined(self.layout.mask([]))

    def combined(self, mask: Array) -> Cells:
        """As `Cells.combined`, for a mask that leaves few."""
        combiner, done = Combiner(self.layout, mask), 0
        for cells in filter(len, self):
            done += len(cells)
            self._combine(combiner, cells, done)
        return combiner.cells()

    def _combine(self, combiner: Combiner, cells: Cells, done: int) -> None:
        combiner.add(cells)
        needed = 2 * combiner.counter.nbytes
        if not self.workspace.fits(needed):
            cure = "name a --decision that has fewer values"
            self.workspace.require(needed * len(self) // done, "the list of decisions", cure)


def _some_of(table: Array, share: float) -> Array:
    """That share of the rows, in steps of the golden ratio, which no cycle in them can match."""
    count = int(len(table) * share + 0.5)
    return table.take((np.arange(count) * GOLDEN_RATIO % 1 * len(table)).astype(np.intp), axis=0)
