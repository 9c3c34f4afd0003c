"""Find the columns that an option names."""

import re
from collections import Counter
from functools import cached_property

from mpimine._io.columns.schema import MOST_COLUMNS, ColumnNames
from mpimine._utils.errors import UserError, listed

ELEMENT = re.compile(r"(.*)\[\d+\]", re.DOTALL)


def is_among(column: str, names: ColumnNames | None) -> bool:
    """Whether an option names the column, or one of its elements if it is a vector."""
    if isinstance(names, str | int):
        names = [names, *str(names).split(",")]
    given = [str(name).strip().casefold() for name in (() if names is None else names)]
    stems = (found[1] for name in given if (found := ELEMENT.fullmatch(name)))
    return column.casefold() in (*given, *stems)


class ColumnIndex:
    """A table's names, which must be distinct and within the limit."""

    def __init__(self, names: list[str], where: str, is_text: bool) -> None:
        if len(names) > MOST_COLUMNS:
            raise UserError(
                f"{where} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}; "
                "transposed?"
            )
        self._names, self._where = names, where
        self._positions = {name: index for index, name in enumerate(names)}
        if len(self._positions) < len(names):
            twice = Counter(names).most_common(1)[0][0]
            cure = ", or use --no-header if its first line is data" if is_text else ""
            raise UserError(
                f"{where} has two columns called {twice!r}, outer blanks aside; rename one{cure}"
            )

    @cached_property
    def _vectors(self) -> dict[str, list[int]]:
        """The columns `NAME[0]`, `NAME[1]`, ... by `NAME`."""
        vectors: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            if element := ELEMENT.fullmatch(name):
                vectors.setdefault(element[1], []).append(index)
        return vectors

    def find(self, name: str | int, option: str) -> int:
        """The one column of this name."""
        first, *others = self._columns_called(str(name), option)
        if others:
            raise UserError(
                f"{option} takes one column, and {name!r} of {self._where} is a vector; "
                f"name one of its columns, such as {self._names[first]}"
            )
        return first

    def find_all(self, names: ColumnNames | None, option: str) -> list[int]:
        """The columns of these names, each once."""
        if names is None:
            return []
        if isinstance(names, str | int):
            is_one = str(names) in self._positions
            names = [names] if is_one else [name for name in str(names).split(",") if name]
        found = (column for name in names for column in self._columns_called(str(name), option))
        return list(dict.fromkeys(found))

    def _columns_called(self, name: str, option: str) -> list[int]:
        if name in self._positions:
            return [self._positions[name]]
        if name in self._vectors:
            return self._vectors[name]
        wanted = name.strip().casefold()
        close = [[i] for known, i in self._positions.items() if known.strip().casefold() == wanted]
        close += [group for known, group in self._vectors.items() if known.casefold() == wanted]
        if len(close) == 1:
            return close[0]
        problem = "fits several columns" if close else "is no column"
        raise UserError(
            f"{option}: {name!r} {problem} of {self._where}, which has {listed(self._shown())}"
        )

    def _shown(self) -> list[str]:
        """The names for a message, with each vector once."""
        stems = (found[1] if (found := ELEMENT.fullmatch(name)) else name for name in self._names)
        return list(dict.fromkeys(stems))
