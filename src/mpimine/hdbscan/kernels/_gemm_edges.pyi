from mpimine._neighbors.kernels._screen import Float32Points
from mpimine._utils.arrays import Array

def lower_answers(
    products: Array,
    queries: Float32Points,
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
