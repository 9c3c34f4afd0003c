"""Sets of items in two flat arrays, and how they travel between ranks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._native._objects import frozensets
from mpimine._utils.arrays import Array, offsets_of, pieces_of
from mpimine._utils.records import record
from mpimine.rules.kernels._sets import marked_subsets, spell_subsets

if TYPE_CHECKING:
    import pyarrow as pa

# A subset is 32 bits. All the subsets of a longer itemset would be too many to number anyway.
LONGEST = 32
EVERYTHING = np.uint32(2**LONGEST - 1)


@record(frozen=True)
class Sets:
    """Set i is `items[offsets[i]:offsets[i + 1]]`, from its rarest item, the highest, down.

    A subset of a set is a uint32 whose bit p stands for the set's p-th item.
    """

    offsets: Array
    items: Array

    @classmethod
    def of(cls, lengths: Array, items: Array) -> "Sets":
        """From the number of items in each."""
        return cls(offsets_of(lengths), items)

    @classmethod
    def joined(cls, parts: Sequence["Sets"]) -> "Sets":
        """The sets of all parts, end to end. There may be no parts."""
        lengths = [np.empty(0, np.int64), *(part.lengths() for part in parts)]
        items = [np.empty(0, np.uint32), *(part.items for part in parts)]
        return cls.of(np.concatenate(lengths), np.concatenate(items))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self) -> Array:
        """The number of items in each set."""
        return np.diff(self.offsets)

    def wholes(self) -> Array:
        """Each set as a subset of itself."""
        return ((1 << self.lengths()) - 1).astype(np.uint32)

    def marked(self, marks: Array) -> Array:
        """For each set, the subset of its items for which `marks` is true."""
        return marked_subsets(self.offsets, self.items, marks.view(np.uint8))

    def take(self, numbers: Array) -> "Sets":
        """The sets with the given numbers."""
        return Subsets(
            self, numbers.astype(np.uint32), np.full(len(numbers), EVERYTHING)
        ).expanded()

    def labelled(self, labels: Array) -> list[list[Any]]:
        """Each set as a list of its items' labels."""
        return pieces_of(labels[self.items].tolist(), self.offsets)

    def as_frozensets(self, labels: Array) -> Array:
        """Each set as a frozenset of its items' labels."""
        offsets = np.ascontiguousarray(self.offsets, np.int64)
        return frozensets(labels, offsets, np.ascontiguousarray(self.items, np.uint32))

    def as_lists(self, names: "pa.Array") -> "pa.Array":
        """Each set as an Arrow list of its items' names."""
        import pyarrow as pa

        return pa.LargeListArray.from_arrays(self.offsets, names.take(self.items))

    def exchanged(self, team: Team, counts: Array) -> "Sets":
        """Send `counts[r]` sets to each rank r, in order. Returns those that came. Collective."""
        lengths = exchange(team, self.lengths().astype(np.uint8), counts)
        item_counts = np.diff(self.offsets[offsets_of(counts)])
        return Sets.of(lengths, exchange(team, self.items, item_counts))


class Subsets(NamedTuple):
    """Subset i is the bits `bits[i]` of the set `numbers[i]`, both uint32."""

    sets: Sets
    numbers: Array
    bits: Array

    def take(self, some: Array) -> "Subsets":
        """Some of the subsets."""
        return Subsets(self.sets, self.numbers[some], self.bits[some])

    def expanded(self) -> Sets:
        """Each subset as a set of its own, with its items listed."""
        return Sets(*spell_subsets(self.sets.offsets, self.sets.items, self.numbers, self.bits))


NO_SUBSETS = Subsets(Sets.joined([]), np.empty(0, np.uint32), np.empty(0, np.uint32))
