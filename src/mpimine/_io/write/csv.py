"""Rows as CSV. A list is a JSON array."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mpimine._io.columns.arrow import is_list
from mpimine._io.write.cells import as_json, concatenated, simple_columns, slices_of
from mpimine._io.write.shared import write_in_rank_order
from mpimine._mpi.team import Team

BLOCK_BYTES = 8 << 20
FORMULA_START = r"^[=+\-@\t\r]"
NEGATIVE_NUMBER = r"^-([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def write_csv(
    team: Team, path: Path, blocks: Iterator[pa.Table], for_spreadsheets: bool = True
) -> None:
    """With `for_spreadsheets`, text that a spreadsheet would run as a formula gets a `'` first."""
    most_bytes = team.workspace.block_bytes(BLOCK_BYTES)

    def pieces() -> Iterator[memoryview]:
        for index, block in enumerate(blocks):
            if team.is_root and index == 0:
                yield _lines([pa.array([name]) for name in block.column_names], for_spreadsheets)
            for rows in slices_of(block, most_bytes):
                yield _lines(simple_columns(rows), for_spreadsheets)

    write_in_rank_order(team, path, pieces())


def _lines(columns: list[pa.Array], for_spreadsheets: bool) -> memoryview:
    cells = {}
    for index, column in enumerate(columns):
        if is_list(column.type):
            column = as_json(column)
        elif for_spreadsheets and pa.types.is_string(column.type):
            column = _without_formulas(column)
        cells[str(index)] = column
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(cells), sink, pyarrow.csv.WriteOptions(include_header=False))
    return memoryview(sink.getvalue())


def _without_formulas(text: pa.Array) -> pa.Array:
    looks_so = pc.match_substring_regex(text, FORMULA_START)
    if not pc.any(looks_so).as_py():
        return text
    is_formula = pc.and_not(looks_so, pc.match_substring_regex(text, NEGATIVE_NUMBER))
    return pc.if_else(is_formula, concatenated("'", text), text)
