"""One reduct: grow a set from the attributes that it must have, then drop what became needless.

Growth by discernibility favours attributes with many values, even random ones. Growth by entropy
favours those that tell about the decision. Both are tried. But a short set may merely tell the rows
apart, and then says little of new ones. An *informative* reduct comes from the top of a ranking.
"""

from bisect import bisect_left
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

    def shortest(self, guides: list[str], avoided: list[int]) -> list[int]:
        """The shortest of the reducts grown by each guide, in the order of its growth.

        The `avoided` attributes are added only if all the others fall short.
        """
        if self._loss([]) <= self.allowed:
            return self.needed
        start = Classes.of(self.team, self.packed, self.needed)
        attributes = self.packed.layout.order[:-1]
        others = attributes[~np.isin(attributes, self.needed)]
        preferred = others[~np.isin(others, avoided)]
        if len(preferred) < len(others) and self._loss(preferred.tolist()) <= self.allowed:
            others = preferred
        outcomes = start.impurity_with_each(others, to_compare=True)
        found = [self._grown(start, others, outcomes, guide) for guide in progress.over(guides)]
        return self.needed + min(found, key=lambda added: (len(added), self._loss(added)))

    def informative(self, ranked: list[int]) -> list[int]:
        """The reduct that is left if each attribute goes that can, from the last of a ranking."""
        others = [attribute for attribute in ranked if attribute not in self.needed]
        count = bisect_left(
            range(len(others)), True, key=lambda n: self._loss(others[:n]) <= self.allowed
        )
        return self.needed + self._pruned(others[:count], others[:count][-2::-1])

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
                # Of two attributes that can stand in for each other, the earlier column stays.
                return self._pruned(added, sorted(added[:-1], reverse=True))
            others = others[useful[useful != best]]
            classes = classes.refined(added[-1:])
            outcomes = classes.impurity_with_each(others, to_compare=True)

    def _pruned(self, added: list[int], tried: list[int]) -> list[int]:
        """Drop those of the `tried` that can go. Without its last attribute, a set fell short."""
        for attribute in progress.over(tried):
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
