"""Decision rules as a scikit-learn classifier."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.codebook import Codebook, names_of_numbers
from mpimine._data.tables.new_rows import RowCoder, columns_named
from mpimine._framework.calls import agreed_options, takes
from mpimine._framework.supervised import Learner
from mpimine._io.columns.schema import ColumnNames
from mpimine._io.diagnostics.columns import FEWEST_ID_ROWS
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined
from mpimine._utils.errors import Number, UserError
from mpimine.induce.algorithm.voting import NO_RULE, Classification, Voter
from mpimine.induce.driver import run_induce
from mpimine.induce.options import InduceOptions
from mpimine.induce.result import DecisionRule, DecisionRules


@takes(InduceOptions)
class RuleClassifier(Learner):
    """Classify by IF-THEN rules: their votes, or the first of a list. Only `fit` is collective.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    result_ : DecisionRules
        The rules.
    classes_ : array of shape (classes,)
        The labels that `fit` saw, sorted.

    Examples
    --------
    >>> model = RuleClassifier().fit([["sun", 1], ["sun", 2], ["rain", 1]], ["go", "go", "stay"])
    >>> model.predict([["rain", 2]]).tolist()
    ['stay']
    >>> model.explain([["rain", 2]])[0].conditions
    {'x0': 'rain'}
    """

    kind = "classifier"
    _pickled_as: ClassVar[Mapping[str, str | None]] = {"_class_of_decision": "class_of_decision"}

    result_: DecisionRules

    def __init__(
        self,
        *,
        min_precision: Number | None = None,
        min_coverage: int = 1,
        max_rules: int | None = None,
        folds: int | None = None,
        columns: ColumnNames | None = None,
        missing: str | None = None,
        discretize: str | None = None,
        bins: int | None = None,
        measurements: ColumnNames | None = None,
        replicated: bool | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
        comm: MPI.Comm | None = None,
    ) -> None:
        self.min_precision = min_precision
        self.min_coverage = min_coverage
        self.max_rules = max_rules
        self.folds = folds
        self.columns = columns
        self.missing = missing
        self.discretize = discretize
        self.bins = bins
        self.measurements = measurements
        self.replicated = replicated
        self.n_jobs = n_jobs
        self.progress = progress
        self.comm = comm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the rules. Collective.

        Parameters
        ----------
        X : array of shape (rows, columns) or data frame
            This rank's rows: numbers, text and missing values.
        y : array of shape (rows,)
            Their classes.
        sample_weight : array of shape (rows,), default=None
            How many objects each row stands for: whole numbers.
        """
        with Team(self.comm) as team:
            training = self._training_table(team, X, y, sample_weight)
            options = agreed_options(team, InduceOptions, None, self.get_params() | training.roles)
            result, notes = run_induce(team, training.table, options), team.share_notes()
        *attributes, decision = result.codebook.codings
        self._class_of_decision = np.array(list(map(int, decision.values)))
        labels = training.classes[self._class_of_decision]
        is_numeric = labels.dtype.kind in "iuf"
        names = names_of_numbers(labels) if is_numeric else list(map(str, labels))
        named = replace(decision, values=names, is_numeric=is_numeric)
        self.result_ = replace(result, codebook=Codebook([*attributes, named]))
        self.result_.notes, self.classes_ = notes, training.classes
        self.n_features_in_ = len(training.names)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's class."""
        decisions = joined([block.decisions for block in self._classify(X)], np.int64)
        return self.classes_[self._class_of_decision[decisions]]

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the votes, as (rows, classes)."""
        parts = [block.shares for block in self._classify(X)]
        shares = np.zeros((sum(map(len, parts)), len(self.classes_)))
        shares[:, self._class_of_decision] = np.concatenate(parts)
        return shares

    def explain(self, X: Any) -> list[DecisionRule | None]:
        """For each row, the strongest rule that voted for its class, or None if no rule is near."""
        numbers = joined([block.rules for block in self._classify(X)], np.int64).tolist()
        rules = {number: self.result_.voter(number) for number in set(numbers) - {NO_RULE}}
        return list(map(rules.get, numbers))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted rightly."""
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))

    def _classify(self, X: Any) -> Iterator[Classification]:
        with Team(MPI.COMM_SELF) as team:
            table = open_table(team, self._new_table(X), ReadOptions())
            voter = Voter(self.result_.rule_set)
            columns = columns_named(table, [coding.name for coding in voter.codings])
            try:
                coder = RowCoder(team, table, columns, voter.codings, spelling="exact")
            except UserError as error:  # an ambiguous date, but `predict` has no `date_format`
                findings = re.findall(r"^\* (.*)", str(error), re.MULTILINE)
                if not findings:
                    raise
                hint = "convert the column with pandas.to_datetime, for both `fit` and `predict`"
                raise UserError(f"{findings[0]}; {hint}") from None
            for batch in coder.batches():
                yield from voter.classify(coder.codes(batch))
            coder.settle()
            # A small fold of a cross-validation may well have only new values, and so may numbers.
            has_words = not all(coding.is_numeric for coding in voter.codings)
            if has_words and table.numbering.total >= FEWEST_ID_ROWS:
                coder.check_known_values()
