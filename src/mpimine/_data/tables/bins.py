"""Cut numeric columns into bins over all ranks, put numbers into those bins, and name the bins.

One rank chooses a column's cuts, from all the column's distinct values. Cuts are an ascending array
of floats, and a value at or above a cut goes to the bin on the cut's right.

The functions that cut one column take its values in ascending order, with repeats but without NaN.
Gap i lies after `values[i]`.
"""

from collections.abc import Callable, Iterable
from itertools import islice
from math import log2
from typing import NamedTuple, TypeVar

import numpy as np

from mpimine._data.tables.options import DEFAULT_BINS
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import exchange
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, joined

T = TypeVar("T")


def width_cuts(values: Array, bins: int) -> Array:
    """Cuts that divide the range of the finite values into bins of equal width."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return finite
    halves = np.linspace(finite[0] / 2, finite[-1] / 2, bins + 1)  # the whole range may overflow
    cuts = np.unique(halves[1:-1] * 2)
    return cuts[cuts > finite[0]]


def quantile_cuts(values: Array, weights: Array, bins: int) -> Array:
    """For each k, a cut in the gap that has nearest to k / bins of the objects on its left."""
    gaps = _gaps_in(values)
    if not len(gaps):
        return values[:0]
    on_left = np.cumsum(weights)[gaps]
    wanted = weights.sum() / bins * np.arange(1, bins)
    above = np.searchsorted(on_left, wanted).clip(max=len(gaps) - 1)
    below = (above - 1).clip(min=0)
    nearest = np.where(wanted - on_left[below] <= on_left[above] - wanted, below, above)
    return _middles(values, gaps[np.unique(nearest)])


def middle_cuts(values: Array) -> Array:
    """A cut in every gap."""
    return _middles(values, _gaps_in(values))


def mdl_cuts(values: Array, decisions: Array, weights: Array) -> Array:
    """Fayyad and Irani's cuts: split where the entropy falls most, while MDL accepts the split."""
    gaps = []
    pending = [slice(0, len(values))]
    while pending:
        part = pending.pop()
        gap = _paying_gap(values[part], decisions[part], weights[part])
        if gap is not None:
            gap += part.start
            gaps.append(gap)
            pending += [slice(part.start, gap + 1), slice(gap + 1, part.stop)]
    return _middles(values, np.sort(np.array(gaps, np.int64)))


def tidied(cuts: Array, values: Array) -> Array:
    """The cuts with 15 digits, where no value changes its bin by that: 0.3, not 0.30...04."""
    rounded = np.array([float(f"{cut:.15g}") for cut in cuts.tolist()])
    is_harmless = np.searchsorted(values, rounded) == np.searchsorted(values, cuts)
    tidy = np.where(is_harmless & np.isfinite(rounded), rounded, cuts)
    return tidy if (tidy[1:] > tidy[:-1]).all() else cuts


class _IntervalCounts(NamedTuple):
    """The objects on one side of a gap, or on both."""

    objects: int
    bits: float  # the objects times their decisions' entropy
    decisions: int

    @property
    def spread(self) -> float:
        return self.decisions * self.bits / self.objects


def _paying_gap(values: Array, decisions: Array, weights: Array) -> int | None:
    """The gap that leaves the least entropy, if it saves more bits than describing it takes."""
    gaps = _gaps_in(values)
    if not len(gaps):
        return None
    objects = int(weights.sum())
    unit = objects * log2(objects) / 2**60
    units_up_to, decisions_up_to = _information(decisions, weights, unit)
    backwards = _information(decisions[::-1], weights[::-1], unit)
    units_from, decisions_from = (running[::-1] for running in backwards)

    gap = int(gaps[np.argmin(units_up_to[gaps] + units_from[gaps + 1])])
    on_left = int(weights[: gap + 1].sum())
    whole = _IntervalCounts(objects, int(units_up_to[-1]) * unit, int(decisions_up_to[-1]))
    left = _IntervalCounts(on_left, int(units_up_to[gap]) * unit, int(decisions_up_to[gap]))
    right = _IntervalCounts(
        objects - on_left, int(units_from[gap + 1]) * unit, int(decisions_from[gap + 1])
    )

    count = whole.decisions
    naming_sides = log2(3**count - 2) if count < 40 else count * log2(3)
    cost = log2(objects - 1) + naming_sides - whole.spread
    cost += left.spread + right.spread
    return gap if count > 1 and whole.bits - left.bits - right.bits > cost else None


def _information(decisions: Array, weights: Array, unit: float) -> tuple[Array, Array]:
    """For each prefix: its objects times its entropy, and how many decisions it holds.

    The first is in whole `unit`s, because a sum of floats would depend on the order of equal
    values, and so on the number of ranks.
    """

    def n_log_n(counts: Array) -> Array:
        return np.rint(counts * np.log2(np.maximum(counts, 1)) / unit).astype(np.int64)

    order = np.argsort(decisions, kind="stable")
    is_first = np.append(True, decisions[order][1:] != decisions[order][:-1])
    passed = np.cumsum(weights[order]) - weights[order]
    earlier = np.empty_like(weights)  # objects of the same decision
    earlier[order] = passed - np.maximum.accumulate(np.where(is_first, passed, 0))
    within = np.cumsum(n_log_n(earlier + weights) - n_log_n(earlier))
    return n_log_n(np.cumsum(weights)) - within, np.cumsum(earlier == 0)


def _gaps_in(values: Array) -> Array:
    return np.flatnonzero(values[1:] != values[:-1])


def _middles(values: Array, gaps: Array) -> Array:
    left, right = values[gaps], values[gaps + 1]
    with np.errstate(invalid="ignore"):
        middle = left / 2 + right / 2
    return np.where(middle > left, middle, right)  # adjacent floats have no middle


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

    def cuts_of(column: Numbers) -> Array:
        cuts = _cuts_of(column, method, bins or DEFAULT_BINS)
        return tidied(cuts, column.values) if tidy else cuts

    value_bytes = MDL_VALUE_BYTES if method == "mdl" else VALUE_BYTES
    return for_each_column(team, columns, cuts_of, value_bytes)


def for_each_column(
    team: Team,
    columns: Iterable[Numbers],
    judge: Callable[[Numbers], T],
    value_bytes: int = VALUE_BYTES,
) -> list[T]:
    """What `judge` says of each whole column, which one rank gives it. Collective.

    The column then has each pair of a value and a decision once, ascending, and no NaN.
    """
    entries = (_distinct_entries(Numbers(*column)) for column in columns)
    found: list[T] = []
    columns_each = 1
    pass_values = team.workspace.rows_for(Share.STRUCTURE, MDL_VALUE_BYTES, PASS_VALUES)
    while batch := list(islice(entries, columns_each * team.size)):
        longest = team.sum(max(map(len, batch)))
        team.workspace.require(
            longest * value_bytes, "the list of a cut column's values", "round them", on_others=0
        )
        own = [judge(_in_order(column)) for column in _dealt(team, batch, columns_each)]
        found += [each for of_rank in team.allgather(own) for each in of_rank]
        columns_each = max(1, min(2 * columns_each, pass_values // (longest + 1)))
    return found


def _in_order(entries: Array) -> Numbers:
    entries = entries[np.argsort(entries["value"])]
    values, decisions, weights = entries["value"], entries["decision"], entries["weight"]
    if (values[1:] != values[:-1]).all():
        return Numbers(values, weights, decisions)
    order = np.lexsort([decisions, values])
    values, decisions = values[order], decisions[order]
    is_first = np.append(True, (values[1:] != values[:-1]) | (decisions[1:] != decisions[:-1]))
    firsts = np.flatnonzero(is_first)
    return Numbers(values[firsts], np.add.reduceat(weights[order], firsts), decisions[firsts])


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
    """Give each rank all ranks' entries of `columns_each` columns, in rank order. Collective."""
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


def _cuts_of(column: Numbers, method: str, bins: int) -> Array:
    values, weights, decisions = column
    if method == "mdl":
        assert decisions is not None
        return mdl_cuts(values, decisions, weights)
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
