"""Clusters as text."""

from typing import Any

from mpimine._clustering.show import largest_clusters
from mpimine._neighbors.units import spell_distance, unit_of
from mpimine._utils.formatting import aligned, counted
from mpimine.dbscan.options import spelled_span
from mpimine.dbscan.result import Clusters

SHOWN_PERCENTILES = (10, 25, 50, 75, 90, 95, 99)


def describe(result: Clusters) -> str:
    """The readable summary."""
    summary = result.summary()
    lines = [what_was_asked(summary, result.parameters), what_was_found(summary)]
    if result.largest:
        lines += largest_clusters(result.largest)
    if result.sweep:
        lines.append("The sweep, of which the first eps is described above:")
        words = list(result.sweep.labels)
        if unit_of(result.parameters):
            words = [spell_distance(run["eps"], result.parameters) for run in result.sweep.counts]
        rows = [
            [word, f"{counts['clusters']:,}", f"{counts['noise']:,}"]
            for word, counts in zip(words, result.sweep.counts, strict=True)
        ]
        lines += aligned(["eps", "clusters", "noise"], rows, left=0)
    if result.suggested_eps is not None:
        lines += _suggestion(summary, result.parameters)
    return "\n".join([*lines, result.advice] if result.advice else lines)


def what_was_asked(counts: dict[str, int], given: dict[str, Any]) -> str:
    """The points, and the parameters that shape the clusters."""
    facts = [
        f"{counted(counts['points'], 'point')} in {counted(counts['dimensions'], 'dimension')}",
        f"standardized, {given['metric']}" if given.get("standardize") else given["metric"],
        f"eps {spell_distance(given['eps'], given)}",
        f"min-samples {given['min_samples']}",
    ]
    if given.get("time_eps") is not None:
        facts.append(f"time-eps {spelled_span(given['time_eps'])}")
    if given.get("min_cluster_size", 1) > 1:
        facts.append(f"min-cluster-size {given['min_cluster_size']}")
    filtered = f"; {counts['filtered']:,} more filtered out" if counts["filtered"] else ""
    return ", ".join(facts) + filtered


def what_was_found(counts: dict[str, int]) -> str:
    """The clusters, and the points of each kind."""
    return (
        f"{counted(counts['clusters'], 'cluster')}: {counts['core']:,} core, "
        f"{counts['border']:,} border and {counts['noise']:,} noise points"
    )


def several_knees(knees: list[float]) -> str:
    """What it means that the curve has more than one."""
    sweep = ",".join(f"{eps:g}" for eps in knees)
    return (
        f"The curve has {len(knees)} knees, so the densities differ and no one eps may suit all. "
        f"To compare them, sweep with --eps {sweep}"
    )


def _suggestion(summary: dict[str, Any], given: dict[str, Any]) -> list[str]:
    suggested = spell_distance(summary["suggested_eps"], given)
    lines = [f"Suggested eps: {suggested}, the knee of the k-distance curve"]
    heights = {share: summary["k_distances"][share] for share in SHOWN_PERCENTILES}
    rows = [[f"{share}%", "none" if at is None else f"{at:.4g}"] for share, at in heights.items()]
    lines += aligned(["core points", "at eps"], rows, left=0)
    if len(summary["knees"]) > 1:
        lines.append(several_knees(summary["knees"]))
    return lines
