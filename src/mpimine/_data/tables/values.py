"""Decide what the distinct cells of each column mean, and give equal values one code on all ranks.

`interpret` says which cells are missing, which are numbers and which are equal. `share_codes` then
sends each value, tagged with its column, to an owner that a hash picks, so that no rank sees all of
a column's values. A column's codes are those of rank 0's values, then rank 1's, and so on. So the
codes depend on the number of ranks, and no result may follow from their order.
"""

from dataclasses import field
from functools import cached_property

import numpy as np

from mpimine._data.tables.dictionaries import Entries
from mpimine._io.table import Table
from mpimine._mpi.shuffle import Route, exchange
from mpimine._mpi.team import Team
from mpimine._native._keys import gather_keys, spread_keys
from mpimine._native._order import group_order
from mpimine._native.keys import Keys, Vocabulary, bytes_of
from mpimine._utils.arrays import Array, offsets_of, ranges
from mpimine._utils.errors import UserError
from mpimine._utils.records import record


@record
class Values:
    """The meaning of some columns' `Entries`, laid out as those are.

    Two entries of a column are one value if their `spellings` are equal or, where there are none,
    their `numbers`. Columns of words have no numbers.
    """

    columns: Array
    bounds: Array
    is_missing: Array
    numbers: Array | None
    spellings: Keys | None = None
    no_numbers: dict[int, str] = field(default_factory=dict)  # a cell like NA, read as missing
    # For a column of words that has numbers too: why its decimal mark is ambiguous, if it is.
    with_numbers: dict[int, str | None] = field(default_factory=dict)

    @cached_property
    def spans(self) -> dict[int, slice]:
        """The slice of the entries that belongs to each column."""
        bounds = self.bounds.tolist()
        return dict(zip(self.columns.tolist(), map(slice, bounds, bounds[1:]), strict=True))

    def only(self, is_kept: Array) -> "Values":
        """The values of some of the columns."""
        if is_kept.all():
            return self
        lengths = np.diff(self.bounds)[is_kept]
        entries = ranges(self.bounds[:-1][is_kept], lengths)
        return Values(
            self.columns[is_kept],
            offsets_of(lengths),
            self.is_missing[entries],
            None if self.numbers is None else self.numbers[entries],
            None if self.spellings is None else self.spellings.take(entries),
        )


def interpret(team: Team, table: Table, columns: list[int], entries: list[Entries]) -> list[Values]:
    """The values of the counting table's `columns` that have entries. Collective."""
    found = []
    for part in entries:
        if isinstance(part.cells, Keys):
            is_nominal = np.isin(np.array(columns)[part.columns], list(table.schema.nominal))
            found += _of_text(team, table, part, part.cells, is_nominal)
        else:
            found.append(_of_numbers(part, part.cells))
    return [values for values in found if len(values.columns)]


def _of_numbers(entries: Entries, numbers: Array) -> Values:
    is_missing = np.isnan(numbers)
    plain = np.where(is_missing, np.nan, numbers + 0.0)  # one NaN, and no negative zero
    return Values(entries.columns, entries.bounds, is_missing, plain)


def _of_text(
    team: Team, table: Table, entries: Entries, keys: Keys, is_nominal: Array
) -> list[Values]:
    """Split text columns into those of numbers, of integers too long for floats, and of words."""
    from mpimine._io.columns.spellings import MISSING
    from mpimine._io.columns.strings import is_among, keys_of, text_of_keys, without
    from mpimine._io.parse.numbers import TypeInference, exact_spellings

    survey = TypeInference(table, len(entries.columns))
    numbers = _of_numbers(entries, survey.read(text_of_keys(keys), entries.bounds))
    findings = TypeInference.agree(team, [survey])
    is_numeric = np.array([found.is_numeric for found in findings]) & ~is_nominal
    is_long = np.array([found.has_long_integers for found in findings]) & is_numeric
    written = Values(entries.columns, entries.bounds, numbers.is_missing, numbers.numbers, keys)

    long = written.only(is_long)
    assert long.spellings is not None and long.numbers is not None
    exact = exact_spellings(text_of_keys(long.spellings), long.numbers)

    words = written.only(~is_numeric)
    assert words.spellings is not None
    text = text_of_keys(words.spellings)
    is_missing = is_among(text, MISSING)
    by_column = dict(zip(entries.columns.tolist(), findings, strict=True))
    with_numbers = {
        column: None if by_column[column].word else by_column[column].ambiguity
        for column in entries.columns[~is_numeric & ~is_nominal].tolist()
        if by_column[column].has_numbers
    }
    numeric = numbers.only(is_numeric & ~is_long)
    numeric.no_numbers = {c: cell for c in numeric.spans if (cell := by_column[c].no_number)}
    return [
        numeric,
        Values(long.columns, long.bounds, long.is_missing, long.numbers, exact),
        Values(
            words.columns,
            words.bounds,
            is_missing,
            None,
            keys_of(without(text, is_missing)),
            with_numbers=with_numbers,
        ),
    ]


TAG_BYTES = 4
MOST_VALUES = 2**32


@record
class SharedValues:
    """Values with the codes that all ranks share."""

    values: Values
    codes: Array  # by entry
    totals: Array  # how many codes each column has


def share_codes(team: Team, values: Values) -> SharedValues:
    """Number each column's values from 0. Collective."""
    keys = _tagged_keys(values)
    route = None
    if team.size > 1:
        route = Route(team, spread_keys(keys.data, keys.offsets, team.size))
        by_owner = keys.take(route.order)
        data = exchange(team, by_owner.data, np.diff(by_owner.offsets[offsets_of(route.counts)]))
        keys = Keys(data, offsets_of(route.send(np.diff(keys.offsets).astype(np.uint32))))
    vocabulary = Vocabulary()
    numbers = vocabulary.add(keys)
    owned = vocabulary.keys()

    tags = gather_keys(owned.data, owned.offsets[:-1].copy(), np.arange(len(owned) + 1) * TAG_BYTES)
    order, counts = group_order(tags.view(np.uint32), len(values.columns))
    counts_by_rank = np.array(team.allgather(counts))
    totals = counts_by_rank.sum(axis=0)
    if totals.max() > MOST_VALUES:
        raise UserError("a column has over 2^32 distinct values, the limit; --ignore it")
    shifts = counts_by_rank[: team.rank].sum(axis=0) - offsets_of(counts)[:-1]
    codes = np.empty(len(owned), np.uint32)
    codes[order] = np.arange(len(owned)) + np.repeat(shifts, counts)
    return SharedValues(values, route.reply(codes[numbers]) if route else codes[numbers], totals)


def _tagged_keys(values: Values) -> Keys:
    """Each entry's key, after its column's place among the values' columns."""
    tags = np.repeat(np.arange(len(values.columns), dtype=np.uint32), np.diff(values.bounds))
    if (keys := values.spellings) is None:
        records = np.empty(len(tags), [("tag", np.uint32), ("number", np.float64)])
        records["tag"], records["number"] = tags, values.numbers
        return Keys.of_numbers(records)
    tag_starts = np.arange(len(tags) + 1) * TAG_BYTES
    offsets = keys.offsets + tag_starts
    # Gather pieces in turn: a tag, its key, the next tag, and so on.
    sources = np.column_stack([len(keys.data) + tag_starts[:-1], keys.offsets[:-1]]).ravel()
    targets = np.column_stack([offsets, offsets + TAG_BYTES]).ravel()[:-1]
    return Keys(gather_keys(np.concatenate([keys.data, bytes_of(tags)]), sources, targets), offsets)
