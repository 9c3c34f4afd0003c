"""A condition of `--where` on cells that may spell numbers, times or words."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.columns.date_formats import ORDERS, ZONED, format_like
from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import INTEGER, MISSING
from mpimine._io.columns.strings import (
    are_codes,
    as_text,
    folded,
    is_among,
    mask_of,
    matches,
    without_zero_decimals,
)
from mpimine._io.columns.times import (
    DAY,
    HOUR,
    NO_TIME,
    is_no_time,
    of_calendar,
    of_clock,
    of_iso,
    of_local_calendar,
)
from mpimine._io.diagnostics.spelling import is_folded, tell_of_condition
from mpimine._io.diagnostics.times import check_date_order, judge_zones
from mpimine._io.filters.condition import Condition, Outcome, Value
from mpimine._io.parse.numbers import NumberReader
from mpimine._io.parse.time_column import TimeColumn
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

ARROW_COMPARISONS = {
    operator.lt: pc.less,
    operator.le: pc.less_equal,
    operator.gt: pc.greater,
    operator.ge: pc.greater_equal,
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
# Text is in the order of time only if the year leads. In these it follows a number or a word.
LATE_YEAR = re.compile(r"(.*\d\D+|[^\W\d]+\.? )(19|20)\d\d(\D.*)?|.*\d\D.*\D\d\d?:\d\d.*")
HAS_CLOCK = re.compile(r":|[T_]\d|\d{9}|(?i:\d ?[ap]\.?m)")
KIND_NAMES = {"numbers": "numbers", "dates": "dates", "clocks": "times of day"}


class Moment(NamedTuple):
    """A value of the condition that is a time."""

    microseconds: int
    is_day: bool = False  # it has no time of day, so all of that day equals it
    is_local: bool = False  # it has no zone, so it is compared with each cell's own clock


class TextTest:
    """Compares cells with each of the condition's values, as numbers, as times or as text.

    Making one is collective.
    """

    def __init__(self, team: Team, table: Table, condition: Condition) -> None:
        self._team, self._table, self._condition = team, table, condition
        self._numbers = NumberReader(table)
        self._is_folded = is_folded(
            table.options.spelling, condition.column in table.schema.free_text
        )
        # A cell whose outcome folding changed: one that is a code (True), and one that is not.
        self._respelled: dict[bool, str] = {}
        self._has_words = False
        self._words: list[Value] = []
        self._as_written: list[str] = []  # dates that are to equal cells of their own spelling
        self._offsets: set[int] = set()  # from UTC, of the cells that met a local moment
        self._zone_matters = False  # for the outcome of some cell
        self._tests: list[Callable[[Column], Outcome]] = []
        values = condition.values
        is_plain = all(value.number is not None and not value.is_quoted for value in values)
        if is_plain and not any(map(_may_be_packed_date, values)):  # the usual case needs no head
            self._kind: str | None = "numbers"
        else:
            self._column = TimeColumn(team, table, condition.column)
            self._kind = self._column.kind
        self._choose_tests()

    def _choose_tests(self) -> None:
        by_way: dict[str, list[Value]] = {}
        for value in self._condition.values:
            by_way.setdefault(self._way_of(value), []).append(value)
        if "missing" in by_way:
            self._tests.append(self._as_missing)
        if "number" in by_way:
            self._tests.append(partial(self._as_numbers, by_way["number"]))
        if "time" in by_way:
            self._tests.append(partial(self._as_times, self._times_of(by_way["time"])))
        if "text" in by_way:
            self._words = by_way["text"]
            self._tests.append(self._as_text)

    def _way_of(self, value: Value) -> str:
        """How cells are compared with it."""
        kind, is_ordering = self._kind, self._condition.is_ordering
        if value.text in MISSING or (
            kind in KIND_NAMES and value.text.lower() in NO_TIME and not is_ordering
        ):
            return "missing"
        if kind in ("dates", "clocks"):
            given = self._table.options.date_format
            is_clock = of_clock(pa.array([value.text]), given).known[0]
            return "time" if is_ordering or is_clock or _readings(value.text, given) else "text"
        if value.number is not None:
            return "number" if not value.is_quoted or (is_ordering and kind != "words") else "text"
        if kind == "numbers" and self._table.dtypes[self._condition.column] is not None:
            return "time"
        is_iso = ISO_DATE.fullmatch(value.text) and not (value.is_quoted and not is_ordering)
        is_date = (is_ordering or kind == "numbers") and _readings(value.text)
        is_unread_date = is_ordering and LATE_YEAR.fullmatch(value.text)
        return "time" if is_iso or is_date or is_unread_date else "text"

    def _times_of(self, values: list[Value]) -> list[Moment]:
        """Settle how the column is read, and read the values alike."""
        condition, column = self._condition, self._column
        condition.wanted = "time of day" if self._kind == "clocks" else "date"
        given = self._table.options.date_format
        if self._kind == "clocks":
            clocks = of_clock(pa.array([value.text for value in values]), given)
            if not clocks.known.all():
                raise condition.wrong_kind("times of day", values[int(clocks.known.argmin())])
            column.settle()
            return list(map(Moment, clocks.values.tolist()))
        readings = [_readings(value.text, given) for value in values]
        for value, found in zip(values, readings, strict=True):
            if not found and self._kind == "numbers":
                raise condition.wrong_kind("numbers", value)
            if not found:
                raise condition.error(
                    f"{value.text!r} is not a date on the calendar; write it as 2024-03-01, "
                    "or say how it and the column are written with --date-format"
                )
        # Cells equal a value that is written as they are, whichever the order is.
        # They may be no dates either, as the versions 1.2.10 and 1.2.0 aren't.
        is_unordered = not any("" in found for found in readings)
        if is_unordered and not condition.is_ordering and column.has_unordered_dates:
            self._as_written = [value.text for value in values]
        column.settle(are_dates=True, order_matters=not self._as_written)
        spelling = column.spelling
        if spelling.time_unit and not spelling.is_recent and not self._table.options.time_unit:
            raise condition.wrong_kind(
                "numbers", values[0], "; if they are times, give --time-unit"
            )
        return [
            Moment(
                time,
                is_day=time % DAY == 0 and not HAS_CLOCK.search(value.text),
                is_local=column.has_local_times and not re.fullmatch(ZONED, value.text),
            )
            for value, time in zip(values, map(self._time_of, values, readings), strict=True)
        ]

    def _time_of(self, value: Value, readings: dict[str, int]) -> int:
        text, date_format = pa.array([value.text]), self._column.spelling.date_format
        date_format = self._table.options.date_format or date_format
        if not of_iso(text) and date_format and (read := of_calendar(text, date_format)).known[0]:
            self._table.used_options.add("date_format")
            return int(read.values[0])
        if len(set(readings.values())) > 1:
            formats = {key: format_like(key) for key in readings}
            check_date_order(self._team, f"{value.text!r} of {self._condition.flag}", formats)
        return next(iter(readings.values()))

    def test(self, cells: Column) -> Outcome:
        """For which cells it holds, and which can't be compared with the values."""
        holds, wrong = zip(*(test(cells) for test in self._tests), strict=True)
        return np.logical_or.reduce(holds), np.logical_or.reduce(wrong)

    def _as_missing(self, cells: Column) -> Outcome:
        text = as_text(cells)
        holds = is_no_time(text) if self._kind in KIND_NAMES else is_among(text, MISSING)
        return holds, np.zeros(len(text), bool)

    def _as_numbers(self, values: list[Value], cells: Column) -> Outcome:
        condition, text = self._condition, as_text(cells)
        numbers, wrong = self._numbers.read(text)
        holds = np.zeros(len(text), bool)
        for number in (value.number for value in values if value.number is not None):
            own = condition.holds_for_numbers(numbers, number)
            if abs(number) >= 2**53:  # long ids that round to the same float may differ
                ties = np.flatnonzero((numbers == float(number)) & matches(text, INTEGER))
                exact = map(Decimal, text.take(ties).to_pylist())
                own[ties] = [condition.compare(cell, number) for cell in exact]
            if number in (0, 1) and not condition.is_ordering and wrong.any():
                own |= is_among(text, ["true" if number else "false"])  # flags beside nulls
            holds |= own
        if wrong.any():
            wrong &= condition.is_ordering & ~is_no_time(text)
        return holds, wrong

    def _as_times(self, moments: list[Moment], cells: Column) -> Outcome:
        times = self._column.read(cells, self._numbers)
        holds = self._holds_for_times(moments, times.values, times.values) & times.known
        if any(moment.is_local for moment in moments):
            local = of_local_calendar(cells, self._column.spelling.date_format).values
            in_utc, holds = holds, self._holds_for_times(moments, times.values, local) & times.known
            self._zone_matters |= bool((holds != in_utc).any())
            self._offsets.update(np.unique((local - times.values)[times.known]).tolist())
        if self._condition.is_ordering:
            return holds, times.wrong
        if self._as_written:
            return holds | is_among(as_text(cells), self._as_written), np.zeros(len(cells), bool)
        # A word is just unequal, but a cell with digits may be the same day in another spelling.
        wrong = times.wrong & (self._kind == "dates")
        if wrong.any():
            wrong &= matches(as_text(cells), r".*\d.*")
        return holds, wrong

    def _holds_for_times(self, moments: list[Moment], instants: Array, local: Array) -> Array:
        holds = np.zeros(len(instants), bool)
        for microseconds, is_day, is_local in moments:
            times = local if is_local else instants
            if is_day and not self._condition.is_ordering:
                times = times - times % DAY
            holds |= self._condition.compare(times, microseconds)
        return holds

    def _as_text(self, cells: Column) -> Outcome:
        coded = as_text(cells).dictionary_encode()
        text, words = coded.dictionary, pa.array([value.text for value in self._words])
        holds = self._holds_for_text(text, words)
        if any(value.text.lower() in ("true", "false") for value in self._words):
            is_flag = is_among(lower := pc.utf8_lower(text), ["true", "false"])  # in any case
            holds = np.where(is_flag, self._holds_for_text(lower, pc.utf8_lower(words)), holds)
        if self._is_folded:
            exactly, holds = holds, self._holds_for_text(folded(text), folded(words))
            self._note_respelled(text.filter(holds != exactly), words)
        if self._kind in KIND_NAMES and not self._has_words:
            self._has_words = bool(holds.any() or self._are_words(text).any())
        return holds[coded.indices.to_numpy()], np.zeros(len(coded), bool)

    def _holds_for_text(self, text: pa.Array, words: pa.Array) -> Array:
        if not self._condition.is_ordering:
            return mask_of(pc.is_in(text, words))
        holds = mask_of(ARROW_COMPARISONS[self._condition.compare](text, words[0]))
        return holds & ~is_among(text, MISSING)

    def _note_respelled(self, cells: pa.Array, words: pa.Array) -> None:
        if len(cells):
            is_same_number = mask_of(pc.is_in(*map(without_zero_decimals, (cells, words))))
            is_code = are_codes(folded(cells)) & ~is_same_number
            is_code &= self._table.options.spelling is None
            for kind, cell in zip(is_code.tolist(), cells.to_pylist(), strict=True):
                self._respelled[kind] = min(self._respelled.get(kind, cell), cell)

    def _are_words(self, text: pa.Array) -> Array:
        if self._kind == "numbers":
            return np.isnan(self._numbers.parse(text)[0]) & ~is_no_time(text)
        return ~matches(text, r".*\d.*") & ~is_no_time(text)

    def settle(self, team: Team) -> None:
        """Refuse a word for a column without any, and ambiguous decimal marks. Collective."""
        own = self._has_words, self._numbers.marks, self._respelled
        everyone = team.allgather((*own, self._zone_matters, self._offsets))
        has_words, marks, respelled, zone_matters, own_offsets = zip(*everyone, strict=True)
        if any(zone_matters):
            offsets = set().union(*own_offsets)
            is_one_zone = self._column.is_typed or max(offsets) - min(offsets) <= HOUR  # in summer
            judge_zones(team, self._condition.quoted, self._condition.name, is_one_zone)
        words = [each for each in self._words if each.number is None or self._kind != "numbers"]
        if words and self._kind in KIND_NAMES and not any(has_words):
            raise self._condition.wrong_kind(KIND_NAMES[self._kind], words[0])
        if ambiguity := self._numbers.ambiguity(marks):
            raise self._condition.error(ambiguity)
        for is_code in (False, True):
            if cells := [found[is_code] for found in respelled if is_code in found]:
                tell_of_condition(team, self._condition.quoted, min(cells), is_code)


def _may_be_packed_date(value: Value) -> bool:
    """As 2024 and 20240301 are, which must not pass for numbers in a column of dates."""
    return bool(re.fullmatch(r"(19|20)\d\d(\d\d)*", value.text))


def _readings(value: str, date_format: str | None = None) -> dict[str, int]:
    """The time that a value means under each order that makes it a date."""
    text = pa.array([value])
    if (clear := of_calendar(text)).known[0]:
        return {"": int(clear.values[0])}
    formats = {order: format_like(order) for order in ORDERS}
    found: dict[str, int] = {}
    for order, each in ({"": date_format} if date_format else formats).items():
        # 15/06/24 has its year first only if it can't have it last.
        if (times := of_calendar(text, each)).known[0] and not (order == "ymd" and found):
            found[order] = int(times.values[0])
    return found
