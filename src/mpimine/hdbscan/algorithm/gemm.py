"""The minimum spanning tree by matrix products, for many dimensions, where boxes prune nothing.

The points are sorted into cells (gemm_index.py). One pass gives the core distances, and a few of
each point's neighbours as first candidate edges. Boruvka's rounds (joining.py) then start from
single points, and search again only from those that may still beat their component's lowest edge.

Both steps go in batches of queries, and a checkpoint is the state before a batch.
"""

import numpy as np
from mpi4py import MPI

from mpimine._mpi.checkpoints import Arrays, SavedSearch
from mpimine._mpi.shuffle import send_to_all
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.kernels._nearest import NearestSearch
from mpimine._neighbors.kernels._screen import margin_for
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, spans
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.algorithm.gemm_index import GemmIndex, Pause, packed_from_all
from mpimine.hdbscan.algorithm.joining import CandidateEdges, first_fragment, join_fragments
from mpimine.hdbscan.algorithm.spanning import ANSWER, LINK, SpanningTree
from mpimine.hdbscan.kernels._gemm_edges import askers_of_block, lower_answers

PROBED_POINTS = 64  # on each rank
FAR_PROBES_EVERY = 4
LEAST_CLUSTER = 16  # points, among which distances no longer jump by chance
JUMP = 2.5  # from a reduced distance to that of twice as many points; on a surface, it doubles

KEPT_NEIGHBOURS = 3  # as candidates, beside the one with the lowest edge
FIRST_STRIDE = 64


def is_gemm_quicker(team: Team, tree: Tree, radius_test: RadiusTest, k: int) -> bool:
    """Whether to use matrix products, by a trial search of each rank's tree. Collective.

    They win if the trees compare a point with a large share of all others, and float32 is precise
    enough to rule most pairs out. No answer depends on the choice.
    """
    if not radius_test.suits_gemm:
        return False
    points = tree.points_at(np.arange(0, len(tree), len(tree) // PROBED_POINTS + 1, dtype=np.int32))
    origin = np.median(send_to_all(team, points[::FAR_PROBES_EVERY]), axis=0)
    search, compared, uncertain = NearestSearch(tree, radius_test, k), 0, 0
    if len(points):
        cores = search.nearest(points, np.full(len(points), np.inf)).max(axis=1)
        errors = 2 * margin_for(radius_test.dimensions) * np.square(points - origin).sum(axis=1)
        uncertain = int(
            np.count_nonzero((cores > 0) & (errors > tuning.hdbscan_gemm_most_error * cores))
        )
        near = search.pairs // len(points)
        if LEAST_CLUSTER <= near <= min(tuning.hdbscan_gemm_break_even, 0.5) * len(tree):
            near = max(near, _compared_between_clusters(tree, radius_test, points, near))
        compared = near * len(points)
    own = [compared, len(points) * len(tree), uncertain, len(points)]
    compared, pairs, uncertain, probed = team.allreduce(np.array(own))
    return bool(compared > tuning.hdbscan_gemm_break_even * pairs and uncertain < probed / 4)


def _compared_between_clusters(
    tree: Tree, radius_test: RadiusTest, points: Array, near: int
) -> int:
    """With how many others the tree compares a point to reach the next cluster; or 0.

    In a cluster that lies well apart, a point's search for its k nearest ends after about `near`
    points, the cluster's own. But the spanning tree must cross the gap, where boxes may prune
    nothing. So some of the `points` seek twice as many, and a jump in the distances shows a gap.
    """
    some, search = points[::FAR_PROBES_EVERY].copy(), NearestSearch(tree, radius_test, 2 * near)
    rdists = search.nearest(some, np.full(len(some), np.inf))
    rdists.sort()
    nearer, farther = rdists[:, LEAST_CLUSTER - 1 : near], rdists[:, 2 * LEAST_CLUSTER - 1 :: 2]
    has_gap = ((nearer > 0) & (farther > JUMP * nearer)).any(axis=1)
    return int(has_gap.mean() * search.pairs / len(some))


def span_by_gemm(team: Team, index: GemmIndex, k: int, saved: SavedSearch) -> SpanningTree:
    """The spanning tree of the index's points, for min_samples `k`. Collective; opens phases."""
    state, saved.restored = saved.restored, {}
    with team.phase("core distances"):
        vertices = first_fragment(team, len(index.own)) + np.arange(len(index.own))
        if "labels" not in state:
            state = _first_round(team, vertices, *_nearest(team, index, k, vertices, state, saved))
    with team.phase("join"):
        candidates = CandidateEdges(
            state.pop("links").view(LINK), state.pop("sides"), state.pop("taken").view(LINK)
        )
        links = join_fragments(team, GemmSearcher(team, index, state, saved), candidates)
        return SpanningTree.of_links(team, index.starts, links)


def _nearest(
    team: Team, index: GemmIndex, k: int, vertices: Array, state: Arrays, saved: SavedSearch
) -> tuple[Array, Array]:
    """Each point's reduced core distance, and the vertices of a few of its k nearest."""
    count, kept = len(vertices), min(k, 4 * KEPT_NEIGHBOURS)
    cores = state.get("cores", np.zeros(count))
    neighbours = state.get("neighbours", np.zeros((count, kept), np.int32))
    done, most = int(state.get("done", 0)), team.max(count)

    def pause() -> None:
        if saved.is_due():
            saved.save({"done": done, "cores": cores, "neighbours": neighbours})

    with progress.counting(most) as work:
        work.resume(done)
        for rows in spans(done, most, index.batch(3 * k)):
            queries, cells = index.points_at(rows), index.own_cells[rows]
            rdists, names = index.nearest(queries, cells, k, vertices, pause)
            cores[rows], neighbours[rows], done = rdists[:, 0], names[:, :kept], rows.stop
            work.reach(done)
    return cores, neighbours


def _first_round(team: Team, vertices: Array, cores: Array, neighbours: Array) -> Arrays:
    """The state from which Boruvka's rounds start, with edges to a few of the k nearest.

    Those lie within the point's core distance, so an edge is as high as the greater core distance.
    """
    all_cores = send_to_all(team, cores)
    their_cores = np.where(neighbours == vertices[:, None], np.inf, all_cores[neighbours])
    best = np.take_along_axis(neighbours, their_cores.argmin(axis=1)[:, None], axis=1)
    seconds = np.hstack([best, neighbours[:, :KEPT_NEIGHBOURS]])
    links = np.empty(seconds.size, LINK)
    links["first"], links["second"] = np.repeat(vertices, seconds.shape[1]), seconds.ravel()
    links["height"] = np.maximum(cores[:, None], all_cores[seconds]).ravel()
    return {
        "cores": cores,
        "labels": vertices.astype(np.int32),
        "lower_bounds": cores.copy(),  # on each point's edges to other components
        "has_asked": np.zeros(len(cores), bool),  # in this round
        "stride": np.array(FIRST_STRIDE),  # the next batch takes one in so many, at most
        "links": links,
        "sides": np.column_stack([links["first"], links["second"]]).astype(np.int32),
        "taken": np.empty(0, LINK),
    }


class GemmSearcher:
    """A `joining.Searcher` whose fragments are single points. `_first_round` has its `state`."""

    def __init__(self, team: Team, index: GemmIndex, state: Arrays, saved: SavedSearch) -> None:
        self._team, self._index, self._state, self._saved = team, index, state, saved
        self.labels, self._cores = state.pop("labels"), state["cores"]
        halves = np.minimum(self._cores * (index.cells.scale**2 / 2), 2.0**100).astype(np.float32)
        self._half_cores = np.nextafter(halves, np.float32(0))
        self._block_starts = np.array([block.start for block in index.blocks], int)
        self._least_cores = np.minimum.reduceat(self._cores, self._block_starts)

    def relabel(self, new_labels: Array) -> None:
        self.labels = new_labels[self.labels]

    def search(self, candidates: CandidateEdges, lowest: Array) -> None:
        lower_bounds, has_asked, stride = map(
            self._state.__getitem__, ("lower_bounds", "has_asked", "stride")
        )

        def pause() -> None:
            if self._saved.is_due():
                self._saved.save(self._state | vars(candidates) | {"labels": self.labels})

        with progress.counting(0, f"{len(lowest):,} components") as work:
            while True:
                waiting = np.flatnonzero((lower_bounds < lowest[self.labels]) & ~has_asked)
                if not (most := self._team.max(len(waiting))):
                    break
                # A few go first, or a large component would send all for want of a bound.
                step = max(int(stride), -(-most // self._index.batch(8)))
                askers, work.total = waiting[::step], work.done + most
                lower_bounds[askers] = self._ask(askers, candidates, lowest, pause)
                has_asked[askers], stride[...] = True, max(stride // 8, 1)
                work.advance(-(-most // step))
        has_asked[:], stride[...] = False, FIRST_STRIDE

    def _ask(self, askers: Array, candidates: CandidateEdges, lowest: Array, pause: Pause) -> Array:
        """Search all ranks from some points of each, and return their new lower bounds.

        An edge stays on the rank that finds it.
        """
        team, index = self._team, self._index
        own = index.starts[team.rank] + askers
        more = own, self.labels[askers], index.own_cells[askers], self._cores[askers]
        packed = packed_from_all(team, index.points_at(askers), *more)
        vertices, labels, cells = packed[:, -4:-1].T.astype(np.int32, order="C")
        queries, cores = index.cells.to_float32(packed), packed[:, -1].copy()

        answers = np.zeros(len(queries), ANSWER)
        answers["height"] = answers["lower_bound"] = np.inf
        least = np.minimum.reduceat(self.labels, self._block_starts)
        shared = np.where(least == np.maximum.reduceat(self.labels, self._block_starts), least, -1)
        known = self._cores, self._half_cores, self.labels, lowest, answers
        for number, bounds in index.bounds(queries, cells, pause):
            block = self._least_cores[number], shared[number]
            rows = askers_of_block(bounds, *block, labels, lowest, answers)
            first = index.blocks[number].start
            for tile, some in index.products(queries, rows, number):
                lower_answers(tile, queries, some, cores, labels, index.own, first, *known)

        candidates.add(vertices, labels, answers, np.full(len(labels), index.starts[team.rank]))
        # An edge bounds its far side too, as it would after a restart from the candidates.
        np.minimum.at(lowest, answers["label"], answers["height"])
        agreed = team.allreduce(np.concatenate([answers["lower_bound"], lowest]), MPI.MIN)
        lowest[:] = agreed[len(answers) :]
        return agreed[np.searchsorted(vertices, own)]
