from collections.abc import Callable

from mpimine._utils.arrays import Array

class WriterFull(Exception): ...

class TrieWriter:
    size: int
    itemsets: int
    def __init__(
        self,
        item_count: int,
        limit: int,
        most_held: int = ...,
        overflow: Callable[[Array], None] | None = None,
    ) -> None: ...
    def extend(self, records: Array) -> None: ...
    def flush(self) -> None: ...
    def records(self) -> Array: ...
