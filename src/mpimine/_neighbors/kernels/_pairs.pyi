from mpimine._neighbors.ball import Ball
from mpimine._neighbors.cells import Cells
from mpimine._neighbors.kernels._screen import Float32Points
from mpimine._utils.arrays import Array, DType

PAIR: DType

class Batch(Float32Points):
    places: Array
    def __init__(
        self, exact: Array, rows: Array, places: Array, origin: Array, scale: float
    ) -> None: ...

class PairFinder:
    def __init__(self, balls: list[Ball], cells: Cells) -> None: ...
    def pairs(
        self, products: Array, first: Batch, first_rows: Array, second: Batch, second_rows: Array
    ) -> Array: ...
