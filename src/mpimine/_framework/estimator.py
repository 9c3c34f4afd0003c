"""A base for scikit-learn estimators that works without scikit-learn.

Importing scikit-learn takes a second on every rank, so its classes are used only where the program
has loaded it already.
"""

import sys
from collections.abc import Mapping
from functools import cache
from inspect import signature
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from mpi4py import MPI

from mpimine._framework import old_pickles
from mpimine._framework.calls import require_known
from mpimine._framework.pickles import named, public_name, reduced
from mpimine._mpi.communicators import communicator_of, ticket_of
from mpimine._utils.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from mpimine._framework.results import Result


@cache
def _parameter_names(kind: type) -> tuple[str, ...]:
    return tuple(signature(kind).parameters)


class Estimator:
    """Parameters, cloning and tags, by scikit-learn's conventions.

    A subclass's `__init__` spells out its keywords and stores each, unchanged, under its own name.
    `fit` sets `n_features_in_`, which marks the estimator as fitted.
    """

    kind: ClassVar[str]  # "clusterer", "classifier" or "transformer"
    n_features_in_: int
    result_: "Result"
    replicated: bool | None
    n_jobs: int | None
    progress: bool
    # A pickle keeps each attribute under its own name, but for these private ones: each has a
    # lasting name in the pickle, or None if `_restored` makes the attribute anew.
    _pickled_as: ClassVar[Mapping[str, str | None]] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name. None is an estimator, so `deep` changes nothing."""
        kind: type = type(self)
        return {name: getattr(self, name) for name in _parameter_names(kind)}

    def set_params(self, **parameters: Any) -> Self:
        """Replace some of the constructor's arguments. They are checked by the next `fit`."""
        require_known(type(self).__name__, parameters, self.get_params())
        vars(self).update(parameters)
        return self

    def head(self, n: int = 5) -> "pd.DataFrame":
        """The first `n` rows of the result, as a data frame, on every rank. Collective."""
        self._require_fitted()
        return self.result_.head(n)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result in the suffix's format: `.h5` is a model, and `.html` the report."""
        self._require_fitted()
        self.result_.save(path)

    def _repr_html_(self) -> str | None:
        return self.result_._repr_html_() if hasattr(self, "result_") else None

    def _n_jobs_meant(self) -> int | None:
        """`n_jobs`, which a subclass may take under another name too."""
        return getattr(self, "n_jobs", None)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = _not_fitted_error() if "sklearn" in sys.modules else UserError
            raise error(f"this {type(self).__name__} is not fitted yet; call `fit` first")

    def _require_width(self, given: int) -> None:
        """Refuse new rows whose columns, matched by position, are not as many as in `fit`."""
        if given != self.n_features_in_:
            hint = ". Reshape your data if it is one row" if given == 1 else ""
            raise UserError(
                f"X has {given} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input{hint}"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        state: dict[str, dict[str, Any]] = {"attributes": {}, "private": {}, "communicators": {}}
        for name, value in vars(self).items():
            if isinstance(value, MPI.Comm):
                state["communicators"][name] = ticket_of(value)
            elif name not in self._pickled_as:
                state["attributes"][name] = value
            elif stored_name := self._pickled_as[name]:
                state["private"][stored_name] = value
        return reduced("estimator", public_name(type(self)) or type(self), state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only pickles of 0.2.0 come this way."""
        self._restore(old_pickles.estimator_state(state))

    def _restore(self, state: Mapping[str, Mapping[str, Any]]) -> None:
        """Take a pickle's state. A parameter that is newer than the pickle gets its default."""
        own = vars(self)
        for name, parameter in signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                own[name] = parameter.default
        own.update(state["attributes"])
        for name, ticket in state["communicators"].items():
            own[name] = communicator_of(ticket)
        for name, stored_name in self._pickled_as.items():
            if stored_name and stored_name in state["private"]:
                own[name] = state["private"][stored_name]
        if self.__sklearn_is_fitted__():
            self._restored()

    def _adopt(self, result: Any) -> Self:
        """Set `result_`, and each attribute that has a value for every row of the data."""
        vars(self)["result_"] = result
        return self

    def _restored(self) -> None:
        """Make the private attributes of a fitted estimator that a pickle leaves out."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())  # shares the communicator

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils  # only scikit-learn calls this

        return utils.Tags(
            estimator_type=None if self.kind == "transformer" else self.kind,
            target_tags=utils.TargetTags(required=self.kind != "clusterer"),
            transformer_tags=utils.TransformerTags() if self.kind == "transformer" else None,
            classifier_tags=utils.ClassifierTags() if self.kind == "classifier" else None,
            input_tags=utils.InputTags(sparse=True),
        )

    def __repr__(self) -> str:
        declared = signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(declared[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


def unpickled_estimator(kind: str | type, state: Mapping[str, Mapping[str, Any]]) -> Estimator:
    """The reverse of `Estimator.__reduce__`. The kind is a public name, or a user's subclass."""
    estimator: Estimator = object.__new__(named(kind) if isinstance(kind, str) else kind)
    estimator._restore(state)
    return estimator


class NotANumberError(UserError, TypeError):
    """A cell that is neither text nor a number. scikit-learn's callers expect a `TypeError`."""


def checked_input(X: Any) -> Any:
    """`X`, made dense, after refusing the arrays that scikit-learn refuses, in its words.

    Paths, lists and frames pass as they are. Call it inside `with Team(...)`: it may raise on one
    rank alone.
    """
    if hasattr(X, "toarray"):
        X = X.toarray()
    if not isinstance(X, np.ndarray):
        return X
    if X.dtype.kind == "c":
        raise UserError("Complex data not supported: give the two parts as columns of their own")
    if X.ndim == 2 and len(X) and not X.shape[1]:
        raise UserError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if X.dtype.kind == "O" and any(issubclass(kind, Mapping) for kind in set(map(type, X.flat))):
        raise NotANumberError("each cell of the argument must be a string or a number, not a dict")
    return X


@cache
def _not_fitted_error() -> type[UserError]:
    from sklearn.exceptions import NotFittedError

    return type("NotFittedError", (UserError, NotFittedError), {})
