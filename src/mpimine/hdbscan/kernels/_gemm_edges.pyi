from mpimine._neighbors.kernels._screen import Float32Points
from mpimine._utils.arrays import Array

def bound_block(
    queries: Float32Points,
    cells: Array,
    with_own: Array,
    with_block: Array,
    projections: Array,
    spacings: Array,
    bounds: Array,
) -> None: ...
def askers_of_block(
    bounds: Array, least_core: float, label: int, query_labels: Array, lowest: Array, answers: Array
) -> Array: ...
def lower_answers(
    products: Array,
    queries: Float32Points,
    rows: Array,
    query_cores: Array,
    query_labels: Array,
    points: Float32Points,
    first: int,
    cores: Array,
    half_cores: Array,
    labels: Array,
    lowest: Array,
    answers: Array,
) -> None: ...
def askers_below_limits(
    bounds: Array,
    query_cores: Array,
    query_labels: Array,
    block_limits: Array,
    tree_indices: Array,
    first: int,
) -> Array: ...
def lower_limits(
    products: Array,
    queries: Float32Points,
    rows: Array,
    query_cores: Array,
    query_labels: Array,
    points: Float32Points,
    first: int,
    cores: Array,
    half_cores: Array,
    labels: Array,
    block_limits: Array,
    limits: Array,
    ends: Array,
) -> None: ...
def minimax_heights(heights: Array) -> Array: ...
