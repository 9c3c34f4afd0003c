"""The distinct rows of a table, spread over the ranks as sets of bits for `_cover.pyx`."""

from dataclasses import replace
from fractions import Fraction
from math import ceil

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.buckets import Gathering
from mpimine._data.tables.cells import Cells, Layout
from mpimine._data.tables.classes import Classes
from mpimine._data.tables.codebook import Codebook
from mpimine._data.tables.coded import CodedTable
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.induce.algorithm.questions import NO_CUT, Drafts, Questions
from mpimine.induce.kernels._cover import CHUNK, Cover

MOST_QUESTIONS = 200_000
SORTING_ATTRIBUTES = 16
CELL_BYTES = 100  # beside its key and its codes: its class, lot and place in the orders
ROUND_BYTES = 30 << 20  # the counts of a round of seeds


@record
class Examples:
    """This rank's cells. No two cells of any ranks are equal."""

    team: Team
    questions: Questions
    cover: Cover
    planes: Array
    first_planes: Array
    weights: Array  # sliced into bits, as the planes are
    present: Array  # the set of all cells
    goal: Array  # the set of cells that rules should cover
    lots: Array  # (cells, 2): minus the weight, and a hash. The lowest seeds a rule first
    objects: list[int]  # of all ranks, by decision
    leading: Array  # the set of cells that have their class's most frequent decision
    leading_objects: list[int]

    def of_boundary(self, drafts: Drafts) -> "Examples | None":
        """The leading cells alone, with those as the goal that rules can't cover. Collective."""
        goal = self.leading & ~self.goal
        if not self.team.max(bool(goal.any())):
            return None
        self.cover.claim(drafts, goal, only_correct=False)
        cover = Cover(self.planes, self.first_planes, self.weights, self.leading)
        objects = self.leading_objects
        return replace(self, cover=cover, present=self.leading, goal=goal, objects=objects)

    def uncovered_by(self, drafts: Drafts) -> int:
        """How many objects meet no rule's conditions. Collective."""
        covered = self.cover.claim(drafts, self.present.copy(), only_correct=False).sum()
        return sum(self.objects) - self.team.sum(covered)

    def answers_of(self, cells: Array) -> Array:
        """A few cells' answers, as (cells, questions). The last is the decision."""
        bits = is_among(self.planes, cells).T.astype(np.uint32)
        starts, counts = self.first_planes[:-1], np.diff(self.first_planes)
        shifts = np.arange(len(self.planes)) - np.repeat(starts, counts)
        return np.add.reduceat(bits << shifts.astype(np.uint32), starts, axis=1, dtype=np.uint32)


def is_among(sets: Array, cells: Array) -> Array:
    """Whether each of the cells is in a set of bits, or in each of several."""
    return sets.view(np.uint8)[..., cells >> 3] >> (cells & 7).astype(np.uint8) & 1 != 0


def is_precise(correct: Array, covered: Array, precision: Fraction) -> Array:
    """Whether `correct / covered` reaches the precision, exactly."""
    if int(covered.max(initial=0)) * precision.denominator >= 2**63:
        correct, covered = correct.astype(object), covered.astype(object)
    return correct * precision.denominator >= covered * precision.numerator


def make_examples(table: CodedTable, precision: Fraction) -> Examples:
    """Collective. A cell is in the goal if its decision has the precision within its own class."""
    team = table.team
    cells = _distinct_cells(table)
    codebook, codes = _in_codebook(table, cells)
    order = _like_with_like(team, cells, codes)
    cells, codes = cells.take(order), [column[order] for column in codes]
    questions = Questions.of(codebook)
    if len(questions.columns) > MOST_QUESTIONS:
        raise UserError(
            f"the attributes have over {MOST_QUESTIONS:,} cuts in all, the limit; use fewer --bins"
        )

    present = _as_set(np.ones(len(cells), bool))
    first_planes = offsets_of(_answer_bits(team, questions, codes))
    _require_to_fit(team, cells.layout, len(cells), int(first_planes[-1]))
    planes = np.empty((first_planes[-1], len(present)), np.uint64)
    for question, answers in enumerate(questions.answers(codes)):
        for bit, plane in enumerate(planes[first_planes[question] : first_planes[question + 1]]):
            plane[:] = _as_set(answers >> bit & 1)
    weight_bits = range(int(cells.weights.max(initial=1)).bit_length())
    weights = np.array([_as_set(cells.weights >> bit & 1) for bit in weight_bits])
    cover = Cover(planes, first_planes, weights, present)

    classes, _ = cells.classes()
    in_class = _totals(classes, cells.weights, len(cells))[classes]
    goal = _as_set(is_precise(cells.weights, in_class, precision))
    is_leading = _is_leading(classes, cells.weights, codes[-1])

    def by_decision(weights: Array) -> list[int]:
        return team.allreduce(_totals(codes[-1], weights, codebook.codings[-1].size)).tolist()

    return Examples(
        team=team,
        questions=questions,
        cover=cover,
        planes=planes,
        first_planes=first_planes,
        weights=weights,
        present=present,
        goal=goal,
        lots=np.column_stack([-cells.weights, _hashes(codes)]),
        objects=by_decision(cells.weights),
        leading=_as_set(is_leading),
        leading_objects=by_decision(cells.weights * is_leading),
    )


def _is_leading(classes: Array, weights: Array, decisions: Array) -> Array:
    """Whether each cell is the heaviest of its class; on a tie, the one of the lowest decision."""
    is_leading = np.bincount(classes)[classes] == 1
    rivals = np.flatnonzero(~is_leading)
    rivals = rivals[np.lexsort([decisions[rivals], -weights[rivals], classes[rivals]])]
    is_leading[rivals[np.unique(classes[rivals], return_index=True)[1]]] = True
    return is_leading


def working_bytes(layout: Layout, cells: float, planes: int | None = None) -> int:
    """The most memory that the job takes for so many distinct rows on a rank."""
    planes = int(layout.bits.sum()) if planes is None else planes
    codes = sum(np.min_scalar_type(2**bits - 1).itemsize for bits in layout.bits.tolist())
    return int(cells * (4 * layout.cell_bytes + 2 * codes + planes / 8 + CELL_BYTES))


def _require_to_fit(team: Team, layout: Layout, cells: int, planes: int | None = None) -> None:
    needed = working_bytes(layout, team.max(cells), planes) + ROUND_BYTES
    team.workspace.require(needed, "for decision rules, the table of distinct rows")


def _distinct_cells(table: CodedTable) -> Cells:
    team, layout = table.team, table.cells.layout
    _require_to_fit(team, layout, len(table.cells))
    distinct = CellBlocks(team.workspace, layout)
    for cells in Gathering(team, table.cells, layout.attribute_mask):
        distinct.append(cells.combined(layout.attribute_mask))
    return distinct.whole()


def _in_codebook(table: CodedTable, cells: Cells) -> tuple[Codebook, list[Array]]:
    """A codebook of all columns, and the cells' codes in it, by column."""
    columns = list(range(len(table.names)))
    old_codes = table.distinct_codes(cells, columns, tuning.induce_most_values)
    for column in columns:
        if len(old_codes[column]) > tuning.induce_most_values:
            cure = "--ignore it"
            if column == columns[-1]:
                cure = "name the right one with --decision"
            elif column in table.legend.cuttable:
                cure = "--ignore it, or cut it with --discretize mdl"
            raise UserError(
                f"{table.names[column]!r} has over {tuning.induce_most_values:,} values, "
                f"the limit for rules; {cure}"
            )
    codebook, new_codes = table.codebook(old_codes)
    codes = []
    for column, coding in enumerate(codebook.codings):
        new = new_codes[column].astype(np.min_scalar_type(coding.size))
        codes.append(new[_places(old_codes[column], cells.codes(column))])
    return codebook, codes


def _like_with_like(team: Team, cells: Cells, codes: list[Array]) -> Array:
    """An order in which a rule's cells fill few words: by decision, then the best attributes."""
    blocks = CellBlocks(team.workspace, cells.layout, cells)
    alone = Classes.of(team, blocks, []).mixing_with_each(np.arange(len(codes) - 1))
    best = np.argsort(alone.entropy, kind="stable")[:SORTING_ATTRIBUTES]
    return np.lexsort([*(codes[attribute] for attribute in best[::-1]), codes[-1]])


def _places(ascending: Array, codes: Array) -> Array:
    is_dense = ascending[-1] == len(ascending) - 1
    return codes.view(np.int64) if is_dense else np.searchsorted(ascending, codes)


def _answer_bits(team: Team, questions: Questions, codes: list[Array]) -> Array:
    own = np.array([column.max(initial=0) for column in codes], np.int64)
    highest = team.allreduce(own, MPI.MAX).tolist()
    codings = questions.codebook.codings
    bits = []
    for column, cut in zip(questions.columns, questions.cuts, strict=True):
        if cut == NO_CUT:
            bits.append(max(highest[column].bit_length(), 1))
        else:
            bits.append(2 if highest[column] == codings[column].size - 1 else 1)
    return np.array(bits)


def _as_set(is_in: Array) -> Array:
    words = np.zeros(ceil(len(is_in) / (64 * CHUNK)) * CHUNK, np.uint64)
    packed = np.packbits(is_in, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _totals(groups: Array, weights: Array, count: int) -> Array:
    totals = np.zeros(count, np.int64)
    np.add.at(totals, groups, weights)
    return totals


def _hashes(codes: list[Array]) -> Array:
    """A random-looking number for each cell, from its values alone."""
    hashes = np.ones(len(codes[0]), np.uint64)
    for column in codes:
        hashes += column
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes.view(np.int64)
