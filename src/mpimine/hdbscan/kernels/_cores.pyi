from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import Array
from mpimine.hdbscan.kernels._walk import Walk

class CoreSearch(Walk):
    pairs: int
    is_done: bool
    def __init__(self, tree: Tree, ball: Ball, k: int) -> None: ...
    def own_points(self, cores: Array, clearances: Array, most: int) -> tuple[Array, Array]: ...
    def nearest(self, queries: Array, bounds: Array) -> Array: ...
