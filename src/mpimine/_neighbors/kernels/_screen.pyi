from mpimine._utils.arrays import Array

class Float32Points:
    values: Array
    squares: Array
    halves: Array
    def __init__(self, exact: Array, rows: Array, origin: Array, scale: float) -> None: ...
    def __len__(self) -> int: ...

def margin_for(dimensions: int) -> float: ...
def offer_nearest(
    products: Array,
    queries: Float32Points,
    rows: Array,
    points: Float32Points,
    first: int,
    tags: Array,
    rdists: Array,
    names: Array,
) -> None: ...
def offer_queries(
    products: Array,
    queries: Float32Points,
    rows: Array,
    points: Float32Points,
    first: int,
    query_tags: Array,
    rdists: Array,
    names: Array,
) -> None: ...
def merge_heaps(
    rdists: Array, names: Array, rows: Array, more_rdists: Array, more_names: Array
) -> None: ...
