"""Small helpers for NumPy arrays.

A *ragged* array is flat `values` with n + 1 `offsets`: row i is values[offsets[i]:offsets[i + 1]].
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]

INDEX_ROWS = 1 << 14  # NumPy widens narrow indexes into a copy, which this keeps in cache


def offsets_of(lengths: Array | list[int]) -> Array:
    """Where each row of these lengths starts, and then their total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.asarray(lengths).cumsum(dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `arange(start, start + length)` for each pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def distinct(values: Array) -> Array:
    """`np.unique` of flat integers. That one imports numpy.ma, which a short job would feel."""
    ordered = np.sort(values)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def pieces_of(values: list[T], offsets: Array) -> list[list[T]]:
    """The rows of a ragged list."""
    return [values[start:stop] for start, stop in pairwise(offsets.tolist())]


def spans(start: int, stop: int, step: int) -> Iterator[slice]:
    """Consecutive slices of at most `step` that cover the range."""
    return (slice(at, min(at + step, stop)) for at in range(start, stop, step))


def joined(parts: list[Array], dtype: Any, *row_shape: int) -> Array:
    """The parts end to end. There may be none.

    It empties the list as it goes, so that no second copy is ever held.
    """
    whole = np.empty((sum(map(len, parts)), *row_shape), dtype)
    stop = len(whole)
    while parts:
        part = parts.pop()
        whole[stop - len(part) : stop] = part
        stop -= len(part)
    return whole


def column_range(matrix: Array) -> tuple[Array, Array]:
    """The least and greatest value of each column of a matrix that has rows."""
    # NumPy reduces a narrow matrix one short row at a time. Rows laid side by side fill vectors.
    width = matrix.shape[1]
    abreast = min(max(1, 2048 // width), len(matrix))
    wide = matrix[: len(matrix) // abreast * abreast].reshape(-1, abreast * width)
    rest = matrix[-abreast:]
    least = np.vstack([wide.min(axis=0).reshape(abreast, width), rest]).min(axis=0)
    greatest = np.vstack([wide.max(axis=0).reshape(abreast, width), rest]).max(axis=0)
    return least, greatest
