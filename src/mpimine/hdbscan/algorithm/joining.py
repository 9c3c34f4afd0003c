"""Boruvka's rounds among all ranks, which join the fragments that each rank has made alone.

In a round, each component starts from its lowest known edge to another. Its points that may have a
lower one ask other ranks. The ranks then agree on each component's lowest edge, and merge along
those. Every rank holds a few numbers for each component, and so all make the same merges. An edge
stays with the rank that found it.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from mpi4py import MPI

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine.hdbscan.algorithm.spanning import EDGE, LINK, take
from mpimine.hdbscan.kernels._boruvka import number_sets, unite_ends

MOST_FRAGMENTS = 2**31 - 1
NO_CLAIM = np.iinfo(np.int64).max


class Searcher(Protocol):
    """A rank's points, in a form that can be searched. Its arrays go by tree index."""

    cores: Array
    labels: Array  # int32: each point's component
    lower_bounds: Array  # on the edges to other components that aren't candidates yet

    def relabel(self, new_labels: Array) -> None:
        """Give the points of each label l the label `new_labels[l]`. Collective."""

    def askers(self, lowest: Array) -> Iterator[tuple[Array, Array]]:
        """The points that may have an edge below their component's `lowest`. Collective.

        Each batch is their tree indices, and for each a rank to ask. The caller lowers `lowest`
        between batches. The points' `lower_bounds` are raised as if nothing will be found.
        """

    def points_at(self, tree_indices: Array) -> Array:
        """The coordinates of those points, (len(tree_indices), dimensions)."""

    def answer(self, queries: Array, cores: Array, labels: Array, lowest: Array) -> Array:
        """An `ANSWER` for each query. It lowers `lowest` by what it finds."""


@record
class CandidateEdges:
    """Edges that this rank knows to lead from one component to another."""

    links: Array  # of `LINK`
    sides: Array  # (links, 2) int32: the components of the two ends

    def add(self, links: Array, sides: Array) -> None:
        """Take in some more."""
        self.links = np.concatenate([self.links, links])
        self.sides = np.concatenate([self.sides, sides])

    def relabel(self, new_labels: Array) -> None:
        """Rename the components, and drop the edges that now lie within one."""
        sides = new_labels[self.sides]
        leaves = sides[:, 0] != sides[:, 1]
        self.links, self.sides = take(self.links, leaves), sides.compress(leaves, axis=0)

    def lowest(self, components: int) -> Array:
        """For each component, the height of its lowest edge here, or infinity."""
        lowest = np.full(components, np.inf)
        heights = self.links["height"].copy()
        for side in self.sides.T:
            np.minimum.at(lowest, side, heights)
        return lowest

    def picks(self, lowest: Array) -> Array:
        """For each component, the index of an edge here whose height is its `lowest`, or -1."""
        picks = np.full(len(lowest), -1)
        for side in self.sides.T:
            places = np.flatnonzero(self.links["height"] == lowest[side])
            picks[side[places]] = places
        return picks


def first_fragment(team: Team, own: int) -> int:
    """The number of this rank's first fragment, given how many it has. Collective."""
    starts = team.offsets(own)
    if starts[-1] > MOST_FRAGMENTS:
        raise UserError(
            f"the spanning tree has over {MOST_FRAGMENTS:,} fragments to join between ranks, "
            "which is the limit; use fewer ranks, fewer dimensions or fewer points"
        )
    return int(starts[team.rank])


def join_fragments(
    team: Team, searcher: Searcher, candidates: CandidateEdges, starts: Array
) -> Array:
    """Join the searcher's components into one tree. Collective.

    `starts` has each rank's first vertex. Returns this rank's share of the new edges, as `LINK`s.
    """
    count = team.max(int(searcher.labels.max(initial=-1))) + 1
    sizes = team.allreduce(np.bincount(searcher.labels, minlength=count))
    new_labels, taken = np.arange(count, dtype=np.int32), [np.empty(0, LINK)]
    while len(sizes) > 1:
        searcher.relabel(new_labels)
        candidates.relabel(new_labels)
        lowest = team.allreduce(candidates.lowest(len(sizes)), MPI.MIN)
        lowest[sizes.argmax()] = -np.inf  # the largest component picks no edge
        for tree_indices, ranks in searcher.askers(lowest):
            _ask(team, searcher, candidates, starts, tree_indices, ranks, lowest)
            lowest[:] = team.allreduce(lowest, MPI.MIN)
        new_labels, links = _unite(team, candidates, lowest)
        taken.append(links)
        sizes = np.bincount(new_labels, sizes).astype(np.int64)
    return np.concatenate(taken)


def _ask(
    team: Team,
    searcher: Searcher,
    candidates: CandidateEdges,
    starts: Array,
    tree_indices: Array,
    ranks: Array,
    lowest: Array,
) -> None:
    """Send some points to other ranks, and keep the edges and the lower bounds that come back."""
    route, labels = Route(team, ranks), searcher.labels[tree_indices]
    questions = searcher.points_at(tree_indices), searcher.cores[tree_indices], labels
    queries, cores, their_labels = map(route.send, questions)
    answers = route.reply(searcher.answer(queries, cores, their_labels, lowest))
    np.minimum.at(searcher.lower_bounds, tree_indices, answers["lower_bound"].copy())
    found = np.flatnonzero(answers["height"] < np.inf)
    answers = take(answers, found)
    links = np.empty(len(found), LINK)
    links["first"] = starts[team.rank] + tree_indices[found]
    links["second"] = starts[ranks[found]] + answers["partner"]
    links["height"] = answers["height"]
    candidates.add(links, np.column_stack([labels[found], answers["label"]]))


def _unite(team: Team, candidates: CandidateEdges, lowest: Array) -> tuple[Array, Array]:
    """Each component's new label, and the links of this rank's that were taken.

    Of the ranks that know a component's lowest edge, the first claims it and names its far side.
    """
    picks = candidates.picks(lowest)
    known = np.flatnonzero(picks >= 0)
    claims = np.full(len(lowest), NO_CLAIM)
    claims[known] = (team.rank << 32) + candidates.sides[picks[known]].sum(axis=1) - known
    claims = team.allreduce(claims, MPI.MIN)

    parents = np.arange(len(lowest), dtype=np.int32)
    edges, is_taken = np.empty(len(lowest), EDGE), claims != NO_CLAIM
    edges["first"], edges["second"] = parents, claims.astype(np.int32)
    unite_ends(parents, edges, is_taken.view(np.uint8))
    number_sets(parents)
    return parents, take(candidates.links, picks[is_taken & (claims >> 32 == team.rank)])
