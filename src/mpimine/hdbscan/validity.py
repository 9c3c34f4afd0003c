"""The validity of a selection: what the `hdbscan` package calls `relative_validity_`.

    validity = sum over the clusters C of  |C| / n * (separation - sparseness) / max(the two)

C's *sparseness* is the level at which its last point connects. Its *separation* is the lowest edge
of a minimum spanning tree that joins it directly to another cluster, with no noise between. The
package looks at one tree, which ties can change. Here an edge of any such tree counts: the edges of
our own tree come first, and a search finds those that tie with it. docs/hdbscan.md has the rest.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from mpi4py import MPI

from mpimine._data.points.space import Space
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.exchange import Exchange
from mpimine._neighbors.kernels._screen import Float32Points
from mpimine._neighbors.nearest import TILE_SIDE, float32_frame
from mpimine._neighbors.partition_index import tree_of
from mpimine._utils.arrays import Array, spans
from mpimine.hdbscan.algorithm.engine import distances_of, radius_test_around
from mpimine.hdbscan.algorithm.gemm import is_gemm_quicker
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.algorithm.selection import ROOT, Selection
from mpimine.hdbscan.kernels._separation import PlacedTree, SeparationSearch
from mpimine.hdbscan.result import Model
from mpimine.hdbscan.saved_model import values_at

OUTLINE_BOXES = 64  # about so many tell the other ranks where a rank's clusters lie
MOST_OUTLINE_VALUES = 1 << 20  # of all ranks' boxes


class ValidityScorer:
    """Scores any number of selections from one model. All is collective."""

    def __init__(self, team: Team, model: Model, space: Space, k: int) -> None:
        self._team, self._model, self._space, self._k = team, model, space, k

    def score(self, tree: Hierarchy, selection: Selection, labels: Array, levels: Array) -> float:
        """`labels` and their last `levels` are for this rank's points, in input order."""
        team, chosen, is_clustered = self._team, selection.clusters, labels >= 0
        if not len(chosen):
            return 0.0
        sizes = team.allreduce(np.bincount(labels[is_clustered], minlength=len(chosen)))
        sparseness = tree.end[chosen]
        np.maximum.at(sparseness, labels[is_clustered], levels[is_clustered])
        sparseness = team.allreduce(sparseness, MPI.MAX)
        own = [levels.max(initial=tree.end[ROOT]), -levels[~is_clustered].min(initial=np.inf)]
        highest, lowest_noise = team.allreduce(np.array(own), MPI.MAX) * [1, -1]
        if len(chosen) == 1:  # it has no other cluster, so its lowest edge to noise stands in
            to_noise = lowest_noise if chosen[0] == ROOT else tree.birth[chosen[0]]
            separations = np.array([2 * min(to_noise, highest)])
        else:
            separations = np.minimum(self._separations(tree, chosen, labels), 2 * highest)
        greater = np.maximum(separations, sparseness)
        scores = (separations - sparseness) / np.where(greater > 0, greater, 1)
        return math.fsum(sizes * scores) / int(tree.size[ROOT])

    def _separations(self, tree: Hierarchy, chosen: Array, labels: Array) -> Array:
        """Each cluster's lowest direct edge to another, or infinity."""
        labels = values_at(self._team, labels.astype(np.int32), self._model.global_indices)
        separations = self._in_own_tree(labels, len(chosen))
        is_open = separations > tree.birth[chosen]  # no edge out of a cluster is below its birth
        if not is_open.any():
            return separations
        places, levels = _dendrogram_order(tree, chosen)
        by_place = np.empty(len(chosen))
        by_place[places] = separations
        of_points, asking = (
            np.append(some, -1).astype(np.int32)[labels]
            for some in (places, np.where(is_open, places, -1))
        )
        return self._edges.lowered(by_place, levels, of_points, asking)[places]

    def _in_own_tree(self, labels: Array, count: int) -> Array:
        """As `_separations`, among the edges of the model's tree. `labels` go by tree index."""
        spanning, lowest = self._model.tree, np.full(count, np.inf)
        for edges in (spanning.inner, spanning.crossing):
            first, second = (
                labels[ends] if edges is spanning.inner else values_at(self._team, labels, ends)
                for ends in (edges["first"], edges["second"])
            )
            is_direct = (first != second) & (first >= 0) & (second >= 0)
            for ends in (first, second):
                np.minimum.at(lowest, ends[is_direct], edges["height"][is_direct])
        return self._team.allreduce(lowest, MPI.MIN)

    @cached_property
    def _edges(self) -> "_DirectEdges":
        return _DirectEdges(self._team, self._model, self._space, self._k)


def _dendrogram_order(tree: Hierarchy, chosen: Array) -> tuple[Array, Array]:
    """Each chosen cluster's place, and the level at which each place merges with the next."""
    parents, births = tree.parent.tolist(), tree.birth.tolist()
    counts = np.bincount(chosen, minlength=len(tree)).tolist()  # of the chosen ones under each
    for cluster in range(len(tree) - 1, ROOT, -1):
        counts[parents[cluster]] += counts[cluster]
    firsts, free, levels = [0] * len(tree), [0] * len(tree), np.empty(len(chosen) - 1)
    for cluster in np.flatnonzero(counts)[1:].tolist():
        parent = parents[cluster]
        firsts[cluster] = free[cluster] = free[parent]
        free[parent] += counts[cluster]
        if firsts[cluster] > firsts[parent]:
            levels[firsts[cluster] - 1] = births[cluster]
    return np.array(firsts)[chosen], levels


class _DirectEdges:
    """A model's points in a k-d tree on each rank, for `SeparationSearch`. All is collective."""

    def __init__(self, team: Team, model: Model, space: Space, k: int) -> None:
        points = space.embed(values_at(team, model.coordinates, model.global_indices))
        self._team, self._radius_test = team, radius_test_around(team, points, space.geometry)
        self._distances = partial(
            distances_of, radius_test=self._radius_test, geometry=space.geometry
        )
        self._tree = tree_of(np.ascontiguousarray(points), self._radius_test, by_space=True)
        self._by_gemm = is_gemm_quicker(team, self._tree, self._radius_test, k)

    def lowered(self, separations: Array, levels: Array, places: Array, asking: Array) -> Array:
        """The separations by place, with all direct edges from the points that are `asking`.

        `places` and `asking` have a place, or -1, for each of the model's tree indices.
        """
        team, tree = self._team, self._tree
        rdists = np.where(np.isinf(separations), np.inf, self._rdists_within(separations))
        search = SeparationSearch(self._radius_test, self._rdists_within(levels), rdists)
        places, asking = places[tree.ids], asking[tree.ids]
        own, visitors = PlacedTree(tree, places), PlacedTree(tree, asking)
        boxes = min(OUTLINE_BOXES, MOST_OUTLINE_VALUES // (team.size * self._radius_test.width) + 1)
        nodes = own.top_nodes(len(tree) // boxes)
        outlines = team.allgather((tree.node_boxes()[nodes], np.asarray(own.ranges)[nodes]))
        if self._by_gemm:
            visit = self._gemm_visit(search, places)
        else:
            visit = partial(self._tree_visit, search, own)
            search.by_trees(visitors, own)

        # For products, nearly all points visit every rank, so they go to one rank at a time.
        rounds = spans(0, team.size, 1) if self._by_gemm else spans(1, team.size, team.size)
        for steps in progress.over(list(rounds)):
            no_points = np.empty((0, self._radius_test.width))
            exchange = Exchange(team, np.arange(team.size), no_points, asking[:0])
            for rank in (team.rank + np.arange(steps.start, steps.stop)) % team.size:
                near = np.flatnonzero(search.reaching(visitors, *outlines[rank])).astype(np.int32)
                for some in (near[span] for span in exchange.spans(len(near))):
                    exchange.queue(np.full(len(some), rank), tree.points_at(some), asking[some])
            exchange.deliver()
            for points, their_places in exchange.batches(team.rank):
                visit(points, their_places)
        return self._distances(team.allreduce(rdists, MPI.MIN))

    def _tree_visit(
        self, search: SeparationSearch, own: PlacedTree, points: Array, places: Array
    ) -> None:
        tree = tree_of(points, self._radius_test)
        search.by_trees(PlacedTree(tree, places[tree.ids]), own)

    def _gemm_visit(
        self, search: SeparationSearch, places: Array
    ) -> Callable[[Array, Array], None]:
        clustered = np.flatnonzero(places >= 0)
        if not len(clustered):
            return lambda points, their_places: None
        exact, order = self._tree.points_at(clustered.astype(np.int32)), places[clustered].argsort()
        frame = float32_frame(exact[:: len(exact) // 200 + 1])
        own, places = Float32Points(exact, order, *frame), places[clustered[order]]

        def visit(points: Array, their_places: Array) -> None:
            asking = Float32Points(points, np.arange(len(points)), *frame)
            for rows in spans(0, len(asking), TILE_SIDE):
                for block in spans(0, len(own), TILE_SIDE):
                    tile = asking.values[rows] @ own.values[block].T
                    search.by_gemm(tile, asking, their_places, rows.start, own, places, block.start)

        return visit

    def _rdists_within(self, levels: Array) -> Array:
        """The greatest reduced distance that stands for at most each level: several round to one.

        Floats that aren't negative are in the order of their bits, so this bisects those.
        """
        low, high = np.zeros(len(levels), np.int64), np.full(len(levels), np.inf).view(np.int64)
        while (high - low > 1).any():
            middle = low + (high - low) // 2
            with np.errstate(over="ignore"):
                is_within = self._distances(middle.view(float)) <= levels
            low, high = np.where(is_within, middle, low), np.where(is_within, high, middle)
        return low.view(float)
