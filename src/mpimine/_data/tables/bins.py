"""Cut numeric columns into bins over all ranks, put numbers into those bins, and name them.

One rank chooses a column's cuts, from all its distinct values. Cuts are a plain array of floats,
and are all that is needed to bin new rows.
"""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from mpimine._data.tables.cuts import mdl_cuts, quantile_cuts, tidied, width_cuts
from mpimine._data.tables.options import DEFAULT_BINS
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, joined

PASS_VALUES = 1 << 20  # what a rank takes in at once, unless one column has more
VALUE_BYTES = 120  # for each distinct value of a column, on the rank that cuts it
MDL_VALUE_BYTES = 200

_ENTRY = np.dtype([("column", "i4"), ("decision", "u4"), ("value", "f8"), ("weight", "i8")])


class Numbers(NamedTuple):
    """This rank's part of a numeric column. Values may repeat, and NaN is a missing one."""

    values: Array
    weights: Array  # how many objects have each: above 0
    decisions: Array | None = None  # codes below 2^32 that all ranks share, for `mdl`


def choose_cuts(
    team: Team, columns: Iterable[Numbers], method: str, bins: int | None = None, tidy: bool = True
) -> list[Array]:
    """Each column's cuts, ascending, by `quantile`, `width` or `mdl`. Collective.

    With `tidy`, cuts lose the last digits that rounding gave them, where that moves no value.
    """
    entries = (_distinct_entries(Numbers(*column)) for column in columns)
    cuts: list[Array] = []
    columns_each = 1
    pass_values = team.workspace.rows_for(Share.STRUCTURE, MDL_VALUE_BYTES, PASS_VALUES)
    while batch := list(islice(entries, columns_each * team.size)):
        longest = team.sum(max(map(len, batch)))
        needed = longest * (MDL_VALUE_BYTES if method == "mdl" else VALUE_BYTES)
        team.workspace.require(needed, "the list of a cut column's values", "round them")
        own = []
        for column in _dealt(team, batch, columns_each):
            ordered = column[np.argsort(column["value"])]
            chosen = _cuts_of(ordered, method, bins or DEFAULT_BINS)
            own.append(tidied(chosen, ordered["value"]) if tidy else chosen)
        cuts += [chosen for of_rank in team.allgather(own) for chosen in of_rank]
        columns_each = max(1, min(2 * columns_each, pass_values // (longest + 1)))
    return cuts


def _distinct_entries(column: Numbers) -> Array:
    is_present = ~np.isnan(column.values)
    pairs = np.zeros((is_present.sum(), 2), np.float64)
    pairs[:, 0] = column.values[is_present] + 0.0  # no negative zero
    if column.decisions is not None:
        pairs[:, 1] = column.decisions[is_present]
    distinct = DistinctRows(np.float64, 2)
    numbers = distinct.add(pairs)
    weights = np.zeros(len(distinct), np.int64)
    np.add.at(weights, numbers, column.weights[is_present])
    entries = np.zeros(len(distinct), _ENTRY)
    entries["value"], entries["decision"] = distinct.rows().T
    entries["weight"] = weights
    return entries


def _dealt(team: Team, columns: list[Array], columns_each: int) -> list[Array]:
    """All ranks' entries of the columns that fall to this rank: rank 0 takes the first ones."""
    counts = np.zeros(team.size, np.int64)
    for index, entries in enumerate(columns):
        entries["column"] = index % columns_each
        counts[index // columns_each] += len(entries)
    taken = len(columns[team.rank * columns_each :][:columns_each])
    arrived = exchange(team, joined(columns, _ENTRY), counts)
    if taken < 2:
        return [arrived] if taken else []
    arrived = arrived[np.argsort(arrived["column"], kind="stable")]
    return np.split(arrived, np.searchsorted(arrived["column"], np.arange(1, taken)))


def _cuts_of(entries: Array, method: str, bins: int) -> Array:
    values, weights = entries["value"], entries["weight"]
    if method == "mdl":
        return mdl_cuts(values, entries["decision"], weights)
    return width_cuts(values, bins) if method == "width" else quantile_cuts(values, weights, bins)


def bins_of(cuts: Array, values: Array) -> Array:
    """Each value's bin, from 0 to `len(cuts)`. NaN has the bin after the last."""
    return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, side="right"))


def interval_name(cuts: Array | list[float], first_bin: int, last_bin: int) -> str:
    """The numbers that a run of bins holds, such as `[2.5, 7)` or `(-inf, 2.5)`."""
    lower = f"[{number_name(cuts[first_bin - 1])}" if first_bin else "(-inf"
    upper = number_name(cuts[last_bin]) if last_bin < len(cuts) else "inf"
    return f"{lower}, {upper})"


def bin_names(cuts: Array) -> list[str]:
    """The interval of each bin.

    >>> bin_names(np.array([2.5, 7.0]))
    ['(-inf, 2.5)', '[2.5, 7)', '[7, inf)']
    """
    return [interval_name(cuts, index, index) for index in range(len(cuts) + 1)]


def number_name(number: float) -> str:
    """The shortest text that reads back as the number. A whole number has no point."""
    number = float(number)
    return str(int(number)) if number.is_integer() and abs(number) < 2**64 else repr(number)
