"""Tables that the caller already holds.

Under mpirun each rank passes its own rows, or else all pass the same. `own_rows` tells which.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from mpimine._io.columns.schema import Block, Schema, joined, rows_to_sample
from mpimine._io.diagnostics.columns import row_label_columns
from mpimine._io.diagnostics.inputs import counts_once
from mpimine._io.read.arrays import array_schema, block_of, column_of, rows_at_once, schema_of
from mpimine._io.read.reader import Reader
from mpimine._io.sampling import SampledInput
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, DType, spans
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

SAMPLED_ROWS = 64
COMPARED_ROWS = 1 << 14  # at once
WIDE_COLUMNS = 64  # from which the cost of handling each column by itself shows
WHERE = "the data"


def own_rows(
    team: Team, replicated: bool | None, rows: int, columns_in: Callable[[slice], Iterable[Any]]
) -> range:
    """Which of its `rows` a rank is to read: its slab if all hold the same. Collective.

    A sample shows that shares differ. Only where it doesn't are all rows compared.
    """
    if team.size == 1 or replicated is False:
        return range(rows)
    is_same = _is_shared(team, rows)
    sample = slice(0, rows, 1 + rows // SAMPLED_ROWS)
    for span in [sample, *(() if replicated else spans(0, rows, COMPARED_ROWS))]:
        is_same = is_same and _is_shared(team, list(map(_checksum, columns_in(span))))
    is_whole = counts_once(team, replicated, rows, is_same)
    return slab(rows, team.rank, team.size) if is_whole else range(rows)


def own_baskets(team: Team, replicated: bool | None, baskets: Iterable[Any]) -> Iterable[Any]:
    """As `own_rows`. An iterator is used up only if all ranks' start alike."""
    if team.size == 1 or replicated is False:
        return baskets
    rest = map(_repeatable, baskets)
    first = list(islice(rest, SAMPLED_ROWS))
    if not replicated and not _is_shared(team, _checksum(first)):
        is_used = isinstance(baskets, Iterator) or any(
            isinstance(basket, Iterator) for basket in islice(baskets, SAMPLED_ROWS)
        )
        return chain(first, rest) if is_used else baskets
    held = [*first, *rest]
    own = own_rows(team, replicated, len(held), lambda span: [held[span]])
    return held[own.start : own.stop]


def _repeatable(basket: Any) -> Any:
    """A basket that can be gone through twice."""
    return list(basket) if isinstance(basket, Iterator) else basket


def _is_shared(team: Team, value: object) -> bool:
    return all(other == value for other in team.allgather(value))


def _checksum(cells: Any) -> int:
    if isinstance(cells, np.ndarray) and not cells.dtype.hasobject and not cells.dtype.names:
        return zlib.crc32(cells.tobytes())
    if hasattr(cells, "to_pylist"):
        cells = cells.to_pylist()
    elif isinstance(cells, np.ndarray):
        cells = cells.ravel().tolist()
    return zlib.crc32(ascii(list(map(_spelled, cells))).encode())


def _spelled(cell: Any) -> object:
    """Alike on all ranks, though each goes through a set in an order of its own."""
    if isinstance(cell, str | bytes) or not isinstance(cell, Iterable):
        return cell
    return sorted(map(str, cell.items() if isinstance(cell, Mapping) else cell))


class MemoryReader(Reader):
    """From a NumPy array, a list of rows, a dict of columns, or a pandas, Polars or Arrow frame."""

    rows: int

    def __init__(
        self, team: Team, data: Any, replicated: bool | None, sample: SampledInput | None
    ) -> None:
        self._own = _holder_of(data)
        share = own_rows(team, replicated, self._own.rows, self._own.columns_in)
        if len(share) < self._own.rows:
            self._own.keep(slice(share.start, share.stop))
        self.rows = self._own.rows
        everyone = team.allgather((self._own.schema, self.rows))
        schemas = [(rank, schema) for rank, (schema, rows) in enumerate(everyone) if rows]
        if not schemas:
            raise UserError(f"{WHERE} is empty: it has no rows")
        self.schema = schemas[0][1]
        for rank, other in schemas[1:]:
            self.schema = self.schema.merged(other, f"rank {rank}")
        self._team, self._workspace = team, team.workspace
        self._first_row = sum(rows for _, rows in everyone[: team.rank])
        self._stretches = [range(self.rows)]
        if sample:
            total = sum(rows for _, rows in everyone)
            wanted = self.rows * rows_to_sample(self.schema) // total
            self._stretches = sample.of_own(self.rows, wanted)
            self.rows = sample.read

    def blocks(self, columns: list[int]) -> Iterator[tuple[None, Block]]:
        row_bytes = 4 * self.schema.width_of(columns)
        step = rows_at_once(self._workspace, row_bytes, fewest=tuning.frame_fewest_block_rows)
        for rows in self._stretches:
            for span in spans(rows.start, rows.stop, step):
                yield None, self._own.read(span, columns)

    def head(self, columns: list[int], rows: int) -> tuple[None, Block] | None:
        own = min(rows - self._first_row, self._own.rows)
        block = self._own.read(slice(0, own), columns) if own > 0 else None
        blocks = [each for each in self._team.allgather(block) if each is not None]
        return (None, joined(blocks)) if self._team.is_root else None


def is_frame(data: Any) -> bool:
    """Whether the data is made of named columns."""
    return isinstance(data, Mapping) or _is_lazy(data) or hasattr(data, "columns")


def _is_lazy(data: Any) -> bool:
    return hasattr(data, "collect_schema") and hasattr(data, "collect")  # Polars' LazyFrame


def _holder_of(data: Any) -> "_Matrix | _WideFrame | _Frame":
    if not is_frame(data):
        return _Matrix(data)
    if hasattr(data, "iloc") and len(data.columns) >= WIDE_COLUMNS:
        dtype, *others = set(data.dtypes)
        if not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return _WideFrame(data, dtype)
    return _Frame(data)


class _Matrix:
    def __init__(self, data: Any) -> None:
        if hasattr(data, "toarray"):  # SciPy's sparse matrices
            data = data.toarray()
        elif isinstance(data, Iterator):
            data = list(data)
        self._array = _array([] if data is None else data)
        self.schema, self.rows = array_schema(self._array, WHERE), len(self._array)

    def read(self, span: slice, columns: list[int]) -> Block:
        return block_of(self._array[span], columns, "utf-8")

    def columns_in(self, span: slice) -> list[Any]:
        return [self._array[span]]

    def keep(self, span: slice) -> None:
        self._array = self._array[span]
        self.rows = len(self._array)


class _WideFrame:
    """A pandas frame of numbers or flags of one type. It is read at no cost for each column."""

    def __init__(self, frame: Any, dtype: DType) -> None:
        names = [str(name).strip() for name in frame.columns.tolist()]
        self._frame, self.rows = frame, len(frame)
        self.schema = schema_of(names, [dtype] * len(names))
        self.schema.row_labels = row_label_columns(names)

    def read(self, span: slice, columns: list[int]) -> Block:
        matrix = self._frame.iloc[span].to_numpy(self.schema.dtypes[0])
        return matrix if columns == list(range(matrix.shape[1])) else matrix[:, columns]

    def columns_in(self, span: slice) -> list[Any]:
        return [self._frame.iloc[span].to_numpy()]

    def keep(self, span: slice) -> None:
        self._frame, self.rows = self._frame.iloc[span], span.stop - span.start


class _Frame:
    """Each column is held as a NumPy array, or as Arrow's where that keeps more of its type."""

    def __init__(self, data: Any) -> None:
        names, self._columns = _named_columns(data)
        if len({len(column) for column in self._columns}) > 1:
            raise UserError(f"the columns of {WHERE} differ in length")
        self.rows = len(self._columns[0]) if self._columns else 0
        self.schema = Schema([], [])
        for name, column in zip(names, self._columns, strict=True):
            self.schema.extend(_schema_of_one(str(name).strip(), column))
        self.schema.row_labels = row_label_columns(self.schema.names)
        if hasattr(data, "iloc"):
            labels = (i for i, dtype in enumerate(data.dtypes) if dtype.name == "category")
            self.schema.nominal.update(labels)

    def read(self, span: slice, columns: list[int]) -> Block:
        parts = (self._columns[column][span] for column in columns)
        return [column_of(p) if isinstance(p, np.ndarray) else p.combine_chunks() for p in parts]

    def columns_in(self, span: slice) -> list[Any]:
        return [column[span] for column in self._columns]

    def keep(self, span: slice) -> None:
        self._columns, self.rows = self.columns_in(span), span.stop - span.start


def _named_columns(data: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(data, Mapping):
        return list(data), [_column(values) for values in data.values()]
    if hasattr(data, "iloc"):
        return list(data.columns), [_column(series) for _, series in data.items()]
    import pyarrow as pa

    if _is_lazy(data):
        data = data.collect()
    table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
    return table.column_names, table.columns


def _column(values: Any) -> Any:
    """A column of a pandas frame or of a dict."""
    if hasattr(values, "iloc"):
        values = _of_series(values)
        if not isinstance(values, np.ndarray):
            return values
    array = _array(values)
    if not array.ndim:
        raise UserError(f"the columns of {WHERE} must be sequences, not {values!r}")
    first = next((cell for cell in array if cell is not None), None)
    if array.dtype.kind == "O" and isinstance(first, list | tuple | np.ndarray):
        return _as_arrow(array) or array
    return array


def _of_series(series: Any) -> Any:
    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    is_typed = series.dtype.kind in "biufM" or hasattr(series.dtype, "storage")
    if is_typed and (typed := _as_arrow(series)) is not None:
        return typed
    return np.where(series.isna(), None, series.astype(object))


def _as_arrow(values: Any) -> Any:
    """A chunked array; None if the cells have no one type."""
    import pyarrow as pa

    try:
        typed = pa.array(values)
    except (pa.ArrowException, OverflowError):
        return None
    return typed if isinstance(typed, pa.ChunkedArray) else pa.chunked_array([typed])


def _array(values: Any) -> Array:
    if hasattr(values, "filled") and values.mask.any():  # a masked array
        return np.array(values.tolist(), object)
    try:
        array = np.asarray(values)
    except ValueError:
        raise UserError(f"the rows of {WHERE} differ in length") from None
    if array.dtype.kind == "f" and isinstance(values, list | tuple):
        is_long = np.abs(array, dtype=float) >= 2.0**53  # among floats, a long id would be rounded
        if is_long.any() and int in map(type, (cells := np.asarray(values, object))[is_long]):
            return cells
    # Among strings, NumPy would spell a NaN as "nan".
    return np.asarray(values, object) if array.dtype.kind in "US" and array is not values else array


def _schema_of_one(name: str, column: Any) -> Schema:
    if isinstance(column, np.ndarray):
        shaped = np.dtype((column.dtype, column.shape[1:])) if column.ndim > 1 else column.dtype
        return schema_of([name], [shaped])
    import pyarrow as pa

    from mpimine._io.columns.arrow import arrow_schema, has_nulls
    from mpimine._io.columns.vectors import first_width

    schema = arrow_schema([pa.field(name, column.type)], {name} if has_nulls(column) else ())
    if schema.vectors:
        first = next((chunk for chunk in column.chunks if chunk.null_count < len(chunk)), None)
        width = 0 if first is None else first_width(first)
        schema.vectors[0] = schema.vectors[0]._replace(width=width)
    return schema
