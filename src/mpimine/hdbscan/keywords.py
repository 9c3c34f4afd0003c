"""scikit-learn's keywords for HDBSCAN, as our options."""

from dataclasses import fields
from typing import Any

from mpimine._clustering.aliases import TUNING, metric_meant, warn_of_tuning
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine.hdbscan.options import SelectionOptions

OTHER_NAMES = {
    "selection": "cluster_selection_method",
    "selection_eps": "cluster_selection_epsilon",
}
LEAF_SIZE = 40  # scikit-learn's default, which is another for DBSCAN


def as_options(team: Team, given: dict[str, Any]) -> dict[str, Any]:
    """An estimator's parameters, with what scikit-learn's names ask for under ours."""
    if given["alpha"] != 1:
        raise UserError(
            "`alpha` must be 1; to make the clustering more cautious, raise min_samples"
        )
    if given["store_centers"] not in (None, "centroid"):
        raise UserError("`store_centers` takes 'centroid' or None; there are no medoids")
    is_default = given["leaf_size"] == LEAF_SIZE
    warn_of_tuning(team, given | {"leaf_size": TUNING["leaf_size"][0] if is_default else None})
    meant = given | {"metric": metric_meant(team, given | {"p": None})}
    defaults = {field.name: field.default for field in fields(SelectionOptions)}
    for ours, theirs in OTHER_NAMES.items():
        if given[theirs] != defaults[ours]:
            if given[ours] not in (defaults[ours], given[theirs]):
                raise UserError(f"`{ours}` and `{theirs}` are one option; give one of them")
            meant[ours] = given[theirs]
    return meant
