"""All ranks fill one HDF5 file, with no parallel build of HDF5.

Rank 0 lays out contiguous datasets. Each rank then writes its own rows at their byte offsets.
The file's signature comes last, so that what a killed job leaves behind doesn't open.
A result gets checksums, which the ranks compute as they write.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpimine._io.hdf5 import FORMAT_VERSION, INPUT_JOBS
from mpimine._io.hdf5.checksums import (
    CHECKSUMS_ATTRIBUTE,
    METHOD,
    METHOD_ATTRIBUTE,
    Checksums,
    DatasetChecksum,
    combined,
)
from mpimine._io.numbering import InputEntry
from mpimine._io.write.draft import Draft
from mpimine._io.write.shared import Region, shared_file, write_at
from mpimine._memory.columns import LongColumn, pieces
from mpimine._mpi.team import Team
from mpimine._native._crc import crc32, shifted
from mpimine._native.keys import bytes_of
from mpimine._native.progress import Work, progress
from mpimine._utils.arrays import Array, spans

SIGNATURE = b"\x89HDF\r\n\x1a\n"
COUNTED_BYTES = 64 << 20  # written between two updates of the progress
ALIGNMENT = 8  # of datasets in the file, so that a reader can map them as arrays
# In the format of HDF5 1.8, the library checks its own metadata before it follows any of it.
RESULT_FORMAT = ("v108", "v108")

# Datasets by name. A spread one is given as (type, this rank's rows, *the shape of a row).
Spread = Mapping[str, tuple[Any, ...]]
Whole = Mapping[str, Array | list[str]]


class Appender:
    """Writes this rank's rows of each spread dataset, in order."""

    def __init__(
        self,
        spread: Spread,
        regions: dict[str, Region],
        first_rows: dict[str, int],
        has_checksums: bool,
        work: Work,
    ) -> None:
        self._dtypes = {name: dtype for name, (dtype, *_) in spread.items()}
        self._regions = regions
        self._work = work  # in bytes
        self.first_rows = first_rows
        self.crcs = dict.fromkeys(spread if has_checksums else (), 0)  # of the rows so far

    def append(self, name: str, rows: Array) -> None:
        """Go on with these rows, converted to the dataset's type."""
        data = bytes_of(rows.astype(self._dtypes[name], copy=False)).data
        for span in spans(0, len(data), COUNTED_BYTES):
            if name in self.crcs:
                self.crcs[name] = crc32(data[span], self.crcs[name])
            self._regions[name].write(data[span])
            self._work.advance(span.stop - span.start)


class RaggedAppender:
    """Writes rows of any length as a group's `items` and n + 1 `offsets`."""

    def __init__(self, out: Appender, group: str) -> None:
        self._out = out
        self._offsets = f"{group}/offsets"
        self._items = f"{group}/items"
        self._written = out.first_rows[self._items]
        if out.first_rows[self._offsets] == 0:
            out.append(self._offsets, np.zeros(1))

    @staticmethod
    def datasets(team: Team, group: str, rows: int, items: int, item_type: Any) -> Spread:
        """The group's two datasets, for this rank's number of rows and of items. Collective."""
        return {
            f"{group}/offsets": (offset_type(team.sum(items)), rows + team.is_root),
            f"{group}/items": (item_type, items),
        }

    def append(self, offsets: Array, items: Array) -> None:
        """Go on with these rows, whose `offsets` start at 0."""
        self._out.append(self._offsets, offsets[1:] + self._written)
        self._out.append(self._items, items)
        self._written += len(items)


@contextmanager
def hdf5_writer(
    team: Team,
    path: Path,
    job: str,
    parameters: Mapping[str, Any],
    whole: Whole,
    spread: Spread,
    totals: Mapping[str, Any],
    inputs: Sequence[InputEntry],
    finding: str | None = None,
) -> Iterator[Appender]:
    """Fill an existing, empty file. Every rank must append just the rows that it announced.

    `whole` datasets come from rank 0. `spread` ones are all ranks' rows, end to end. `totals` are
    single facts. `inputs` are the files that the content came from. A result has a `finding`.
    """
    attributes = {
        "format_version": FORMAT_VERSION,
        "job": job,
        "parameters": as_json(parameters),
        "totals": as_json(totals),
        "inputs": as_json(inputs),
        "notes": as_json(team.notes),
        "time_spellings": as_json(team.time_spellings),
    }
    if finding is not None:
        attributes["finding"] = as_json(finding)
    is_result = job not in INPUT_JOBS
    if is_result:
        attributes[METHOD_ATTRIBUTE] = METHOD
    arrays = {
        name: _strings(values) if isinstance(values, list) else values
        for name, values in (whole.items() if team.is_root else ())
    }
    rows_by_rank = np.array(team.allgather([rows for _, rows, *_ in spread.values()]), np.int64)
    all_rows = dict(zip(spread, rows_by_rank.sum(axis=0).tolist(), strict=True))
    first_rows = dict(zip(spread, rows_by_rank[: team.rank].sum(axis=0).tolist(), strict=True))
    starts = team.on_root(lambda: _lay_out(path, attributes, arrays, spread, all_rows))
    with shared_file(team, path) as file:
        regions, bytes_after = {}, {}
        for name, (dtype, rows, *row_shape) in spread.items():
            row_bytes = np.empty(row_shape, dtype).nbytes
            start = starts[name] + first_rows[name] * row_bytes
            dataset = range(starts[name], starts[name] + all_rows[name] * row_bytes)
            regions[name] = file.region(start, int(rows) * row_bytes, dataset)
            bytes_after[name] = (all_rows[name] - first_rows[name] - int(rows)) * row_bytes
        own_bytes = sum(region.stop - region.start for region in regions.values())
        with progress.counting(own_bytes) as work:
            out = Appender(spread, regions, first_rows, is_result, work)
            yield out
    if is_result:
        crcs = combined(team, [shifted(crc, bytes_after[name]) for name, crc in out.crcs.items()])
        datasets = {name: DatasetChecksum.of(values) for name, values in arrays.items()}
        for (name, (dtype, _, *row_shape)), crc in zip(spread.items(), crcs, strict=True):
            shape = [all_rows[name], *map(int, row_shape)]
            datasets[name] = DatasetChecksum(np.dtype(dtype).str, shape, crc)
        if team.is_root:
            _add_checksums(path, attributes, datasets)
    if team.is_root:
        write_at(path, [(0, SIGNATURE)])


def write_hdf5(
    team: Team,
    path: Path,
    job: str,
    parameters: Mapping[str, Any],
    whole: Whole,
    spread: Mapping[str, LongColumn],
    totals: Mapping[str, Any],
    inputs: Sequence[InputEntry],
) -> None:
    """As `hdf5_writer`, for whole columns: arrays or spilled columns."""
    shapes = {
        name: (rows[:0].dtype, len(rows), *rows[:0].shape[1:]) for name, rows in spread.items()
    }
    with hdf5_writer(team, path, job, parameters, whole, shapes, totals, inputs) as out:
        for name, rows in spread.items():
            for (some,) in pieces(rows):
                out.append(name, some)


def add_summary(path: Path, summary: Mapping[str, Any]) -> None:
    """For rank 0: keep the run's summary with its result, for reports."""
    with Draft(path) as draft:
        with h5py.File(draft, "r+", libver=RESULT_FORMAT) as file:
            added = {"summary": json.dumps(summary)}
            if checksums := Checksums.of_file(file):
                checksums.add_attributes(added)
                added[CHECKSUMS_ATTRIBUTE] = checksums.to_json()
            file.attrs.update(added)
        draft.save()


def index_type(count: int) -> Any:
    """The narrowest type that numbers `count` things."""
    return np.min_scalar_type(max(count - 1, 0))


def offset_type(items: int) -> Any:
    """The type of offsets into so many items."""
    return np.int32 if items < 2**31 else np.int64


def _lay_out(
    path: Path,
    attributes: dict[str, Any],
    whole: dict[str, Array],
    spread: Spread,
    all_rows: dict[str, int],
) -> dict[str, int]:
    """Write all but the spread rows and the signature. Returns each spread dataset's first byte."""
    starts = {}
    libver = None if attributes["job"] in INPUT_JOBS else RESULT_FORMAT
    with _unsigned_file(path, "w", libver=libver, alignment_interval=ALIGNMENT) as file:
        file.attrs.update(attributes)
        # Not `file.update`, which names a dataset only after writing it: HDF5 may then give the
        # place of a long list of strings to the next dataset.
        for name, values in whole.items():
            file.create_dataset(name, data=values)
        for name, (dtype, _, *row_shape) in spread.items():
            starts[name] = _reserve(file, name, (all_rows[name], *row_shape), dtype)
    return starts


def _add_checksums(
    path: Path, attributes: dict[str, Any], datasets: dict[str, DatasetChecksum]
) -> None:
    checksums = Checksums({}, datasets)
    checksums.add_attributes(attributes)
    with _unsigned_file(path, "r+", libver=RESULT_FORMAT) as file:
        file.attrs[CHECKSUMS_ATTRIBUTE] = checksums.to_json()


@contextmanager
def _unsigned_file(path: Path, mode: str, **settings: Any) -> Iterator[h5py.File]:
    """The file, to change. Only the library sees its signature, and the disk doesn't yet."""
    with Draft(path) as draft:
        if mode == "r+":
            draft.write(SIGNATURE)
        with h5py.File(draft, mode, **settings) as file:
            yield file
        draft.seek(0)
        draft.write(bytes(len(SIGNATURE)))
        draft.save()


def _strings(texts: list[str]) -> Array:
    """HDF5's strings end at a NUL, so its symbol stands in for it."""
    cleaned = [text.replace("\0", "\N{SYMBOL FOR NULL}") for text in texts]
    return np.array(cleaned, h5py.string_dtype())


def _reserve(file: h5py.File, name: str, shape: tuple[int, ...], dtype: Any) -> int:
    plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    plan.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    dataset = file.create_dataset(name, shape, dtype, dcpl=plan)
    return dataset.id.get_offset() or 0  # an empty dataset has no place


def as_json(facts: object) -> str:
    """Arrays become lists, and any other object that JSON lacks becomes its text."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(facts, default=plain)
