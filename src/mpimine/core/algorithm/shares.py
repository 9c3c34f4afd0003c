"""An exact test for entropy, whose sums are rounded.

Merging classes loses no information just when they have the same shares of each decision. So take
those shares as a class's decision: the table is then consistent, and a set of attributes keeps all
the information just when it tells every pair apart (Slezak's membership reducts).
"""

import numpy as np

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.buckets import Gathering
from mpimine._data.tables.cells import Cells, Layout
from mpimine._mpi.dictionary import owned_numbers
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys, Vocabulary, bytes_of
from mpimine._utils.arrays import Array, offsets_of


def decided_by_shares(team: Team, cells: CellBlocks) -> CellBlocks:
    """One cell for each class, with a code for its shares as the decision. Collective."""
    layout = cells.layout
    wider = Layout(
        starts=np.append(layout.starts[:-1], 64 * layout.key_words),
        bits=np.append(layout.bits[:-1], (team.sum(len(cells)) * team.size).bit_length()),
        least=layout.least,
    )
    decided, owned = CellBlocks(team.workspace, wider), Vocabulary()
    for light in Gathering(team, cells, layout.attribute_mask):
        keys, objects, shares = _classes_with_shares(light.combined(layout.attribute_mask))
        owners, numbers, _ = owned_numbers(team, shares, owned)
        block = Cells.blank(len(keys), wider)
        block.keys[:] = np.column_stack([keys, numbers.astype(np.uint64) * team.size + owners])
        block.weights[:] = objects
        decided.append(block)
    return decided


def _classes_with_shares(cells: Cells) -> tuple[Array, Array, Keys]:
    """Each class's key, its objects, and its decisions with their counts in lowest terms."""
    classes, keys = cells.classes()
    order = np.lexsort([cells.decisions, classes])
    cells, classes = cells.take(order), classes[order]
    bounds = offsets_of(np.bincount(classes))
    divisors = np.gcd.reduceat(cells.weights, bounds[:-1])
    shares = np.column_stack([cells.decisions.view(np.int64), cells.weights // divisors[classes]])
    objects = np.add.reduceat(cells.weights, bounds[:-1])
    return keys, objects, Keys(bytes_of(shares), bounds * 2 * shares.itemsize)
