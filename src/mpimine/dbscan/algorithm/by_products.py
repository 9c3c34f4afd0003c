"""DBSCAN in many dimensions, from one stream of neighbouring pairs for all balls.

Every rank keeps a few numbers for each of all points, by place, and the ranks pool them between
the steps. docs/dbscan-method.md explains it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from mpi4py import MPI

from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import Route, fold, send_to_all
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.cells import Cells
from mpimine._neighbors.kernels._forest import flatten, unite_pairs
from mpimine._neighbors.kernels._pairs import PAIR
from mpimine._neighbors.products import Candidates, ProductSearch
from mpimine._utils.arrays import Array, column_range
from mpimine._utils.tuning import tuning
from mpimine.dbscan.algorithm.labelling import Density, Labelling, describe_partitions
from mpimine.dbscan.kernels._links import Links

MOST_UNEVEN = 1.2  # a rank's points over the mean; with more, they are shared out afresh
LOOK_GROWTH = 4
NO_LABEL = np.iinfo(np.int32).max


def cluster_by_products(
    team: Team, points: Array, cells: Cells, balls: list[Ball], density: Density
) -> Iterator[Labelling]:
    """Label packed points for each of some growing balls."""
    with team.phase("partition"):
        route, weights = _even_out(team, len(points)), density.weights
        if route:
            points = route.send(points)
            weights = None if weights is None else route.send(weights)
        search = ProductSearch(team, points, cells, balls)
        if weights is not None:
            weights = send_to_all(team, weights)[search.serials]
        density = Density(weights, density.threshold)
        tallies = [Tally(index, density, search.serials) for index in range(len(balls))]
        partitions = _describe_ranks(team, points, balls[0].dimensions)
    with team.phase("find cores"):
        are_kept = _count_pairs(team, search, tallies)
        for tally in tallies:
            tally.pool_weights(team)

    def open_pairs() -> Iterator[tuple[Tally, Array]]:
        if are_kept:
            return ((tally, pairs) for tally in tallies for pairs in tally.open_pairs)
        return ((tally, pairs) for pairs in _scan(search, tallies[0]) for tally in tallies)

    with team.phase("cluster"):
        for tally, pairs in open_pairs():
            tally.links.join(pairs)
    with team.phase("merge"):
        counts = [tally.number_clusters(team) for tally in tallies]
    with team.phase("label"):
        for tally, pairs in open_pairs():
            tally.links.claim(pairs, tally.labels)
    for tally, count in zip(tallies, counts, strict=True):
        with team.phase("label"):
            labels, is_core = tally.own_answers(team, search)
            if route:
                labels, is_core = route.reply(labels), route.reply(is_core)
        yield Labelling(labels, is_core, count, partitions)


class Tally:
    """What a rank knows of all points for one ball, by place."""

    def __init__(self, ball_index: int, density: Density, serials: Array) -> None:
        self._serials = serials
        self._found = np.zeros(len(serials), np.int64)
        self._forest = np.arange(len(serials), dtype=np.int32)
        self.labels = np.full(len(serials), NO_LABEL, np.int32)
        self.links = Links(
            ball_index, density.weights, density.threshold, self._found, self._forest
        )
        self.open_pairs: list[Array] = []

    def pool_weights(self, team: Team) -> None:
        """After this every rank knows which points are core."""
        self._found[:] = team.allreduce(self._found)

    def number_clusters(self, team: Team) -> int:
        """Pool the forests, label the core points, and return the number of clusters."""
        places = np.arange(len(self._forest), dtype=np.int32)

        def join(forest: Array, other: Array) -> Array:
            unite_pairs(forest, places, other)
            return flatten(forest)

        self._forest[:] = fold(team, self._forest, join)
        roots = self.links.roots(places)
        cores = np.flatnonzero(roots >= 0)
        founders = np.full(len(places), len(places))
        np.minimum.at(founders, roots[cores], self._serials[cores])
        distinct, self.labels[cores] = np.unique(founders[roots[cores]], return_inverse=True)
        return len(distinct)

    def own_answers(self, team: Team, search: ProductSearch) -> tuple[Array, Array]:
        """Pool the labels. Returns those of the rank's own points, and which of them are core."""
        places = np.empty_like(search.own.places)
        places[search.own_rows] = search.own.places
        labels = team.allreduce(self.labels, MPI.MIN)[places].astype(np.int64)
        labels[labels == NO_LABEL] = -1
        return labels, self.links.roots(places) >= 0


def _count_pairs(team: Team, search: ProductSearch, tallies: list[Tally]) -> bool:
    """Go through all pairs. Returns whether every rank could keep those that stay open."""
    spare = team.workspace.rows_for(Share.WAITING, PAIR.itemsize, tuning.dbscan_most_open_pairs)
    for pairs in _scan(search, tallies[0]):
        for tally in tallies:
            still_open = tally.links.count(pairs)
            spare -= len(still_open)
            if len(still_open) and spare >= 0:
                tally.open_pairs.append(still_open)
    return not team.max(spare < 0)


def _scan(search: ProductSearch, smallest: Tally) -> Iterator[Array]:
    """Arrays of neighbouring pairs. It skips core points that are known to be of one cluster.

    What holds for the smallest ball holds for all.
    """
    for candidates in search.candidates():
        # Each look, from the block's own cell outwards, shows better what the next can skip.
        left, size = candidates.own_rows, tuning.dbscan_first_look
        while len(left) and len(candidates.rows):
            look = replace(candidates, own_rows=left[-size:])
            left, size = left[:-size], size * LOOK_GROWTH
            for rows, own_rows in _unsettled(look, search.own.places, smallest.links):
                yield from filter(len, search.pairs(look.visitors, rows, own_rows))


def _unsettled(
    candidates: Candidates, own_places: Array, links: Links
) -> list[tuple[Array, Array]]:
    """The candidates, less the pairs within the cluster that most visitors are in, if any."""
    rows, own_rows = candidates.rows, candidates.own_rows
    roots = links.roots(candidates.visitors.places[rows])
    root = np.sort(roots)[len(roots) // 2]
    if root < 0:
        return [(rows, own_rows)]
    is_within = links.roots(own_places[own_rows]) == root
    return [(rows, own_rows[~is_within]), (rows[roots != root], own_rows[is_within])]


def _even_out(team: Team, count: int) -> Route | None:
    """A way to equal shares of the points, in the same order, unless they are about equal."""
    starts = team.offsets(count)
    if np.diff(starts).max() <= MOST_UNEVEN * starts[-1] / team.size:
        return None
    return Route(team, np.arange(*starts[team.rank : team.rank + 2]) * team.size // starts[-1])


def _describe_ranks(team: Team, points: Array, dimensions: int) -> dict[str, Array]:
    """Each rank's points count as one partition."""
    own = [(np.concatenate(column_range(points)), len(points), team.rank)] if len(points) else []
    everyone = [box for of_rank in team.allgather(own) for box in of_rank]
    boxes, sizes, owners = map(np.array, zip(*everyone, strict=True))
    return describe_partitions(boxes, sizes, owners, dimensions)
