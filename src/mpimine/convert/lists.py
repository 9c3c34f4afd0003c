"""Tell a Parquet column of baskets from one of vectors."""

import pyarrow as pa

from mpimine._io.diagnostics.basket_items import judge_even_lists
from mpimine._io.files import InputFile
from mpimine._io.options import ReadOptions
from mpimine._io.read.parquet import ParquetPart
from mpimine._mpi.team import Team

SAMPLED_ROWS = 1000


def holds_item_lists(team: Team, file: InputFile, options: ReadOptions) -> bool:
    """Whether a column holds lists that are no vectors."""
    part = ParquetPart(file, options)
    schema = part.schema
    if schema.lists - schema.vectors.keys():
        return True
    for column in sorted(schema.lists) if part.rows else ():
        kind = schema.arrow_types[column]
        if not pa.types.is_fixed_size_list(kind) and _are_integers(kind):
            (lists,) = next(part.read(range(part.rows), [column], team.workspace))
            if _look_like_baskets(team, schema.names[column], lists[:SAMPLED_ROWS]):
                return True
    return False


def _are_integers(kind: pa.DataType) -> bool:
    return not hasattr(kind, "storage_type") and pa.types.is_integer(kind.value_type)


def _look_like_baskets(team: Team, name: str, lists: pa.Array) -> bool:
    """Vectors have one length. Those of small integers soon repeat one, which baskets don't."""
    rows = lists.drop_null().to_pylist()
    if len(set(map(len, rows))) != 1:
        return True
    if any(len(set(row)) < len(row) for row in rows):
        return False
    judge_even_lists(team, name)
    return True
