from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import Array

def search_nearest(
    tree: Tree, ball: Ball, queries: Array, bounds: Array, k: int
) -> tuple[Array, Array]: ...
def gaps_to_boxes(ball: Ball, queries: Array, boxes: Array) -> Array: ...
