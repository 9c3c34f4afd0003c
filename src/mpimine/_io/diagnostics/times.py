"""Dates as text and times as numbers: the order of day and month, and the unit."""

import re
from collections import Counter
from dataclasses import field
from typing import NamedTuple

from mpimine._io.columns.date_formats import ORDERS, format_like, is_all_digits
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import UserError, listed
from mpimine._utils.records import record

# The numbers that stand for the years from 1990 to 2100, in each unit.
FIRST_SECOND, LAST_SECOND = 631_152_000, 4_133_980_800
RECENT = {
    unit: (FIRST_SECOND * ticks, LAST_SECOND * ticks)
    for unit, ticks in {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}.items()
} | {"days": (32_874, 73_416)}
UNIT_NAMES = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
    "days": "a spreadsheet's days",
}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
SHORT_SPAN = 60  # seconds
UNIT_IN_NAME = re.compile(r"(?i).*[\W_](ms|us|ns)\W?")  # as in time_ms and t [ns]
PACKED_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by their digits


class TimeSpelling(NamedTuple):
    """How a column's times were written. A model keeps it, to read new data by."""

    date_format: str | None = None
    time_unit: str | None = None  # or as a file states it; None where numbers are no times
    is_recent: bool = True  # or else the numbers' size told nothing of their unit


@record
class CellCounts:
    """What some cells of a column hold."""

    kinds: Counter[str] = field(default_factory=Counter)  # "numbers", "dates", "clocks", "words"
    # Of the dates, those that are three numbers with no year in front:
    unordered: int = 0
    valid: Counter[str] = field(default_factory=Counter)  # by order, and by the model's "format"
    day_may_be_month: int = 0  # those whose first two numbers differ
    firsts: set[int] = field(default_factory=set)
    thirds: set[int] = field(default_factory=set)
    # Of the numbers, those above 0:
    positive: int = 0
    recent: Counter[str] = field(default_factory=Counter)  # by unit
    packed: int = 0  # those that spell a date, as 20240301 does
    large: int = 0  # of any sign, that are past the year 2100 as seconds
    examples: dict[str, str] = field(default_factory=dict)  # the first of each kind

    def add(self, later: "CellCounts") -> None:
        """Count the cells that follow too."""
        for name, own in vars(self).items():
            more = getattr(later, name)
            setattr(self, name, own + more if isinstance(own, int | Counter) else more | own)

    @property
    def kind(self) -> str | None:
        """What most filled cells hold; None if there are none."""
        return max(sorted(self.kinds), key=self.kinds.__getitem__) if +self.kinds else None

    def likely_orders(self, is_whole: bool) -> list[str]:
        """Those under which most of the dates are on the calendar."""
        most = max(self.valid[order] for order in ORDERS)
        orders = [order for order in ORDERS if self.valid[order] == most]
        # 15/06/24 could be in 2015. That is likely only if the first number varies the least.
        slack = len(self.thirds) - len(self.firsts)
        if len(orders) > 1 and "ymd" in orders and (slack < 0 or (is_whole and not slack)):
            orders.remove("ymd")
        return orders

    def is_mostly(self, unit: str) -> bool:
        """Whether this unit puts most of the numbers between 1990 and 2100."""
        return 2 * self.recent[unit] > self.positive

    def is_open(self) -> bool:
        """Whether more cells could change how these are read."""
        if self.kind == "numbers":
            is_all = self.positive in (self.recent["days"], self.packed)
            return is_all or bool(self.large and not any(map(self.is_mostly, RECENT)))
        return self.kind is None or bool(self.unordered and len(self.likely_orders(False)) > 1)


def settle_format(
    team: Team,
    tally: CellCounts,
    name: str,
    known: TimeSpelling | None,
    order_matters: bool = True,
) -> str | None:
    """The format of a column's dates, if they need one. `known` is how a model's were written."""
    if not tally.unordered:
        if example := tally.examples.get("dates, not ISO"):
            team.note(
                f"read column {name!r} as dates, such as {example!r}; --date-format overrules"
            )
        return known.date_format if known else None
    example, orders = tally.examples["unordered"], tally.likely_orders(is_whole=True)
    if known and known.date_format and tally.valid["format"] >= tally.valid[orders[0]]:
        team.note(
            f"read the dates in column {name!r} as the model's were, by {known.date_format}; "
            "--date-format overrules"
        )
        return known.date_format
    mark, is_year_short = tally.examples["mark"], max(tally.thirds) < 100
    formats = {order: format_like(order, mark, is_year_short) for order in orders}
    if len(orders) == 1:
        years = ", in the years 1969 to 2068" if is_year_short else ""
        team.note(
            f"read the dates in column {name!r}, such as {example!r}, {ORDER_NAMES[orders[0]]} "
            f"({formats[orders[0]]}){years}; --date-format overrules"
        )
    elif order_matters and (tally.day_may_be_month or "ymd" in orders):
        team.ambiguous(
            f"no date in column {name!r} shows the order of day and month in {example!r}",
            *(reading(ORDER_NAMES[order], date_format=formats[order]) for order in orders),
        )
    return formats[orders[0]]


def check_date_order(team: Team, value: str, formats: dict[str, str]) -> None:
    """A date of `--where` has several readings, by order, and its column settles none."""
    team.ambiguous(
        f"nothing shows the order of day and month in {value}",
        *(reading(ORDER_NAMES[order], date_format=each) for order, each in formats.items()),
    )


def settle_stated_unit(team: Team, name: str, unit: str) -> TimeSpelling:
    """The file states the unit of a column's numbers, such as `hours since 2024-06-11`."""
    if "\n" in unit:
        raise UserError(
            f"the files count the times in column {name!r} in different ways "
            f"({listed(unit.splitlines(), 2)}); store them all in one unit, from one origin"
        )
    team.note(f"read the numbers in column {name!r} as {unit}; --time-unit overrules")
    return TimeSpelling(time_unit=unit)


def judge_close_times(
    team: Team, name: str, is_unit_assumed: bool, spread: float, span: float
) -> None:
    """All of a column's times lie within --time-eps, which suggests that they are no seconds.

    Their `spread` and the option's `span` are in seconds. Whole numbers under a short span are
    steps of some kind, and the span is in their unit.
    """
    if not (is_unit_assumed and spread) or (spread.is_integer() and span < SHORT_SPAN):
        team.warn("--time has no effect: all times lie within --time-eps of each other")
        return
    team.ambiguous(
        f"as seconds, all times in column {name!r} lie within --time-eps of each other",
        reading("they are days", time_unit="days"),
        reading("they are seconds, or --time-eps is a plain number in their unit", time_unit="s"),
    )


def judge_zones(team: Team, condition: str, name: str, is_one_zone: bool) -> None:
    """A date of `--where` has no zone, and a cell passes by its own clock but not in UTC."""
    hint = "write the zone in the condition, as in 2024-06-01T00:00Z or 2024-06-01T00:00+02:00"
    if not is_one_zone:
        raise UserError(
            f"{condition}: the times in column {name!r} are in several zones, and the "
            f"date is in none; {hint}"
        )
    team.note(f"read the date of {condition} in the zone of {name!r}; or else {hint}")


def settle_numbers(
    team: Team, tally: CellCounts, name: str, known: TimeSpelling | None, are_dates: bool
) -> TimeSpelling:
    """How a column of numbers tells times. With `are_dates`, it is compared with a date."""
    example, told = tally.examples.get("positive", ""), f"the numbers in column {name!r}"
    is_packed = 0 < tally.positive == tally.packed and len(example) in PACKED_FORMATS
    recent = next((unit for unit in RECENT if unit != "days" and tally.is_mostly(unit)), None)
    if known and not known.time_unit and is_all_digits(known.date_format):
        team.note(f"read {told} as the model's dates, {known.date_format}; --time-unit overrules")
        return known
    if known and known.time_unit and not (known.is_recent and (recent or is_packed)):
        if known.time_unit != "s" or recent not in (None, "s"):
            team.note(
                f"read {told} as the model's were, as "
                f"{UNIT_NAMES.get(known.time_unit, known.time_unit)}; "
                "--time-unit overrules"
            )
        return known
    if is_packed:
        packed = PACKED_FORMATS[len(example)]
        if are_dates or tally.large:
            team.note(f"read {told} as dates ({packed}); --time-unit overrules")
        else:
            team.ambiguous(
                f"{told}, such as {example}, may be dates or seconds",
                reading("year, month and day", date_format=packed),
                reading("seconds", time_unit="s"),
            )
        return TimeSpelling(packed)
    if recent:
        if recent != "s":
            team.note(f"read {told} as {UNIT_NAMES[recent]} since 1970; --time-unit overrules")
        return TimeSpelling(time_unit=recent)
    if 0 < tally.positive == tally.recent["days"]:
        units, message = ["days", "s"], f"{told}, such as {example}, may be days or seconds"
    elif tally.large:
        units, message = ["s", "ms", "us", "ns"], f"no unit puts {told} between 1990 and 2100"
    elif (named := UNIT_IN_NAME.fullmatch(name)) and not are_dates:
        units, message = [named[1].lower(), "s"], f"{told} are small, but named as {named[1]}"
    else:
        return TimeSpelling(time_unit="s", is_recent=False)
    team.ambiguous(message, *(reading(UNIT_NAMES[unit], time_unit=unit) for unit in units))
    return TimeSpelling(time_unit=units[0] if units[0] == "days" else "us")
