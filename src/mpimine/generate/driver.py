"""Write a job's synthetic input to a file."""

from dataclasses import fields
from itertools import chain
from pathlib import Path

import numpy as np

from mpimine._framework.job import Rows
from mpimine._framework.registry import find_job
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._io.write.formats import HDF5_SUFFIXES, ROW_WRITERS
from mpimine._io.write.inputs import StoredTable
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine.generate.chunks import Chunks, resampled
from mpimine.generate.options import GenerateOptions

SUFFIXES = (*HDF5_SUFFIXES, ".csv", ".parquet")
MOST_SOURCE_BYTES = 1 << 30  # every rank holds the table that it resamples


def run_generate(
    team: Team, job: str, source: Path | None, options: GenerateOptions, path: Path, suffix: str
) -> dict[str, int]:
    """Fill an empty file, in the format that `suffix` names. Returns its totals. Collective."""
    synthetic = find_job(job).synthetic
    if synthetic is None:
        raise UserError(f"`{job}` has no synthetic input; name the job of its model instead")
    if source and not synthetic.resamples:
        raise UserError(f"--from resamples a decision table, which `{job}` doesn't take")
    rows = options.rows or synthetic.rows
    chunks = Chunks(team, rows, options.seed)
    if source:
        data = resampled(_read_whole(team, source, options), chunks)
    else:
        reading = [declared.name for declared in fields(ReadOptions)]
        options.warn_if_given(team, reading, "without --from, no file is read")
        data = synthetic.data(chunks)
    if suffix in HDF5_SUFFIXES:
        parameters = {"job": job, "rows": rows, "seed": options.seed, "from": source}
        return data.write_hdf5(team, path, "generate", parameters)
    blocks = synthetic.records(data, chunks) if synthetic.records else _rows_of(data)
    # An input must keep its values as they are.
    unguarded = {"for_spreadsheets": False} if suffix == ".csv" else {}
    ROW_WRITERS[suffix](team, path, blocks, **unguarded)
    return {"rows" if isinstance(data, StoredTable) else "transactions": rows}


def _read_whole(team: Team, source: Path, reading: ReadOptions) -> StoredTable:
    from mpimine._io.write.column_types import store_table

    if source.is_file() and source.stat().st_size > MOST_SOURCE_BYTES:
        raise UserError(
            f"--from takes a table of at most {MOST_SOURCE_BYTES >> 30} GiB; "
            f"give it a part of {source}"
        )
    alone = team.alone()
    return store_table(alone, open_table(alone, source, reading))


def _rows_of(table: StoredTable) -> Rows:
    import pyarrow as pa

    values = {column: pa.array(texts, pa.string()) for column, texts in table.values.items()}
    no_rows = [np.empty(0, dtype) for dtype in table.dtypes]
    for block in chain([no_rows], table.blocks()):
        columns = [
            values[column].take(cells) if column in values else pa.array(cells, from_pandas=True)
            for column, cells in enumerate(block[: len(table.names)])
        ]
        yield pa.table(columns, names=table.names)
