"""What columns are: their names and types, and the blocks in which their cells travel."""

from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union

import numpy as np

from mpimine._utils.arrays import Array, DType
from mpimine._utils.errors import UserError, listed
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

if TYPE_CHECKING:
    import pyarrow as pa

MOST_COLUMNS = 100_000
FEWEST_SAMPLE_ROWS = 256

# The cells of one column in some rows: a NumPy array of numbers, shape (rows,), or a `pa.Array` of
# trimmed text in which a null is "". `Schema.dtypes` says which of the two a column is.
Column: TypeAlias = Union[Array, "pa.Array"]
# Some rows of several columns: a list of columns, or a matrix of shape (rows, columns) where all
# share a type. The next block may overwrite it.
Block = Array | list[Column]
ColumnNames = str | int | Iterable[str | int]


def columns_of(block: Block) -> list[Column]:
    """A block's columns, whichever form it has."""
    return block if isinstance(block, list) else list(block.T)


def rows_in(block: Block) -> int:
    """A block's number of rows."""
    return len(block[0] if isinstance(block, list) else block)


def joined(blocks: Sequence[Block]) -> Block:
    """Blocks of the same columns, end to end."""
    if len(blocks) == 1:
        return blocks[0]
    return list(map(_joined_column, zip(*map(columns_of, blocks), strict=True)))


def _joined_column(pieces: Sequence[Column]) -> Column:
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    import pyarrow as pa

    from mpimine._io.columns.strings import as_text

    is_one_type = len({getattr(piece, "type", None) for piece in pieces}) == 1
    return pa.concat_arrays(pieces if is_one_type else list(map(as_text, pieces)))


class Vector(NamedTuple):
    """A stored column with several numbers in each cell."""

    width: int  # 0 where this part has no row to tell it by
    dtype: DType | None


@record
class Schema:
    """The columns of a table. Sets and dictionaries go by a column's index."""

    names: list[str]
    dtypes: list[DType | None]  # None is text, which may yet spell numbers
    nominal: set[int] = field(default_factory=set)  # labels, even where they spell numbers
    lists: set[int] = field(default_factory=set)  # a list of items in each cell
    unreadable: dict[int, str] = field(default_factory=dict)  # what it is, for the refusal
    vectors: dict[int, Vector] = field(default_factory=dict)  # a list of numbers is in both
    arrow_types: dict[int, "pa.DataType"] = field(default_factory=dict)  # where read as Arrow
    spelled: set[int] = field(default_factory=set)  # numbers whose text is stored beside them
    free_text: set[int] = field(default_factory=set)  # from text or a sheet, so spellings may vary
    row_labels: set[int] = field(default_factory=set)  # as pandas' index: no data, unless named
    # As the file states them, in netCDF's attribute `units`. Where parts differ, each has a line.
    units: dict[int, str] = field(default_factory=dict)

    def extend(self, more: "Schema") -> None:
        """Put more columns after these."""
        first = len(self.names)
        self.names += more.names
        self.dtypes += more.dtypes
        for marks in ("nominal", "lists", "spelled", "free_text", "row_labels"):
            getattr(self, marks).update(first + column for column in getattr(more, marks))
        for facts in ("unreadable", "vectors", "arrow_types", "units"):
            getattr(self, facts).update({first + c: v for c, v in getattr(more, facts).items()})

    def merged(self, other: "Schema", where: str) -> "Schema":
        """The schema that fits the rows of both."""
        if self.names != other.names:
            raise UserError(
                f"{where} has the columns {listed(other.names)}, not {listed(self.names)} as the "
                "first part has (for text with no header line, use --no-header)"
            )
        both = Schema(self.names, list(map(common_type, self.dtypes, other.dtypes)))
        both.nominal = self.nominal | other.nominal
        both.lists = self.lists | other.lists
        both.unreadable = self.unreadable | other.unreadable
        both.spelled = self.spelled | other.spelled
        both.free_text = self.free_text | other.free_text
        both.row_labels = self.row_labels | other.row_labels
        for column in self.units.keys() | other.units.keys():
            stated = f"{self.units.get(column, '')}\n{other.units.get(column, '')}"
            both.units[column] = "\n".join(sorted(set(stated.split("\n")) - {""}))
        for column in self.vectors.keys() & other.vectors.keys():
            first, second = self.vectors[column], other.vectors[column]
            dtype = common_type(first.dtype, second.dtype)
            both.vectors[column] = Vector(first.width or second.width, dtype)
        for column in self.vectors.keys() ^ other.vectors.keys():
            if column not in self.lists & other.lists:
                both.unreadable[column] = f"a vector in some parts only (see {where})"
        for column in self.arrow_types.keys() | other.arrow_types.keys():
            both.arrow_types[column] = _common_arrow_type(
                self.original_type(column), other.original_type(column)
            )
        return both

    def width_of(self, columns: Sequence[int]) -> int:
        """About how many cells a row of these columns has: a vector counts with its numbers."""
        return len(columns) + sum(self.vectors[c].width for c in columns if c in self.vectors)

    def original_type(self, column: int) -> "pa.DataType":
        """The pyarrow type that loses nothing of a column."""
        import pyarrow as pa

        if column in self.arrow_types:
            return self.arrow_types[column]
        dtype = self.dtypes[column]
        is_text = dtype is None or column in self.spelled
        return pa.string() if is_text else pa.from_numpy_dtype(dtype)


def rows_to_sample(schema: Schema) -> int:
    """How many rows of such a table make a sample, over all ranks."""
    width = schema.width_of(range(len(schema.names)))
    return max(tuning.input_sample_cells // (width + 2), FEWEST_SAMPLE_ROWS)


def common_type(first: DType | None, second: DType | None) -> DType | None:
    """The type that holds the values of both exactly; text where no number does."""
    if first is None or second is None:
        return None
    common = np.result_type(first, second)
    has_long_integers = any(t.kind in "iu" and t.itemsize == 8 for t in (first, second))
    return None if common.kind == "f" and has_long_integers else common


def number_type(dtype: DType) -> DType | None:
    """The type in which a stored number reaches a job: native, and no wider than float64."""
    if dtype.metadata and "enum" in dtype.metadata:  # h5py's mark on integers that have names
        return None
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(f"{dtype.kind}{dtype.itemsize}") if dtype.kind in "biu" else None


def _common_arrow_type(first: "pa.DataType", second: "pa.DataType") -> "pa.DataType":
    """A type for the values of both; text where there is none."""
    import pyarrow as pa

    if first == second:
        return first
    schemas = [pa.schema({"column": kind}) for kind in (first, second)]
    try:
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()
    long_integers = {pa.int64(), pa.uint64()} & {first, second}
    is_exact = not long_integers or pa.null() in (first, second) or long_integers == {common}
    return common if is_exact else pa.string()
