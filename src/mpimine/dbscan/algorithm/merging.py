"""Steps 5 and 6 of by_trees.py: join the partitions' local clusters, and number the clusters.

Until step 6 ends, a cluster is named by its *representative*: the lowest global index among its
core points. A *merge pair* is the representatives of two local clusters that touch.

    representatives of the local clusters    2   5   7   11   12
    merge pairs                              (5, 11) and (11, 12)
    final representatives                    2   5   7    5    5
    labels                                   0   1   2    1    1

The labels ascend as the representatives do, which is the order in which scikit-learn finds them.
"""

import numpy as np
from mpi4py import MPI

from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.team import Team
from mpimine._native._bitmap import (
    add_members,
    count_below,
    empty_bitmap,
    positions_of,
    remove_members,
)
from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.kernels._forest import flatten, unite_pairs
from mpimine._neighbors.partition_index import PartitionIndex
from mpimine._utils.arrays import Array, joined
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.dbscan.algorithm.ghosts import NO_INDICES, GhostRouter, in_groups
from mpimine.dbscan.algorithm.partitions import (
    NO_CLUSTERS,
    LocalClusters,
    PartitionState,
    unique_with_inverse,
)
from mpimine.dbscan.kernels._dense_leaves import (
    cores_under,
    find_dense_leaves,
    screen_dense_leaves,
)
from mpimine.dbscan.kernels._join import join_partitions

MERGE_PAIR_BYTES = 110  # on rank 0, while it joins the pairs
REPRESENTATIVE_BYTES = 120  # while a range of representatives is numbered
POINTS_PER_BYTE = 2  # while a bitmap numbers them, in up to four arrays of a bit for each point
DENSE_LEAF_POINTS = 3  # a dense leaf is as large as so many points: two corners and one point


class MergeForest:
    """A disjoint-set forest over a partition's clusters and those of a batch of ghost points.

    Element i is the partition's local cluster i, and the ghost points' clusters follow.
    `ghost_elements` has the element of each ghost point.
    """

    def __init__(self, local: LocalClusters, ghost_representatives: Array) -> None:
        distinct, inverse = np.unique(ghost_representatives, return_inverse=True)
        self._representatives = np.append(local.clusters, distinct)
        self.ghost_elements = (len(local.clusters) + inverse).astype(np.int32)
        self.parents = np.arange(len(self._representatives), dtype=np.int32)

    def merge_pairs(self) -> Array:
        """(pairs, 2): the representative of each element that was joined, and that of its root."""
        roots = flatten(self.parents)
        moved = np.flatnonzero(roots != np.arange(len(roots), dtype=np.int32))
        return np.column_stack([self._representatives[moved], self._representatives[roots[moved]]])


def find_merge_pairs(router: GhostRouter) -> Array:
    """Step 5. Returns the merge pairs that this rank found, as (pairs, 2). Collective.

    Of two nearby partitions, one sends its core points to the other, which looks for their core
    neighbours. To send few points, this takes two rounds:

    a. Send each *dense leaf*, as its box and one of its core points. That is a leaf of the tree
       with core points, or a larger such node whose points are all neighbours. In a dense cluster
       that one point finds the merge pair.
    b. Send a dense leaf's other core points only if the receiver asks for them, because the box
       may touch a further cluster. One point can't stand for a dense leaf of several clusters,
       so such a leaf skips round a, and its points are sent unasked. So does one of few points.
    """
    merge_pairs: list[Array] = []
    # An item is a dense leaf's box, its one point, the representative of that point's cluster,
    # the number of the partition that sent it, and its node there.
    no_boxes = np.empty((0, 2 * router.radius_test.width))
    dense_leaves = router.exchange(no_boxes, router.no_points, NO_CLUSTERS, NO_INDICES, NO_INDICES)
    requests = router.exchange(NO_INDICES)  # a node whose core points must follow
    ghost_cores = router.exchange(router.no_points, NO_CLUSTERS)  # a point, and its representative

    def join_dense_leaves(state: PartitionState, local: LocalClusters, batch: Items) -> None:
        boxes, points, representatives, senders, nodes = batch
        forest = MergeForest(local, representatives)
        is_requested = screen_dense_leaves(
            local.partition, boxes, points, forest.ghost_elements, forest.parents
        )
        requests.queue(senders[is_requested], nodes[is_requested])
        merge_pairs.append(forest.merge_pairs())

    def join_ghost_cores(state: PartitionState, local: LocalClusters, batch: Items) -> None:
        points, representatives = batch
        forest, ghosts = MergeForest(local, representatives), router.tree_of(points)
        ghosts.set_local_labels(forest.ghost_elements[ghosts.tree.ids])
        join_partitions(local.partition, ghosts, forest.parents)
        merge_pairs.append(forest.merge_pairs())

    # Round a.
    for state in router.states:
        _send_dense_leaves(router, state, dense_leaves, requests)
    router.receive(dense_leaves, join_dense_leaves)
    del dense_leaves

    # Round b.
    requests.deliver()
    for state in router.states:
        _send_requested_cores(router, state, requests, ghost_cores)
    router.receive(ghost_cores, join_ghost_cores)
    return joined(merge_pairs, np.int64, 2)


def _destinations_of(state: PartitionState) -> Array:
    """The nearby partitions that this one sends to. Of any two, exactly one sends to the other.

    The lower number sends if the two numbers' sum is odd, so that all receive about as much.
    """
    nearby = state.nearby
    return nearby[(nearby > state.number) == ((nearby + state.number) % 2 == 1)]


def _send_dense_leaves(
    router: GhostRouter, state: PartitionState, exchange: Exchange, requests: Exchange
) -> None:
    if not len(destinations := _destinations_of(state)):
        return
    local = state.load()
    tree = local.partition.tree
    boxes = tree.node_boxes()
    for group in in_groups(destinations, len(boxes), exchange):
        records, counts = find_dense_leaves(local.partition, router.partition_index.boxes[group])
        router.require_few_ghosts(DENSE_LEAF_POINTS * (exchange.sent + len(records)))
        is_screened = records["is_screened"] != 0
        if not is_screened.all():
            requests.keep(state.number, records["node"][~is_screened])
        addresses, records = np.repeat(group, counts)[is_screened], records[is_screened]
        for span in exchange.spans(len(records)):
            sent = records[span].copy()
            points = tree.points_at(sent["leaf_point"].copy())
            representatives = local.clusters_at(sent["leaf_point"])
            nodes = sent["node"].copy()
            exchange.queue(
                addresses[span], boxes[nodes], points, representatives, state.number, nodes
            )


def _send_requested_cores(
    router: GhostRouter, state: PartitionState, requests: Exchange, exchange: Exchange
) -> None:
    if not requests.count(state.number):
        return
    local = state.load()
    is_requested = np.zeros(len(local.partition), bool)
    for (nodes,) in requests.batches(state.number):
        is_requested |= cores_under(local.partition, nodes)
    router.send_ghosts(
        exchange,
        local.partition,
        is_chosen=is_requested,
        destinations=_destinations_of(state),
        fields_at=lambda tree_indices: (local.clusters_at(tree_indices),),
    )


@record(frozen=True)
class Replacements:
    """The representatives of local clusters that aren't final, ascending, and the final ones."""

    replaced: Array
    finals: Array

    def final(self, representatives: Array) -> Array:
        """From representatives of local clusters, those of the final clusters."""
        if not len(self.replaced):
            return representatives
        at = np.searchsorted(self.replaced, representatives).clip(max=len(self.replaced) - 1)
        return np.where(self.replaced[at] == representatives, self.finals[at], representatives)


def resolve_merge_pairs(team: Team, merge_pairs: Array) -> Replacements:
    """Step 6, first half: rank 0 joins all ranks' merge pairs by union-find. Collective."""
    team.workspace.require(
        team.sum(len(merge_pairs)) * MERGE_PAIR_BYTES,
        "the list of clusters that cross from one partition to another",
        "cluster fewer points at once",
        on_others=0,
    )
    all_pairs = send_to(team, merge_pairs)

    def join() -> tuple[Array, Array]:
        representatives, elements = unique_with_inverse(all_pairs.T.ravel())
        forest = np.arange(len(representatives), dtype=np.int32)
        unite_pairs(forest, *np.split(elements.astype(np.int32), 2))
        final = representatives.take(flatten(forest))  # a set's root is its lowest element
        is_replaced = final != representatives
        return representatives.compress(is_replaced), final.compress(is_replaced)

    return Replacements(*team.on_root(join))


def number_clusters(
    team: Team,
    partition_index: PartitionIndex,
    states: list[PartitionState],
    replacements: Replacements,
    least_size: int,
) -> int:
    """Step 6, second half: give each local cluster its label. Returns the count. Collective.

    A label is the position of a final representative in ascending order. No rank lists them all:
    the global indices are cut into equal ranges. Each rank numbers the representatives in one
    range, or in several passes over smaller ranges if they don't fit in memory. But where they are
    so many that a bit for each point is less to send, a bitmap numbers them.

    A cluster whose local clusters have under `least_size` points together gets the label -1.
    """
    points, workspace = int(partition_index.sizes.sum()), team.workspace
    counts = [len(state.representatives()) for state in states]
    total = team.sum(sum(counts))
    is_bitmap_smaller = least_size == 1 and points * team.size < total * tuning.dbscan_bitmap_points
    if is_bitmap_smaller and workspace.fits(points // POINTS_PER_BYTE, Share.SIDE):
        return _number_by_bitmap(team, points, states, replacements)
    fits = workspace.fits(total * REPRESENTATIVE_BYTES, Share.STEP)
    passes = 1 if fits else workspace.passes_for(points // team.size * REPRESENTATIVE_BYTES)
    range_length = points // (passes * team.size) + 1

    # Ask the owner of each range. An item is a final representative, the partition that asks,
    # and the cluster's local label and size in that partition.
    range_owners = np.arange(team.size).repeat(passes)
    questions = Exchange(team, range_owners, NO_CLUSTERS, NO_INDICES, NO_INDICES, NO_INDICES)
    for state in states:
        representatives = state.representatives()
        sizes = state.load().sizes if least_size > 1 else None
        for span in questions.spans(len(representatives)):
            final = replacements.final(representatives[span])
            local_labels = np.arange(span.start, span.stop)
            size = 1 if sizes is None else sizes[span]
            questions.queue(final // range_length, final, state.number, local_labels, size)
    questions.deliver()

    # Answer. An item is the local label, the cluster's number among those that this rank has
    # numbered, and this rank. A cluster that is too small gets no answer.
    answers = Exchange(team, partition_index.owners, NO_INDICES, NO_CLUSTERS, NO_INDICES)
    own_count = 0
    for own_range in range(team.rank * passes, (team.rank + 1) * passes):
        representatives, senders, local_labels, their_sizes = questions.take(own_range)
        _, clusters = unique_with_inverse(representatives)
        is_large = np.bincount(clusters, their_sizes) >= least_size
        answered = np.flatnonzero(is_large[clusters])
        numbers = own_count + np.cumsum(is_large)[clusters[answered]] - 1
        answers.queue(senders[answered], local_labels[answered], numbers, team.rank)
        own_count += int(np.count_nonzero(is_large))
    answers.deliver()

    first_labels = team.offsets(own_count)  # of each rank, and then the count
    for state, count in zip(states, counts, strict=True):
        labels = np.full(count, -1, np.int64)
        for local_labels, numbers, ranks in answers.batches(state.number):
            labels[local_labels] = first_labels[ranks] + numbers
        state.save_labels(labels)
    return int(first_labels[-1])


def _number_by_bitmap(
    team: Team, points: int, states: list[PartitionState], replacements: Replacements
) -> int:
    """As `number_clusters`, with a bitmap of the final representatives on every rank."""
    is_final = empty_bitmap(points)
    for state in states:
        add_members(is_final, state.representatives())
    remove_members(is_final, replacements.replaced)
    is_final = team.allreduce(is_final, MPI.BOR)
    below = count_below(is_final)
    for state in states:
        representatives = state.representatives()
        labels = positions_of(is_final, below, representatives)
        merged = np.flatnonzero(labels < 0)
        labels[merged] = positions_of(is_final, below, replacements.final(representatives[merged]))
        state.save_labels(labels)
    return int(below[-1])
