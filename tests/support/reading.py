"""Read a table on ranks, as a job would, and bring back all that a job would see."""

import warnings
from dataclasses import dataclass

import numpy as np

from mpimine._io.columns.schema import columns_of, rows_in
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._mpi.team import Team
from mpimine.convert.driver import run_convert


@dataclass
class Seen:
    names: list
    rows: list  # those that pass --where; a NaN is None
    numbers: list  # of those rows
    originals: list  # of all rows, as pyarrow tables of one batch each
    filtered: int
    inputs: list
    warnings: str
    notes: str


def _cells(column):
    cells = column.tolist() if isinstance(column, np.ndarray) else column.to_pylist()
    return [None if cell != cell else cell for cell in cells]


def read_own(comm, source, columns, originals, options):
    source = source(comm) if callable(source) else source
    rows, kept, places = [], [], []
    with warnings.catch_warnings(record=True) as caught, Team(comm) as team:
        warnings.simplefilter("always", UserWarning)
        table = open_table(team, source, ReadOptions(**options))
        chosen = table.find_all(columns, "--columns") or range(len(table.names))
        keeping = table.find_all(originals, "--keep")
        for batch in table.batches(chosen, keeping):
            if rows_in(block := batch.passing()):
                rows += map(list, zip(*map(_cells, columns_of(block)), strict=True))
            assert [a.type for a in batch.originals] == list(map(table.original_type, keeping))
            kept.append(batch.originals)
            places += batch.places().tolist()
    numbers = table.numbering.rows_of(np.arange(len(rows))).tolist()
    assert numbers == [table.numbering.own.start + place for place in places]
    said = "\n".join(str(warning.message) for warning in caught)
    names = [table.names[column] for column in chosen]
    notes = "\n".join(team.notes)
    return Seen(
        names, rows, numbers, kept, table.numbering.filtered, table.numbering.inputs, said, notes
    )


def read(on_ranks, source, ranks=3, columns=None, originals=None, tuned=None, **options):
    """All ranks' findings as one. `originals` becomes a list of chunked arrays."""
    import pyarrow as pa

    whole, *others = on_ranks(ranks, read_own, source, columns, originals, options, tuned=tuned)
    for own in others:
        assert (own.names, own.filtered, own.inputs) == (whole.names, whole.filtered, whole.inputs)
        whole.rows += own.rows
        whole.numbers += own.numbers
        whole.originals += own.originals
    whole.originals = [pa.chunked_array(parts) for parts in zip(*whole.originals, strict=True)]
    return whole


def convert_own(comm, path, output, options):
    with warnings.catch_warnings(record=True) as caught, Team(comm) as team:
        warnings.simplefilter("always", UserWarning)
        if team.is_root:
            output.write_bytes(b"")
        totals = run_convert(team, [path], **options).write_hdf5(team, output, "convert", {})
    return totals, "\n".join(str(warning.message) for warning in caught)


def convert(on_ranks, path, ranks=3, tuned=None, **options):
    """The converted file, its totals and the warnings."""
    output = path.with_name(f"_{path.stem}.h5")
    return output, *on_ranks(ranks, convert_own, path, output, options, tuned=tuned)[0]
