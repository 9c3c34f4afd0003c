"""Find the items of new baskets, or of an option, among those that are known."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.diagnostics.spelling import Matcher, is_folded
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.options import split_unknown

if TYPE_CHECKING:
    from mpimine._io.matching import ColumnMatcher

MOST_REMEMBERED = 100_000
ISO_DATE = r"^\d{4}-\d\d-\d\d"


class KnownItems:
    """An item matches as `Matcher` says; of COLUMN=value, the value among its column's."""

    def __init__(self, names: Iterable[str], scheme: ItemScheme, spelling: str | None) -> None:
        self._names = set(names)
        self._scheme = scheme
        self._spelling = spelling
        self._has_decimals = any(".0" in name for name in self._names)
        self._matchers: dict[str, Matcher] = {}  # by column, once needed
        self._table_matchers: dict[str, ColumnMatcher] = {}  # for the columns of a new table
        self._by_column: dict[str, list[str]] = {}
        self._matches: dict[str, str] = {}

    @classmethod
    def of_mined(
        cls, names: Iterable[str], scheme: ItemScheme, spelling: str | None
    ) -> "KnownItems":
        """For names that a user gives. If spellings were merged, a code has just one left too."""
        return cls(names, scheme, "fold" if is_folded(spelling, scheme.is_free_text) else "exact")

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def match_by_meaning(
        self, team: Team, table: Table, scheme: ItemScheme, model_date_format: str | None
    ) -> None:
        """Prepare for the values of a new table, whose times may be written otherwise. Collective.

        `scheme` is the new table's. Call this before its rows are read.
        """
        from mpimine._io.matching import ColumnMatcher

        for name in scheme.valued:
            if name not in self._scheme.numeric and (known := self._names_in(name)):
                column, values = table.find(name, "--columns"), _values(name, known)
                self._table_matchers[name] = ColumnMatcher(
                    team, table, column, values, self._spelling, model_date_format
                )
        team.refuse_if_ambiguous()

    def spelled(self, names: Sequence[str]) -> list[str]:
        """Each name in its known spelling. A name that matches no item stays unknown."""
        if len(self._matches) > MOST_REMEMBERED:
            self._matches.clear()
        new = defaultdict(list)
        for name in names:
            if name not in self._matches and self._needs_matching(name):
                new[self._scheme.column_of(name)].append(name)
        for column, some in new.items():
            self._matches.update(zip(some, self._matched(column, some), strict=True))
        return [self._matches.get(name, name) for name in names]

    def named_by(self, given: Sequence[str]) -> list[str]:
        """The items that an option names. `A,B` is two, unless it is known as one."""
        return self.spelled(split_unknown(self.spelled(given), self._names))

    def report(self, team: Team) -> None:
        """Tell of the items that matched in another spelling. Collective."""
        for column in sorted(set().union(*team.allgather(set(self._matchers)))):
            self._matcher(column).report(team)
        for matcher in self._table_matchers.values():
            matcher.report(team)

    def _needs_matching(self, name: str) -> bool:
        """Whether the name may stand for an item of another name. Most are spared pyarrow."""
        column = self._scheme.column_of(name)
        if column in self._table_matchers:  # even a known 01/06/2024 may be another day
            return True
        if name in self._names:
            return False
        may_be_time = bool(column and re.match(ISO_DATE, name[len(column) + 1 :]))
        return self._spelling != "exact" or self._has_decimals or ".0" in name or may_be_time

    def _matched(self, column: str, names: list[str]) -> list[str]:
        import pyarrow as pa

        known, values = self._names_in(column), pa.array(_values(column, names), pa.string())
        if column in self._table_matchers:
            found = self._table_matchers[column].find(values).tolist()
        else:
            found = self._matcher(column).find(values).tolist()
            if column and min(found) < 0:
                found = _with_iso_times(found, _values(column, names), _values(column, known))
        return [
            known[at] if at >= 0 else f"{name} (another day)" if name in self._names else name
            for name, at in zip(names, found, strict=True)
        ]

    def _names_in(self, column: str) -> list[str]:
        """The known items of a column; or for "", those that came from none."""
        if column not in self._by_column:
            own = (name for name in self._names if self._scheme.column_of(name) == column)
            self._by_column[column] = sorted(own)
        return self._by_column[column]

    def _matcher(self, column: str) -> Matcher:
        if column not in self._matchers:
            import pyarrow as pa

            values = pa.array(_values(column, self._names_in(column)), pa.string())
            what = f"the values of {column!r}" if column else "the items"
            self._matchers[column] = Matcher(values, self._spelling, what)
        return self._matchers[column]


def _values(column: str, names: list[str]) -> list[str]:
    """What follows `COLUMN=` in each name."""
    return [name[len(column) + 1 :] for name in names] if column else names


def _with_iso_times(found: list[int], values: list[str], known: list[str]) -> list[int]:
    """Fill in `found` where a value and a known one are the same instant, written year first.

    This serves single values, which have no column to show the order of day and month.
    """
    if not any(re.match(ISO_DATE, value) for value in values):
        return found
    import pyarrow as pa

    from mpimine._io.columns.times import of_calendar
    from mpimine._io.matching import times_as_instants

    new, old = (
        times_as_instants(of_calendar, ISO_DATE, pa.array(text, pa.string())).to_pylist()
        for text in (values, known)
    )
    index_of = {instant: index for index, instant in enumerate(old)}
    return [at if at >= 0 else index_of.get(each, -1) for at, each in zip(found, new, strict=True)]
