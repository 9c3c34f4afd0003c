"""Tables in Parquet.

Arrow holds one page and the dictionary of each column at once, so those must fit the budget.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import pyarrow.parquet as pq

from mpimine._io import thrift
from mpimine._io.columns.arrow import arrow_schema
from mpimine._io.columns.schema import MOST_COLUMNS, Block, Schema
from mpimine._io.columns.vectors import first_width
from mpimine._io.diagnostics.columns import row_label_columns
from mpimine._io.files import InputFile, reading_file
from mpimine._io.limits import require_memory_to_read
from mpimine._io.options import ReadOptions
from mpimine._io.read.arrays import rows_at_once
from mpimine._io.read.reader import FilePart, PartsReader
from mpimine._io.sampling import SampledInput
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi.team import Team
from mpimine._utils.arrays import offsets_of

BUFFER_BYTES = 256 << 10  # for each column
PAGE_COPIES = 2  # packed and unpacked
HEADER_BYTES = 64 << 10  # at most, of a page
UNPACKED_SIZE = 2  # the field's number in parquet.thrift's PageHeader
FEWEST_BLOCK_ROWS = 1024
LIBRARY_BYTES = 24 << 20  # resident, beyond the rest of pyarrow, which the budget's reserve holds
LEAST_LEFT_BYTES = 24 << 20
PROBED_ROWS = 256
MOST_PROBED_COLUMNS = 100
WHOLE_TYPES = ("BOOLEAN", "INT32", "INT64")


def require_pages_to_fit(
    workspace: Workspace,
    file: InputFile,
    metadata: pq.FileMetaData,
    groups: range,
    names: list[str],
) -> None:
    """Refuse pages too large for the budget, judging by the largest of these row groups."""
    group = max(map(metadata.row_group, groups), key=lambda group: group.total_byte_size)
    if workspace.fits(PAGE_COPIES * group.total_byte_size, Share.STRUCTURE):
        return
    whole_names, prefixes = set(names), tuple(f"{name}." for name in names)  # a list's is longer
    chunks = map(group.column, range(group.num_columns))
    with file.open() as stream:
        sizes = [
            _held_bytes(stream, chunk)
            for chunk in chunks
            if chunk.path_in_schema in whole_names or chunk.path_in_schema.startswith(prefixes)
        ]
    what = f"a page of each of the {len(names):,} column(s) read from {file.path}"
    require_memory_to_read(workspace, sum(sizes), what, "write it with smaller row groups")


def _held_bytes(stream: BinaryIO, chunk: pq.ColumnChunkMetaData) -> int:
    """Of a column in a row group, by its dictionary and its first page."""
    held = min(BUFFER_BYTES, chunk.total_compressed_size)
    for offset in filter(None, {chunk.dictionary_page_offset, chunk.data_page_offset}):
        stream.seek(offset)
        held += PAGE_COPIES * thrift.decode(stream.read(HEADER_BYTES))[UNPACKED_SIZE].value
    return held


class ParquetPart(FilePart):
    """One file, which is cut only between row groups."""

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        """With a buffer, a row group is read a page at a time."""
        path = self.file.path
        how = {"buffer_size": BUFFER_BYTES, "pre_buffer": False, "page_checksum_verification": True}
        # As nanoseconds, Spark's and Hive's INT96 times would overflow in 2262.
        with (
            reading_file(path, Exception),
            pq.ParquetFile(path, coerce_int96_timestamp_unit="us", **how) as file,
        ):
            yield file

    def describe(self) -> None:
        with self._opened() as file:
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            # pandas stores an index that has no name as a column of its own.
            fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
            # One that has a name is stored last, where it would be taken for the decision.
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            fields.sort(key=lambda field: field.name not in index)
            self._stored_names = [field.name for field in fields]
            self._starts = offsets_of([group.num_rows for group in groups])
            self.rows = int(self._starts[-1])
            if self.rows != file.metadata.num_rows:
                raise ValueError("its row groups don't add up to its rows")
            self.schema = arrow_schema(fields, _with_nulls(file, groups))
            for column, vector in self.schema.vectors.items():
                if not vector.width:
                    width = _first_width(file, self._stored_names[column])
                    self.schema.vectors[column] = vector._replace(width=width)
            _leave_out_wide_vectors(self.schema)
        self.schema.row_labels = row_label_columns(self.schema.names)
        self.schema.row_labels.update(c for c, field in enumerate(fields) if field.name in index)

    def nearest_cut(self, row: int) -> int:
        return int(self._starts[np.abs(self._starts - row).argmin()])

    def unpacked_from(self, row: int) -> int:
        return int(self._starts[self._starts <= row][-1])

    def read(self, rows: range, columns: list[int], workspace: Workspace) -> Iterator[Block]:
        names = [self._stored_names[column] for column in columns]
        row = self.unpacked_from(rows.start)
        groups = range(*np.searchsorted(self._starts, [row, rows.stop]))
        # Only a sample ends inside a group. Rows too many at a group's end are damage, to be seen.
        stop = sys.maxsize if rows.stop in self._starts else rows.stop
        with self._opened() as file:
            require_pages_to_fit(workspace, self.file, file.metadata, groups, names)
            row_bytes = self._row_bytes(file, groups[0], columns)
            step = rows_at_once(workspace, row_bytes, fewest=FEWEST_BLOCK_ROWS)
            for group in groups:
                for batch in file.iter_batches(step, [group], names, use_threads=False):
                    batch.validate(full=True)  # Arrow doesn't check that text is UTF-8
                    wanted = batch[max(rows.start - row, 0) : min(stop - row, len(batch))]
                    if len(wanted):
                        yield [wanted[name] for name in names]
                    row += len(batch)
                    if row >= stop:
                        return

    def _row_bytes(self, file: pq.ParquetFile, group: int, columns: list[int]) -> int:
        """Only some rows can tell the size of text and of lists."""
        counted = 4 * self.schema.width_of(columns)
        open_ended = [c for c in columns if self.schema.dtypes[c] is None][:MOST_PROBED_COLUMNS]
        if not open_ended:
            return counted
        names = [self._stored_names[column] for column in open_ended]
        probe = next(file.iter_batches(PROBED_ROWS, [group], names, use_threads=False), None)
        return max(counted, probe.nbytes // len(probe) // 2 if probe else 0)


def _leave_out_wide_vectors(schema: Schema) -> None:
    """Spark's hashed features are wider than a table may be, and must not bar the other columns."""
    for column, vector in list(schema.vectors.items()):
        if vector.width > MOST_COLUMNS and column not in schema.lists:
            del schema.vectors[column]
            schema.unreadable[column] = f"a vector of over {MOST_COLUMNS:,} numbers"


def _with_nulls(file: pq.ParquetFile, groups: list[pq.RowGroupMetaData]) -> set[str]:
    """The columns of integers or flags, lists included, whose statistics don't rule nulls out."""
    paths = set()
    for index, column in enumerate(file.schema):
        for group in groups if column.physical_type in WHOLE_TYPES else ():
            chunk = group.column(index)
            if chunk.physical_type != column.physical_type:  # `statistics` would abort the process
                raise ValueError(f"its footer gives {column.path!r} two types")
            known = chunk.statistics
            if chunk.num_values and not (known and known.has_null_count and not known.null_count):
                paths.add(column.path)
    # A list's items lie at NAME.list.element or, in older layouts, at NAME.bag.array and the like.
    return {
        field.name
        for field in file.schema_arrow
        if field.name in paths
        or (field.type.num_fields and any(path.startswith(f"{field.name}.") for path in paths))
    }


def _first_width(file: pq.ParquetFile, name: str) -> int:
    for batch in file.iter_batches(FEWEST_BLOCK_ROWS, columns=[name], use_threads=False):
        if batch[name].null_count < len(batch):
            return first_width(batch[name])
    return 0


class ParquetReader(PartsReader[ParquetPart]):
    """Each rank reads its own row groups."""

    part_type = ParquetPart

    def __init__(
        self, team: Team, files: list[InputFile], options: ReadOptions, sample: SampledInput | None
    ) -> None:
        if team.workspace.fits(LIBRARY_BYTES):
            hint = "convert it to HDF5 first"
            team.workspace.reserve(LIBRARY_BYTES, LEAST_LEFT_BYTES, "Parquet's library", hint)
        super().__init__(team, files, options, sample)
