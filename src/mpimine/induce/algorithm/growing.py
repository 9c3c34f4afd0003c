"""Grow one rule from each of some seeds, all at once, and shed the conditions that can go.

A seed is an object that its rule must cover, so it settles each question's answer. In each step the
ranks count on their own cells and add up the counts, which are then the same on all of them.
"""

from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from mpimine._native._order import group_order
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.records import record
from mpimine.induce.algorithm.examples import Examples, is_precise
from mpimine.induce.algorithm.questions import NO_QUESTION, Drafts

FEW_ALIKE = 0.7  # with more than this share of distinct rules, equal offers aren't worth finding


@record(frozen=True)
class Demands:
    """What every rule must reach."""

    precision: Fraction
    coverage: int


@record
class Counted:
    """Rules, with the objects that meet each one's conditions, and those that it gets right."""

    drafts: Drafts
    covered: Array
    correct: Array

    @classmethod
    def none(cls) -> "Counted":
        """No rules."""
        nothing = np.empty(0, np.int64)
        return cls(Drafts.blank(nothing), nothing, nothing)

    @classmethod
    def joined(cls, parts: list["Counted"]) -> "Counted":
        """One after the other."""
        return cls(
            Drafts.joined([part.drafts for part in parts]),
            np.concatenate([part.covered for part in parts]),
            np.concatenate([part.correct for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.covered)

    def take(self, chosen: Array) -> "Counted":
        """Some of the rules, by numbers or by a mask."""
        return Counted(self.drafts.take(chosen), self.covered[chosen], self.correct[chosen])

    def strongest_first(self) -> "Counted":
        """By the objects that they get right."""
        return self.take(np.argsort(-self.correct, kind="stable"))


class _Offers(NamedTuple):
    """The conditions that may still help each rule, by rule and then by question."""

    rules: Array
    questions: Array
    answers: Array

    def take(self, chosen: Array) -> "_Offers":
        return _Offers(*(part[chosen] for part in self))


def grow(examples: Examples, seeds: Array, open_cells: Array, demands: Demands) -> Drafts:
    """A rule for each seed that can have one. `seeds` is (seeds, questions). Collective."""
    drafts = Drafts.blank(seeds[:, -1], slots=0)
    answers = seeds[:, :-1]
    places = np.indices(answers.shape, np.int32).reshape(2, -1)
    offers = _Offers(places[0], places[1], answers.ravel())
    correct = np.array(examples.objects)[drafts.decisions]
    wrong = sum(examples.objects) - correct
    while True:
        is_done = is_precise(correct, correct + wrong, demands.precision)
        offers = offers.take(np.flatnonzero(~is_done[offers.rules]))
        drafts = drafts.widened(drafts.slots + 1)
        if not len(offers.rules):
            return drafts.take(is_done & (correct + wrong >= demands.coverage))

        counts = _count_extended(examples, drafts, offers, open_cells)
        _, correct_left, wrong_left = counts
        # A condition that doesn't help a rule now never will.
        helps = (wrong_left < wrong[offers.rules]) & (correct_left + wrong_left >= demands.coverage)
        helping = np.flatnonzero(helps)
        offers, counts = offers.take(helping), counts.take(helping, axis=1)
        # One rank chooses, since processors may round a logarithm differently.
        precisions = correct / (correct + wrong)
        best = examples.team.on_root(partial(_best_offers, offers.rules, counts, precisions))

        rules, questions, answers = offers.take(best)
        drafts.questions[rules, -1], drafts.answers[rules, -1] = questions, answers
        _, correct[rules], wrong[rules] = counts[:, best]


def _count_extended(
    examples: Examples, drafts: Drafts, offers: _Offers, open_cells: Array
) -> Array:
    """`Cover.extended` over all ranks. Rules start alike, so equal offers are counted once."""
    rows = np.column_stack([drafts.questions.view(np.uint32), drafts.answers, drafts.decisions])
    kinds = DistinctRows(np.uint32, rows.shape[1]).add(rows)
    lengths = np.bincount(offers.rules, minlength=len(kinds))
    if np.count_nonzero(np.bincount(kinds[lengths > 0])) > FEW_ALIKE * np.count_nonzero(lengths):
        conditions = offsets_of(lengths), offers.questions, offers.answers
        return examples.team.allreduce(examples.cover.extended(drafts, *conditions, open_cells))

    _, firsts = np.unique(kinds, return_index=True)
    question_count = len(examples.questions.columns)
    asked = np.empty((len(offers.rules), 2), np.uint32)
    asked[:, 0] = kinds[offers.rules] * question_count + offers.questions
    asked[:, 1] = offers.answers
    distinct = DistinctRows(np.uint32, 2)
    numbers = distinct.add(asked)

    pairs, answers = distinct.rows().T
    order, lengths = group_order(pairs // question_count, len(firsts))
    questions = (pairs[order] % question_count).view(np.int32)
    conditions = offsets_of(lengths), questions, answers[order]
    counts = examples.cover.extended(drafts.take(firsts), *conditions, open_cells)
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return examples.team.allreduce(counts).take(places[numbers], axis=1)


def _best_offers(rules: Array, counts: Array, precisions: Array) -> Array:
    """Each rule's offer with the most gain, as in Quinlan's FOIL; the earliest on a tie.

    The gain is the open objects that stay, times the bits by which the rule becomes surer.
    """
    fresh, correct, wrong = counts
    gains = fresh * np.log(correct / (correct + wrong) / precisions[rules])
    most = np.full(len(precisions), -np.inf)
    np.maximum.at(most, rules, gains)
    best = np.flatnonzero(gains == most[rules])
    return best[np.diff(rules[best], prepend=-1) > 0]


def shed(examples: Examples, drafts: Drafts, demands: Demands) -> Counted:
    """Drop conditions one by one, the one that frees most first, while the precision holds."""
    done: list[Counted] = []
    while len(drafts.decisions) or not done:
        correct, wrong = examples.team.allreduce(examples.cover.shortened(drafts))
        covered = correct + wrong
        can_go = is_precise(correct, covered, demands.precision)
        can_go[:, :-1] &= drafts.questions != NO_QUESTION
        choices = can_go.sum(axis=1) - 1  # the last stands for dropping none
        slots = np.where(can_go, correct, -1).argmax(axis=1)
        going = np.flatnonzero(choices)
        drafts.questions[going, slots[going]] = NO_QUESTION

        # What a certain rule needs, every shorter one needs too.
        is_done = choices <= (1 if demands.precision == 1 else 0)
        chosen = np.arange(len(slots)), slots
        done.append(Counted(drafts, covered[chosen], correct[chosen]).take(is_done))
        drafts = drafts.take(~is_done)
    return Counted.joined(done)
