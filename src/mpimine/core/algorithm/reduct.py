"""One reduct: grow a set from the attributes that it must have, then drop what became needless.

Growth by discernibility favours attributes with many values, even random ones. Growth by entropy
favours those that tell about the decision. Both are tried.
"""

from collections.abc import Iterator
from dataclasses import field

import numpy as np

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.classes import Classes
from mpimine._data.tables.measures import Mixing, measure
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.records import record


@record
class ReductSearch:
    """Sets of attributes that lose at most `allowed` by the criterion. Methods are collective."""

    team: Team
    cells: CellBlocks
    criterion: str
    allowed: int
    needed: list[int]  # the attributes that every such set has
    _known: dict[frozenset[int], Mixing] = field(default_factory=dict)

    def best(self, guides: list[str]) -> list[int]:
        """The shortest of the reducts grown by each guide, in the order of its growth."""
        if self._loss([]) <= self.allowed:
            return self.needed
        start = Classes.of(self.team, self.cells, self.needed)
        attributes = self.cells.layout.order[:-1]
        others = attributes[~np.isin(attributes, self.needed)]
        outcomes = start.mixing_with_each(others, to_compare=True)
        found = [self._pruned(self._grown(start, others, outcomes, guide)) for guide in guides]
        return self.needed + min(found, key=lambda added: (len(added), self._loss(added)))

    def _mixing(self, added: list[int]) -> Mixing:
        key = frozenset(added)
        if key not in self._known:
            self._known[key] = measure(self.team, self.cells, self.needed + added)
        return self._known[key]

    def _loss(self, added: list[int]) -> int:
        return self._mixing(added).loss(self.criterion)

    def _grown(self, classes: Classes, others: Array, outcomes: Mixing, guide: str) -> list[int]:
        """Add the attribute that leaves the least by the guide, the earliest on a tie."""
        added: list[int] = []
        while True:
            # One that tells no pair apart now never will.
            useful = np.flatnonzero(outcomes.conflicts < self._mixing(added).conflicts)
            losses = outcomes.loss(guide)[useful]
            ties = useful[losses == losses.min()]
            best = ties[others[ties].argmin()]
            added.append(int(others[best]))
            self._known[frozenset(added)] = Mixing(*map(int, outcomes.at(best)))
            if self._loss(added) <= self.allowed:
                return added
            others = others[useful[useful != best]]
            classes = classes.refined(added[-1:])
            outcomes = classes.mixing_with_each(others, to_compare=True)

    def _pruned(self, added: list[int]) -> list[int]:
        """Of two attributes that can stand in for each other, the earlier column stays."""
        for attribute in sorted(added[:-1], reverse=True):  # without the last, it fell short
            rest = [other for other in added if other != attribute]
            if self._loss(rest) <= self.allowed:
                added = rest
        return added


def mixing_by_step(team: Team, cells: CellBlocks, attributes: list[int]) -> Iterator[Mixing]:
    """The mixing under the first attribute, the first two, and so on. Collective."""
    classes = Classes.of(team, cells, [])
    for attribute in attributes:
        yield classes.mixing_with_each(np.array([attribute])).at(0)
        classes = classes.refined([attribute])
