"""Ghosts are copies of points, sent to the other partitions where they may have a neighbour."""

from collections.abc import Callable, Iterator

import numpy as np

from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.partition_index import PartitionIndex
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine.dbscan.algorithm.partitions import Marked, Site
from mpimine.dbscan.kernels._partition_tree import PartitionTree


def visit(
    sites: list[Site], exchange: Exchange, receive: Callable[[Site, Marked, Items], None]
) -> None:
    """Deliver the post, and show each site its batches. Collective."""
    exchange.deliver()
    for site in sites:
        if exchange.count(site.number):
            host = site.load()
            for items in exchange.batches(site.number):
                receive(site, host, items)
            del host  # before the next is loaded


def some_at_a_time(partitions: Array, most_for_each: int, exchange: Exchange) -> Iterator[Array]:
    """Groups of the partitions, so small that the items for each group can be picked at once."""
    step = 1 + exchange.batch_items // (most_for_each + 1)
    return (partitions[start : start + step] for start in range(0, len(partitions), step))


def send_ghosts(
    exchange: Exchange,
    partition: PartitionTree,
    is_chosen: Array,
    hosts: Array,
    partition_index: PartitionIndex,
    most_ghosts: float,
    details: Callable[[Array], tuple[Array | int, ...]],
) -> None:
    """Send each chosen point to the hosts that it may have a neighbour in.

    An item is the point, and the `details` of its tree index.
    """
    for some in some_at_a_time(hosts, int(np.count_nonzero(is_chosen)), exchange):
        tree_indices, counts = partition.reaching(
            partition_index.boxes[some], is_chosen.view(np.uint8)
        )
        require_few_ghosts(exchange.sent + len(tree_indices), most_ghosts)
        addresses = np.repeat(some.astype(np.uint32), counts)
        for span in exchange.spans(len(tree_indices)):
            at = tree_indices[span].copy()
            exchange.send(addresses[span].copy(), partition.tree.points_at(at), *details(at))


def require_few_ghosts(count: int, most_ghosts: float) -> None:
    """Refuse a --max-points with which a rank sends more ghosts than it may."""
    if count > most_ghosts:
        raise UserError(
            "the partitions are so small beside eps that their ghosts don't fit; raise --max-points"
        )
