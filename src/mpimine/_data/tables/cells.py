"""Cells: distinct rows with their codes packed into words, the form in which they cross ranks."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from mpimine._data.tables.counting import RowCounter
from mpimine._data.tables.kernels._cells import buckets_of, masked_keys
from mpimine._data.tables.kernels._groups import Groups
from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._native._order import group_order, pick_rows
from mpimine._native.keys import DistinctRows, bytes_of
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

TAIL_WORDS = 2  # after a cell's key: its weight and its first row
BLOCK_CELLS = 32768
MOST_CELLS = 2**31  # on one rank


@record(frozen=True)
class Layout:
    """Where each column's code lies in a key. The arrays are by column, the decision last.

    A column's bits are its field. No field crosses a word, and the decision's comes last.
    """

    starts: Array
    bits: Array
    least: Array  # what was taken off each code, as uint64

    @classmethod
    def of(cls, least: Array, greatest: Array, order: list[int]) -> "Layout":
        """Fields just wide enough for each column's codes, laid out in the given order."""
        least = least.astype(np.uint64)
        extents = greatest.astype(np.uint64) - least
        bits = [max(1, extent.bit_length()) for extent in extents.tolist()]
        starts, end = [0] * len(bits), 0
        for column in order:
            if end % 64 + bits[column] > 64:
                end += -end % 64
            starts[column] = end
            end += bits[column]
        return cls(np.array(starts, np.int64), np.array(bits, np.int64), least)

    @property
    def decision(self) -> int:
        """The decision's column, which is also the number of attributes."""
        return len(self.starts) - 1

    @property
    def key_words(self) -> int:
        """The length of a key."""
        return int(self.starts[-1]) // 64 + 1

    @property
    def cell_words(self) -> int:
        """The length of a cell."""
        return self.key_words + TAIL_WORDS

    @property
    def cell_bytes(self) -> int:
        """The size of a cell."""
        return 8 * self.cell_words

    @cached_property
    def order(self) -> Array:
        """The column in each field."""
        return np.argsort(self.starts)

    def mask(self, columns: Iterable[int]) -> Array:
        """A key in which just the bits of these columns are set."""
        chosen = np.fromiter(columns, np.int64)
        words, shifts = np.divmod(self.starts[chosen], 64)
        ones = ~np.uint64(0) >> (64 - self.bits[chosen]).astype(np.uint64)
        mask = np.zeros(self.key_words, np.uint64)
        np.bitwise_or.at(mask, words, ones << shifts.astype(np.uint64))
        return mask

    @cached_property
    def attribute_mask(self) -> Array:
        """The mask of all attributes."""
        return self.mask(range(self.decision))

    @cached_property
    def decision_mask(self) -> Array:
        """The mask of the decision."""
        return self.mask([self.decision])


@record(frozen=True)
class Cells:
    """Some cells of this rank, one in each row of `table`. The same key may stand in several."""

    table: Array
    layout: Layout

    @classmethod
    def blank(cls, count: int, layout: Layout) -> "Cells":
        """Cells that are all zeros."""
        return cls(np.zeros((count, layout.cell_words), np.uint64), layout)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def keys(self) -> Array:
        """The packed codes: (cells, key words)."""
        return self.table[:, :-TAIL_WORDS]

    @property
    def weights(self) -> Array:
        """How many objects each cell stands for."""
        return self.table.view(np.int64)[:, self.layout.key_words]

    @property
    def first_rows(self) -> Array:
        """The lowest input row of each cell."""
        return self.table.view(np.int64)[:, self.layout.key_words + 1]

    @property
    def decisions(self) -> Array:
        """Each cell's code for the decision."""
        return self.codes(self.layout.decision)

    def codes(self, column: int) -> Array:
        """Each cell's code in a column's field, as uint64."""
        word, shift = divmod(int(self.layout.starts[column]), 64)
        ones = (1 << int(self.layout.bits[column])) - 1
        return self.table[:, word] >> np.uint64(shift) & np.uint64(ones)

    def classes(self) -> tuple[Array, Array]:
        """A number for each cell's class of all attributes on this rank, and each class's key."""
        distinct = DistinctRows(np.uint64, self.layout.key_words)
        return distinct.add(self.keys & self.layout.attribute_mask), distinct.rows()

    def groups(self) -> Groups:
        """The kernel that groups these cells."""
        return Groups(self.table, self.layout.decision_mask)

    def take(self, chosen: Array) -> "Cells":
        """The cells with these numbers."""
        table = np.empty((len(chosen), self.layout.cell_words), np.uint64)
        order = np.ascontiguousarray(chosen)
        pick_rows(bytes_of(self.table), order, self.layout.cell_bytes, bytes_of(table))
        return Cells(table, self.layout)

    def undecided(self, mask: Array) -> tuple["Cells", Array]:
        """The cells in classes of `mask` that mix decisions, class by class, and the sizes."""
        members, sizes = self.groups().undecided(mask)
        return self.take(members), sizes

    def sent(self, team: Team, counts: Array, order: Array) -> "Cells":
        """Send the next `counts[r]` cells of `order` to each rank r. Collective."""
        table = exchange(team, self.table, counts, order)
        if len(table) >= MOST_CELLS:
            raise UserError(
                f"one rank would hold over {MOST_CELLS:,} distinct rows, the limit; use more ranks"
            )
        return Cells(table, self.layout)

    def shuffled(self, team: Team, mask: Array) -> "Cells":
        """The same cells, with each class of `mask` on one rank. Collective."""
        if team.size == 1:
            return self
        order, counts = group_order(buckets_of(self.table, mask, team.size), team.size)
        return self.sent(team, counts, order)

    def merged(self) -> "Cells":
        """With those of one key made one."""
        ordered = self.take(np.argsort(self.first_rows, kind="stable"))
        counter = RowCounter(np.uint64, self.layout.key_words)
        counter.add(ordered.keys, ordered.weights)
        _, weights, firsts = counter.contents()
        fewer = ordered.take(firsts)
        fewer.weights[:] = weights
        return fewer

    def combined(self, mask: Array) -> "Cells":
        """The cells of the masked attributes and the decision alone, without first rows."""
        combiner = Combiner(self.layout, mask)
        combiner.add(self)
        return combiner.cells()


class Combiner:
    """Makes `Cells.combined` of any number of blocks."""

    def __init__(self, layout: Layout, mask: Array) -> None:
        self._layout = layout
        self._mask = mask | layout.decision_mask
        self._words = np.flatnonzero(self._mask)
        self.counter = RowCounter(np.uint64, len(self._words))

    def add(self, cells: Cells) -> None:
        """Count some more."""
        for span in spans(0, len(cells), BLOCK_CELLS):
            keys = masked_keys(cells.table[span], self._words, self._mask)
            self.counter.add(keys, cells.weights[span])

    def cells(self) -> Cells:
        """All that were counted."""
        keys, weights, _ = self.counter.contents()
        fewer = Cells.blank(len(keys), self._layout)
        fewer.keys[:, self._words] = keys
        fewer.weights[:] = weights
        return fewer
