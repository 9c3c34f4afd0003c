"""`--missing-words`: cells that are to be read as if they were empty."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mpimine._io.columns.schema import Block, Column, columns_of
from mpimine._io.columns.spellings import is_number
from mpimine._utils.arrays import Array, DType

if TYPE_CHECKING:
    import pyarrow as pa

PADDING_ZEROS = 18  # as many decimals as programs write


class MissingWords:
    """A word matches a whole cell, in its own letter case. -999 also matches -999.0."""

    def __init__(self, words: Iterable[str] | None) -> None:
        given = [word.strip() for word in words or ()]
        numbers = [word.replace(",", ".") for word in given if is_number(word)]
        self._numbers = np.array(list(map(float, numbers)))
        self.words = frozenset(given).union(*map(_other_spellings, numbers)) - {""}

    def __bool__(self) -> bool:
        return bool(self.words)

    def dtypes(self, stored: Sequence[DType | None]) -> list[DType | None]:
        """The types that jobs see. Integers that may be missing become text, as with nulls."""
        return [None if self._turns_to_text(dtype) else dtype for dtype in stored]

    def _turns_to_text(self, dtype: DType | None) -> bool:
        return dtype is not None and dtype.kind in "iu" and len(self._numbers) > 0

    def blanked(self, block: Block) -> Block:
        """The same block, with "" or NaN in place of the words."""
        if not self:
            return block
        if isinstance(block, np.ndarray) and not self._turns_to_text(block.dtype):
            return self._blanked_numbers(block)
        return [self.blanked_column(column) for column in columns_of(block)]

    def blanked_column(self, column: Column) -> Column:
        """As `blanked`. The items in a column of lists are left to the reader of baskets."""
        if isinstance(column, np.ndarray) and not self._turns_to_text(column.dtype):
            return self._blanked_numbers(column)
        from mpimine._io.columns.strings import as_text, holds_lists, is_among, without

        if holds_lists(column):
            return column
        text = as_text(column)
        found = is_among(text, list(self.words))
        return without(text, found) if found.any() else text

    def nulled(self, cells: Column) -> Column:
        """Cells in their original type, with a null or NaN in place of the words.

        They are NumPy's, or a chunked array.
        """
        if isinstance(cells, np.ndarray):
            return self._blanked_numbers(cells)
        import pyarrow as pa

        if not self or pa.types.is_nested(cells.type):
            return cells
        return pa.chunked_array(list(map(self._nulled_chunk, cells.chunks)), cells.type)

    def _nulled_chunk(self, cells: "pa.Array") -> "pa.Array":
        import pyarrow as pa

        from mpimine._io.columns.arrow import plain
        from mpimine._io.columns.strings import is_among

        if pa.types.is_floating(cells.type):
            found = np.isnan(self._blanked_numbers(cells.to_numpy(zero_copy_only=False)))
        else:
            found = is_among(plain(cells, None), list(self.words))
        return cells.take(pa.array(np.arange(len(cells)), mask=found)) if found.any() else cells

    def _blanked_numbers(self, values: Array) -> Array:
        if values.dtype.kind != "f" or not len(self._numbers):
            return values
        with np.errstate(over="ignore"):
            found = np.isin(values, self._numbers.astype(values.dtype))
        return np.where(found, values.dtype.type(np.nan), values)


def _other_spellings(number: str) -> set[str]:
    """The same digits with more or fewer zeros after either decimal mark."""
    if "e" in number.lower():
        return set()
    whole, _, decimals = number.partition(".")
    decimals = decimals.rstrip("0")
    padded = [decimals.ljust(size, "0") for size in range(1, PADDING_ZEROS + 1)]
    spellings = {f"{whole}{mark}{digits}" for digits in padded for mark in ".,"}
    return spellings if decimals else spellings | {whole}
