"""Columns of a table: row labels, ids, an odd decision, and numbers that can't be binned."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from mpimine._io.columns.schema import Schema
from mpimine._io.columns.spellings import counts_up
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import listed
from mpimine._utils.formatting import counted

# What pandas calls an unnamed first column on reading it, and again after each further round trip.
UNNAMED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*")
# No name, or what pandas and readr put in its place. An index of several levels has several.
NO_NAME = re.compile(r"|Unnamed: \d+|\.\.\.\d+")
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|guid|key|no|nr|num|number|serial|index|idx|row|#)\.?)|.*[a-z](ID|Id)"
)
FEWEST_ID_ROWS = 20  # below this, distinct values are no sign of anything
FEWEST_COUNTED_ROWS = 3  # 0 and 1 may be flags
NEARLY_ALL = 0.9
MOST_LABEL_NUMBERS = 20  # a column with no more values is never taken for a measurement
MOST_STRAY_WORDS = 3  # a column with more words than this, or with
FEWEST_NUMBERS = 8  # fewer whole numbers, holds labels: 2, 3, 4 and `5more`
MOST_NAMED_WORDS = 12  # in a suggested --missing-words


class Distinct(NamedTuple):
    """A column in which nearly all values differ."""

    name: str
    values: int
    span: float | None  # from its least whole number to its greatest; None for words


def row_label_columns(header: Sequence[str]) -> set[int]:
    """The columns of a header that hold row labels, as pandas and R save them."""
    labels = {at for at, name in enumerate(header) if UNNAMED_INDEX.fullmatch(name)}
    unnamed = len(list(takewhile(NO_NAME.fullmatch, header)))
    if unnamed < len(header):
        labels.update(range(unnamed))
    if list(header[:1]) == ["_c0"] and "_c1" not in header:  # Spark's name for an unnamed column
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


def is_counter(cells: Sequence[str]) -> bool:
    """Whether the cells count up by one, as 7, 8, 9 and T01, T02, T03 do."""
    numbers = [re.sub(r"^\D*0*(?=\d)|\.0$", "", cell) for cell in cells]
    return numbers[0].isdecimal() and counts_up(numbers, int(numbers[0]))


def is_named_counter(name: str, cells: Sequence[str]) -> bool:
    """Whether a column is named like an id and counts up, which makes it one in a short table."""
    return len(cells) >= FEWEST_COUNTED_ROWS and bool(ID_NAME.fullmatch(name)) and is_counter(cells)


def ids_among(columns: Sequence[Distinct], discretize: str | None) -> list[str]:
    """The names of the ids among columns for which `is_id` holds.

    Whole numbers may as well be measurements. They are an id if their name says so; or if they
    count up and no method of cutting is named; or, where numbers are not cut by default and
    `discretize` is None, if no other column is like them.
    """
    if discretize is None and len(columns) == 1:
        return [columns[0].name]
    return [
        column.name
        for column in columns
        if column.span is None
        or ID_NAME.fullmatch(column.name)
        or (discretize in (None, "none", "auto") and column.values >= NEARLY_ALL * column.span)
    ]


def note_ids(team: Team, names: Sequence[str]) -> None:
    """Say that these columns were left out as ids."""
    team.note(
        f"left out {listed(list(map(repr, names)))} as an id, since nearly all of its values "
        "differ; to use it, name it in --columns"
    )


def judge_folder_decision(team: Team, folder_column: str, stored_column: str) -> None:
    """The last column comes from `name=value` folders, which may partition the data by anything."""
    team.ambiguous(
        f"the last column, {folder_column!r}, comes from the folders' names",
        reading("it is the decision", decision=folder_column),
        reading("the files' last column is the decision", decision=stored_column),
    )


def judge_last_column(team: Team, names: Sequence[str], is_constant: bool) -> None:
    """The last column is the decision by default, but it has one value, or one for each row."""
    *_, before, last = names
    values = "only one value" if is_constant else "a value of its own in nearly every row"
    team.ambiguous(
        f"the last column, {last!r}, has {values}, unlike a decision",
        reading("the column before it is the decision, or name another", decision=before),
        reading("it is the decision", decision=last),
    )


def judge_missing_decision(team: Team, name: str, row: int) -> None:
    """An empty decision may mean "none", as in a column of faults, or that it isn't known."""
    team.ambiguous(
        f"data row {row} (from 0) is the first with nothing in the decision {name!r}",
        reading("that is one more decision", missing="value"),
        reading("drop each row that has a missing value", missing="drop"),
    )


def judge_decision_words(team: Team, name: str, words: list[str]) -> None:
    """The decision has words such as N/A, which programs write for a missing value."""
    if words:
        team.ambiguous(
            f"the decision {name!r} holds {listed(list(map(repr, words)))}, which may mean missing",
            reading("that is a decision like any other", missing_words=""),
            reading("drop each row that has a missing value", missing_words=words, missing="drop"),
        )


def note_no_numbers(team: Team, examples: dict[str, str]) -> None:
    """`examples` has a cell such as NA for each column of numbers that holds one."""
    if examples:
        cells = listed(sorted(set(examples.values())))
        team.note(f"read {cells} as missing among the numbers of {listed([*map(repr, examples)])}")


def note_na_word(team: Team) -> None:
    """Under --missing drop: R writes a missing value as NA, but so is North America written."""
    team.note(
        "NA stands among other words, so it is read as a word and its rows stay",
        reading("to drop them", missing_words="NA"),
    )


def note_measurements(team: Team, bins: dict[str, int], uninformative: Sequence[str]) -> None:
    """Under --discretize auto: these attributes were cut into so many bins."""
    team.note(
        f"cut {counted(len(bins), 'measurement')} into bins: "
        f"{listed([f'{name!r} into {count}' for name, count in bins.items()], 6)}. "
        "Name others with --measurements",
        reading("to compare all numbers for equality", discretize="none"),
    )
    if uninformative:
        team.note(
            f"no link to the decision shows in {listed(list(map(repr, uninformative)), 6)}, so "
            "such a measurement is cut at its median, and enters a reduct only if it must"
        )


def note_single_bins(team: Team, names: Sequence[str]) -> None:
    """Under --discretize mdl: these attributes got no cut."""
    if names:
        team.note(
            f"mdl makes no cuts in {listed(list(map(repr, names)))}: alone, such an attribute "
            "tells too little about the decision, so it becomes one bin",
            reading("to cut it all the same", discretize="quantile"),
        )


def judge_uncut(
    team: Team, name: str, words: Sequence[str], numbers: int, has_fractions: bool
) -> None:
    """Under --discretize: an attribute has these words, beside so many distinct numbers."""
    shown = listed(list(map(repr, words[:MOST_STRAY_WORDS])))
    if len(words) > MOST_STRAY_WORDS or (numbers < FEWEST_NUMBERS and not has_fractions):
        team.note(f"{name!r} holds words such as {shown}, so it is left uncut")
        return
    team.ambiguous(
        f"{name!r} can't be cut, as it holds {shown} among its numbers",
        reading("such a cell is missing", missing_words=list(words)),
        reading("leave the column out", ignore=name),
        reading("cut no column", discretize="none"),
    )


def judge_odd_measurement(team: Team, name: str, words: Sequence[str], has_units: bool) -> None:
    """An attribute is a measurement but for its units, or for many words among its numbers.

    `words` are its first cells that are no numbers: all of them, up to `MOST_NAMED_WORDS`.
    """
    readings = [reading("leave the column out", ignore=name)]
    readings.append(reading("it holds labels, or is an id; cut no column", discretize="none"))
    if has_units:
        cause = f"its numbers have units, as {words[0]!r} has"
    else:
        cause = f"it holds words such as {listed([*map(repr, words[:3])])} among its numbers"
        if len(words) <= MOST_NAMED_WORDS:
            readings.insert(0, reading("such a cell is missing", missing_words=list(words)))
    team.ambiguous(
        f"{name!r} can't be cut, as {cause}; a measurement's cells must be plain numbers", *readings
    )


def judge_decimal_mark(team: Team, name: str, ambiguity: str) -> None:
    """Under --discretize: an attribute's numbers have commas that can be read in two ways."""
    team.ambiguous(
        f"in {name!r}, {ambiguity.partition(';')[0]}",
        reading("a point marks decimals", decimal="."),
        reading("a comma marks decimals", decimal=","),
    )
