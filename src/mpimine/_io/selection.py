"""From the columns that a file stores to the columns that a job asks for.

`ColumnOrigins` lists the columns that a job sees, `ColumnIndex` finds them by name, and
`ColumnSelection` takes some of them out of each block that a reader gives.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mpimine._io.columns.schema import (
    MOST_COLUMNS,
    Block,
    Column,
    ColumnNames,
    Schema,
    columns_of,
    rows_in,
)
from mpimine._io.files import InputFile
from mpimine._io.read.reader import spelling_of
from mpimine._utils.arrays import Array, DType
from mpimine._utils.errors import UserError, listed
from mpimine._utils.records import record

if TYPE_CHECKING:
    import pyarrow as pa

ELEMENT = re.compile(r"(.*)\[\d+\]", re.DOTALL)


class Origin(NamedTuple):
    """Where a column comes from: a stored column, an element of one, or a folder's name."""

    stored: int | None
    element: int | None = None
    folder: str | None = None


class ColumnOrigins:
    """The stored columns with each vector spread out, and then those of `name=value` folders."""

    def __init__(self, stored: Schema, folders: Sequence[str], keep_lists: bool) -> None:
        self.stored = stored
        self.schema = Schema([], [])
        self.origins: list[Origin] = []
        for column, name in enumerate(stored.names):
            vector = stored.vectors.get(column)
            if vector and vector.width and not (keep_lists and column in stored.lists):
                for element in range(min(vector.width, MOST_COLUMNS + 1)):
                    self._add(f"{name}[{element}]", vector.dtype, Origin(column, element))
            else:
                self._add(name, stored.dtypes[column], Origin(column))
        # Polars writes a partition's value into its files as well.
        self.folders = [name for name in folders if name not in stored.names]
        for name in self.folders:
            self._add(name, None, Origin(None, folder=name))

    def _add(self, name: str, dtype: DType | None, origin: Origin) -> None:
        index, schema, stored = len(self.origins), self.schema, self.stored
        self.origins.append(origin)
        schema.names.append(name)
        schema.dtypes.append(dtype)
        if origin.stored in stored.nominal:
            schema.nominal.add(index)
        if origin.stored in stored.unreadable:
            schema.unreadable[index] = stored.unreadable[origin.stored]
        if origin.element is None:
            for marks in ("lists", "spelled", "free_text", "row_labels"):
                if origin.stored in getattr(stored, marks):
                    getattr(schema, marks).add(index)
            if origin.stored in stored.units:
                schema.units[index] = stored.units[origin.stored]
            if origin.stored in stored.arrow_types:
                schema.arrow_types[index] = stored.arrow_types[origin.stored]

    def origin(self, column: int, as_written: bool) -> Origin:
        """A column's origin. Of a number that has its text beside it, either may be asked for."""
        origin = self.origins[column]
        is_text = as_written or self.schema.dtypes[column] is None
        if is_text and column in self.schema.spelled and origin.stored is not None:
            return Origin(spelling_of(origin.stored))
        return origin


@record
class StoredBlock:
    """A block as a reader gave it, with its file and that file's name for messages."""

    cells: Block
    file: InputFile | None
    where: str


class ColumnSelection:
    """Takes some of a job's columns out of each stored block."""

    def __init__(
        self, known: ColumnOrigins, columns: Sequence[int], asked: dict[int, int], as_written: bool
    ) -> None:
        """Enters the stored columns that it needs in `asked`.

        `asked` maps a stored column to its position in the blocks that the reader is to give.
        Several selections can share it, and then take their columns from the same blocks.
        """
        self._known, self._columns = known, list(columns)
        self._origins = [known.origin(column, as_written) for column in columns]
        for origin in self._origins:
            if origin.stored is not None:
                asked.setdefault(origin.stored, len(asked))
        self._asked = asked
        self._dtypes = [known.schema.dtypes[column] for column in columns]
        stored = {origin.stored for origin in self._origins}
        elements = [origin.element for origin in self._origins if origin.element is not None]
        is_one_type = len(set(self._dtypes)) == 1 and self._dtypes[0] is not None
        # Either of these lets the block be one matrix, at no cost for each column.
        self._elements = elements if is_one_type and len(stored) == 1 else []
        self._places = (
            [asked[origin.stored] for origin in self._origins if origin.stored is not None]
            if is_one_type and not elements
            else []
        )

    def plain(self, block: StoredBlock, keep_times: bool = False, any_order: bool = False) -> Block:
        """The columns as jobs take them; with `keep_times`, timestamps aren't spelled out.

        A matrix lies row by row, unless `any_order` is set.
        """
        if self._places and not isinstance(block.cells, list):
            return _taken(block.cells, self._places, self._dtypes[0], any_order)
        if self._elements:
            return _taken(self._matrix(block, self._origins[0]), self._elements, self._dtypes[0])
        return [
            _conformed(cells, dtype, column in self._known.schema.arrow_types, keep_times)
            for cells, dtype, column in zip(
                self._stored(block), self._dtypes, self._columns, strict=True
            )
        ]

    def originals(self, block: StoredBlock) -> list["pa.Array"]:
        """The columns as pyarrow arrays of their original types."""
        if not self._columns:
            return []
        from mpimine._io.columns.arrow import original

        return [
            original(
                cells.copy() if isinstance(cells, np.ndarray) else cells,  # it outlives the block
                self._known.schema.original_type(column),
            )
            for cells, column in zip(self._stored(block), self._columns, strict=True)
        ]

    def _stored(self, block: StoredBlock) -> list[Column]:
        stored = columns_of(block.cells)
        columns = []
        for origin in self._origins:
            if origin.stored is None:
                columns.append(_constant(block, origin))
            elif origin.element is None:
                columns.append(stored[self._asked[origin.stored]])
            else:
                columns.append(self._matrix(block, origin)[:, origin.element])
        return columns

    def _matrix(self, block: StoredBlock, origin: Origin) -> Array:
        """A vector column as a matrix, which takes its place in the block."""
        assert origin.stored is not None
        place, schema = self._asked[origin.stored], self._known.stored
        cells, vector = block.cells[place], schema.vectors[origin.stored]
        if isinstance(cells, np.ndarray) and cells.shape[1] == vector.width:
            return cells
        what = f"column {schema.names[origin.stored]!r} of {block.where}"
        if isinstance(cells, np.ndarray):
            raise UserError(
                f"{what} has vectors of length {cells.shape[1]}, not {vector.width} as the first "
                "part has; leave it out"
            )
        from mpimine._io.columns.vectors import matrix_of

        block.cells[place] = matrix_of(cells, vector, what)
        return block.cells[place]


def _taken(matrix: Array, places: list[int], dtype: DType | None, any_order: bool = False) -> Array:
    if places != list(range(matrix.shape[1])):
        matrix = matrix.take(places, axis=1)
    return np.asarray(matrix, dtype, order="K" if any_order else "C")


def _constant(block: StoredBlock, origin: Origin) -> Column:
    import pyarrow as pa

    assert block.file and origin.folder is not None
    return pa.repeat(block.file.constants[origin.folder].strip(), rows_in(block.cells))


def _conformed(cells: Column, dtype: DType | None, is_arrow: bool, keep_times: bool) -> Column:
    """A column in the type that all parts agreed on."""
    if isinstance(cells, np.ndarray):
        if dtype is not None:
            return cells.astype(dtype, copy=False)
        from mpimine._io.columns.strings import as_text

        return as_text(cells)
    if is_arrow:
        from mpimine._io.columns.arrow import is_time, plain

        return cells if keep_times and is_time(cells.type) else plain(cells, dtype)
    return cells


def is_named_in(column: str, names: ColumnNames | None) -> bool:
    """Whether an option names the column, or one of its elements if it is a vector."""
    if names is None:
        return False
    if isinstance(names, str | int):
        names = [names, *str(names).split(",")]
    given = [str(name).strip().casefold() for name in names]
    stems = (found[1] for name in given if (found := ELEMENT.fullmatch(name)))
    return column.casefold() in (*given, *stems)


class ColumnIndex:
    """A table's names, which must be distinct and within the limit."""

    def __init__(self, names: list[str], where: str, is_text: bool) -> None:
        if len(names) > MOST_COLUMNS:
            raise UserError(
                f"{where} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}; "
                "if its rows and columns are swapped, transpose it"
            )
        self._names, self._where = names, where
        self._positions = {name: index for index, name in enumerate(names)}
        if len(self._positions) < len(names):
            twice = Counter(names).most_common(1)[0][0]
            hint = ", or use --no-header if its first line is data" if is_text else ""
            raise UserError(
                f"{where} has two columns called {twice!r} (ignoring outer blanks); "
                f"rename one{hint}"
            )

    @cached_property
    def _vectors(self) -> dict[str, list[int]]:
        """The columns `NAME[0]`, `NAME[1]`, ... by `NAME`."""
        vectors: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            if element := ELEMENT.fullmatch(name):
                vectors.setdefault(element[1], []).append(index)
        return vectors

    def find(self, name: str | int, option: str) -> int:
        """The one column of this name."""
        first, *others = self._columns_called(str(name), option)
        if others:
            raise UserError(
                f"{option} takes one column, and {name!r} of {self._where} is a vector; "
                f"name one of its columns, such as {self._names[first]}"
            )
        return first

    def find_all(self, names: ColumnNames | None, option: str) -> list[int]:
        """The columns of these names, each once."""
        if names is None:
            return []
        if isinstance(names, str | int):
            is_one = str(names) in self._positions
            names = [names] if is_one else [name for name in str(names).split(",") if name]
        found = (column for name in names for column in self._columns_called(str(name), option))
        return list(dict.fromkeys(found))

    def _columns_called(self, name: str, option: str) -> list[int]:
        if name in self._positions:
            return [self._positions[name]]
        if name in self._vectors:
            return self._vectors[name]
        wanted = name.strip().casefold()
        close = [[i] for known, i in self._positions.items() if known.strip().casefold() == wanted]
        close += [group for known, group in self._vectors.items() if known.casefold() == wanted]
        if len(close) == 1:
            return close[0]
        problem = "matches several columns" if close else "is not a column"
        raise UserError(
            f"{option}: {name!r} {problem} of {self._where}, which has {listed(self._shown())}"
        )

    def _shown(self) -> list[str]:
        """The names for a message, with each vector once."""
        stems = (found[1] if (found := ELEMENT.fullmatch(name)) else name for name in self._names)
        return list(dict.fromkeys(stems))
