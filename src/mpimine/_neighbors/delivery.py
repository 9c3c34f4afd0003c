"""Questions for partitions that are all in memory, and their answers. An `Exchange` can spill."""

from typing import Any

import numpy as np

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._native._order import group_order
from mpimine._neighbors.partition_index import LocalPartitions
from mpimine._utils.arrays import Array, joined, offsets_of


class Delivery:
    """A way for items from senders on each rank to any partitions, and back. All is collective.

    `targets` has for each sender the partition that each of its items goes to. Values travel as
    lists of arrays: one for each sender at one end, and one for each of the rank's own partitions
    at the other.
    """

    def __init__(self, team: Team, partitions: LocalPartitions, targets: list[Array]) -> None:
        self._sent = offsets_of(list(map(len, targets)))
        target = joined(list(targets), np.int64)
        self._route = Route(team, partitions.owners[target])
        own_partition = (self._route.send(target) - partitions.numbers.start).astype(np.uint32)
        self._order, counts = group_order(own_partition, len(partitions.trees))
        self._received = offsets_of(counts)

    def send(self, values: list[Array], dtype: Any, *row_shape: int) -> list[Array]:
        """Take a value for each item to its partition. It empties the list."""
        arrived = self._route.send(joined(values, dtype, *row_shape))
        if len(self._received) == 2:  # one partition takes all
            return [arrived]
        return _pieces(arrived.take(self._order, axis=0), self._received)

    def reply(self, answers: list[Array], dtype: Any, *row_shape: int) -> list[Array]:
        """Take an answer for each item back to its sender. It empties the list."""
        by_partition = joined(answers, dtype, *row_shape)
        as_arrived = np.empty_like(by_partition)
        as_arrived[self._order] = by_partition
        return _pieces(self._route.reply(as_arrived), self._sent)


def _pieces(values: Array, offsets: Array) -> list[Array]:
    return np.split(values, offsets[1:])[:-1]
