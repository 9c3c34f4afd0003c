from mpimine._utils.arrays import Array

_Rules = tuple[Array, Array, Array]

CHUNK: int

class Cover:
    def __init__(
        self, planes: Array, first_planes: Array, weights: Array, present: Array
    ) -> None: ...
    def extended(
        self, rules: _Rules, offsets: Array, tests: Array, outcomes: Array, open_examples: Array
    ) -> Array: ...
    def shortened(self, rules: _Rules) -> Array: ...
    def close_covered(
        self, rules: _Rules, open_examples: Array, only_correct: bool = True
    ) -> Array: ...
    def sole(self, rules: _Rules, open_examples: Array) -> Array: ...
