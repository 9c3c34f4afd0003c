from mpimine._utils.arrays import Array, DType
from mpimine.dbscan.kernels._part import Part

PATCH: DType

def find_patches(part: Part, boxes: Array) -> tuple[Array, Array]: ...
def cores_under(part: Part, nodes: Array) -> Array: ...
def screen_patches(
    part: Part, boxes: Array, scouts: Array, marks: Array, forest: Array
) -> Array: ...
