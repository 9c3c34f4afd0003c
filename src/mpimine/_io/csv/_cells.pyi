from mpimine._utils.arrays import Array

def split(
    data: bytes | memoryview, delimiter: int, comment: bytes, keep_empty: bool
) -> tuple[Array, Array, Array, Array]: ...
def by_column(
    text: Array, bounds: Array, firsts: Array, stops: Array, positions: Array
) -> tuple[Array, Array]: ...
def rows_with(
    text: Array, bounds: Array, offsets: Array, position: int, wanted: bytes
) -> Array: ...
