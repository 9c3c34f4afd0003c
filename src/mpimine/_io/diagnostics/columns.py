"""Columns that are no data: row labels and ids."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mpimine._io.columns.schema import Schema
from mpimine._mpi.team import Team
from mpimine._utils.errors import listed

# What pandas calls an unnamed first column on reading it, and again after each further round trip.
UNNAMED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*")
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|guid|key|no|nr|num|number|serial|index|idx|row|#)\.?)|.*[a-z](ID|Id)"
)
FEWEST_ID_ROWS = 20  # below this, distinct values are no sign of anything
NEARLY_ALL = 0.9


class Distinct(NamedTuple):
    """A column in which nearly all values differ."""

    name: str
    values: int
    span: float | None  # from its least whole number to its greatest; None for words


def row_label_columns(header: Sequence[str]) -> set[int]:
    """The columns of a header that hold row labels, as pandas and R save them."""
    labels = {at for at, name in enumerate(header) if UNNAMED_INDEX.fullmatch(name)}
    if len(header) > 1 and not header[0]:
        labels.add(0)
    return labels if len(labels) < len(header) else set()


def without_row_labels(team: Team, schema: Schema, where: str) -> list[int]:
    """All other columns, with a note if there are row labels."""
    if schema.row_labels:
        names = listed([repr(schema.names[column]) for column in sorted(schema.row_labels)])
        team.note(
            f"left out the column {names} of {where}, which labels the rows; "
            "to use it, name it in --columns"
        )
    return [column for column in range(len(schema.names)) if column not in schema.row_labels]


def is_id(distinct: int, rows: int) -> bool:
    """Whether a column of labels with so many distinct ones only tells the rows apart."""
    return rows >= FEWEST_ID_ROWS and distinct >= NEARLY_ALL * rows


def ids_among(columns: Sequence[Distinct], discretize: str | None) -> list[str]:
    """The names of the ids among columns for which `is_id` holds.

    Whole numbers may as well be measurements. They are an id if their name says so; or if they
    count up and are not to be cut; or, with no --discretize, if no other column is like them.
    """
    if discretize is None and len(columns) == 1:
        return [columns[0].name]
    return [
        column.name
        for column in columns
        if column.span is None
        or ID_NAME.fullmatch(column.name)
        or (discretize in (None, "none") and column.values >= NEARLY_ALL * column.span)
    ]


def note_ids(team: Team, names: Sequence[str]) -> None:
    """Say that these columns were left out as ids."""
    team.note(
        f"left out {listed(list(map(repr, names)))} as an id, since nearly all of its values "
        "differ; to use it, name it in --columns"
    )
