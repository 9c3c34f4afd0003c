"""Compare the table with and without each attribute, by one criterion."""

from fractions import Fraction
from math import floor
from typing import Any

import numpy as np

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.classes import Classes
from mpimine._data.tables.coded import CodedTable
from mpimine._data.tables.measures import Mixing, in_bits, measure
from mpimine._utils.records import record
from mpimine.core.algorithm.halving import Losses, find_losses
from mpimine.core.algorithm.reduct import ReductSearch
from mpimine.core.algorithm.regions import Approximations
from mpimine.core.algorithm.shares import decided_by_shares


@record
class ExactTest:
    """A set of attributes loses nothing just when these cells mix no more under it than this."""

    cells: CellBlocks
    criterion: str
    least: int
    core: list[int]


class Comparison:
    """What the attributes tell about the decision. Making one is collective."""

    def __init__(self, table: CodedTable, criterion: str) -> None:
        team, cells = table.team, table.cells
        self.table, self.criterion = table, criterion
        by_decision = cells.by_decision
        self.objects = team.sum(by_decision.weights.sum())
        self.unsplit = measure(team, CellBlocks(team.workspace, cells.layout, by_decision), [])
        attributes = np.arange(cells.layout.decision)
        self.alone = Classes.of(team, cells, []).mixing_with_each(attributes)

        approximations = Approximations(table, by_decision)
        self.losses = find_losses(team, cells, criterion, approximations.add_boundary)
        self.approximations = approximations.by_name()
        self.exact = self._exact_test()

    def _exact_test(self) -> ExactTest:
        cells, criterion, losses = self.table.cells, self.criterion, self.losses
        if criterion == "entropy":
            criterion = "discernibility"
            if losses.whole.conflicts:
                cells = decided_by_shares(self.table.team, cells)
                losses = find_losses(self.table.team, cells, criterion)
        return ExactTest(
            cells, criterion, losses.whole.loss(criterion), _needed(losses, criterion, 0)
        )

    def gain(self, mixing: Mixing, criterion: str) -> Any:
        """A criterion's measure of the attributes that leave this mixing, or a list for several."""
        gain = self._most(criterion) - mixing.loss(criterion)
        if criterion == "entropy":
            return in_bits(gain, self.objects).tolist()
        return gain if isinstance(gain, int) else gain.tolist()

    def _most(self, criterion: str) -> int:
        return self.objects if criterion == "positive-region" else self.unsplit.loss(criterion)

    def gains_without(self, criterion: str) -> list[Any]:
        """The measure of all attributes but each."""
        added = self.losses.added
        entropy = np.zeros_like(added.entropy)  # outside the core, any is due to rounding
        entropy[self.exact.core] = added.entropy[self.exact.core]
        return self.gain(self.losses.whole.plus(added._replace(entropy=entropy)), criterion)

    def reduct(self, tolerance: Fraction) -> list[int]:
        """One reduct, in the order of its growth, from the most significant. Collective."""
        team, criterion, exact = self.table.team, self.criterion, self.exact
        least = self.losses.whole.loss(criterion)
        spare = floor((self._most(criterion) - least) * tolerance)
        # Where the attributes tell nothing, their bits of information are only rounding.
        is_rounding = criterion == "entropy" and spare > 0 and self._tells_nothing()
        if spare > 0 and not is_rounding:
            needed = _needed(self.losses, criterion, spare)
            search = ReductSearch(team, self.table.cells, criterion, least + spare, needed)
        else:
            search = ReductSearch(team, exact.cells, exact.criterion, exact.least, list(exact.core))
        search.needed.sort(key=lambda attribute: -self.losses.added.loss(criterion)[attribute])
        guides = ["entropy"] if criterion == "entropy" else [criterion, "entropy"]
        return search.best(guides)

    def _tells_nothing(self) -> bool:
        return measure(self.table.team, self.exact.cells, []).conflicts == 0

    def witness_values(self) -> dict[int, dict[str, list[str]]]:
        """For each core attribute, its `values` and the `decisions` in its witness. Collective."""
        table, decision = self.table, self.table.cells.layout.decision
        pairs = {
            attribute: self.losses.witnesses[attribute].tolist() for attribute in self.exact.core
        }
        cells = table.cells_of_rows({row for pair in pairs.values() for row in pair})
        place_of = {row: place for place, row in enumerate(cells.first_rows.tolist())}
        places = {a: [place_of[row] for row in pair] for a, pair in pairs.items()}
        codes = {a: cells.codes(a)[places[a]] for a in pairs} | {decision: cells.decisions}
        spelled = table.spell(codes)
        return {
            attribute: {
                "values": [spelled[attribute][code] for code in codes[attribute].tolist()],
                "decisions": [spelled[decision][code] for code in codes[decision][two].tolist()],
            }
            for attribute, two in places.items()
        }


def _needed(losses: Losses, criterion: str, spare: int) -> list[int]:
    """The attributes without which more than `spare` is lost."""
    return np.flatnonzero(losses.added.loss(criterion) > spare).tolist()
