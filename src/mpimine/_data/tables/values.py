"""Agree among the ranks on what cells mean: which are missing, which are numbers, which equal."""

from dataclasses import field
from functools import cached_property

import numpy as np

from mpimine._data.tables.dictionaries import Entries
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, offsets_of, ranges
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
    # For a column of words that has numbers too: why its decimal mark is in ambiguity, if it is.
    with_numbers: dict[int, str | None] = field(default_factory=dict)

    @cached_property
    def spans(self) -> dict[int, slice]:
        """Each column's entries."""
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
    """Parts the columns into those of numbers, of integers too long for a float, and of words."""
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
