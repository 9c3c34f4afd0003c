"""The questions that a rule may ask of an object. A condition is a question with one answer.

An uncut attribute is one question: which value? A cut one is a question for each cut: below it,
at or above it, or missing? So two conditions on a cut attribute make an interval of any bins.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mpimine._data.tables.codebook import Codebook
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

BELOW, ABOVE, MISSING = range(3)
NO_CUT = -1
NO_QUESTION = -1


class Drafts(NamedTuple):
    """Rules as the kernel takes them. A slot that holds `NO_QUESTION` is empty."""

    questions: Array  # (rules, slots), int32
    answers: Array  # (rules, slots), uint32
    decisions: Array  # uint32

    @classmethod
    def blank(cls, decisions: Array, slots: int = 1) -> "Drafts":
        """Rules with no conditions."""
        shape = len(decisions), slots
        questions = np.full(shape, NO_QUESTION, np.int32)
        return cls(questions, np.zeros(shape, np.uint32), decisions.astype(np.uint32))

    @classmethod
    def joined(cls, parts: list["Drafts"]) -> "Drafts":
        """One after the other."""
        slots = max(part.slots for part in parts)
        return cls(*map(np.concatenate, zip(*(part.widened(slots) for part in parts), strict=True)))

    @property
    def slots(self) -> int:
        """How many conditions a rule may have."""
        return self.questions.shape[1]

    def widened(self, slots: int) -> "Drafts":
        """With more empty slots at the end."""
        wider = Drafts.blank(self.decisions, slots)
        wider.questions[:, : self.slots] = self.questions
        wider.answers[:, : self.slots] = self.answers
        return wider

    def take(self, chosen: Array) -> "Drafts":
        """Some of the rules, by numbers or by a mask."""
        return Drafts(*(part[chosen] for part in self))


@record(frozen=True)
class Questions:
    """Question q is about attribute `columns[q]`, and its cut `cuts[q]` unless that is `NO_CUT`.

    The last is the decision.
    """

    codebook: Codebook
    columns: list[int]
    cuts: list[int]

    @classmethod
    def of(cls, codebook: Codebook) -> "Questions":
        """An attribute that has a single bin is asked like an uncut one: it may be missing."""
        columns: list[int] = []
        cuts: list[int] = []
        for column, coding in enumerate(codebook.codings):
            own = range(len(coding.cuts)) if coding.cuts else [NO_CUT]
            columns += [column] * len(own)
            cuts += own
        return cls(codebook, columns, cuts)

    def answers(self, codes: list[Array]) -> Iterator[Array]:
        """For each question, the answers of cells that have these codes, by column."""
        for column, cut in zip(self.columns, self.cuts, strict=True):
            if cut == NO_CUT:
                yield codes[column]
            else:
                is_missing = codes[column] == self.codebook.codings[column].size - 1
                is_above = codes[column] > cut  # so is the missing code, which makes `MISSING`
                yield is_above.astype(np.uint8) + is_missing

    def ranges(self, drafts: Drafts) -> "Ranges":
        """The rules' conditions, with those on one attribute joined."""
        rules, slots = np.nonzero(drafts.questions != NO_QUESTION)
        questions = drafts.questions[rules, slots]
        answers = drafts.answers[rules, slots].astype(np.int32)
        attributes, cuts = np.array([self.columns, self.cuts], np.int32)[:, questions]
        missing = np.array([coding.size - 1 for coding in self.codebook.codings])[attributes]
        cases = [cuts == NO_CUT, answers == BELOW, answers == ABOVE]
        low = np.select(cases, [answers, 0, cuts + 1], missing)
        high = np.select(cases, [answers, cuts, missing - 1], missing)

        pairs = rules * len(self.codebook.codings) + attributes
        order = np.argsort(pairs)
        starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        return Ranges(
            rules[order[starts]],
            attributes[order[starts]],
            np.maximum.reduceat(low[order], starts).astype(np.int32),
            np.minimum.reduceat(high[order], starts).astype(np.int32),
        )


class Ranges(NamedTuple):
    """Conditions by rule and then by attribute. Each is met by the codes from `low` to `high`."""

    rule: Array
    attribute: Array
    low: Array
    high: Array
