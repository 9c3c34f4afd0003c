"""The result of the rules job."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._data.baskets.matching import KnownItems
from mpimine._data.baskets.names import item_name
from mpimine._framework.pickles import reduced
from mpimine._framework.results import Result
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import require_count
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.table import SIDES, RuleBlock, SpilledRules
from mpimine.rules.frames import frame_of_rules
from mpimine.rules.measures import RANKING, STANDARD_MEASURES
from mpimine.rules.recommending import (
    Recommendation,
    RecommendationIndex,
    names_in,
    rank_suggestions,
    unknown_columns,
)

if TYPE_CHECKING:
    import pandas as pd


from mpimine._utils.formatting import aligned, counted
from mpimine.itemsets.result import heading
from mpimine.rules.measures import COUNTS

SHOWN = 10


class Rule(NamedTuple):
    """One rule, as iterating over `Rules` gives it."""

    antecedent: tuple[Any, ...]
    consequent: tuple[Any, ...]
    count: int  # type: ignore[assignment]  # it hides tuple.count
    antecedent_count: int
    consequent_count: int
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("rules.Rule", *self)


@dataclass(repr=False, eq=False)
class Rules(Result):
    """Association rules. They stay spread over the ranks; `len` is their total on all.

    Attributes
    ----------
    itemsets : Itemsets
        Those that the rules were made from.
    advice : str or None
        For an empty answer, what to change.

    Examples
    --------
    >>> from mpimine.rules import association_rules
    >>> baskets = [["tea", "jam"], ["tea", "jam"], ["tea"], ["egg"]]
    >>> rules = association_rules(baskets, min_count=2, sort="confidence")
    >>> [(rule.antecedent, rule.consequent, round(rule.confidence, 2)) for rule in rules]
    [(('jam',), ('tea',), 1.0), (('tea',), ('jam',), 0.67)]
    """

    job = "rules"

    comm: MPI.Comm
    itemsets: Itemsets
    own: SpilledRules  # this rank's rules
    parameters: dict[str, Any]
    total: int
    advice: str | None
    shown: RuleBlock  # the best few of all, for the readable summary
    index: RecommendationIndex | None = None  # see `index_of`

    @classmethod
    def of(
        cls,
        team: Team,
        itemsets: Itemsets,
        own: SpilledRules,
        parameters: dict[str, Any],
        advice: str | None,
    ) -> "Rules":
        """From each rank's rules. Collective."""
        if parameters["sort"]:
            shown = RuleBlock.joined(team.allgather(own.first(SHOWN)))
            shown = shown.take(slice(SHOWN))
        else:
            shown = RuleBlock.joined(team.allgather(own.best(SHOWN, RANKING)))
            shown = shown.best(SHOWN, RANKING)
        return cls(team.comm, itemsets, own, parameters, team.sum(len(own)), advice, shown)

    def __len__(self) -> int:
        return self.total

    def __iter__(self) -> Iterator[Rule]:
        """This rank's own rules."""
        for block in self.own.blocks():
            sides = [map(tuple, block.side(side).labelled(self._labels)) for side in SIDES]
            counts = block.counts()
            measures = [counts.measure(name).tolist() for name in STANDARD_MEASURES]
            yield from map(Rule, *sides, *measures)

    def summary(self) -> dict[str, Any]:
        """The job's own fields of what `--json` prints."""
        advice = {"advice": self.advice} if self.advice else {}
        return {**self.itemsets.summary(), "rules": self.total, **advice}

    def to_pandas(self) -> "pd.DataFrame":
        """All rules on rank 0, and none elsewhere, with mlxtend's columns. Collective."""
        with Team(self.comm) as team:
            table = self.own.whole().gathered(team)
        return frame_of_rules(table, self._labels, self.parameters.get("measures", ()))

    def recommend(
        self, basket: Any, top: int | None = None, *, context: Mapping[str, Any] | None = None
    ) -> list[Recommendation]:
        """The items that a basket lacks, each with the best rule that leads to it. Collective.

        The first call builds an index on every rank. For many baskets, use `mpimine.apply`.

        Parameters
        ----------
        basket : collection, mapping or pandas Series
            Its items; or one row, from each item to a flag or from each column to its value.
        top : int or None, default=None
            The most items to give. None is all.
        context : mapping or None, default=None
            The basket's value in each context column of the model.

        Returns
        -------
        recommendations : list of Recommendation
            Best first: by confidence, then lift, then count.

        Examples
        --------
        >>> from mpimine.rules import association_rules
        >>> rules = association_rules([["tea", "jam"], ["tea", "jam"], ["tea"]], min_count=2)
        >>> [(found.item, found.confidence) for found in rules.recommend(["jam", "egg"])]
        [('tea', 1.0)]
        """
        with Team(self.comm) as team:
            if top is not None:
                require_count("top", top, least=0)
            index = index_of(team, self)
            scheme = self.itemsets.scheme
            names = names_in(basket, index.item_numbers, scheme)
            if context:
                names.update(scheme.items_of(context))
                for column in unknown_columns(context, index.item_numbers, scheme):
                    team.warn(f"the context {column!r} has no effect: the model has no such column")
            names = set(self._known.spelled(list(names)))
            if self._predicted is not None:
                names = {name for name in names if not name.startswith(f"{self._predicted}=")}
            if team.size > 1:
                team.require_same(basket=names, top=top)
        _, numbers = index.suggest(np.array([0, len(names)]), index.numbers_of(names), top)
        return index.recommendations(numbers[:top], self._labels)

    @cached_property
    def _labels(self) -> Array:
        return self.itemsets.labels()

    @cached_property
    def _known(self) -> KnownItems:
        return known_items(self.itemsets)

    @cached_property
    def _predicted(self) -> str | None:
        return predicted_column(self)


def known_items(itemsets: Itemsets, spelling: str | None = None) -> KnownItems:
    """The frequent items, to be named in any spelling that counted as one when they were mined."""
    spelling = spelling or itemsets.parameters.get("spelling")
    return KnownItems.of_mined(itemsets.item_names, itemsets.scheme, spelling)


def predicted_column(rules: Rules) -> str | None:
    """The column of a table that all consequents are values of, if an option asked for that."""
    scheme, names = rules.itemsets.scheme, rules.itemsets.item_names
    if (column := rules.parameters.get("consequent_column")) is not None and scheme.columns:
        wanted = np.array(names, object)[scheme.of_column(names, column)].tolist()
    else:
        given = list(map(item_name, rules.parameters.get("consequent") or ()))
        wanted = known_items(rules.itemsets).named_by(given)
    columns = set(map(scheme.column_of, wanted))
    return (columns.pop() or None) if len(columns) == 1 else None


def index_of(team: Team, rules: Rules) -> RecommendationIndex:
    """The index that `recommend` and `apply` share, whole on every rank. Collective."""
    if team.max(rules.index is None) or rules.index is None:
        suggestions = rank_suggestions(team, rules.own, rules.itemsets)
        rules.index = RecommendationIndex(suggestions, rules.itemsets.item_names)
    return rules.index


SHOWN_ITEMS = 12
SHOWN_MEASURES = ("confidence", "lift", "count", "antecedent_count")
FORMATS = {"confidence": ".3f", "lift": ".2f", **dict.fromkeys(COUNTS, ",")}


def describe(rules: Rules) -> str:
    """The readable summary."""
    parameters = rules.parameters
    found = (
        f"{counted(rules.total, 'rule')} at a confidence of {parameters['min_confidence']} or more"
    )
    if parameters.get("top_rules") == rules.total:
        found += f", the first by {parameters['sort']}"
    rest = [rules.advice] if rules.advice else _table(rules)
    return "\n".join([*heading(rules.itemsets), found, *rest])


def _table(rules: Rules) -> list[str]:
    names = np.array(rules.itemsets.item_names, object)
    sides = [map(_spelled, rules.shown.side(side).labelled(names)) for side in SIDES]
    measures = dict.fromkeys([*SHOWN_MEASURES, rules.parameters["sort"] or "confidence"])
    counts = rules.shown.counts()
    numbers = [
        [format(value, FORMATS.get(name, ".3g")) for value in counts.measure(name)]
        for name in measures
    ]
    header = [*SIDES, *(name.replace("_", " ") for name in measures)]
    return aligned(header, list(map(list, zip(*sides, *numbers, strict=True))), left=len(SIDES))


def _spelled(names: list[str]) -> str:
    return ", ".join(names if len(names) <= SHOWN_ITEMS else [*names[:SHOWN_ITEMS], "..."])
