"""A decision tree, whose leaves are where the search for a short list starts.

Counting right objects alone, that search can't see a rule that pays only after the next. The fall
in Gini impurity can. As in CART, a node splits into the examples that meet a condition and the
rest, and the leaf that gains most is split first.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from mpimine._utils.arrays import Array
from mpimine.induce.algorithm.conditions import (
    ABOVE,
    BELOW,
    MISSING,
    NO_CUT,
    CandidateRules,
    Condition,
    PlainRule,
)
from mpimine.induce.algorithm.examples import Examples

MOST_OUTCOMES = 32  # of a test with more, only those of some drawn examples are tried
DRAWN = 256
MOST_DECISIONS = 64  # the most frequent in a node, by which its split is judged


class Split(NamedTuple):
    """A leaf that becomes two. A node's rule lacks the conditions that would say "not equal"."""

    node: PlainRule
    children: tuple[PlainRule, PlainRule]


_Path = tuple[tuple[Condition, bool], ...]  # each condition, and whether the examples meet it


class _Leaf(NamedTuple):
    rule: PlainRule
    path: _Path
    gain: float
    sides: list[Condition]  # its best split's condition, and the opposite one if there is one


def splits(examples: Examples) -> Iterator[Split]:
    """The splits of the tree in the order of its growth, until none gains. Collective."""
    conditions, tickets = _conditions(examples), count()
    queue: list[tuple[float, int, _Leaf]] = []

    def add_leaf(stated: tuple[Condition, ...], path: _Path) -> PlainRule:
        leaf = _leaf(examples, conditions, stated, path)
        if leaf.gain > 0:
            heappush(queue, (-leaf.gain, next(tickets), leaf))
        return leaf.rule

    add_leaf((), ())
    while queue:
        rule, path, _, (condition, *opposite) = heappop(queue)[-1]
        meeting = add_leaf((*rule.conditions, condition), (*path, (condition, True)))
        others = add_leaf((*rule.conditions, *opposite), (*path, (condition, False)))
        yield Split(rule, (meeting, others))


def _leaf(
    examples: Examples, conditions: tuple[Array, Array], stated: tuple[Condition, ...], path: _Path
) -> _Leaf:
    team, members = examples.team, _members(examples, path)
    objects = np.array(examples.objects_in(members))
    frequent = np.argsort(-objects, kind="stable")[: min(np.count_nonzero(objects), MOST_DECISIONS)]
    rule = examples.tests.tidied(PlainRule(int(frequent[0]), stated))
    if len(frequent) == 1:
        return _Leaf(rule, path, 0, [])
    tests, outcomes = conditions
    own = examples.cover.by_decision(CandidateRules.blank(frequent), tests, outcomes, members)
    met = team.allreduce(own)
    # One rank chooses, since processors may add floats in different orders.
    gain, best = team.on_root(lambda: _best_split(met, objects[frequent]))
    test, outcome, sizes = int(tests[best]), int(outcomes[best]), met.sum(axis=0)
    is_opposite = (tests == test) & (outcomes != outcome)
    opposite = outcomes[is_opposite & (sizes == objects[frequent].sum() - sizes[best])].tolist()
    if examples.tests.cuts[test] != NO_CUT and outcome == BELOW:
        opposite.append(ABOVE)
    return _Leaf(rule, path, gain, [(test, each) for each in [outcome, *opposite[:1]]])


def _conditions(examples: Examples) -> tuple[Array, Array]:
    """The tests and the outcomes that a split may ask for. Collective."""
    tests, found = examples.tests, []
    drawn = examples.draw(examples.present, DRAWN, seed=0)
    for test, (column, cut) in enumerate(zip(tests.columns[:-1], tests.cuts, strict=False)):
        size = tests.codebook.codings[column].size
        bits = int(examples.first_planes[test + 1] - examples.first_planes[test])
        if cut != NO_CUT:
            own = [BELOW, MISSING] if bits > 1 and cut == 0 else [BELOW]
        elif size <= MOST_OUTCOMES:
            own = [*range(min(size, 1 << bits))]
        else:
            own = np.unique(drawn[:, test]).tolist()
        found += [(test, outcome) for outcome in own]
    numbers, outcomes = np.array(found).T
    return numbers.astype(np.int32), outcomes.astype(np.uint32)


def _members(examples: Examples, path: _Path) -> Array:
    """The set of a node's examples. It is found anew, as a set for each leaf would take memory."""
    meeting = [PlainRule(0, tuple(condition for condition, is_met in path if is_met))]
    failing = [PlainRule(0, (condition,)) for condition, is_met in path if not is_met]
    members = examples.present.copy()
    examples.cover.close_covered(CandidateRules.of(meeting), members, only_correct=False)
    members ^= examples.present
    examples.cover.close_covered(CandidateRules.of(failing), members, only_correct=False)
    return members


def _best_split(met: Array, objects: Array) -> tuple[float, int]:
    """The greatest fall in objects times Gini impurity, and the condition that gives it."""

    def purity(counts: Array) -> Array:
        return (counts.astype(float) ** 2).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)

    gains = purity(met) + purity(objects[:, None] - met) - purity(objects)
    sizes = met.sum(axis=0)
    gains[(sizes == 0) | (sizes == objects.sum())] = 0  # whatever the rounding
    return float(gains.max()), int(gains.argmax())
