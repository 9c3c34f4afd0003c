"""Where a table contradicts itself: each decision's approximations, and each row's region."""

from collections.abc import Iterator

import numpy as np

from mpimine._data.tables.buckets import Gathering
from mpimine._data.tables.cells import Cells
from mpimine._data.tables.coded import CodedTable
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.shuffle import Route
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, offsets_of, spans

MOST_DECISIONS = 10_000  # for approximations
BLOCK_ROWS = 1 << 16

# A cell's class is named by the lowest row that agrees with it on every attribute.
_NOTE = np.dtype([("first_row", "i8"), ("class", "i8"), ("in_boundary", "?")])


class Approximations:
    """For each decision, the objects that surely have it, and those that may have it."""

    def __init__(self, table: CodedTable, by_decision: Cells) -> None:
        """`by_decision` are this rank's cells with no attributes. Collective."""
        self._table = table
        decision = table.cells.layout.decision
        self._codes = table.distinct_codes(by_decision, [decision], MOST_DECISIONS)[decision]
        self._are_few = len(self._codes) <= MOST_DECISIONS
        self._lower = np.zeros(len(self._codes), np.int64)
        self._between = np.zeros(len(self._codes), np.int64)  # in the upper one alone
        if self._are_few:
            np.add.at(self._lower, self._places(by_decision.decisions), by_decision.weights)

    def _places(self, decisions: Array) -> Array:
        return np.searchsorted(self._codes, decisions)

    def add_boundary(self, cells: Cells) -> None:
        """Take in some whole classes of the boundary."""
        if not self._are_few:
            return
        cells, sizes = cells.undecided(cells.layout.attribute_mask)
        places = self._places(cells.decisions)
        np.subtract.at(self._lower, places, cells.weights)
        pairs = DistinctRows(np.int64, 2)
        pairs.add(np.column_stack([np.repeat(np.arange(len(sizes)), sizes), places]))
        classes, places = pairs.rows().T
        objects = np.add.reduceat(cells.weights, offsets_of(sizes)[:-1])
        np.add.at(self._between, places, objects[classes])

    def by_name(self) -> dict[str, dict[str, int]] | None:
        """Each decision's `lower` and `upper` size, or None if they are too many. Collective."""
        if not self._are_few:
            return None
        table = self._table
        lower, between = table.team.allreduce(np.array([self._lower, self._between])).tolist()
        codebook, (new_codes,) = table.codebook({table.cells.layout.decision: self._codes})
        return {
            name: {"lower": lower[place], "upper": lower[place] + between[place]}
            for name, place in zip(codebook.codings[0].values, np.argsort(new_codes), strict=True)
        }


class Regions:
    """Each row's region and class. Making one is collective.

    A cell that is alone in its class is positive, and names the class by its own first row. So a
    class's owner tells only the others.
    """

    def __init__(self, table: CodedTable) -> None:
        team, numbering = table.team, table.numbering
        assert table.tracks is not None
        self._tracks, self._numbering = table.tracks, numbering
        lengths = [len(line_of_row) for line_of_row, _ in self._tracks.blocks()]
        self._positions = offsets_of(lengths)[:-1]
        run_starts = numbering.rows_of(self._positions)
        self._told = SpillPartitions(team.workspace, len(lengths))  # for each run of rows
        for cells in Gathering(team, table.cells, table.cells.layout.attribute_mask):
            notes = _notes_on_shared_classes(cells)
            readers = np.searchsorted(numbering.starts, notes["first_row"], side="right") - 1
            notes = Route(team, readers).send(notes)
            runs = np.searchsorted(run_starts, notes["first_row"], side="right") - 1
            self._told.deal(runs, notes)

    def blocks(self) -> Iterator[tuple[Array, Array, Array]]:
        """This rank's rows that are objects, whether each is in the boundary, and its class."""
        for run, (line_of_row, first_rows) in enumerate(self._tracks.blocks()):
            in_boundary, classes = np.zeros(len(first_rows), bool), first_rows.copy()
            for (notes,) in self._told.blocks(run):
                lines = np.searchsorted(first_rows, notes["first_row"])
                in_boundary[lines], classes[lines] = notes["in_boundary"], notes["class"]
            for span in spans(0, len(line_of_row), BLOCK_ROWS):
                places = span.start + np.flatnonzero(line_of_row[span] >= 0)
                lines = line_of_row[places]
                rows = self._numbering.rows_of(self._positions[run] + places)
                yield rows, in_boundary[lines], classes[lines]


def _notes_on_shared_classes(cells: Cells) -> Array:
    classes, keys = cells.classes()
    lowest = np.full(len(keys), np.iinfo(np.int64).max)
    np.minimum.at(lowest, classes, cells.first_rows)
    notes = np.zeros(len(cells), _NOTE)
    notes["first_row"], notes["class"] = cells.first_rows, lowest[classes]
    if len(keys) < len(cells):
        notes["in_boundary"][cells.groups().undecided(cells.layout.attribute_mask)[0]] = True
    return notes[notes["in_boundary"] | (notes["class"] != notes["first_row"])]
