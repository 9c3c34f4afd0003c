from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array

class TagSearch:
    def __init__(self, tree: Tree, radius_test: RadiusTest, tags: Array) -> None: ...
    def lowest(self, queries: Array, rdists: Array) -> Array: ...
