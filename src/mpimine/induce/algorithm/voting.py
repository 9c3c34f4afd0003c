"""Classify rows by the votes of rules, much as Grzymala-Busse's LERS does.

The rules that a row meets vote. If there are none, the fallbacks that it meets do; then all that it
misses by one condition, then by two. A row near no rule gets the decision that most objects have.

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
NO_RULE = -1


class Classification(NamedTuple):
    """The outcome of the vote for each of some rows."""

    shares: Array  # (rows, decisions): of the votes
    decisions: Array  # the code with the greatest share, the lowest on a tie
    matched: Array  # how many rules it meets whole
    rules: Array  # the strongest for the decision, as `DecisionRules.voter` takes it, or `NO_RULE`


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
        self._starts = self._first_codes[places] + table.low
        self._stops = self._first_codes[places] + table.high + 1
        self._strengths = table.correct * (table.correct / table.covered)
        self._usual = np.array(rules.objects_by_decision, np.float64)

    def classify(self, codes: Array) -> Iterator[Classification]:
        """Classify rows of codes, given as (rows, used attributes), a block at a time."""
        for span in spans(0, len(codes), max(BLOCK_VOTES // len(self._usual), 64)):
            numbered = np.where(codes[span] == UNSEEN, UNSEEN, codes[span] + self._first_codes[:-1])
            yield self._classify(np.ascontiguousarray(numbered, np.int32))

    def _classify(self, codes: Array) -> Classification:
        votes, firsts, matched = self._vote(codes, 0, self._rule_count)
        if self._default is not None:
            return self._by_first(firsts, matched, self._default)
        pending = np.flatnonzero(matched == 0)
        everyone = len(self._strengths)
        has_fallbacks = everyone > self._rule_count
        for misses in range(0 if has_fallbacks else 1, MOST_MISSES + 1):
            outcome = self._vote(codes[pending], misses, everyone)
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
        decisions = np.append(table.decision, default)[rules]
        assert self._decided is not None
        precisions = (self._decided[:, 1] + 1) / (self._decided[:, 0] + 2)
        own = np.maximum(precisions, 1 / (count - 0.01)).clip(max=1)[rules]  # still the greatest
        shares = np.repeat((1 - own)[:, None] / max(count - 1, 1), count, axis=1)
        shares[np.arange(len(rules)), decisions] = own
        return Classification(shares, decisions, matched, rules)

    def _vote(self, codes: Array, misses: int, count: int) -> tuple[Array, Array, Array]:
        """The votes of the first `count` rules."""
        conditions = self._table.offsets, self._starts, self._stops
        ballots = self._table.decision[:count], self._strengths, len(self._usual)
        return vote(codes, int(self._first_codes[-1]), misses, *conditions, *ballots)
