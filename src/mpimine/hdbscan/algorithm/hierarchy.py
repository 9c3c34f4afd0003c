"""Measure the condensed tree's clusters, and put them in an order that no rank count changes.

    stability(C) = sum over the points p of C:  1 / (distance at which p leaves C) - 1 / birth(C)

Each term is scaled to a whole number before it is added, so the order of adding changes no bit.
"""

import math

import numpy as np
from mpi4py import MPI

from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.hdbscan.algorithm.condensing import CondensedTree
from mpimine.hdbscan.algorithm.spanning import SpanningTree
from mpimine.hdbscan.kernels._select import add_stabilities, least_below, sum_halves

STABILITY_SUM = np.dtype(
    [("birth", "f8"), ("scale", "f8"), ("high", "i8"), ("low", "i8"), ("first", "i8")]
)
BITS, HALF = 62, 2.0**31  # of the whole numbers that are summed, as in _select.pyx
MOST_EXPONENT = 1000  # keeps a scale finite


@record
class Hierarchy:
    """A row for each cluster, the same on all ranks: by falling birth, and then by first point."""

    parent: Array  # int32; -1 for the root, which is the first
    birth: Array  # the distance at which its parent splits; infinite for the root
    end: Array  # the distance at which it splits, or its last points leave
    size: Array  # at its birth
    stability: Array
    first_point: Array  # the lowest global index that it has at its birth

    def __len__(self) -> int:
        return len(self.parent)


def measure_clusters(
    team: Team, condensed_tree: CondensedTree, falls: Array
) -> tuple[Hierarchy, Array]:
    """Each cluster's stability and first point. Collective.

    `falls` has a `FALL` for each of this rank's points, in input order. Also returns the row in the
    hierarchy of each cluster of `condensed_tree`.
    """
    parents, ends = condensed_tree.parents, condensed_tree.ends
    births = ends[parents]
    births[0] = np.inf
    stability_sums = np.zeros(len(parents), STABILITY_SUM)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        stability_sums["birth"] = 1 / births
        stays = 1 / ends - stability_sums["birth"]  # of the points that stay to the end
    is_finite = np.isfinite(stays)
    scales = _scales_for(np.where(is_finite, stays, 1))
    stability_sums["scale"], stability_sums["first"] = scales * is_finite, 2**53
    add_stabilities(falls, team.offsets(len(falls))[team.rank], stability_sums)
    high, low = team.allreduce(np.array([stability_sums["high"], stability_sums["low"]]))
    firsts = least_below(parents, team.allreduce(stability_sums["first"], MPI.MIN).astype(float))
    del stability_sums

    in_children = np.bincount(parents[1:], condensed_tree.sizes[1:], len(parents))
    with np.errstate(over="ignore", invalid="ignore"):
        stabilities = np.where(
            is_finite, (high * HALF + low) / scales + in_children * stays, np.inf
        )

    order = _by_birth_and_first(births, firsts)
    rows = np.empty(len(order), np.int32)
    rows[order] = np.arange(len(order), dtype=np.int32)
    new_parents = rows[parents[order]]
    new_parents[0] = -1
    columns = births, ends, condensed_tree.sizes, stabilities, firsts.astype(np.int64)
    return Hierarchy(new_parents, *(values[order] for values in columns)), rows


def lowest_distances(team: Team, tree: Hierarchy, falls: Array, rows: Array) -> Array:
    """The least positive distance at which a point falls out of each cluster or its descendants.

    It is infinite for a cluster of copies alone. Copies of a point separate at the distance 0,
    whose density is infinite: beside that, all other points would be outliers. Collective.
    """
    lowest = np.where(tree.end > 0, tree.end, np.inf)
    if not tree.end.all():
        clusters = rows[falls["cluster"]]
        beside_copies = np.flatnonzero((tree.end == 0)[clusters] & (falls["distance"] > 0))
        np.minimum.at(lowest, clusters[beside_copies], falls["distance"][beside_copies])
        lowest = team.allreduce(lowest, MPI.MIN)
    return least_below(tree.parent, lowest)


def _by_birth_and_first(births: Array, firsts: Array) -> Array:
    """The births fall already, so a stable sort has little to do. Complex numbers sort as pairs."""
    keys = np.empty(len(births), complex)
    keys.real, keys.imag = -births, firsts
    return np.argsort(keys, kind="stable")


def _scales_for(largest: Array) -> Array:
    """The powers of two that make whole numbers of `BITS` bits of values up to these."""
    return np.ldexp(1.0, np.minimum(BITS - np.frexp(largest)[1], MOST_EXPONENT))


def weight_of(team: Team, tree: SpanningTree) -> float:
    """The sum of the spanning tree's heights, each exact to 2^-62 of the highest. Collective."""
    distances = tree.inner["height"], tree.crossing["height"]
    highest = team.allreduce(np.array([max(part.max(initial=0) for part in distances)]), MPI.MAX)
    scale = float(_scales_for(highest)[0])
    high, low = team.allreduce(np.sum([sum_halves(part, scale) for part in distances], axis=0))
    return math.ldexp((int(high) << 31) + int(low), 1 - math.frexp(scale)[1])
