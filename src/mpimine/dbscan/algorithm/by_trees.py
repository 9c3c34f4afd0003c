"""DBSCAN on partitions of space, each with a k-d tree. `cluster_by_trees` has the seven steps.

An example: six points on a line, with eps 1 and min_samples 3. Partition A has the first three.

                                          A             B
    coordinate                           10  11  12  | 13  14  19
    global index                          0   1   2  |  3   4   5
    1. neighbours in its own partition    2   3   2  |  2   2   1
    2. sent as a ghost point to           .   .   B  |  A   .   .
    3. neighbours in all partitions       2   3   3  |  3   2   1     points 1 to 3 are core
    4. representative of local cluster    .   1   1  |  3   .   .
    5. merge pairs                             (1, 3)                 as 2 and 3 are neighbours
    6. label of a core point              .   0   0  |  0   .   .
    7. label                              0   0   0  |  0   0  -1

With weights, read "the weight of the neighbours" for their number. Every step takes up one
partition at a time, and partitions communicate only through an `Exchange`. So the steps are the
same whether a rank holds all its partitions in memory or keeps them in scratch.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.ghosts import NO_INDICES, GhostRouter
from mpimine.dbscan.algorithm.labelling import Labelling, describe_partitions
from mpimine.dbscan.algorithm.merging import find_merge_pairs, number_clusters, resolve_merge_pairs
from mpimine.dbscan.algorithm.partitions import (
    InMemoryStore,
    LocalClusters,
    PartitionState,
    PartitionStore,
    unique_with_inverse,
)
from mpimine.dbscan.kernels._search import find_lacking, lower_packed_labels


def cluster_by_trees(
    team: Team,
    store: PartitionStore,
    radius_tests: list[RadiusTest],
    threshold: int,
    most_ghosts: float,
    least_size: int = 1,
) -> Iterator[Labelling]:
    """Label this rank's points once for each radius test, that is, for each eps. Collective.

    A point is core if its neighbours weigh at least `threshold`. The radius tests ascend, so each
    can start from the clusters of the one before. A rank may send `most_ghosts` points in one step.
    Clusters of under `least_size` points become noise; above 1, that needs every point to be core
    and the store to be in memory.
    """
    index = store.partition_index
    outlines = describe_partitions(
        index.boxes, index.sizes, index.owners, radius_tests[0].dimensions
    )
    for radius_test in radius_tests:
        states = store.states(radius_test)
        if team.size == 1 and len(states) == 1 and isinstance(store, InMemoryStore):
            yield _cluster_alone(team, store, radius_test, threshold, least_size, outlines)
            continue
        router = GhostRouter(team, index, radius_test, states, most_ghosts)

        with team.phase("find cores"):
            # 1. Count each point's neighbours within its own partition.
            # 2. Send each point that isn't core yet, as a ghost point, to the partitions near it.
            ghost_points = _ghost_exchange(router)
            for state in progress.over(states):
                _count_own_neighbours(router, state, threshold, ghost_points)

        with team.phase("ghosts"):
            # 3. Count the ghost points' neighbours, and send the counts back to their partitions.
            remote_counts, near_ghosts = _count_ghosts_neighbours(router, threshold, ghost_points)
            del ghost_points  # an exchange can be large, so each is dropped once it has been read
            remote_counts.deliver()

        with team.phase("cluster"):
            # 4. All core points are now known. Join them into local clusters, in each partition.
            for state in progress.over(states):
                _cluster_locally(state, remote_counts, least_size, index.boxes[state.nearby])
            del remote_counts
            store.find_representatives()

        with team.phase("merge"):
            # 5. Find the merge pairs: local clusters of two partitions whose core points touch.
            merge_pairs = find_merge_pairs(router)
            # 6. Join the merge pairs, and number the resulting clusters from 0.
            replacements = resolve_merge_pairs(team, merge_pairs)
            count = number_clusters(team, index, states, replacements, least_size)
            del merge_pairs, replacements

        with team.phase("label"):
            # 7. Give each border point the lowest label among its core neighbours, here or in
            #    another partition. Return every label to the rank that read the point.
            dtype = np.int32 if count < 2**30 else np.int64
            remote_labels = _label_ghosts(router, near_ghosts, dtype)
            del near_ghosts
            remote_labels.deliver()
            write_labels = partial(_label_own_points, remote_labels)
            packed_labels = store.packed_labels(radius_test, write_labels, dtype)
            labelling = Labelling.of(packed_labels, count, outlines, least_size)
            del remote_labels, write_labels, packed_labels
        yield labelling


def _cluster_alone(
    team: Team,
    store: PartitionStore,
    radius_test: RadiusTest,
    threshold: int,
    least_size: int,
    outlines: dict[str, Array],
) -> Labelling:
    """The steps that are left for a single partition, which has no ghost points or merge pairs."""
    (state,) = store.states(radius_test)
    with team.phase("find cores"), progress.counting(1) as work, work.doing(1):
        local = state.start(radius_test, threshold)
        lacking = local.lacking_weights()
        state.nearby = NO_INDICES
    with team.phase("ghosts"):
        pass  # a summary lists the same phases for any input
    with team.phase("cluster"), progress.counting(1) as work, work.doing(1):
        local.mark_cores(lacking)
        del lacking
        _join_cores(state, local, least_size, store.partition_index.boxes[:0])
        del local
        store.find_representatives()
    with team.phase("merge"):
        representatives, labels = unique_with_inverse(state.representatives())
        state.save_labels(labels)
        count = len(representatives)
        del representatives, labels
    with team.phase("label"):
        dtype = np.int32 if count < 2**30 else np.int64
        write_labels = partial(_label_own_points, None)
        packed_labels = store.packed_labels(radius_test, write_labels, dtype)
        return Labelling.of(packed_labels, count, outlines, least_size)


def _ghost_exchange(router: GhostRouter) -> Exchange:
    """An item is a packed point, the number of its own partition, and its tree index there."""
    return router.exchange(router.no_points, NO_INDICES, NO_INDICES)


def _count_own_neighbours(
    router: GhostRouter, state: PartitionState, threshold: int, ghost_points: Exchange
) -> None:
    """Steps 1 and 2, for one partition. They are one function so that it is loaded only once."""
    local = state.start(router.radius_test, threshold)
    partition = local.partition
    lacking = local.lacking_weights().astype(np.min_scalar_type(-threshold - 1))
    state.save_lacking(lacking)

    in_reach = partition.boxes_in_reach(router.partition_index.boxes)
    state.nearby = in_reach[in_reach != state.number]
    router.send_ghosts(
        ghost_points,
        partition,
        is_chosen=lacking > 0,
        destinations=state.nearby,
        fields_at=lambda tree_indices: (state.number, tree_indices),
    )


def _count_ghosts_neighbours(
    router: GhostRouter, threshold: int, ghost_points: Exchange
) -> tuple[Exchange, Exchange]:
    """Step 3. Collective. Returns two exchanges, neither of which is delivered yet.

    remote_counts: for a ghost point's own partition, its tree index and the weight that it found.
    near_ghosts: the ghost points that have a neighbour here, which are kept for step 7.
    """
    remote_counts = router.exchange(NO_INDICES, np.empty(0, np.int64))
    near_ghosts = _ghost_exchange(router)

    def count(state: PartitionState, local: LocalClusters, batch: Items) -> None:
        points, senders, tree_indices = batch
        ghosts = router.tree_of(points)
        lacking = np.zeros(len(ghosts), np.int64)
        find_lacking(ghosts, local.partition, lacking)
        # With weights, a neighbour may weigh nothing and still be core, so every ghost is kept.
        is_near = (lacking < threshold) | (local.partition.weights is not None)
        near = np.flatnonzero(is_near).astype(np.int32)
        rows = ghosts.tree.ids[near]  # in the batch, which the tree has reordered
        senders, tree_indices = senders[rows], tree_indices[rows]
        remote_counts.queue(senders, tree_indices, threshold - lacking[near])
        near_ghosts.keep(state.number, ghosts.tree.points_at(near), senders, tree_indices)

    router.receive(ghost_points, count)
    return remote_counts, near_ghosts


def _cluster_locally(
    state: PartitionState, remote_counts: Exchange, least_size: int, nearby_boxes: Array
) -> None:
    """Step 4, for one partition."""
    local, lacking = state.load(), state.take_lacking()
    for tree_indices, weights in remote_counts.batches(state.number):
        lacking = lacking.astype(np.int64, copy=False)
        np.subtract.at(lacking, tree_indices, weights)
    local.mark_cores(lacking)
    del lacking
    _join_cores(state, local, least_size, nearby_boxes)


def _join_cores(
    state: PartitionState, local: LocalClusters, least_size: int, nearby_boxes: Array
) -> None:
    """Save the local clusters. In a snapshot most are too small, and no later step sees those."""
    lowest_ids = local.join_cores()
    if least_size > 1:
        lowest_ids = local.drop_small(lowest_ids, least_size, nearby_boxes)
    state.save_clusters(local, lowest_ids)


def _label_ghosts(router: GhostRouter, near_ghosts: Exchange, dtype: type) -> Exchange:
    """Step 7, for the ghost points. Collective. Returns an exchange that isn't delivered yet.

    An item goes to a ghost point's own partition, and is its tree index and a packed label.
    """
    remote_labels = router.exchange(NO_INDICES, np.empty(0, dtype))

    def label(state: PartitionState, local: LocalClusters, batch: Items) -> None:
        points, senders, tree_indices = batch
        packed_labels = local.label_points(router.tree_of(points), np.empty(len(points), dtype))
        is_border = packed_labels >= 0
        remote_labels.queue(senders[is_border], tree_indices[is_border], packed_labels[is_border])

    router.receive(near_ghosts, label)
    return remote_labels


def _label_own_points(
    remote_labels: Exchange | None, state: PartitionState, packed_labels: Array
) -> None:
    """Step 7, for one partition's points. Each point's packed label is written at its id."""
    local = state.load()
    with progress.kernel():
        local.label_points(local.partition, packed_labels)
    for tree_indices, labels in remote_labels.batches(state.number) if remote_labels else ():
        lower_packed_labels(packed_labels, local.partition.tree.ids[tree_indices], labels)
