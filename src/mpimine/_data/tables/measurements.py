"""`--discretize auto`: which numeric attributes are measurements, and where they may be cut.

A *measurement* has over 20 values, and either fractions or under 20 rows for each value. Compared
for equality, it would tell the rows apart by itself. Other numbers are labels.
"""

from collections.abc import Iterator
from math import floor, isfinite, log10

import numpy as np

from mpimine._data.tables.bins import Numbers, for_each_column, mdl_cuts, quantile_cuts
from mpimine._data.tables.codebook import Legend
from mpimine._data.tables.counting import CountingTables
from mpimine._data.tables.discretize import NumberColumns
from mpimine._io.diagnostics.columns import MOST_LABEL_NUMBERS
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

ROWS_A_LABEL = 20
PROBED_VALUES = 100


def find_measurements(columns: NumberColumns, rows: int, most_labels: int | None) -> list[int]:
    """The attributes that are measurements, or have over `most_labels` values. Collective.

    Bounds on the number of values settle most columns, so a table of labels is hardly looked at.
    """
    team, candidates = columns.team, np.array(columns.legend.cuttable, np.int64)
    if not len(candidates):
        return []
    most_whole = max(min(rows // ROWS_A_LABEL, most_labels or rows), MOST_LABEL_NUMBERS)
    at_most = _most_values(team, columns.counts, columns.legend, columns.by_code)[candidates]
    candidates, at_most = (each[at_most > MOST_LABEL_NUMBERS] for each in (candidates, at_most))
    if not len(candidates):
        return []

    facts = np.zeros((2, len(candidates)), np.int64)
    for place, column in enumerate(candidates.tolist()):
        if (numbers := columns.by_code.get(column)) is not None:
            numbers = numbers[~np.isnan(numbers)]
            is_varied = len(set(numbers[:PROBED_VALUES].tolist())) > MOST_LABEL_NUMBERS
            facts[:, place] = (numbers != np.floor(numbers)).any(), is_varied
    has_fractions, is_varied = team.allreduce(facts) > 0
    is_measurement = has_fractions & is_varied
    is_open = ~is_measurement & (has_fractions | (at_most > most_whole))
    values = for_each_column(team, _values(columns, candidates[is_open].tolist()), _count_values)
    is_measurement[is_open] = (
        values > np.where(has_fractions, MOST_LABEL_NUMBERS, most_whole)[is_open]
    )
    return candidates[is_measurement].tolist()


def _most_values(
    team: Team, counts: CountingTables, legend: Legend, by_code: dict[int, Array]
) -> Array:
    """For each column, a bound on its values: its integers' range, or the ranks' dictionaries."""
    lengths = np.zeros(counts.width)
    lengths[list(by_code)] = list(map(len, by_code.values()))
    integers = [column for column in legend.cuttable if column not in by_code]
    if integers:
        least, greatest = counts.bounds(team)
        lengths[integers] = ((greatest - least)[integers] + 1.0) * team.is_root
    return team.allreduce(lengths)


def _values(columns: NumberColumns, chosen: list[int]) -> Iterator[Numbers]:
    integers = columns.tallied([c for c in chosen if c not in columns.by_code], by_decision=False)
    for column in chosen:
        numbers = columns.by_code.get(column)
        yield next(integers) if numbers is None else Numbers(numbers, np.ones(len(numbers), int))


def _count_values(column: Numbers) -> int:
    return int(np.count_nonzero(column.values[1:] != column.values[:-1])) + 1


def repeats_in(column: Numbers) -> int:
    """How often the rows were repeated. Copies are no evidence, so they must not move a cut."""
    return int(np.gcd.reduce(column.weights)) or 1


def telling_cuts(column: Numbers) -> Array:
    """The cuts that MDL accepts in a whole column, whose values ascend, as round numbers."""
    assert column.decisions is not None
    weights = column.weights // repeats_in(column)
    return round_cuts(mdl_cuts(column.values, column.decisions, weights), column.values)


def even_cuts(column: Numbers, bins: int) -> Array:
    """The quantiles of a whole column, whose values ascend, as round numbers."""
    weights = column.weights // repeats_in(column)
    return round_cuts(quantile_cuts(column.values, weights, bins), column.values)


def round_cuts(cuts: Array, values: Array) -> Array:
    """Each cut as a short number in the same gap between the ascending values.

    >>> round_cuts(np.array([0.2185, 44.5]), np.array([0.137, 0.3, 44, 45])).tolist()
    [0.22, 45.0]
    """
    above = np.searchsorted(values, cuts)
    gaps = values[above - 1].tolist(), cuts.tolist(), values[above].tolist()
    return np.array(list(map(_round_cut, *gaps)), np.float64)


def _round_cut(left: float, middle: float, right: float) -> float:
    """A fraction keeps clear of both values, which another type of float may round otherwise."""
    gap = right - left
    if gap == 1 and right.is_integer():
        return right
    if not (isfinite(gap) and gap / 2 > 0):
        return middle
    rounded = round(middle, -floor(log10(gap / 2) + 1e-9)) + 0.0
    return rounded if left < rounded < right else middle
