"""From the spanning tree to the condensed one, with no rank seeing all edges.

Each rank goes up through its own edges. A set of its points becomes a *seed* once it is large
enough to be a cluster, or meets an edge to another rank. Any other set ends as a *piece*: it joins
a seed's component whole, at one level. Only the seeds and the edges between them are shared. They
make the *skeleton*, a dendrogram in which all edges of one level join at once. Each rank then
counts its pieces into the skeleton's nodes, and the nodes' sizes tell which of them are clusters.
"""

import numpy as np
from mpi4py import MPI

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, distinct, ranges
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine.hdbscan.algorithm.spanning import EDGE, SpanningTree, take
from mpimine.hdbscan.kernels._condense import (
    find_clusters,
    first_pieces,
    gather_pieces,
    grow_skeleton,
    place_pieces,
)

MOST_SEEDS = 2**30 - 1

# The last cluster that a point belongs to, and the level at which it leaves that.
FALL = np.dtype([("level", "f8"), ("cluster", "i4")], align=True)


@record
class Outline:
    """All clusters, the same on every rank. The root is the first, and births never rise."""

    parents: Array  # int32; -1 for the root
    sizes: Array
    ends: Array  # the level at which each splits, or its last points leave


@record
class Pieces:
    """This rank's, in the order of their levels."""

    nodes: Array  # of the skeleton: at first their seeds
    levels: Array
    sizes: Array


def condense(team: Team, tree: SpanningTree, least_size: int) -> tuple[Outline, Array]:
    """The clusters, and a `FALL` for each of this rank's positions. Collective.

    The heights of the tree's edges must be levels.
    """
    total = int(tree.starts[-1])
    if total == 1:
        alone = Outline(np.array([-1], np.int32), np.ones(1, np.int64), np.zeros(1))
        return alone, np.zeros(np.diff(tree.starts)[team.rank], FALL)
    least_size = min(least_size, total)  # the root is a cluster, however small
    piece_of, pieces, levels, bridges = _sow(team, tree, least_size)
    parents = grow_skeleton(bridges, levels)
    sizes, late = team.allreduce(
        place_pieces(parents, levels, pieces.nodes, pieces.levels, pieces.sizes)
    )
    clusters, floors, (mothers, cluster_sizes, feet) = find_clusters(
        parents, levels, sizes, least_size
    )
    lacking = least_size - (sizes[feet] - late[feet])
    ends = _ends(team, pieces, levels, feet, lacking)

    falls = np.empty(len(pieces.nodes), FALL)
    falls["cluster"] = clusters[pieces.nodes]
    falls["level"] = np.maximum(np.maximum(floors, ends[clusters])[pieces.nodes], pieces.levels)
    return Outline(mothers, cluster_sizes, ends), take(falls, piece_of)


def _sow(team: Team, tree: SpanningTree, least_size: int) -> tuple[Array, Pieces, Array, Array]:
    """Each point's piece, and the pieces; the levels of the skeleton's nodes, and its edges."""
    start, stop = tree.starts[team.rank : team.rank + 2]
    crossing = np.concatenate(team.allgather(tree.crossing))
    _require_few(len(crossing))
    vertices = np.concatenate([crossing["first"], crossing["second"]])
    own = np.flatnonzero((start <= vertices) & (vertices < stop))
    stubs = np.empty(len(own), EDGE)
    stubs["first"], stubs["second"] = vertices[own] - start, ~own
    stubs["height"] = crossing["height"].take(own, mode="wrap")

    end_seeds = np.zeros(len(vertices), np.int64)
    edges = by_height(np.concatenate([tree.inner, stubs]) if len(stubs) else tree.inner)
    piece_of, of_pieces, seed_levels, bridges = gather_pieces(
        edges, stop - start, least_size, end_seeds
    )
    del edges
    seed_starts = team.offsets(len(seed_levels))
    _require_few(seed_starts[-1])
    pieces, first_seed = Pieces(*of_pieces), int(seed_starts[team.rank])
    for seeds in (pieces.nodes, bridges["first"], bridges["second"]):
        seeds += first_seed
    end_seeds[own] += first_seed

    across = np.empty(len(crossing), EDGE)
    across["first"], across["second"] = team.allreduce(end_seeds).reshape(2, -1)
    across["height"] = crossing["height"]
    bridges = by_height(np.concatenate([*team.allgather(bridges), across]))
    levels = np.concatenate([*team.allgather(seed_levels), bridges["height"]])
    return piece_of, pieces, levels, bridges


def _require_few(seeds: int) -> None:
    if seeds > MOST_SEEDS:
        raise UserError(
            f"the clusters and the edges between ranks number over {MOST_SEEDS:,}, the limit; "
            "raise --min-cluster-size, or use fewer ranks"
        )


def _ends(team: Team, pieces: Pieces, levels: Array, feet: Array, lacking: Array) -> Array:
    """Each cluster's last level: that of its foot, or of the piece that makes up what it lacks."""
    ends, short = levels[feet], np.flatnonzero(lacking > 0)
    if not len(short):
        return ends
    lacking = lacking[short]
    numbers = np.full(len(levels), -1, np.int32)  # of the feet, among the short ones
    numbers[feet[short]] = np.arange(len(short))
    late = np.flatnonzero(numbers[pieces.nodes] >= 0)
    late = late[pieces.levels[late] > levels[pieces.nodes[late]]]
    late = late[first_pieces(numbers[pieces.nodes[late]], pieces.sizes[late], lacking.copy())]

    route = Route(team, numbers[pieces.nodes[late]] % team.size)
    their_levels = route.send(pieces.levels[late])
    order = np.argsort(their_levels)
    their_feet = route.send(numbers[pieces.nodes[late]])[order]
    is_needed = first_pieces(their_feet, route.send(pieces.sizes[late])[order], lacking)
    last = np.zeros(len(short))
    np.maximum.at(last, their_feet[is_needed], their_levels[order][is_needed])
    ends[short] = team.allreduce(last, MPI.MAX)
    return ends


def by_height(edges: Array) -> Array:
    """The edges, lowest first.

    NumPy sorts integers many times faster than it finds an order. So an edge's place takes the last
    bits of its height, and a second sort mends the few that those bits would have told apart.
    """
    place_bits = np.uint64((1 << len(edges).bit_length()) - 1)
    keys = edges["height"].view(np.uint64) & ~place_bits
    keys |= np.arange(len(edges), dtype=np.uint64)
    keys.sort()
    edges = take(edges, (keys & place_bits).view(np.int64))
    heights = edges["height"]
    if len(wrong := np.flatnonzero(heights[1:] < heights[:-1])):
        prefixes = distinct(keys[wrong] & ~place_bits)
        firsts = np.searchsorted(keys, prefixes)
        places = ranges(firsts, np.searchsorted(keys, prefixes | place_bits, "right") - firsts)
        edges[places] = take(edges, places[np.argsort(heights[places])])
    return edges
