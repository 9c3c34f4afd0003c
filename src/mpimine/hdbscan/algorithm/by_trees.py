"""The minimum spanning tree by k-d trees, one on each rank.

1. Core distances. Each point searches its own rank's tree, and then any rank that may be nearer.
2. Span. Each rank finds the spanning tree of its own points. No other edge between two of them can
   be in the tree of all points.
3. Join. Most of those edges are too low for any other rank's point to replace them. They connect
   the *fragments*. The other edges compete with those between ranks, in joining.py. Only points
   that lie near enough to another rank search there.
"""

import numpy as np
from mpi4py import MPI

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.kernels._nearest import NearestSearch, gaps_to_boxes
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.algorithm.joining import CandidateEdges, first_fragment, join_fragments
from mpimine.hdbscan.algorithm.spanning import LINK, SpanningTree, as_links, take
from mpimine.hdbscan.kernels._boruvka import number_sets, span_tree, unite_ends
from mpimine.hdbscan.kernels._outgoing import OutgoingSearch

LIKELY_RANKS = 4  # that a point near a border asks
MOST_TOP_DEPTH = 12
FIRST_PASS_STEP = 64
MOST_BOXES = 1 << 15
GAPS_AT_ONCE = 1 << 15  # from points to boxes, which then stay in the cache


def span_by_trees(team: Team, tree: Tree, radius_test: RadiusTest, k: int) -> SpanningTree:
    """The spanning tree of all k-d trees, for min_samples `k`. Collective; opens phases."""
    with team.phase("core distances"), progress.kernel():
        starts = team.offsets(len(tree))
        others = np.flatnonzero(np.diff(starts) * (np.arange(team.size) != team.rank))
        cores, remote_bounds = _core_rdists(team, tree, radius_test, k, others)
        np.maximum(remote_bounds, cores, out=remote_bounds)
    with team.phase("span"), progress.kernel():
        search = OutgoingSearch(tree, radius_test, cores)
        del cores
        edges, is_sure = span_tree(search, remote_bounds.copy())
    with team.phase("join"):
        unsure = np.flatnonzero(~is_sure)
        fragments = np.arange(len(tree), dtype=np.int32)
        if team.size == 1:
            return SpanningTree(starts, edges, as_links(edges[:0], 0))
        unite_ends(fragments, edges, is_sure.view(np.uint8))
        fragments += first_fragment(team, number_sets(fragments))
        uncertain = take(edges, unsure)
        sides = fragments[np.column_stack([uncertain["first"], uncertain["second"]])]
        candidates = CandidateEdges(
            as_links(uncertain, starts[team.rank]), sides, np.empty(0, LINK)
        )
        searcher = TreeSearcher(team, search, starts, others, fragments, remote_bounds)
        links = join_fragments(team, searcher, candidates)
        spanning = SpanningTree.of_links(team, starts, links)
        # Those of the doubted edges that were taken go back into the places of the first.
        edges[unsure[: len(spanning.inner)]] = spanning.inner
        spanning.inner = _without(edges, unsure[len(spanning.inner) :])
        return spanning


def _core_rdists(
    team: Team, tree: Tree, radius_test: RadiusTest, k: int, others: Array
) -> tuple[Array, Array]:
    """By tree index: the reduced core distances, and a bound on the distance to other ranks."""
    roots = team.allgather(tree.node_boxes()[:1])
    boxes = np.concatenate([roots[team.rank][:0], *(roots[rank] for rank in others)])
    search = NearestSearch(tree, radius_test, k)
    cores, clearances = np.empty(len(tree)), search.clearances(boxes)
    batch = batch_for(0, radius_test, k)  # `_to_ask` compares only some with the boxes at a time
    while team.max(not search.is_done):
        tree_indices, rdists = search.own_points(cores, clearances, batch)
        points, bounds = tree.points_at(tree_indices), cores[tree_indices]
        asked, askers = _to_ask(radius_test, points, bounds, boxes)
        route = Route(team, others[asked])
        more = route.reply(search.nearest(*route.send_all(points[askers], bounds[askers])))
        merge_rdists(rdists, asked, askers, more)
        cores[tree_indices] = rdists.max(axis=1)
    return cores, clearances


def _to_ask(
    radius_test: RadiusTest, points: Array, bounds: Array, boxes: Array
) -> tuple[Array, Array]:
    """Each pair of a box and a point whose gap is below the point's bound. The boxes ascend."""
    pairs = []
    for span in spans(0, len(points), GAPS_AT_ONCE // (len(boxes) + 1) + 1):
        is_near = bounds[span, np.newaxis] > gaps_to_boxes(radius_test, points[span], boxes)
        pairs.append(np.flatnonzero(is_near) + span.start * len(boxes))
    askers, asked = np.divmod(joined(pairs, np.intp), len(boxes))
    order = np.argsort(asked, kind="stable")
    return asked[order], askers[order]


def merge_rdists(rdists: Array, asked: Array, askers: Array, more: Array) -> None:
    """Keep in `rdists`, (queries, k), each query's k least, given the replies of other ranks.

    Row i of `more` is the reply of rank `asked[i]` to query `askers[i]`, and `asked` ascends.
    """
    k = rdists.shape[1]
    for rows in np.split(np.arange(len(asked)), np.flatnonzero(np.diff(asked)) + 1):
        both = np.hstack([rdists[askers[rows]], more[rows]])
        rdists[askers[rows]] = np.partition(both, k - 1, axis=1)[:, :k]


def batch_for(boxes: int, radius_test: RadiusTest, k: int) -> int:
    """How many of a rank's points may seek their k nearest on other ranks at once.

    Each point holds its gaps to so many `boxes` meanwhile.
    """
    values_each = LIKELY_RANKS * (k + radius_test.dimensions) + boxes
    return tuning.hdbscan_tree_batch_values // values_each + 1


def _without(edges: Array, places: Array) -> Array:
    """All but the edges at these ascending indices, with no copy: the last ones fill the holes."""
    count = len(edges) - len(places)
    last = np.delete(np.arange(count, len(edges)), places[places >= count] - count)
    edges[places[places < count]] = edges[last]
    return edges[:count]


class TreeSearcher:
    """A `joining.Searcher` that knows the top nodes of the other ranks' trees. Collective."""

    def __init__(
        self,
        team: Team,
        search: OutgoingSearch,
        starts: Array,
        others: Array,
        labels: Array,
        lower_bounds: Array,
    ) -> None:
        self._team, self._search, self._others = team, search, others
        search.start(labels, lower_bounds)
        self._cores, self.labels, self._node_labels, node_lower_bounds = search.views()
        # By tree index: on the edges to other components that aren't candidates yet.
        self._starts, self._own_lower_bounds = starts, lower_bounds
        boxes = search.tree.node_boxes()
        affordable = tuning.hdbscan_tree_top_values // (team.size * boxes.shape[1])
        self._top = search.top_nodes(min(max(affordable.bit_length() - 2, 0), MOST_TOP_DEPTH))
        self._batch = tuning.hdbscan_tree_batch_values // (boxes.shape[1] // 2 + 4) + 1
        self._box_points = max(tuning.hdbscan_tree_box_points, team.sum(len(labels)) // MOST_BOXES)
        self._boxes, self._lower_bounds = self._of_others(boxes), self._of_others(node_lower_bounds)

    def _of_others(self, by_node: Array) -> Array:
        """(others, top nodes, ...): their values for their top nodes."""
        shape = (len(self._top), *by_node.shape[1:])
        own = by_node[self._top] if len(by_node) else np.zeros(shape, by_node.dtype)
        return self._team.stacked(own.ravel()).take(self._others, axis=0).reshape(-1, *shape)

    def relabel(self, new_labels: Array) -> None:
        self._search.relabel(new_labels)
        self._labels = self._of_others(self._node_labels)

    def search(self, candidates: CandidateEdges, lowest: Array) -> None:
        # A few leaves go first, or a large component would send all points for want of a bound.
        self._ask_from_leaves(FIRST_PASS_STEP, candidates, lowest)
        self._ask_with_boxes(lowest)
        with progress.kernel(f"{len(lowest):,} components"):
            self._ask_from_leaves(1, candidates, lowest)

    def _ask_from_leaves(self, step: int, candidates: CandidateEdges, lowest: Array) -> None:
        """Ask for the points of every `step`-th leaf that may have an edge below `lowest`."""
        leaf: int | None = 0
        while self._team.max(leaf is not None):
            pairs = np.empty((0, 2), np.int32)
            if leaf is not None:
                pairs, leaf = self._search.askers(
                    self._boxes, self._lower_bounds, self._labels, lowest, leaf, step, self._batch
                )
            self._ask(pairs[:, 0].copy(), self._others[pairs[:, 1]], candidates, lowest)
            lowest[:] = self._team.allreduce(lowest, MPI.MIN)

    def _ask(
        self, tree_indices: Array, ranks: Array, candidates: CandidateEdges, lowest: Array
    ) -> None:
        """Send some points to other ranks, and keep the edges and lower bounds that come back."""
        route, labels = Route(self._team, ranks), self.labels[tree_indices]
        questions = self._search.tree.points_at(tree_indices), self._cores[tree_indices], labels
        queries, cores, their_labels = route.send_all(*questions)
        answers = route.reply(self._search.answer(queries, cores, their_labels, lowest))
        np.minimum.at(self._own_lower_bounds, tree_indices, answers["lower_bound"].copy())
        vertices = self._starts[self._team.rank] + tree_indices
        candidates.add(vertices, labels, answers, self._starts[ranks])

    def _ask_with_boxes(self, lowest: Array) -> None:
        """Let one box ask for a whole node: far from other components, it often finds nothing."""
        team, search = self._team, self._search
        nodes = search.narrow_nodes(lowest, self._box_points // 16, self._box_points)
        own = search.tree.node_boxes()[nodes], self._node_labels[nodes]
        everyone = team.allgather(own)
        starts = offsets_of([len(labels) for _, labels in everyone])
        boxes, labels = map(np.concatenate, zip(*everyone, strict=True))
        lower_bounds = search.lower_bounds_of(boxes, labels, lowest)
        mine = slice(starts[team.rank], starts[team.rank + 1])
        lower_bounds[mine] = np.inf  # edges within a rank are among the candidates
        search.raise_lower_bounds_in(nodes, team.allreduce(lower_bounds, MPI.MIN)[mine])
