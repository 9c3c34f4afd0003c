"""Boruvka's rounds among all ranks, which join the fragments that each rank has made alone.

In a round, each component starts from its lowest known edge to another. Its points that may have a
lower one ask other ranks. The ranks then agree on each component's lowest edge, and merge along
those. Every rank holds a few numbers for each component, and so all make the same merges. An edge
stays with the rank that found it.
"""

from typing import Protocol

import numpy as np
from mpi4py import MPI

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

    labels: Array  # int32: each point's component

    def relabel(self, new_labels: Array) -> None:
        """Give the points of each label l the label `new_labels[l]`. Collective."""

    def search(self, candidates: "CandidateEdges", lowest: Array) -> None:
        """Lower each component's entry in `lowest` to the height of its lowest edge. Collective.

        Some rank then has such an edge among its `candidates`.
        """


@record
class CandidateEdges:
    """Edges that this rank knows to lead from one component to another."""

    links: Array  # of `LINK`
    sides: Array  # (links, 2) int32: the components of the two ends
    taken: Array  # of `LINK`: the earlier candidates that have become edges of the tree

    def add(self, vertices: Array, labels: Array, answers: Array, starts: Array) -> None:
        """Take in the edges among some points' `ANSWER`s, from ranks with these first vertices."""
        found = np.flatnonzero(answers["height"] < np.inf)
        answers, links = take(answers, found), np.empty(len(found), LINK)
        links["first"], links["second"] = vertices[found], starts[found] + answers["partner"]
        links["height"] = answers["height"]
        self.extend(links, np.column_stack([labels[found], answers["label"]]))

    def extend(self, links: Array, sides: Array) -> None:
        """Take in more edges, with the components of their ends."""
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


def join_fragments(team: Team, searcher: Searcher, candidates: CandidateEdges) -> Array:
    """Join the searcher's components into one tree. Collective.

    Returns this rank's share of the new edges, as `LINK`s.
    """
    count = team.max(int(searcher.labels.max(initial=-1))) + 1
    sizes = team.allreduce(np.bincount(searcher.labels, minlength=count))
    new_labels = np.arange(count, dtype=np.int32)
    while len(sizes) > 1:
        searcher.relabel(new_labels)
        candidates.relabel(new_labels)
        lowest = team.allreduce(candidates.lowest(len(sizes)), MPI.MIN)
        lowest[sizes.argmax()] = -np.inf  # the largest component picks no edge
        searcher.search(candidates, lowest)
        new_labels, links = _unite(team, candidates, lowest)
        candidates.taken = np.concatenate([candidates.taken, links])
        sizes = np.bincount(new_labels, sizes).astype(np.int64)
    return candidates.taken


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
