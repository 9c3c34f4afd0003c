"""The impurity of classes: how much the decisions mix inside them. Every criterion rests on it.

`measure` gives the impurity under one set of attributes. `Classes` follows a growing set, and
scores every candidate for the next attribute at once. A class that fits one rank is moved there,
once, and is dropped when it has one decision left. The few classes that are too large stay spread
over the ranks, which add up tables of their counts.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mpimine._data.tables.kernels._groups import UNITS_PER_BIT, zero_impurity
from mpimine._data.tables.kernels._packed import masked_keys
from mpimine._data.tables.kernels._refine import Refiner, count_values, impurity_of_counts
from mpimine._data.tables.packed import BLOCK_ROWS, PackedBlocks, PackedRows
from mpimine._data.tables.shuffle import ClassShuffle, is_heavy
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.dictionary import shared_vocabulary
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys, bytes_of
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

LIMBS = 4  # of 32 bits in each of the kernels' numbers: MPI has no type of 128
FEW_BITS = 16  # in a key whose classes are surely few


class Impurity(NamedTuple):
    """Three exact integers, each of which is 0 if every class has one decision.

    A class with 3 objects of one decision and 1 of another has 3 conflicts, 4 objects in the
    boundary, and an entropy of 4 * 0.811 bits. For several sets of attributes at once, each field
    is an array of Python's integers.
    """

    conflicts: Any  # pairs of objects that share a class and differ in decision
    boundary: Any  # objects in a class with more than one decision
    entropy: Any  # objects times the entropy of their class's decisions, in units

    def at(self, index: int | Array) -> "Impurity":
        """The impurity of one or some of several sets of attributes."""
        return Impurity(*(numbers[index] for numbers in self))

    def plus(self, other: "Impurity") -> "Impurity":
        """The impurity of both sets of classes."""
        return Impurity(*(first + second for first, second in zip(self, other, strict=True)))

    def loss(self, criterion: str) -> Any:
        """The number that a criterion wants low."""
        if criterion == "entropy":
            return self.entropy
        return self.boundary if criterion == "positive-region" else self.conflicts


def in_bits(entropy: Any, objects: int) -> Any:
    """An entropy in the kernels' units, or an array of them, as bits for each object."""
    return np.maximum(np.array(entropy, float), 0) / float(objects * UNITS_PER_BIT)


def sum_impurity(team: Team, *terms: Array) -> Impurity:
    """Add up all ranks' arrays of the kernels' struct `Impurity`. Collective."""
    own = terms[0].view(np.uint32).astype(np.int64)
    for term in terms[1:]:
        own += term.view(np.uint32)
    limbs = team.allreduce(own).reshape(-1, LIMBS)
    for limb in range(1, LIMBS):
        limbs[:, limb] += limbs[:, limb - 1] >> 32
    low, high = limbs.astype(np.uint32).view(np.uint64).T
    numbers, large = low.astype(object), np.flatnonzero(high)
    numbers[large] += high[large].view(np.int64).astype(object) << 64
    return _in_threes(numbers)


def sum_to_compare(team: Team, own: Array) -> Impurity:
    """As `sum_impurity`, in NumPy's own integers where the sums fit them, which is far quicker."""
    low, high = own.reshape(-1, 2).T
    if team.max(bool(high.any() or low.max(initial=0) >= 2**63 // team.size)):
        return sum_impurity(team, own)
    return _in_threes(team.allreduce(low.astype(np.int64)))


def _in_threes(numbers: Array) -> Impurity:
    return Impurity(*numbers.reshape(-1, len(Impurity._fields)).T)


def measure(team: Team, packed: PackedBlocks, attributes: Iterable[int]) -> Impurity:
    """The impurity in the classes of some attributes. Collective."""
    chosen = list(attributes)
    mask = packed.layout.mask(chosen)
    terms = [zero_impurity(1)]
    heavy: PackedBlocks | None = packed
    if packed.layout.bits[chosen].sum() > FEW_BITS:
        shuffle = ClassShuffle(team, packed, mask, team.sum(len(packed)), needs_singletons=False)
        terms += [light.groups().impurity(mask) for light in shuffle]
        heavy = shuffle.heavy
    if heavy is not None:  # large classes shrink to a packed row for each decision
        terms.append(heavy.combined(mask).shuffled(team, mask).groups().impurity(mask))
    return sum_impurity(team, *terms).at(0)


@record(frozen=True)
class Classes:
    """The classes of `attributes` over all ranks. Its methods are collective."""

    team: Team
    attributes: list[int]
    own: PackedBlocks  # of the impure classes that lie on this rank, class by class
    sizes: SpillPartitions  # of the classes in each block
    spread: "_SpreadClasses | None"

    @classmethod
    def of(cls, team: Team, packed: PackedBlocks, attributes: list[int]) -> "Classes":
        """The classes of some attributes. With none, all packed rows are one class."""
        total = team.sum(len(packed))
        spread = _SpreadClasses(team, [], packed, total)
        whole = cls(
            team,
            [],
            PackedBlocks(team.workspace, packed.layout),
            SpillPartitions(team.workspace),
            spread,
        )
        stays_whole = not attributes and is_heavy(team, total, total)
        return whole if stays_whole else whole.refined(attributes)

    def refined(self, more: list[int]) -> "Classes":
        """The classes that result when `more` attributes split these."""
        team, attributes = self.team, self.attributes + more
        mask = self.own.layout.mask(attributes)
        own, sizes = PackedBlocks(team.workspace, self.own.layout), SpillPartitions(team.workspace)
        spread = None

        def keep_impure(blocks: Iterable[PackedRows]) -> None:
            for packed in blocks:
                impure, their_sizes = packed.impure(mask)
                if len(impure):
                    own.append(impure)
                    sizes.append(their_sizes)

        keep_impure(self.own)
        if self.spread:
            shuffle = ClassShuffle(team, self.spread.packed, mask, self.spread.total_rows)
            keep_impure(shuffle)
            if shuffle.heavy is not None:
                spread = _SpreadClasses(team, attributes, shuffle.heavy, self.spread.total_rows)
        return Classes(team, attributes, own, sizes, spread)

    def impurity_with_each(self, candidates: Array, to_compare: bool = False) -> Impurity:
        """The impurity if each candidate, alone, were added to the attributes.

        With `to_compare` the numbers may be int64, which is quicker, but can overflow in
        arithmetic.
        """
        starts, bits = self.own.layout.starts, self.own.layout.bits
        order = np.argsort(starts[candidates], kind="stable")  # quick where they are in order
        columns = candidates[order]
        own = zero_impurity(len(columns))
        for packed, (sizes,) in zip(self.own, self.sizes.blocks(), strict=True):
            refiner = Refiner(packed.table, sizes)
            refiner.add_impurity(starts[-1], bits[-1], starts[columns], bits[columns], own)
        add_up = sum_to_compare if to_compare and not self.spread else sum_impurity
        impurity = add_up(self.team, own)
        if self.spread:
            impurity = impurity.plus(self.spread.impurity_with_each(columns))
        return impurity.at(np.argsort(order, kind="stable"))


@record(frozen=True)
class _PairNumbers:
    """A number for each pair of a class and a decision, on which all ranks agree."""

    own: DistinctRows  # this rank's pairs, as the masked words of keys
    of_own: Array  # the agreed number of each of those
    class_starts: Array  # a class's pairs are consecutive; the last start is their total


@record(frozen=True)
class _SpreadClasses:
    """The classes that are too large for one rank, whose rows stay where they are."""

    team: Team
    attributes: list[int]
    packed: PackedBlocks
    total_rows: int  # of the whole table

    def impurity_with_each(self, columns: Array) -> Impurity:
        """An attribute with too many values for a table of counts is measured by itself."""
        bits, pair_numbers = self.packed.layout.bits[columns], self._pair_numbers
        most_values = (
            tuning.table_most_counts // int(pair_numbers.class_starts[-1]) if pair_numbers else 0
        )
        is_narrow = bits < most_values.bit_length()
        own = zero_impurity(len(columns))
        if pair_numbers and is_narrow.any():
            narrow = np.flatnonzero(is_narrow)
            batches = np.cumsum(1 << bits[narrow]) // most_values
            for batch in np.split(narrow, np.flatnonzero(np.diff(batches)) + 1):
                own[batch] = self._counted(pair_numbers, columns[batch])
        impurity = sum_impurity(self.team, own)
        for index in np.flatnonzero(~is_narrow):
            alone = measure(self.team, self.packed, [*self.attributes, columns[index]])
            for numbers, number in zip(impurity, alone, strict=True):
                numbers[index] = number
        return impurity

    def _counted(self, pair_numbers: _PairNumbers, columns: Array) -> Array:
        starts, bits = self.packed.layout.starts[columns], self.packed.layout.bits[columns]
        offsets = offsets_of(1 << bits)
        own = np.zeros((len(pair_numbers.of_own), offsets[-1]), np.int64)
        for packed in filter(len, self.packed):
            of_rows = joined(list(map(pair_numbers.own.add, self._pairs_in(packed))), np.uint32)
            count_values(packed.table, of_rows, starts, bits, offsets, own)
        counts = np.zeros((pair_numbers.class_starts[-1], offsets[-1]), np.int64)
        counts[pair_numbers.of_own] = own
        counts = self.team.allreduce(counts)
        if not self.team.is_root:
            return zero_impurity(len(columns))
        return impurity_of_counts(counts, pair_numbers.class_starts, offsets)

    @cached_property
    def _mask(self) -> Array:
        return self.packed.layout.mask([*self.attributes, self.packed.layout.decision])

    def _pairs_in(self, packed: PackedRows) -> Iterator[Array]:
        words = np.flatnonzero(self._mask)
        for span in spans(0, len(packed), BLOCK_ROWS):
            yield masked_keys(packed.table[span], words, self._mask)

    @cached_property
    def _pair_numbers(self) -> _PairNumbers | None:
        """The shared numbers, or None if the pairs are too many for a table of counts."""
        class_mask, words = self.packed.layout.mask(self.attributes), np.flatnonzero(self._mask)
        distinct = DistinctRows(np.uint64, len(words))
        blocks = self.packed if self.attributes else [self.packed.by_decision]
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
        return _PairNumbers(distinct, of_own, offsets_of(np.bincount(classes)))
