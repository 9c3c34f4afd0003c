"""A rank's baskets, from their item counts to the streams that the miner reads.

A *stream* is a uint32 array with each basket's frequent items in ascending order, and then END.
Items are *recoded*: numbered from the most frequent. If tea is 0, jam is 1 and oats are too rare,
the baskets {jam, tea}, {oats} and {tea} are the stream 0 1 END 0 END. Each element is a *word*.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mpimine._data.baskets.collect import Baskets
from mpimine._memory.blocks import block_spans
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace, give_back_memory
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.trie import COUNT
from mpimine.itemsets.kernels._baskets import count_items, project, recode
from mpimine.itemsets.kernels._recount import recount

END = 2**32 - 1  # ends a basket in a stream, and is above every item
MOST_TRANSACTIONS = 2**32 - 2  # the miner counts in 32 bits
WORD_BYTES = 4  # an item of a stream, or an END
HASHED_AT_ONCE = 1 << 12


@record
class ItemCounts:
    """This rank's baskets as they were read, and the counts of their items."""

    baskets: Baskets
    transactions: int  # the baskets on all ranks
    counts: Array  # (items,): the baskets that hold each item, on all ranks
    own_counts: Array  # the same, on this rank alone


def count_baskets_and_items(team: Team, baskets: Baskets) -> ItemCounts:
    """Count the baskets, and those that hold each item. Collective."""
    transactions = team.sum(len(baskets))
    if transactions > MOST_TRANSACTIONS:
        raise UserError(
            f"the input has {transactions:,} baskets, and the limit is {MOST_TRANSACTIONS:,}"
        )
    own_counts = np.zeros(len(baskets.names), np.int64)
    for offsets, items in baskets.blocks():
        own_counts += count_items(offsets, items, len(own_counts))
    return ItemCounts(baskets, transactions, team.allreduce(own_counts), own_counts)


def content_hash(team: Team, baskets: Baskets) -> int:
    """A hash of all ranks' baskets. Collective.

    It is a sum over baskets and items, since their order and numbers may depend on the budget.
    """
    from hashlib import blake2b

    of_item = np.empty(len(baskets.names), np.uint64)
    for span in spans(0, len(of_item), HASHED_AT_ONCE):
        names = (name.encode(errors="replace") for name in baskets.names.run(span).texts())
        digests = b"".join(blake2b(name, digest_size=8).digest() for name in names)
        of_item[span] = np.frombuffer(digests, np.uint64)
    total = np.zeros(1, np.uint64)
    for offsets, items in baskets.blocks():
        for span in spans(0, len(offsets) - 1, HASHED_AT_ONCE):
            bounds = offsets[span.start : span.stop + 1]
            running = np.zeros(bounds[-1] - bounds[0] + 1, np.uint64)
            np.cumsum(of_item[items[bounds[0] : bounds[-1]]], out=running[1:])
            sums = np.diff(running[bounds - bounds[0]])
            total += ((sums ^ sums >> np.uint64(29)) * (sums | np.uint64(1))).sum(keepdims=True)
    return int(team.allreduce(total)[0])


class StreamBlock(NamedTuple):
    """Some baskets. Basket i is `stream[bounds[i]:bounds[i + 1]]`, and its last word is END."""

    stream: Array
    bounds: Array

    @classmethod
    def of(cls, stream: Array, bounds: Array | None = None) -> "StreamBlock":
        """The block of a stream, whose bounds are found unless they are given."""
        if bounds is None:
            bounds = np.append(0, np.flatnonzero(stream == END) + 1)
        return cls(stream, bounds)

    def split(self, most_bytes: int, copies: int, by_item: bool) -> Iterator["StreamBlock"]:
        """Consecutive blocks whose `copies` fit in `most_bytes`, or else that have one basket.

        With `by_item`, a basket is copied at most once for each of its items.
        """
        if self.stream.nbytes * copies <= most_bytes:
            yield self
            return
        sizes = np.diff(self.bounds)
        words = offsets_of(sizes * (np.minimum(sizes - 1, copies) if by_item else copies))

        def bytes_in(baskets: slice) -> int:
            return WORD_BYTES * int(words[baskets.stop] - words[baskets.start])

        for baskets in block_spans(range(len(sizes)), bytes_in, most_bytes):
            bounds = self.bounds[baskets.start : baskets.stop + 1]
            yield StreamBlock(self.stream[bounds[0] : bounds[-1]], bounds - bounds[0])

    def selected(self, is_kept: Array) -> "StreamBlock":
        """The baskets that `is_kept`, of shape (baskets,), marks."""
        sizes = np.diff(self.bounds)
        return StreamBlock(self.stream[np.repeat(is_kept, sizes)], offsets_of(sizes[is_kept]))

    def holding(self, required: Array) -> "StreamBlock":
        """The baskets that hold all the `required` items."""
        places = np.flatnonzero(np.isin(self.stream, required.astype(np.uint32)))
        baskets = np.searchsorted(self.bounds, places, "right") - 1
        return self.selected(np.bincount(baskets, minlength=len(self.bounds) - 1) == len(required))


NO_BASKETS = StreamBlock(np.empty(0, np.uint32), np.zeros(1, np.int64))


class Streams:
    """A stream in blocks, which wait in memory or in scratch, to be read as often as needed."""

    def __init__(self, workspace: Workspace, blocks: Iterable[StreamBlock]) -> None:
        self.workspace = workspace
        self.baskets = 0
        self._partitions = SpillPartitions(workspace, narrow=True)
        for block in blocks:
            self._partitions.append(*block)
            self.baskets += len(block.bounds) - 1
        self.words = int(self._partitions.rows[0])

    def __iter__(self) -> Iterator[StreamBlock]:
        return (StreamBlock.of(*arrays) for arrays in self._partitions.blocks())

    def replace(self, make_stream: Callable[[], Array], baskets: int) -> Array:
        """Free these baskets, and then make and hold a stream of others, which is returned."""
        self._partitions.clear()
        give_back_memory()
        stream = make_stream()
        self._partitions.append(stream)  # its bounds are seldom needed
        self.baskets, self.words = baskets, len(stream)
        return stream

    def whole(self) -> Array:
        """All blocks as one stream, which the caller must not change."""
        return self._partitions.whole(NO_BASKETS.stream)

    def lockstep_blocks(
        self, team: Team, copies: int, by_item: bool = False
    ) -> Iterator[StreamBlock]:
        """Blocks that are small enough to send `copies` times. Collective.

        Every rank gets equally many blocks, some perhaps empty, so that it can exchange each.
        """
        most_bytes = self.workspace.bytes_for(Share.SIDE) // 2  # leaving, and arriving
        blocks = (part for block in self for part in block.split(most_bytes, copies, by_item))
        yield next(blocks, NO_BASKETS)
        while team.max((block := next(blocks, None)) is not None):
            yield block or NO_BASKETS


@record(frozen=True)
class RecodedBaskets:
    """This rank's baskets that hold a frequent item, with only those items.

    Items are numbered from the most frequent, and equal counts go by name.
    """

    streams: Streams
    names: list[str]
    counts: Array  # of each item, over all ranks
    own_counts: Array  # the same, in the baskets that this rank read

    def below(self, items: int) -> "RecodedBaskets":
        """These baskets with only the `items` most frequent items."""
        is_kept = (np.arange(len(self.names)) < items).astype(np.uint64)
        cut = (project(*block, is_kept, 1, False)[0] for block in self.streams)
        streams = Streams(self.streams.workspace, map(StreamBlock.of, cut))
        return RecodedBaskets(
            streams, self.names[:items], self.counts[:items], self.own_counts[:items]
        )

    def holding(self, required: Array) -> "RecodedBaskets":
        """The baskets that hold all the required items. The counts stay those of all baskets."""
        blocks = (block.holding(required) for block in self.streams)
        return replace(self, streams=Streams(self.streams.workspace, blocks))

    def count(self, candidates: Array) -> Array:
        """For each record of the trie `candidates`, how many of this rank's baskets hold it.

        A record that has a count already is skipped, and gets 0.
        """
        counts = np.zeros(len(candidates), np.uint32)
        for block in self.streams:
            counts += recount(candidates, block.stream, len(self.names))
        return np.where(candidates[:, COUNT] > 0, 0, counts)


def keep_frequent(team: Team, counted: ItemCounts, min_count: int) -> RecodedBaskets:
    """Drop the items below `min_count`, and number the rest."""
    return keep_items(team, counted, np.flatnonzero(counted.counts >= min_count))


def keep_items(
    team: Team, counted: ItemCounts, frequent: Array, with_streams: bool = True
) -> RecodedBaskets:
    """Drop all but the `frequent` items, and number those. Without streams, it only numbers."""
    team.workspace.require(
        len(frequent) * tuning.itemset_item_bytes,
        f"the list of {len(frequent):,} frequent items",
        "ask for fewer itemsets",
        Share.STRUCTURE,
    )
    names = counted.baskets.names.take(frequent).texts()
    by_name = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    order = by_name[np.argsort(-counted.counts[frequent[by_name]], kind="stable")]
    kept = frequent[order]
    codes = np.full(len(counted.counts), END, np.uint32)
    codes[kept] = np.arange(len(order))
    blocks = (
        StreamBlock(*recode(offsets, items, codes)) for offsets, items in counted.baskets.blocks()
    )
    streams = Streams(team.workspace, blocks if with_streams else ())
    ordered_names = [names[index] for index in order.tolist()]
    return RecodedBaskets(streams, ordered_names, counted.counts[kept], counted.own_counts[kept])
