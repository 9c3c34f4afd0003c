"""Match the groups of new points with those of a model, by what their values mean.

So `10.0` matches the number 10, and a time matches the same instant in another unit or zone. Both
sides are first spelled as text in one way, and then numbered together.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._data.points.groups import combined, text_numbers
from mpimine._data.points.passthrough import as_text_column, text_blocks
from mpimine._data.points.points import Points
from mpimine._io.columns.arrow import is_time
from mpimine._io.columns.spellings import NO_NUMBER
from mpimine._io.columns.strings import (
    as_text,
    folded,
    is_among,
    keys_of,
    text_of_keys,
    trimmed,
)
from mpimine._io.columns.times import of_calendar
from mpimine._io.diagnostics.spelling import Matcher
from mpimine._io.matching import instants, times_as_instants
from mpimine._io.parse.numbers import NumberReader, exact_integers
from mpimine._io.parse.time_column import TimeColumn
from mpimine._io.table import Table
from mpimine._memory.columns import LongColumn, counting, mapped, pieces, window
from mpimine._mpi.dictionary import reply_keys, send_keys
from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._native._keys import spread_keys
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, distinct
from mpimine._utils.errors import UserError, listed

MAY_BE_TIME = r"\d.*[-/:., ].*\d"  # spares most words the search for a date in them

Spell = Callable[[pa.Array], pa.Array]  # gives each value of some type one spelling


def matching_groups(
    team: Team,
    fitted: dict[str, LongColumn],
    points: Points,
    spelling: str | None,
    date_format: str | None,
) -> tuple[LongColumn, LongColumn]:
    """The group numbers of a model's points, and those of the new ones. Collective.

    `fitted` has the cells of this rank's share of the model's points, for each grouping column.
    """
    numbers, known = [], len(next(iter(fitted.values())))
    for (name, cells), column in zip(fitted.items(), points.roles.groups, strict=True):
        both = cells, points.cells(column)
        spell = _spelling_for(team, points.table, column, both, spelling, date_format)
        text = as_text_column(*(mapped(partial(_spelled, spell), some) for some in both))
        is_known = mapped(partial(np.greater, known), counting(text))
        merge = partial(_as_in_model, team, spelling, f"the groups in {name!r}")
        numbers.append(text_numbers(team, text, merge, is_known))
    groups = combined(team, numbers)
    of_model, new = window(groups, slice(known)), window(groups, slice(known, None))
    team.refuse_if_ambiguous()
    if team.max(len(of_model)) and team.max(len(new)) and not _overlap(team, of_model, new):
        raise UserError(
            f"no group in {listed(list(map(repr, fitted)))} of {points.table.where} is one that "
            "the model has a cluster in, so all points would be noise; check that both spell their "
            "groups alike (see --spelling and --date-format), or make a model without --group-by"
        )
    return of_model, new


def _spelling_for(
    team: Team,
    table: Table,
    column: int,
    both: tuple[LongColumn, LongColumn],
    spelling: str | None,
    date_format: str | None,
) -> Spell:
    """The function that spells both sides alike. If one side has a type, both are read as that."""
    fitted, new = map(_kind_of, both)
    if fitted == "time" and new != "time":
        times = TimeColumn(team, table, column)
        if times.kind in ("dates", "numbers"):
            times.settle(are_dates=True)
            return partial(times_as_instants, times.read, r"\d")
    if "number" in (fitted, new):
        return partial(_spell_numbers, NumberReader(table))
    if spelling == "exact" and "time" not in (fitted, new):
        return trimmed
    table.used_options.add("date_format")
    read = partial(of_calendar, date_format=date_format)
    return partial(times_as_instants, read, r"\d" if date_format else MAY_BE_TIME)


def _kind_of(cells: LongColumn) -> str:
    kind: Any = getattr(cells[:0], "type", None) or pa.from_numpy_dtype(cells[:0].dtype)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    return "time" if is_time(kind) else "text"


def _spelled(spell: Spell, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if _kind_of(cells) == "time":
        times = of_calendar(cells.combine_chunks())
        return pa.chunked_array([pc.if_else(times.missing, "", instants(times.values))])
    return pa.chunked_array([spell(trimmed(text)) for text in text_blocks(cells)], pa.string())


def _spell_numbers(reader: NumberReader, text: pa.Array) -> pa.Array:
    """`7` for `007` and `7.0`, and `1.5` for `1.50`."""
    values, is_word = reader.parse(text)
    integers, is_whole = exact_integers(text, values)
    numbers = pc.if_else(is_whole, as_text(integers), as_text(values))
    return pc.if_else(is_word & ~is_among(text, NO_NUMBER), text, numbers)


def _as_in_model(
    team: Team, spelling: str | None, what: str, values: Keys, in_model: Callable[[], Array]
) -> Keys:
    """Each value as the model spells it, if it has it. Values that may match go to one rank."""
    alike = keys_of(folded(text_of_keys(values)))
    route = Route(team, spread_keys(alike.data, alike.offsets, team.size))
    owned = text_of_keys(send_keys(route, values))
    known = owned.filter(route.send(in_model()) > 0).unique()
    matcher = Matcher(known, spelling, what)
    found = matcher.find(owned)
    matcher.report(team)
    matched = known.take(pa.array(found, mask=found < 0))
    return reply_keys(route, keys_of(pc.coalesce(matched, owned)))


def _overlap(team: Team, first: LongColumn, second: LongColumn) -> bool:
    """Whether any number is in both columns, on whichever ranks."""
    owned = []
    for numbers in (first, second):
        own = np.empty(0, np.int64)
        for (some,) in pieces(numbers):
            own = distinct(np.append(own, some))
        owned.append(Route(team, own % team.size).send(own))
    return bool(team.max(bool(np.isin(owned[0], owned[1]).any())))
