"""Find the items of new baskets, or of an option, among those that are known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.diagnostics.spelling import Matcher, is_folded
from mpimine._mpi.team import Team
from mpimine._utils.options import split_unknown

MOST_REMEMBERED = 100_000


class KnownItems:
    """An item matches as `Matcher` says; of COLUMN=value, the value among its column's."""

    def __init__(self, names: Iterable[str], scheme: ItemScheme, spelling: str | None) -> None:
        self._names = set(names)
        self._scheme = scheme
        self._spelling = spelling
        self._has_decimals = any(".0" in name for name in self._names)
        self._matchers: dict[str, tuple[Matcher, list[str]]] = {}  # by column, once needed
        self._matches: dict[str, str] = {}

    @classmethod
    def of_mined(
        cls, names: Iterable[str], scheme: ItemScheme, spelling: str | None
    ) -> "KnownItems":
        """For names that a user gives. If spellings were merged, a code has just one left too."""
        return cls(names, scheme, "fold" if is_folded(spelling, scheme.is_free_text) else "exact")

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def spelled(self, names: Sequence[str]) -> list[str]:
        """Each name as it is known, or else as it is."""
        if len(self._matches) > MOST_REMEMBERED:
            self._matches.clear()
        new = defaultdict(list)
        for name in names:
            may_match = self._spelling != "exact" or self._has_decimals or ".0" in name
            if may_match and name not in self._names and name not in self._matches:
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
            self._matcher(column)[0].report(team)

    def _matched(self, column: str, names: list[str]) -> list[str]:
        import pyarrow as pa

        matcher, known = self._matcher(column)
        found = matcher.find(pa.array(_values(column, names), pa.string())).tolist()
        return [name if at < 0 else known[at] for name, at in zip(names, found, strict=True)]

    def _matcher(self, column: str) -> tuple[Matcher, list[str]]:
        if column not in self._matchers:
            import pyarrow as pa

            known = sorted(name for name in self._names if self._scheme.column_of(name) == column)
            values = pa.array(_values(column, known), pa.string())
            what = f"the values of {column!r}" if column else "the items"
            self._matchers[column] = Matcher(values, self._spelling, what), known
        return self._matchers[column]


def _values(column: str, names: list[str]) -> list[str]:
    return [name[len(column) + 1 :] for name in names] if column else names
