from mpimine._neighbors.cells import KMeansCells
from mpimine._neighbors.kernels._screen import Float32Points
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, DType

PAIR: DType

class GemmBatch(Float32Points):
    sorted_indices: Array
    def __init__(
        self, exact: Array, rows: Array, sorted_indices: Array, origin: Array, scale: float
    ) -> None: ...

class PairFinder:
    def __init__(self, radius_tests: list[RadiusTest], cells: KMeansCells) -> None: ...
    def pairs(
        self,
        products: Array,
        first: GemmBatch,
        first_rows: Array,
        second: GemmBatch,
        second_rows: Array,
    ) -> Array: ...
