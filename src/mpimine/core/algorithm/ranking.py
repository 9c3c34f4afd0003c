"""Rank the attributes by their gain ratio, and count the classes of some.

    gain ratio(a) = information(a) / entropy of a's own values

Quinlan's ratio is high for an attribute that tells of the decision, and of little else.
"""

from collections import Counter
from collections.abc import Iterable
from math import fsum, log2

import numpy as np

from mpimine._data.tables.kernels._refine import count_values
from mpimine._data.tables.packed import PackedBlocks
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.tuning import tuning

NARROW_BITS = 10  # the values of such an attribute are counted in a table


def by_gain_ratio(team: Team, packed: PackedBlocks, information: Array) -> Array:
    """All attributes, the best first, given the bits that each tells alone. Collective."""
    layout = packed.layout
    attributes = layout.order[:-1]
    is_narrow = layout.bits[attributes] <= NARROW_BITS
    narrow, entropies = attributes[is_narrow], np.zeros(len(attributes))
    widest = int(layout.bits[narrow].max(initial=0))
    for batch in spans(0, len(narrow), max(tuning.table_most_counts >> widest, 1)):
        starts, bits = layout.starts[narrow[batch]], layout.bits[narrow[batch]]
        offsets = offsets_of(1 << bits)
        own = np.zeros((1, offsets[-1]), np.int64)
        for block in filter(len, packed):
            count_values(block.table, np.zeros(len(block), np.uint32), starts, bits, offsets, own)
        counts = np.split(team.allreduce(own[0]), offsets[1:-1])
        entropies[narrow[batch]] = [_entropy(Counter(sizes.tolist())) for sizes in counts]
    for attribute in sorted(attributes[~is_narrow].tolist()):
        entropies[attribute] = _entropy(class_sizes(team, packed, [attribute]))
    ratios = information / np.where(entropies > 0, entropies, np.inf)
    # One rank's order holds, since processors may round a logarithm differently.
    return team.broadcast(np.argsort(-ratios.round(9), kind="stable"))


def class_sizes(team: Team, packed: PackedBlocks, attributes: Iterable[int]) -> Counter[int]:
    """How many classes of some attributes have each number of objects. Collective."""
    mask = packed.layout.mask(attributes)
    own: Counter[int] = Counter()
    for block in ClassShuffle(team, packed.combined_by_block(mask), mask):
        classes, keys = block.classes()
        objects = np.zeros(len(keys), np.int64)
        np.add.at(objects, classes, block.weights)
        sizes, counts = np.unique(objects, return_counts=True)
        own.update(dict(zip(sizes.tolist(), counts.tolist(), strict=True)))
    return sum(team.allgather(own), Counter())


def _entropy(sizes: Counter[int]) -> float:
    objects = sum(size * count for size, count in sizes.items())
    return fsum(count * n / objects * log2(objects / n) for n, count in sizes.items() if n)
