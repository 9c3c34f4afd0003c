"""Nested clusters as text."""

from typing import Any

from mpimine._clustering.show import largest_clusters
from mpimine._neighbors.units import spell_distance, unit_of
from mpimine._utils.formatting import counted
from mpimine.hdbscan.result import NestedClusters


def describe(result: NestedClusters) -> str:
    """The readable summary."""
    lines = [
        what_was_asked(result.counts, result.parameters),
        what_was_found(result.counts, len(result.hierarchy)),
    ]
    if result.largest:
        lines += largest_clusters(result.largest)
    return "\n".join([*lines, result.advice] if result.advice else lines)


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
