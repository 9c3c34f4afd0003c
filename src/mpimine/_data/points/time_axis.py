"""The points' times: from the one column that `--time` names, or from a date and a time of day."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mpimine._data.points.passthrough import plain_cells
from mpimine._io.columns.date_formats import date_and_clock
from mpimine._io.columns.schema import Column
from mpimine._io.columns.strings import trimmed
from mpimine._io.columns.times import DAY, HOUR, Times, of_calendar, of_clock, of_typed
from mpimine._io.parse.numbers import NumberReader
from mpimine._io.parse.time_column import TimeColumn
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError

ZONE_STEP = HOUR // 4  # every midnight, in any zone, is a multiple of it
NO_TIME = (
    "is not a time; write it as 2025-03-01 08:30:00, or say how it is written with --date-format"
)
NO_DATE = (
    "is not a plain date; write it as 2025-03-01, or say how it is written with --date-format. "
    "If it has the time too, name only this column in --time"
)
NO_CLOCK = "is not a time of day; write it as 08:30:00, or say how it is written with --date-format"


class TimeAxis:
    """Reads the columns of `--time`. Making one is collective."""

    def __init__(self, team: Team, table: Table, columns: Sequence[int]) -> None:
        if len(columns) > 2:
            raise UserError("--time takes one column, or two: a date and then a time of day")
        self._table, self._clock_format = table, table.options.date_format
        self.first = TimeColumn(team, table, columns[0])
        self.refusals = [NO_DATE, NO_CLOCK] if columns[1:] else [NO_TIME]  # for each column
        if len(columns) == 2:
            self._split_format(team, columns)
        if not pa.types.is_duration(table.original_type(columns[0])):
            self.first.settle()
        if self.first.kind == "clocks":
            team.note(
                f"column {self.first.name!r} has times of day or durations, so all points count "
                "as from one day's start; to add a column of dates, give --time DATE,TIME"
            )

    def _split_format(self, team: Team, columns: Sequence[int]) -> None:
        """The first half of --date-format is for the date, and the rest for the time of day."""
        date, clock = (self._table.names[column] for column in columns)
        if self.first.kind == "clocks":
            raise UserError(f"--time takes the date first: {clock},{date}")
        self.first.date_format, self._clock_format = date_and_clock(self._clock_format)
        if self._clock_format:
            self._table.used_options.add("date_format")
        else:
            self._clock_format = team.model_time_spellings.get(clock.casefold(), [None])[0]
        team.time_spellings[clock.casefold()] = (self._clock_format, None, True)

    def read(self, columns: Sequence[Column], reader: NumberReader | None) -> list[Times]:
        """What each column's cells, in their original types, add to the time."""
        first, *others = map(self._known, columns)
        times = self.first.read(first, reader)
        if others:  # a time of day beside the date would count twice
            times = times._replace(wrong=times.wrong | (times.values % ZONE_STEP != 0))
        return [times, *map(self._times_of_day, others)]

    def _known(self, cells: Column) -> Column:
        known: pa.ChunkedArray = self._table.missing_words.nulled(pa.chunked_array([cells]))
        return known.combine_chunks() if pa.types.is_duration(known.type) else plain_cells(known)

    def _times_of_day(self, cells: pa.Array) -> Times:
        if pa.types.is_duration(cells.type):
            return of_typed(cells.cast(pa.duration("us"), safe=False))
        text = trimmed(cells)
        times = of_clock(text, self._clock_format)
        if times.wrong.any():  # spreadsheets and databases may put a dummy date before the time
            dated = of_calendar(text)
            is_dummy = dated.known & (dated.values < DAY)
            values = np.where(is_dummy, dated.values % DAY, times.values)
            return Times(values, times.missing, times.wrong & ~is_dummy)
        return times
