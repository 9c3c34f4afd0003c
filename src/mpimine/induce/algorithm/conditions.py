"""The tests that a rule may make on an object. A condition is a test with one of its outcomes.

An uncut attribute has one test, whose outcome is the value. A cut attribute has a test for each
cut, with the outcomes below, at or above, and missing. So two conditions on a cut attribute make an
interval of any bins: `speed >= 2.5` and `speed < 7` are `speed in [2.5, 7)`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mpimine._data.tables.codebook import Codebook
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

BELOW, ABOVE, MISSING = range(3)
NO_CUT = -1
NO_TEST = -1


Condition = tuple[int, int]  # a test and its outcome


class PlainRule(NamedTuple):
    """One rule in Python's own types, so that equal ones can be found."""

    decision: int
    conditions: tuple[Condition, ...]


class CandidateRules(NamedTuple):
    """Rules under construction, as the kernel takes them. A slot with `NO_TEST` is empty."""

    tests: Array  # (rules, slots), int32
    outcomes: Array  # (rules, slots), uint32
    decisions: Array  # uint32

    @classmethod
    def blank(cls, decisions: Array, slots: int = 1) -> "CandidateRules":
        """Rules with no conditions."""
        shape = len(decisions), slots
        tests = np.full(shape, NO_TEST, np.int32)
        return cls(tests, np.zeros(shape, np.uint32), decisions.astype(np.uint32))

    @classmethod
    def of(cls, rules: list[PlainRule]) -> "CandidateRules":
        """The same rules as arrays."""
        slots = max([1, *(len(rule.conditions) for rule in rules)])
        empty = ((NO_TEST, 0),) * slots
        pairs = np.array([(rule.conditions + empty)[:slots] for rule in rules]).reshape(
            -1, slots, 2
        )
        decisions = np.array([rule.decision for rule in rules], np.uint32)
        return cls(pairs[:, :, 0].astype(np.int32), pairs[:, :, 1].astype(np.uint32), decisions)

    def plain(self) -> Iterator[PlainRule]:
        """The reverse of `of`."""
        for tests, outcomes, decision in zip(*(part.tolist() for part in self), strict=True):
            pairs = zip(tests, outcomes, strict=True)
            yield PlainRule(decision, tuple(pair for pair in pairs if pair[0] != NO_TEST))

    @classmethod
    def joined(cls, parts: list["CandidateRules"]) -> "CandidateRules":
        """The rules of all parts, in order."""
        slots = max(part.slots for part in parts)
        return cls(*map(np.concatenate, zip(*(part.widened(slots) for part in parts), strict=True)))

    @property
    def slots(self) -> int:
        """How many conditions a rule may have."""
        return self.tests.shape[1]

    def widened(self, slots: int) -> "CandidateRules":
        """The same rules, with empty slots added up to this number."""
        wider = CandidateRules.blank(self.decisions, slots)
        wider.tests[:, : self.slots] = self.tests
        wider.outcomes[:, : self.slots] = self.outcomes
        return wider

    def take(self, chosen: Array) -> "CandidateRules":
        """Some of the rules, by numbers or by a mask."""
        return CandidateRules(*(part[chosen] for part in self))


@record(frozen=True)
class AttributeTests:
    """Test t is on attribute `columns[t]`, and on its cut `cuts[t]` unless that is `NO_CUT`.

    The last test is on the decision.
    """

    codebook: Codebook
    columns: list[int]
    cuts: list[int]

    @classmethod
    def of(cls, codebook: Codebook) -> "AttributeTests":
        """All tests on a codebook's columns. A single bin has one too, as it may be missing."""
        columns: list[int] = []
        cuts: list[int] = []
        for column, coding in enumerate(codebook.codings):
            own = range(len(coding.cuts)) if coding.cuts else [NO_CUT]
            columns += [column] * len(own)
            cuts += own
        return cls(codebook, columns, cuts)

    def outcomes(self, codes: list[Array]) -> Iterator[Array]:
        """For each test, the outcomes of the examples that have these codes, by column."""
        for column, cut in zip(self.columns, self.cuts, strict=True):
            if cut == NO_CUT:
                yield codes[column]
            else:
                is_missing = codes[column] == self.codebook.codings[column].size - 1
                is_above = codes[column] > cut  # so is the missing code, which makes `MISSING`
                yield is_above.astype(np.uint8) + is_missing

    def tidied(self, rule: PlainRule) -> PlainRule:
        """The rule with its conditions in order, and only its tightest bound on each side."""
        tightest: dict[tuple[int, int], Condition] = {}
        for test, outcome in sorted(rule.conditions):
            side = self.columns[test], outcome
            if side not in tightest or outcome != BELOW:
                tightest[side] = test, outcome
        return PlainRule(rule.decision, tuple(sorted(tightest.values())))

    def ranges(self, candidates: CandidateRules) -> "ConditionRanges":
        """The rules' conditions, with those on one attribute joined."""
        rules, slots = np.nonzero(candidates.tests != NO_TEST)
        tests = candidates.tests[rules, slots]
        outcomes = candidates.outcomes[rules, slots].astype(np.int32)
        attributes, cuts = np.array([self.columns, self.cuts], np.int32)[:, tests]
        missing = np.array([coding.size - 1 for coding in self.codebook.codings])[attributes]
        cases = [cuts == NO_CUT, outcomes == BELOW, outcomes == ABOVE]
        low = np.select(cases, [outcomes, 0, cuts + 1], missing)
        high = np.select(cases, [outcomes, cuts, missing - 1], missing)

        pairs = rules * len(self.codebook.codings) + attributes
        order = np.argsort(pairs)
        starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        return ConditionRanges(
            rules[order[starts]],
            attributes[order[starts]],
            np.maximum.reduceat(low[order], starts).astype(np.int32),
            np.minimum.reduceat(high[order], starts).astype(np.int32),
        )


class ConditionRanges(NamedTuple):
    """Conditions by rule and then by attribute. Each is met by the codes from `low` to `high`."""

    rule: Array
    attribute: Array
    low: Array
    high: Array
