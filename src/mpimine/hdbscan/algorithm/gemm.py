"""The minimum spanning tree by matrix products, for many dimensions, where boxes prune nothing.

Points stay on their ranks, and each query goes to all ranks. There the float32 screen rules out
most points, and the rest get their exact distances. One pass gives the core distances, and a few of
each point's neighbours as first candidate edges. Boruvka's rounds (joining.py) then start from
single points, and search again only from those that may still beat their component's lowest edge.
"""

import math
from collections.abc import Iterator

import numpy as np

from mpimine._mpi.shuffle import Route, send_to_all
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._nearest import NearestSearch
from mpimine._neighbors.kernels._screen import Float32Points, margin_for, merge_heaps, offer_nearest
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, column_range, spans
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.algorithm.joining import CandidateEdges, first_fragment, join_fragments
from mpimine.hdbscan.algorithm.spanning import ANSWER, LINK, SpanningTree
from mpimine.hdbscan.kernels._gemm_edges import lower_answers

PROBED_POINTS = 64  # on each rank

KEPT_NEIGHBOURS = 3  # as candidates, beside the one with the lowest edge
FIRST_PASS_STEP = 64
NOBODY = -1


def is_gemm_quicker(team: Team, tree: Tree, radius_test: RadiusTest, k: int) -> bool:
    """Whether to use matrix products, by a trial search of each rank's tree. Collective.

    They win if the trees compare a point with a large share of all others, and float32 is precise
    enough to rule most pairs out. No answer depends on the choice.
    """
    if not radius_test.suits_gemm:
        return False
    points = tree.points_at(np.arange(0, len(tree), len(tree) // PROBED_POINTS + 1, dtype=np.int32))
    search, uncertain = NearestSearch(tree, radius_test, k), 0
    if len(points):
        cores = search.nearest(points, np.full(len(points), np.inf)).max(axis=1)
        squares = np.square(points - np.median(points, axis=0)).sum(axis=1)
        errors = 2 * margin_for(radius_test.dimensions) * squares
        uncertain = int(
            np.count_nonzero((cores > 0) & (errors > tuning.hdbscan_gemm_most_error * cores))
        )
    own = [search.pairs, len(points) * len(tree), uncertain, len(points)]
    compared, pairs, uncertain, probed = team.allreduce(np.array(own))
    return bool(compared > tuning.hdbscan_gemm_break_even * pairs and uncertain < probed / 4)


def points_in(tree: Tree) -> Array:
    """A copy of the tree's points, (n, dimensions), by tree index."""
    return tree.points_at(np.arange(len(tree), dtype=np.int32))


class GemmIndex:
    """This rank's points, ready for products. `starts` has each rank's first vertex."""

    def __init__(self, team: Team, points: Array) -> None:
        self.points, self.starts = points, team.offsets(len(points))
        self._ranks = np.flatnonzero(np.diff(self.starts))  # that have points
        self._origin, self._scale = np.zeros(points.shape[1]), 1.0
        if len(points):
            self._origin = np.median(points[:: len(points) // 200 + 1], axis=0)
            lower, upper = column_range(points)
            exponent = math.frexp((upper - lower).max())[1]
            self._scale = math.ldexp(1, min(-exponent, 400))  # so that its square is finite
        self._own = self._to_float32(points)

    def _to_float32(self, points: Array) -> Float32Points:
        return Float32Points(points, np.arange(len(points)), self._origin, self._scale)

    def _tiles(self, queries: Array) -> Iterator[tuple[slice, Array, int, Float32Points]]:
        """For each matrix product: its query rows, itself, its first own point, and the queries."""
        side = tuning.hdbscan_gemm_tile_side
        for rows in spans(0, len(queries), side):
            block = self._to_float32(queries[rows])
            for columns in spans(0, len(self._own), side * (side // len(block))):
                yield rows, block.values @ self._own.values[columns].T, columns.start, block

    def _batch(self, answer_values: int) -> int:
        return (
            tuning.hdbscan_gemm_batch_values
            // (len(self._ranks) * (self.points.shape[1] + answer_values))
            + 1
        )

    def nearest(
        self, team: Team, queries: Array, k: int, tags: Array
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Search all ranks for the k nearest of this rank's queries, in batches. Collective.

        Each batch is its rows of `queries`, their reduced distances and their neighbours' `tags`.
        The last two are (rows, k), the farthest first. Of equally near points, those with the
        lowest tags are named, unless k of them lie at the query itself.
        """
        others = self._ranks[self._ranks != team.rank]
        for rows in spans(0, team.max(len(queries)), max(self._batch(2 * k), 64)):
            own = queries[rows]
            rdists, names = self._heaps(own, np.full(len(own), np.inf), k, tags)
            route = Route(team, np.repeat(others, len(own)))
            arrived = route.send(np.tile(own, (len(others), 1)))
            bounds = route.send(np.tile(np.nextafter(rdists[:, 0], np.inf), len(others)))
            merge_heaps(rdists, names, *map(route.reply, self._heaps(arrived, bounds, k, tags)))
            yield rows, rdists, names

    def _heaps(self, queries: Array, bounds: Array, k: int, tags: Array) -> tuple[Array, Array]:
        rdists, names = np.repeat(bounds[:, None], k, axis=1), np.full((len(queries), k), NOBODY)
        for rows, tile, first, block in self._tiles(queries):
            offer_nearest(tile, block, self._own, first, tags, rdists[rows], names[rows])
        return rdists, names


class GemmSearcher(GemmIndex):
    """A `joining.Searcher` whose fragments are single points."""

    def start(self, team: Team, cores: Array, labels: Array) -> None:
        """Take each point's reduced core distance and its first component label."""
        self._team = team
        self.cores, self.labels, self.lower_bounds = cores, labels, cores.copy()
        halves = np.minimum(cores * (self._scale**2 / 2), 2.0**100).astype(np.float32)
        self._half_cores = np.nextafter(halves, np.float32(0))

    def relabel(self, new_labels: Array) -> None:
        self.labels = new_labels[self.labels]

    def askers(self, lowest: Array) -> Iterator[tuple[Array, Array]]:
        # A few points go first, or a large component would send them all for want of a bound.
        for step in (FIRST_PASS_STEP, 1):
            waiting = np.flatnonzero(self.lower_bounds < lowest[self.labels])[::step]
            while self._team.max(len(waiting)):
                tree_indices, waiting = np.split(waiting, [self._batch(4)])
                self.lower_bounds[tree_indices] = np.inf
                yield (
                    np.tile(tree_indices, len(self._ranks)),
                    np.repeat(self._ranks, len(tree_indices)),
                )
                waiting = waiting[self.lower_bounds[waiting] < lowest[self.labels[waiting]]]

    def points_at(self, tree_indices: Array) -> Array:
        return self.points[tree_indices]

    def answer(self, queries: Array, cores: Array, labels: Array, lowest: Array) -> Array:
        answers = np.zeros(len(queries), ANSWER)
        answers["height"] = answers["lower_bound"] = np.inf
        own = self.cores, self._half_cores, self.labels
        for rows, tile, first, block in self._tiles(queries):
            lower_answers(
                tile,
                block,
                cores[rows],
                labels[rows],
                self._own,
                first,
                *own,
                lowest,
                answers[rows],
            )
        return answers


def span_by_gemm(team: Team, points: Array, k: int) -> SpanningTree:
    """The spanning tree, whose tree indices are the rows of `points`. Collective; opens phases."""
    with team.phase("core distances"):
        searcher = GemmSearcher(team, points)
        vertices = first_fragment(team, len(points)) + np.arange(len(points))
        cores = np.empty(len(points))
        kept = min(k, 4 * KEPT_NEIGHBOURS)
        neighbours = np.empty((len(points), kept), np.int32)
        for rows, rdists, names in searcher.nearest(team, points, k, vertices):
            cores[rows], neighbours[rows] = rdists[:, 0], names[:, :kept]
    with team.phase("join"):
        searcher.start(team, cores, vertices.astype(np.int32))
        candidates = _among_neighbours(team, vertices, cores, neighbours)
        del neighbours
        links = join_fragments(team, searcher, candidates, searcher.starts)
        return SpanningTree.of_links(team, searcher.starts, links)


def _among_neighbours(
    team: Team, vertices: Array, cores: Array, neighbours: Array
) -> CandidateEdges:
    """First candidate edges, from each point to a few of its k nearest `neighbours`.

    Those lie within the point's core distance, so an edge is as high as the greater core distance.
    """
    all_cores = send_to_all(team, cores)
    their_cores = np.where(neighbours == vertices[:, None], np.inf, all_cores[neighbours])
    best = np.take_along_axis(neighbours, their_cores.argmin(axis=1)[:, None], axis=1)
    seconds = np.hstack([best, neighbours[:, :KEPT_NEIGHBOURS]])
    links = np.empty(seconds.size, LINK)
    links["first"], links["second"] = np.repeat(vertices, seconds.shape[1]), seconds.ravel()
    links["height"] = np.maximum(cores[:, None], all_cores[seconds]).ravel()
    return CandidateEdges(
        links, np.column_stack([links["first"], links["second"]]).astype(np.int32)
    )
