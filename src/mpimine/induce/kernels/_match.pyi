from mpimine._utils.arrays import Array

def vote(
    codes: Array,
    code_count: int,
    misses: int,
    offsets: Array,
    starts: Array,
    stops: Array,
    decisions: Array,
    strengths: Array,
    decision_count: int,
) -> tuple[Array, Array, Array]: ...
