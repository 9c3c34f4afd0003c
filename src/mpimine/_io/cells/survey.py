"""Find out whether columns of text hold only numbers. All ranks reach the same answer."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from mpimine._io.cells.notation import Marks, NumberReader
from mpimine._io.cells.spellings import INTEGER, MISSING, NO_NUMBER
from mpimine._io.cells.strings import is_among, matches
from mpimine._io.table import Table
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

Examples = dict[str, dict[int, str]]  # the first cell of each kind, by column


@record
class Findings:
    """What all ranks have seen in one column."""

    word: str | None  # the first cell that is neither a number nor missing
    no_number: str | None  # the first cell like NA, which is missing if the column is numeric
    has_numbers: bool
    has_long_integers: bool  # that a float would round
    doubt: str | None  # about the decimal mark

    @property
    def is_numeric(self) -> bool:
        """Whether every cell is a number or missing."""
        is_only_words = self.no_number is not None and not self.has_numbers
        return self.word is None and self.doubt is None and not is_only_words

    @property
    def why_not_numbers(self) -> str | None:
        """For a column that has some numbers, what keeps it from being numeric."""
        if not self.has_numbers:
            return None
        return f"it holds the text {self.word!r}" if self.word else self.doubt


class Survey:
    """Notes what kinds of cell some columns hold. Thousands are best read in one call."""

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
    def agree(team: Team, surveys: list["Survey"]) -> list[Findings]:
        """The findings for each column of each survey in turn. Collective."""
        own = [survey._examples for survey in surveys]
        shared = fold(team, own, lambda earlier, later: list(map(_merged, earlier, later)))
        return [
            survey._findings(examples, column)
            for survey, examples in zip(surveys, shared, strict=True)
            for column in range(survey._columns)
        ]

    def _findings(self, examples: Examples, column: int) -> Findings:
        doubt = None
        if comma := examples["comma"].get(column):
            point, decimal_comma = examples["point"], examples["decimal_comma"]
            doubt = self._reader.doubt([Marks(point.get(column), comma, decimal_comma.get(column))])
        return Findings(
            word=examples["word"].get(column),
            no_number=examples["no number"].get(column),
            has_numbers=column in examples["number"],
            has_long_integers=column in examples["long integer"],
            doubt=doubt,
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
