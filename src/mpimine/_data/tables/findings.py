"""Gather the facts about a decision table by which `_io/diagnostics` judges it.

They come from the dictionaries and the counting tables, whose codes are still each rank's own.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mpimine._data.tables.codebook import Legend
from mpimine._data.tables.counting import CountingTables
from mpimine._data.tables.kernels._packed import sampled_rows
from mpimine._data.tables.values import Values, share_codes
from mpimine._io.diagnostics.columns import FEWEST_ID_ROWS, NEARLY_ALL, Distinct, is_id
from mpimine._io.diagnostics.spelling import usual_spellings
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys, bytes_of
from mpimine._utils.arrays import Array, offsets_of

SAMPLED_VALUES = 100_000  # of a column of integers, which has no dictionary
PROBED_ROWS = 256
NO_ROW = np.iinfo(np.int64).max


def first_missing_decision(
    team: Team, counts: CountingTables, values: list[Values], decision: int
) -> int | None:
    """The first row that has no decision, if there is one. Collective."""
    first = NO_ROW
    for part in values:
        if decision in part.spans:
            is_missing = part.is_missing[part.spans[decision]]
            for table in counts if is_missing.any() else []:
                indexes = np.flatnonzero(is_missing[table.codes[:, decision]])
                first = table.first_rows_of(indexes[:1]).min(initial=first)
            first = -team.max(-first)
    return first if first < NO_ROW else None


def has_one_decision(team: Team, counts: CountingTables) -> bool:
    """Whether all rows have the same decision. Its codes must be shared already. Collective."""
    seen: set[int] = set()
    for table in filter(len, counts):
        codes = table.codes[:, -1]
        seen.update(codes[:PROBED_ROWS].tolist())
        if len(seen) < 2:
            seen.update((int(codes.min()), int(codes.max())))
        if len(seen) > 1:
            break
    return len(set().union(*team.allgather(sorted(seen)[:2]))) < 2


def has_word(team: Team, values: list[Values], word: str) -> bool:
    """Whether any column of words holds this one. Collective."""
    wanted, found = word.encode(), False
    for part in values:
        if part.numbers is None and part.spellings is not None:
            alike = np.flatnonzero(np.diff(part.spellings.offsets) == len(wanted))
            found |= bool((part.spellings.take(alike).data.view(f"S{len(wanted)}") == wanted).any())
    return bool(team.max(found))


def words_in(team: Team, values: list[Values], column: int, wanted: Sequence[str]) -> list[str]:
    """Those of the `wanted` words that a column of words holds on any rank. Collective."""
    found: set[str] = set()
    for part in values:
        if part.numbers is None and part.spellings is not None and column in part.spans:
            own = part.spellings.run(part.spans[column])
            short = np.flatnonzero(np.diff(own.offsets) <= max(map(len, wanted)))
            found = set(own.take(short).texts()).intersection(wanted)
    return sorted(found.union(*team.allgather(found)))


def merge_spellings(
    team: Team,
    counts: CountingTables,
    words: Values,
    folded_columns: list[int],
    names: list[str],
    spelling: str | None,
) -> None:
    """Put each of these columns' words under its most frequent spelling. Collective."""
    assert words.spellings is not None
    columns = np.repeat(words.columns, np.diff(words.bounds))
    entries = np.flatnonzero(np.isin(columns, folded_columns))

    def entry_counts() -> Array:
        totals = np.zeros(len(columns))
        for table in counts:
            for column, span in words.spans.items():
                codes = table.codes[:, column].astype(np.intp)
                totals[span] += np.bincount(codes, table.weights, span.stop - span.start)
        return totals[entries]

    def describe(column: int) -> str:
        return f"the values of {names[column]!r}"

    own = words.spellings.take(entries)
    usual = usual_spellings(team, own, entry_counts, spelling, describe, columns[entries])
    if usual is not None:
        order = np.arange(len(columns))
        order[entries] = len(columns) + np.arange(len(entries))
        words.spellings = _end_to_end([words.spellings, usual]).take(order)


def _end_to_end(parts: list[Keys]) -> Keys:
    lengths = np.concatenate([np.diff(keys.offsets) for keys in parts])
    return Keys(np.concatenate([keys.data for keys in parts]), offsets_of(lengths))


def distinct_labels(
    team: Team, counts: CountingTables, values: list[Values], legend: Legend, rows: int
) -> list[Distinct]:
    """The columns of words or whole numbers in which nearly all rows differ. Collective."""
    if rows < FEWEST_ID_ROWS:
        return []
    found: dict[int, Distinct] = {}
    coded = {column for part in values for column in part.spans}
    integers = [column for column in range(len(legend.names)) if column not in coded]
    samples = [(part, 1) for part in values] + _integer_samples(team, counts, integers, rows)
    for part, one_in in samples:
        at_most, fractions = team.allreduce(np.array([np.diff(part.bounds), _fractions(part)]))
        part = part.only((at_most * one_in >= NEARLY_ALL * rows) & (fractions == 0))
        if not len(part.columns):
            continue
        totals = (share_codes(team, part).totals * one_in).tolist()
        for column, total, span in zip(part.spans, totals, _spans(team, part), strict=True):
            if is_id(total, rows):
                is_label = column in legend.nominal
                found[column] = Distinct(legend.names[column], total, None if is_label else span)
    return [found[column] for column in sorted(found)]


def _fractions(values: Values) -> Array:
    """For each column, how many of its numbers aren't whole."""
    if values.numbers is None:
        return np.zeros(len(values.columns), np.int64)
    is_fraction = (values.numbers != np.floor(values.numbers)) & ~values.is_missing
    return np.diff(offsets_of(is_fraction)[values.bounds])


def _spans(team: Team, values: Values) -> list[float | None]:
    """For each column, how many whole numbers lie from its least to its greatest. Collective."""
    if values.numbers is None:
        return [None] * len(values.columns)
    known = [values.numbers[span][~values.is_missing[span]] for span in values.spans.values()]
    own = [(own.min(initial=np.inf), own.max(initial=-np.inf)) for own in known]
    everyone = np.array(team.allgather(own))
    return (everyone[:, :, 1].max(axis=0) - everyone[:, :, 0].min(axis=0) + 1).tolist()


def _integer_samples(
    team: Team, counts: CountingTables, columns: list[int], rows: int
) -> list[tuple[Values, int]]:
    """The distinct integers of the columns whose range allows one for each row. Collective.

    In a long table a hash picks one in so many of them, and that number comes with the values.
    """
    if not columns or 256.0**counts.dtype.itemsize < NEARLY_ALL * rows:
        return []
    most_distinct = np.zeros(counts.width)
    for ranges in counts.code_ranges():
        most_distinct += np.minimum(ranges.greatest.astype(float) - ranges.least + 1, ranges.length)
    wide = np.array(columns)[team.allreduce(most_distinct)[columns] >= NEARLY_ALL * rows]
    if not len(wide):
        return []
    one_in = rows // SAMPLED_VALUES + 1
    distinct = {column: DistinctRows(counts.dtype) for column in wide.tolist()}
    for table in filter(len, counts):
        for column, seen in distinct.items():
            codes = np.ascontiguousarray(table.codes[:, column])
            seen.add(codes[sampled_rows(bytes_of(codes).reshape(len(codes), -1), one_in)])
    numbers = np.concatenate([seen.rows() for seen in distinct.values()])
    bounds = offsets_of(list(map(len, distinct.values())))
    values = Values(wide, bounds, np.zeros(len(numbers), bool), numbers.astype(np.float64))
    return [(replace(values, spellings=Keys.of_numbers(numbers)), one_in)]
