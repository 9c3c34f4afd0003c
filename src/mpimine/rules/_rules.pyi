from fractions import Fraction

from mpimine.arrays import Array
from mpimine.itemsets._lattice import Lattice
from mpimine.parallel.allowance import Allowance

class RuleMaker:
    tested: int
    best_failure: float
    def __init__(
        self,
        lattice: Lattice,
        transactions: int,
        confidence: Fraction,
        lift: Fraction,
        max_consequent: int,
        on_left: Array,
        on_right: Array,
        non_redundant: bool,
        allowance: Allowance,
        prune: bool = True,
    ) -> None: ...
    def make(self, rows: Array) -> Array: ...
