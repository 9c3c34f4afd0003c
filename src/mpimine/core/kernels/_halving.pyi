from mpimine._data.tables.kernels._groups import Groups
from mpimine._utils.arrays import Array

class Halving(Groups):
    def solve(
        self, starts: Array, low: int, high: int, criterion: str, added: Array, witnesses: Array
    ) -> Array: ...
