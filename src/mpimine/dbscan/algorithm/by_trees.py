"""DBSCAN in a partition of space, with a k-d tree for each partition: see docs/dbscan-method.md.

Each step takes up one partition at a time, and partitions talk by post. So the steps are the same
whether the partitions are all in memory or wait in scratch.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpimine._memory.columns import LongColumn
from mpimine._mpi.team import Team
from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.partition_index import tree_of
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm import merging
from mpimine.dbscan.algorithm.ghosts import send_ghosts, visit
from mpimine.dbscan.algorithm.labelling import Labelling, describe_partitions
from mpimine.dbscan.algorithm.partitions import Layout, Marked, Site
from mpimine.dbscan.kernels._join import join_cores, start_forest
from mpimine.dbscan.kernels._partition_tree import PartitionTree
from mpimine.dbscan.kernels._search import find_lacking, lower_packed_labels

NO_INDEXES = np.empty(0, np.int32)


def cluster_by_trees(
    team: Team, layout: Layout, radius_tests: list[RadiusTest], threshold: int, most_ghosts: float
) -> Iterator[Labelling]:
    """Label the points for each radius test. They grow, so each starts from the last's clusters."""
    partition_index = layout.partition_index
    places = describe_partitions(
        partition_index.boxes,
        partition_index.sizes,
        partition_index.owners,
        radius_tests[0].dimensions,
    )
    for radius_test in radius_tests:
        sites = layout.sites(radius_test)
        for site, number in zip(sites, partition_index.numbers, strict=True):
            site.number = number
        search = ClusterSteps(team, layout, radius_test, threshold, most_ghosts)
        with team.phase("find cores"):
            for site in sites:
                search.weigh_neighbours(site)
        with team.phase("ghosts"):
            search.answer_ghosts()
        with team.phase("cluster"):
            for site in sites:
                search.join_cores(site)
        with team.phase("merge"):
            merge_pairs = merging.find_merge_pairs(
                team, partition_index, radius_test, sites, most_ghosts
            )
            count = merging.number_clusters(
                team, partition_index, sites, merging.resolve(team, merge_pairs)
            )
        with team.phase("label"):
            labelling = Labelling.of(search.judge(count), count, places)
        yield labelling


class ClusterSteps:
    """The steps for one radius test, in their order."""

    def __init__(
        self,
        team: Team,
        layout: Layout,
        radius_test: RadiusTest,
        threshold: int,
        most_ghosts: float,
    ) -> None:
        self._team, self._layout, self._partition_index = team, layout, layout.partition_index
        self._radius_test, self._threshold, self._most_ghosts = radius_test, threshold, most_ghosts
        ghost = (
            np.empty((0, radius_test.width)),
            NO_INDEXES,
            NO_INDEXES,
        )  # a point, its partition and tree index
        self._ghosts = self._exchange(*ghost)
        self._found = self._exchange(
            NO_INDEXES, np.empty(0, np.int64)
        )  # a tree index, and a weight
        self._befriended = self._exchange(*ghost)  # those that may have found a core point

    def _exchange(self, *empty: Array) -> Exchange:
        return Exchange(self._team, self._partition_index.owners, *empty)

    def weigh_neighbours(self, site: Site) -> None:
        """Find the weight that each point lacks to be core, within its own partition.

        Those that lack some go as ghosts to the partitions near them, to find more.
        """
        marked = site.start(self._radius_test, self._threshold)
        partition, lacking = marked.partition, np.zeros(len(marked.partition), np.int64)
        find_lacking(
            partition, partition, lacking, marked.local_labels if len(marked.clusters) else None
        )
        lacking = lacking.astype(np.min_scalar_type(-self._threshold - 1))
        near = partition.boxes_in_reach(self._partition_index.boxes)
        site.reach = near[near != site.number]
        site.keep_lacking(lacking)
        send_ghosts(
            self._ghosts,
            partition,
            lacking > 0,
            site.reach,
            self._partition_index,
            self._most_ghosts,
            lambda tree_indices: (site.number, tree_indices),
        )

    def answer_ghosts(self) -> None:
        """Tell each ghost's partition what weight it found here. Collective."""

        def answer(site: Site, host: Marked, ghosts: Items) -> None:
            points, senders, tree_indices = ghosts
            visitors = PartitionTree(tree_of(points, self._radius_test), self._radius_test)
            lacking = np.zeros(len(visitors), np.int64)
            find_lacking(visitors, host.partition, lacking)
            # A core point may weigh nothing.
            has_found = (lacking < self._threshold) | (host.partition.weights is not None)
            at = np.flatnonzero(has_found).astype(np.int32)
            senders, tree_indices = (
                senders[visitors.tree.ids[at]],
                tree_indices[visitors.tree.ids[at]],
            )
            self._found.send(senders, tree_indices, self._threshold - lacking[at])
            self._befriended.keep(site.number, visitors.tree.points_at(at), senders, tree_indices)

        visit(self._layout.sites(self._radius_test), self._ghosts, answer)
        del self._ghosts
        self._found.deliver()

    def join_cores(self, site: Site) -> None:
        """Find the clusters within the partition, and name them by their representatives there."""
        marked, lacking = site.load(), site.take_lacking().astype(np.int64, copy=False)
        for tree_indices, found in self._found.batches(site.number):
            np.subtract.at(lacking, tree_indices, found)
        start_forest(marked.local_labels, lacking, len(marked.clusters))
        del lacking
        site.keep_joined(marked, join_cores(marked.partition, marked.local_labels))

    def judge(self, cluster_count: int) -> LongColumn:
        """A packed label for each point that this rank gave. Collective."""
        del self._found
        dtype = np.int32 if cluster_count < 2**30 else np.int64
        offers = self._exchange(NO_INDEXES, np.empty(0, dtype))  # a tree index, and a packed label

        def offer(site: Site, host: Marked, ghosts: Items) -> None:
            points, senders, tree_indices = ghosts
            visitors = PartitionTree(tree_of(points, self._radius_test), self._radius_test)
            packed_labels = host.judge(visitors, np.empty(len(points), dtype))
            is_claimed = packed_labels >= 0
            offers.send(senders[is_claimed], tree_indices[is_claimed], packed_labels[is_claimed])

        visit(self._layout.sites(self._radius_test), self._befriended, offer)
        del self._befriended
        offers.deliver()
        return self._layout.packed_labels(self._radius_test, partial(_judge_site, offers), dtype)


def _judge_site(offers: Exchange, site: Site, packed_labels: Array) -> None:
    marked = site.load()
    marked.judge(marked.partition, packed_labels)
    for tree_indices, offered in offers.batches(site.number):
        lower_packed_labels(packed_labels, marked.partition.tree.ids[tree_indices], offered)
