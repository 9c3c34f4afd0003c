"""Ghost points: copies of points, sent to the other partitions where they may have a neighbour."""

from collections.abc import Callable, Iterator

import numpy as np

from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.partition_index import PartitionIndex, tree_of
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine.dbscan.algorithm.partitions import LocalClusters, PartitionState
from mpimine.dbscan.kernels._partition_tree import PartitionTree

NO_INDICES = np.empty(0, np.int32)  # tells an `Exchange` the type of a field


class GhostRouter:
    """Carries ghost points, and answers about them, between all ranks' partitions for one eps.

    `states` are this rank's partitions. It may send `most_ghosts` points through one exchange.
    """

    def __init__(
        self,
        team: Team,
        partition_index: PartitionIndex,
        radius_test: RadiusTest,
        states: list[PartitionState],
        most_ghosts: float,
    ) -> None:
        self._team, self._most_ghosts = team, most_ghosts
        self.partition_index, self.radius_test, self.states = partition_index, radius_test, states
        self.no_points = np.empty((0, radius_test.width))

    def exchange(self, *empty_fields: Array) -> Exchange:
        """A new exchange between partitions, whose items have fields like these empty arrays."""
        return Exchange(self._team, self.partition_index.owners, *empty_fields)

    def send_ghosts(
        self,
        exchange: Exchange,
        partition: PartitionTree,
        is_chosen: Array,
        destinations: Array,
        fields_at: Callable[[Array], tuple[Array | int, ...]],
    ) -> None:
        """Send each chosen point to those `destinations` whose box lies within eps of the point.

        `is_chosen` is a mask by tree index, and `destinations` are partition numbers. An item is
        the packed point, followed by the fields that `fields_at` gives for its tree index.
        """
        if not (count := int(np.count_nonzero(is_chosen))):
            return
        for group in in_groups(destinations, count, exchange):
            boxes = self.partition_index.boxes[group]
            tree_indices, counts = partition.reaching(boxes, is_chosen.view(np.uint8))
            self.require_few_ghosts(exchange.sent + len(tree_indices))
            addresses = np.repeat(group.astype(np.uint32), counts)
            for span in exchange.spans(len(tree_indices)):
                sent = tree_indices[span].copy()
                points = partition.tree.points_at(sent)
                exchange.queue(addresses[span].copy(), points, *fields_at(sent))

    def receive(
        self, exchange: Exchange, handle: Callable[[PartitionState, LocalClusters, Items], None]
    ) -> None:
        """Deliver the exchange, and call `handle` on each batch for each partition. Collective."""
        exchange.deliver()
        with progress.counting(sum(exchange.count(state.number) for state in self.states)) as work:
            for state in self.states:
                if exchange.count(state.number):
                    local = state.load()
                    for batch in exchange.batches(state.number):
                        with work.doing(len(batch[0])):
                            handle(state, local, batch)
                    del local  # before the next partition is loaded

    def tree_of(self, ghost_points: Array) -> PartitionTree:
        """A tree of received points. It takes over the array, and a point's id is its row."""
        return PartitionTree(tree_of(ghost_points, self.radius_test), self.radius_test)

    def require_few_ghosts(self, count: int) -> None:
        """Refuse a --max-points so small that this rank would send `count` ghost points."""
        if count > self._most_ghosts:
            raise UserError(
                "the partitions are so small compared with eps that their ghost points don't fit "
                "in memory; raise --max-points"
            )


def in_groups(destinations: Array, most_for_each: int, exchange: Exchange) -> Iterator[Array]:
    """The destinations, in groups so small that a group's items make about one batch."""
    step = 1 + exchange.batch_items // (most_for_each + 1)
    return (destinations[start : start + step] for start in range(0, len(destinations), step))
