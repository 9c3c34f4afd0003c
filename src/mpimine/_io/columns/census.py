"""Count what a column holds: numbers, dates, times of day or words. `diagnostics.times` judges."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.cells.notation import NumberReader
from mpimine._io.cells.strings import as_text, mask_of, matches
from mpimine._io.columns.date_formats import ORDERS, UNORDERED, format_like
from mpimine._io.columns.schema import Column
from mpimine._io.columns.times import is_no_time, of_calendar, of_clock
from mpimine._io.diagnostics.times import LAST_SECOND, RECENT, Census
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

if TYPE_CHECKING:
    from mpimine._io.table import Table

PACKED_DATE = r"(?:19|20)\d{6}(?:\d{4}|\d{6})?"
ISO_START = r"\d{4}-\d\d-\d\d.*"


def census_of_head(table: "Table", column: int, date_format: str | None) -> Census:
    """Of the first rows. Dates are tried in `date_format` too. Collective."""
    return _census(table.head([column])[0], table, date_format)


def census_of_all(team: Team, table: "Table", column: int, date_format: str | None) -> Census:
    """As `census_of_head`, of all rows, which it reads for that."""
    own, total = Census(), Census()
    for cells in table.scan(column):
        own.add(_census(cells, table, date_format))
    for each in team.allgather(own):
        total.add(each)
    return total


def _census(cells: Column, table: "Table", date_format: str | None) -> Census:
    census = Census()
    distinct = pc.value_counts(as_text(cells))
    distinct = distinct.filter(~is_no_time(distinct.field("values")))
    text, counts = distinct.field("values"), distinct.field("counts").to_numpy()
    numbers = NumberReader(table).parse(text)[0]
    if (is_number := ~np.isnan(numbers)).any():
        _count_numbers(census, text.filter(is_number), counts[is_number], numbers[is_number])
    if not is_number.all():
        _count_others(census, text.filter(~is_number), counts[~is_number], date_format)
    return census


def _count_numbers(census: Census, text: pa.Array, counts: Array, numbers: Array) -> None:
    census.kinds["numbers"] = int(counts.sum())
    census.positive = int(counts[numbers > 0].sum())
    census.large = int(counts[np.isfinite(numbers) & (np.abs(numbers) >= LAST_SECOND)].sum())
    for unit, (first, last) in RECENT.items():
        census.recent[unit] = int(counts[(numbers >= first) & (numbers < last)].sum())
    if (may_be_date := matches(text, PACKED_DATE)).any():
        census.packed = int(counts[may_be_date][of_calendar(text.filter(may_be_date)).known].sum())
    _keep_example(census, "positive", text, numbers > 0)


def _count_others(census: Census, text: pa.Array, counts: Array, date_format: str | None) -> None:
    is_date = np.zeros(len(text), bool)
    if (is_unordered := mask_of(pc.match_substring_regex(text, UNORDERED))).any():
        some = text.filter(is_unordered), counts[is_unordered]
        is_date[is_unordered] = _count_orders(census, *some, date_format)
    if not is_date.all() and matches(text, r"(?s).*\d.*").any():
        is_date[~is_date] = of_calendar(text.filter(~is_date), date_format).known
        is_clock = ~is_date if is_date.all() else ~is_date & of_clock(text, date_format).known
        _keep_example(census, "dates, not ISO", text, is_date & ~matches(text, ISO_START))
    else:
        is_clock = np.zeros(len(text), bool)
    kinds = {"dates": is_date, "clocks": is_clock, "words": ~is_date & ~is_clock}
    census.kinds += Counter({kind: int(counts[flags].sum()) for kind, flags in kinds.items()})


def _count_orders(census: Census, text: pa.Array, counts: Array, date_format: str | None) -> Array:
    """Returns which of the cells are dates in some order."""
    formats = {order: format_like(order) for order in ORDERS}
    formats |= {"format": date_format} if date_format else {}
    valid = {order: of_calendar(text, each).known for order, each in formats.items()}
    if (is_date := np.logical_or.reduce(list(valid.values()))).any():
        census.valid = Counter({order: int(counts[flags].sum()) for order, flags in valid.items()})
        fields = pc.extract_regex(text.filter(is_date), UNORDERED)
        first, second, third = (
            fields.field(name).cast(pa.int64()).to_numpy() for name in ("first", "second", "third")
        )
        census.unordered = int(counts[is_date].sum())
        census.day_may_be_month = int(counts[is_date][first != second].sum())
        census.firsts, census.thirds = set(first.tolist()), set(third.tolist())
        census.examples["mark"] = fields.field("mark")[0].as_py()
        _keep_example(census, "unordered", text, is_date)
    return is_date


def _keep_example(census: Census, kind: str, text: pa.Array, flags: Array) -> None:
    if flags.any():
        census.examples[kind] = text[int(flags.argmax())].as_py()
