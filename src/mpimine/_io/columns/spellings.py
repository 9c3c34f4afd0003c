"""How numbers and missing values are written. It needs no pyarrow, which is slow to import."""

import re
from collections.abc import Iterable

MISSING = ("", "?")
# Missing where only a number can stand, and text elsewhere.
NO_NUMBER = (
    "NA",
    "N/A",
    "#N/A",
    "NULL",
    "n/a",
    "#n/a",
    "null",
    "Null",
    "nan",
    "NaN",
    "NAN",
    "<NA>",
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),  # a spreadsheet's errors
)
# Stands for a sheet's formula with no stored result, so that it is refused only if a job uses it.
NO_RESULT = "#FORMULA-WITHOUT-RESULT!"
MISSING_ELSEWHERE = ("na", "n/a", "#n/a", "null", "none", "nan", "<na>")  # in lower case
INTEGER = r"[+-]?[0-9]+"
NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
NOT_FINITE = r"(?i:[+-]?(?:nan|inf|infinity))"
MAY_GROUP = {mark: rf"[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}" for mark in ".,"}  # as in 1,234
OTHER_MARK = {".": ",", ",": "."}
GROUP_MARKS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
GROUPED = rf"[+-]?[1-9][0-9]{{0,2}}(?:[.,{GROUP_MARKS}][0-9]{{3}})+(?:[.,][0-9]*)?"
# The words for a flag, in lower case.
YES = ("true", "t", "yes", "y", "x")
NO = ("false", "f", "no", "n", *MISSING, *map(str.lower, NO_NUMBER))
FLAG = re.compile("|".join([r"[01]([.,]0+)?(e\+?0+)?", *map(re.escape, YES + NO)]), re.IGNORECASE)

# A list as Python, JSON or a database writes it. Prose has round brackets too, but not quotes.
LIST = re.compile(r"""\[.*\]|\{.*\}|\(['"].*\)""", re.DOTALL)

is_number = re.compile(NUMBER).fullmatch
_is_numeric = re.compile(f"{NUMBER}|{NOT_FINITE}").fullmatch


def only_numbers(cells: Iterable[str]) -> bool:
    """Whether each of the cells is a number, or stands for a missing one."""
    return all(cell in MISSING or cell in NO_NUMBER or _is_numeric(cell) for cell in set(cells))


def counts_up(cells: list[str], start: int = 0) -> bool:
    """Whether they are `start`, `start + 1`, ..., as pandas and R number rows and columns."""
    return all(cell == str(number) for number, cell in enumerate(cells, start))


def are_lists(cells: Iterable[str]) -> bool:
    """Whether most of the filled cells spell lists, of which some have several items."""
    filled = [cell for cell in cells if cell not in MISSING and cell not in NO_NUMBER]
    lists = list(filter(LIST.fullmatch, filled))
    return 2 * len(lists) > len(filled) and any(re.search(r"[,'\"]|\d \d", cell) for cell in lists)
