"""What `convert` stores beside a table's numbers: names, the values of text, and spellings."""

from collections.abc import Iterator

import h5py
import numpy as np

from mpimine._io import hdf5
from mpimine._io.columns.reader import column_behind
from mpimine._io.columns.schema import Block, Column, Schema, columns_of
from mpimine._io.read.arrays import column_of
from mpimine._utils.arrays import Array


def is_converted(file: h5py.File) -> bool:
    """Whether the file is a table that `convert` or `generate` wrote."""
    return hdf5.job_of(file) in hdf5.INPUT_JOBS and "table" in file


def complete_schema(file: h5py.File, schema: Schema) -> None:
    """Turn the schema of `/table` into that of the table that was converted."""
    names = names_in(hdf5.read_whole(file["column_names"]))
    if len(names) != len(schema.names) or schema.unreadable:
        raise ValueError("its table doesn't fit its names")
    schema.names = names
    schema.nominal = _listed(file, "nominal_columns")
    schema.free_text = _listed(file, "free_text_columns")
    schema.row_labels = _listed(file, "row_label_columns")
    schema.spelled = _numbered(file, "spellings")
    for column in _numbered(file, "values"):
        schema.dtypes[column] = None


def with_text(
    file: h5py.File, blocks: Iterator[Block], columns: list[int], rows: range, step: int
) -> Iterator[Block]:
    """The blocks of `/table`, with text in place of its codes and where a spelling is asked for."""
    coded, spelled = _numbered(file, "values"), _numbered(file, "spellings")
    values, spellings = {}, {}  # by place in the block
    for place, column in enumerate(columns):
        stored = column_behind(column)
        if stored in coded:
            values[place] = column_of(hdf5.read_whole(file[f"values/{stored}"]))
        elif column < 0 and stored in spelled:  # or else only another part has spellings
            spellings[place] = hdf5.read_blocks(file[f"spellings/{stored}"], rows, step)
    for block in blocks:
        if values or spellings:
            block = columns_of(block)
            for place, texts in values.items():
                block[place] = _decoded(block[place], texts)
            for place, cells in spellings.items():
                block[place] = column_of(next(cells))
        yield block


def names_in(stored: object) -> list[str]:
    """Column names from a dataset or an attribute."""
    cells = np.asarray(stored).flat
    return [(v.decode(errors="replace") if isinstance(v, bytes) else str(v)).strip() for v in cells]


def _listed(file: h5py.File, dataset: str) -> set[int]:
    return set(hdf5.read_whole(file[dataset]).tolist()) if dataset in file else set()


def _numbered(file: h5py.File, group: str) -> set[int]:
    return set(map(int, file.get(group, ())))


def _decoded(codes: Array, values: Column) -> Column:
    import pyarrow as pa

    return pa.DictionaryArray.from_arrays(codes, values)
