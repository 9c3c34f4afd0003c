"""Grow one rule from each of some seeds, all at once, and prune the conditions that can go.

A seed is an example that its rule must cover, so the seed fixes the outcome of each test. In each
step the ranks count on their own examples and add up the counts, which are then the same on all.
"""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from mpimine._native._order import group_order
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.records import record
from mpimine.induce.algorithm.conditions import NO_TEST, CandidateRules
from mpimine.induce.algorithm.examples import Examples, is_precise

# With more than this share of distinct rules, equal extensions aren't worth finding.
FEW_ALIKE = 0.7


@record(frozen=True)
class RuleRequirements:
    """What every rule must reach."""

    precision: Fraction
    coverage: int


@record
class CountedRules:
    """Rules, with the objects that meet each one's conditions, and those that it gets right."""

    candidates: CandidateRules
    covered: Array
    correct: Array

    @classmethod
    def none(cls) -> "CountedRules":
        """No rules."""
        nothing = np.empty(0, np.int64)
        return cls(CandidateRules.blank(nothing), nothing, nothing)

    @classmethod
    def joined(cls, parts: list["CountedRules"]) -> "CountedRules":
        """The rules of all parts, in order."""
        return cls(
            CandidateRules.joined([part.candidates for part in parts]),
            np.concatenate([part.covered for part in parts]),
            np.concatenate([part.correct for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.covered)

    def take(self, chosen: Array) -> "CountedRules":
        """Some of the rules, by numbers or by a mask."""
        return CountedRules(
            self.candidates.take(chosen), self.covered[chosen], self.correct[chosen]
        )

    def strongest_first(self) -> "CountedRules":
        """The rules in descending order of the objects that they get right."""
        return self.take(np.argsort(-self.correct, kind="stable"))


class _Extensions(NamedTuple):
    """The conditions that may still help each rule, by rule and then by test."""

    rules: Array
    tests: Array
    outcomes: Array

    def take(self, chosen: Array) -> "_Extensions":
        return _Extensions(*(part[chosen] for part in self))


def grow(
    examples: Examples, seeds: Array, open_examples: Array, requirements: RuleRequirements
) -> CandidateRules:
    """A rule for each seed that can have one. `seeds` is (seeds, tests). Collective."""
    rules = deque(growth(examples, seeds, open_examples, requirements), maxlen=1)[0].rules
    is_done = is_precise(rules.correct, rules.covered, requirements.precision)
    return rules.candidates.take(is_done & (rules.covered >= requirements.coverage))


class Stage(NamedTuple):
    """The seeds' rules after a step of their growth. The next step changes them in place."""

    rules: CountedRules
    grown: Array  # those that gained a condition in this step


def growth(
    examples: Examples, seeds: Array, open_examples: Array, requirements: RuleRequirements
) -> Iterator[Stage]:
    """Add a condition to each seed's rule, step by step, until it is precise. Collective."""
    candidates = CandidateRules.blank(seeds[:, -1], slots=0)
    outcomes = seeds[:, :-1]
    places = np.indices(outcomes.shape, np.int32).reshape(2, -1)
    extensions = _Extensions(places[0], places[1], outcomes.ravel())
    correct = np.array(examples.objects)[candidates.decisions]
    wrong = sum(examples.objects) - correct
    rules = np.empty(0, np.int32)
    while True:
        is_done = is_precise(correct, correct + wrong, requirements.precision)
        extensions = extensions.take(np.flatnonzero(~is_done[extensions.rules]))
        candidates = candidates.widened(candidates.slots + 1)
        yield Stage(CountedRules(candidates, correct + wrong, correct), rules)
        if not len(extensions.rules):
            return

        counts = _count_extended(examples, candidates, extensions, open_examples)
        _, correct_left, wrong_left = counts
        # A condition that doesn't help a rule now never will.
        helps = (wrong_left < wrong[extensions.rules]) & (
            correct_left + wrong_left >= requirements.coverage
        )
        helping = np.flatnonzero(helps)
        extensions, counts = extensions.take(helping), counts.take(helping, axis=1)
        # One rank chooses, since processors may round a logarithm differently.
        precisions = correct / (correct + wrong)
        best = examples.team.on_root(
            partial(_best_extensions, extensions.rules, counts, precisions)
        )

        rules, tests, outcomes = extensions.take(best)
        candidates.tests[rules, -1], candidates.outcomes[rules, -1] = tests, outcomes
        _, correct[rules], wrong[rules] = counts[:, best]


def _count_extended(
    examples: Examples, candidates: CandidateRules, extensions: _Extensions, open_examples: Array
) -> Array:
    """`Cover.extended` over all ranks. Rules start alike, so equal extensions count once."""
    rows = np.column_stack(
        [candidates.tests.view(np.uint32), candidates.outcomes, candidates.decisions]
    )
    kinds = DistinctRows(np.uint32, rows.shape[1]).add(rows)
    lengths = np.bincount(extensions.rules, minlength=len(kinds))
    if np.count_nonzero(np.bincount(kinds[lengths > 0])) > FEW_ALIKE * np.count_nonzero(lengths):
        conditions = offsets_of(lengths), extensions.tests, extensions.outcomes
        return examples.team.allreduce(
            examples.cover.extended(candidates, *conditions, open_examples)
        )

    _, firsts = np.unique(kinds, return_index=True)
    test_count = len(examples.tests.columns)
    asked = np.empty((len(extensions.rules), 2), np.uint32)
    asked[:, 0] = kinds[extensions.rules] * test_count + extensions.tests
    asked[:, 1] = extensions.outcomes
    distinct = DistinctRows(np.uint32, 2)
    numbers = distinct.add(asked)

    pairs, outcomes = distinct.rows().T
    order, lengths = group_order(pairs // test_count, len(firsts))
    tests = (pairs[order] % test_count).view(np.int32)
    conditions = offsets_of(lengths), tests, outcomes[order]
    counts = examples.cover.extended(candidates.take(firsts), *conditions, open_examples)
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return examples.team.allreduce(counts).take(places[numbers], axis=1)


def _best_extensions(rules: Array, counts: Array, precisions: Array) -> Array:
    """The index of each rule's extension with the most FOIL gain; the earliest on a tie.

    gain = open objects that stay covered * log(new precision / old precision)
    """
    fresh, correct, wrong = counts
    gains = fresh * np.log(correct / (correct + wrong) / precisions[rules])
    most = np.full(len(precisions), -np.inf)
    np.maximum.at(most, rules, gains)
    best = np.flatnonzero(gains == most[rules])
    return best[np.diff(rules[best], prepend=-1) > 0]


def prune_conditions(
    examples: Examples, candidates: CandidateRules, requirements: RuleRequirements
) -> CountedRules:
    """Drop conditions one by one while the precision holds, the most restrictive first."""
    done: list[CountedRules] = []
    while len(candidates.decisions) or not done:
        correct, wrong = examples.team.allreduce(examples.cover.shortened(candidates))
        covered = correct + wrong
        can_go = is_precise(correct, covered, requirements.precision)
        can_go[:, :-1] &= candidates.tests != NO_TEST
        choices = can_go.sum(axis=1) - 1  # the last stands for dropping none
        slots = np.where(can_go, correct, -1).argmax(axis=1)
        going = np.flatnonzero(choices)
        candidates.tests[going, slots[going]] = NO_TEST

        # What a certain rule needs, every shorter one needs too.
        is_done = choices <= (1 if requirements.precision == 1 else 0)
        chosen = np.arange(len(slots)), slots
        done.append(CountedRules(candidates, covered[chosen], correct[chosen]).take(is_done))
        candidates = candidates.take(~is_done)
    return CountedRules.joined(done)
