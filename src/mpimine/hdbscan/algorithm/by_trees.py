"""The minimum spanning tree by k-d trees, one on each rank.

1. Core distances. Each point searches its own rank's tree, and then any rank that may be nearer.
2. Span. Each rank finds the spanning tree of its own points. No other edge between two of them can
   be in the tree of all points.
3. Join. Most of those edges are too low for any other rank's point to replace them. They connect
   the *fragments*. The other edges compete with those between ranks, in joining.py. Only points
   that lie near enough to another rank search there.
"""

from math import ceil

import numpy as np
from mpi4py import MPI

from mpimine._mpi.shuffle import Route, send_to_all
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.kernels._nearest import NearestSearch
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, spans
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.algorithm.joining import CandidateEdges, first_fragment, join_fragments
from mpimine.hdbscan.algorithm.spanning import LINK, SpanningTree, as_links, take
from mpimine.hdbscan.kernels._boruvka import number_sets, span_tree, unite_ends
from mpimine.hdbscan.kernels._outgoing import OutgoingSearch
from mpimine.hdbscan.kernels._remote import merge_rdists, near_boxes

LIKELY_RANKS = 4  # that a point near a border asks
LIKELY_BORDER_SHARE = 0.25  # of a rank's points; it only sets the number of passes
MOST_TOP_DEPTH = 12
TOP_VALUES_PER_POINT = 2
FEW_TOP_VALUES = 1 << 17
FIRST_PASS_STEP = 64
MOST_BOXES = 1 << 15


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
    boxes = _of_others(team, others, tree.node_boxes(), np.zeros(1, np.int32))[:, 0]
    search = NearestSearch(tree, radius_test, k)
    cores, clearances = np.empty(len(tree)), search.clearances(boxes)
    batch = batch_for(0, radius_test, k)
    # A point near a border holds k distances until others have answered. A rank that could hold no
    # more would wait while the others search on, so all search in passes that seldom fill it.
    most_held = max(batch, tuning.hdbscan_tree_held_values * len(tree) // k)
    passes = ceil(LIKELY_BORDER_SHARE * k / tuning.hdbscan_tree_held_values) if len(others) else 1
    is_any_left = True
    while is_any_left:
        tree_indices, rdists = search.own_points(cores, clearances, most_held, passes)
        is_left = search.passes_done < passes
        held, is_any_left = team.allreduce(np.array([len(rdists), is_left]), MPI.MAX)
        for span in spans(0, held, batch):
            points, bounds = tree.points_at(tree_indices[span]), cores[tree_indices[span]]
            askers, asked = near_boxes(radius_test, points, bounds, boxes).T.astype(np.int64)
            route = Route(team, others[asked])
            queries = route.send_all(points.take(askers, axis=0), bounds[askers])
            merge_rdists(rdists[span], askers, route.reply(search.nearest(*queries)))
        cores[tree_indices] = rdists.max(axis=1)
        del rdists
    return cores, clearances


def _of_others(team: Team, others: Array, by_node: Array, nodes: Array) -> Array:
    """(others, nodes, ...): the other ranks' values for their choice of nodes. Collective."""
    shape = (len(nodes), *by_node.shape[1:])
    own = by_node.take(nodes, axis=0) if len(by_node) else np.zeros(shape, by_node.dtype)
    return team.stacked(own.ravel()).take(others, axis=0).reshape(-1, *shape)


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
        # All ranks' top nodes shouldn't take longer to share than a rank's own points take to join.
        in_proportion = TOP_VALUES_PER_POINT * int(starts[-1]) // team.size
        values = min(max(in_proportion, FEW_TOP_VALUES), tuning.hdbscan_tree_top_values)
        affordable = values // (team.size * boxes.shape[1])
        self._top = search.top_nodes(min(max(affordable.bit_length() - 2, 0), MOST_TOP_DEPTH))
        self._batch = tuning.hdbscan_tree_batch_values // (boxes.shape[1] // 2 + 4) + 1
        self._box_points = max(tuning.hdbscan_tree_box_points, int(starts[-1]) // MOST_BOXES)
        self._boxes = _of_others(team, others, boxes, self._top)
        self._lower_bounds = _of_others(team, others, node_lower_bounds, self._top)

    def relabel(self, new_labels: Array) -> None:
        self._search.relabel(new_labels)
        self._labels = _of_others(self._team, self._others, self._node_labels, self._top)

    def search(self, candidates: CandidateEdges, lowest: Array) -> None:
        if self._would_many_ask(lowest):
            # A few leaves go first, or a large component would send all points for want of a bound.
            self._ask_from_leaves(FIRST_PASS_STEP, candidates, lowest)
            self._ask_with_boxes(lowest)
        with progress.kernel(f"{len(lowest):,} components"):
            self._ask_from_leaves(1, candidates, lowest)

    def _would_many_ask(self, lowest: Array) -> bool:
        """Whether the first pass's leaves show that some rank has many questions. Collective."""
        few = tuning.hdbscan_tree_few_questions // FIRST_PASS_STEP
        pairs, _ = self._askers(lowest, 0, FIRST_PASS_STEP, few + 1)
        # `askers` has raised these points' lower bounds, and no answer will lower them again.
        self._own_lower_bounds[pairs[:, 0]] = self._cores[pairs[:, 0]]
        return self._team.max(len(pairs)) > few

    def _askers(self, lowest: Array, leaf: int, step: int, most: int) -> tuple[Array, int | None]:
        tops = self._boxes, self._lower_bounds, self._labels
        return self._search.askers(*tops, lowest, leaf, step, most)

    def _ask_from_leaves(self, step: int, candidates: CandidateEdges, lowest: Array) -> None:
        """Ask for the points of every `step`-th leaf that may have an edge below `lowest`."""
        leaf: int | None = 0
        while True:
            pairs = np.empty((0, 2), np.int32)
            if leaf is not None:
                pairs, leaf = self._askers(lowest, leaf, step, self._batch)
            ranks = self._others[pairs[:, 1]]
            route = Route(self._team, ranks)
            if not route.traffic.most:  # a rank stops short of its last leaf only with a full batch
                return
            self._ask(route, pairs[:, 0].copy(), ranks, candidates, lowest)
            agreed = self._team.allreduce(np.append(lowest, leaf is None), MPI.MIN)
            lowest[:], are_all_done = agreed[:-1], agreed[-1]
            if are_all_done:
                return

    def _ask(
        self,
        route: Route,
        tree_indices: Array,
        ranks: Array,
        candidates: CandidateEdges,
        lowest: Array,
    ) -> None:
        """Send some points to other ranks, and keep the edges and lower bounds that come back."""
        points, labels = self._search.tree.points_at(tree_indices), self.labels[tree_indices]
        asked = route.send(np.column_stack([points, self._cores[tree_indices], labels]))
        questions = asked[:, :-2].copy(), asked[:, -2].copy(), asked[:, -1].astype(np.int32)
        answers = route.reply(self._search.answer(*questions, lowest))
        np.minimum.at(self._own_lower_bounds, tree_indices, answers["lower_bound"].copy())
        vertices = self._starts[self._team.rank] + tree_indices
        candidates.add(vertices, labels, answers, self._starts[ranks])

    def _ask_with_boxes(self, lowest: Array) -> None:
        """Let one box ask for a whole node: far from other components, it often finds nothing."""
        team, search = self._team, self._search
        nodes = search.narrow_nodes(lowest, self._box_points // 16, self._box_points)
        own = search.tree.node_boxes()[nodes], self._node_labels[nodes]
        asked = send_to_all(team, np.column_stack([*own, np.full(len(nodes), team.rank)]))
        boxes, labels = asked[:, :-2].copy(), asked[:, -2].astype(np.int32)
        lower_bounds, is_own = (
            search.lower_bounds_of(boxes, labels, lowest),
            asked[:, -1] == team.rank,
        )
        lower_bounds[is_own] = np.inf  # edges within a rank are among the candidates
        search.raise_lower_bounds_in(nodes, team.allreduce(lower_bounds, MPI.MIN)[is_own])
