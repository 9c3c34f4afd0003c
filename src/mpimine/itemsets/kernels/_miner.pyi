from mpimine._utils.arrays import Array
from mpimine.itemsets.kernels._writer import TrieWriter

class Miner:
    def __init__(
        self,
        out: TrieWriter,
        stream: Array,
        wanted: Array,
        target: str,
        min_count: int,
        min_length: int,
        max_length: int,
    ) -> None: ...
    def mine(self, tasks: Array, seconds: float) -> tuple[Array, Array]: ...
    def trial(self, task: Array, seconds: float, out: TrieWriter) -> tuple[float, Array]: ...
