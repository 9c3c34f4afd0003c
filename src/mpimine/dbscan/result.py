"""The result of the DBSCAN job."""

from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any

import numpy as np

from mpimine._clustering.result import Clustering
from mpimine._memory.columns import LongColumn, count_where, pieces, whole
from mpimine._mpi.team import Team
from mpimine._neighbors.units import unit_of
from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.dbscan.algorithm.advice import advise
from mpimine.dbscan.algorithm.knees import knees, percentiles

NOISE, BORDER, CORE = range(3)  # the flags
KINDS = ("noise", "border", "core")
SHOWN = 10


@record
class Cores:
    """This rank's core points, in row order: all that labelling new points needs."""

    points: LongColumn  # (cores, dimensions) float64, as they were read
    groups: dict[str, LongColumn]
    times: LongColumn | None  # int64 microseconds


@record
class Sweep:
    """The answers for several eps."""

    labels: dict[str, LongColumn]  # for this rank's rows, by each eps as it was written
    counts: list[dict[str, Any]]  # `eps`, `clusters` and `noise`, of all ranks


@dataclass(repr=False, eq=False)
class Clusters(Clustering):
    """Labels for this rank's rows, and a slab of the catalogue. Making one is collective.

    Of a sweep, all but `sweep` is for the first eps. What has a row for each row, core point or
    cluster is an array, or a spilled column where the budget had no room for it.
    """

    job = "dbscan"

    team: InitVar[Team]
    _: KW_ONLY
    flags: LongColumn  # (rows,) uint8
    cores: Cores | None
    sweep: Sweep | None
    suggested_eps: float | None

    def __post_init__(self, team: Team) -> None:
        self.comm = team.comm
        self.counts = self._count(team)
        self.largest = self.catalogue.largest(team, SHOWN)
        advice = "" if self.sweep else advise(self.counts, self.parameters, self.suggested_eps)
        self.advice = team.respell(advice) or None

    @property
    def table(self) -> dict[str, Array]:
        """This rank's slab of `size`, `core`, `centre`, `lower` and `upper`."""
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
        if unit := unit_of(self.parameters):
            summary["unit"] = unit
        if self.sweep:
            summary["sweep"] = self.sweep.counts
        if self.suggested_eps is not None:
            curve = self.extras["k_distances"]
            summary["suggested_eps"] = self.suggested_eps
            summary["knees"] = knees(curve)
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
