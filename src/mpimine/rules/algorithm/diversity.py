"""`--diverse`: keep a rule only if it links items that no better rules have linked.

Rules join items into groups, as the edges of a spanning forest do in Kruskal's method. A rule is a
link if all its items lie in different groups. So an itemset gives at most one rule, and products
that all sell together give one rule each, mostly with the best seller among them. Of one item's
links only the first few are kept, so that such a family can't fill a page.
"""

from collections.abc import Iterator

import numpy as np

from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, spans
from mpimine._utils.tuning import tuning
from mpimine.rules.algorithm.filters import ItemConstraints
from mpimine.rules.algorithm.sets import Sets
from mpimine.rules.algorithm.table import RuleBlock, SpilledRules
from mpimine.rules.options import RuleOptions

MOST_RULES_OF_ITEM = 5


def keep_diverse(
    team: Team, rules: SpilledRules, constraints: ItemConstraints, options: RuleOptions
) -> SpilledRules:
    """This rank's share of the first diverse rules. Collective.

    The `rules` are sorted over all ranks. In each round all ranks skip those that are
    ruled out so far, and the first rank that has any left offers its next few to everyone.
    """
    forest = RuleForest(rules.first(0), constraints, options)
    top = options.top_rules
    blocks = _small_blocks(rules)
    offer = forest.kept[0]
    # The last rule may still give way to its converse, so one more is sought.
    while top is None or forest.count <= top:
        offer = forest.open_among(offer)
        while not len(offer) and (block := next(blocks, None)) is not None:
            offer = forest.open_among(block)
        first = team.size - team.max(team.size - team.rank if len(offer) else 0)
        if first == team.size:
            break
        forest.add(team.allgather(offer.trimmed() if team.rank == first else None)[first] or offer)
        if team.rank == first:
            offer = offer.take(slice(0))
    own = slab(min(forest.count, top or forest.count), team.rank, team.size)
    kept = RuleBlock.joined(forest.kept).take(slice(own.start, own.stop))
    return SpilledRules([kept.trimmed()], team.workspace)


def _small_blocks(rules: SpilledRules) -> Iterator[RuleBlock]:
    for block in rules.blocks():
        yield from map(block.take, spans(0, len(block), tuning.rule_offered_at_once))


class RuleForest:
    """The rules that are kept so far, and the groups of items that are linked."""

    def __init__(
        self, no_rules: RuleBlock, constraints: ItemConstraints, options: RuleOptions
    ) -> None:
        self.kept = [no_rules]
        self.count = 0
        self._order = options.order or "leverage"
        self._parents = np.arange(len(constraints.on_left))
        # Every rule has all the required items, so one of those stands for all.
        self._is_counted = np.ones(len(self._parents), bool)
        self._is_counted[constraints.required[1:]] = False
        # The items that the user asks about may be in any number of rules.
        self._rules_left = np.full(len(self._parents), float(MOST_RULES_OF_ITEM))
        self._rules_left[constraints.required] = np.inf
        if options.consequent_column is not None:
            self._rules_left[constraints.may_move_right] = np.inf
        self._last = (-1, 0.0, 0)  # the last kept rule's itemset row, sort key and antecedent count

    def open_among(self, rules: RuleBlock) -> RuleBlock:
        """Those of the rules that may yet be kept."""
        sets = self._items_of(rules)
        owners = np.repeat(np.arange(len(rules)), sets.lengths())
        groups = np.sort(owners * len(self._parents) + self._groups_of(sets.items))
        is_open = np.ones(len(rules), bool)
        is_open[owners[1:][groups[1:] == groups[:-1]]] = False
        return rules.take(is_open | (rules.itemset_rows[rules.columns["itemset"]] == self._last[0]))

    def add(self, rules: RuleBlock) -> None:
        """Go through the next rules in order, and keep those that link separate groups."""
        sets, counts = self._items_of(rules), rules.counts()
        facts = zip(
            rules.itemset_rows[rules.columns["itemset"]].tolist(),
            counts.sort_key(self._order).tolist(),
            counts.antecedent_count.tolist(),
            strict=True,
        )
        chosen: list[int] = []
        for number, (row, key, given) in enumerate(facts):
            items = sets.items[sets.offsets[number] : sets.offsets[number + 1]]
            if (row, key) == self._last[:2]:  # a tie within an itemset goes to the more confident
                if given >= self._last[2]:
                    continue
                if chosen:
                    chosen.pop()
                else:
                    self.kept[-1] = self.kept[-1].take(slice(-1))
            elif self._link(items.tolist()) and self._rules_left[items].all():
                self._rules_left[items] -= 1
                self.count += 1
            else:
                continue
            chosen.append(number)
            self._last = row, key, given
        if chosen:
            self.kept.append(rules.take(np.array(chosen)).trimmed())

    def _items_of(self, rules: RuleBlock) -> Sets:
        sets = rules.itemsets.take(rules.columns["itemset"])
        is_counted = self._is_counted[sets.items]
        lengths = sets.lengths() - np.count_nonzero(~self._is_counted)
        return Sets.of(lengths, sets.items[is_counted])

    def _groups_of(self, items: Array) -> Array:
        groups = self._parents[items]
        while ((above := self._parents[groups]) != groups).any():
            groups = above
        self._parents[items] = groups
        return groups

    def _link(self, items: list[int]) -> bool:
        """Join the items' groups and return True, unless two of the items share a group."""
        groups = set()
        for item in items:
            group = item
            while (above := int(self._parents[group])) != group:
                group = above
            self._parents[item] = group
            groups.add(group)
        if len(groups) < len(items):
            return False
        self._parents[list(groups)] = min(groups)
        return True
