"""What codes stand for.

A `Legend` explains the codes of one run, which depend on the number of ranks. A `Codebook` has each
column's values or cuts in sorted order, so it can be stored with a result. A value is held as text,
and a number in its shortest form, whether it was read as `7`, `7.0` or `+7`.
"""

from dataclasses import field
from decimal import Decimal
from functools import cached_property

import numpy as np

from mpimine._data.tables.bins import interval_name, number_name
from mpimine._data.tables.values import SharedValues
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, DType
from mpimine._utils.records import record

MISSING_NAME = "?"


@record(frozen=True)
class Coding:
    """One column's codes: a value's place in `values`, or a number's bin among the `cuts`.

    A missing value has the last code.
    """

    name: str
    values: list[str] = field(default_factory=list)
    is_numeric: bool = True
    cuts: list[float] | None = None

    @property
    def size(self) -> int:
        """The number of codes."""
        return len(self.values) if self.cuts is None else len(self.cuts) + 2

    @cached_property
    def code_of(self) -> dict[str, int]:
        """Each value's code."""
        return {value: code for code, value in enumerate(self.values)}

    def text_of(self, low: int, high: int) -> str:
        """The value with one code, or the interval of the bins from `low` to `high`."""
        if self.cuts is None:
            return self.values[low]
        return MISSING_NAME if low > len(self.cuts) else interval_name(self.cuts, low, high)


@record(frozen=True)
class Codebook:
    """The codings of some columns."""

    codings: list[Coding]


def names_of_numbers(numbers: Array) -> list[str]:
    """Each number or truth value as a codebook holds it."""
    if numbers.dtype.kind != "f":
        return [str(number).lower() for number in numbers.tolist()]
    if numbers.dtype == np.float32:  # 0.1, not 0.10000000149
        numbers = numbers.astype(str).astype(np.float64)
    return [MISSING_NAME if x != x else number_name(x) for x in numbers.tolist()]


def check_cuts(cuts: list[float]) -> None:
    """Refuse stored cuts that don't rise."""
    if not (np.diff([-np.inf, *cuts]) >= 0).all():
        raise ValueError("its cuts are out of order")


def value_order(texts: list[str], is_numeric: bool) -> list[int]:
    """The order of a column's values: numbers by size, words by code point, missing last."""
    present = [index for index, text in enumerate(texts) if text != MISSING_NAME]
    present.sort(key=lambda index: Decimal(texts[index]) if is_numeric else texts[index])
    return present + [index for index, text in enumerate(texts) if text == MISSING_NAME]


Spelled = dict[int, dict[int, str]]  # by column, then by code


@record
class Legend:
    """What the codes in the counting tables stand for. Each rank knows the values that it read."""

    names: list[str]
    dtypes: list[DType | None]
    nominal: set[int]
    words: set[int]  # the columns whose values are not numbers
    shared: dict[int, SharedValues] = field(default_factory=dict)  # for those with a dictionary
    cuts: dict[int, Array] = field(default_factory=dict)
    uninformative: list[int] = field(default_factory=list)  # measurements: see `coarse`
    floats: list[int] = field(default_factory=list)  # yet to be cut; a code is a float64's bits

    def __post_init__(self) -> None:
        attributes = range(len(self.names) - 1)
        self.cuttable = [a for a in attributes if a not in self.words and a not in self.nominal]

    def spell(self, team: Team, codes: dict[int, Array]) -> Spelled:
        """The text of some codes of some columns, which all ranks name alike. Collective."""
        own = {column: self._spell_known(column, wanted) for column, wanted in codes.items()}
        return fold(team, own, lambda first, second: {c: first[c] | second[c] for c in first})

    def _spell_known(self, column: int, codes: Array) -> dict[int, str]:
        if column in self.cuts:
            cuts = self.cuts[column]
            names = [
                interval_name(cuts, code, code) if code <= len(cuts) else MISSING_NAME
                for code in codes.tolist()
            ]
        elif column in self.shared:
            shared = self.shared[column]
            span = shared.values.spans[column]
            entries = span.start + np.flatnonzero(np.isin(shared.codes[span], codes))
            codes, names = shared.codes[entries], self._spell_entries(column, entries)
        else:
            names = names_of_numbers(codes.astype(self.dtypes[column]))
        return dict(zip(codes.tolist(), names, strict=True))

    def _spell_entries(self, column: int, entries: Array) -> list[str]:
        values = self.shared[column].values
        if values.spellings is None:
            assert values.numbers is not None
            return names_of_numbers(values.numbers[entries].astype(self.dtypes[column]))
        texts = values.spellings.take(entries).texts()
        return [
            MISSING_NAME if is_missing else text
            for text, is_missing in zip(texts, values.is_missing[entries], strict=True)
        ]
