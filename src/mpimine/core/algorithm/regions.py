"""Where a table contradicts itself: each decision's approximations, and each row's region."""

from collections.abc import Iterator

import numpy as np

from mpimine._data.tables.coded import CodedTable
from mpimine._data.tables.packed import PackedRows
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.shuffle import Route
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, offsets_of, spans

MOST_DECISIONS = 10_000  # for approximations
BLOCK_ROWS = 1 << 16

# A packed row's class is named by the lowest row that agrees with it on every attribute.
_MEMBERSHIP = np.dtype([("first_row", "i8"), ("class", "i8"), ("in_boundary", "?")])


class Approximations:
    """For each decision, the objects that surely have it, and those that may have it."""

    def __init__(self, table: CodedTable, by_decision: PackedRows) -> None:
        """`by_decision` has this rank's weight for each decision. Collective."""
        self._table = table
        decision = table.packed.layout.decision
        self._codes = table.distinct_codes(by_decision, [decision], MOST_DECISIONS)[decision]
        self._are_few = len(self._codes) <= MOST_DECISIONS
        self._lower = np.zeros(len(self._codes), np.int64)
        self._between = np.zeros(len(self._codes), np.int64)  # in the upper one alone
        if self._are_few:
            np.add.at(self._lower, self._places(by_decision.decisions), by_decision.weights)

    def _places(self, decisions: Array) -> Array:
        return np.searchsorted(self._codes, decisions)

    def add_boundary(self, packed: PackedRows) -> None:
        """Take in some whole classes of the boundary."""
        if not self._are_few:
            return
        packed, sizes = packed.impure(packed.layout.attribute_mask)
        places = self._places(packed.decisions)
        np.subtract.at(self._lower, places, packed.weights)
        pairs = DistinctRows(np.int64, 2)
        pairs.add(np.column_stack([np.repeat(np.arange(len(sizes)), sizes), places]))
        classes, places = pairs.rows().T
        objects = np.add.reduceat(packed.weights, offsets_of(sizes)[:-1])
        np.add.at(self._between, places, objects[classes])

    def by_name(self) -> dict[str, dict[str, int]] | None:
        """Each decision's `lower` and `upper` size, or None if they are too many. Collective."""
        if not self._are_few:
            return None
        table = self._table
        lower, between = table.team.allreduce(np.array([self._lower, self._between])).tolist()
        codebook, (new_codes,) = table.codebook({table.packed.layout.decision: self._codes})
        return {
            name: {"lower": lower[place], "upper": lower[place] + between[place]}
            for name, place in zip(codebook.codings[0].values, np.argsort(new_codes), strict=True)
        }


class Regions:
    """Each input row's region and class. Making one is collective.

    A packed row that is alone in its class is in the positive region, and its first row names the
    class. So the owner of a class sends back only the memberships of the other rows.
    """

    def __init__(self, table: CodedTable) -> None:
        team, numbering = table.team, table.numbering
        assert table.tracks is not None
        self._tracks, self._numbering = table.tracks, numbering
        lengths = [len(index_of_row) for index_of_row, _ in self._tracks.blocks()]
        self._positions = offsets_of(lengths)[:-1]
        run_starts = numbering.rows_of(self._positions)
        self._received = SpillPartitions(team.workspace, len(lengths))  # for each run of rows
        for packed in ClassShuffle(team, table.packed, table.packed.layout.attribute_mask):
            memberships = _memberships(packed)
            readers = np.searchsorted(numbering.starts, memberships["first_row"], side="right") - 1
            memberships = Route(team, readers).send(memberships)
            runs = np.searchsorted(run_starts, memberships["first_row"], side="right") - 1
            self._received.deal(runs, memberships)

    def blocks(self) -> Iterator[tuple[Array, Array, Array]]:
        """This rank's rows that are objects, whether each is in the boundary, and its class."""
        for run, (index_of_row, first_rows) in enumerate(self._tracks.blocks()):
            in_boundary, classes = np.zeros(len(first_rows), bool), first_rows.copy()
            for (memberships,) in self._received.blocks(run):
                indexes = np.searchsorted(first_rows, memberships["first_row"])
                in_boundary[indexes], classes[indexes] = (
                    memberships["in_boundary"],
                    memberships["class"],
                )
            for span in spans(0, len(index_of_row), BLOCK_ROWS):
                places = span.start + np.flatnonzero(index_of_row[span] >= 0)
                indexes = index_of_row[places]
                rows = self._numbering.rows_of(self._positions[run] + places)
                yield rows, in_boundary[indexes], classes[indexes]


def _memberships(packed: PackedRows) -> Array:
    classes, keys = packed.classes()
    lowest = np.full(len(keys), np.iinfo(np.int64).max)
    np.minimum.at(lowest, classes, packed.first_rows)
    memberships = np.zeros(len(packed), _MEMBERSHIP)
    memberships["first_row"], memberships["class"] = packed.first_rows, lowest[classes]
    if len(keys) < len(packed):
        memberships["in_boundary"][packed.groups().impure(packed.layout.attribute_mask)[0]] = True
    return memberships[
        memberships["in_boundary"] | (memberships["class"] != memberships["first_row"])
    ]
