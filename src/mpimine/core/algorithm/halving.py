"""What the table loses without each attribute: the levels of the halving that cross ranks.

_halving.pyx has the idea. The first level sends each group to a rank, which halves it further.
Groups that are too heavy for one rank are halved again across all of them.
"""

from collections.abc import Callable

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.buckets import Gathering
from mpimine._data.tables.cells import Cells
from mpimine._data.tables.kernels._groups import no_mixing
from mpimine._data.tables.measures import Mixing, sum_mixing
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.core.kernels._halving import Halving

NO_ROW = np.iinfo(np.int64).max


@record
class Losses:
    """What leaving out each attribute does."""

    whole: Mixing  # under all attributes
    added: Mixing  # by attribute
    witnesses: Array  # (attributes, 2) rows; meaningless for an attribute that loses nothing


def find_losses(
    team: Team,
    cells: CellBlocks,
    criterion: str,
    on_boundary: Callable[[Cells], None] | None = None,
) -> Losses:
    """Collective. `on_boundary` is given the boundary's cells, whole classes at a time."""
    layout = cells.layout
    fields = layout.order[:-1]
    starts = layout.starts[layout.order]
    gains = no_mixing(len(fields) + 1)
    witnesses = np.full((len(fields), 2), NO_ROW)

    def leave_out(part: CellBlocks, low: int, high: int) -> None:
        mask = layout.attribute_mask & ~layout.mask(fields[low:high])
        fits_on_one_rank = team.size == 1 and len(part) <= part.most_held // 2
        can_halve = high - low > 1 and not fits_on_one_rank
        gathering = Gathering(team, part, mask, team.sum(len(part)) if can_halve else None)
        for light in gathering:
            halving = Halving(light.table, layout.decision_mask)
            in_boundary = halving.solve(starts, low, high, criterion, gains, witnesses)
            if on_boundary and low == 0 and in_boundary.any():
                on_boundary(light.take(np.flatnonzero(in_boundary)))
            del halving, light
        if gathering.heavy is not None:
            halve(gathering.heavy, low, high)

    def halve(part: CellBlocks, low: int, high: int) -> None:
        middle = (low + high + 1) // 2
        leave_out(part, low, middle)
        if middle < high:
            leave_out(part, middle, high)

    halve(cells, 0, len(fields))
    mixing = sum_mixing(team, gains)
    field_of = np.argsort(fields)
    pairs = np.sort(_lowest_pairs(team, witnesses)[field_of])
    return Losses(mixing.at(-1), mixing.at(field_of), pairs)


def _lowest_pairs(team: Team, pairs: Array) -> Array:
    own_first, own_second = pairs.T
    first = team.allreduce(own_first, MPI.MIN)
    second = team.allreduce(np.where(own_first == first, own_second, NO_ROW), MPI.MIN)
    return np.column_stack([first, second])
