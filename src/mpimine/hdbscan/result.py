"""The result of the HDBSCAN job, and its printed summary."""

from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any

import numpy as np

from mpimine._clustering.result import Clustering
from mpimine._clustering.summary import largest_clusters, what_was_assigned
from mpimine._memory.columns import whole
from mpimine._mpi.team import Team
from mpimine._neighbors.units import spell_distance, unit_of
from mpimine._utils.arrays import Array
from mpimine._utils.formatting import aligned, counted
from mpimine._utils.records import record
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.algorithm.selection import Selection
from mpimine.hdbscan.algorithm.spanning import SpanningTree
from mpimine.hdbscan.options import DEFAULT_SIZE

SHOWN = 10
MANY_CLUSTERS = 100  # more, at the default size, are likely fragments


@record
class Model:
    """This rank's share of all that a new selection, or labelling new points, needs."""

    coordinates: Array  # (points, dimensions), as they were read, in row order
    masses: Array | None  # (points,)
    tree: SpanningTree
    global_indices: Array  # by tree index: the point's global index


@dataclass(repr=False, eq=False)
class NestedClusters(Clustering):
    """The chosen clusters, and the tree that they were chosen from. Making one is collective.

    A row that is not a point has the probability 0, the last cluster -1, and NaN as its outlier
    score and its last level.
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
    validity: float | None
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
        } | self.count_assigned(team)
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
        if self.validity is not None:
            summary["validity"] = self.validity
        if self.sweep:
            summary["sweep"] = self.sweep.counts
            summary["best_min_cluster_size"] = best_of(self.sweep.counts)
        return summary | {"advice": self.advice} if self.advice else summary

    def _advice(self) -> str:
        given = self.parameters
        is_default = given["min_cluster_size"] == DEFAULT_SIZE
        if self.counts["clusters"] > MANY_CLUSTERS and is_default and not self.sweep:
            return (
                "So many clusters may be fragments of larger ones. To compare larger sizes, sweep "
                "with --min-cluster-size 25,100,400"
            )
        if self.counts["clusters"] or (self.sweep and best_of(self.sweep.counts)):
            return ""
        if self.hierarchy.size[0] < given["min_cluster_size"]:
            return "There are fewer points than --min-cluster-size; lower it."
        if len(self.hierarchy) == 1 and not given["allow_single_cluster"]:
            return (
                "The points never split into two clusters. Lower --min-cluster-size, or give "
                "--allow-single-cluster"
            )
        return "No cluster suits --max-cluster-size and --selection-eps; raise them."


def describe(result: NestedClusters) -> str:
    """The readable summary."""
    lines = [
        what_was_asked(result.counts, result.parameters),
        what_was_found(result.counts, len(result.hierarchy)),
        *what_was_assigned(result.counts),
    ]
    if result.largest:
        lines += largest_clusters(result.largest)
    if result.sweep:
        runs = result.sweep.counts
        formats = {"min_cluster_size": "", "clusters": ",", "noise": ",", "validity": ".3f"}
        rows = [[format(run[name], spec) for name, spec in formats.items()] for run in runs]
        lines.append("The sweep, of which the first size is described above:")
        lines += aligned(["min-cluster-size", "clusters", "noise", "validity"], rows, left=0)
        lines += what_scored_best(runs, result.parameters)
    elif result.validity is not None:
        lines.append(f"Validity: {result.validity:.3f}")
    return "\n".join([*lines, result.advice] if result.advice else lines)


def best_of(runs: list[dict[str, Any]]) -> int | None:
    """The size with the highest validity, the least of equals, among those that have clusters."""
    scores = [(-run["validity"], run["min_cluster_size"]) for run in runs if run["clusters"]]
    return min(scores)[1] if scores else None


def what_scored_best(runs: list[dict[str, Any]], given: dict[str, Any]) -> list[str]:
    """The sentence that names a sweep's best size, and the options that give just its clusters."""
    if (best := best_of(runs)) is None:
        return []
    if best == given["min_cluster_size"]:
        return [f"Size {best} scores best."]
    again = f"--min-cluster-size {best} --min-samples {given['min_samples']}"
    return [f"Size {best} scores best: see the column `label {best}`, or run with {again}"]


def what_was_asked(counts: dict[str, int], given: dict[str, Any]) -> str:
    """The points, and the parameters that shape the clusters."""
    unit = unit_of(given)
    metric = f"{given['metric']} in {unit}" if unit else given["metric"]
    facts = [
        f"{counted(counts['points'], 'point')} in {counted(counts['dimensions'], 'dimension')}",
        f"standardized, {metric}" if given["standardize"] else metric,
        f"min-cluster-size {given['min_cluster_size']}",
        f"min-samples {given['min_samples']}",
        f"selection {given['selection']}",
    ]
    if given["selection_eps"]:
        facts.append(f"selection-eps {spell_distance(given['selection_eps'], given)}")
    if given["max_cluster_size"]:
        facts.append(f"max-cluster-size {given['max_cluster_size']}")
    filtered = f"; {counts['filtered']:,} more filtered out" if counts["filtered"] else ""
    return ", ".join(facts) + filtered


def what_was_found(counts: dict[str, int], in_tree: int) -> str:
    """The clusters and the noise."""
    return (
        f"{counted(counts['clusters'], 'cluster')}, chosen from {in_tree:,} in the tree: "
        f"{counts['points'] - counts['noise']:,} points in them, and {counts['noise']:,} noise"
    )
