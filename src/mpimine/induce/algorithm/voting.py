"""Classify rows by the votes of rules, much as Grzymala-Busse's LERS does.

The rules that a row meets vote. If there are none, the fallbacks that it meets do; then all that it
misses by one condition, then by two. A row near no rule gets the decision that most objects have.

`by_nearness`, a step comes before the misses: the rules that the row meets if their intervals are a
little wider. And in those last steps, a vote weighs only the rule's precision, since how many
objects a rule covers says little of a row that it doesn't.

In a short list there is no vote: the first rule that a row meets decides, or else the default.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mpimine._data.tables.new_rows import UNSEEN
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine.induce.kernels._match import vote
from mpimine.induce.result import RuleSet

MOST_MISSES = 2
BLOCK_VOTES = 1 << 20
WIDENING = 1 / 16  # of an attribute's bins, at each end of an interval
NO_RULE = -1


class Classification(NamedTuple):
    """The outcome of the vote for each of some rows."""

    shares: Array  # (rows, decisions): of the votes
    decisions: Array  # the code with the greatest share, the lowest on a tie
    matched: Array  # how many rules it meets whole
    rules: Array  # the strongest for the decision, as `DecisionRules.voter` takes it, or `NO_RULE`


class _Step(NamedTuple):
    """Which rules vote in one step, and with what weight, as `_match.pyx` takes them."""

    misses: int
    starts: Array
    stops: Array
    strengths: Array


class Voter:
    """Some rules, ready to classify rows. `codings` are those of the attributes that they use."""

    def __init__(self, rules: RuleSet) -> None:
        table = rules.table.followed_by(rules.fallback_table)
        self._rule_count = len(rules.table.decision)
        self._default = rules.default_code
        self._decided = rules.decided
        used, places = np.unique(table.attribute, return_inverse=True)
        self.attributes: list[int] = used.tolist()
        self.codings = [rules.codebook.codings[attribute] for attribute in used]
        self._first_codes = offsets_of([coding.size for coding in self.codings]).astype(np.int32)
        self._table = table
        firsts, precisions = self._first_codes[places], table.correct / table.covered
        self._whole = _Step(
            0, firsts + table.low, firsts + table.high + 1, table.correct * precisions
        )
        near = self._whole._replace(strengths=precisions) if rules.by_nearness else self._whole
        self._later_steps = [self._whole] * (len(precisions) > self._rule_count)
        bins = np.array([len(coding.cuts or []) + 1 for coding in self.codings], np.int32)[places]
        # A label has no neighbours, and nor has a missing value, whose code follows the bins.
        more = np.where(table.high < bins, np.round(bins * WIDENING), 0).astype(np.int32)
        if rules.by_nearness and more.any():
            starts = near.starts - np.minimum(more, table.low)
            stops = near.stops + np.minimum(more, bins - 1 - table.high).clip(min=0)
            self._later_steps.append(near._replace(starts=starts, stops=stops))
        self._later_steps += [near._replace(misses=n) for n in range(1, MOST_MISSES + 1)]
        self._usual = np.array(rules.objects_by_decision, np.float64)

    def classify(self, codes: Array) -> Iterator[Classification]:
        """Classify rows of codes, given as (rows, used attributes), a block at a time."""
        for span in spans(0, len(codes), max(BLOCK_VOTES // len(self._usual), 64)):
            numbered = np.where(codes[span] == UNSEEN, UNSEEN, codes[span] + self._first_codes[:-1])
            yield self._classify(np.ascontiguousarray(numbered, np.int32))

    def _classify(self, codes: Array) -> Classification:
        votes, firsts, matched = self._vote(codes, self._whole, self._rule_count)
        if self._default is not None:
            return self._by_first(firsts, matched, self._default)
        pending = np.flatnonzero(matched == 0)
        for step in self._later_steps:
            outcome = self._vote(codes[pending], step, len(step.strengths))
            votes[pending], firsts[pending], voters = outcome
            pending = pending[voters == 0]
        votes[pending] = self._usual
        shares = votes / votes.sum(axis=1, keepdims=True)
        decisions = shares.argmax(axis=1)
        return Classification(shares, decisions, matched, firsts[np.arange(len(codes)), decisions])

    def _by_first(self, firsts: Array, matched: Array, default: int) -> Classification:
        """The first rule's decision has the share that it gets right, and the others the rest."""
        table, count = self._table, len(self._usual)
        rules = firsts.view(np.uint32).min(axis=1).view(np.int32)  # `NO_RULE` is the greatest
        decisions = np.append(table.decision, np.int64(default))[rules]
        assert self._decided is not None
        precisions = (self._decided[:, 1] + 1) / (self._decided[:, 0] + 2)
        own = np.maximum(precisions, 1 / (count - 0.01)).clip(max=1)[rules]  # still the greatest
        shares = np.repeat((1 - own)[:, None] / max(count - 1, 1), count, axis=1)
        shares[np.arange(len(rules)), decisions] = own
        return Classification(shares, decisions, matched, rules)

    def _vote(self, codes: Array, step: _Step, count: int) -> tuple[Array, Array, Array]:
        """The votes of the first `count` rules."""
        conditions = self._table.offsets, step.starts, step.stops
        ballots = self._table.decision[:count], step.strengths, len(self._usual)
        return vote(codes, int(self._first_codes[-1]), step.misses, *conditions, *ballots)
