"""The index that recommendations come from.

A suggestion is an antecedent and an item, with the best rule that leads from the one to the other.
All suggestions are ranked once. A basket's recommendations are then the first suggestions whose
antecedent it holds and whose item it lacks, with each item once.

The rules of `--recommender` have weights instead, from which each item gets a score.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpimine._framework.pickles import reduced
from mpimine._mpi.shuffle import fold, send_to_all
from mpimine._mpi.sort import stable_order
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.table import SIDES, RuleBlock, SpilledRules
from mpimine.rules.kernels._index import Suggester
from mpimine.rules.kernels._tree import PrefixTree
from mpimine.rules.kernels._weights import Scorer
from mpimine.rules.measures import RANKING

NO_ITEMS = np.empty(0, np.uint32)
WEIGHT_STEP = 2.0**-30


class Recommendation(NamedTuple):
    """An item to suggest, and the rule behind it.

    >>> from mpimine.rules import association_rules
    >>> rules = association_rules([["tea", "jam"], ["tea", "jam"], ["tea"], ["egg"]], min_count=2)
    >>> rules.recommend(["jam"])[0].antecedent
    ('jam',)
    """

    item: Any
    antecedent: tuple[Any, ...]
    consequent: tuple[Any, ...]
    confidence: float
    lift: float
    support: float

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("rules.Recommendation", *self)


class Suggestions(NamedTuple):
    """Rule i suggests the item `items[i]`, which is in its consequent."""

    rules: RuleBlock
    items: Array

    @classmethod
    def joined(cls, parts: Sequence["Suggestions"]) -> "Suggestions":
        """Those of one or more parts, end to end."""
        rules = RuleBlock.joined([part.rules for part in parts])
        return cls(rules, np.concatenate([part.items for part in parts]))

    def trimmed(self) -> "Suggestions":
        """The same suggestions, without the itemsets that none of their rules uses."""
        return Suggestions(self.rules.trimmed(), self.items)

    def take(self, numbers: Array) -> "Suggestions":
        """Some of the suggestions."""
        return Suggestions(self.rules.take(numbers), self.items[numbers])


class RecommendationIndex:
    """Suggestions, numbered from the best. After those of the rules come the `fallback` items."""

    def __init__(
        self, suggestions: Suggestions, item_names: list[str], fallback: Array = NO_ITEMS
    ) -> None:
        self.suggestions = suggestions
        self.item_numbers = {name: number for number, name in enumerate(item_names)}
        self.unknown = len(item_names)  # the number of any other item
        self.items = np.concatenate([suggestions.items, fallback]).astype(np.uint32)
        self._build()

    def _build(self) -> None:
        suggestions = self.suggestions
        # Many suggestions share an antecedent, and in the order of their rows those share prefixes.
        rows = suggestions.rules.columns["antecedent_row"]
        _, firsts, numbers = np.unique(rows, return_index=True, return_inverse=True)
        antecedents = suggestions.rules.take(firsts).side("antecedent")
        tree = PrefixTree(len(antecedents.items))
        nodes = np.zeros(len(self.items), np.uint32)  # the root, which every basket reaches
        nodes[: len(rows)] = tree.walk(antecedents.offsets, antecedents.items, add=True)[numbers]
        self._suggester = Suggester(tree, nodes, self.items, self.unknown)

    def serving(self, excluded: Array, fallback: Array) -> "RecommendationIndex":
        """An index that never suggests the `excluded` items, and has another `fallback`."""
        allowed = np.flatnonzero(~np.isin(self.suggestions.items, excluded))
        suggestions = self.suggestions.take(allowed) if len(excluded) else self.suggestions
        return RecommendationIndex(suggestions, list(self.item_numbers), fallback)

    def by_value(self, itemsets: Itemsets) -> "RecommendationIndex":
        """An index that ranks by confidence times an item's mean value, and not by any weights."""
        means = mean_values(itemsets)
        rules, items = self.suggestions
        ranked = self.suggestions.take(
            stable_order([-rules.counts().measure("confidence") * means[items]])
        )
        fallback = self.items[len(items) :]
        fallback = fallback[stable_order([-(means * itemsets.item_counts)[fallback]])]
        return RecommendationIndex(ranked, list(self.item_numbers), fallback)

    def numbers_of(self, names: Iterable[str]) -> Array:
        """The number of the item with each name, or `unknown`."""
        return np.array([self.item_numbers.get(name, self.unknown) for name in names], np.uint32)

    def suggest(self, offsets: Array, items: Array, top: int | None) -> tuple[Array, Array]:
        """The offsets and numbers of each basket's best suggestions, for items that it lacks.

        Basket i is `items[offsets[i]:offsets[i + 1]]`. Unknown items are passed over.
        """
        most = max(len(self.item_numbers), 1)
        return self._suggester.suggest(offsets, items, min(top or most, most))

    def recommendations(self, numbers: Array, labels: Array) -> list[Recommendation]:
        """Some suggestions of the rules, with the items that `labels` has for their numbers."""
        rules = self.suggestions.rules.take(numbers)
        sides = [map(tuple, rules.side(side).labelled(labels)) for side in SIDES]
        counts = rules.counts()
        measures = [counts.measure(name).tolist() for name in ("confidence", "lift", "support")]
        return list(map(Recommendation, labels[self.items[numbers]], *sides, *measures))


class ScoredIndex(RecommendationIndex):
    """The index of a recommender. Its suggestions go by antecedent, and each has a weight.

    An item's score is its `base`, plus its rules' weights: all if `adds`, or else the highest.
    """

    def __init__(
        self,
        suggestions: Suggestions,
        item_names: list[str],
        fallback: Array,
        weights: Array,
        base: Array,
        adds: bool,
    ) -> None:
        self._weights, self._base, self._adds = weights, base, adds
        super().__init__(suggestions, item_names, fallback)

    @classmethod
    def of(
        cls,
        team: Team,
        own: SpilledRules,
        weights: Array,
        itemsets: Itemsets,
        parameters: dict[str, Any],
        fallback: Array,
    ) -> "ScoredIndex":
        """From each rank's rules and weights. Collective."""
        needed = team.sum(len(own)) * tuning.rule_scored_bytes
        team.workspace.require(needed, "the index of the rules", "mine at a higher --min-count")
        rules = fold(team, own.whole(), lambda earlier, later: RuleBlock.joined([earlier, later]))
        order = stable_order([rules.side("antecedent").items])
        rules = rules.take(order)
        counts, popularity = itemsets.item_counts, parameters["popularity_weight"]
        return cls(
            Suggestions(rules, rules.side("consequent").items),
            itemsets.item_names,
            fallback,
            send_to_all(team, weights)[order],
            base_scores(counts, itemsets.transactions, popularity),
            adds=parameters["scoring"] == "weights",
        )

    def _build(self) -> None:
        antecedents = self.suggestions.rules.side("antecedent").items
        offsets = offsets_of(np.bincount(antecedents, minlength=self.unknown))
        consequents, fallback = np.split(self.items, [len(antecedents)])
        self._scorer = Scorer(offsets, consequents, self._weights, self._base, fallback, self._adds)

    def serving(self, excluded: Array, fallback: Array) -> "ScoredIndex":
        """An index that never suggests the `excluded` items, and has another `fallback`."""
        allowed = np.flatnonzero(~np.isin(self.suggestions.items, excluded))
        suggestions, names = self.suggestions.take(allowed), list(self.item_numbers)
        weights = self._weights[allowed]
        return ScoredIndex(suggestions, names, fallback, weights, self._base, self._adds)

    def suggest(self, offsets: Array, items: Array, top: int | None) -> tuple[Array, Array]:
        """The offsets and numbers of each basket's best suggestions, for items that it lacks."""
        return self.scored(offsets, items, top)[:2]

    def scored(self, offsets: Array, items: Array, top: int | None) -> tuple[Array, Array, Array]:
        """As `suggest`, and then each suggestion's score."""
        most = max(self.unknown, 1)
        return self._scorer.suggest(offsets, items, min(top or most, most))


def mean_values(itemsets: Itemsets) -> Array:
    """Each frequent item's mean value in the baskets that hold it. A loss counts as 0."""
    if itemsets.sales is None or itemsets.sales.item_values is None:
        raise UserError("--rank-by value needs rules that were mined with --price; mine them again")
    return np.maximum(itemsets.sales.item_values / itemsets.item_counts, 0)


def rounded(weights: Array) -> Array:
    """As multiples of one small step, whose sums are exact and so don't depend on their order."""
    return np.rint(weights / WEIGHT_STEP) * WEIGHT_STEP


def base_scores(item_counts: Array, transactions: int, popularity_weight: float | None) -> Array:
    """What each item scores before any rule."""
    return rounded((popularity_weight or 0) * item_counts / max(transactions, 1))


def rank_suggestions(team: Team, run: SpilledRules, itemsets: Itemsets) -> Suggestions:
    """All ranks' suggestions that could ever be made, best first, on every rank. Collective.

    They go by confidence, lift and count, then the shorter rule, then the more frequent item.
    """
    # An antecedent with an item is an itemset with one of its items, which bounds their number.
    by_length = itemsets.trie.by_length
    most_held = 2 * int(by_length @ np.arange(len(by_length)))
    most = min(team.sum(run.items_on["consequent"]), most_held)
    team.workspace.require(
        most * tuning.rule_suggestion_bytes,
        "the index of the rules",
        "mine fewer, as with --min-improvement",
    )

    def united(parts: Iterable[Suggestions]) -> Suggestions:
        held: list[Suggestions] = []
        for part in parts:
            held.append(part)
            if sum(len(some.items) for some in held) > most_held:
                held = [_ranked(Suggestions.joined(held))]
        return Suggestions.joined(held)

    own = united(_local_best(run))
    if len(own.items) > most_held // 2:  # so that two ranks' fit together
        own = _ranked(own)
    return _ranked(fold(team, own, lambda earlier, later: united([earlier, later])))


def _ranked(suggestions: Suggestions) -> Suggestions:
    """Each antecedent's best for each item, best first. Among equals, the earliest."""
    rules, items = suggestions
    counts = rules.counts()
    keys = [counts.sort_key(name) for name in RANKING]
    order = stable_order([*keys, rules.lengths("consequent"), rules.lengths("antecedent"), items])
    pairs = _packed(rules.columns["antecedent_row"], items)[order]
    firsts = np.sort(np.unique(pairs, return_index=True)[1])
    return suggestions.take(order[firsts]).trimmed()


def _local_best(run: SpilledRules) -> Iterator[Suggestions]:
    """This rank's suggestions, less most that a better rule for the same pair outranks."""
    seen = DistinctRows(np.uint64)
    highest = np.zeros(0, np.uint64)  # the score of each pair's best rule so far
    for block in run.blocks():
        consequents = block.side("consequent")
        own = np.repeat(np.arange(len(block)), consequents.lengths())
        pairs = seen.add(_packed(block.columns["antecedent_row"][own], consequents.items))
        if len(seen) > len(highest):
            highest = np.pad(highest, (0, len(seen)))
        # For one antecedent, a higher count is more confident; a rarer consequent has more lift.
        counts = block.counts()
        scores = _packed(counts.count, ~counts.consequent_count).take(own)
        np.maximum.at(highest, pairs, scores)
        leads = scores == highest.take(pairs)
        yield Suggestions(block.take(own[leads]), consequents.items[leads]).trimmed()


def _packed(high: Array, low: Array) -> Array:
    """Each pair of uint32 as one number."""
    return high.astype(np.uint64) << np.uint64(32) | low
