from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array

class PacketWalk:
    tree: Tree
    def __init__(self, tree: Tree, radius_test: RadiusTest) -> None: ...
    def clearances(self, boxes: Array) -> Array: ...
