"""The result of the HDBSCAN job."""

from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any

import numpy as np

from mpimine._clustering.result import Clustering
from mpimine._memory.columns import whole
from mpimine._mpi.team import Team
from mpimine._neighbors.units import unit_of
from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.algorithm.selection import Selection
from mpimine.hdbscan.algorithm.spanning import SpanningTree

SHOWN = 10


@record
class Model:
    """This rank's share of all that a new selection, or labelling new points, needs."""

    coordinates: Array  # (points, dimensions), as they were read, in row order
    masses: Array | None  # (points,)
    tree: SpanningTree
    serials: Array  # by tree index: the point's global index


@dataclass(repr=False, eq=False)
class NestedClusters(Clustering):
    """The chosen clusters, and the tree that they were chosen from. Making one is collective.

    A row that is no point has the probability 0, the cluster -1, and NaN for the other two.
    """

    job = "hdbscan"

    team: InitVar[Team]
    _: KW_ONLY
    probabilities: Array  # (rows,)
    outlier_scores: Array  # (rows,)
    last_clusters: Array  # (rows,) int32: the row of the hierarchy that each falls out of
    last_levels: Array  # (rows,): and the distance at which it does
    hierarchy: Hierarchy
    selection: Selection
    tree_weight: float
    model: Model | None

    def __post_init__(self, team: Team) -> None:
        self.comm = team.comm
        filtered = 0 if self.is_filtered is None else np.count_nonzero(whole(self.is_filtered))
        unlabelled = np.count_nonzero(whole(self.labels) < 0)
        own = len(self.labels) - filtered, unlabelled - filtered, filtered
        points, noise, filtered = team.allreduce(np.array(own)).tolist()
        self.counts = {
            "points": points,
            "dimensions": len(self.columns),
            "clusters": len(self.selection),
            "noise": noise,
            "filtered": filtered,
        }
        self.largest = self.catalogue.largest(team, SHOWN)
        self.advice = team.respell(self._advice()) or None

    def summary(self) -> dict[str, Any]:
        summary = self.counts | {
            "tree_weight": self.tree_weight,
            "tree_clusters": len(self.hierarchy),
            "min_samples": self.parameters["min_samples"],
            "largest": self.largest,
        }
        if unit := unit_of(self.parameters):
            summary["unit"] = unit
        return summary | {"advice": self.advice} if self.advice else summary

    def _advice(self) -> str:
        given = self.parameters
        if self.counts["clusters"]:
            return ""
        if self.hierarchy.size[0] < given["min_cluster_size"]:
            return "There are fewer points than --min-cluster-size; lower it."
        if len(self.hierarchy) == 1 and not given["allow_single_cluster"]:
            return (
                "The points never part into two clusters. Lower --min-cluster-size, or give "
                "--allow-single-cluster"
            )
        return "No cluster suits --max-cluster-size and --selection-eps; raise them."
