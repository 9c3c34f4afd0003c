"""How much the decisions mix inside the classes of some attributes: every criterion's source."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.buckets import Gathering
from mpimine._data.tables.kernels._groups import UNITS_PER_BIT, no_mixing
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

LIMBS = 4  # of 32 bits in each of the kernels' numbers: MPI has no type of 128
FEW_BITS = 16  # in a key whose classes are surely few


class Mixing(NamedTuple):
    """Three exact integers, each of which is 0 when the classes settle the decision.

    For several sets of attributes at once, each is an array of Python's integers.
    """

    conflicts: Any  # pairs of objects that share a class and differ in decision
    boundary: Any  # objects in a class with more than one decision
    entropy: Any  # objects times the entropy of their class's decisions, in units

    def at(self, index: int | Array) -> "Mixing":
        """One or some of several."""
        return Mixing(*(numbers[index] for numbers in self))

    def plus(self, other: "Mixing") -> "Mixing":
        """The mixing of both sets of classes."""
        return Mixing(*(first + second for first, second in zip(self, other, strict=True)))

    def loss(self, criterion: str) -> Any:
        """The number that a criterion wants low."""
        if criterion == "entropy":
            return self.entropy
        return self.boundary if criterion == "positive-region" else self.conflicts


def in_bits(entropy: Any, objects: int) -> Any:
    """An entropy in the kernels' units, or an array of them, as bits for each object."""
    return np.maximum(np.array(entropy, float), 0) / float(objects * UNITS_PER_BIT)


def sum_mixing(team: Team, *terms: Array) -> Mixing:
    """Add up all ranks' arrays of the kernels' struct `Mixing`. Collective."""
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


def sum_to_compare(team: Team, own: Array) -> Mixing:
    """As `sum_mixing`, in NumPy's own integers where the sums fit them, which is far quicker."""
    low, high = own.reshape(-1, 2).T
    if team.max(bool(high.any() or low.max(initial=0) >= 2**63 // team.size)):
        return sum_mixing(team, own)
    return _in_threes(team.allreduce(low.astype(np.int64)))


def _in_threes(numbers: Array) -> Mixing:
    return Mixing(*numbers.reshape(-1, len(Mixing._fields)).T)


def measure(team: Team, cells: CellBlocks, attributes: Iterable[int]) -> Mixing:
    """The mixing in the classes of some attributes. Collective."""
    chosen = list(attributes)
    mask = cells.layout.mask(chosen)
    terms = [no_mixing(1)]
    heavy: CellBlocks | None = cells
    if cells.layout.bits[chosen].sum() > FEW_BITS:
        gathering = Gathering(team, cells, mask, team.sum(len(cells)))
        terms += [light.groups().mixing(mask) for light in gathering]
        heavy = gathering.heavy
    if heavy is not None:  # large classes shrink to a cell for each decision
        terms.append(heavy.combined(mask).shuffled(team, mask).groups().mixing(mask))
    return sum_mixing(team, *terms).at(0)
