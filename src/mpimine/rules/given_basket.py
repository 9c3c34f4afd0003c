"""The forms of a basket that `Rules.recommend` takes: items, a dict, or a row of a frame."""

from collections.abc import Collection, Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from mpimine._data.baskets.names import is_held, item_name
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._utils.errors import UserError

ONLY_ONE = "recommend takes one basket; for many, use mpimine.apply(rules, baskets)"


def names_in(basket: Any, known: Collection[str], scheme: ItemScheme) -> set[str]:
    """The names of a basket's items. `known` has the model's, which tell a row from a list."""
    if getattr(basket, "ndim", 1) == 2:
        if basket.shape[0] != 1 or not hasattr(basket, "iloc"):
            raise UserError(ONLY_ONE)
        basket = basket.iloc[0].to_dict()
    if hasattr(basket, "iloc") and _is_row(basket, known, scheme):
        basket = basket.to_dict()
    if isinstance(basket, Mapping):
        return _names_in_row(basket, scheme)
    is_one_item = isinstance(basket, str | bytes) or not isinstance(basket, Iterable)
    items = [basket] if is_one_item else list(basket)
    if any(_is_basket(item, known) for item in items):
        raise UserError(ONLY_ONE)
    if _are_flags(items):
        raise UserError(
            "this basket is a one-hot row with no names; give the items that it holds, "
            "such as np.flatnonzero(row), or a dict from item to flag"
        )
    return set(map(item_name, items))


def _is_row(series: Any, known: Collection[str], scheme: ItemScheme) -> bool:
    """Whether a pandas Series has the items or columns as its labels, and not as its values."""
    if _are_flags(series.tolist()):
        return True
    labels = [label for label in series.index if isinstance(label, str)]
    return any(label in known or label in scheme.valued for label in labels)


def _names_in_row(row: Mapping[Any, Any], scheme: ItemScheme) -> set[str]:
    """A column of the model gives the item `COLUMN=value`. Any other label is an item, if held."""
    cells = {label: cell for label, cell in row.items() if label in scheme.valued}
    held = [label for label, cell in row.items() if label not in cells and is_held(cell)]
    return {*scheme.items_of(cells), *map(item_name, held)}


def unknown_columns(
    context: Mapping[Any, Any], known: Collection[str], scheme: ItemScheme
) -> list[str]:
    """Those of a context's columns that the model was made without."""
    columns = (str(column).strip() for column in context)
    return [
        column
        for column in columns
        if column not in scheme.valued and not any(name.startswith(f"{column}=") for name in known)
    ]


def _is_basket(item: Any, known: Collection[str]) -> bool:
    if isinstance(item, tuple | frozenset):  # which may be an item too
        return item_name(item) not in known and any(item_name(each) in known for each in item)
    return isinstance(item, list | Set | Mapping) or getattr(item, "ndim", 0) > 0


def _are_flags(values: list[Any]) -> bool:
    """Whether these are all 0 or 1, and too many, or of the wrong type, to be those two items."""
    if not all(isinstance(value, Real | np.bool_) and value in (0, 1) for value in values):
        return False
    return len(values) > 2 or (len(values) == 2 and isinstance(values[0], bool | np.bool_))
