"""One condition of `--where`: `COL OP VALUE` or `COL in A,B`.

Cells are compared as numbers, as times, or as text. A missing cell equals nothing and is in no
order, so it passes only `!=` and `not in`. Columns of numbers need no pyarrow.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import MAY_GROUP, MISSING, MISSING_ELSEWHERE, is_number
from mpimine._io.table import Table
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.eq,  # and then negated
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SIGN = re.compile(r"[!<>=]=|<>|[<>=]")
MEMBERSHIP = re.compile(r"\s(?:not\s+)?in(?=[\s(\[])", re.IGNORECASE)
OTHER_SIGNS = {"==": "=", "<>": "!="}
LIST_SIGNS = {"in": "=", "not in": "!="}
LISTED_VALUE = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]*?)\s*,""")
FURTHER_CONDITION = re.compile(rf"(?:\s(?:and|or)\s|[&|,;]).*(?:{SIGN.pattern})", re.IGNORECASE)
FLAGS = {"false": 0, "true": 1}


# Two flags for each cell: whether the comparison holds, and whether the cell can't be compared.
Outcome = tuple[Array, Array]


class Value(NamedTuple):
    """What cells are compared with."""

    text: str
    is_quoted: bool
    number: Decimal | None  # if the text spells one


class Condition:
    """One `COL OP VALUE`. With `in`, it has several values, of which a cell may equal any."""

    def __init__(self, table: Table, text: str, flag: str = "--where") -> None:
        self.text, self.flag = text, flag
        self.quoted = f"{flag} {text!r}"  # for messages
        name, sign, rest = _split(text, table.names, flag)
        self.column = table.find(name, flag)
        table.require_readable([self.column])
        self.name = table.names[self.column]
        if sign in LIST_SIGNS and not rest:
            raise self.error("it has no values to compare with")
        words = _listed(rest) if sign in LIST_SIGNS else [rest]
        sign = LIST_SIGNS.get(sign, sign)
        self.compare = COMPARISONS[sign]
        self.is_ordering = self.compare is not operator.eq
        self.is_negated = sign == "!="
        self.values = [self._value(word, table) for word in words]
        dtype = table.dtypes[self.column]
        words_given = [value for value in self.values if not self._is_number_or_missing(value)]
        if dtype is not None and words_given and dtype.kind == "b":
            raise self.wrong_kind("true or false", words_given[0])
        # Words that are compared with a column of numbers may be dates.
        self.is_numeric = dtype is not None and not words_given
        self.wanted = "number"  # what a cell that can't be compared should have been

    def _value(self, word: str, table: Table) -> Value:
        text = _unquoted(word)
        is_quoted, dtype = text != word, table.dtypes[self.column]
        if text in MISSING and self.is_ordering:
            raise self.error("it has no value to compare with")
        if not is_quoted and _has_further_condition(text, table.names):
            if self.flag != "--where":
                raise self.error("it takes one condition; leave other rows out with --where")
            raise self.error("give each condition a --where of its own; all must hold")
        if not is_quoted and text.startswith(("<", ">", "=")):
            raise self.error(f"OP must be one of {' '.join(COMPARISONS)}")
        if dtype is not None and dtype.kind == "b" and text.lower() in FLAGS:
            return Value(text, is_quoted, Decimal(FLAGS[text.lower()]))
        if not is_number(text):
            return Value(text, is_quoted, None)
        if re.fullmatch(MAY_GROUP[","], text) and table.decimal != "," and not is_quoted:
            raise self.error("its comma may mark decimals or thousands; write 1000 or 1.5")
        number = text.replace(",", ".")
        is_ordinary = 0 < abs(float(number)) < math.inf  # Decimal refuses a huge exponent
        return Value(text, is_quoted, Decimal(number if is_ordinary else float(number)))

    def _is_number_or_missing(self, value: Value) -> bool:
        is_missing = value.text.lower() in MISSING + MISSING_ELSEWHERE and not self.is_ordering
        return value.number is not None or is_missing

    def test(self, cells: Column) -> Outcome:
        """Compare NumPy's numbers with the values. The caller negates the outcome for `!=`."""
        holds = np.zeros(len(cells), bool)
        for _, _, number in self.values:
            holds |= np.isnan(cells) if number is None else self.holds_for_numbers(cells, number)
        return holds, np.zeros(len(cells), bool)

    def holds_for_numbers(self, cells: Array, number: Decimal) -> Array:
        """Integers compare exactly. A float compares with the nearest float of its own width."""
        if cells.dtype.kind == "f":
            with np.errstate(over="ignore"):
                return self.compare(cells, cells.dtype.type(float(number)))
        cells = cells.view(np.uint8) if cells.dtype.kind == "b" else cells
        limits = np.iinfo(cells.dtype)
        if not limits.min <= number <= limits.max:
            return np.full(len(cells), self.compare(0, number))
        if not self.is_ordering and number != int(number):
            return np.zeros(len(cells), bool)
        rounded = math.ceil if self.compare in (operator.lt, operator.ge) else math.floor
        return self.compare(cells, cells.dtype.type(rounded(number)))

    def error(self, problem: str) -> UserError:
        """A refusal of this condition."""
        return UserError(f"{self.quoted}: {problem}")

    def wrong_kind(self, kind: str, value: Value, hint: str = "") -> UserError:
        """The refusal of a value that is not of the column's kind."""
        return self.error(
            f"column {self.name!r} holds {kind}, and {value.text!r} is not one of those{hint}"
        )

    def refusal_of(self, cell: str) -> UserError:
        """The refusal of a cell that is not of the value's kind."""
        wanted = self.wanted
        hint = "write it as one" if wanted == "number" else "give its format as --date-format"
        return self.error(
            f"{cell!r} in column {self.name!r} is not a {wanted}; {hint}, "
            "or name it in --missing-words"
        )


def _split(text: str, names: list[str], flag: str) -> tuple[str, str, str]:
    """At the first sign, or at a later one if the column's own name has a sign or `in` in it."""
    splits = [
        (_unquoted(text[: sign.start()].strip()), sign[0], text[sign.end() :].strip())
        for sign in (*SIGN.finditer(text), *MEMBERSHIP.finditer(text))
    ]
    if not splits:
        raise UserError(
            f"{flag} takes 'COL OP VALUE', with OP among {' '.join(COMPARISONS)}, or "
            f"'COL in A,B', not {text!r}; put it in quotes, or the shell takes < and > for itself"
        )
    known = {name.casefold() for name in names}
    named = [split for split in splits if split[0].casefold() in known]
    name, sign, value = max(named, key=lambda split: len(split[0]), default=splits[0])
    return name, OTHER_SIGNS.get(sign, " ".join(sign.lower().split())), value


def _listed(text: str) -> list[str]:
    """The values of `A,B` or `(A, B)`. One with a comma in it needs quotes."""
    is_bracketed = text[:1] + text[-1:] in ("()", "[]")
    return LISTED_VALUE.findall((text[1:-1] if is_bracketed else text).rstrip(", ") + ",")


def _has_further_condition(value: str, names: list[str]) -> bool:
    further = re.search(rf"\s(?:and|or)\s+(.+?){MEMBERSHIP.pattern}", value, re.IGNORECASE)
    return bool(FURTHER_CONDITION.search(value) or (further and further[1] in names))


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"`"
    return text[1:-1] if is_quoted else text
