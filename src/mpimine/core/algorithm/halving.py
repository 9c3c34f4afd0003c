"""What the table loses without each attribute: the levels of the halving that cross ranks.

_halving.pyx has the idea. The first level sends each group to a rank, which halves it further.
Groups that are too heavy for one rank are halved again across all of them.
"""

from collections.abc import Callable

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.impurity import Impurity, sum_impurity
from mpimine._data.tables.kernels._groups import zero_impurity
from mpimine._data.tables.packed import PackedBlocks, PackedRows
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.core.kernels._halving import Halving

NO_ROW = np.iinfo(np.int64).max


@record
class Losses:
    """The impurity under all attributes, and what leaving out each attribute adds to it.

    A *witness* is the lowest pair of rows with different decisions that only one attribute tells
    apart.
    """

    whole: Impurity  # under all attributes
    added: Impurity  # by attribute
    witnesses: Array  # (attributes, 2) rows; meaningless for an attribute that loses nothing


def find_losses(
    team: Team,
    packed: PackedBlocks,
    criterion: str,
    on_boundary: Callable[[PackedRows], None] | None = None,
) -> Losses:
    """Measure the loss of each attribute, and find its witness. Collective.

    `on_boundary` is called with the packed rows of the boundary, whole classes at a time.
    """
    layout = packed.layout
    fields = layout.order[:-1]
    starts = layout.starts[layout.order]
    added_impurity = zero_impurity(len(fields) + 1)
    witnesses = np.full((len(fields), 2), NO_ROW)

    def leave_out(part: PackedBlocks, low: int, high: int) -> None:
        mask = layout.attribute_mask & ~layout.mask(fields[low:high])
        fits_on_one_rank = team.size == 1 and len(part) <= part.most_held // 2
        can_halve = high - low > 1 and not fits_on_one_rank
        total_rows = team.sum(len(part)) if can_halve else None
        shuffle = ClassShuffle(team, part, mask, total_rows, needs_singletons=False)
        for whole_classes in shuffle:
            halving = Halving(whole_classes.table, layout.decision_mask)
            in_boundary = halving.solve(starts, low, high, criterion, added_impurity, witnesses)
            if on_boundary and low == 0 and in_boundary.any():
                on_boundary(whole_classes.take(np.flatnonzero(in_boundary)))
            del halving, whole_classes
        if shuffle.heavy is not None:
            halve(shuffle.heavy, low, high)

    def halve(part: PackedBlocks, low: int, high: int) -> None:
        middle = (low + high + 1) // 2
        for half in progress.over([(low, middle), (middle, high)][: 1 + (middle < high)]):
            leave_out(part, *half)

    halve(packed, 0, len(fields))
    impurity = sum_impurity(team, added_impurity)
    field_of = np.argsort(fields)
    pairs = np.sort(_lowest_pairs(team, witnesses)[field_of])
    return Losses(impurity.at(-1), impurity.at(field_of), pairs)


def _lowest_pairs(team: Team, pairs: Array) -> Array:
    own_first, own_second = pairs.T
    first = team.allreduce(own_first, MPI.MIN)
    second = team.allreduce(np.where(own_first == first, own_second, NO_ROW), MPI.MIN)
    return np.column_stack([first, second])
