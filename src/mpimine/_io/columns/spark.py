"""Spark ML's vectors, as it stores them in Parquet.

Each is a struct. A dense one has only `values`; a sparse one has `size` and `indices` too.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

FIELDS = ["type", "size", "indices", "values"]
SPARSE = 0  # as `type`


def is_vector(kind: pa.DataType) -> bool:
    """Whether the type is that of Spark's vectors."""
    if not pa.types.is_struct(kind) or [field.name for field in kind] != FIELDS:
        return False
    return [field.type.num_fields for field in kind] == [0, 0, 1, 1]


def lengths(vectors: pa.Array) -> pa.Array:
    """Each vector's number of coordinates; null for a null."""
    kinds, sizes, _, values = vectors.flatten()
    return pc.if_else(pc.equal(kinds, SPARSE), sizes, pc.list_value_length(values))


def matrix_of(vectors: pa.Array, width: int, what: str) -> Array:
    """Vectors of this length as a matrix. A null is missing."""
    kinds, _, indices, values = vectors.flatten()
    is_sparse = pc.equal(kinds, SPARSE).fill_null(False)
    is_dense = pc.not_equal(kinds, SPARSE).fill_null(False)
    matrix = np.zeros((len(vectors), width))
    matrix[_numbers(vectors.is_null())] = np.nan
    matrix[_numbers(is_dense)] = _numbers(values.filter(is_dense).flatten()).reshape(-1, width)
    indices, values = indices.filter(is_sparse), values.filter(is_sparse)
    counts, columns = pc.list_value_length(indices), _numbers(indices.flatten())
    is_paired = not counts.null_count and counts.equals(pc.list_value_length(values))
    if not is_paired or not ((columns >= 0) & (columns < width)).all():
        raise UserError(f"{what} has a sparse vector whose indices don't fit it; mend that row")
    rows = np.flatnonzero(_numbers(is_sparse)).repeat(_numbers(counts))
    matrix[rows, columns] = _numbers(values.flatten())
    return matrix


def _numbers(values: pa.Array) -> Array:
    return values.to_numpy(zero_copy_only=False)
