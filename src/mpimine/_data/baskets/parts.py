"""The form in which baskets leave a layout's reader."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mpimine._data.baskets.names import ItemNumbers
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.numbering import InputEntry
from mpimine._io.table import Table
from mpimine._memory.blocks import BLOCK_BYTES, block_spans
from mpimine._memory.workspace import UNLIMITED, Share, Workspace
from mpimine._native.keys import DistinctRows, Keys, bytes_of
from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine._utils.records import record

BASKET_CELLS = 4

Facts = Any  # a pyarrow table with a row for each basket
# The columns that it may have. The last three are followed by an input column's name.
ROW, ID, CELL, KEPT = "row", "id", "cell ", "kept "
FOLDED_CELL = "folded cell "  # of a column whose spellings count as one value


@record
class Part:
    """Some baskets. Each holds the next `lengths[i]` of the `items`, perhaps with repeats."""

    lengths: Array
    items: Array  # uint32 numbers, from the source's `ItemNumbers`
    facts: Facts = None  # from a table, and only where needed
    keys: Keys | None = None  # only while baskets are being grouped

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def joined(cls, parts: list["Part"]) -> "Part":
        """The parts end to end. Empties the list, so that no second copy is held."""
        if len(parts) == 1:
            return parts.pop()
        lengths = [part.lengths for part in parts]
        items = [part.items for part in parts]
        facts = [part.facts for part in parts if part.facts is not None]
        parts.clear()
        whole = cls(joined(lengths, np.int64), joined(items, np.uint32))
        if facts:
            import pyarrow as pa

            whole.facts = pa.concat_tables(facts)
        return whole

    @property
    def nbytes(self) -> int:
        """The memory of the baskets and their facts."""
        facts = 0 if self.facts is None else self.facts.nbytes
        return self.lengths.nbytes + self.items.nbytes + facts

    def take(self, baskets: Array) -> "Part":
        """The baskets with these indexes."""
        as_bytes = Keys(bytes_of(self.items), offsets_of(self.lengths) * self.items.itemsize)
        return Part(
            self.lengths[baskets],
            as_bytes.take(baskets).data.view(self.items.dtype),
            None if self.facts is None else self.facts.take(baskets),
            None if self.keys is None else self.keys.take(baskets),
        )

    def runs(self, runs: Iterable[slice]) -> Iterator["Part"]:
        """Runs of the baskets, not copied."""
        offsets = offsets_of(self.lengths)
        for run in runs:
            items = self.items[offsets[run.start] : offsets[run.stop]]
            facts = None if self.facts is None else self.facts[run]
            yield Part(self.lengths[run], items, facts, self.keys and self.keys.run(run))

    def split(self, most_cells: int, most_baskets: int = sys.maxsize) -> Iterator["Part"]:
        """Consecutive parts of about so many cells at most, and of so many baskets."""
        if BASKET_CELLS * len(self) + len(self.items) <= most_cells and len(self) <= most_baskets:
            return iter([self] if len(self) else [])
        runs = spans_of_cells(offsets_of(self.lengths), most_cells)
        return self.runs(span for run in runs for span in spans(run.start, run.stop, most_baskets))

    def without_repeats(self) -> "Part":
        """The same baskets, with each item once."""
        baskets = np.repeat(np.arange(len(self)), self.lengths)
        pairs = DistinctRows(np.uint32, 2)
        pairs.add(np.column_stack([baskets.astype(np.uint32), self.items]))
        baskets, items = pairs.rows().T
        return replace(self, lengths=np.bincount(baskets, minlength=len(self)), items=items.copy())

    def keeping(self, wanted: Array) -> "Part":
        """The same baskets, with only the `wanted` ones of the `items`."""
        if wanted.all():
            return self
        return Part(kept_lengths(self.lengths, wanted), self.items[wanted], self.facts)

    def beside(self, other: "Part") -> "Part":
        """Each basket with the items of the other's basket too."""
        runs = np.column_stack([self.lengths, other.lengths]).ravel()
        is_own = np.repeat(np.tile([True, False], len(self)), runs)
        items = np.empty(len(is_own), np.uint32)
        items[is_own] = self.items
        items[~is_own] = other.items
        return Part(self.lengths + other.lengths, items, self.facts)


def part_cells(workspace: Workspace, streaming: bool) -> int:
    """The size of a part. A cell is 4 bytes: an item, or some of a basket's length and offset."""
    return 1 + workspace.block_bytes(BLOCK_BYTES if streaming else UNLIMITED, Share.BATCH) // 4


def spans_of_cells(offsets: Array, most: int) -> Iterator[slice]:
    """Runs of baskets with at most so many cells, or else of one basket."""

    def cells_in(run: slice) -> int:
        items = int(offsets[run.stop]) - int(offsets[run.start])
        return BASKET_CELLS * (run.stop - run.start) + items

    return block_spans(range(len(offsets) - 1), cells_in, most)


def kept_lengths(lengths: Array, counts: Array) -> Array:
    """The lengths of baskets in which each item is replaced by so many, such as none or one."""
    return np.diff(offsets_of(counts)[offsets_of(lengths)])


def cells_of(facts: Facts, column: str) -> Any:
    """The baskets' cells in a column that gives items COLUMN=value."""
    is_folded = facts.schema.get_field_index(CELL + column) < 0
    return facts[(FOLDED_CELL if is_folded else CELL) + column]


class Source(ABC):
    """An opened input, of which each rank reads its own run of rows."""

    table: Table | None = None
    inputs: Sequence[InputEntry] = ()  # once `parts` has ended
    is_free_text = False  # whether the items come from text or a sheet, where spellings vary
    may_be_padded = True  # and not, for instance, stored by `convert`
    has_empty_baskets = True  # or else a row without items is no basket
    grouping_bytes = 0  # what it took, or would take, to group this rank's rows in one pass

    def __init__(self, where: str) -> None:
        self.where = where  # for messages
        self.numbers = ItemNumbers()
        self.scheme = ItemScheme()

    @abstractmethod
    def parts(self, streaming: bool) -> Iterator[Part]:
        """This rank's baskets. Collective: run it to the end, with no other collective meanwhile.

        It keeps to the workspace. When `streaming`, it also keeps the input's order.
        """

    def count_rows(self) -> int:
        """This rank's rows, by reading them if need be. Collective."""
        return sum(map(len, self.parts(streaming=True)))

    def final_names(self, names: Keys) -> Keys:
        """What the items of these names are called in a result."""
        return names

    def originals(self, names: Keys) -> dict[str, Any]:
        """The caller's own objects for those of the names that weren't strings. Collective."""
        return {}
