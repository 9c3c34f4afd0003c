"""Baskets that the caller holds as Python collections."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mpimine.errors import UserError
from mpimine.io.baskets.builder import BasketBuilder, Baskets
from mpimine.native.keys import Keys
from mpimine.parallel.shuffle import fold
from mpimine.parallel.team import Team


def item_name(item: Any) -> str:
    """An item's name: "" for None and NaN, which pad rows and are no items."""
    return "" if item is None or item != item else str(item).strip()


def read_collections(team: Team, baskets: Iterable[Iterable[Any]]) -> Baskets:
    numbers: dict[Any, int] = {}
    items: list[int] = []
    ends = [0]
    for basket in baskets:
        if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
            raise UserError(f"a basket must be a list or set of items, not {basket!r}")
        items += [numbers.setdefault(item, len(numbers)) for item in basket]
        ends.append(len(items))
    names = [item_name(item) for item in numbers]
    flat = np.array(items, np.uint32)
    named = np.array(list(map(bool, names)), bool)[flat]
    builder = BasketBuilder()
    builder.add_numbered(np.diff(np.append(0, np.cumsum(named))[ends]), flat[named], Keys.of_texts(names))
    result = builder.finish(team)
    result.originals = share_originals(team, numbers)
    return result


def share_originals(team: Team, items: Iterable[Any]) -> dict[str, Any]:
    return fold(team, {item_name(item): item for item in items if not isinstance(item, str)}, dict.__or__)
