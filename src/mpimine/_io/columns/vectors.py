"""Columns with several numbers in each cell, and the matrices that they become.

A vector is stored in one of three ways: as an Arrow list; as Spark ML's struct, of which a dense
one has only `values` and a sparse one has `size` and `indices` too; or as text such as `[0.5, 2]`,
which is how pandas, NumPy and databases export an embedding.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.columns.schema import Column, Vector
from mpimine._io.columns.spellings import MISSING
from mpimine._io.columns.strings import mask_of, trimmed
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

SPARK_FIELDS = ["type", "size", "indices", "values"]
SPARSE = 0  # as `type`
NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|NaN|inf)"
GAP = r"\s*[,;]\s*|\s+"
NUMBERS = rf"\s*{NUMBER}(?:(?:{GAP}){NUMBER})+\s*"
VECTOR = rf"^(?:\[{NUMBERS}\]|\({NUMBERS}\)|\{{{NUMBERS}\}})$"
BRACKETS_AND_BLANKS = "[](){} \t\r\n"
NUMPY_ARRAY = r"^array\((\[[^\]]*\])(?:,\s*dtype=\w+)?\)$"  # around a vector
NO_VECTOR = ("[]", "nan", "na", "n/a", "null", "none")


def first_width(lists: pa.Array) -> int:
    """The length of the first list that isn't null; 0 if there is none."""
    lists = getattr(lists, "storage", lists)
    lengths = _lengths(lists).drop_null()
    return lengths[0].as_py() if len(lengths) else 0


def _lengths(lists: pa.Array) -> pa.Array:
    return _spark_lengths(lists) if is_spark_vector(lists.type) else pc.list_value_length(lists)


def matrix_of(lists: pa.Array, vector: Vector, what: str) -> Array:
    """Lists of numbers as a matrix. A null is missing; a list of another length is refused."""
    lists = getattr(lists, "storage", lists)
    if not lists.type.num_fields:
        lists = _parsed_lists(lists, what)
    lengths = _lengths(lists).drop_null().to_numpy()
    if (odd := lengths != vector.width).any():
        raise UserError(
            f"{what} has lists of unequal length, {vector.width} and {lengths[odd][0]}, and all "
            "must be equal for a vector; mend those rows, or leave the column out"
        )
    if is_spark_vector(lists.type):
        return _spark_matrix(lists, vector.width, what)
    numbers = lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lengths), vector.width)
    if not lists.null_count:
        return numbers
    matrix = np.full((len(lists), vector.width), np.nan, vector.dtype)
    matrix[lists.is_valid().to_numpy(zero_copy_only=False)] = numbers
    return matrix


def is_spark_vector(kind: pa.DataType) -> bool:
    """Whether the type is that of Spark's vectors."""
    if not pa.types.is_struct(kind) or [field.name for field in kind] != SPARK_FIELDS:
        return False
    return [field.type.num_fields for field in kind] == [0, 0, 1, 1]


def _spark_lengths(vectors: pa.Array) -> pa.Array:
    """Each vector's number of coordinates; null for a null."""
    kinds, sizes, _, values = vectors.flatten()
    return pc.if_else(pc.equal(kinds, SPARSE), sizes, pc.list_value_length(values))


def _spark_matrix(vectors: pa.Array, width: int, what: str) -> Array:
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


def spelled_width(cells: Column) -> int:
    """The length of the first vector among the cells; 0 if there is none."""
    for cell in cells.tolist():
        if isinstance(cell, str) and cell.startswith(("[", "(", "{", "array(")):
            bare = re.sub(NUMPY_ARRAY, r"\1", cell)
            if _spells_vector(bare):
                return len(re.split(GAP, bare.strip(BRACKETS_AND_BLANKS)))
    return 0


def _spells_vector(cell: str) -> bool:

    return bool(pc.match_substring_regex(cell.strip(), VECTOR).as_py())


def _parsed_lists(cells: pa.Array, what: str) -> pa.Array:
    """The cells as Arrow's lists of numbers. A missing cell is null; any other is refused."""

    text = trimmed(cells)
    if pc.starts_with(text, "array(").true_count:
        text = pc.replace_substring_regex(text, NUMPY_ARRAY, r"\1")
    is_vector: Array = mask_of(pc.match_substring_regex(text, VECTOR))
    for cell in text.filter(~is_vector).unique().to_pylist():
        if cell not in MISSING and cell.lower() not in NO_VECTOR:
            raise UserError(
                f"{what} holds vectors, but {cell[:60]!r} is not one; correct or empty that cell"
            )
    inner = pc.utf8_trim(pc.if_else(is_vector, text, None), BRACKETS_AND_BLANKS)
    return pc.split_pattern_regex(inner, GAP).cast(pa.list_(pa.float64()))
