"""Settle how a column's times are written, and then read them so."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from mpimine._io.cells.notation import NumberReader, exact_integers
from mpimine._io.cells.strings import trimmed
from mpimine._io.columns.arrow import is_time
from mpimine._io.columns.census import census_of_all, census_of_head
from mpimine._io.columns.date_formats import date_and_clock, is_all_digits
from mpimine._io.columns.schema import Column
from mpimine._io.columns.times import Times, is_no_time, of_calendar, of_clock, of_numbers, of_typed
from mpimine._io.diagnostics.times import Census, TimeSpelling, settle_format, settle_numbers
from mpimine._mpi.team import Team

if TYPE_CHECKING:
    from mpimine._io.table import Table


class TimeColumn:
    """A column that may hold times. Making one is collective, and so is `settle`.

    The first rows decide. The whole column is read for that only where they leave it open.
    """

    def __init__(self, team: Team, table: "Table", column: int) -> None:
        self._team, self._table, self._column = team, table, column
        self.name = table.names[column]
        known = team.model_time_spellings.get(self.name.casefold())
        self._known = None if known is None else TimeSpelling(*known)
        self.date_format = table.options.date_format
        self._tried_format = self.date_format or (self._known and self._known.date_format) or None
        self.spelling = TimeSpelling()
        self._is_whole = False
        self.is_typed = is_time(table.original_type(column))
        if self.is_typed:
            self._census = Census()
            self._census.kinds["dates"] = 1
        else:
            self._census = census_of_head(table, column, self._tried_format)
            if self._census.kind is None:
                self._count_all()

    @property
    def kind(self) -> str | None:
        """What most cells hold: "numbers", "dates", "clocks" or "words". None if all are empty."""
        return self._census.kind

    @property
    def has_unordered_dates(self) -> bool:
        """Whether it has dates such as 01/02/2024, whose order must be settled."""
        return self._census.unordered > 0

    def _count_all(self) -> None:
        if not self._is_whole:
            self._census = census_of_all(self._team, self._table, self._column, self._tried_format)
            self._is_whole = True

    def settle(self, are_dates: bool = False, order_matters: bool = True) -> None:
        """Choose the `spelling`. With `are_dates`, the cells are to be compared with a date."""
        options, team = self._table.options, self._team
        if self.is_typed:
            pass
        elif self.kind == "numbers" and options.time_unit:
            self._table.used_options.add("time_unit")
            is_recent = self._census.is_mostly(options.time_unit)
            self.spelling = TimeSpelling(self.date_format, options.time_unit, is_recent)
        elif self.date_format and (self.kind != "numbers" or is_all_digits(self.date_format)):
            self._table.used_options.add("date_format")
            self.spelling = TimeSpelling(self.date_format)
        else:
            if self._census.is_open():
                self._count_all()
            if self.kind == "numbers":
                self.spelling = settle_numbers(
                    team, self._census, self.name, self._known, are_dates
                )
            else:
                self.spelling = TimeSpelling(
                    settle_format(team, self._census, self.name, self._known, order_matters)
                )
        team.time_spellings[self.name.casefold()] = self.spelling

    def read(self, cells: Column, reader: NumberReader | None = None) -> Times:
        """The times in some of its cells. A `reader` notes how numbers were written."""
        if self.kind == "clocks" or self._is_packed_clock:
            return of_clock(trimmed(cells), self.spelling.date_format)
        if not isinstance(cells, np.ndarray):
            if pa.types.is_duration(cells.type):
                return of_typed(cells.cast(pa.duration("us"), safe=False))
            if is_time(cells.type):
                return of_calendar(cells)
            if pa.types.is_floating(cells.type):
                cells = cells.to_numpy(zero_copy_only=False)
        if (unit := self.spelling.time_unit) is None:
            return of_calendar(trimmed(cells), self.spelling.date_format)
        if not isinstance(cells, np.ndarray) and pa.types.is_integer(cells.type):
            cells = cells if cells.null_count else cells.to_numpy()
        if isinstance(cells, np.ndarray):
            return of_numbers(cells, unit)
        return _of_spelled_numbers(trimmed(cells), unit, reader or NumberReader(self._table))

    @property
    def _is_packed_clock(self) -> bool:
        date, clock = date_and_clock(self.spelling.date_format)
        return self.kind == "numbers" and not self.spelling.time_unit and bool(clock and not date)


def _of_spelled_numbers(text: pa.Array, unit: str, reader: NumberReader) -> Times:
    numbers, no_number = reader.read(text)
    times = of_numbers(numbers, unit)
    if unit == "ns":  # more digits than a float has
        integers, is_whole = exact_integers(text, numbers)
        times.values[is_whole] = of_numbers(integers[is_whole], unit).values
    if no_number.any():
        wrong = no_number & ~is_no_time(text)
        return Times(times.values, times.missing & ~wrong, times.wrong | wrong)
    return times
