from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._radius import RadiusSearch
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import Array

UNMARKED: int

class Part(RadiusSearch):
    weights: Array | None
    def __init__(
        self, tree: Tree, ball: Ball, weights: Array | None = None, threshold: int = 0
    ) -> None: ...
    def mark(self, marks: Array) -> None: ...
