"""The result of the core job."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from mpi4py import MPI

from mpimine._framework.results import Result
from mpimine._utils.arrays import Array
from mpimine.core.algorithm.regions import Regions

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False)
class Core(Result):
    """The core of a decision table, with its measures. Every rank holds all of it.

    Attributes
    ----------
    attributes : list of str
        In column order, as all lists of attributes are.
    decision : str
        The decision's column.
    rows, filtered, objects : int
        The rows that were read, those that `where` left out, and the weight of those that count.
    disc, positive, information : int, int, float or None
        The measure of all attributes: pairs told apart, objects in the positive region and, under
        that criterion, bits of information about the decision.
    disc_without, positive_without, information_without : dict
        The same, with each attribute left out.
    information_alone : dict
        The bits that each attribute tells by itself.
    witnesses, witness_values : dict
        For each attribute of the core, two rows that only it tells apart; and its `values` and the
        `decisions` in them.
    approximations : dict or None
        Each decision's `lower` and `upper` size.
    cuts, reduct, steps, reducts : dict, list, list, list, or None
        Where asked for. A step is an `attribute` of the reduct and the `measure` reached with it.

    Examples
    --------
    >>> from mpimine.core import find_core
    >>> result = find_core({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": [7] * 4, "d": [0, 1, 1, 0]})
    >>> result.disc, result.disc_without
    (4, {'a': 2, 'b': 2, 'c': 4})
    >>> result.witnesses
    {'a': [0, 2], 'b': [0, 1]}
    """

    job = "core"

    comm: MPI.Comm = field(compare=False)
    parameters: dict[str, Any] = field(compare=False)
    attributes: list[str]
    decision: str
    objects: int
    disc: int
    disc_without: dict[str, int]
    positive: int
    positive_without: dict[str, int]
    witnesses: dict[str, list[int]]
    rows: int = 0
    cuts: dict[str, list[float]] | None = None
    reduct: list[str] | None = None
    reducts: list[list[str]] | None = None
    filtered: int = 0
    steps: list[dict[str, Any]] | None = None
    information: float | None = None
    information_without: dict[str, float] | None = None
    information_alone: dict[str, float] | None = None
    witness_values: dict[str, dict[str, list[str]]] | None = None
    approximations: dict[str, dict[str, int]] | None = None
    regions: Regions | None = field(default=None, compare=False)  # until they are written

    @property
    def core(self) -> list[str]:
        """The attributes that can't be left out."""
        return [name for name in self.attributes if name in self.witnesses]

    @property
    def consistent(self) -> bool:
        """Whether the attributes settle every object's decision."""
        return self.positive == self.objects

    @property
    def criterion(self) -> str:
        """The name of the measure."""
        return self.parameters["criterion"]

    def measures(self) -> tuple[float, Mapping[str, float]]:
        """The criterion's measure of all attributes, and of all but each."""
        if self.information is not None and self.information_without is not None:
            return self.information, self.information_without
        if self.criterion == "positive-region":
            return self.positive, self.positive_without
        return self.disc, self.disc_without

    @property
    def significance(self) -> dict[str, float]:
        """The share of the measure that is lost without each attribute."""
        whole, without = self.measures()
        return {name: (whole - left) / (whole or 1) for name, left in without.items()}

    def summary(self) -> dict[str, Any]:
        """The job's own fields of what `--json` prints."""
        names = ["rows", "filtered", "objects", "attributes", "decision", "criterion", "consistent"]
        names += ["disc", "disc_without", "information", "information_without"]
        if self.criterion == "positive-region":
            names += ["positive", "positive_without"]
        names += ["significance", "information_alone", "core", "witnesses", "witness_values"]
        names += ["approximations", "reduct", "steps", "reducts"]
        summary = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.cuts is not None:  # JSON has no infinity
            summary["cuts"] = {name: np.nan_to_num(c).tolist() for name, c in self.cuts.items()}
        return summary | {"boundary": self.objects - self.positive}

    def attribute_columns(self) -> dict[str, Array | list[str]]:
        """The columns of a CSV result. Pairs that are too many for int64 come as their digits."""
        pairs = list(self.disc_without.values())
        columns: dict[str, Array | list[str]] = {
            "name": self.attributes,
            "in_core": np.array([name in self.witnesses for name in self.attributes]),
            "significance": np.array(list(self.significance.values())),
            "disc_without": np.array(pairs, np.int64) if self.disc < 2**63 else [*map(str, pairs)],
            "positive_without": np.array(list(self.positive_without.values()), np.int64),
        }
        if self.information_without is not None:
            columns["information_without"] = np.array(list(self.information_without.values()))
        if self.reduct is not None:
            chosen = set(self.reduct)
            columns["in_reduct"] = np.array([name in chosen for name in self.attributes])
        if self.reducts is not None:
            numbers: dict[str, list[int]] = {name: [] for name in self.attributes}
            for number, reduct in enumerate(self.reducts):
                for name in reduct:
                    numbers[name].append(number)
            columns["in_reducts"] = list(map(json.dumps, numbers.values()))
        return columns

    def to_pandas(self) -> "pd.DataFrame":
        """One row for each attribute, as in a CSV result."""
        import pandas as pd

        pairs = list(self.disc_without.values())
        return pd.DataFrame(self.attribute_columns() | {"disc_without": pairs})
