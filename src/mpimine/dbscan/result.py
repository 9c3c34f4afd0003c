"""The result of the DBSCAN job, and its printed summary."""

from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any

import numpy as np

from mpimine._clustering.result import Clustering
from mpimine._clustering.summary import largest_clusters, what_was_assigned
from mpimine._memory.columns import LongColumn, count_where, pieces, whole
from mpimine._mpi.team import Team
from mpimine._neighbors.units import spell_distance, unit_of
from mpimine._utils.arrays import Array
from mpimine._utils.formatting import aligned, counted
from mpimine._utils.options import flag_of
from mpimine._utils.records import record
from mpimine.dbscan.algorithm.k_distances import has_clear_knee, knees, percentiles
from mpimine.dbscan.options import spelled_span

NOISE, BORDER, CORE = range(3)  # the flags
KINDS = ("noise", "border", "core")
SHOWN_CLUSTERS = 10
SHOWN_PERCENTILES = (10, 25, 50, 75, 90, 95, 99)


@record
class CorePoints:
    """This rank's core points, in row order. They are all that labelling new points needs."""

    points: LongColumn  # (cores, dimensions) float64, as they were read
    groups: dict[str, LongColumn]
    times: LongColumn | None  # int64 microseconds


@dataclass(repr=False, eq=False)
class Clusters(Clustering):
    """Labels for this rank's rows, and a slab of the catalogue. Making one is collective.

    A field with an entry for each row, core point or cluster is an array, or a spilled column if it
    didn't fit in the budget.
    """

    job = "dbscan"

    team: InitVar[Team]
    _: KW_ONLY
    flags: LongColumn  # (rows,) uint8: NOISE, BORDER or CORE
    cores: CorePoints | None
    suggested_eps: float | None

    def __post_init__(self, team: Team) -> None:
        self.comm = team.comm
        self.counts = self._count(team) | self.count_assigned(team)
        self.largest = self.catalogue.largest(team, SHOWN_CLUSTERS)
        advice = "" if self.sweep else _advice(self.counts, self.parameters, self.suggested_eps)
        self.advice = team.respell(advice) or None

    @property
    def table(self) -> dict[str, Array]:
        """This rank's slab of the catalogue's arrays, such as `size`, `centre` and `radius`."""
        return {name: whole(values) for name, values in self.catalogue.arrays.items()}

    @property
    def core_points(self) -> Array | None:
        """This rank's, if they were kept."""
        return None if self.cores is None else whole(self.cores.points)

    def summary(self) -> dict[str, Any]:
        summary = self.counts | {
            "eps": self.parameters["eps"],
            "partitions": len(self.extras["partitions/points"]),
            "largest": self.largest,
        }
        if share := self.parameters.get("linking_length"):
            summary["linking_length"] = share
        if unit := unit_of(self.parameters):
            summary["unit"] = unit
        if self.sweep:
            summary["sweep"] = self.sweep.counts
        if self.suggested_eps is not None:
            curve = self.extras["k_distances"]
            summary["suggested_eps"] = self.suggested_eps
            summary["knees"], summary["clear_knee"] = knees(curve), has_clear_knee(curve)
            heights = curve[percentiles(curve)].tolist()
            summary["k_distances"] = [None if eps == np.inf else eps for eps in heights]
        if self.advice:
            summary["advice"] = self.advice
        return summary

    def _count(self, team: Team) -> dict[str, int]:
        filtered = 0 if self.is_filtered is None else count_where(np.asarray, self.is_filtered)
        kinds = np.zeros(len(KINDS), np.int64)
        for (flags,) in pieces(self.flags):
            kinds += [np.count_nonzero(flags == kind) for kind in range(len(KINDS))]
        own = {
            "points": len(self.flags) - filtered,
            "clusters": len(self.catalogue),
            "core": kinds[CORE],
            "border": kinds[BORDER],
            "noise": kinds[NOISE] - filtered,
            "filtered": filtered,
        }
        totals = team.allreduce(np.array(list(own.values()))).tolist()
        return {"dimensions": len(self.columns)} | dict(zip(own, totals, strict=True))


def describe(result: Clusters) -> str:
    """The readable summary."""
    summary = result.summary()
    lines = [what_was_asked(summary, result.parameters), what_was_found(summary)]
    lines += what_was_assigned(summary)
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
        f"min-duration {spelled_span(given['min_duration'])}"
        if given.get("min_duration")
        else f"min-samples {given['min_samples']}",
    ]
    if share := given.get("linking_length"):
        facts[2] += f" (linking length {share:g})"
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
    """The sentence for a k-distance curve that has more than one knee."""
    sweep = ",".join(f"{eps:g}" for eps in knees)
    return (
        f"The curve has {len(knees)} knees, so the densities differ and no one eps may suit all. "
        f"To compare them, sweep with --eps {sweep}"
    )


NO_CLEAR_KNEE = (
    "The curve has no clear knee, so the suggested eps is only a guess. "
    "HDBSCAN needs no eps: try `mpimine hdbscan` on these points."
)


def _suggestion(summary: dict[str, Any], given: dict[str, Any]) -> list[str]:
    suggested = spell_distance(summary["suggested_eps"], given)
    place = "the knee of" if summary["clear_knee"] else "a guess from"
    if len(summary["knees"]) > 1:
        place = "the main knee of"
    lines = [f"Suggested eps: {suggested}, {place} the k-distance curve"]
    heights = {share: summary["k_distances"][share] for share in SHOWN_PERCENTILES}
    rows = [[f"{share}%", "none" if at is None else f"{at:.4g}"] for share, at in heights.items()]
    lines += aligned(["core points", "at eps"], rows, left=0)
    if len(summary["knees"]) > 1:
        lines.append(several_knees(summary["knees"]))
    elif not summary["clear_knee"]:
        lines.append(NO_CLEAR_KNEE)
    return lines


def _advice(counts: dict[str, int], given: dict[str, Any], suggested_eps: float | None) -> str:
    """One sentence on what to change if fewer than two clusters were found; otherwise nothing."""
    if counts["clusters"] > 1:
        return ""
    is_all_noise = counts["clusters"] == 0
    if given.get("min_duration"):  # one stay is no surprise
        hint = "raise --eps and --time-eps, or lower --min-duration"
        return f"All points are noise: {hint}." if is_all_noise else ""
    if given.get("linking_length"):  # nor is one halo
        hint = "raise --linking-length, or lower --min-cluster-size"
        return f"No halo is large enough: {hint}." if is_all_noise else ""
    floors = {name: given.get(name, 1) for name in ("min_samples", "min_cluster_size")}
    has_enough = counts["points"] >= max(floors.values())

    hint = ""
    if suggested_eps is None:
        if has_enough and counts["points"] > 1:
            hint = " (--suggest-eps shows where to start)"
    else:
        would_help = suggested_eps > given["eps"] if is_all_noise else suggested_eps < given["eps"]
        if would_help:
            hint = f" (try --eps {suggested_eps:g})"
    if not is_all_noise:
        return f"There is only one cluster: a lower --eps may split it{hint}."

    remedies = []
    if has_enough:
        remedies.append(
            "raise --eps" if given.get("time") is None else "raise --eps and --time-eps"
        )
    if lowerable := [flag_of(name) for name, floor in floors.items() if floor > 1]:
        remedies.append("lower " + " and ".join(lowerable))
    return f"All points are noise: {' or '.join(remedies)}{hint}."
