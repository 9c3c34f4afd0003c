"""The minimum spanning tree by matrix products, for many dimensions, where boxes prune nothing.

The points are sorted into cells (gemm_index.py). One pass gives the core distances, and a few of
each point's neighbours as first candidate edges. Boruvka's rounds (joining.py) then start from
single points, and search again only from those that may still beat their component's lowest edge
(gemm_joining.py).

Both steps go in batches of queries, and a checkpoint is the state before a batch.
"""

import numpy as np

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
from mpimine.hdbscan.algorithm.gemm_index import NOBODY, GemmIndex
from mpimine.hdbscan.algorithm.gemm_joining import GemmSearcher, first_state
from mpimine.hdbscan.algorithm.joining import CandidateEdges, first_fragment, join_fragments
from mpimine.hdbscan.algorithm.spanning import LINK, SpanningTree

PROBED_POINTS = 64  # on each rank
FAR_PROBES_EVERY = 4
LEAST_CLUSTER = 16  # points, among which distances no longer jump by chance
JUMP = 2.5  # from a reduced distance to that of twice as many points; on a surface, it doubles

TRIAL_QUERIES = 128  # of all ranks together
# With fewer, all points' heaps and a copy of them would exceed what memory_needs.py counts.
AXES_PER_NEIGHBOUR = 4
KEPT_NEIGHBOURS = 3  # as candidates, beside the one with the lowest edge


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
            near = max(near, _compared_between_clusters(tree, radius_test, points, near, k))
        compared = near * len(points)
    own = [compared, len(points) * len(tree), uncertain, len(points)]
    compared, pairs, uncertain, probed = team.allreduce(np.array(own))
    return bool(compared > tuning.hdbscan_gemm_break_even * pairs and uncertain < probed / 4)


def _compared_between_clusters(
    tree: Tree, radius_test: RadiusTest, points: Array, near: int, k: int
) -> int:
    """With how many others the tree compares a point to reach the next cluster; or 0.

    In a cluster that lies well apart, a point's search for its k nearest ends after about `near`
    points, the cluster's own. But the spanning tree must cross the gap, where boxes may prune
    nothing. So some of the `points` seek twice as many, and a jump in the distances shows a gap.
    A point with k copies is such a cluster too, though a small one.
    """
    some, search = points[::FAR_PROBES_EVERY].copy(), NearestSearch(tree, radius_test, 2 * near)
    rdists = search.nearest(some, np.full(len(some), np.inf))
    rdists.sort()
    nearer, farther = rdists[:, LEAST_CLUSTER - 1 : near], rdists[:, 2 * LEAST_CLUSTER - 1 :: 2]
    has_gap = ((nearer > 0) & (farther > JUMP * nearer)).any(axis=1)
    has_gap |= (rdists[:, max(k, 2) - 1] == 0) & (rdists[:, -1] > 0)
    return int(has_gap.mean() * search.pairs / len(some))


def span_by_gemm(team: Team, index: GemmIndex, k: int, saved: SavedSearch) -> SpanningTree:
    """The spanning tree of the index's points, for min_samples `k`. Collective; opens phases."""
    state, saved.restored = saved.restored, {}
    with team.phase("core distances"):
        vertices = first_fragment(team, len(index.own)) + np.arange(len(index.own))
        if "labels" not in state:
            both_ways = "rdists" in state if state else _pays_both_ways(team, index, k, vertices)
            nearest = _nearest_both_ways if both_ways else _nearest
            state = _first_round(team, vertices, *nearest(team, index, k, vertices, state, saved))
    with team.phase("join"):
        candidates = CandidateEdges(
            state.pop("links").view(LINK), state.pop("sides"), state.pop("taken").view(LINK)
        )
        links = join_fragments(team, GemmSearcher(team, index, state, saved), candidates)
        return SpanningTree.of_links(team, index.starts, links)


def _pays_both_ways(team: Team, index: GemmIndex, k: int, vertices: Array) -> bool:
    """Whether the cells rule out so little that it pays to multiply every pair once. Collective."""
    if AXES_PER_NEIGHBOUR * k > index.dimensions:
        return False
    wanted = min(TRIAL_QUERIES // team.size + 1, index.batch(3 * k))
    some = slice(None, None, len(vertices) // wanted + 1)
    index.nearest(index.points_at(some), index.own_cells[some], k, vertices)
    pairs, queries = team.allreduce(np.array([index.pairs, len(vertices[some])]))
    return bool(pairs > tuning.hdbscan_gemm_both_ways_share * queries * index.starts[-1])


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


def _nearest_both_ways(
    team: Team, index: GemmIndex, k: int, vertices: Array, state: Arrays, saved: SavedSearch
) -> tuple[Array, Array]:
    """As `_nearest`, but no pair is ruled out, and each product serves both its points."""
    rdists = state.pop("rdists", np.full((len(vertices), k), np.inf))
    names = state.pop("names", np.full(rdists.shape, NOBODY))
    done, most = int(state.get("done", 0)), team.max(len(vertices))

    def pause() -> None:
        if saved.is_due():
            saved.save(state)

    with progress.counting(most**2) as work:
        work.resume(most**2 - (most - done) ** 2)
        for batch in spans(done, most, index.batch(3 * k)):
            if saved.is_on:  # a batch changes the later points' heaps as it goes
                state.clear()  # or the last copy would be held beside the new one
                state.update(done=np.array(batch.start), rdists=rdists.copy(), names=names.copy())
            index.offer_both_ways(batch, rdists, names, pause)
            work.reach(most**2 - (most - batch.stop) ** 2)
    return rdists[:, 0].copy(), names[:, : 4 * KEPT_NEIGHBOURS].astype(np.int32)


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
    return first_state(vertices, cores) | {
        "links": links,
        "sides": np.column_stack([links["first"], links["second"]]).astype(np.int32),
        "taken": np.empty(0, LINK),
    }
