"""Cut space into regions that hold equal shares of a sample. No answer depends on the cuts."""

import numpy as np

from mpimine._neighbors.ball import Ball
from mpimine._neighbors.cloud import whole_numbers
from mpimine._neighbors.kernels._regions import find_regions
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

# A point lies above a cut if (its `column`, its `tie_column`, its serial) is at least the cut's.
# So a cut can pass through one huge group, and through copies of one point.
CUT = np.dtype(
    [
        ("value", "f8"),
        ("tie_value", "f8"),
        ("tie_serial", "i8"),
        ("column", "i4"),
        ("tie_column", "i4"),
    ]
)
MEASURED_POINTS = 200  # that show which column is the widest


@record(frozen=True)
class Cuts:
    """A full binary tree. The root is cut 1, and cut c leads to 2c and 2c + 1."""

    cuts: Array  # of `CUT`; one that isn't needed lies at infinity, and sends every point to 2c
    regions: Array  # at the tree's leaves
    count: int

    @classmethod
    def of(cls, sample: Array, serials: Array, count: int, ball: Ball) -> "Cuts":
        """`count` regions, from packed points whose serials ascend."""
        leaves = 1 << (count - 1).bit_length()
        cuts, regions = np.zeros(leaves, CUT), np.zeros(leaves, np.uint32)
        cuts["value"] = np.inf
        pending = [(1, range(count), np.arange(len(sample)))]
        while pending:
            place, shared, members = pending.pop()
            if len(shared) == 1 or not len(members):
                while place < leaves:
                    place *= 2
                regions[place - leaves] = shared.start
                continue
            half = len(shared) // 2
            below = len(members) * half // len(shared)
            cuts[place], is_above = _cut(sample, serials, members, below, ball)
            pending.append((2 * place, shared[:half], members.compress(~is_above)))
            pending.append((2 * place + 1, shared[half:], members.compress(is_above)))
        return cls(cuts, regions, count)

    def regions_of(self, points: Array, first_serial: int) -> tuple[Array, Array]:
        """Each packed point's region, and each region's size. Serials count up from the first."""
        regions, sizes = find_regions(points, first_serial, self.cuts, self.regions)
        return regions, sizes[: self.count]


def _cut(
    sample: Array, serials: Array, members: Array, below: int, ball: Ball
) -> tuple[tuple[float, float, int, int, int], Array]:
    """The `CUT` that leaves `below` of the members below it, and which of them lie above."""
    column = ball.dimensions if ball.has_groups else _widest(sample, members, ball)
    keys = sample[:, column][members]
    value = np.partition(keys, below)[below]
    is_above, tied = keys > value, np.flatnonzero(keys == value)
    below -= len(members) - int(np.count_nonzero(is_above)) - len(tied)

    tie_column = _widest(sample, members[tied], ball) if len(tied) > 1 else 0
    tie_keys = sample[members[tied], tie_column]
    upper = np.argsort(tie_keys, kind="stable")[below:]
    is_above[tied[upper]] = True
    first = members[tied[upper[0]]]
    return (value, sample[first, tie_column], serials[first], column, tie_column), is_above


def _widest(sample: Array, members: Array, ball: Ball) -> int:
    """The column in which the members differ most, by the mean, which outliers hardly move."""
    some = sample.take(members[:: len(members) // MEASURED_POINTS + 1], axis=0)
    half = (len(some) + 1) // 2
    first, second = some[:half].T, some[-half:].T  # pairs that lie far apart in the input
    with np.errstate(over="ignore"):
        widths = np.abs(np.subtract(first, second, order="C")).sum(axis=1) / half
    for gate, column in enumerate(range(ball.dimensions, ball.width)):
        steps = float(np.abs(whole_numbers(first[column]) - whole_numbers(second[column])).mean())
        is_wide = steps > ball.grain.floors[gate]
        widths[column] = steps * ball.grain.stretches[gate] if is_wide else 0
    return int(widths.argmax())
