"""Turn blocks of cells into matrices of integer codes that are one rank's own.

An integer is its own code. Text and floats are numbered by a dictionary for each column. In a wide
table, where a call for each column would cost more than its cells, the columns share one.
"""

from typing import TYPE_CHECKING

import numpy as np

from mpimine._data.tables.counting import CountingTables
from mpimine._data.tables.kernels._packed import recode
from mpimine._io.columns.schema import Block, Column, columns_of, rows_in
from mpimine._io.table import Table
from mpimine._native._keys import spread_keys
from mpimine._native._order import group_order
from mpimine._native.keys import DistinctRows, Keys, Vocabulary
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

if TYPE_CHECKING:
    import pyarrow as pa

# The most that a distinct cell takes on its way to a shared code, as measured.
NUMBER_BYTES = 150
TEXT_BYTES = 170
TEXT_COPIES = 6

SAMPLED_ONE_IN = 64
SAMPLE_MARGIN = 1.06  # three standard errors, for the fewest cells that outgrow a budget


@record
class Entries:
    """The distinct cells of some columns, all text or all floats, end to end.

    Code c of column `columns[k]` stands for entry `bounds[k] + c`.
    """

    columns: Array  # of the counting table
    bounds: Array
    cells: Keys | Array


def working_bytes(cells: Keys | Array) -> int:
    """The most memory that these distinct cells will take."""
    if isinstance(cells, Keys):
        return TEXT_BYTES * len(cells) + TEXT_COPIES * len(cells.data)
    return NUMBER_BYTES * len(cells)


class BlockCoder:
    """Codes the blocks of some columns of a table."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        dtypes = [table.dtypes[column] for column in columns]
        kinds = np.array(["t" if dtype is None else dtype.kind for dtype in dtypes])
        self._integers = np.flatnonzero((kinds != "t") & (kinds != "f")).tolist()
        self._dictionaries: list[_OwnDictionaries | _SharedDictionary] = []
        for kind in "tf":
            if len(places := np.flatnonzero(kinds == kind)):
                layout = (
                    _SharedDictionary
                    if len(places) > tuning.table_wide_columns
                    else _OwnDictionaries
                )
                self._dictionaries.append(layout(places, is_text=kind == "t"))

        stored = {np.dtype(dtypes[place]) for place in self._integers}
        common = np.result_type(np.uint32 if self._dictionaries else bool, *stored)
        # uint64 beside a signed type would be a float: let it wrap round instead.
        self.dtype = np.dtype({"b": "u1", "f": "i8"}.get(common.kind, common))
        self._width = len(columns)

    def codes(self, block: Block) -> Array:
        """The block's codes, as (rows, columns)."""
        if not isinstance(block, list) and not self._dictionaries:
            return block
        columns = columns_of(block)
        by_column = np.empty((self._width, rows_in(block)), self.dtype)
        for place in self._integers:
            by_column[place] = columns[place]
        for dictionary in self._dictionaries:
            dictionary.code(columns, by_column)
        return by_column.T

    def working_bytes(self) -> int:
        """The most memory that the distinct cells so far will take."""
        return sum(dictionary.working_bytes() for dictionary in self._dictionaries)

    def finish(self, tables: CountingTables) -> list[Entries]:
        """The cells that the codes stand for. It may recode the tables, to make codes dense."""
        return [dictionary.finish(tables) for dictionary in self._dictionaries]


class DistinctSample:
    """Tells what the distinct cells would take, once they are too many to keep.

    A cell is kept by its hash, so a value that comes again is never counted again.
    """

    def __init__(self, so_far: list[Entries]) -> None:
        self._texts: dict[int, Vocabulary] = {}  # both by column
        self._floats: dict[int, Vocabulary] = {}
        for entries in so_far:
            cells, bounds = entries.cells, entries.bounds.tolist()
            for column, span in zip(
                entries.columns.tolist(), map(slice, bounds, bounds[1:]), strict=True
            ):
                if isinstance(cells, Keys):
                    self._add(self._texts.setdefault(column, Vocabulary()), cells.run(span))
                else:
                    vocabulary = self._floats.setdefault(column, Vocabulary())
                    self._add(vocabulary, Keys.of_numbers(cells[span]))

    def add(self, block: Block) -> None:
        """Take the cells of more rows."""
        columns = columns_of(block)
        for column, vocabulary in self._floats.items():
            self._add(vocabulary, Keys.of_numbers(np.array(columns[column], np.float64)))
        for column, vocabulary in self._texts.items():
            from mpimine._io.columns.strings import as_text, keys_of

            self._add(vocabulary, keys_of(as_text(columns[column])))

    def sample_bytes(self) -> int:
        """The `working_bytes` of the kept cells."""
        texts = sum(working_bytes(vocabulary.keys()) for vocabulary in self._texts.values())
        return texts + NUMBER_BYTES * sum(map(len, self._floats.values()))

    def working_bytes(self) -> float:
        """About the most memory that all distinct cells so far would take."""
        return self.sample_bytes() * SAMPLED_ONE_IN * SAMPLE_MARGIN

    @staticmethod
    def _add(vocabulary: Vocabulary, cells: Keys) -> None:
        buckets = spread_keys(cells.data, cells.offsets, SAMPLED_ONE_IN)
        vocabulary.add(cells.take(np.flatnonzero(buckets == 0)))


class _OwnDictionaries:
    def __init__(self, places: Array, is_text: bool) -> None:
        self._places = places
        self._texts = [_TextDictionary() for _ in places if is_text]
        self._floats = [DistinctRows(np.float64) for _ in places if not is_text]

    def code(self, columns: list[Column], by_column: Array) -> None:
        dictionaries: list[_TextDictionary | DistinctRows] = [*self._texts, *self._floats]
        for place, dictionary in zip(self._places, dictionaries, strict=True):
            by_column[place] = dictionary.add(columns[place])

    def working_bytes(self) -> int:
        texts = sum(working_bytes(dictionary.vocabulary.keys()) for dictionary in self._texts)
        return texts + NUMBER_BYTES * sum(map(len, self._floats))

    def finish(self, tables: CountingTables) -> Entries:
        cells: Keys | Array
        if self._texts:
            texts = [dictionary.vocabulary.keys() for dictionary in self._texts]
            lengths = list(map(len, texts))
            key_lengths = np.concatenate([np.diff(keys.offsets) for keys in texts])
            cells = Keys(np.concatenate([keys.data for keys in texts]), offsets_of(key_lengths))
        else:
            lengths = list(map(len, self._floats))
            cells = np.concatenate([dictionary.rows() for dictionary in self._floats])
        return Entries(self._places, offsets_of(lengths), cells)


class _TextDictionary:
    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self._known: tuple[pa.Array, Array] | None = None

    def add(self, cells: "pa.Array") -> Array:
        from mpimine._io.columns.strings import keys_of

        if not hasattr(cells, "dictionary"):
            return self.vocabulary.add(keys_of(cells))
        # A converted file gives every block of a column the same dictionary, which is coded once.
        address = cells.dictionary.buffers()[1].address
        if self._known is None or self._known[0].buffers()[1].address != address:
            self._known = cells.dictionary, self.vocabulary.add(keys_of(cells.dictionary))
        return self._known[1].take(cells.indices.to_numpy())


class _SharedDictionary:
    """Numbers pairs of a column and a cell: its number in one vocabulary, or its bits."""

    def __init__(self, places: Array, is_text: bool) -> None:
        self._places = places
        self._vocabulary = Vocabulary() if is_text else None
        self._pairs = DistinctRows(np.uint32 if is_text else np.uint64, 2)

    def code(self, columns: list[Column], by_column: Array) -> None:
        own = [columns[place] for place in self._places.tolist()]
        if self._vocabulary is None:
            cells = np.array(own, np.float64).view(np.uint64)
        else:
            from mpimine._io.columns.strings import end_to_end, keys_of

            cells = self._vocabulary.add(keys_of(end_to_end(own))).reshape(len(own), -1)
        pairs = np.empty((*cells.shape, 2), cells.dtype)
        pairs[:, :, 0] = np.arange(len(own))[:, None]
        pairs[:, :, 1] = cells
        by_column[self._places] = self._pairs.add(pairs).reshape(cells.shape)

    def working_bytes(self) -> int:
        if self._vocabulary is None or not len(self._pairs):
            return NUMBER_BYTES * len(self._pairs)
        return working_bytes(self._vocabulary.keys()) * len(self._pairs) // len(self._vocabulary)

    def finish(self, tables: CountingTables) -> Entries:
        columns, cells = self._pairs.rows().T
        order, lengths = group_order(columns.astype(np.uint32), len(self._places))
        bounds = offsets_of(lengths)
        dense = np.empty(len(order), np.uint32)
        dense[order] = np.arange(len(order)) - np.repeat(bounds[:-1], lengths)
        places = self._places
        tables.change(lambda table: recode(table.codes, places, np.zeros_like(places), dense))
        if self._vocabulary is None:
            return Entries(self._places, bounds, cells[order].view(np.float64))
        return Entries(self._places, bounds, self._vocabulary.keys().take(cells[order]))
