"""Each cluster's extremes, means and standard deviation of a column of numbers or times."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mpimine._clustering.passes import ClusterPasses
from mpimine._data.points.aggregates import ClusterAggregator, as_matrix
from mpimine._data.points.passthrough import text_blocks
from mpimine._data.points.points import Points
from mpimine._io.columns.schema import Column
from mpimine._io.table import Table
from mpimine._memory.columns import ColumnBuilder, LongColumn, count_where, mapped
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.arrays import Array

OF_NUMBERS = ("std", "weighted mean")  # the statistics that times don't have
HEAD_ROWS = 16  # parsed first: if they are words, the rest needn't be parsed
YEAR_LAST = r"\s*\d\d?[-/.] ?\d\d?[-/.] ?\d{4}(?:[T_, ].*)?"
DATE_FORMATS = ("%d/%m/%Y", "%m/%d/%Y")  # each also reads other marks, and times
ZONED = r".*[T ][0-9:.,]+(?: ?[AaPp][Mm])? ?(?:Z|UTC|GMT|[A-Z]{2,3}T|(?:UTC|GMT)?[+-][0-9:]+)"


class NumericCells(NamedTuple):
    """A column as numbers. A time is a count of its type's ticks."""

    values: LongColumn  # int64, uint64 or float; anything where it is not known
    is_known: LongColumn
    time_type: Any = None  # pyarrow's


def statistics_of(clusters: ClusterPasses, points: Points, column: int) -> dict[str, LongColumn]:
    """The columns `min`, `mean` and `max`, with a row for each owned cluster. Collective.

    Kept numbers also have `std`, and `weighted mean` if the points have weights. A cluster with no
    known cell has nulls. A column of words has no statistics.
    """
    team, table, cells = clusters.team, points.table, points.cells(column)
    date_format = team.time_spellings.get(table.names[column].casefold(), [None])[0]
    date_format = date_format or table.options.date_format
    numeric = _as_numeric(team, cells, table, table.names[column], date_format)
    known = 0 if numeric is None else count_where(np.asarray, numeric.is_known)
    if numeric is None or not team.max(known):
        return {}
    is_known = numeric.is_known if team.max(known < len(cells)) else None
    is_number = numeric.time_type is None and column in points.roles.kept
    step = partial(_statistics, numeric.time_type, is_number)
    return clusters.each(step, numeric.values, is_known, points.weights if is_number else None)


def _statistics(
    time_type: Any,
    is_number: bool,
    aggregator: ClusterAggregator,
    values: LongColumn,
    is_known: LongColumn | None,
    weights: LongColumn | None,
) -> dict[str, Column]:
    if is_known is not None:
        labels = mapped(lambda known, some: np.where(known, some, -1), is_known, aggregator.labels)
        aggregator = ClusterAggregator(aggregator.team, labels, aggregator.count, aggregator.starts)
    least, greatest = (bound[:, 0] for bound in aggregator.extremes(as_matrix(values)))
    floats = as_matrix(mapped(lambda some: some.astype(float, copy=False), values))
    means = {"mean": aggregator.mean(floats)[:, 0]}
    if weights is not None:
        means["weighted mean"] = aggregator.mean(floats, weights)[:, 0]
    with np.errstate(invalid="ignore", over="ignore"):
        if time_type is not None:
            means["mean"] = np.rint(means["mean"]).astype(np.int64).clip(least, greatest)
        elif least.dtype.kind == "f":
            is_infinite = np.isinf(least) | np.isinf(greatest)
            means = {name: np.where(is_infinite, least + greatest, m) for name, m in means.items()}
        statistics = {"min": least, "mean": means.pop("mean"), "max": greatest}
        if is_number:
            statistics["std"] = _deviation(aggregator, values, *statistics.values())
    statistics |= means
    if is_known is None and time_type is None:
        return statistics
    is_empty = aggregator.sizes == 0
    return {name: _typed(found, is_empty, time_type) for name, found in statistics.items()}


def _deviation(
    aggregator: ClusterAggregator, values: LongColumn, least: Array, mean: Array, greatest: Array
) -> Array:
    """Each cluster's standard deviation, over its number of points."""
    if least.dtype.kind != "f":  # count from the least, since a float has no room for a long id

        def above(some: Array, lowest: Array) -> Array:
            return (some - lowest).view(np.uint64).astype(float)

        values = mapped(above, values, aggregator.for_points(least, 0))
        least, mean, greatest = (each[:, 0] for each in aggregator.spread(as_matrix(values)))
    subtract = partial(np.subtract, dtype=float)
    deviations = mapped(subtract, values, aggregator.for_points(mean, 0))
    return aggregator.root_mean_square(deviations, np.maximum(greatest - mean, mean - least))


def _typed(values: Array, is_missing: Array, time_type: Any) -> Column:
    import pyarrow as pa

    cells = pa.chunked_array([pa.array(values, mask=is_missing)])
    return cells if time_type is None else cells.cast(_ticks_of(time_type)).cast(time_type)


def _ticks_of(time_type: Any) -> str:
    return f"int{time_type.bit_width}"


def _as_numeric(
    team: Team, cells: LongColumn, table: Table, name: str, date_format: str | None
) -> NumericCells | None:
    if isinstance(cells[:0], np.ndarray):
        return None if cells[:0].dtype.kind == "b" else _of_numbers(mapped(_widest, cells))
    import pyarrow as pa

    kind = cells[:0].type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return _of_text(team, cells, table, name, date_format)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _of_numbers(mapped(lambda some: some.cast(pa.float64()).to_numpy(), cells))
    time_type = None
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        time_type = pa.date32() if pa.types.is_date(kind) else kind
        cells = mapped(lambda some: some.cast(time_type).cast(_ticks_of(time_type)), cells)
    elif not pa.types.is_integer(kind):
        return None
    values = mapped(lambda some: _widest(some.fill_null(0).to_numpy()), cells)
    return NumericCells(values, mapped(lambda some: some.is_valid().to_numpy(), cells), time_type)


def _of_numbers(numbers: LongColumn) -> NumericCells:
    return NumericCells(numbers, mapped(lambda some: ~np.isnan(some), numbers))


def _widest(numbers: Array) -> Array:
    is_narrow_integer = numbers.dtype.kind in "iu" and numbers.itemsize < 8
    return numbers.astype(np.int64) if is_narrow_integer else numbers


def _of_text(
    team: Team, cells: LongColumn, table: Table, name: str, date_format: str | None
) -> NumericCells | None:
    """Numbers if every cell on every rank is one or is missing; else times; else nothing."""
    head = cells[:HEAD_ROWS]  # in which a word saves reading the rest
    if _numbers_in(team, table, head, is_head=True) and (found := _numbers_in(team, table, cells)):
        return found
    if date_format is None and _starts_with_day_or_month(team, head):
        return _in_only_order(team, cells, name)
    return _times_in(team, date_format, head) and _times_in(team, date_format, cells)


def _starts_with_day_or_month(team: Team, head: LongColumn) -> bool:
    from mpimine._io.columns.strings import matches

    return bool(team.max(any(matches(text, YEAR_LAST).any() for text in text_blocks(head))))


def _in_only_order(team: Team, cells: LongColumn, name: str) -> NumericCells | None:
    """Dates such as 31/01/2024, if just one order of day and month puts all on the calendar."""
    day_first, month_first = (_times_in(team, each, cells) for each in DATE_FORMATS)
    if day_first and month_first:
        team.note(
            f"the catalogue takes {name!r} as text, since its dates may have the day or the month "
            "first",
            reading("for the day first", date_format=DATE_FORMATS[0]),
            reading("for the month first", date_format=DATE_FORMATS[1]),
        )
        return None
    return day_first or month_first


def _numbers_in(
    team: Team, table: Table, cells: LongColumn, is_head: bool = False
) -> NumericCells | None:
    from mpimine._io.columns.spellings import NO_NUMBER
    from mpimine._io.columns.strings import is_among, trimmed
    from mpimine._io.parse.numbers import NumberReader, exact_integers

    reader = NumberReader(table)
    floats, integers = (
        ColumnBuilder.like(cells, np.empty(0)),
        ColumnBuilder.like(cells, np.empty(0, np.int64)),
    )
    has_word = has_fraction = False
    for text in map(trimmed, text_blocks(cells)):
        values, wrong = reader.read(text)
        floats.append(values)
        has_word |= bool(wrong.any() and (wrong & ~is_among(text, NO_NUMBER)).any())
        if not has_fraction:
            exact, is_whole = exact_integers(text, values)
            integers.append(exact)
            has_fraction = bool((~is_whole & ~np.isnan(values)).any())
    # A cell after the head may yet tell what a comma means.
    if team.max(has_word) or (not is_head and reader.ambiguity(team.allgather(reader.marks))):
        return None
    numeric = _of_numbers(floats.finish())
    return numeric if team.max(has_fraction) else numeric._replace(values=integers.finish())


def _times_in(team: Team, date_format: str | None, cells: LongColumn) -> NumericCells | None:
    import pyarrow as pa

    from mpimine._io.columns.strings import matches, trimmed
    from mpimine._io.columns.times import of_calendar

    ticks, is_known = (ColumnBuilder.like(cells, np.empty(0, kind)) for kind in (np.int64, bool))
    has_other = has_zone = False
    for text in map(trimmed, text_blocks(cells)):
        times = of_calendar(text, date_format)
        ticks.append(times.values)
        is_known.append(~times.missing)
        has_other |= bool(times.wrong.any())
        has_zone = has_zone or bool(matches(text, ZONED).any())
    if team.max(has_other):
        return None
    time_type = pa.timestamp("us", "UTC" if team.max(has_zone) else None)
    return NumericCells(ticks.finish(), is_known.finish(), time_type)
