from mpimine._utils.arrays import Array, DType
from mpimine.dbscan.kernels._partition_tree import PartitionTree

DENSE_LEAF: DType

def find_dense_leaves(partition: PartitionTree, boxes: Array) -> tuple[Array, Array]: ...
def cores_under(partition: PartitionTree, nodes: Array) -> Array: ...
def screen_dense_leaves(
    partition: PartitionTree, boxes: Array, leaf_points: Array, elements: Array, forest: Array
) -> Array: ...
