"""A real job parts this file into options.py, driver.py, result.py, store.py and show.py."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from mpi4py import MPI

from mpimine._framework.job import SAMPLES, Job, Report, SampleInput, Synthetic
from mpimine._framework.results import Result
from mpimine._io.columns.schema import columns_of
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._io.write import hdf5
from mpimine._io.write.inputs import StoredTable
from mpimine._utils import options
from mpimine._utils.records import record


@record(frozen=True, kw_only=True)
class TallyOptions(ReadOptions):
    title = "tally"

    of: str = options.column("the column to add up", default="x")


@dataclass(repr=False)
class Tally(Result):
    job = "tally"

    comm: MPI.Comm
    total: float

    def summary(self):
        return {"total": self.total}


def run_tally(team, source, given):
    with team.phase("read"):
        table = open_table(team, source, given)
        blocks = table.blocks([table.find(given.of, "--of")])
        own = sum(np.array(columns_of(block)[0], float).sum() for block in blocks)
    result = Tally(team.comm, team.allreduce(np.array([own], float)).item())
    result.inputs = table.numbering.inputs
    return result


def rows(result):
    table = pa.table({"total": [result.total]})
    yield table if result.comm.rank == 0 else table[:0]


def write_hdf5(team, result, path):
    hdf5.write_hdf5(team, path, "tally", {}, {}, {}, result.summary(), result.inputs)


def read_hdf5(team, file):
    return Tally(team.comm, **json.loads(file.attrs["totals"]))


def ones(chunks):
    column = np.ones(len(chunks.rows))
    return StoredTable(["x"], [column.dtype], len(column), lambda: iter([[column]]))


JOB = Job(
    options=TallyOptions,
    run=run_tally,
    describe=lambda result: f"The total is {result.total:g}",
    rows=rows,
    write_hdf5=write_hdf5,
    read_hdf5=read_hdf5,
    sample=SampleInput(SAMPLES / "points.csv", {}),
    report=Report("Tally", lambda page, file: page.paragraph(file.attrs["totals"])),
    synthetic=Synthetic(1000, ones),
)
