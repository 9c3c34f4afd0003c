"""`--discretize auto` for rules: the cuts at which a condition on a number may end.

A condition spans any run of bins, so fine cuts don't narrow the rules. These attributes get cuts:

- measurements;
- other numbers of over 20 values, unless they are `unordered_among` them, as codes are;
- numbers of 3 to 20 values, in a short list, or if `learning` finds that they classify better.
"""

import numpy as np

from mpimine._data.tables.bins import MDL_VALUE_BYTES, Numbers, for_each_column, middle_cuts
from mpimine._data.tables.codebook import MISSING_NAME
from mpimine._data.tables.measurements import even_cuts, repeats_in, round_cuts, telling_cuts
from mpimine._utils.arrays import Array
from mpimine.induce.algorithm.table import ExampleTable

QUANTILES = 32
MOST_GAPS = 2 * QUANTILES  # an attribute with no more is cut in each
MOST_QUANTILES = 20_000  # of all attributes; a wider table gets fewer for each


def count_numbers(table: ExampleTable) -> dict[int, int]:
    """How many values each numeric attribute has, if it is no measurement."""
    codings = table.codebook.codings
    return {
        column: len(codings[column].values) - (codings[column].values[-1] == MISSING_NAME)
        for column in table.numeric
        if column not in table.floats
    }


def candidate_cuts(table: ExampleTable, columns: list[int]) -> dict[int, Array]:
    """Each gap, or else the quantiles and the cuts that MDL accepts. Collective."""
    bins = max(min(MOST_QUANTILES // max(len(columns), 1), QUANTILES), 2)

    def cuts_of(column: Numbers) -> Array:
        everywhere = middle_cuts(column.values)
        if len(everywhere) <= bins * MOST_GAPS // QUANTILES:
            return round_cuts(everywhere, column.values)
        return np.union1d(telling_cuts(column), even_cuts(column, bins))

    cuts = for_each_column(table.team, table.tallied(columns), cuts_of, MDL_VALUE_BYTES)
    return dict(zip(columns, cuts, strict=True))


def unordered_among(table: ExampleTable, columns: list[int], is_list: bool) -> list[int]:
    """The attributes whose values tell of the decision, but whose order doesn't. Collective.

    For a short list, one that is cut in each gap never counts: an interval may spare a rule.
    """
    sizes = count_numbers(table)
    columns = [column for column in columns if not is_list or sizes[column] > MOST_GAPS + 1]
    found = for_each_column(table.team, table.tallied(columns), _is_unordered, MDL_VALUE_BYTES)
    return [column for column, is_unordered in zip(columns, found, strict=True) if is_unordered]


def _is_unordered(column: Numbers) -> bool:
    """Objects of one value share their decision more often than any two do. Do those of the next?

    In a quantity they do almost as often, and in a code no more often than any two.
    """
    assert column.decisions is not None
    distinct, places = np.unique(column.values, return_inverse=True)
    if len(distinct) < 2:
        return False
    counts = (column.weights // repeats_in(column)).astype(float)
    sizes, objects = np.bincount(places, counts), counts.sum()
    chance = ((np.bincount(column.decisions, counts) / objects) ** 2).sum()
    same = (counts * (counts - 1) / np.maximum(sizes[places] - 1, 1)).sum() / objects
    keys = places << 32 | column.decisions
    _, lower, upper = np.intersect1d(keys + (1 << 32), keys, True, return_indices=True)
    beside = (counts[lower] * counts[upper] / sizes[places[upper]]).sum() / sizes[:-1].sum()
    error = len(distinct) ** 0.5 / objects  # of `same`, at most, if the values tell nothing
    return bool(same - chance > max(4 * error, 2 * (beside - chance)))
