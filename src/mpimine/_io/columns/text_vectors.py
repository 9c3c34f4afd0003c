"""A vector spelled in one cell of text, as pandas, NumPy and databases export an embedding."""

import re
from collections.abc import Sequence

import numpy as np

from mpimine._io.columns.reader import Reader
from mpimine._io.columns.schema import Column, Vector, columns_of
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

SAMPLED_ROWS = 30
NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|NaN|inf)"
GAP = r"\s*[,;]\s*|\s+"
NUMBERS = rf"\s*{NUMBER}(?:(?:{GAP}){NUMBER})+\s*"
VECTOR = rf"^(?:\[{NUMBERS}\]|\({NUMBERS}\)|\{{{NUMBERS}\}})$"
BRACKETS_AND_BLANKS = "[](){} \t\r\n"
NO_VECTOR = ("[]", "nan", "na", "n/a", "null", "none")


def mark_vectors(team: Team, reader: Reader, candidates: Sequence[int]) -> None:
    """Enter in the reader's schema those of these columns that hold vectors. Collective."""
    first = reader.head(list(candidates), SAMPLED_ROWS)
    widths = team.broadcast(list(map(_width, columns_of(first[1]))) if first else [])
    for column, width in zip(candidates, widths, strict=False):
        if width:
            reader.schema.vectors[column] = Vector(width, np.dtype(float))
            team.note(
                f"read each cell of the column {reader.schema.names[column]!r} as a vector of "
                f"{width:,} numbers; to use other coordinates, name them in --columns"
            )


def _width(cells: Column) -> int:
    """The length of the first vector among the cells; 0 if there is none."""
    for cell in cells.tolist():
        if isinstance(cell, str) and cell[:1] in "[({" and _is_vector(cell):
            return len(re.split(GAP, cell.strip(BRACKETS_AND_BLANKS)))
    return 0


def _is_vector(cell: str) -> bool:
    import pyarrow.compute as pc

    return bool(pc.match_substring_regex(cell.strip(), VECTOR).as_py())


def as_lists(cells: Column, what: str) -> Column:
    """The cells as Arrow's lists of numbers. A missing cell is null; any other is refused."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from mpimine._io.cells.spellings import MISSING
    from mpimine._io.cells.strings import mask_of, trimmed

    text = trimmed(cells)
    is_vector: Array = mask_of(pc.match_substring_regex(text, VECTOR))
    for cell in text.filter(~is_vector).unique().to_pylist():
        if cell not in MISSING and cell.lower() not in NO_VECTOR:
            raise UserError(
                f"{what} holds vectors, but {cell[:60]!r} is none; mend that cell, or empty it"
            )
    inner = pc.utf8_trim(pc.if_else(is_vector, text, None), BRACKETS_AND_BLANKS)
    return pc.split_pattern_regex(inner, GAP).cast(pa.list_(pa.float64()))
