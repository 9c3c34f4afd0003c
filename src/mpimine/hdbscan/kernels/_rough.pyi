from mpimine._utils.arrays import Array

class Rough:
    rough: Array
    halves: Array
    def __init__(self, exact: Array, origin: Array, scale: float) -> None: ...
    def __len__(self) -> int: ...
    def offer(
        self, tile: Array, first: int, queries: Rough, tags: Array, totals: Array, names: Array
    ) -> None: ...
    def answer(
        self,
        tile: Array,
        first: int,
        queries: Rough,
        query_cores: Array,
        query_labels: Array,
        cores: Array,
        half_cores: Array,
        labels: Array,
        lowest: Array,
        answers: Array,
    ) -> None: ...

def margin_for(dimensions: int) -> float: ...
def merge_heaps(totals: Array, names: Array, more_totals: Array, more_names: Array) -> None: ...
