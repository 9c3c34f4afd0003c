"""The classes of a growing set of attributes, and what one more attribute would do to them.

A class that fits one rank is moved there, once, and is dropped when it has one decision left. The
few that are too large stay spread over the ranks, which add up tables of their counts.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.buckets import Gathering, is_heavy
from mpimine._data.tables.cells import BLOCK_CELLS, Cells
from mpimine._data.tables.kernels._cells import masked_keys
from mpimine._data.tables.kernels._groups import no_mixing
from mpimine._data.tables.kernels._refine import Refiner, count_values, mixing_of_counts
from mpimine._data.tables.measures import Mixing, measure, sum_mixing, sum_to_compare
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.dictionary import shared_vocabulary
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys, bytes_of
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning


@record(frozen=True)
class Classes:
    """The classes of `attributes` over all ranks. Its methods are collective."""

    team: Team
    attributes: list[int]
    own: CellBlocks  # of the undecided classes that lie on this rank, class by class
    sizes: SpillPartitions  # of the classes in each block
    spread: "_SpreadClasses | None"

    @classmethod
    def of(cls, team: Team, cells: CellBlocks, attributes: list[int]) -> "Classes":
        """The classes of some attributes. With none, all cells are one class."""
        total = team.sum(len(cells))
        spread = _SpreadClasses(team, [], cells, total)
        whole = cls(
            team,
            [],
            CellBlocks(team.workspace, cells.layout),
            SpillPartitions(team.workspace),
            spread,
        )
        stays_whole = not attributes and is_heavy(team, total, total)
        return whole if stays_whole else whole.refined(attributes)

    def refined(self, more: list[int]) -> "Classes":
        """The classes once these attributes have split them too."""
        team, attributes = self.team, self.attributes + more
        mask = self.own.layout.mask(attributes)
        own, sizes = CellBlocks(team.workspace, self.own.layout), SpillPartitions(team.workspace)
        spread = None

        def keep_undecided(blocks: Iterable[Cells]) -> None:
            for cells in blocks:
                undecided, their_sizes = cells.undecided(mask)
                if len(undecided):
                    own.append(undecided)
                    sizes.append(their_sizes)

        keep_undecided(self.own)
        if self.spread:
            gathering = Gathering(team, self.spread.cells, mask, self.spread.all_cells)
            keep_undecided(gathering)
            if gathering.heavy is not None:
                spread = _SpreadClasses(team, attributes, gathering.heavy, self.spread.all_cells)
        return Classes(team, attributes, own, sizes, spread)

    def mixing_with_each(self, candidates: Array, to_compare: bool = False) -> Mixing:
        """The mixing if each candidate, alone, were added to the attributes.

        Numbers that are only `to_compare` may be NumPy's own, on which arithmetic can overflow.
        """
        starts, bits = self.own.layout.starts, self.own.layout.bits
        order = np.argsort(starts[candidates], kind="stable")  # quick where they are in order
        columns = candidates[order]
        own = no_mixing(len(columns))
        for cells, (sizes,) in zip(self.own, self.sizes.blocks(), strict=True):
            refiner = Refiner(cells.table, sizes)
            refiner.add_mixing(starts[-1], bits[-1], starts[columns], bits[columns], own)
        add_up = sum_to_compare if to_compare and not self.spread else sum_mixing
        mixing = add_up(self.team, own)
        if self.spread:
            mixing = mixing.plus(self.spread.mixing_with_each(columns))
        return mixing.at(np.argsort(order, kind="stable"))


@record(frozen=True)
class _Lines:
    """A number for each pair of a class and a decision, on which all ranks agree."""

    own: DistinctRows  # this rank's pairs, as the masked words of keys
    of_own: Array  # the agreed number of each of those
    class_starts: Array  # a class's lines are consecutive; the last start is their total


@record(frozen=True)
class _SpreadClasses:
    team: Team
    attributes: list[int]
    cells: CellBlocks
    all_cells: int  # of the whole table

    def mixing_with_each(self, columns: Array) -> Mixing:
        """An attribute with too many values for a table of counts is measured by itself."""
        bits, lines = self.cells.layout.bits[columns], self._lines
        most_values = tuning.table_most_counts // int(lines.class_starts[-1]) if lines else 0
        is_narrow = bits < most_values.bit_length()
        own = no_mixing(len(columns))
        if lines and is_narrow.any():
            narrow = np.flatnonzero(is_narrow)
            batches = np.cumsum(1 << bits[narrow]) // most_values
            for batch in np.split(narrow, np.flatnonzero(np.diff(batches)) + 1):
                own[batch] = self._counted(lines, columns[batch])
        mixing = sum_mixing(self.team, own)
        for index in np.flatnonzero(~is_narrow):
            alone = measure(self.team, self.cells, [*self.attributes, columns[index]])
            for numbers, number in zip(mixing, alone, strict=True):
                numbers[index] = number
        return mixing

    def _counted(self, lines: _Lines, columns: Array) -> Array:
        starts, bits = self.cells.layout.starts[columns], self.cells.layout.bits[columns]
        offsets = offsets_of(1 << bits)
        own = np.zeros((len(lines.of_own), offsets[-1]), np.int64)
        for cells in filter(len, self.cells):
            of_cells = joined(list(map(lines.own.add, self._pairs_in(cells))), np.uint32)
            count_values(cells.table, of_cells, starts, bits, offsets, own)
        counts = np.zeros((lines.class_starts[-1], offsets[-1]), np.int64)
        counts[lines.of_own] = own
        counts = self.team.allreduce(counts)
        if not self.team.is_root:
            return no_mixing(len(columns))
        return mixing_of_counts(counts, lines.class_starts, offsets)

    @cached_property
    def _mask(self) -> Array:
        return self.cells.layout.mask([*self.attributes, self.cells.layout.decision])

    def _pairs_in(self, cells: Cells) -> Iterator[Array]:
        words = np.flatnonzero(self._mask)
        for span in spans(0, len(cells), BLOCK_CELLS):
            yield masked_keys(cells.table[span], words, self._mask)

    @cached_property
    def _lines(self) -> _Lines | None:
        """None where they are too many for a table of counts."""
        class_mask, words = self.cells.layout.mask(self.attributes), np.flatnonzero(self._mask)
        distinct = DistinctRows(np.uint64, len(words))
        blocks = self.cells if self.attributes else [self.cells.by_decision]
        for pairs in chain.from_iterable(map(self._pairs_in, blocks)):
            distinct.add(pairs)
            if len(distinct) > tuning.table_most_counts // 2:
                break
        if self.team.max(len(distinct)) > tuning.table_most_counts // 2:
            return None

        own = Keys(bytes_of(distinct.rows()), np.arange(len(distinct) + 1) * 8 * len(words))
        numbers, everyone = shared_vocabulary(self.team, own)
        keys = everyone.data.view(np.uint64).reshape(-1, len(words))
        classes = DistinctRows(np.uint64, len(words)).add(keys & class_mask[words])
        of_own = np.argsort(np.argsort(classes, kind="stable"))[numbers]
        return _Lines(distinct, of_own, offsets_of(np.bincount(classes)))
