from mpimine._utils.arrays import Array

def count_pairs(
    offsets: Array, partners: Array, bounds: Array, items: Array, counts: Array
) -> None: ...
def ridge_weights(
    offsets: Array,
    partners: Array,
    counts: Array,
    item_counts: Array,
    bounds: Array,
    antecedents: Array,
    rule_counts: Array,
    ridge: float,
) -> Array: ...

class Scorer:
    def __init__(
        self,
        offsets: Array,
        consequents: Array,
        weights: Array,
        base: Array,
        fallback: Array,
        adds: bool,
    ) -> None: ...
    def suggest(self, offsets: Array, items: Array, top: int) -> tuple[Array, Array, Array]: ...
