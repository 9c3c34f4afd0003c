"""The result of the induce job."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.codebook import Codebook
from mpimine._framework.pickles import reduced
from mpimine._framework.results import Result
from mpimine._utils.arrays import Array

if TYPE_CHECKING:
    import pandas as pd


class DecisionRuleTable(NamedTuple):
    """Rules in the codebook's codes. Rule r has the conditions from `offsets[r]` to the next."""

    offsets: Array
    attribute: Array  # by condition: it is met by the attribute's codes from `low` to `high`
    low: Array
    high: Array
    decision: Array  # by rule
    covered: Array
    correct: Array

    def followed_by(self, other: "DecisionRuleTable") -> "DecisionRuleTable":
        """These rules, and then the other's."""
        moved = other._replace(offsets=other.offsets[1:] + self.offsets[-1])
        return DecisionRuleTable(*map(np.concatenate, zip(self, moved, strict=True)))


class RuleSet(NamedTuple):
    """What is learnt from a table, and all that classifying needs."""

    codebook: Codebook  # of the attributes, and then the decision
    table: DecisionRuleTable
    fallback_table: DecisionRuleTable
    objects_by_decision: list[int]
    uncovered: int
    by_nearness: bool = False  # how a row that meets no rule is classified: see `voting`
    # In a list, the first rule that a row meets decides, and this is for a row that meets none.
    default_code: int | None = None
    # (rules + 1, 2): the objects that each rule and the default decide, and those decided rightly.
    decided: Array | None = None


class DecisionRule(NamedTuple):
    """If an object meets all the conditions, then it has the decision.

    Attributes
    ----------
    conditions : dict
        From an attribute to its value, or to an interval such as `[2.5, 7)`. Missing is `?`.
    decision : str
        The decision's value.
    covered, correct : int
        The objects that meet the conditions, and those of them that have the decision.
    """

    conditions: dict[str, str]
    decision: str
    covered: int
    correct: int

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("induce.DecisionRule", *self)


@dataclass(repr=False, eq=False)
class DecisionRules(Result):
    """A sequence of `DecisionRule`, strongest first. Every rank holds all of it.

    Under `max_rules` the most precise comes first, and the first that a row meets decides.

    Attributes
    ----------
    rows, filtered : int
        The rows that were read, and those that `where` left out.
    uncovered : int
        The objects that meet no rule's conditions.
    decided : array of shape (rules + 1, 2) or None
        Under `max_rules`: for each rule and last for the default, the objects that it decides, and
        those of them that it gets right.
    validation : dict or None
        Under `folds`: their number, the `accuracy` on objects held out, and the `majority`, which
        is the accuracy of always guessing the most frequent decision.

    Examples
    --------
    >>> from mpimine.induce import decision_rules
    >>> rules = decision_rules({"sky": ["sun", "sun", "rain"], "walk": ["yes", "yes", "no"]})
    >>> rules[0]
    DecisionRule(conditions={'sky': 'sun'}, decision='yes', covered=2, correct=2)
    """

    job = "induce"

    comm: MPI.Comm
    parameters: dict[str, Any]
    codebook: Codebook  # of the attributes, and then the decision
    table: DecisionRuleTable
    fallback_table: DecisionRuleTable
    objects_by_decision: list[int]
    rows: int
    filtered: int
    uncovered: int
    by_nearness: bool = False
    default_code: int | None = None
    decided: Array | None = None
    validation: dict[str, float] | None = None

    @property
    def rule_set(self) -> RuleSet:
        """The rules in their codes."""
        return RuleSet(*(getattr(self, name) for name in RuleSet._fields))

    @property
    def default(self) -> str | None:
        """Under `max_rules`, the decision for a row that meets no rule. Otherwise None."""
        return None if self.default_code is None else self.decisions[self.default_code]

    @property
    def cuts(self) -> dict[str, list[float]]:
        """For each attribute that is cut, the numbers at which its conditions may end."""
        codings = self.codebook.codings
        return {coding.name: coding.cuts for coding in codings if coding.cuts is not None}

    @property
    def attributes(self) -> list[str]:
        """The names of all attributes, used or not."""
        return [coding.name for coding in self.codebook.codings[:-1]]

    @property
    def decision(self) -> str:
        """The decision's column."""
        return self.codebook.codings[-1].name

    @property
    def decisions(self) -> list[str]:
        """The decision's values."""
        return self.codebook.codings[-1].values

    @property
    def objects(self) -> int:
        """The weight of the rows that count."""
        return sum(self.objects_by_decision)

    def __len__(self) -> int:
        return len(self.table.decision)

    def __getitem__(self, number: int) -> DecisionRule:
        return self._rule(self.table, range(len(self))[number])

    @property
    def fallbacks(self) -> list[DecisionRule]:
        """Less sure rules, for the boundary. They classify only a row that meets no other."""
        table = self.fallback_table
        return [self._rule(table, number) for number in range(len(table.decision))]

    def with_default(self, number: int) -> DecisionRule:
        """A rule by its number, where a list's default comes last, as a rule with no conditions."""
        if number < len(self) or self.default_code is None:
            return self[number]
        correct = self.objects_by_decision[self.default_code]
        return DecisionRule({}, self.decisions[self.default_code], self.objects, correct)

    def voter(self, number: int) -> DecisionRule:
        """A rule by its number, where the fallbacks come after the others."""
        if number < len(self):
            return self[number]
        return self._rule(self.fallback_table, number - len(self))

    def _rule(self, table: DecisionRuleTable, number: int) -> DecisionRule:
        own = slice(table.offsets[number], table.offsets[number + 1])
        codings = [self.codebook.codings[attribute] for attribute in table.attribute[own].tolist()]
        ranges = zip(codings, table.low[own].tolist(), table.high[own].tolist(), strict=True)
        return DecisionRule(
            conditions={coding.name: coding.text_of(low, high) for coding, low, high in ranges},
            decision=self.decisions[table.decision[number]],
            covered=int(table.covered[number]),
            correct=int(table.correct[number]),
        )

    def __iter__(self) -> Iterator[DecisionRule]:
        return map(self.__getitem__, range(len(self)))

    def summary(self) -> dict[str, Any]:
        """The job's own fields of what `--json` prints."""
        summary: dict[str, Any] = {
            "rows": self.rows,
            "filtered": self.filtered,
            "objects": self.objects,
            "attributes": self.attributes,
            "decision": self.decision,
            "rules": len(self),
            "conditions": len(self.table.attribute),
            "uncovered": self.uncovered,
            "fallbacks": len(self.fallback_table.decision),
        }
        cuts = {name: np.nan_to_num(own).tolist() for name, own in self.cuts.items()}  # for JSON
        more = {"cuts": cuts or None, "default": self.default, "validation": self.validation}
        return summary | {name: value for name, value in more.items() if value is not None}

    def to_pandas(self) -> "pd.DataFrame":
        """One row for each rule, with its conditions as a dict. A list ends with its default."""
        import pandas as pd

        rules = list(map(self.with_default, range(len(self) + (self.decided is not None))))
        frame = pd.DataFrame(rules, columns=DecisionRule._fields)
        if self.decided is not None:
            frame["decided"], frame["right"] = self.decided.T
        return frame
