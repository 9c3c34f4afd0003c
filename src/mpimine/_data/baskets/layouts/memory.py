"""Baskets that the caller holds as Python collections."""

from collections.abc import Iterable, Iterator, Sized
from itertools import islice
from typing import Any

import numpy as np

from mpimine._data.baskets.blocks import BasketBlock, BasketSource
from mpimine._data.baskets.names import is_held, item_name
from mpimine._io.columns.missing import MissingWords
from mpimine._io.options import ReadOptions
from mpimine._io.read.memory import is_frame, own_baskets
from mpimine._io.sampling import SampledInput
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native._objects import number_items
from mpimine._native.keys import Keys
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

FLAG_NAMES = {"0", "1", "False", "True"}
PROBED_CELLS = 1000


class MemorySource(BasketSource):
    """Each rank passes its own baskets: lists, sets or other collections of any objects."""

    def __init__(
        self,
        team: Team,
        baskets: Iterable[Any],
        options: ReadOptions,
        is_guess: bool,
        sample: SampledInput | None,
    ) -> None:
        """`is_guess` says that the user named no layout."""
        super().__init__("the data")
        self._team = team
        self._baskets = baskets = own_baskets(team, options.replicated, baskets)
        self._is_guess = is_guess
        self._no_items = MissingWords(options.missing_words).words | {""}
        self._objects: dict[str, Any] = {}
        if sample:
            listed = baskets if isinstance(baskets, list) else list(baskets)
            stretches = sample.of_own(len(listed), tuning.basket_batch_baskets)
            self._baskets = [listed[row] for stretch in stretches for row in stretch]

    def count_rows(self) -> int:
        if not isinstance(self._baskets, Sized):
            self._baskets = list(self._baskets)
        return len(self._baskets)

    def blocks(self, streaming: bool) -> Iterator[BasketBlock]:
        remaining = (each if type(each) is list else _as_list(each) for each in self._baskets)
        longest = 0
        while True:
            lengths, codes, distinct = number_items(islice(remaining, tuning.basket_batch_baskets))
            if not len(lengths):
                break
            self._objects = _preferred(self._objects, objects_by_name(distinct))
            names = list(map(item_name, distinct))
            is_item = np.array([name not in self._no_items for name in names], bool)
            numbers = np.zeros(len(names), np.uint32)
            numbers[is_item] = self.numbers.of_names(
                Keys.of_texts(names).take(is_item.nonzero()[0])
            )
            longest = max(longest, lengths.max())
            block = BasketBlock(lengths, numbers.take(codes))
            yield block if is_item.all() else block.keeping(is_item[codes])
        if self._is_guess:
            self._refuse_flags(longest)

    def _refuse_flags(self, longest: int) -> None:
        names = self.numbers.names()
        has_others = len(names) > len(FLAG_NAMES) or not FLAG_NAMES.issuperset(names.texts())
        if not self._team.max(has_others) and self._team.max(longest if len(names) else 0) > 2:
            raise UserError(
                "the rows hold only flags, as in a one-hot table; "
                "say layout='onehot', or else layout='lines'"
            )

    def originals(self, names: Keys) -> dict[str, Any]:
        return shared_objects(self._team, self._objects)


def is_basket(value: Any) -> bool:
    """Whether it is a collection, and no string."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _as_list(basket: Any) -> list[Any]:
    if not is_basket(basket):
        raise UserError(f"a basket must be a list or set of items, not {basket!r}")
    if isinstance(basket, dict):  # flags or quantities by item
        return [item for item, cell in basket.items() if is_held(cell)]
    return list(basket)


def objects_by_name(items: Iterable[Any]) -> dict[str, Any]:
    """The items that aren't strings."""
    objects: dict[str, Any] = {}
    for item in items:
        if not isinstance(item, str):
            _preferred(objects, {item_name(item): item})
    return objects


def shared_objects(team: Team, objects: dict[str, Any]) -> dict[str, Any]:
    """All ranks' `objects_by_name`. Collective."""
    return fold(team, objects, _preferred)


def _preferred(objects: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """Add to `objects`. Of 7 and 7.0 it keeps 7, whichever came first."""
    for name, item in more.items():
        known = objects.setdefault(name, item)
        if type(known) is not type(item):
            objects[name] = min(known, item, key=_precedence)
    return objects


def _precedence(item: Any) -> tuple[bool, bool, str]:
    return not isinstance(item, int), not isinstance(item, np.integer), str(type(item))


def label_of_collections(team: Team, frame: Any, name: str | int | None) -> Any:
    """The label of a frame's column with a basket in each cell: the one named, or the only one.

    Collective. None if there is no such column.
    """
    columns = frame.items() if hasattr(frame, "items") else ()
    if (
        is_frame(frame)
        and hasattr(frame, "iloc")
        and all(dtype.kind != "O" for dtype in frame.dtypes)
    ):
        columns = ()  # pandas is slow to hand out thousands of them
    own = {
        label
        for label, cells in columns
        if (name is None or str(name).casefold() == str(label).casefold())
        and getattr(cells, "dtype", np.dtype(object)).kind == "O"
        and is_basket(cells)
        and any(map(is_basket, islice(cells, PROBED_CELLS)))
    }
    labels = set().union(*team.allgather(own))
    return labels.pop() if len(labels) == 1 else None


def collections_in(frame: Any, label: Any) -> list[Any]:
    """That column's baskets. A missing cell is an empty one."""
    cells = () if frame is None or label not in frame else frame[label]
    return [cell if is_basket(cell) or item_name(cell) else () for cell in cells]


def with_lists_of_names(frame: Any, label: Any, baskets: list[Any]) -> Any:
    """The frame with that column as lists of strings, which a `Table` can hold."""
    if not baskets:
        return None
    names = [[item_name(item) for item in _as_list(basket)] for basket in baskets]
    lists = np.fromiter(names, object, len(names))
    if hasattr(frame, "iloc"):
        frame = frame.copy(deep=False)
        frame[label] = lists
        return frame
    return {**frame, label: lists}
