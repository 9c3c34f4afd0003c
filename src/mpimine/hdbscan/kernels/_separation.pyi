from mpimine._neighbors.kernels._screen import Float32Points
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array

class PlacedTree:
    ranges: memoryview
    def __init__(self, tree: Tree, places: Array) -> None: ...
    def top_nodes(self, most_points: int) -> Array: ...

class SeparationSearch:
    def __init__(self, radius_test: RadiusTest, levels: Array, separations: Array) -> None: ...
    def reaching(self, visitors: PlacedTree, boxes: Array, ranges: Array) -> Array: ...
    def by_trees(self, visitors: PlacedTree, own: PlacedTree) -> None: ...
    def by_gemm(
        self,
        products: Array,
        visitors: Float32Points,
        visitor_places: Array,
        first_row: int,
        own: Float32Points,
        own_places: Array,
        first_column: int,
    ) -> None: ...
