"""What the scikit-learn estimators on decision tables share: `X` and `y` as one table."""

import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._framework.estimator import Estimator, checked_input
from mpimine._io.files import paths_in
from mpimine._io.read.memory import is_frame
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed


class TrainingTable(NamedTuple):
    """This rank's `X`, `y` and `sample_weight` as one decision table."""

    table: Any  # a frame or a dict of columns; its decision is each label's index in `classes`
    names: list[str]  # of the columns of X
    roles: dict[str, str]  # the options `decision` and `weight`, which name the added columns
    classes: Array  # the labels of all ranks, sorted


class Learner(Estimator):
    """An estimator that learns from attributes `X` and decisions `y`.

    A frame's columns keep their names. An array's are called `x0`, `x1` and so on. Row labels
    and ids are left out as in any decision table, unless the parameter `columns` names them.
    """

    comm: MPI.Comm | None
    feature_names_in_: Array

    def _training_table(self, team: Team, X: Any, y: Any, sample_weight: Any) -> TrainingTable:
        """Check the arguments of `fit`, and join them into one table. Collective."""
        X = _as_rows(X)
        labels = _as_labels(y, type(self).__name__)
        vars(self).pop("feature_names_in_", None)
        if is_frame(X) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(list(X.columns), object)
        if not team.sum(len(X)):
            raise UserError(
                f"X has 0 sample(s) (shape={X.shape}) while a minimum of 1 is required."
            )
        try:
            everyone = [own for own in team.allgather(np.unique(labels)) if len(own)]
            classes = np.unique(np.concatenate(everyone or [labels]))
        except TypeError:
            raise UserError("y mixes kinds of label, or lacks some; drop or fill those") from None

        names = self._names(X.shape[1])
        roles = {"decision": _unlike("y", names)}
        more = {roles["decision"]: np.searchsorted(classes, labels)}
        if sample_weight is not None:
            roles["weight"] = _unlike("sample_weight", names)
            more[roles["weight"]] = np.asarray(sample_weight)
        for name, values in more.items():
            if values.shape != (len(X),):
                raise UserError(f"X has {len(X)} rows, but {name} has the shape {values.shape}")
        return TrainingTable(_named(X, names, more), names, roles, classes)

    def _names(self, width: int) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            names = enumerate(self.feature_names_in_)
            return [name.strip() or f"Unnamed: {position}" for position, name in names]
        return [f"x{number}" for number in range(width)]

    def _new_rows(self, X: Any) -> Any:
        """`X` with the columns of `fit`: by name where both have names, and else by position."""
        self._require_fitted()
        X = _as_rows(X)
        if is_frame(X) and hasattr(self, "feature_names_in_"):
            present = set(X.columns)
            if lacking := [name for name in self.feature_names_in_ if name not in present]:
                raise UserError(f"X lacks the columns {listed(lacking)}, which `fit` was given")
            return X[list(self.feature_names_in_)]
        self._require_width(X.shape[1])
        return X

    def _new_table(self, X: Any) -> Any:
        """As `_new_rows`, under the names that the result has."""
        return _named(self._new_rows(X), self._names(self.n_features_in_), {})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _as_rows(X: Any) -> Any:
    """A matrix, or a pandas or Polars frame."""
    if paths_in(X):
        raise UserError("X must hold rows; for a file, use the job's function and `mpimine.apply`")
    if (hasattr(X, "iloc") and is_frame(X)) or (hasattr(X, "with_columns") and hasattr(X, "shape")):
        return X
    if is_frame(X) and not hasattr(X, "toarray"):  # one kind of sparse matrix is a dict
        raise UserError(f"X must be an array or a pandas or Polars frame, not {type(X).__name__}")
    rows = np.asarray(checked_input(X))
    if rows.dtype.kind in "US" and rows is not X:  # NumPy has spelled the numbers among the words
        rows = np.asarray(X, object)
    if rows.ndim != 2:
        raise UserError(f"X has the shape {rows.shape}. Reshape your data to (rows, columns)")
    return checked_input(rows)


def _as_labels(y: Any, estimator: str) -> Array:
    if y is None:
        raise UserError(f"{estimator} requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        exceptions = sys.modules.get("sklearn.exceptions")
        kind = exceptions.DataConversionWarning if exceptions else UserWarning
        warnings.warn("A column-vector y was passed when a 1d array was expected", kind, 5)
        labels = labels[:, 0]
    if labels.dtype.kind == "c":
        raise UserError("Complex data not supported: y must hold classes")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise UserError("Input y contains NaN or infinity; drop or fill those rows")
    if labels.dtype.kind == "f" and (labels != np.floor(labels)).any():
        raise UserError("Unknown label type: y is continuous; cut it into classes first")
    return labels


def _unlike(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _named(X: Any, names: list[str], more: dict[str, Array]) -> Any:
    if hasattr(X, "iloc"):
        import pandas as pd

        # `assign` would warn of a frame that has many blocks.
        return pd.concat([X.set_axis(names, axis=1), pd.DataFrame(more, X.index)], axis=1)
    if is_frame(X):
        return X.rename(dict(zip(X.columns, names, strict=True))).with_columns(**more)
    return dict(zip(names, X.T, strict=True)) | more
