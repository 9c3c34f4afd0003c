"""Whether `1.200` or `1,200` is twelve hundred, by how a table writes its other numbers."""

import re

from mpimine._io.columns.spellings import INTEGER, MAY_GROUP, OTHER_MARK
from mpimine._io.diagnostics.rows import Diagnostic, TextCells
from mpimine._utils.ambiguity import reading


def judge_thousands(
    body: list[TextCells], delimiter: str, where: str
) -> tuple[str | None, list[Diagnostic]]:
    """The mark that groups thousands, if the first rows show that only the other marks decimals."""
    if delimiter != ";" and not any("," in "".join(cells) for cells in body):
        return None, []
    text = "\n".join(map("\n".join, body))
    decimal = [mark for mark in OTHER_MARK if _first(_plainly_decimal(mark), text)]
    # No program prints 1.200 beside a bare 3, unless the point groups thousands.
    if not decimal and delimiter == ";" and _first(MAY_GROUP["."] + "(?<=0)", text):
        decimal = [","]
    if len(decimal) != 1:
        return None, []
    mark = OTHER_MARK[decimal[0]]
    example = _first(MAY_GROUP[mark], text)
    if not example:  # one may come further down. Between commas, "1,2" may be a list.
        return None if delimiter == "," else mark, []
    is_shown = _first(rf"{MAY_GROUP[mark]}(?:[{decimal[0]}][0-9]+|[{mark}][0-9]{{3}})", text)
    if not is_shown and _fills_a_column(MAY_GROUP[mark], body):
        return None, []  # as numbers with three decimals would
    message = (
        f"read numbers such as {example} in {where} as thousands, as its other numbers suggest"
    )
    return mark, [Diagnostic(message, [reading("if those are decimals", decimal=mark)])]


def _plainly_decimal(mark: str) -> str:
    """As 2.5, 0.125 and 1,200.5 for the point."""
    whole = rf"(?:{INTEGER}|{MAY_GROUP[OTHER_MARK[mark]]})"
    return rf"(?!{MAY_GROUP[mark]}$){whole}[{mark}][0-9]+"


def _first(pattern: str, text: str) -> str | None:
    """The first line of the text that matches as a whole."""
    found = re.search(f"^{pattern}$", text, re.MULTILINE)
    return found[0] if found else None


def _fills_a_column(pattern: str, body: list[TextCells]) -> bool:
    """Whether a column has such cells, and no plain integer."""
    for at in range(max(map(len, body))):
        column = "\n".join(cells[at] for cells in body if at < len(cells))
        if _first(pattern, column) and not _first(INTEGER, column):
            return True
    return False
