"""Counts, extremes and means over the points of each cluster, wherever those points lie.

A cluster's *owner* is the rank whose slab of the cluster numbers holds it.

1. Each rank totals its own points, in a table with a row, or *slot*, for each cluster that it owns
   or has a point of; if the clusters are few, for all of them. The slots ascend as the clusters do.
2. The rows of other ranks' clusters that have a point here go to their owners, which add them to
   their own rows.

Every answer has a row for each cluster that this rank owns. Sums are made of integers, so they
don't depend on the order of the points or on the number of ranks.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mpimine._data.points._totals import (
    BITS,
    add_rows,
    add_scaled,
    add_squares,
    count_rows,
    find_nearest,
    join_halves,
    place_row_numbers,
    place_rows,
    widen,
)
from mpimine._memory.columns import (
    ColumnArgument,
    LazyColumn,
    LongColumn,
    mapped,
    pieces,
    rewritten,
)
from mpimine._mpi.shuffle import Traffic
from mpimine._mpi.team import Team
from mpimine._native._bitmap import add_members, count_below, empty_bitmap, members_of, positions_of
from mpimine._utils.arrays import INDEX_ROWS, Array, spans
from mpimine._utils.tuning import tuning

FEW_POINTS = 4  # for each cluster; with more, a slot for every cluster costs little
MOST_KEPT = 1.125  # times an answer's size: the table that the answer may be a view of
MOST_EXPONENT = 1000  # keeps a scale finite
NO_ROW = 2.0**62
MOST_COPIED_SHARE = 0.6  # of the points, to leave the others out

RowNumbers = LongColumn | range  # each point's row in the input


class Spread(NamedTuple):
    """Three arrays of shape (owned clusters, columns of the values)."""

    least: Array
    mean: Array
    greatest: Array


class ClusterAggregator:
    """Totals of this rank's points by cluster. Every method is collective.

    `labels` number `count` clusters from 0, with -1 for noise. `values` always have a row for each
    label. Either may lie in scratch, but the totals must fit in memory; `_clustering.passes` takes
    more clusters than that.
    """

    def __init__(
        self, team: Team, labels: LongColumn, count: int, starts: Array | None = None
    ) -> None:
        """`starts` has each rank's first cluster and then the count; by default, even slabs."""
        if starts is None:
            starts = np.arange(team.size + 1) * count // team.size
        self.team, self.labels, self.count, self.starts = team, labels, count, starts
        self.owned = range(*starts[team.rank : team.rank + 2].tolist())
        # Each point's slot, or -1 for noise.
        self.slots = mapped(lambda some: some.astype(np.int64, copy=False), labels)
        if count <= len(labels) // FEW_POINTS or isinstance(labels, LazyColumn):
            self._slot_count, self._owned_slots = count, slice(self.owned.start, self.owned.stop)
            counts = self._own_counts(None)
            is_foreign = counts[:, 0] > 0
            is_foreign[self._owned_slots] = False
            self._foreign_slots = foreign = np.flatnonzero(is_foreign)
        else:
            foreign, self.slots = _find_slots(self.slots[:], count, self.owned)
            first = int(np.searchsorted(foreign, self.owned.start))
            self._slot_count = len(foreign) + len(self.owned)
            self._owned_slots = slice(first, first + len(self.owned))
            self._foreign_slots = np.r_[:first, self._owned_slots.stop : self._slot_count]
            counts = self._own_counts(None)
        self._traffic = Traffic.of(team, np.diff(np.searchsorted(foreign, starts)))
        self._arrivals = self._traffic.carry(foreign)  # each arriving total's row in the answers
        self._arrivals -= self.owned.start
        self.sizes = self._summed(counts)[:, 0]

    def owners(self, labels: Array) -> Array:
        """The rank that owns each of these clusters. Not collective."""
        return np.searchsorted(self.starts, labels, side="right") - 1

    def narrowed(
        self, chosen: Array, starts: Array, *columns: ColumnArgument
    ) -> tuple["ClusterAggregator", list[Any]]:
        """An aggregator of only some clusters, and the columns that go with its points.

        `chosen` are ascending positions among the owned clusters, and `starts` is the
        `team.offsets` of their number. Few points in memory are copied, so that no later step
        looks at the others.
        """
        numbers: Array = np.full(len(self.owned), -1, np.int32 if starts[-1] < 2**31 else np.int64)
        numbers[chosen] = starts[self.team.rank] + np.arange(len(chosen))
        numbers = self.by_slot(numbers, -1)
        slots, kept = self.slots, list(columns)
        if not any(isinstance(column, LazyColumn) for column in (slots, *columns)):
            is_member = (numbers >= 0).take(slots[:])
            if np.count_nonzero(is_member) <= MOST_COPIED_SHARE * len(slots):
                members = np.flatnonzero(is_member)
                slots, kept = slots[:].take(members), [_taken(each, members) for each in columns]
        labels = rewritten(numbers.take, slots)
        return ClusterAggregator(self.team, labels, int(starts[-1]), starts), kept

    def count_of(self, chosen: LongColumn | None) -> Array:
        """How many of each cluster's points the mask chooses."""
        return self._summed(self._own_counts(chosen))[:, 0]

    def _own_counts(self, chosen: LongColumn | None) -> Array:
        counts = np.zeros((self._slot_count, 1), np.int64)
        for slots, mask in pieces(self.slots, chosen):
            count_rows(slots, None if mask is None else mask.view(np.uint8), counts)
        return counts

    def by_slot(self, values: Array, noise: float) -> Array:
        """From a value for each owned cluster, a table to index with `slots`; -1 gives `noise`."""
        foreign = self._traffic.reversed().carry(values[self._arrivals])
        table = np.full((self._slot_count + 1, *values.shape[1:]), noise, values.dtype)
        table[self._owned_slots], table[self._foreign_slots] = values, foreign
        return table

    def for_points(self, values: LongColumn, noise: float) -> LongColumn:
        """From a value for each owned cluster, one for each of this rank's points."""
        return mapped(self.by_slot(values[:], noise).take, self.slots)

    def extremes(self, values: LongColumn) -> tuple[Array, Array]:
        """Each cluster's least and greatest float or 64-bit integer; inf and -inf if all NaN."""
        like, bottom, top = values[:0], -np.inf, np.inf
        if like.dtype.kind != "f":
            bottom, top = np.iinfo(like.dtype).min, np.iinfo(like.dtype).max
        least = np.full((self._slot_count, like.shape[1]), top, like.dtype)
        greatest = np.full_like(least, bottom)
        for slots, some in pieces(self.slots, values):
            widen(slots, some, some, least, greatest)
        least, lows = self._delivered(least)
        greatest, highs = self._delivered(greatest)
        widen(self._arrivals, lows, highs, least, greatest)
        least += 0  # or the order of the points would decide between 0 and -0
        greatest += 0
        return least, greatest

    def any_point(self, values: LongColumn) -> Array:
        """The finite floats of any one point of each cluster, with 0 for -0."""
        like = values[:0]
        rows = np.full((self._slot_count, like.shape[1]), np.nan, like.dtype)
        for slots, some in pieces(self.slots, values):
            place_rows(slots, some, rows)
        rows, arrived = self._delivered(rows)
        place_rows(np.where(np.isnan(arrived[:, 0]), -1, self._arrivals), arrived, rows)
        return rows

    def last_row(self, rows: RowNumbers) -> Array:
        """The highest row of each cluster's points."""
        last = np.zeros(self._slot_count, np.int64)
        for slots, some in pieces(self.slots, rows):
            place_row_numbers(slots, *_numbers_and_first(some), last)
        last, arrived = self._delivered(last)
        place_row_numbers(self._arrivals, arrived, 0, last)
        return last

    def nearest(self, distances: LongColumn, rows: RowNumbers) -> tuple[Array, Array]:
        """Each cluster's row of least distance, the lowest of equals; and its greatest distance."""
        found = np.tile([np.inf, NO_ROW, 0], (self._slot_count, 1))
        for slots, some, their_rows in pieces(self.slots, distances, rows):
            find_nearest(slots, some, some, *_numbers_and_first(their_rows), found)
        found, arrived = self._delivered(found)
        least, their_rows, greatest = arrived.T
        find_nearest(self._arrivals, least, greatest, their_rows.astype(np.int64), 0, found)
        return found[:, 1].astype(np.int64), found[:, 2]

    def root_mean_square(self, values: LongColumn, largest: Array) -> Array:
        """Of a float for each point, given each cluster's `largest` absolute value."""
        exponents = np.minimum(BITS // 2 - np.frexp(largest)[1], MOST_EXPONENT).astype(np.int16)
        own_exponents = self.by_slot(exponents, 0)
        halves = np.zeros((self._slot_count, 2), np.int64)
        for slots, some in pieces(self.slots, values):
            add_squares(slots, some, own_exponents, halves)
        sums = np.empty((len(exponents), 1))
        join_halves(self._summed(halves), sums)
        with np.errstate(invalid="ignore", over="ignore"):
            roots = np.ldexp(np.sqrt(sums[:, 0] / self.sizes), -exponents)
        return np.where(np.isfinite(largest), roots, largest)

    def totals(self, values: LongColumn) -> Array:
        """The sum of each column of finite floats."""
        return self._totals(values, _exponents(*self.extremes(values)))

    def spread(self, values: LongColumn, weights: LongColumn | None = None) -> Spread:
        """The extremes and the mean of each column of floats.

        The mean is exact to 2^-56 of the cluster's largest value, and NaN where it weighs nothing.
        """
        shares, divisors = None, self.sizes[:, None]
        if weights is not None:
            shares = self._shares(weights)
            divisors = self.totals(as_matrix(shares))
        width = values[:0].shape[1]
        shape = (len(self.owned), width)
        whole = Spread(np.empty(shape), np.empty(shape), np.empty(shape))
        for band in spans(0, width, 1 + tuning.aggregate_band_values // max(self.count, 1)):
            least, mean, greatest = (array[:, band] for array in whole)
            columns = mapped(itemgetter((slice(None), band)), values)
            least[:], greatest[:] = self.extremes(columns)
            mean[:] = self._totals(columns, _exponents(least, greatest), shares, divisors)
            mean.clip(least, greatest, out=mean)
        return whole

    def mean(self, values: LongColumn, weights: LongColumn | None = None) -> Array:
        """The mean alone of `spread`."""
        return self.spread(values, weights).mean

    def _shares(self, weights: LongColumn) -> LongColumn:
        """The weights over a power of two that brings each cluster's heaviest below 1."""
        heaviest = self.extremes(as_matrix(weights))[1][:, 0]
        return mapped(np.ldexp, weights, self.for_points(-np.frexp(heaviest)[1], 0))

    def _totals(
        self,
        values: LongColumn,
        exponents: Array,
        shares: LongColumn | None = None,
        divisors: Array | int = 1,
    ) -> Array:
        halves = np.zeros((self._slot_count, 2 * exponents.shape[1]), np.int64)
        own_exponents = self.by_slot(exponents, 0)
        for slots, some, their_shares in pieces(self.slots, values, shares):
            add_scaled(slots, some, their_shares, own_exponents, halves)
        halves = self._summed(halves)
        sums = np.empty(exponents.shape)
        join_halves(halves, sums)
        with np.errstate(invalid="ignore", over="ignore"):
            sums /= divisors
            return np.ldexp(sums, -exponents, out=sums)

    def _delivered(self, table: Array) -> tuple[Array, Array]:
        """Step 2. Returns the table's rows for the owned clusters, and the rows that arrived."""
        own, arrived = (
            table[self._owned_slots],
            self._traffic.carry(table.take(self._foreign_slots, 0)),
        )
        return own if len(table) <= MOST_KEPT * len(own) else own.copy(), arrived

    def _summed(self, table: Array) -> Array:
        sums, arrived = self._delivered(table)
        add_rows(self._arrivals, arrived, sums)
        return sums


def as_matrix(values: LongColumn) -> LongColumn:
    """A value for each point, as the one column of a matrix."""
    return mapped(lambda some: some[:, None], values)


def _numbers_and_first(rows: Array | range) -> tuple[Array | None, int]:
    """Row numbers as the kernels take them."""
    return (None, rows.start) if isinstance(rows, range) else (rows, 0)


def _taken(column: ColumnArgument, members: Array) -> Array | None:
    if isinstance(column, range):
        return members + column.start
    return None if column is None else column[:].take(members, axis=0)


def _exponents(least: Array, greatest: Array) -> Array:
    """The powers of two that make the values between these bounds whole numbers of `BITS` bits."""
    largest = np.maximum(-least, greatest)
    return np.minimum(BITS - np.frexp(largest)[1], MOST_EXPONENT).astype(np.int16)


def _find_slots(labels: Array, count: int, owned: range) -> tuple[Array, Array]:
    """The clusters of these labels that other ranks own, ascending; and each label's slot."""
    present, is_owned = empty_bitmap(count), empty_bitmap(count)
    for span in spans(owned.start, owned.stop, INDEX_ROWS):
        add_members(is_owned, np.arange(span.start, span.stop))
    add_members(present, labels)
    present |= is_owned
    return members_of(present ^ is_owned), positions_of(present, count_below(present), labels)
