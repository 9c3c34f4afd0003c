"""Numbers from text, with a decimal point or a decimal comma.

`NumberReader` parses cells, and records which marks it met, so that a column in which they are
ambiguous can be refused. `TypeInference` finds out whether columns hold only numbers.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.columns.spellings import (
    GROUP_MARKS,
    GROUPED,
    INTEGER,
    MAY_GROUP,
    MISSING,
    NO_NUMBER,
    NOT_FINITE,
    NUMBER,
    OTHER_MARK,
)
from mpimine._io.columns.strings import contains, is_among, matches
from mpimine._io.table import Table
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

PROBED_CELLS = 64
# As 1,200.5 and 1,200,300; as 1.200,5; and as 1 200. Each with the marks that only group digits.
PLAINLY_GROUPED = {
    r"[^.,]+(,[0-9]{3})+(\.[0-9]*|,[0-9]{3})": ",",
    r"[^.,]+(\.[0-9]{3})+,[0-9]*": ".",
    r"[^.,]+([.,][0-9]*)?": GROUP_MARKS,
}
Examples = dict[str, dict[int, str]]  # the first cell of each kind, by column


@record
class DecimalMarks:
    """An example of each way in which the numbers so far were written."""

    point: str | None = None
    comma: str | None = None
    decimal_comma: str | None = None  # one that can't be grouping thousands


class NumberReader:
    """Reads a table's numbers, and notes in `marks` how they were written."""

    def __init__(self, table: Table) -> None:
        self._decimal = table.decimal
        self._thousands = OTHER_MARK[table.decimal] if table.decimal else table.thousands
        self._comma_is_usual = table.delimiter == ";"
        self.marks = DecimalMarks()

    def read(self, text: pa.Array) -> tuple[Array, Array]:
        """The values, NaN where there is none, and which cells hold something that is no number."""
        values, wrong = self.parse(text)
        for kind, cells in self.marked(text, wrong).items():
            if getattr(self.marks, kind) is None and cells.any():
                setattr(self.marks, kind, text[int(cells.argmax())].as_py())
        return values, wrong

    def parse(self, text: pa.Array) -> tuple[Array, Array]:
        """As `read`, but `marks` stays as it is."""
        text = self._ungrouped(text)
        if (values := _as_floats(text)) is not None:
            return values, np.zeros(len(text), bool)
        gaps = is_among(text, MISSING)
        words = is_among(text, NO_NUMBER)
        if (values := _as_floats(pc.if_else(gaps | words, None, text))) is not None:
            return values, words
        text = self._without_plain_groups(pc.replace_substring(text, "\N{MINUS SIGN}", "-"))
        valid = matches(text, f"{NUMBER}|{NOT_FINITE}")
        if self._decimal:  # the other mark, where it doesn't group thousands
            valid &= ~contains(text, ",")
        plain = pc.utf8_ltrim(pc.replace_substring(text.filter(valid), ",", "."), "+")
        values = np.full(len(text), np.nan)
        values[valid] = plain.cast(pa.float64()).to_numpy()
        return values, ~valid & ~gaps

    def _ungrouped(self, text: pa.Array) -> pa.Array:
        """Under --decimal: that mark as a point, no thousands, and any other mark as a comma."""
        if not self._decimal:
            return self.without_thousands(text)
        other = ("," if self._decimal == "." else ".") + GROUP_MARKS
        thousands = rf"[+-]?[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+"
        grouped = matches(text, rf"{thousands}(?:[{self._decimal}][0-9]*)?")
        text = pc.if_else(grouped, pc.replace_substring_regex(text, f"[{other}]", ""), text)
        if self._decimal == ",":
            text = pc.if_else(contains(text, "."), ",", pc.replace_substring(text, ",", "."))
        return text

    def without_thousands(self, text: pa.Array) -> pa.Array:
        """Whole numbers without the mark that is known to group their thousands."""
        if not self._thousands or not contains(text, self._thousands).any():
            return text
        is_grouped = matches(
            text, rf"{MAY_GROUP[self._thousands]}(?:[{self._thousands}][0-9]{{3}})*"
        )
        return pc.if_else(is_grouped, pc.replace_substring(text, self._thousands, ""), text)

    def _without_plain_groups(self, text: pa.Array) -> pa.Array:
        """Without --decimal: no marks between thousands, in the cells where those are plain."""
        if self._decimal or not (is_grouped := matches(text, GROUPED)).any():
            return text
        cells = text.filter(is_grouped)
        for pattern, marks in PLAINLY_GROUPED.items():
            ungrouped = pc.replace_substring_regex(cells, f"[{marks}]", "")
            cells = pc.if_else(matches(cells, pattern), ungrouped, cells)
        return pc.replace_with_mask(text, is_grouped, cells)

    def marked(self, text: pa.Array, wrong: Array) -> dict[str, Array]:
        """For each field of `DecimalMarks`, flags for the cells that are written in that way."""
        if self._decimal:
            return {}
        text = self.without_thousands(text)
        if (commas := contains(text, ",") & ~wrong).any():
            text = self._without_plain_groups(text)
            commas &= contains(text, ",")
        decimal_commas = commas & ~matches(text, MAY_GROUP[","]) if commas.any() else commas
        found = {"comma": commas, "decimal_comma": decimal_commas}
        return found if self.marks.point else found | {"point": contains(text, ".") & ~wrong}

    def ambiguity(self, seen: Sequence[DecimalMarks]) -> str | None:
        """A message if the decimal mark is ambiguous, given every rank's `marks`."""
        comma = next((marks.comma for marks in seen if marks.comma), None)
        if not comma:
            return None
        hint = "name the decimal mark with --decimal . or --decimal ,"
        if point := next((marks.point for marks in seen if marks.point), None):
            return f"numbers are written both as {point} and as {comma}; {hint}"
        if not self._comma_is_usual and not any(marks.decimal_comma for marks in seen):
            return f"the comma in {comma} may mark decimals or thousands; {hint}"
        return None


def _as_floats(text: pa.Array) -> Array | None:
    """Arrow's own reading, which is quick. None if a cell is beyond it."""
    try:
        text[:PROBED_CELLS].cast(pa.float64())  # a cast spends long on each cell that it refuses
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def exact_integers(text: pa.Array, values: Array) -> tuple[Array, Array]:
    """The cells as int64, with the digits that `values` rounded away, and which are integers."""
    whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    integers = np.where(whole, values, 0).astype(np.int64)
    long = whole & (np.abs(values) >= 2.0**53)
    if long.any():
        long &= matches(text, INTEGER)
        integers[long] = pc.utf8_ltrim(text.filter(long), "+").cast(pa.int64()).to_numpy()
    return integers, whole


@record
class InferredType:
    """What all ranks have seen in one column."""

    word: str | None  # the first cell that is neither a number nor missing
    no_number: str | None  # the first cell like NA, which is missing if the column is numeric
    has_numbers: bool
    has_long_integers: bool  # that a float would round
    ambiguity: str | None  # about the decimal mark

    @property
    def is_numeric(self) -> bool:
        """Whether every cell is a number or missing."""
        is_only_words = self.no_number is not None and not self.has_numbers
        return self.word is None and self.ambiguity is None and not is_only_words


class TypeInference:
    """Records what kinds of cell some columns hold. One call can read thousands of columns."""

    def __init__(self, table: Table, columns: int = 1) -> None:
        self._reader = NumberReader(table)
        self._columns = columns
        self._examples: Examples = defaultdict(dict)

    @property
    def has_word(self) -> bool:
        """Whether this rank has met a cell that is no number."""
        return bool(self._examples["word"])

    def read(self, text: pa.Array, bounds: Array | None = None) -> Array:
        """The cells as floats, NaN where they are none. Column i is `bounds[i]:bounds[i + 1]`."""
        values, wrong = self._reader.parse(text)
        unread = np.isnan(values)
        long = np.abs(values) >= 2.0**53
        kinds = self._reader.marked(text, wrong) | {
            "word": unread & ~is_among(text, MISSING + NO_NUMBER) if unread.any() else unread,
            "no number": is_among(text, NO_NUMBER) if unread.any() else unread,
            "number": ~unread,
            "long integer": long & matches(text, INTEGER) if long.any() else long,
        }
        bounds = np.array([0, len(text)]) if bounds is None else bounds
        for kind, cells in kinds.items():
            if len(self._examples[kind]) < self._columns and cells.any():
                self._examples[kind] = _first_of_each(text, cells, bounds) | self._examples[kind]
        return values

    @staticmethod
    def agree(team: Team, surveys: list["TypeInference"]) -> list[InferredType]:
        """The findings for each column of each survey in turn. Collective."""
        own = [survey._examples for survey in surveys]
        shared = fold(team, own, lambda earlier, later: list(map(_merged, earlier, later)))
        return [
            survey._findings(examples, column)
            for survey, examples in zip(surveys, shared, strict=True)
            for column in range(survey._columns)
        ]

    def _findings(self, examples: Examples, column: int) -> InferredType:
        ambiguity = None
        if comma := examples["comma"].get(column):
            point, decimal_comma = examples["point"], examples["decimal_comma"]
            ambiguity = self._reader.ambiguity(
                [DecimalMarks(point.get(column), comma, decimal_comma.get(column))]
            )
        return InferredType(
            word=examples["word"].get(column),
            no_number=examples["no number"].get(column),
            has_numbers=column in examples["number"],
            has_long_integers=column in examples["long integer"],
            ambiguity=ambiguity,
        )


def _first_of_each(text: pa.Array, chosen: Array, bounds: Array) -> dict[int, str]:
    """Each column's first chosen cell."""
    places = np.append(np.flatnonzero(chosen), len(text))
    firsts = places[np.searchsorted(places, bounds[:-1])]
    columns = np.flatnonzero(firsts < bounds[1:])
    return dict(zip(columns.tolist(), text.take(firsts[columns]).to_pylist(), strict=True))


def _merged(earlier: Examples, later: Examples) -> Examples:
    return defaultdict(dict, {kind: later[kind] | earlier[kind] for kind in {*earlier, *later}})


def exact_spellings(text: pa.Array, values: Array) -> Keys:
    """One spelling for each number, in which an integer keeps all its digits."""

    def spell(cell: str, value: float, is_integer: bool) -> str:
        if is_integer:
            return str(int(cell))
        return str(int(value) if value.is_integer() else value)

    integers = matches(text, r"[+-]?[0-9]{1,1000}")
    return Keys.of_texts(map(spell, text.to_pylist(), values.tolist(), integers.tolist()))
