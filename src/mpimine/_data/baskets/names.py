"""Items' names, and their numbers on one rank."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import NO
from mpimine._io.limits import require_distinct_to_fit
from mpimine._memory.workspace import Workspace
from mpimine._mpi.dictionary import shared_vocabulary
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys, Vocabulary
from mpimine._utils.arrays import INDEX_ROWS, Array, DType, spans
from mpimine._utils.errors import UserError

MOST_ITEMS = 50_000_000  # every rank holds all names
NO_ITEM = np.uint32(2**32 - 1)


def item_name(item: Any) -> str:
    """An item's name. 10.0 is the item 10. None, NaN and pandas' NA pad rows, and have ""."""
    if isinstance(item, str):
        return item.strip()
    if item is None or type(item).__name__ == "NAType" or item != item:
        return ""
    is_number = isinstance(item, Real | Decimal) and not isinstance(item, bool)
    if is_number and abs(item) != float("inf") and item == int(item):
        return str(int(item))
    return str(item).strip()


def is_held(cell: Any) -> bool:
    """Whether a flag or a quantity says that its item is there, as in a one-hot table."""
    if isinstance(cell, int | float):
        return bool(cell > 0)
    text = str(cell).strip().lower()
    if cell is None or text in NO or text in ("<na>", "nat"):
        return False
    try:
        return float(text) > 0
    except ValueError:
        return True


def are_among(names: Keys, wanted: Collection[str]) -> Array:
    """Which of the names are among the wanted ones."""
    vocabulary = Vocabulary()
    vocabulary.add(Keys.of_texts(wanted))
    count = len(vocabulary)
    return vocabulary.add(names) < count


def renumbered(items: Array, numbers: Array) -> Array:
    """`numbers[items]`, in place."""
    if not np.array_equal(numbers, np.arange(len(numbers))):
        for span in spans(0, len(items), INDEX_ROWS):
            items[span] = numbers.take(items[span], mode="clip")
    return items


def require_few_items(count: int) -> None:
    """Refuse more distinct items than a rank should hold."""
    if count > MOST_ITEMS:
        raise UserError(
            f"the input has over {MOST_ITEMS:,} distinct items, the limit; "
            "is an id being read as an item?"
        )


class ItemNumbers:
    """Numbers the items that this rank meets, in the order first seen."""

    def __init__(self) -> None:
        self._names = Vocabulary()
        self._integers: dict[DType, tuple[DistinctRows, Array]] = {}  # and their numbers

    def names(self) -> Keys:
        """The names by number. Add nothing while holding them."""
        return self._names.keys()

    def of_names(self, names: Keys) -> Array:
        """Each name's number, as uint32."""
        numbers = self._names.add(names)
        require_few_items(len(self._names))
        return numbers

    def of_cells(self, cells: Column) -> Array:
        """As `of_names`, for a column of any type."""
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "iu":
            return self._of_integers(cells)
        from mpimine._io.columns.strings import as_text, keys_of

        return self.of_names(keys_of(as_text(cells)))

    def require_to_fit(self, workspace: Workspace, where: str) -> None:
        """Refuse more distinct items than the budget holds."""
        require_distinct_to_fit(workspace, [self._names], f"the distinct items of {where}")

    def agree(self, team: Team) -> Array:
        """Change to numbers that all ranks share. Returns the new one for each old. Collective."""
        numbers, shared = shared_vocabulary(team, self.names())
        self._names, self._integers = Vocabulary(), {}
        self.of_names(shared)
        return numbers

    def _of_integers(self, cells: Array) -> Array:
        """Each distinct one is spelled out only once."""
        if cells.dtype not in self._integers:
            self._integers[cells.dtype] = DistinctRows(cells.dtype), np.empty(0, np.uint32)
        seen, numbers = self._integers[cells.dtype]
        codes = seen.add(cells)
        if new := seen.rows()[len(numbers) :].tolist():
            numbers = np.append(numbers, self.of_names(Keys.of_texts(map(str, new))))
            self._integers[cells.dtype] = seen, numbers
        return renumbered(codes, numbers)


def by_description(given: Sequence[Any] | None, names: Sequence[str], shown: Sequence[str]) -> Any:
    """The items that an option names, with the name in place of each description of one."""
    if not given or not shown:
        return given
    known = set(names)
    name_of = dict(zip(map(str.casefold, shown), names, strict=True))
    name_of |= zip(shown, names, strict=True)

    def named(item: Any) -> Any:
        text = item_name(item)
        return item if text in known else name_of.get(text, name_of.get(text.casefold(), item))

    return tuple(map(named, given))


def numbers_among(names: Keys, wanted: Collection[str]) -> Array:
    """Each name's index among the distinct `wanted` ones, or NO_ITEM."""
    vocabulary = Vocabulary()
    vocabulary.add(Keys.of_texts(wanted))
    numbers = vocabulary.add(names)
    return np.where(numbers < len(wanted), numbers, NO_ITEM)
