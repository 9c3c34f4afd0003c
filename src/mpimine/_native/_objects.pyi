from collections.abc import Iterable
from typing import Any

from mpimine._utils.arrays import Array

def number_items(baskets: Iterable[list[Any]]) -> tuple[Array, Array, list[Any]]: ...
def frozensets(labels: Array, offsets: Array, items: Array) -> Array: ...
