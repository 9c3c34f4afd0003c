"""Rows as people read them, in a workbook or a notebook. CSV and Parquet are for programs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Literal

import pyarrow as pa

from mpimine._io.columns.arrow import is_list
from mpimine._io.write.cells import with_members
from mpimine._utils.records import record

SortKey = tuple[str, Literal["ascending", "descending"]]


@record(frozen=True)
class ShownTable:
    """This rank's rows, and how to show them. A named column that the rows lack is passed over."""

    blocks: Iterator[pa.Table]  # at least one; making them involves no other rank
    # What makes one row better than another, in turn. With no key, the rows stay in their order.
    ranking: Sequence[SortKey] = ()
    shares: Collection[str] = ()  # shown as percentages
    amounts: Collection[str] = ()  # of money, shown with two decimals
    # By column: the readable form of a text, or of each text in a list.
    spellings: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=dict)  # by column
    is_detail: Callable[[str], bool] = lambda name: False  # a notebook leaves such a column out

    def keys_in(self, table: pa.Table) -> list[SortKey]:
        """The keys of the ranking that these rows have."""
        return [key for key in self.ranking if key[0] in table.column_names]

    def ranked(self, table: pa.Table) -> pa.Table:
        """The rows with the best first. Equals stay in their order."""
        keys = self.keys_in(table)
        return table.sort_by(keys) if keys else table

    def spelled(self, table: pa.Table) -> pa.Table:
        """Rows of `cells.simple_columns`, with their texts in the readable form."""
        for place, name in enumerate(table.column_names):
            if spell := self.spellings.get(name):
                cells = _respelled(table[place].combine_chunks(), spell)
                table = table.set_column(place, name, cells)
        return table


def _respelled(cells: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    if is_list(cells.type):
        return with_members(cells, _respelled(cells.flatten(), spell))
    if not pa.types.is_string(cells.type):
        return cells
    encoded = cells.dictionary_encode()
    texts = pa.array(map(spell, encoded.dictionary.to_pylist()), pa.string())
    return texts.take(encoded.indices)
