"""The HDBSCAN job as an estimator."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from mpi4py import MPI

from mpimine._clustering.estimator import TUNING, Clusterer, metric_meant, warn_of_tuning
from mpimine._clustering.new_points import read_new_points
from mpimine._clustering.shapes import boxes_and_centres
from mpimine._data.points.aggregates import ClusterAggregator
from mpimine._data.points.space import Space
from mpimine._framework.calls import agreed_options, takes
from mpimine._framework.estimates import Estimate
from mpimine._framework.estimator import checked_input
from mpimine._framework.runner import check_side_files, finishing, run_job
from mpimine._io.columns.schema import ColumnNames
from mpimine._io.files import paths_in
from mpimine._io.options import ReadOptions
from mpimine._memory.columns import whole
from mpimine._mpi.shuffle import send_to, send_to_all
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine.hdbscan.job import JOB
from mpimine.hdbscan.new_points import NearestLabeller
from mpimine.hdbscan.options import HdbscanOptions
from mpimine.hdbscan.result import NestedClusters
from mpimine.hdbscan.saved_model import is_model, values_at

if TYPE_CHECKING:
    import pandas as pd


OTHER_NAMES = {
    "selection": "cluster_selection_method",
    "selection_eps": "cluster_selection_epsilon",
    "validity": "gen_min_span_tree",
}
LEAF_SIZE = 40  # scikit-learn's default, which differs from that for DBSCAN


# Made by the first `predict`, which must leave the estimator as it is.
_LABELLERS: WeakKeyDictionary[NestedClusters, NearestLabeller] = WeakKeyDictionary()


@takes(HdbscanOptions)
class HDBSCAN(Clusterer[NestedClusters]):
    """Hierarchical density-based clustering, with one answer whatever the order of the rows.

    Every method that takes or gives points is collective: each rank passes its own rows, or all
    pass one path. With `replicated=True`, all pass the same rows, and each gets all the labels.

    Parameters
    ----------
    {options}
    cluster_selection_method : {'eom', 'leaf'}, default='eom'
        scikit-learn's name for `selection`.
    cluster_selection_epsilon : float, default=0.0
        scikit-learn's name for `selection_eps`.
    gen_min_span_tree : bool, default=False
        The `hdbscan` package's name for `validity`. `spanning_tree` needs neither.
    core_dist_n_jobs : int or None, default=None
        The `hdbscan` package's name for `n_jobs`.
    prediction_data : bool, default=True
        What `predict` needs is always kept, whatever this says.
    approx_min_span_tree : bool, default=False
        The tree is always exact. True changes nothing, and a warning says so.
    store_centers : 'centroid' or None, default=None
        Whether to find `centroids_`. There are no medoids.
    p : {1, 2, inf} or None, default=None
        The power of `metric="minkowski"`; None is 2.
    metric_params : dict or None, default=None
        Only its `p` counts.
    alpha : float, default=1.0
        No other value is taken.
    algorithm : str, default='auto'
        This and the next are taken so that code for scikit-learn runs. They change nothing, and
        a warning says so.
    leaf_size : int, default=40
    copy : bool, default=False
        The input is never changed, whatever this says.

    Attributes
    ----------
    labels_ : array of shape (rows,)
        For this rank's rows: the cluster's number among all ranks', or -1. Of a sweep, all but
        `sweep_labels_` is for the first size.
    nearest_ : array of shape (rows,), or None
        With `assign_noise`: `labels_`, in which noise has its nearest clustered point's label.
    sweep_labels_ : dict of int to array of shape (rows,)
        `labels_` for each `min_cluster_size`.
    relative_validity_ : float
        With `validity` or a sweep: the clusters' score, from -1 to 1.
    cluster_persistence_ : array of shape (clusters,)
        Each cluster's stability, over its size and the tree's greatest density.
    probabilities_ : array of shape (rows,)
        1 for a point that stays in its cluster to the end, less for one that leaves, 0 for noise.
    outlier_scores_ : array of shape (rows,)
        GLOSH: from 0 for the densest points, towards 1.
    centroids_ : array of shape (clusters, dimensions)
        With `store_centers`: all clusters' means, weighted by the probabilities.
    n_features_in_ : int
        The number of coordinates.
    result_ : object
        Prints as the command's summary, and its `summary()` is what `--json` gives.
    estimate_ : Estimate
        With `estimate=True`, all that `fit` sets: the memory that a real one needs.

    Examples
    --------
    >>> model = HDBSCAN(min_cluster_size=3).fit([[0], [1], [2], [50], [60], [70], [300]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1, -1]
    >>> model.predict([[65], [200]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        min_cluster_size: int | str | Sequence[int] = 5,
        min_samples: int | None = None,
        *,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        selection: str = "eom",
        selection_eps: float | str = 0.0,
        assign_noise: bool = False,
        validity: bool = False,
        angles: str | None = None,
        periodic: float | Sequence[float] | None = None,
        wrap: bool = False,
        missing: str = "refuse",
        columns: ColumnNames | None = None,
        keep: ColumnNames | None = None,
        standardize: bool = False,
        mass: str | int | None = None,
        clusters: str | PathLike[str] | None = None,
        memory: str | int | None = None,
        scratch: str | PathLike[str] | None = None,
        estimate: bool = False,
        checkpoint: str | PathLike[str] | None = None,
        checkpoint_every: float = 60,
        gen_min_span_tree: bool = False,
        core_dist_n_jobs: int | None = None,
        prediction_data: bool = True,
        approx_min_span_tree: bool = False,
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        copy: bool = False,
        replicated: bool | None = None,
        progress: bool = False,
        comm: MPI.Comm | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.selection = selection
        self.selection_eps = selection_eps
        self.assign_noise = assign_noise
        self.validity = validity
        self.angles = angles
        self.periodic = periodic
        self.wrap = wrap
        self.missing = missing
        self.columns = columns
        self.keep = keep
        self.standardize = standardize
        self.mass = mass
        self.clusters = clusters
        self.memory = memory
        self.scratch = scratch
        self.estimate = estimate
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.gen_min_span_tree = gen_min_span_tree
        self.core_dist_n_jobs = core_dist_n_jobs
        self.prediction_data = prediction_data
        self.approx_min_span_tree = approx_min_span_tree
        self.p = p
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.copy = copy
        self.replicated = replicated
        self.progress = progress
        self.comm = comm

    @takes(ReadOptions)
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        where: str | Sequence[str] = (),
        dataset: str | None = None,
        header: bool = False,
        no_header: bool = False,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        decimal: str | None = None,
        skip_lines: int | None = None,
        skip_footer: int | None = None,
        comment: str | None = None,
        missing_words: str | Sequence[str] = (),
        spelling: str | None = None,
        date_format: str | None = None,
        time_unit: str | None = None,
        replicated: bool | None = None,
    ) -> Self:
        """Cluster the points.

        Parameters
        ----------
        X : path, list of paths, array of shape (rows, columns), data frame or HDBSCAN
            A path, which all ranks read together; or else this rank's own rows. A fitted estimator
            or a saved model gives its tree, for a new selection.
        y : ignored
        {options}
        """
        return self._fit(X, locals())

    @takes(ReadOptions)
    def fit_predict(
        self,
        X: Any,
        y: Any = None,
        *,
        where: str | Sequence[str] = (),
        dataset: str | None = None,
        header: bool = False,
        no_header: bool = False,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        decimal: str | None = None,
        skip_lines: int | None = None,
        skip_footer: int | None = None,
        comment: str | None = None,
        missing_words: str | Sequence[str] = (),
        spelling: str | None = None,
        date_format: str | None = None,
        time_unit: str | None = None,
        replicated: bool | None = None,
    ) -> Array:
        """Cluster the points as `fit` does, and return `labels_`.

        Parameters
        ----------
        X : path, list of paths, array of shape (rows, columns), data frame or HDBSCAN
        y : ignored
        {options}
        """
        self._refuse_estimate()
        return self._fit(X, locals()).labels_

    @takes(ReadOptions)
    def predict(
        self,
        X: Any,
        *,
        angles: str | None = None,
        wrap: bool = False,
        where: str | Sequence[str] = (),
        dataset: str | None = None,
        header: bool = False,
        no_header: bool = False,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        decimal: str | None = None,
        skip_lines: int | None = None,
        skip_footer: int | None = None,
        comment: str | None = None,
        missing_words: str | Sequence[str] = (),
        spelling: str | None = None,
        date_format: str | None = None,
        time_unit: str | None = None,
        replicated: bool | None = None,
    ) -> Array:
        """Label new points as their nearest fitted ones, if they are dense enough for that cluster.

        Parameters
        ----------
        X : path, list of paths, array of shape (rows, columns) or data frame
            Columns match by name. Without names, they lie as in `fit`, or are just the coordinates.
        angles : {'degrees', 'radians'}, default=None
            The unit of these points under haversine; by default, that of the fitted ones.
        wrap : bool, default=False
            Wrap these points into the periodic box, however far outside they lie.
        {options}

        Returns
        -------
        labels : array of shape (rows,)
            For this rank's rows; -1 for noise.
        """
        keywords = locals()
        self._require_fitted()
        with Team(self.result_.comm) as team:
            options = self._options_for_new(team, X, keywords)
            if team.max(self.result_ not in _LABELLERS):
                _LABELLERS[self.result_] = NearestLabeller(team, self.result_)
            labeller = _LABELLERS[self.result_]
            points = read_new_points(
                team, self.result_, checked_input(X), options, self._require_width
            )
            labels = whole(labeller.label(team, points))
            return send_to_all(team, labels) if options.replicated else labels

    def condensed_tree(self) -> "pd.DataFrame":
        """A row for each cluster of the tree, the root first. All ranks have all of it.

        It has `parent`, the distances `birth` and `end`, `size`, `stability`, `first_point`, and
        the `label` of a chosen cluster or else -1. For this rank's rows, `result_.last_clusters`
        and `result_.last_levels` tell where each leaves the tree.
        """
        import pandas as pd

        self._require_fitted()
        tree, chosen = self.result_.hierarchy, self.result_.selection.clusters
        labels = np.full(len(tree), -1)
        labels[chosen] = np.arange(len(chosen))
        return pd.DataFrame(vars(tree) | {"label": labels}).rename_axis("cluster")

    def spanning_tree(self) -> "pd.DataFrame":
        """A minimum spanning tree's edges, lowest first: all on rank 0, and none elsewhere.

        `from` and `to` number all ranks' points, and `distance` is their mutual reachability. Where
        edges tie there are several such trees, and which one this is may depend on the rank count.
        """
        import pandas as pd

        self._require_fitted()
        with Team(self.result_.comm) as team:
            if (model := self.result_.model) is None:
                raise UserError("this result was saved without its tree; use --save-model")
            links = model.tree.links(team.rank)
            ends = [values_at(team, model.global_indices, links[e]) for e in ("first", "second")]
            columns = {"from": np.minimum(*ends), "to": np.maximum(*ends)}
            columns["distance"] = np.ascontiguousarray(links["height"])
            edges = pd.DataFrame({name: send_to(team, some) for name, some in columns.items()})
        return edges.sort_values(["distance", "from", "to"], ignore_index=True)

    @property
    def relative_validity_(self) -> float:
        if self.result_.validity is None:
            raise AttributeError("relative_validity_ needs a fit with validity=True")
        return self.result_.validity

    @property
    def cluster_persistence_(self) -> Array:
        tree, chosen = self.result_.hierarchy, self.result_.selection.clusters
        least = tree.end.min()  # 0 for copies, whose density is infinite
        return tree.stability[chosen] * least / tree.size[chosen] if least else np.ones(len(chosen))

    @cached_property
    def sweep_labels_(self) -> dict[int, Array]:
        if sweep := self.result_.sweep:
            return {int(size): whole(labels) for size, labels in sweep.labels.items()}
        return {self.result_.parameters["min_cluster_size"]: whole(self.result_.labels)}

    def _n_jobs_meant(self) -> int | None:
        given = [count for count in (self.n_jobs, self.core_dist_n_jobs) if count is not None]
        if given and given[0] != given[-1]:
            raise UserError("`n_jobs` and `core_dist_n_jobs` are one option; give one of them")
        return given[0] if given else None

    def _fit(self, X: Any, reading: dict[str, Any]) -> Self:
        with Team(self.comm) as team:
            given = _as_options(team, self.get_params()) | {"save_model": True}
            if given["metric"] == "euclidean" and is_model(team, X):
                given["metric"] = None  # the default, which gives way to the model's own
            options = agreed_options(team, HdbscanOptions, X, self._for_fit(reading, given))
            team.require_same(store_centers=self.store_centers)
            if isinstance(X, np.ndarray) and X.ndim == 1 and not X.dtype.names:
                raise UserError("X is flat. Reshape your data: `X[:, None]` is points on a line")
            check_side_files(team, JOB, options, paths_in(X))
            result = run_job(team, JOB, checked_input(X), options)
            if isinstance(result, Estimate):
                self.estimate_ = result
                return self
            vars(self).pop("centroids_", None)
            if self.store_centers:
                self.centroids_ = _centroids(team, result)
            with finishing(team, JOB, options, result):
                self._adopt(result)
            if options.replicated:
                for name in ("labels_", "probabilities_", "outlier_scores_"):
                    setattr(self, name, send_to_all(team, getattr(self, name)))
                sweep = {size: send_to_all(team, own) for size, own in self.sweep_labels_.items()}
                nearest = None if self.nearest_ is None else send_to_all(team, self.nearest_)
                vars(self).update(sweep_labels_=sweep, nearest_=nearest)
            return self

    def _adopt(self, result: NestedClusters) -> Self:
        self.result_ = result
        for name in ("nearest_", "sweep_labels_"):
            vars(self).pop(name, None)
        self.labels_: Array = whole(result.labels)
        self.probabilities_ = result.probabilities
        self.outlier_scores_ = result.outlier_scores
        self.n_features_in_ = len(result.columns)
        return self


def _as_options(team: Team, given: dict[str, Any]) -> dict[str, Any]:
    """An estimator's parameters as our options, with the other libraries' names translated."""
    if given["alpha"] != 1:
        raise UserError(
            "`alpha` must be 1; to make the clustering more cautious, raise min_samples"
        )
    if given["store_centers"] not in (None, "centroid"):
        raise UserError("`store_centers` takes 'centroid' or None; there are no medoids")
    is_default = given["leaf_size"] == LEAF_SIZE
    tuned = {"leaf_size": TUNING["leaf_size"][0] if is_default else None}
    tuned_as = "auto" if given["algorithm"] == "best" else given["algorithm"]
    warn_of_tuning(team, given | tuned | {"algorithm": tuned_as})
    if given["approx_min_span_tree"]:
        team.warn("approx_min_span_tree has no effect: the tree is always exact")
    meant = given | {"metric": metric_meant(team, given)}
    if given["max_cluster_size"] == 0:  # the `hdbscan` package's way to set no limit
        meant["max_cluster_size"] = None
    defaults = {field.name: field.default for field in fields(HdbscanOptions)}
    for ours, theirs in OTHER_NAMES.items():
        if given[theirs] != defaults[ours]:
            if given[ours] not in (defaults[ours], given[theirs]):
                raise UserError(f"`{ours}` and `{theirs}` are one option; give one of them")
            meant[ours] = given[theirs]
    return meant


def _centroids(team: Team, result: NestedClusters) -> Array:
    assert result.model
    is_point, points = result.last_clusters >= 0, result.model.coordinates
    aggregator = ClusterAggregator(team, whole(result.labels)[is_point], len(result.selection))
    geometry = Space.of(result.parameters, None).geometry
    weights = result.probabilities[is_point]
    found = boxes_and_centres(geometry, aggregator, points, geometry.averaged(points), weights)
    return np.concatenate(team.allgather(found["weighted_centre"]))


def estimator_of(result: NestedClusters) -> HDBSCAN:
    """A loaded result as a fitted estimator."""
    return HDBSCAN.from_result(result)
