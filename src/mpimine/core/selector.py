"""A reduct as a scikit-learn feature selector."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from mpi4py import MPI

from mpimine._framework.calls import agreed_options, takes
from mpimine._framework.supervised import Learner
from mpimine._io.columns.schema import ColumnNames
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import Number, UserError, require_choice
from mpimine.core.driver import run_core
from mpimine.core.options import CoreOptions
from mpimine.core.result import Core


@takes(CoreOptions)
class ReductSelector(Learner):
    """Keep the columns of one reduct. Cuts serve to choose them, and leave their values alone.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    result_ : Core
        With the reduct and its steps. Its decisions are places among the sorted classes.
    support_ : array of shape (columns,)
        Which columns are kept.

    Examples
    --------
    >>> X = [[0, 5, 0], [0, 5, 1], [1, 5, 0], [1, 5, 1]]
    >>> ReductSelector().fit(X, ["a", "a", "b", "b"]).transform(X).ravel().tolist()
    [0, 0, 1, 1]
    """

    kind = "transformer"
    _output = "default"
    _pickled_as: ClassVar[Mapping[str, str | None]] = {"_output": "output"}

    result_: Core

    def __init__(
        self,
        *,
        criterion: str = "discernibility",
        tolerance: Number | None = None,
        prefer: str | None = None,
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
        self.criterion = criterion
        self.tolerance = tolerance
        self.prefer = prefer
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
        """Find a reduct. Collective.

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
            keywords = self.get_params() | training.roles | {"reduct": True}
            options = agreed_options(team, CoreOptions, None, keywords)
            self.result_ = run_core(team, training.table, options)
            self.result_.notes = team.share_notes()
        chosen = set(self.result_.reduct or [])
        self.support_ = np.array([name in chosen for name in training.names])
        self.n_features_in_ = len(self.support_)
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns of `X`: an array, unless `set_output` asked for a frame."""
        rows, kept = self._new_rows(X), self.get_support(indices=True)
        chosen = rows.iloc[:, kept] if hasattr(rows, "iloc") else rows[:, kept.tolist()]
        if self._output == "default":
            return np.asarray(chosen)
        import pandas as pd

        frame = pd.DataFrame(chosen if hasattr(chosen, "iloc") else np.asarray(chosen))
        return frame.set_axis(self.get_feature_names_out(), axis=1)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, and then `transform` the same rows."""
        return self.fit(X, y, sample_weight).transform(X)

    def get_support(self, indices: bool = False) -> Array:
        """A mask of the kept columns or, with `indices`, their numbers."""
        self._require_fitted()
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The kept columns' names, out of `input_features` or those that `fit` saw."""
        support = self.get_support()
        known = getattr(self, "feature_names_in_", None)
        if input_features is None:
            return np.array(self._names(len(support)) if known is None else known, object)[support]
        names = np.array(input_features, object)
        if known is not None and not np.array_equal(names, known):
            raise UserError("input_features is not equal to feature_names_in_")
        if len(names) != len(support):
            raise UserError(f"input_features should have length equal to {len(support)}")
        return names[support]

    def set_output(self, *, transform: str | None = None) -> Self:
        """Let `transform` give a `"pandas"` frame, or by `"default"` an array."""
        require_choice("transform", transform, (None, "default", "pandas"))
        self._output = transform or self._output
        return self

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        return clone if self._output == "default" else clone.set_output(transform=self._output)
