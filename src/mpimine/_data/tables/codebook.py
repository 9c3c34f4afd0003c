"""A codebook: each column's values or cuts, in an order that depends on nothing but those.

It can be stored with a result, and `new_rows.py` codes other tables with it. A value is held as
text: a number in its shortest form, whether it was read as `7`, `7.0` or `+7`.
"""

from dataclasses import field
from decimal import Decimal
from functools import cached_property

import numpy as np

from mpimine._data.tables.bins import interval_name, number_name
from mpimine._utils.arrays import Array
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
        """How many codes there are."""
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


def value_order(texts: list[str], is_numeric: bool) -> list[int]:
    """The order of a column's values: numbers by size, words by code point, missing last."""
    present = [index for index, text in enumerate(texts) if text != MISSING_NAME]
    present.sort(key=lambda index: Decimal(texts[index]) if is_numeric else texts[index])
    return present + [index for index, text in enumerate(texts) if text == MISSING_NAME]
