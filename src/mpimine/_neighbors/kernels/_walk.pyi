from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import Array

class Walk:
    tree: Tree
    def __init__(self, tree: Tree, ball: Ball) -> None: ...
    def clearances(self, boxes: Array) -> Array: ...
