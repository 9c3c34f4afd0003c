"""Tables in HDF5: a matrix, a compound dataset, or a group of columns.

A table that `convert` wrote also has names, the values of its text columns, and spellings.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from mpimine._io import hdf5
from mpimine._io.columns.schema import Block, Column, Schema, columns_of
from mpimine._io.diagnostics.inputs import check_table_paths
from mpimine._io.files import Stamp
from mpimine._io.hdf5.nodes import GroupMembers, NoSuchNode, is_table
from mpimine._io.hdf5.snapshots import COORDINATES, Snapshot, SnapshotHeader, particle_group
from mpimine._io.hdf5.storage import (
    Packing,
    reads_unwritten_zeros,
    unwritten_refusal,
    written_share,
)
from mpimine._io.limits import require_memory_to_read
from mpimine._io.read.arrays import (
    array_schema,
    block_of,
    column_of,
    row_bytes_of,
    rows_at_once,
    schema_of,
)
from mpimine._io.read.reader import FilePart, PartsReader, column_behind
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed

BLOCK_COPIES = 2  # as it is stored, and as a job takes it
CHUNK_COPIES = 2  # packed and unpacked
MOST_NOTES = 3
CALENDARS = ("", "standard", "gregorian", "proleptic_gregorian")
FEWEST_GROUP_ROWS = 2048  # in a block: each of a group's columns costs a call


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
    if "column_units" in file:
        units = names_in(hdf5.read_whole(file["column_units"]))
        schema.units = {column: unit for column, unit in enumerate(units) if unit}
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


def rows_in_chunks(
    workspace: Workspace, datasets: list[h5py.Dataset], fewest: int | None = None
) -> int:
    """Packed chunks are read whole, or each would be unpacked many times. Others may be split."""
    # A column that is read alone widens to 8 bytes soon after.
    row_bytes = sum(max(row_bytes_of(dataset), 8 * (fewest is not None)) for dataset in datasets)
    chunk_rows = max(map(hdf5.chunk_rows, datasets))
    packed = [dataset for dataset in datasets if dataset.id.get_create_plist().get_nfilters()]
    if not packed:
        chunk_rows = min(chunk_rows, rows_at_once(workspace, row_bytes, fewest=chunk_rows))
        return rows_at_once(workspace, row_bytes, chunk_rows, fewest)
    chunk_bytes = max(math.prod(dataset.chunks) * dataset.dtype.itemsize for dataset in packed)
    require_memory_to_read(
        workspace,
        BLOCK_COPIES * chunk_rows * row_bytes + CHUNK_COPIES * chunk_bytes,
        f"a compressed chunk of {chunk_rows:,} rows of {packed[0].file.filename}",
        "store fewer rows in a chunk, as `mpimine convert` does",
    )
    return rows_at_once(workspace, row_bytes, chunk_rows, fewest)


class Hdf5Part(FilePart):
    """One file's table. Its datasets go by their paths in this file, which may be links."""

    def describe(self) -> None:
        with hdf5.opened(self.file.path) as file:
            self.is_converted = is_ours = is_converted(file)
            self.notes: list[str] = []
            self.header, dataset = SnapshotHeader.of(file), self.options.dataset
            if self.header and dataset is None:
                dataset = particle_group(file, self.header)
            try:
                self.path = "table" if is_ours else _find_table(file, dataset)
            except NoSuchNode as error:  # as in a snapshot's file with no particles of this kind
                why = self.header and self.header.why_without(self.file.path, dataset or "")
                self.lacks = why or str(error)
                return
            node = file[self.path]
            self._is_group = isinstance(node, h5py.Group)
            datasets = self._describe_group(node) if self._is_group else self._describe_array(node)
            self._describe_storage(file, datasets)
            if is_ours:
                complete_schema(file, self.schema)

    def _describe_group(self, group: h5py.Group) -> dict[str, h5py.Dataset]:
        where = f"{self.path} of {self.file.path}"
        if not len(group):
            self.lacks = f"{where} is empty: it has no rows"
            return {}
        members = GroupMembers(group)
        _refuse_matlab(group, where)
        if members.rows is None:
            raise UserError(
                f"{where} is not a table: its datasets differ in length or hold no rows "
                f"({listed(members.shapes())}); pick one with --dataset"
            )
        self.rows = members.rows
        self.schema = schema_of([name.strip() for name in members.names], members.cell_types())
        self.schema.unreadable |= members.unreadable()
        self._paths = [f"{self.path}/{name}" for name in members.names]
        for column, name in enumerate(members.names):
            if name in members.datasets and (unit := _unit_of(members.datasets[name])):
                self.schema.units[column] = unit
        if members.left_out:
            self.notes.append(
                f"read {where} without {listed(members.left_out)}, which don't have {self.rows:,} "
                "rows; to read one of those, name it with --dataset"
            )
        return {
            path: members.datasets[name]
            for column, (path, name) in enumerate(zip(self._paths, members.names, strict=True))
            if column not in self.schema.unreadable
        }

    def _describe_array(self, dataset: h5py.Dataset) -> dict[str, h5py.Dataset]:
        if dataset.shape is None:
            raise UserError(f"{self.path} of {self.file.path} is empty: it has no rows")
        self.schema = array_schema(dataset, f"{self.path} of {self.file.path}")
        self.rows, self._paths = len(dataset), [self.path]
        if np.shape(dataset.attrs.get("columns")) == (len(self.schema.names),):
            self.schema.names = names_in(dataset.attrs["columns"])
        if self.options.dataset is None and hdf5.job_of(dataset.file) is None:
            beside = GroupMembers(dataset.parent).columns_of_length(self.rows)
            if beside:
                group = dataset.parent.name
                hint = f"; --dataset {group} reads them all" if dataset.ndim == 2 else ""
                self.notes.append(f"read {self.path} alone, without {listed(beside)}{hint}")
        return {self.path: dataset}

    def _describe_storage(self, file: h5py.File, datasets: dict[str, h5py.Dataset]) -> None:
        self._chunk_rows = max(map(hdf5.chunk_rows, datasets.values()), default=1)
        self.linked = linked = []
        for path, dataset in datasets.items():
            _refuse_matlab(dataset, f"{path} of {self.file.path}")
            linked += hdf5.check_sources(dataset, may_be_unwritten=True)
            if dataset.id.fileno != file.id.fileno:
                linked.append(Stamp.of(Path(dataset.file.filename)))
        self._packings = {path: Packing.of(dataset) for path, dataset in datasets.items()}
        self._describe_unwritten(datasets)
        self.is_raw = not linked and all(d.id.get_offset() for d in datasets.values())
        if any(self._packings.values()):
            self._unpack_types()

    def _describe_unwritten(self, datasets: dict[str, h5py.Dataset]) -> None:
        """Cells that were never written read as the fill value, which must not pass for data."""
        lacking = []
        for path, dataset in datasets.items():
            if (share := written_share(dataset)) == 1:
                continue
            packing, fill = self._packings[path], dataset.fillvalue
            is_missing = dataset.dtype.kind in "OS" or fill != fill
            is_missing |= bool(packing and fill in packing.fills)
            is_missing |= not dataset.dtype.names and "0" in self.options.missing_words
            if not is_missing and reads_unwritten_zeros(dataset):
                lacking.append(path)
            elif len(self.notes) < MOST_NOTES:
                self.notes.append(
                    f"{1 - share:.0%} of {path} of {self.file.path} was never written, and is "
                    f"read as {'missing' if is_missing else 'the zeros of a sparse matrix'}"
                )
        if lacking and len(lacking) == len(datasets):
            hint = "" if dataset.dtype.names else ", or take every 0 as missing: --missing-words 0"
            raise unwritten_refusal(datasets[lacking[0]], hint)
        for path in lacking:
            self.schema.unreadable[self._paths.index(path)] = "in part or wholly never written"

    def _unpack_types(self) -> None:
        for column in range(len(self.schema.names)):
            packing = self._packings.get(self._paths[column if self._is_group else 0])
            vector = self.schema.vectors.get(column)
            if packing and vector:
                self.schema.vectors[column] = vector._replace(dtype=packing.dtype)
            elif packing:
                self.schema.dtypes[column] = packing.dtype

    def nearest_cut(self, row: int) -> int:
        return (row + self._chunk_rows // 2) // self._chunk_rows * self._chunk_rows

    def read(self, rows: range, columns: list[int], workspace: Workspace) -> Iterator[Block]:
        stored = list(map(column_behind, columns))
        with hdf5.reopened(self.file.path) as file:
            step = self._step(file, stored, workspace)
            blocks = self._stored(file, rows, stored, step)
            yield from with_text(file, blocks, columns, rows, step) if self.is_converted else blocks

    def _step(self, file: h5py.File, columns: list[int], workspace: Workspace) -> int:
        if not self._is_group:
            return rows_in_chunks(workspace, [file[self.path]])
        datasets = [file[self._paths[column]] for column in columns]
        return rows_in_chunks(workspace, datasets, FEWEST_GROUP_ROWS)

    def _stored(
        self, file: h5py.File, rows: range, columns: list[int], step: int
    ) -> Iterator[Block]:
        if self._is_group:
            readers = [self._cells(file, self._paths[column], rows, step) for column in columns]
            for parts in zip(*readers, strict=True):
                yield [column_of(part, self.options.encoding) for part in parts]
        else:
            for block in self._cells(file, self.path, rows, step):
                yield block_of(block, columns, self.options.encoding)

    def _cells(self, file: h5py.File, path: str, rows: range, step: int) -> Iterator[Array]:
        blocks, packing = hdf5.read_blocks(file[path], rows, step), self._packings.get(path)
        return map(packing.unpacked, blocks) if packing else blocks


class Hdf5Reader(PartsReader[Hdf5Part]):
    """Each rank reads its own slab, in whole chunks."""

    part_type = Hdf5Part

    def check_parts(self, team: Team, parts: list[Hdf5Part]) -> None:
        dataset = parts[0].options.dataset
        if headers := {part.file.path: part.header for part in self.all_parts if part.header}:
            self.snapshot, schema = Snapshot(headers, parts[0].path), parts[0].schema
            if self.snapshot.has_particles and COORDINATES in schema.names:
                vector = schema.vectors.get(schema.names.index(COORDINATES))
                axes = range(vector.width if vector else 0)
                self.coordinates = [f"{COORDINATES}[{axis}]" for axis in axes]
        if dataset is None:
            check_table_paths(team, {p.file.path: p.path for p in parts if not p.is_converted})
        elif dataset.strip("/") != "table" and all(part.is_converted for part in parts):
            team.warn(f"--dataset has no effect: {parts[0].file.path} holds one table")


def _find_table(file: h5py.File, dataset: str | None) -> str:
    job = hdf5.job_of(file)
    if job not in (None, *hdf5.INPUT_JOBS) and dataset is None:
        raise UserError(
            f"{file.filename} is a result of `{job}`; to mine a part of it, name it with --dataset"
        )
    path = hdf5.choose_path(file, dataset, is_table)
    path = path or hdf5.choose_path(file, None, _has_one_column)
    if path is None:
        raise UserError(
            f"{file.filename} holds no table at any path: that is a 2-D dataset, a compound "
            "dataset, or a group of 1-D datasets of equal length. If other files of the input "
            "hold one, name it with --dataset"
        )
    return path


def _has_one_column(node: hdf5.Node) -> bool:
    """A lone column will do where there is nothing else."""
    return isinstance(node, h5py.Group) and len(GroupMembers(node).columns) == 1


def _unit_of(dataset: h5py.Dataset) -> str:
    """The attribute `units`; or nothing, also for times in a climate model's own calendar."""
    if "units" not in dataset.attrs:
        return ""
    unit, calendar = ("".join(names_in(dataset.attrs.get(a, ""))) for a in ("units", "calendar"))
    return " ".join(unit.split()) if calendar.lower() in CALENDARS else ""


def _refuse_matlab(node: hdf5.Node, where: str) -> None:
    if "MATLAB_class" in node.attrs:
        raise UserError(
            f"{where} is from MATLAB, which stores a matrix transposed; "
            "save it with parquetwrite or writematrix"
        )
