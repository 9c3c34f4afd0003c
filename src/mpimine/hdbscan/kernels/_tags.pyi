from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import Array

class TagSearch:
    def __init__(self, tree: Tree, ball: Ball, tags: Array) -> None: ...
    def lowest(self, queries: Array, totals: Array) -> Array: ...
