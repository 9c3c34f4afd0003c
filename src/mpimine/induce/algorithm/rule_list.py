"""A short list of rules, of which the first that an object meets decides.

The most precise rule comes first, so each rule's counts hold by themselves. An object that meets no
rule gets the *default* decision, which most such objects have. The search wants a high

    score = objects classified rightly - penalty * (rules + conditions)

It starts from the leaves of a tree, and grows more *candidates* from the misclassified examples. A
rule goes if it doesn't pay, a candidate comes in if it does, and each rule may give way to a better
one. Then the penalty doubles, again and again, which prunes the list.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np

from mpimine._native.progress import progress
from mpimine._utils.arrays import Array
from mpimine.induce.algorithm.conditions import NO_TEST, CandidateRules, PlainRule
from mpimine.induce.algorithm.examples import Examples, is_precise
from mpimine.induce.algorithm.growing import CountedRules, RuleRequirements, growth
from mpimine.induce.algorithm.tree import splits

LEAST_PENALTY = 0.125  # a rule of up to six conditions pays for one object
MOST_SPLITS = 2000
SEEDS = 16  # in one round
ROUNDS = 2
MOST_CANDIDATES = 200  # that are kept beside the list
MOST_REVISED = 32  # rules that may give way, in one round
RULES_PER_DROP = 32  # for every so many rules, a list drops one more at a time


class RuleList(NamedTuple):
    """The list at one penalty."""

    rules: CountedRules
    gains: Array  # for each rule, the right objects that would be lost without it
    default: int
    decided: Array  # as in `RuleSet`


def rule_lists(
    examples: Examples, requirements: RuleRequirements, most_rules: int
) -> Iterator[RuleList]:
    """The list at each penalty, from the least to one that leaves no rule. Collective."""
    search = _Search(examples, requirements, most_rules)
    search.start_from_tree()
    for _ in progress.over(range(ROUNDS)):
        search.add_grown()
        search.improve()
    while True:
        yield (found := search.result())
        if not len(found.rules):
            return
        search.penalty *= 2
        search.improve()


class _Search:
    """The candidates, in the order that they would have in the list. Methods are collective.

    All counts are sums of integers, so every rank makes the same choices.
    """

    def __init__(self, examples: Examples, requirements: RuleRequirements, most_rules: int) -> None:
        self._examples, self._requirements, self._most_rules = examples, requirements, most_rules
        self.penalty = LEAST_PENALTY
        self._default = examples.objects.index(max(examples.objects))
        self._rules: list[PlainRule] = []
        self._counted = CountedRules.none()
        self._sizes = self._gains = np.zeros(0, np.int64)
        self._is_listed = np.zeros(0, bool)
        self._draws = 0

    def result(self) -> RuleList:
        """The list as it stands."""
        self._count_gains()
        examples, rules = self._examples, self._counted.take(self._is_listed)
        unmet, wrong = self._outcome()
        own = [
            examples.cover.close_covered(rules.candidates, among, only_correct=False)
            for among in (examples.present.copy(), examples.present & ~wrong)
        ]
        left = examples.objects_in(unmet)
        decided = np.vstack(
            [examples.team.allreduce(np.array(own)).T, [sum(left), left[self._default]]]
        )
        return RuleList(rules, self._gains[self._is_listed], self._default, decided)

    def start_from_tree(self) -> None:
        """List the leaves of a tree that just fits, or of a larger one if that scores more."""
        most = min(2 * self._most_rules, MOST_SPLITS)
        found = list(progress.over(islice(splits(self._examples), most), most))
        self._add(child for split in found for child in split.children)
        starts = []
        for size in sorted({min(self._most_rules, len(found)), len(found)} - {0}):
            leaves = Counter(child for split in found[:size] for child in split.children)
            leaves -= Counter(split.node for split in found[1:size])
            usual = Counter(leaf.decision for leaf in leaves).most_common(2)
            for default, _ in usual:
                self._is_listed = np.array([rule in leaves for rule in self._rules], bool)
                self._default = default
                self._balance()
                starts.append((self._score(), self._is_listed, self._default))
        if starts:
            _, self._is_listed, self._default = max(starts, key=lambda start: start[0])

    def add_grown(self) -> None:
        """Add every stage of the rules that grow from some misclassified examples.

        Half of them need not shun the examples that the list's rules get right already.
        """
        examples = self._examples
        found: list[PlainRule] = []
        unmet, wrong = self._outcome()
        requirements = RuleRequirements(
            Fraction(1), max(self._requirements.coverage, self._least_gain())
        )
        for among in (examples, examples.among(unmet | wrong)):
            self._draws += 1
            seeds = examples.draw(wrong, SEEDS, self._draws)
            for stage in growth(among, seeds, wrong, requirements):
                found += stage.rules.candidates.take(stage.grown).plain()
        self._add(map(examples.tests.tidied, found))

    def _least_gain(self) -> int:
        """What a candidate must beat, to get into a full list."""
        if self._is_listed.sum() < self._most_rules:
            return 0
        self._count_gains()
        return int(self._gains[self._is_listed].min())

    def improve(self) -> None:
        """Let each of the strongest rules give way to the best candidate, if only to itself."""
        self._balance()
        self._add(self._shortened())
        listed = np.flatnonzero(self._is_listed)
        strongest = listed[np.argsort(-self._counted.correct[listed], kind="stable")]
        for rule in strongest[:MOST_REVISED].tolist():
            self._is_listed[rule] = False
            self._count_gains()
            worth = np.where(self._is_listed, -np.inf, self._worth())
            best = rule if worth[rule] == worth.max() else worth.argmax()
            self._is_listed[best] = worth[best] > 0
        self._balance()

    def _worth(self) -> Array:
        """What each candidate adds to the score, by the gains as they were last counted."""
        return self._gains - self.penalty * self._sizes

    def _count_gains(self) -> None:
        """Count the right objects that each candidate adds, whether it is listed or would be."""
        examples, candidates = self._examples, self._counted.candidates
        own = examples.cover.gains(candidates, self._is_listed.view(np.uint8), self._default)
        self._gains = examples.team.allreduce(own)

    def _outcome(self) -> tuple[Array, Array]:
        """The sets of examples that meet no rule of the list, and of those that it gets wrong."""
        listed = self._counted.candidates.take(self._is_listed)
        return self._examples.cover.outcome(listed, self._default)

    def _score(self) -> float:
        wrong = sum(self._examples.objects_in(self._outcome()[1]))
        return -wrong - self.penalty * int(self._sizes[self._is_listed].sum())

    def _balance(self) -> None:
        """Drop the rules that don't pay or are too many, and add candidates while they pay."""
        additions = MOST_REVISED
        while True:
            self._count_gains()
            worth, listed = self._worth(), np.flatnonzero(self._is_listed)
            worst = listed[np.argsort(worth[listed], kind="stable")]
            going = max(np.count_nonzero(worth[listed] <= 0), len(listed) - self._most_rules)
            worth[listed] = 0
            if going:
                self._is_listed[worst[: min(going, len(listed) // RULES_PER_DROP + 1)]] = False
            elif additions and len(listed) < self._most_rules and worth.max(initial=0) > 0:
                self._is_listed[worth.argmax()] = True
                additions -= 1
            else:
                unmet = self._examples.objects_in(self._outcome()[0])
                if unmet[self._default] == max(unmet):
                    return
                self._default = unmet.index(max(unmet))

    def _shortened(self) -> Iterator[PlainRule]:
        """The list's rules, each without one of its conditions."""
        for number in np.flatnonzero(self._is_listed)[:MOST_CANDIDATES].tolist():
            decision, conditions = self._rules[number]
            for place in range(len(conditions)):
                yield PlainRule(decision, conditions[:place] + conditions[place + 1 :])

    def _add(self, rules: Iterable[PlainRule]) -> None:
        """Count new candidates and sort them in. The least promising of the old ones go."""
        known, examples, requirements = set(self._rules), self._examples, self._requirements
        new = [rule for rule in dict.fromkeys(rules) if rule.conditions and rule not in known]
        if not new:
            return
        candidates = CandidateRules.of(new)
        correct, covered = examples.team.allreduce(examples.cover.counts(candidates))
        is_fit = is_precise(correct, covered, requirements.precision)
        is_fit &= (covered >= requirements.coverage) & (correct > 0)

        promise = np.where(self._is_listed, np.inf, self._worth())
        kept = np.argsort(-promise, kind="stable")[: MOST_CANDIDATES + self._is_listed.sum()]
        chosen = np.append(kept, len(self._rules) + np.flatnonzero(is_fit))
        counted = CountedRules.joined([self._counted, CountedRules(candidates, covered, correct)])
        # Laplace's estimate of the precision puts a rule of few objects behind one of many.
        precision = (counted.correct[chosen] + 1) / (counted.covered[chosen] + 2)
        chosen = chosen[np.lexsort([chosen, -counted.correct[chosen], -precision])]
        everyone = self._rules + new
        self._rules, self._counted = [everyone[at] for at in chosen.tolist()], counted.take(chosen)
        self._sizes = 1 + (self._counted.candidates.tests != NO_TEST).sum(axis=1)
        self._is_listed = np.append(self._is_listed, np.zeros(len(new), bool))[chosen]
        self._gains = np.append(self._gains, correct)[chosen]
