"""The result of `apply` as text."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from mpimine._mpi.team import Team
from mpimine._utils.formatting import aligned, counted
from mpimine.apply.result import Applied

SHOWN_ROWS = 10
SHOWN_COLUMNS = 10
SHOWN_CHARACTERS = 40


def with_first_rows(team: Team, applied: Applied) -> Applied:
    """The result, with the first of all ranks' rows on every rank. Collective."""
    own: list[list[Any]] = []
    for block in applied.blocks():
        own += cells_of(block[: SHOWN_ROWS - len(own)], SHOWN_COLUMNS)
        if len(own) == SHOWN_ROWS:
            break
    rows = [row for rows in team.allgather(own) for row in rows]
    return replace(applied, first_rows=rows[:SHOWN_ROWS])


def cells_of(block: pa.Table, most_columns: int) -> list[list[Any]]:
    """The rows of a small block, as Python's values."""
    columns = [column.to_pylist() for column in block.columns[:most_columns]]
    return list(map(list, zip(*columns, strict=True)))


def describe(applied: Applied) -> str:
    """The model's own words, and the first rows."""
    header = next(applied.blocks()).column_names[:SHOWN_COLUMNS]
    rows = [list(map(spell, row)) for row in applied.first_rows]
    if not rows:
        return "\n".join([*applied.heading, "There are no rows to write."])
    title = f"The first {len(rows)} of {len(applied):,} rows:"
    if len(rows) == len(applied):
        title = f"{counted(len(rows), 'row')}:"
    return "\n".join([*applied.heading, title, *aligned(header, rows, left=len(header))])


def spell(value: Any) -> str:
    """A cell as short text."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    text = ", ".join(map(spell, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "..."
