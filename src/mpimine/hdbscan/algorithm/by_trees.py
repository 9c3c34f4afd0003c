"""The spanning tree by k-d trees, one on each rank.

An edge between two points of one rank can be in the tree of all points only if it is in the tree of
that rank's points. So each rank first spans its own. Most of those edges are sure to stay, and make
the *fragments*. The others compete with the edges between ranks, which are sought only from the
points that lie near enough to another rank's.
"""

from collections.abc import Iterator

import numpy as np
from mpi4py import MPI

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._nearest import CoreSearch, gaps_to_boxes
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.algorithm.joining import Candidates, first_fragment, join_fragments
from mpimine.hdbscan.algorithm.spanning import SpanningTree, as_links, take
from mpimine.hdbscan.kernels._boruvka import number_sets, span_tree, unite_ends
from mpimine.hdbscan.kernels._foreign import ForeignSearch

LIKELY_RANKS = 4  # that a point near a border asks
MOST_TOP_DEPTH = 12
SCOUTING_STEP = 64
MOST_BOXES = 1 << 15


def span_by_trees(team: Team, tree: Tree, ball: Ball, k: int) -> SpanningTree:
    """The tree's positions are the result's. Collective; it opens its own phases."""
    with team.phase("core distances"):
        starts = team.offsets(len(tree))
        others = np.flatnonzero(np.diff(starts) * (np.arange(team.size) != team.rank))
        cores, exits = _core_totals(team, tree, ball, k, others)
        np.maximum(exits, cores, out=exits)
    with team.phase("span"):
        search = ForeignSearch(tree, ball, cores)
        del cores
        edges, is_sure = span_tree(search, exits.copy())
    with team.phase("join"):
        unsure = np.flatnonzero(~is_sure)
        fragments = np.arange(len(tree), dtype=np.int32)
        if team.size == 1:
            return SpanningTree(starts, edges, as_links(edges[:0], 0))
        unite_ends(fragments, edges, is_sure.view(np.uint8))
        fragments += first_fragment(team, number_sets(fragments))
        doubted = take(edges, unsure)
        sides = fragments[np.column_stack([doubted["first"], doubted["second"]])]
        candidates = Candidates(as_links(doubted, starts[team.rank]), sides)
        searcher = TreeSearcher(team, search, others, fragments, exits)
        links = join_fragments(team, searcher, candidates, starts)
        joined = SpanningTree.of_links(team, starts, links)
        # Those of the doubted edges that were taken go back into the places of the first.
        edges[unsure[: len(joined.inner)]] = joined.inner
        joined.inner = _without(edges, unsure[len(joined.inner) :])
        return joined


def _core_totals(team: Team, tree: Tree, ball: Ball, k: int, others: Array) -> tuple[Array, Array]:
    """By position: the core totals, and the least total with any other rank's points."""
    roots = team.allgather(tree.node_boxes()[:1])
    boxes = np.concatenate([roots[team.rank][:0], *(roots[rank] for rank in others)])
    search = CoreSearch(tree, ball, k)
    cores, clearances = np.empty(len(tree)), search.clearances(boxes)
    while team.max(not search.is_done):
        positions, totals = search.own_points(cores, clearances, batch_for(team, ball, k))
        points, bounds = tree.points_at(positions), cores[positions]
        asked, askers = np.nonzero(bounds > gaps_to_boxes(ball, points, boxes).T)
        route = Route(team, others[asked])
        more = route.reply(search.nearest(route.send(points[askers]), route.send(bounds[askers])))
        merge_totals(totals, asked, askers, more)
        cores[positions] = totals.max(axis=1)
    return cores, clearances


def merge_totals(totals: Array, asked: Array, askers: Array, more: Array) -> None:
    """Keep in `totals` each asker's k least. The rows of `more` go by who was asked."""
    k = totals.shape[1]
    for rows in np.split(np.arange(len(asked)), np.flatnonzero(np.diff(asked)) + 1):
        both = np.hstack([totals[askers[rows]], more[rows]])
        totals[askers[rows]] = np.partition(both, k - 1, axis=1)[:, :k]


def batch_for(team: Team, ball: Ball, k: int) -> int:
    """How many of a rank's points may seek their k nearest on other ranks at once."""
    return (
        tuning.hdbscan_tree_batch_values // (LIKELY_RANKS * (k + ball.dimensions) + team.size) + 1
    )


def _without(edges: Array, places: Array) -> Array:
    """All but the edges at these ascending places, with no copy: the last ones fill the holes."""
    count = len(edges) - len(places)
    last = np.delete(np.arange(count, len(edges)), places[places >= count] - count)
    edges[places[places < count]] = edges[last]
    return edges[:count]


class TreeSearcher:
    """A `joining.Searcher` that knows the top nodes of the other ranks' trees. Collective."""

    def __init__(
        self, team: Team, search: ForeignSearch, others: Array, labels: Array, floors: Array
    ) -> None:
        self._team, self._search, self._others = team, search, others
        search.start(labels, floors)
        self.cores, self.labels, self._node_labels, node_floors = search.marks()
        self.floors, self.points_at, self.answer = floors, search.tree.points_at, search.answer
        boxes = search.tree.node_boxes()
        affordable = tuning.hdbscan_tree_top_values // (team.size * boxes.shape[1])
        self._top = search.top_nodes(min(max(affordable.bit_length() - 2, 0), MOST_TOP_DEPTH))
        self._batch = tuning.hdbscan_tree_batch_values // (boxes.shape[1] // 2 + 4) + 1
        self._box_points = max(tuning.hdbscan_tree_box_points, team.sum(len(labels)) // MOST_BOXES)
        self._boxes, self._floors = self._of_others(boxes), self._of_others(node_floors)

    def _of_others(self, by_node: Array) -> Array:
        """(others, top nodes, ...): their values for their top nodes."""
        shape = (len(self._top), *by_node.shape[1:])
        everyone = self._team.allgather(by_node[self._top] if len(by_node) else None)
        return np.array([everyone[rank] for rank in self._others], by_node.dtype).reshape(
            -1, *shape
        )

    def relabel(self, new_labels: Array) -> None:
        self._search.relabel(new_labels)
        self._labels = self._of_others(self._node_labels)

    def askers(self, lowest: Array) -> Iterator[tuple[Array, Array]]:
        # A few leaves go first, or a large component would send all points for want of a bound.
        yield from self._askers_in(SCOUTING_STEP, lowest)
        self._ask_with_boxes(lowest)
        yield from self._askers_in(1, lowest)

    def _askers_in(self, step: int, lowest: Array) -> Iterator[tuple[Array, Array]]:
        """From every `step`-th leaf."""
        leaf: int | None = 0
        while self._team.max(leaf is not None):
            pairs = np.empty((0, 2), np.int32)
            if leaf is not None:
                pairs, leaf = self._search.askers(
                    self._boxes, self._floors, self._labels, lowest, leaf, step, self._batch
                )
            yield pairs[:, 0].copy(), self._others[pairs[:, 1]]

    def _ask_with_boxes(self, lowest: Array) -> None:
        """Where a clump looks far out, one box settles that a whole node has nothing to find."""
        team, search = self._team, self._search
        nodes = search.narrow_nodes(lowest, self._box_points // 16, self._box_points)
        own = search.tree.node_boxes()[nodes], self._node_labels[nodes]
        everyone = team.allgather(own)
        starts = offsets_of([len(labels) for _, labels in everyone])
        boxes, labels = map(np.concatenate, zip(*everyone, strict=True))
        floors = search.floors_of(boxes, labels, lowest)
        mine = slice(starts[team.rank], starts[team.rank + 1])
        floors[mine] = np.inf  # edges within a rank are among the candidates
        search.raise_floors_in(nodes, team.allreduce(floors, MPI.MIN)[mine])
