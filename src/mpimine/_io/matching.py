"""Find the values of a new table's column among a model's, by what they mean.

A model holds its values as text. `Matcher` sees through the spelling of words and numbers. Where
the model's values are times, `ColumnMatcher` also compares the instants that they stand for, so
`2024-06-15 08:00:00Z` matches `2024-06-15T17:00+09:00`, and `2024-06-15` matches `6/15/2024`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.columns.date_formats import format_like, order_of
from mpimine._io.columns.strings import as_text, mask_of
from mpimine._io.columns.times import Times, of_calendar, of_clock
from mpimine._io.diagnostics.spelling import Matcher
from mpimine._io.diagnostics.times import CellCounts, TimeSpelling, settle_format
from mpimine._io.parse.time_column import TimeColumn, count_cells
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

ANY_DIGIT = r"\d"  # spares most words the search for a time in them
PROBED_VALUES = 500  # of a model's, to tell whether they are times

ReadTimes = Callable[[pa.Array], Times]


class ColumnMatcher:
    """Finds the values of one column of `table` among the `known` values of a model.

    Making one is collective, because the whole column settles the order of day and month. Make it
    before the rows are read, and then call `Team.refuse_if_ambiguous`.
    """

    def __init__(
        self,
        team: Team,
        table: Table,
        column: int,
        known: list[str],
        spelling: str | None,
        model_date_format: str | None = None,
    ) -> None:
        """`model_date_format` is the `--date-format` that the model was made with, if any."""
        values = pa.array(known, pa.string())
        self._words = Matcher(values, spelling, f"the values of {table.names[column]!r}")
        self._read_new: ReadTimes | None = None
        self._orders_differ = False

        date_format = model_date_format or table.options.date_format
        probed = values.take(np.arange(0, len(values), len(values) // PROBED_VALUES + 1))
        if count_cells(probed, table, date_format).kind not in ("dates", "clocks"):
            return
        counts = count_cells(values, table, date_format)
        own_format = model_date_format or _only_format(counts)
        new = TimeColumn(team, table, column, TimeSpelling(own_format) if own_format else None)
        if new.kind not in (("clocks",) if counts.kind == "clocks" else ("dates", "numbers")):
            return
        # Where neither side shows the order of day and month, both are taken to have the same.
        shares_order = bool(counts.unordered) and not own_format and new.has_unordered_dates
        new.settle(are_dates=True, order_matters=not shares_order)
        if shares_order or (not own_format and table.options.date_format):
            own_format = table.options.date_format or new.spelling.date_format
            table.used_options.add("date_format")
        elif counts.unordered and not own_format:
            own_format = settle_format(team, counts, new.name, None)
        if counts.unordered and new.has_unordered_dates:
            self._orders_differ = order_of(own_format) != order_of(new.spelling.date_format)

        read = partial(of_clock if counts.kind == "clocks" else of_calendar, date_format=own_format)
        self._known_instants = times_as_instants(read, ANY_DIGIT, values)
        self._read_new = new.read

    def find(self, values: pa.Array) -> Array:
        """Each value's index among the known ones, or -1. Give distinct strings, for speed."""
        if self._read_new is None:
            return self._words.find(values)
        instants = times_as_instants(self._read_new, ANY_DIGIT, values)
        by_instant = pc.index_in(instants, self._known_instants).fill_null(-1).to_numpy()
        by_text = self._words.find(values)
        if self._orders_differ:  # 01/06/2024 is then another day in the model than in the data
            by_text[mask_of(pc.not_equal(instants, values))] = -1
        return np.where(by_text >= 0, by_text, by_instant)

    def report(self, team: Team) -> None:
        """Once all values were looked up, tell of the words that were respelled. Collective."""
        self._words.report(team)


def _only_format(counts: CellCounts) -> str | None:
    """The format of dates such as 15/06/2024, if they show their order."""
    if not counts.unordered or len(orders := counts.likely_orders(is_whole=True)) > 1:
        return None
    return format_like(orders[0], counts.examples["mark"], max(counts.thirds) < 100)


def times_as_instants(read: ReadTimes, pattern: str, text: pa.Array) -> pa.Array:
    """The cells that match the pattern and are times, as `instants`; the others as they are."""
    is_time = mask_of(pc.match_substring_regex(text, pattern)).copy()
    if not is_time.any():
        return text
    times = read(text.filter(is_time))
    is_time[is_time] = times.known
    return pc.replace_with_mask(text, pa.array(is_time), instants(times.values[times.known]))


def instants(microseconds: Array) -> pa.Array:
    """Times as text that no unit or zone changes, marked so that it is not a plain number."""
    return pc.binary_join_element_wise("@", as_text(microseconds), "")
