"""From the spanning tree to the condensed tree, with no rank seeing all edges.

Single linkage would merge the edges in ascending order into a dendrogram of all points. But merges
of sets below the least cluster size only tell when points fall out, so they stay on their rank:

- A set of one rank's points becomes a *seed* once it is large enough to be a cluster, or meets an
  edge to another rank.
- A *piece* is a set that joins a seed's component whole, at one distance. A seed is also a piece.
- Only the seeds and the edges between them are shared. They make the *skeleton*, a dendrogram in
  which all edges of one height merge at once.

Each rank counts its pieces into the skeleton's nodes. The nodes' sizes tell which are clusters.
"""

import numpy as np
from mpi4py import MPI

from mpimine._mpi.shuffle import Route, send_to_all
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

# The last cluster that a point belongs to, and the distance at which it leaves that.
FALL = np.dtype([("distance", "f8"), ("cluster", "i4")], align=True)


@record
class CondensedTree:
    """The clusters, the same on every rank. The root is first, and births never rise."""

    parents: Array  # int32; -1 for the root
    sizes: Array
    ends: Array  # the distance at which each splits, or its last points leave


@record
class LocalPieces:
    """This rank's pieces, in ascending order of the distances at which they join."""

    nodes: Array  # of the skeleton: at first their seeds
    distances: Array
    sizes: Array


def condense(team: Team, tree: SpanningTree, least_size: int) -> tuple[CondensedTree, Array]:
    """The condensed tree, and a `FALL` for each of this rank's points, by tree index. Collective.

    The edges' heights must be in the metric's own unit. `least_size` is min_cluster_size.
    """
    total = int(tree.starts[-1])
    if total == 1:
        alone = CondensedTree(np.array([-1], np.int32), np.ones(1, np.int64), np.zeros(1))
        return alone, np.zeros(np.diff(tree.starts)[team.rank], FALL)
    least_size = min(least_size, total)  # the root is a cluster, however small
    piece_of, pieces, distances, bridges = _reduce_edges(team, tree, least_size)
    parents = grow_skeleton(bridges, distances)
    sizes, late = team.allreduce(
        place_pieces(parents, distances, pieces.nodes, pieces.distances, pieces.sizes)
    )
    clusters, lower_bounds, (cluster_parents, cluster_sizes, lowest_nodes) = find_clusters(
        parents, distances, sizes, least_size
    )
    lacking = least_size - (sizes[lowest_nodes] - late[lowest_nodes])
    ends = _ends(team, pieces, distances, lowest_nodes, lacking)

    falls = np.empty(len(pieces.nodes), FALL)
    falls["cluster"] = clusters[pieces.nodes]
    falls["distance"] = np.maximum(
        np.maximum(lower_bounds, ends[clusters])[pieces.nodes], pieces.distances
    )
    return CondensedTree(cluster_parents, cluster_sizes, ends), take(falls, piece_of)


def _reduce_edges(
    team: Team, tree: SpanningTree, least_size: int
) -> tuple[Array, LocalPieces, Array, Array]:
    """Reduce this rank's edges to pieces, and share the seeds. Collective.

    Returns each point's piece, the pieces, the distance of each node of the skeleton, and the
    sorted `EDGE`s between the seeds of all ranks.
    """
    start, stop = tree.starts[team.rank : team.rank + 2]
    crossing = send_to_all(team, tree.crossing)
    _require_few(len(crossing))
    vertices = np.concatenate([crossing["first"], crossing["second"]])
    own = np.flatnonzero((start <= vertices) & (vertices < stop))
    stubs = np.empty(len(own), EDGE)
    stubs["first"], stubs["second"] = vertices[own] - start, ~own
    stubs["height"] = crossing["height"].take(own, mode="wrap")

    end_seeds = np.zeros(len(vertices), np.int64)
    edges = by_height(np.concatenate([tree.inner, stubs]) if len(stubs) else tree.inner)
    piece_of, of_pieces, seed_distances, bridges = gather_pieces(
        edges, stop - start, least_size, end_seeds
    )
    del edges
    seed_starts = team.offsets(len(seed_distances))
    _require_few(seed_starts[-1])
    pieces, first_seed = LocalPieces(*of_pieces), int(seed_starts[team.rank])
    for seeds in (pieces.nodes, bridges["first"], bridges["second"]):
        seeds += first_seed
    end_seeds[own] += first_seed

    across = np.empty(len(crossing), EDGE)
    across["first"], across["second"] = team.allreduce(end_seeds).reshape(2, -1)
    across["height"] = crossing["height"]
    bridges = by_height(np.concatenate([send_to_all(team, bridges), across]))
    distances = np.concatenate([send_to_all(team, seed_distances), bridges["height"]])
    return piece_of, pieces, distances, bridges


def _require_few(seeds: int) -> None:
    if seeds > MOST_SEEDS:
        raise UserError(
            f"the tree has over {MOST_SEEDS:,} clusters and edges between ranks, which is the "
            "limit; raise --min-cluster-size, or use fewer ranks"
        )


def _ends(
    team: Team, pieces: LocalPieces, distances: Array, lowest_nodes: Array, lacking: Array
) -> Array:
    """The distance at which each cluster ends. Collective.

    That is the distance of its lowest node in the skeleton. But if that node is formed with fewer
    than `least_size` points, it is the distance of the piece that brings it up to that size.
    `lacking` has each cluster's shortfall.
    """
    ends, short = distances[lowest_nodes], np.flatnonzero(lacking > 0)
    if not len(short):
        return ends
    lacking = lacking[short]
    numbers = np.full(len(distances), -1, np.int32)  # of the lowest nodes, among the short ones
    numbers[lowest_nodes[short]] = np.arange(len(short))
    late = np.flatnonzero(numbers[pieces.nodes] >= 0)
    late = late[pieces.distances[late] > distances[pieces.nodes[late]]]
    late = late[first_pieces(numbers[pieces.nodes[late]], pieces.sizes[late], lacking.copy())]

    route = Route(team, numbers[pieces.nodes[late]] % team.size)
    their_distances, their_lowest_nodes, their_sizes = route.send_all(
        pieces.distances[late], numbers[pieces.nodes[late]], pieces.sizes[late]
    )
    order = np.argsort(their_distances)
    their_lowest_nodes = their_lowest_nodes[order]
    is_needed = first_pieces(their_lowest_nodes, their_sizes[order], lacking)
    last = np.zeros(len(short))
    np.maximum.at(last, their_lowest_nodes[is_needed], their_distances[order][is_needed])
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
