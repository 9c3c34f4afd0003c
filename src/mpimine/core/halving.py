"""What the table loses without each attribute: the levels of the halving that cross ranks."""

from dataclasses import dataclass

import numpy as np
from mpi4py import MPI

from mpimine.arrays import Array
from mpimine.core._cells import buckets_of
from mpimine.core._halving import Halving
from mpimine.core.cells import Cells
from mpimine.core.measures import Mixing, sum_mixing
from mpimine.parallel.team import Team

BUCKETS_PER_RANK = 64
LIGHT_CELLS = 20_000  # a bucket this small is never worth another shuffle
NO_ROW = np.iinfo(np.int64).max


@dataclass
class Losses:
    whole: Mixing  # under all attributes
    added: list[Mixing]  # by leaving out each attribute, in column order
    witnesses: list[tuple[int, int]]  # meaningless for an attribute that loses nothing


def find_losses(team: Team, cells: Cells, by_positive_region: bool) -> Losses:
    count = cells.attribute_count
    gains, witnesses = np.zeros((count + 1, 4), np.uint64), np.full((count, 2), NO_ROW)

    def halve(part: Cells, low: int, high: int) -> None:
        middle = (low + high + 1) // 2
        for start, stop in [(low, middle), (middle, high)][: high - low]:
            buckets = buckets_of(part.table, part.field_mask([*range(start), *range(stop, count)]), _buckets(team))
            light, heavy = _route_light(team, part, buckets, can_split=stop - start > 1)
            Halving(light.table, light.decision_mask).solve(
                part.starts, start, stop, by_positive_region, gains, witnesses
            )
            del light
            if heavy is not None:
                halve(heavy, start, stop)

    halve(cells, 0, count)
    *added, whole = sum_mixing(team, gains)
    first = team.allreduce(witnesses[:, 0], MPI.MIN)
    second = team.allreduce(np.where(witnesses[:, 0] == first, witnesses[:, 1], NO_ROW), MPI.MIN)
    fields = np.argsort(cells.order[:-1])
    return Losses(whole, [added[field] for field in fields], [(int(first[f]), int(second[f])) for f in fields])


def _buckets(team: Team) -> int:
    return BUCKETS_PER_RANK * team.size


def _route_light(team: Team, cells: Cells, buckets: Array, can_split: bool) -> tuple[Cells, Cells | None]:
    """Shuffle the cells by bucket. Those in a bucket that would swamp a rank stay behind, to be split further."""
    sizes = team.allreduce(np.bincount(buckets[::16], minlength=_buckets(team)) * 16)
    is_heavy = sizes > max(sizes.sum() // (2 * team.size), LIGHT_CELLS)
    if team.size == 1 or not can_split or not is_heavy.any():
        return cells.sent(team, buckets // BUCKETS_PER_RANK), None
    stays = is_heavy[buckets]
    return cells.take(~stays).sent(team, buckets[~stays] // BUCKETS_PER_RANK), cells.take(stays)
