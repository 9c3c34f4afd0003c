"""The block in which baskets travel, the source that yields such blocks, and their spilling."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mpimine._data.baskets.names import ItemNumbers
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.numbering import InputEntry
from mpimine._io.table import Table
from mpimine._memory.blocks import BLOCK_BYTES, block_spans
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import UNLIMITED, Share, Workspace
from mpimine._native._order import group_order
from mpimine._native.keys import DistinctRows, Keys, bytes_of
from mpimine._utils.arrays import INDEX_ROWS, Array, joined, offsets_of, spans
from mpimine._utils.records import record

if TYPE_CHECKING:
    import pyarrow as pa

    from mpimine._data.baskets.sales import Descriptions, Prices

BASKET_CELLS = 4  # that a basket's length and offset take

Metadata: TypeAlias = "pa.Table"  # with a row for each basket
# Its columns: the basket's first row, its id, its cells that give items COLUMN=value, and those
# that --keep asks for. The last two are followed by the name of an input column.
ROW, ID, CELL, KEPT = "row", "id", "cell ", "kept "
FOLDED_CELL = "folded cell "  # of a column whose spellings count as one value

GROUP_A, GROUP_B = 1, 2  # of --compare. They are bits, so that a basket's rows can be combined
ABSENT = np.empty(0, np.float32)  # stands for None among a block's arrays, and is told by its type


@record
class BasketBlock:
    """Some baskets. Basket i holds the next `lengths[i]` of the `items`, perhaps with repeats.

    Before the rows of a table are grouped, each row stands in a block as a basket of its own.
    """

    lengths: Array
    items: Array  # uint32 numbers, from the source's `ItemNumbers`
    metadata: Metadata = None  # from a table, and only where needed
    keys: Keys | None = None  # only while baskets are being grouped
    amounts: Array | None = None  # for --price: each of the items' value, in millionths, as int64
    groups: Array | None = None  # for --compare: each basket's group, as uint8

    def __len__(self) -> int:
        return len(self.lengths)

    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """All but the metadata and the keys, as `SpillPartitions` holds a block."""
        amounts, groups = (ABSENT if some is None else some for some in (self.amounts, self.groups))
        return self.lengths, self.items, amounts, groups

    @classmethod
    def of_arrays(cls, arrays: Sequence[Array]) -> "BasketBlock":
        """The reverse of `arrays`. Any further arrays are passed over."""
        amounts, groups = (None if some.dtype == ABSENT.dtype else some for some in arrays[2:4])
        return cls(arrays[0], arrays[1], amounts=amounts, groups=groups)

    @classmethod
    def joined(cls, blocks: list["BasketBlock"]) -> "BasketBlock":
        """The blocks end to end. The list is emptied, so that no second copy is held."""
        if len(blocks) == 1:
            return blocks.pop()
        lengths = [block.lengths for block in blocks]
        items = [block.items for block in blocks]
        metadata = [block.metadata for block in blocks if block.metadata is not None]
        amounts = [block.amounts for block in blocks if block.amounts is not None]
        groups = [block.groups for block in blocks if block.groups is not None]
        blocks.clear()
        whole = cls(joined(lengths, np.int64), joined(items, np.uint32))
        whole.amounts = joined(amounts, np.int64) if amounts else None
        whole.groups = joined(groups, np.uint8) if groups else None
        if metadata:
            import pyarrow as pa

            whole.metadata = pa.concat_tables(metadata)
        return whole

    @property
    def nbytes(self) -> int:
        """The memory of the baskets and their metadata."""
        metadata = 0 if self.metadata is None else self.metadata.nbytes
        return sum(array.nbytes for array in self.arrays()) + metadata

    def take(self, baskets: Array) -> "BasketBlock":
        """The baskets with these indexes."""
        offsets = offsets_of(self.lengths)

        def taken(by_item: Array) -> Array:
            as_bytes = Keys(bytes_of(by_item), offsets * by_item.itemsize)
            return as_bytes.take(baskets).data.view(by_item.dtype)

        return BasketBlock(
            self.lengths[baskets],
            taken(self.items),
            None if self.metadata is None else self.metadata.take(baskets),
            None if self.keys is None else self.keys.take(baskets),
            None if self.amounts is None else taken(self.amounts),
            None if self.groups is None else self.groups[baskets],
        )

    def runs(self, runs: Iterable[slice]) -> Iterator["BasketBlock"]:
        """A block for each slice of the baskets. The items are not copied."""
        offsets = offsets_of(self.lengths)
        for run in runs:
            own = slice(offsets[run.start], offsets[run.stop])
            yield BasketBlock(
                self.lengths[run],
                self.items[own],
                None if self.metadata is None else self.metadata[run],
                self.keys and self.keys.run(run),
                None if self.amounts is None else self.amounts[own],
                None if self.groups is None else self.groups[run],
            )

    def split(self, most_cells: int, most_baskets: int = sys.maxsize) -> Iterator["BasketBlock"]:
        """Consecutive blocks, each of at most about so many cells and so many baskets."""
        if self.amounts is not None:  # which take two more cells each
            most_cells = 1 + most_cells // 3
        if BASKET_CELLS * len(self) + len(self.items) <= most_cells and len(self) <= most_baskets:
            return iter([self] if len(self) else [])
        runs = spans_of_cells(offsets_of(self.lengths), most_cells)
        return self.runs(span for run in runs for span in spans(run.start, run.stop, most_baskets))

    def without_repeats(self) -> "BasketBlock":
        """The same baskets, with each item once, and the amounts of its repeats added up."""
        if self.amounts is not None and np.abs(self.amounts).sum(dtype=float) >= 2**62:
            return self  # since a sum might overflow
        if len(self) == 1:  # as a huge basket comes, for which the pairs would take too much
            is_held = np.zeros(int(self.items.max(initial=0)) + 1, bool)
            for span in spans(0, len(self.items), INDEX_ROWS):
                is_held[self.items[span]] = True
            items = np.flatnonzero(is_held).astype(np.uint32)
            totals = _added(self.amounts, self.items, len(is_held))
            amounts = None if totals is None else totals[items]
            return replace(self, lengths=np.array([len(items)]), items=items, amounts=amounts)
        baskets = np.repeat(np.arange(len(self)), self.lengths)
        pairs = DistinctRows(np.uint32, 2)
        numbers = pairs.add(np.column_stack([baskets.astype(np.uint32), self.items]))
        baskets, items = pairs.rows().T
        lengths = np.bincount(baskets, minlength=len(self))
        amounts = _added(self.amounts, numbers, len(items))
        return replace(self, lengths=lengths, items=items.copy(), amounts=amounts)

    def keeping(self, wanted: Array) -> "BasketBlock":
        """The same baskets, with only those of the `items` whose flag in `wanted` is set."""
        if wanted.all():
            return self
        lengths = kept_lengths(self.lengths, wanted)
        amounts = None if self.amounts is None else self.amounts[wanted]
        return replace(self, lengths=lengths, items=self.items[wanted], amounts=amounts)

    def beside(self, other: "BasketBlock") -> "BasketBlock":
        """Each basket with the items of the other's basket too, which have no value."""
        runs = np.column_stack([self.lengths, other.lengths]).ravel()
        is_own = np.repeat(np.tile([True, False], len(self)), runs)
        items = np.empty(len(is_own), np.uint32)
        items[is_own] = self.items
        items[~is_own] = other.items
        amounts = None
        if self.amounts is not None:
            amounts = np.zeros(len(is_own), np.int64)
            amounts[is_own] = self.amounts
        return replace(self, lengths=self.lengths + other.lengths, items=items, amounts=amounts)


def _added(amounts: Array | None, numbers: Array, count: int) -> Array | None:
    """For each number below `count`, the sum of the amounts that have it."""
    if amounts is None:
        return None
    totals = np.zeros(count, np.int64)
    np.add.at(totals, numbers, amounts)
    return totals


def block_cells(workspace: Workspace, streaming: bool) -> int:
    """The most cells in a block. A cell is 4 bytes: an item takes one, a basket `BASKET_CELLS`."""
    return 1 + workspace.block_bytes(BLOCK_BYTES if streaming else UNLIMITED, Share.BATCH) // 4


def spans_of_cells(offsets: Array, most: int) -> Iterator[slice]:
    """Runs of baskets with at most so many cells, or else of one basket."""

    def cells_in(run: slice) -> int:
        items = int(offsets[run.stop]) - int(offsets[run.start])
        return BASKET_CELLS * (run.stop - run.start) + items

    return block_spans(range(len(offsets) - 1), cells_in, most)


def kept_lengths(lengths: Array, counts: Array) -> Array:
    """The baskets' lengths once item j is replaced by `counts[j]` items, such as none or one."""
    return np.diff(offsets_of(counts)[offsets_of(lengths)])


def cells_of(metadata: Metadata, column: str) -> "pa.ChunkedArray":
    """The baskets' cells in a column that gives items COLUMN=value."""
    is_folded = metadata.schema.get_field_index(CELL + column) < 0
    return metadata[(FOLDED_CELL if is_folded else CELL) + column]


class BasketSource(ABC):
    """An opened input, of which each rank reads its own run of rows."""

    table: Table | None = None
    inputs: Sequence[InputEntry] = ()  # once `blocks` has ended
    is_free_text = False  # whether the items come from text or a sheet, where spellings vary
    may_be_padded = True  # and not, for instance, stored by `convert`
    has_empty_baskets = True  # or else a row without items is no basket
    prices: "Prices | None" = None
    descriptions: "Descriptions | None" = None
    grouping_bytes = 0  # what it took, or would take, to group this rank's rows in one pass

    def __init__(self, where: str) -> None:
        self.where = where  # for messages
        self.numbers = ItemNumbers()
        self.scheme = ItemScheme()
        # Once `blocks` has ended, for mining: some baskets' ids, by their number on this rank.
        self.sampled_ids: dict[int, str] = {}

    @abstractmethod
    def blocks(self, streaming: bool) -> Iterator[BasketBlock]:
        """This rank's baskets. Collective: run it to the end, with no other collective meanwhile.

        The blocks fit the workspace's budget. With `streaming`, they also keep the input's order.
        """

    def count_rows(self) -> int:
        """This rank's rows, by reading them if need be. Collective."""
        return sum(map(len, self.blocks(streaming=True)))

    def final_names(self, names: Keys) -> Keys:
        """The name that each of these items has in a result, as SPMF's @ITEM lines give it."""
        return names

    def originals(self, names: Keys) -> dict[str, Any]:
        """The caller's own objects for those of the names that weren't strings. Collective."""
        return {}


NO_METADATA = np.empty(0, np.uint8)  # an empty table would import pyarrow


class SpilledBaskets:
    """Numbered partitions of blocks, with their keys and metadata, in memory or in scratch."""

    def __init__(self, workspace: Workspace, count: int = 1) -> None:
        self._partitions = SpillPartitions(workspace, count)

    def append(self, block: BasketBlock, partition: int = 0) -> None:
        """Add a block, which may be empty."""
        keys = () if block.keys is None else (block.keys.data, block.keys.offsets)
        metadata = NO_METADATA if block.metadata is None else block.metadata
        self._partitions.append(*block.arrays(), metadata, *keys, partition=partition)

    def scatter(self, partitions: Array, block: BasketBlock) -> None:
        """Add basket i to partition `partitions[i]`. Baskets keep their order there."""
        order, counts = group_order(partitions.astype(np.uint32, copy=False), len(self._partitions))
        starts = offsets_of(counts)
        filled = np.flatnonzero(counts).tolist()
        runs = (slice(starts[partition], starts[partition + 1]) for partition in filled)
        ordered = block.take(order) if len(filled) > 1 else block
        for partition, run in zip(filled, ordered.runs(runs), strict=True):
            self.append(run, partition)

    def drain(self, partition: int = 0) -> Iterator[BasketBlock]:
        """Remove a partition's blocks, one at a time and in order."""
        for arrays in self._partitions.drain(partition):
            block, (metadata, *keys) = BasketBlock.of_arrays(arrays), arrays[4:]
            block.metadata = None if isinstance(metadata, np.ndarray) else metadata
            block.keys = Keys(*keys) if keys else None
            del arrays
            yield block
