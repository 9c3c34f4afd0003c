"""Make one cluster of the pieces that different partitions have found, and number the clusters.

A cluster goes by its *representative*, the lowest global index among its core points, until the
very end. Representatives in ascending order are numbered from 0, the order in which scikit-learn
meets the clusters. Two representatives that turn out to be of one cluster are *merge pairs*.
"""

from collections.abc import Callable

import numpy as np

from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.team import Team
from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.kernels._forest import flatten, unite_pairs
from mpimine._neighbors.partition_index import PartitionIndex, tree_of
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, joined
from mpimine.dbscan.algorithm.ghosts import (
    require_few_ghosts,
    send_ghosts,
    some_at_a_time,
    visit,
)
from mpimine.dbscan.algorithm.partitions import Marked, Site, distinct_of
from mpimine.dbscan.kernels._dense_leaves import (
    DENSE_LEAF,
    cores_under,
    find_dense_leaves,
    screen_dense_leaves,
)
from mpimine.dbscan.kernels._join import join_partitions
from mpimine.dbscan.kernels._partition_tree import PartitionTree

NO_REPRESENTATIVES, NO_INDEXES = np.empty(0, np.int64), np.empty(0, np.int32)
ALIAS_BYTES = 110  # on rank 0, while it joins them
REPRESENTATIVE_BYTES = 100  # while a stretch is numbered


class Meeting:
    """A partition's clusters and those of some visitors, as the elements of one forest."""

    def __init__(self, host: Marked, visitors_representatives: Array) -> None:
        distinct, places = np.unique(visitors_representatives, return_inverse=True)
        self._representatives = np.append(host.clusters, distinct)
        self.visitors_local_labels = (len(host.clusters) + places).astype(np.int32)
        self.forest = np.arange(len(self._representatives), dtype=np.int32)

    def merge_pairs(self) -> Array:
        """(n, 2): the representatives that were joined."""
        roots = flatten(self.forest)
        moved = np.flatnonzero(roots != np.arange(len(roots), dtype=np.int32))
        return np.column_stack([self._representatives[moved], self._representatives[roots[moved]]])


def find_merge_pairs(
    team: Team,
    partition_index: PartitionIndex,
    radius_test: RadiusTest,
    sites: list[Site],
    most_ghosts: float,
) -> Array:
    """Pairs of representatives, (n, 2). Collective.

    Dense leaves visit first, as _dense_leaves.pyx describes. A leaf's other core points follow
    only if its box may touch a further cluster.
    """
    merge_pairs: list[Array] = []
    points, boxes = np.empty((0, radius_test.width)), np.empty((0, 2 * radius_test.width))
    # A dense leaf's box, one of its core points, the representative of that point's cluster, the
    # partition that sent it, and the dense leaf itself:
    leaf_points = Exchange(
        team,
        partition_index.owners,
        boxes,
        points,
        NO_REPRESENTATIVES,
        NO_INDEXES,
        np.empty(0, DENSE_LEAF),
    )
    wanted = Exchange(
        team, partition_index.owners, NO_INDEXES
    )  # the nodes whose core points must follow
    cores = Exchange(
        team, partition_index.owners, points, NO_REPRESENTATIVES
    )  # a core point, and its representative

    def screen(site: Site, host: Marked, items: Items) -> None:
        its_boxes, its_leaf_points, representatives, senders, dense_leaves = items
        meeting = Meeting(host, representatives)
        local_labels = meeting.visitors_local_labels
        is_wanted = screen_dense_leaves(
            host.partition, its_boxes, its_leaf_points, local_labels, meeting.forest
        )
        is_wanted |= (
            dense_leaves["is_uniform"] == 0
        )  # a representative point speaks for one cluster only
        wanted.send(senders[is_wanted], dense_leaves["node"][is_wanted])
        merge_pairs.append(meeting.merge_pairs())

    def join(site: Site, host: Marked, items: Items) -> None:
        its_cores, representatives = items
        meeting, visitors = (
            Meeting(host, representatives),
            PartitionTree(tree_of(its_cores, radius_test), radius_test),
        )
        visitors.set_local_labels(meeting.visitors_local_labels[visitors.tree.ids])
        join_partitions(host.partition, visitors, meeting.forest)
        merge_pairs.append(meeting.merge_pairs())

    for site in sites:
        _send_leaf_points(leaf_points, site, partition_index, most_ghosts)
    visit(sites, leaf_points, screen)
    del leaf_points
    wanted.deliver()
    for site in sites:
        _send_cores(cores, site, partition_index, most_ghosts, wanted)
    visit(sites, cores, join)
    return joined(merge_pairs, np.int64, 2)


def _hosts_of(site: Site) -> Array:
    """Only one of two partitions visits: the earlier or the later, so that all host alike."""
    near = site.reach
    return near[(near > site.number) == ((near + site.number) % 2 == 1)]


def _send_leaf_points(
    exchange: Exchange, site: Site, partition_index: PartitionIndex, most_ghosts: float
) -> None:
    if not len(hosts := _hosts_of(site)):
        return
    marked = site.load()
    boxes = marked.partition.tree.node_boxes()
    for some in some_at_a_time(hosts, len(boxes), exchange):
        dense_leaves, counts = find_dense_leaves(marked.partition, partition_index.boxes[some])
        require_few_ghosts(
            exchange.sent + len(dense_leaves), most_ghosts / 3
        )  # a dense leaf is as three points
        addresses = np.repeat(some, counts)
        for span in exchange.spans(len(dense_leaves)):
            sent = dense_leaves[span].copy()
            leaf_points = marked.partition.tree.points_at(sent["leaf_point"].copy())
            representatives = marked.clusters_at(sent["leaf_point"])
            exchange.send(
                addresses[span],
                boxes[sent["node"]],
                leaf_points,
                representatives,
                site.number,
                sent,
            )


def _send_cores(
    exchange: Exchange,
    site: Site,
    partition_index: PartitionIndex,
    most_ghosts: float,
    wanted: Exchange,
) -> None:
    if not wanted.count(site.number):
        return
    marked = site.load()
    is_chosen = np.zeros(len(marked.partition), bool)
    for (nodes,) in wanted.batches(site.number):
        is_chosen |= cores_under(marked.partition, nodes)
    hosts = _hosts_of(site)
    send_ghosts(
        exchange,
        marked.partition,
        is_chosen,
        hosts,
        partition_index,
        most_ghosts,
        lambda at: (marked.clusters_at(at),),
    )


def resolve(team: Team, merge_pairs: Array) -> Callable[[Array], Array]:
    """Rank 0 joins the merge pairs. Returns the map to the final representatives. Collective."""
    what = "the list of clusters that cross from one partition to another"
    team.workspace.require(
        team.sum(len(merge_pairs)) * ALIAS_BYTES, what, "cluster fewer points at once"
    )
    gathered = send_to(team, merge_pairs)

    def join() -> tuple[Array, Array]:
        named, elements = np.unique(gathered.T.ravel(), return_inverse=True)
        forest = np.arange(len(named), dtype=np.int32)
        unite_pairs(forest, *np.split(elements.astype(np.int32), 2))
        true = named[flatten(forest)]
        return named[true != named], true[true != named]

    false, true = team.on_root(join)

    def true_representatives(representatives: Array) -> Array:
        if not len(false):
            return representatives
        at = np.searchsorted(false, representatives).clip(max=len(false) - 1)
        return np.where(false[at] == representatives, true[at], representatives)

    return true_representatives


def number_clusters(
    team: Team,
    partition_index: PartitionIndex,
    sites: list[Site],
    true_representatives: Callable[[Array], Array],
) -> int:
    """Replace representatives by labels, and return how many there are. Collective.

    The global indices are cut into equal *stretches*, and each rank numbers the representatives in
    some of them.
    """
    points, workspace = int(partition_index.sizes.sum()), team.workspace
    counts = [len(site.representatives()) for site in sites]
    are_many = not workspace.fits(team.sum(sum(counts)) * REPRESENTATIVE_BYTES, Share.STEP)
    passes = workspace.passes_for(points // team.size * REPRESENTATIVE_BYTES) if are_many else 1
    length = points // (passes * team.size) + 1
    # A true representative, the partition that asks, and its local label there:
    asked = Exchange(
        team, np.arange(team.size).repeat(passes), NO_REPRESENTATIVES, NO_INDEXES, NO_INDEXES
    )
    for site in sites:
        representatives = site.representatives()
        for span in asked.spans(len(representatives)):
            true = true_representatives(representatives[span])
            asked.send(true // length, true, site.number, np.arange(span.start, span.stop))
    asked.deliver()

    # A local label, its cluster's number among those that one rank numbered, and that rank:
    told = Exchange(team, partition_index.owners, NO_INDEXES, NO_REPRESENTATIVES, NO_INDEXES)
    own_count = 0
    for stretch in range(team.rank * passes, (team.rank + 1) * passes):
        representatives, senders, local_labels = asked.take(stretch)
        distinct, numbers = distinct_of(representatives)
        told.send(senders, local_labels, numbers + own_count, team.rank)
        own_count += len(distinct)
    told.deliver()

    first_labels = team.offsets(own_count)
    for site, count in zip(sites, counts, strict=True):
        labels = np.empty(count, np.int64)
        for local_labels, numbers, ranks in told.batches(site.number):
            labels[local_labels] = first_labels[ranks] + numbers
        site.keep_labels(labels)
    return int(first_labels[-1])
