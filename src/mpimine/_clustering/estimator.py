"""The base class of both clustering estimators, and scikit-learn's keywords for them."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from mpimine._clustering.new_points import options_for_new_points
from mpimine._clustering.result import Clustering
from mpimine._data.points.options import PointOptions
from mpimine._framework.calls import show_if_asked
from mpimine._framework.estimates import Estimate
from mpimine._framework.estimator import Estimator
from mpimine._io.files import paths_in
from mpimine._memory.columns import whole
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

ResultT = TypeVar("ResultT", bound=Clustering)

# Of a loaded result's parameters: a new fit mustn't write over that file, and may run elsewhere.
NOT_RESTORED = {"clusters", "memory", "scratch", "checkpoint", "checkpoint_every", "replicated"}

ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
MINKOWSKI = {None: "euclidean", 1: "manhattan", 2: "euclidean", inf: "chebyshev"}
TUNING = {
    "algorithm": ("auto", "mpimine picks its own search"),
    "leaf_size": (30, "mpimine picks its own search"),
}


class Clusterer(Estimator, Generic[ResultT], ABC):
    """The methods that both estimators share. A subclass lists its keywords, fits and predicts."""

    kind = "clusterer"
    angles: str | None
    wrap: bool
    missing: str
    estimate: bool
    result_: ResultT
    estimate_: Estimate

    @cached_property
    def nearest_(self) -> Array | None:
        """Under `assign_noise`: the labels, with the nearest clustered point's for noise."""
        return whole(self.result_.nearest)

    def cluster_table(self) -> "pd.DataFrame":
        """The catalogue, indexed by label: all of it on rank 0, and no rows elsewhere.

        It has `size`, `core`, and each coordinate's `centre`, `lower` and `upper`; then what the
        weights, the kept columns and the groups add. HDBSCAN's has `stability`, `birth` and `end`.
        """
        self._require_fitted()
        with Team(self.result_.comm) as team:
            return self.result_.catalogue.to_pandas(team)

    def to_arrow(self) -> "pa.Table":
        """The rows of a Parquet result: all on rank 0, and none elsewhere. Collective."""
        self._require_fitted()
        return self.result_.to_arrow()

    @classmethod
    def from_result(cls, result: ResultT) -> Self:
        """The estimator that was fitted to give this result."""
        known = cls().get_params().keys() - NOT_RESTORED - {*result.parameters.get("derived", ())}
        given = {name: value for name, value in result.parameters.items() if name in known}
        return cls(**given)._adopt(result)

    @abstractmethod
    def _adopt(self, result: ResultT) -> Self:
        """Set `result_`, and the other attributes of a fitted estimator."""

    def _for_fit(self, reading: dict[str, Any], parameters: dict[str, Any]) -> dict[str, Any]:
        """All keywords of a fit. Its own `replicated` overrules the estimator's."""
        replicated = self.replicated if reading["replicated"] is None else reading["replicated"]
        return reading | parameters | {"replicated": replicated}

    def _options_for_new(self, team: Team, X: Any, keywords: dict[str, Any]) -> PointOptions:
        """From the keywords of `predict`. Collective."""
        if keywords["replicated"] is None:
            # A rank gets labels for the rows that it passes, even if all pass the same.
            keywords = keywords | {"replicated": bool(self.replicated and paths_in(X))}
        show_if_asked(team, self.progress)
        team.model_time_spellings = self.result_.time_spellings
        options = options_for_new_points(self.result_, keywords | {"missing": self.missing})
        team.require_same(path=paths_in(X), **vars(options))
        return options

    def _refuse_estimate(self) -> None:
        if self.estimate:
            raise UserError("`estimate=True` gives no labels; call `fit`, and read `estimate_`")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "noise"
        return tags


def metric_meant(team: Team, given: dict[str, Any]) -> Any:
    """Our name for the metric that `metric`, `p` and `metric_params` stand for."""
    metric, further = given["metric"], given["metric_params"] or {}
    if not isinstance(further, dict) or further.keys() - {"p"}:
        raise UserError("metric_params takes only `p`; to weigh the axes, scale the columns")
    power = further.get("p", given["p"])
    if metric in ("minkowski", "p"):
        if power not in list(MINKOWSKI):
            raise UserError(f"p must be 1, 2 or inf, not {power!r}")
        return MINKOWSKI[power]
    if power is not None:
        team.warn(f"p has no effect: it is for metric='minkowski', not {metric!r}")
    return ALIASES.get(metric, metric) if isinstance(metric, str) else metric


def warn_of_tuning(team: Team, given: dict[str, Any]) -> None:
    """Say of each keyword that only tunes scikit-learn that it changes nothing here."""
    for name, (default, reason) in TUNING.items():
        if given[name] != default:
            team.warn(f"{name} has no effect: {reason}")
