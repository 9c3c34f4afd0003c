"""Cut measurements for the core: into few bins, so that none tells the rows apart by itself.

1. A measurement gets the cuts that MDL accepts. If there are none, it is cut at its median.
2. Such a measurement is *uninformative*, unless it tells of the decision beside another attribute.
3. Even random bins tell some pairs of rows apart, and an exact reduct would need them for that. So
   the other measurements get more cuts, until they tell those pairs apart themselves: each time the
   cut that separates the most, as in Nguyen's heuristic. If the pairs are too many to list, all
   quartiles, octiles and so on come first.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from math import log2
from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.bins import MDL_VALUE_BYTES, Numbers, for_each_column
from mpimine._data.tables.counting import CountingTable, pack_rows
from mpimine._data.tables.discretize import NumberColumns
from mpimine._data.tables.impurity import Classes, in_bits, measure
from mpimine._data.tables.kernels._packed import buckets_of
from mpimine._data.tables.measurements import even_cuts, repeats_in, telling_cuts
from mpimine._data.tables.packed import BLOCK_ROWS, KeyLayout, PackedBlocks
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, ranges, spans

QUANTILES = (1, 4, 8, 16, 32, 64, 128, 256, 512, 1024)  # by level
MOST_LISTED = 1 << 19  # pairs of rows, times the measurements
BUCKETS = 1 << 18
MOST_PAIRS = 20_000  # of attributes, that are tried together


class _Choices(NamedTuple):
    """The ways to cut one measurement. Each level has the cuts of those before it."""

    levels: list[Array]
    tells_alone: bool
    repeats: int


def cut_coarsely(columns: NumberColumns, chosen: list[int]) -> tuple[dict[int, Array], list[int]]:
    """Put measurements into bins. Gives their cuts, and the uninformative ones. Collective."""
    team = columns.team
    tallied = columns.tallied(chosen, by_decision=True)
    choices = dict(
        zip(chosen, for_each_column(team, tallied, _choices, MDL_VALUE_BYTES), strict=True)
    )
    cuts = {column: own.levels[0] for column, own in choices.items()}
    uninformative = [column for column, own in choices.items() if not own.tells_alone]
    if not uninformative:
        columns.put_in_bins(cuts)
        return cuts, []

    finest = {column: own.levels[-1] for column, own in choices.items()}
    columns.put_in_bins(finest, combines=False)
    least, greatest = columns.counts.bounds(team)
    least[chosen] = 0
    table = _FineTable(columns, finest, least, greatest)
    repeats = int(np.gcd.reduce([own.repeats for own in choices.values()]))
    uninformative = _telling_nothing(table, cuts, uninformative, repeats)
    informative = [column for column in chosen if column not in uninformative]

    if informative and uninformative:
        levels = [
            cuts | {column: choices[column].levels[level] for column in informative}
            for level in range(len(QUANTILES))
        ]
        cuts = _refined(table, levels, informative, uninformative, repeats)
    columns.recode(table.bins_by_fine_bin(cuts))
    return cuts, uninformative


def _choices(column: Numbers) -> _Choices:
    telling = telling_cuts(column)
    levels = [telling if len(telling) else even_cuts(column, 2)]
    for bins in QUANTILES[1:]:
        is_fine = 2 * bins * repeats_in(column) > column.weights.sum()
        levels.append(levels[-1] if is_fine else np.union1d(levels[-1], even_cuts(column, bins)))
    return _Choices(levels, len(telling) > 0, repeats_in(column))


class _FineTable(NamedTuple):
    """A table whose measurements are in their finest bins. Methods are collective."""

    columns: NumberColumns
    finest: dict[int, Array]
    least: Array  # of each column's codes
    greatest: Array

    def bins_by_fine_bin(self, cuts: dict[int, Array]) -> dict[int, Array]:
        """For each measurement, the bin among fewer cuts that holds each fine bin."""
        return {
            column: np.r_[0, np.searchsorted(own, self.finest[column], "right"), len(own) + 1]
            for column, own in cuts.items()
        }

    def packed(self, cuts: dict[int, Array], fine: Sequence[int] = ()) -> PackedBlocks:
        """The table under fewer cuts. Some measurements' `fine` bins follow the attributes."""
        columns = [*range(len(self.least) - 1), *fine, -1]
        layout = KeyLayout.of(self.least[columns], self.greatest[columns], [*range(len(columns))])
        blocks = PackedBlocks(self.columns.team.workspace, layout)
        new_codes = self.bins_by_fine_bin(cuts)
        for table in self.columns.counts:
            for span in spans(0, len(table), min(BLOCK_ROWS, blocks.block_rows)):
                codes = table.codes[span].take(columns, axis=1)
                for column, bins in new_codes.items():
                    codes[:, column] = bins[codes[:, column]]
                some = CountingTable(codes, table.weights[span], table.first_rows_of(span))
                blocks.append(pack_rows(some, slice(0, len(some)), layout))
        return blocks


def _refined(
    table: _FineTable,
    levels: list[dict[int, Array]],
    informative: list[int],
    uninformative: list[int],
    repeats: int,
) -> dict[int, Array]:
    """Cuts under which the uninformative measurements tell hardly a pair apart. Collective."""
    team = table.columns.team
    others = sorted(set(range(len(table.least) - 1)).difference(uninformative))

    @cache
    def conflicts(level: int) -> int:
        return measure(team, table.packed(levels[level]), others).conflicts // repeats**2

    def can_list(level: int) -> bool:
        return conflicts(level) * len(informative) <= MOST_LISTED

    if not conflicts(0):
        return levels[0]
    level = 0 if can_list(0) else bisect_left(range(len(levels)), True, lo=1, key=can_list)
    if level == len(levels):
        return levels[1]  # with four bins or more, a measurement outranks one that has two

    cuts = dict(levels[level])
    low, high = _pairs_left(
        team, table.packed(cuts, informative), others, uninformative, len(informative)
    )
    width = max(len(table.finest[column]) for column in informative) + 2
    shifts = np.arange(len(informative), dtype=np.int32) * width
    while True:
        # Cut c separates a pair if low <= c < high.
        opened, closed = (
            np.bincount((each + shifts).ravel(), minlength=len(shifts) * width)
            for each in (low, high)
        )
        separated = team.allreduce(np.cumsum(opened - closed))
        if not separated.any():
            return cuts
        place, cut = divmod(int(separated.argmax()), width)
        column = informative[place]
        cuts[column] = np.union1d(cuts[column], table.finest[column][cut : cut + 1])
        is_left = (cut < low[:, place]) | (high[:, place] <= cut)
        low, high = low[is_left], high[is_left]


def _pairs_left(
    team: Team, packed: PackedBlocks, others: list[int], uninformative: list[int], measurements: int
) -> tuple[Array, Array]:
    """This rank's pairs of distinct rows that differ in decision, and in uninformative bins alone.

    Gives the lower and the higher of their fine bins, as (pairs, measurements). Collective.
    """
    layout = packed.layout
    mask, doubtful = layout.mask(others), layout.mask(uninformative)
    fine = range(layout.decision - measurements, layout.decision)
    found = [np.empty((2, 0, len(fine)), np.int16)]
    for block in ClassShuffle(team, _without_pure(team, packed, mask), mask):
        rows, sizes = block.combined(layout.attribute_mask).impure(mask)
        classes = np.repeat(np.arange(len(sizes)), sizes)
        rows = rows.take(np.lexsort([rows.decisions, classes]))
        # A row is paired with those of its class that have a later decision.
        decisions = rows.decisions
        is_last = np.append((np.diff(classes) > 0) | (decisions[1:] != decisions[:-1]), True)
        ends = np.flatnonzero(is_last) + 1
        starts = ends[np.searchsorted(ends, np.arange(len(rows)), "right")]
        lengths = np.cumsum(sizes)[classes] - starts
        pairs = np.array([np.repeat(np.arange(len(rows)), lengths), ranges(starts, lengths)])
        differ = np.zeros(pairs.shape[1], bool)
        for word in np.flatnonzero(doubtful):
            first, second = rows.keys[:, word][pairs]
            differ |= (first ^ second) & doubtful[word] != 0
        bins = np.column_stack([rows.codes(column).astype(np.int16) for column in fine])
        found.append(np.sort(bins[pairs[:, differ]], axis=0))
    low, high = np.concatenate(found, axis=1)
    return low, high


def _without_pure(team: Team, packed: PackedBlocks, mask: Array) -> PackedBlocks:
    """The rows without most classes that have one decision, which may be large. Collective."""
    is_impure = np.zeros(BUCKETS, np.uint8)
    for block in ClassShuffle(team, packed.combined_by_block(mask), mask):
        is_impure[buckets_of(block.impure(mask)[0].table, mask, BUCKETS)] = 1
    is_impure = team.allreduce(is_impure, MPI.MAX)
    fewer = PackedBlocks(team.workspace, packed.layout)
    for block in packed:
        fewer.append(block.take(np.flatnonzero(is_impure[buckets_of(block.table, mask, BUCKETS)])))
    return fewer


def _telling_nothing(
    table: _FineTable, cuts: dict[int, Array], suspects: list[int], repeats: int
) -> list[int]:
    """Those of some halved measurements that add no information to any other attribute.

    By MDL, as for one cut: the bits gained must pay for naming the other attribute, and for the
    decision's shares in each of its classes, at half the logarithm of the objects each.
    """
    team, attributes = table.columns.team, np.arange(len(table.least) - 1)
    if len(suspects) * len(attributes) > MOST_PAIRS:
        return suspects
    packed = table.packed(cuts)
    objects = team.sum(packed.by_decision.weights.sum())
    codes = np.minimum(table.greatest - table.least + 1.0, objects)
    codes[list(cuts)] = [len(own) + 1 for own in cuts.values()]
    shares = codes[:-1] * max(table.columns.count_decisions() - 1, 1)
    cost = shares * log2(objects / repeats) / 2 + 2 * log2(len(attributes))
    alone = Classes.of(team, packed, []).impurity_with_each(attributes).entropy
    gains = []
    for suspect in progress.over(suspects):
        beside = Classes.of(team, packed, [suspect]).impurity_with_each(attributes).entropy
        gains.append(in_bits(alone - beside, repeats))
    is_telling = team.broadcast((np.array(gains) > cost).any(axis=1))
    return np.array(suspects)[~is_telling].tolist()
