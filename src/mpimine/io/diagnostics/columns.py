"""Columns that are no data: row labels and ids."""

import re
from collections.abc import Sequence

from mpimine.errors import listed
from mpimine.io.columns.schema import Schema
from mpimine.parallel.team import Team

# What pandas calls an unnamed first column on reading it, and again after each further round trip.
UNNAMED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*")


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
