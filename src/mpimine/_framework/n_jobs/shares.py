"""The caller's data: how much it is, and each rank's share of its rows."""

import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from math import prod
from typing import Any

import numpy as np
from mpi4py import MPI

from mpimine._framework.n_jobs.channel import Message, Unsendable, packed
from mpimine._io.files import find_files, paths_in
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import SilentTeam, Team
from mpimine._native._objects import number_items
from mpimine._utils.arrays import Array, offsets_of, pieces_of
from mpimine._utils.errors import UserError

FILE_VALUE_BYTES = 4
SAMPLED_ROWS = 100
OWN_FILES = ("/dev/fd/", "/dev/std", "/proc/self/")  # another process sees others by these names
ROW_TYPES = {list, tuple, set, frozenset}
ITEM_TYPES = {str, int, bool, type(None)}  # two of one type that are equal are alike in every way


def with_rows_at_hand(data: Any) -> Any:
    """The same data in a form whose rows can be counted and sliced, where there is one."""
    if paths_in(data) or isinstance(data, list | tuple | bytes) or hasattr(data, "job"):
        return data
    if hasattr(data, "tocsr"):
        return data.tocsr()
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # Polars' LazyFrame
        return data.collect()
    if hasattr(data, "shape") or hasattr(data, "columns") or isinstance(data, Mapping):
        return data
    return list(data) if isinstance(data, Iterable) else data


def values_in(data: Any) -> int:
    """About how many values the data has. It is 0 for what only the caller can read or refuse."""
    if paths := paths_in(data):
        if any(str(path).startswith(OWN_FILES) for path in paths):
            return 0
        try:  # the job itself gives any notes and warnings on the files
            files = find_files(SilentTeam(Team(MPI.COMM_SELF)), paths)
        except UserError:
            return 0
        return sum(file.size for file in files) // FILE_VALUE_BYTES
    if not (rows := rows_in(data)):
        return 0
    if isinstance(data, Mapping):
        return sum(map(_values_in_rows, data.values()))
    if hasattr(data, "tocsr"):
        return int(data.nnz)
    if hasattr(data, "columns"):  # a cell may hold a basket or a vector
        first = data.iloc[0] if hasattr(data, "iloc") else _first_row(data)
        return rows * sum(map(_width, first))
    return _values_in_rows(data)


def _first_row(frame: Any) -> Iterable[Any]:
    package = type(frame).__module__.partition(".")[0]
    if package not in ("polars", "pyarrow"):
        raise Unsendable(f"it is a frame of {package}; make it one of pandas, Polars or Arrow")
    first: Iterable[Any] = (
        frame.row(0) if package == "polars" else frame[:1].to_pylist()[0].values()
    )
    return first


def _values_in_rows(rows: Any) -> int:
    if isinstance(rows, np.ndarray) and not rows.dtype.hasobject:
        return rows.size * len(rows.dtype.names or "1")
    if len(getattr(rows, "shape", ())) > 1:
        return int(prod(rows.shape))
    sample = _rows(rows, slice(0, len(rows), 1 + len(rows) // SAMPLED_ROWS))
    return len(rows) * sum(map(_width, sample)) // len(sample)


def _width(cell: Any) -> int:
    if isinstance(cell, np.ndarray):
        return cell.size
    return len(cell) if isinstance(cell, Sized) and not isinstance(cell, str | bytes) else 1


def rows_in(data: Any) -> int | None:
    """The number of rows, or None if the data isn't made of rows that can be sliced."""
    if hasattr(data, "shape"):
        return int(data.shape[0]) if len(data.shape) and hasattr(data, "__getitem__") else None
    if isinstance(data, Mapping):
        lengths = set(map(rows_in, data.values()))
        return lengths.pop() if len(lengths) == 1 else None
    is_sliced = isinstance(data, list | tuple | range) or hasattr(data, "to_pylist")
    return len(data) if is_sliced else None


def is_numeric(data: Any) -> bool:
    """Whether it is an array or a pandas frame of plain numbers, which read alike in any share."""
    kinds = data.dtypes if hasattr(data, "iloc") and data.ndim == 2 else [getattr(data, "dtype", 0)]
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)


def shares_of(arguments: Mapping[str, Any], rows: int, ranks: int) -> list[Message]:
    """For each rank, its slab of each of these arguments, which all have so many rows."""
    shares = []
    for rank in range(ranks):
        own = slab(rows, rank, ranks)
        share = {
            name: _compact(_rows(data, slice(own.start, own.stop)))
            for name, data in arguments.items()
        }
        shares.append(packed(share, is_flat=any(type(data) is list for data in share.values())))
    return shares


def _rows(data: Any, span: slice) -> Any:
    if isinstance(data, Mapping):
        return {name: _rows(column, span) for name, column in data.items()}
    if (arrow := sys.modules.get("pyarrow")) and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])  # of which only the slice is sent
    try:
        return data.iloc[span] if hasattr(data, "iloc") else data[span]
    except (TypeError, KeyError):
        raise Unsendable(f"the rows of a {type(data).__name__} can't be sliced") from None


def _compact(rows: Any) -> Any:
    """Rows of words and whole numbers as arrays of codes, and any others as they are."""
    if not (isinstance(rows, list | tuple) and rows and type(rows[0]) in ROW_TYPES):
        return rows
    kind = type(rows[0])
    if set(map(type, rows)) != {kind} or not ITEM_TYPES.issuperset(map(type, rows[0])):
        return rows
    try:
        lengths, codes, items = number_items(rows if kind is list else map(list, rows))
    except UserError:  # an item has no hash
        return rows
    is_exact = ITEM_TYPES.issuperset(map(type, items))
    return _CodedRows(kind, lengths, codes, items) if is_exact else rows


class _CodedRows:
    """It unpickles as the list of its rows."""

    def __init__(self, *parts: Any) -> None:
        self._parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return _decoded, self._parts


def _decoded(kind: type, lengths: Array, codes: Array, items: Sequence[Any]) -> list[Any]:
    rows = pieces_of(np.fromiter(items, object).take(codes).tolist(), offsets_of(lengths))
    return rows if kind is list else list(map(kind, rows))
