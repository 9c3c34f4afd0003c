"""Send any number of items to partitions, or to other numbered addresses, within the budget.

An *item* is a row of each of some arrays, its *fields*, such as a point and the number of its
sender. Items wait in `SpillPartitions`, so they go to scratch if they are too many for memory.

    exchange = Exchange(team, owners, no_points, no_numbers)
    exchange.queue(addresses, points, numbers)       # any number of times
    exchange.deliver()                               # once, on all ranks
    for points, numbers in exchange.batches(address): ...
"""

from collections.abc import Iterator

import numpy as np
from mpi4py import MPI

from mpimine._memory.blocks import joined_blocks
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of, spans

MOST_ROUND_BYTES = 16 << 20  # that a rank sends at once
BLOCK_ROW_BYTES = 32  # that the reader of a `RowExchange` may take for each row of a block

Items = tuple[Array, ...]


class Exchange:
    """All items are first queued, then delivered, and then read. Only `deliver` is collective.

    `owners` has the rank of each address, ascending. `empty` has an empty array for each field,
    which gives the field's type and the shape of a row.
    """

    def __init__(self, team: Team, owners: Array, *empty: Array) -> None:
        self._team, self._owners, self._empty = team, owners, empty
        self._first, stop = np.searchsorted(owners, [team.rank, team.rank + 1]).tolist()
        self._outbox, self._inbox = (
            SpillPartitions(team.workspace),
            SpillPartitions(team.workspace, stop - self._first),
        )
        item_bytes = 4 + sum(np.empty(like.shape[1:], like.dtype).nbytes for like in empty)
        self.batch_items = team.workspace.rows_for(Share.BATCH, item_bytes)
        self._long_round = min(self.batch_items, MOST_ROUND_BYTES // item_bytes) + 1
        # A round is short where all ranks may send to one.
        self._short_round = min(self.batch_items // team.size + 1, self._long_round)
        self._outgoing = np.zeros(team.size, np.int64)  # the items for each rank
        self.sent = 0

    def spans(self, count: int) -> Iterator[slice]:
        """Slices of `count` items, each small enough to be made and sent at once."""
        return spans(0, count, self._short_round)

    def queue(self, addresses: Array, *arrays: Array | int) -> None:
        """Queue an item for each address. A field given as an int is the same for all items."""
        self.sent += len(addresses)
        items = [addresses.astype(np.uint32, copy=False)]
        for values, like in zip(arrays, self._empty, strict=True):
            if isinstance(values, int):
                values = np.full(len(addresses), values, like.dtype)
            items.append(values.astype(like.dtype, copy=False))
        for span in self.spans(len(addresses)):
            self._outbox.append(*(values[span] for values in items))
            self._outgoing += np.bincount(self._owners[addresses[span]], minlength=self._team.size)

    def keep(self, address: int, *arrays: Array) -> None:
        """Put a batch straight into the inbox of one of this rank's own addresses."""
        self._inbox.append(*arrays, partition=address - self._first)

    def deliver(self) -> None:
        """Take all ranks' items to their addresses. Collective."""
        team, left, round_items = self._team, self.sent, self._short_round
        # Whether any rank has items, and whether any has too many for one short round.
        is_any_left, takes_several = team.allreduce(np.array([left, left > round_items]), MPI.MAX)
        if takes_several and team.allreduce(self._outgoing).max() <= self.batch_items:
            round_items = self._long_round
        rounds = joined_blocks(self._outbox.blocks(), round_items)
        while is_any_left:
            addresses, *arrays = next(rounds, None) or (np.empty(0, np.uint32), *self._empty)
            own, *arrived = Route(team, self._owners[addresses]).send_all(addresses, *arrays)
            own -= np.uint32(self._first)
            if len(self._inbox) == 1:
                self._inbox.append(*arrived)
            else:
                self._inbox.deal(own, *arrived)
            left -= len(addresses)
            is_any_left = takes_several and team.max(left)
        del self._outbox

    def count(self, address: int) -> int:
        """How many items have come for one of this rank's addresses."""
        return int(self._inbox.rows[address - self._first])

    def batches(self, address: int) -> Iterator[Items]:
        """The items for an address, as new arrays. No batch is empty. They can be read again."""
        return joined_blocks(self._inbox.blocks(address - self._first), self.batch_items)

    def take(self, address: int) -> Items:
        """All items for an address at once. They are removed from the exchange."""
        return self._inbox.take(*self._empty, partition=address - self._first)


class RowExchange:
    """An `Exchange` whose items go to rows: each rank has `count`, and all are numbered through.

    Making one is collective. `first_row` is the number of this rank's first row.
    """

    def __init__(self, team: Team, count: int, *empty: Array) -> None:
        self._rank, self._starts = team.rank, team.offsets(count)
        self.first_row = int(self._starts[team.rank])
        self._block_rows = -team.max(-team.workspace.rows_for(Share.SIDE, BLOCK_ROW_BYTES))
        blocks = -(-np.diff(self._starts) // self._block_rows)
        self._first_blocks = offsets_of(blocks)
        owners = np.repeat(np.arange(team.size), blocks)
        self._exchange = Exchange(team, owners, np.empty(0, np.int64), *empty)

    def queue(self, rows: Array, *arrays: Array) -> None:
        """Queue an item for each of these rows. A row may get any number of items."""
        ranks = np.searchsorted(self._starts, rows, side="right") - 1
        blocks, within = np.divmod(rows - self._starts[ranks], self._block_rows)
        self._exchange.queue(self._first_blocks[ranks] + blocks, within, *arrays)

    def blocks(self) -> Iterator[tuple[int, Iterator[Items]]]:
        """Deliver the items. For each block of this rank's rows, give its length and its batches.

        An item's first field is its row within the block. Collective, before the first block.
        """
        self._exchange.deliver()
        own = spans(self.first_row, int(self._starts[self._rank + 1]), self._block_rows)
        for address, span in enumerate(own, int(self._first_blocks[self._rank])):
            yield span.stop - span.start, self._exchange.batches(address)
