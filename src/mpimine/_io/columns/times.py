"""Times as microseconds, from timestamps, from dates as text, or from numbers in some unit."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.columns.arrow import is_time
from mpimine._io.columns.date_formats import ZONES, clock_patterns, date_patterns, order_of
from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import MISSING, MISSING_ELSEWHERE
from mpimine._io.columns.strings import as_text, is_among, is_filled, mask_of, trimmed
from mpimine._utils.arrays import Array

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
MICROSECONDS_IN = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001, "days": DAY}
SHEET_DAYS_TO_1970 = 25569  # spreadsheets count from 30 December 1899
# The units in netCDF's `hours since 2024-06-11`, by their first letters.
STATED_UNITS = {"d": DAY, "h": HOUR, "min": 60 * SECOND, "s": SECOND, "ms": 1000, "milli": 1000}
STATED_UNITS |= {"us": 1, "micro": 1}
NO_TIME = (*MISSING, *MISSING_ELSEWHERE, "nat")  # in lower case


class Times(NamedTuple):
    """A column of times. `values` is 0 where a cell is missing or wrong."""

    values: Array  # int64 microseconds since 1970, in UTC; a time with no zone counts as UTC
    missing: Array
    wrong: Array  # the cell holds something, but no time

    @property
    def known(self) -> Array:
        """Which cells hold a time."""
        return ~self.missing & ~self.wrong


def of_calendar(cells: Column, date_format: str | None = None) -> Times:
    """Timestamps, dates, or dates as text. A day and a month as numbers need the format."""
    if not isinstance(cells, np.ndarray) and is_time(cells.type):
        zone = getattr(cells.type, "tz", None)
        return of_typed(cells.cast(pa.timestamp("us", zone), safe=False))
    text = as_text(cells)
    if order_of(date_format) != "ydm" and (times := of_iso(text)):
        return times
    return _of_text(text, date_patterns(date_format))


def of_local_calendar(cells: Column, date_format: str | None = None) -> Times:
    """As `of_calendar`, but each time as the clocks of its own zone show it."""
    if not isinstance(cells, np.ndarray) and pa.types.is_timestamp(cells.type):
        return of_calendar(pc.local_timestamp(cells))
    return _of_text(trimmed(cells), date_patterns(date_format), is_local=True)


def of_iso(text: pa.Array) -> Times | None:
    """Arrow's cast, which is quick, but takes only ISO 8601, all with a zone or all without."""
    if not (filled := is_filled(text)).all():
        text = pc.if_else(filled, text, None)
    for zone in (None, "UTC"):
        try:
            text[:8].cast(pa.timestamp("us", zone))  # a failure costs as much as a success
            return of_typed(text.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            pass
    return None


def of_clock(cells: Column, date_format: str | None = None) -> Times:
    """Times of day, such as 8:30 PM, counted from midnight."""
    return _of_text(as_text(cells), clock_patterns(date_format))


def of_typed(times: pa.Array) -> Times:
    """Timestamps or durations, in microseconds."""
    values = times.cast(pa.int64()).fill_null(0).to_numpy(zero_copy_only=False, writable=True)
    return Times(values, mask_of(times.is_null()), np.zeros(len(times), bool))


@cache
def stated_scale(unit: str) -> tuple[int, int] | None:
    """The step and the origin of a unit such as `hours since 2024-06-11`, in microseconds."""
    step, _, origin = unit.lower().partition(" since ")
    size = next((size for start, size in STATED_UNITS.items() if step.startswith(start)), None)
    times = of_calendar(pa.array([origin]))
    return (size, int(times.values[0])) if size and times.known[0] else None


def of_numbers(numbers: Array, unit: str) -> Times:
    """Counts of a unit since 1970, a spreadsheet's days, or counts on a `stated_scale`.

    Integers keep all their digits.
    """
    scale = None if unit in MICROSECONDS_IN else stated_scale(unit)
    missing, (size, origin) = np.isnan(numbers), scale or (MICROSECONDS_IN[unit], 0)
    fits = np.abs(numbers.astype(float)) < min(2.0**62 / size, 2.0**63)
    numbers = np.where(fits, numbers, 0)
    whole = (np.floor(numbers) if numbers.dtype.kind == "f" else numbers).astype(np.int64)
    fraction = numbers - whole if numbers.dtype.kind == "f" else 0
    if unit == "ns":
        values = whole // 1000
    elif unit == "days":  # to the millisecond, as spreadsheets show them; finer digits are noise
        milliseconds = np.rint(np.multiply(fraction, DAY // 1000, dtype=float)).astype(np.int64)
        values = (whole - SHEET_DAYS_TO_1970) * DAY + 1000 * milliseconds
    else:
        values = whole * size + np.rint(np.multiply(fraction, size, dtype=float)).astype(np.int64)
    return Times((values + origin) * fits, missing, ~fits & ~missing)


def is_no_time(text: pa.Array) -> Array:
    """Which cells are missing, in a column of times."""
    return is_among(pc.utf8_lower(text), NO_TIME)


def _of_text(cells: pa.Array, patterns: Sequence[str], is_local: bool = False) -> Times:
    """Each distinct cell is read by the first pattern that it matches. `is_local` ignores zones."""
    coded = cells.dictionary_encode()
    text, missing = coded.dictionary, is_no_time(coded.dictionary)
    values, valid = np.zeros(len(text), np.int64), np.zeros(len(text), bool)
    rest = np.flatnonzero(~missing)
    for pattern in patterns:
        if not len(rest):
            break
        is_match = mask_of(pc.match_substring_regex(text.take(rest), pattern))
        if len(rows := rest[is_match]):
            found = pc.extract_regex(text.take(rows), pattern)
            fields = {field.name: found.field(field.name) for field in found.type}
            if is_local:
                fields.pop("z", None)
            (days, is_day), (clock, is_clock) = _days(fields), _clock(fields)
            values[rows], valid[rows] = days + clock, is_day & is_clock
        rest = rest[~is_match]
    places = coded.indices.to_numpy()
    return Times((values * valid)[places], missing[places], (~valid & ~missing)[places])


def _days(fields: dict[str, pa.Array]) -> tuple[Array | int, Array | bool]:
    """The midnights of the dates in these fields, and which of them are on the calendar."""
    date = {letter: fields[letter] for letter in "Yymbdj" if letter in fields}
    if not date:
        return 0, True
    if "b" in date:
        date["b"] = pc.utf8_slice_codeunits(date["b"], 0, 3)
    text = pc.binary_join_element_wise(*date.values(), " ")
    days = pc.strptime(text, " ".join(f"%{letter}" for letter in date), "us", error_is_null=True)
    times = of_typed(days)
    valid = times.known
    if "d" in date:  # some versions of Arrow take 31 February for a day in March
        valid &= pc.day(days).fill_null(0).to_numpy() == _integers(date["d"])
    return times.values, valid


def _clock(fields: dict[str, pa.Array]) -> tuple[Array, Array]:
    """The time since midnight in UTC, and whether a clock can show it."""
    none = pa.repeat("", len(next(iter(fields.values()))))
    hour, minute, second = (_integers(fields.get(letter, none)) for letter in "HMS")
    digits = pc.utf8_slice_codeunits(pc.utf8_rpad(fields.get("f", none), 6, "0"), 0, 6)
    half = pc.ascii_lower(pc.utf8_slice_codeunits(fields.get("p", none), 0, 1))
    is_am, is_pm = is_among(half, ["a"]), is_among(half, ["p"])
    valid = (minute < 60) & (second <= 60) & ~(is_am & (hour > 12))  # 60 is a leap second
    hour = hour - 12 * (is_am & (hour == 12)) + 12 * (is_pm & (hour < 12))
    clock = hour * HOUR + (60 * minute + second) * SECOND + _integers(digits)
    valid &= (hour < 24) | (clock == DAY)
    clock += _integers(fields.get("days", none)) * DAY + _integers(fields.get("hours", none)) * HOUR
    zones = fields.get("z", none).dictionary_encode()
    ahead = np.array(list(map(_ahead_of_utc, zones.dictionary.to_pylist())), np.int64)
    return clock - ahead[zones.indices.to_numpy()], valid


def _ahead_of_utc(zone: str) -> int:
    if not (offset := re.search(r"([+-])(\d\d??):?(\d\d)?$", zone)):
        return ZONES.get(zone.upper(), 0) * HOUR
    sign, hours, minutes = offset.groups("0")
    return int(f"{sign}1") * (int(hours) * HOUR + int(minutes) * 60 * SECOND)


def _integers(digits: pa.Array) -> Array:
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()
