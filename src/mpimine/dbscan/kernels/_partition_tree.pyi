from mpimine._neighbors.kernels._radius import RadiusSearch
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array

NO_LOCAL_LABEL: int

class PartitionTree(RadiusSearch):
    weights: Array | None
    is_all_core: bool
    def __init__(
        self, tree: Tree, radius_test: RadiusTest, weights: Array | None = None, threshold: int = 0
    ) -> None: ...
    def set_local_labels(self, local_labels: Array) -> None: ...
