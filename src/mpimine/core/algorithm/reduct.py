"""One reduct: grow a set from the attributes that it must have, then drop what became needless.

Growth by discernibility favours attributes with many values, even random ones. Growth by entropy
favours those that tell about the decision. Both are tried.
"""

from collections.abc import Iterator
from dataclasses import field

import numpy as np

from mpimine._data.tables.impurity import Classes, Impurity, measure
from mpimine._data.tables.packed import PackedBlocks
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array
from mpimine._utils.records import record


@record
class ReductSearch:
    """Sets of attributes that lose at most `allowed` by the criterion. Methods are collective."""

    team: Team
    packed: PackedBlocks
    criterion: str
    allowed: int
    needed: list[int]  # the attributes that every such set has
    _known: dict[frozenset[int], Impurity] = field(default_factory=dict)

    def best(self, guides: list[str]) -> list[int]:
        """The shortest of the reducts grown by each guide, in the order of its growth."""
        if self._loss([]) <= self.allowed:
            return self.needed
        start = Classes.of(self.team, self.packed, self.needed)
        attributes = self.packed.layout.order[:-1]
        others = attributes[~np.isin(attributes, self.needed)]
        outcomes = start.impurity_with_each(others, to_compare=True)
        found = [
            self._pruned(self._grown(start, others, outcomes, guide))
            for guide in progress.over(guides)
        ]
        return self.needed + min(found, key=lambda added: (len(added), self._loss(added)))

    def _impurity(self, added: list[int]) -> Impurity:
        key = frozenset(added)
        if key not in self._known:
            self._known[key] = measure(self.team, self.packed, self.needed + added)
        return self._known[key]

    def _loss(self, added: list[int]) -> int:
        return self._impurity(added).loss(self.criterion)

    def _grown(self, classes: Classes, others: Array, outcomes: Impurity, guide: str) -> list[int]:
        """Add the attribute that leaves the least by the guide, the earliest on a tie."""
        added: list[int] = []
        while True:
            # One that tells no pair apart now never will.
            useful = np.flatnonzero(outcomes.conflicts < self._impurity(added).conflicts)
            losses = outcomes.loss(guide)[useful]
            ties = useful[losses == losses.min()]
            best = ties[others[ties].argmin()]
            added.append(int(others[best]))
            self._known[frozenset(added)] = Impurity(*map(int, outcomes.at(best)))
            if self._loss(added) <= self.allowed:
                return added
            others = others[useful[useful != best]]
            classes = classes.refined(added[-1:])
            outcomes = classes.impurity_with_each(others, to_compare=True)

    def _pruned(self, added: list[int]) -> list[int]:
        """Of two attributes that can stand in for each other, the earlier column stays."""
        # Without the last attribute, the set fell short.
        for attribute in progress.over(sorted(added[:-1], reverse=True)):
            rest = [other for other in added if other != attribute]
            if self._loss(rest) <= self.allowed:
                added = rest
        return added


def impurity_by_step(team: Team, packed: PackedBlocks, attributes: list[int]) -> Iterator[Impurity]:
    """The impurity under the first attribute, the first two, and so on. Collective."""
    classes = Classes.of(team, packed, [])
    for attribute in progress.over(attributes, name="measuring its steps"):
        yield classes.impurity_with_each(np.array([attribute])).at(0)
        classes = classes.refined([attribute])
