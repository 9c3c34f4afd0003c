"""The keywords of scikit-learn's neighbour searches, as an estimator here takes them."""

from math import inf
from typing import Any

from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError

ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
MINKOWSKI = {None: "euclidean", 1: "manhattan", 2: "euclidean", inf: "chebyshev"}
TUNING = {
    "algorithm": ("auto", "mpimine picks its own search"),
    "leaf_size": (30, "mpimine picks its own search"),
    "n_jobs": (None, "the work is shared among the ranks that mpirun starts"),
}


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
