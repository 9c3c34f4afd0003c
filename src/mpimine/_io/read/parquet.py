"""Tables in Parquet.

Arrow holds one page and the dictionary of each column at once, so those must fit the budget.
Text and lists may grow long anywhere, so the pages' headers decide how many rows are read at once.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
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
# The numbers of fields in parquet.thrift: of PageHeader, and of the two kinds of DataPageHeader.
UNPACKED_SIZE, PACKED_SIZE, DICTIONARY_HEADER = 2, 3, 7
ENCODING_BY_DATA_HEADER = {5: 2, 8: 4}
VALUE_COUNT = 1
DICTIONARY_ENCODINGS = (2, 8)
NUMBER_BYTES = 8
FEWEST_BLOCK_ROWS = 1024
LIBRARY_BYTES = 24 << 20  # resident, beyond the rest of pyarrow, which the budget's reserve holds
LEAST_LEFT_BYTES = 24 << 20
PROBED_ROWS = 256
MOST_PROBED_COLUMNS = 100
WHOLE_TYPES = ("BOOLEAN", "INT32", "INT64")


class Pages(NamedTuple):
    """What the headers tell of one column in one row group."""

    largest: int  # the unpacked bytes of the largest data page
    dictionary: int  # and of the dictionary
    value_bytes: float  # the most that a page's values take on average, if not in the dictionary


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
    held = 0
    with file.open() as stream:
        for chunk in _chunks_of(group, names):
            is_text = chunk.physical_type == "BYTE_ARRAY"
            pages = _pages_of(stream, chunk, only_first=not is_text)
            held += min(BUFFER_BYTES, chunk.total_compressed_size)
            held += PAGE_COPIES * (pages.dictionary + pages.largest)
    what = f"a page of each of the {len(names):,} column(s) read from {file.path}"
    require_memory_to_read(workspace, held, what, "write it with smaller row groups")


def _chunks_of(group: pq.RowGroupMetaData, names: list[str]) -> list[pq.ColumnChunkMetaData]:
    whole_names, prefixes = set(names), tuple(f"{name}." for name in names)  # a list's is longer
    return [
        chunk
        for chunk in map(group.column, range(group.num_columns))
        if chunk.path_in_schema in whole_names or chunk.path_in_schema.startswith(prefixes)
    ]


def _pages_of(stream: BinaryIO, chunk: pq.ColumnChunkMetaData, only_first: bool = False) -> Pages:
    """By the headers of the dictionary and of all data pages, or only of the first."""
    offset = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]), default=0)
    largest = dictionary = 0
    value_bytes, left = 0.0, chunk.num_values
    while left > 0 and not (only_first and largest):
        header, offset = _page_at(stream, offset)
        size = header[UNPACKED_SIZE].value
        if DICTIONARY_HEADER in header:
            dictionary = size
        for kind in ENCODING_BY_DATA_HEADER.keys() & header.keys():
            facts = header[kind].value
            largest, left = max(largest, size), left - facts[VALUE_COUNT].value
            if facts[ENCODING_BY_DATA_HEADER[kind]].value not in DICTIONARY_ENCODINGS:
                value_bytes = max(value_bytes, size / max(facts[VALUE_COUNT].value, 1))
    return Pages(largest, dictionary, value_bytes)


def _page_at(stream: BinaryIO, offset: int) -> tuple[thrift.Struct, int]:
    """A page's header, and the offset of the next page."""
    stream.seek(offset)
    header = thrift.read_struct(stream)
    return header, stream.tell() + max(header[PACKED_SIZE].value, 0)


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
            open_ended = [self._stored_names[c] for c in columns if self.schema.dtypes[c] is None]
            for group in groups:
                rows_each = self._rows_that_fit(file, group, open_ended, step, workspace)
                for batch in file.iter_batches(rows_each, [group], names, use_threads=False):
                    batch.validate(full=True)  # Arrow doesn't check that text is UTF-8
                    wanted = batch[max(rows.start - row, 0) : min(stop - row, len(batch))]
                    if len(wanted):
                        yield [wanted[name] for name in names]
                    row += len(batch)
                    if row >= stop:
                        return

    def _rows_that_fit(
        self, file: pq.ParquetFile, index: int, names: list[str], usual: int, workspace: Workspace
    ) -> int:
        """How many rows of a group fit in a block, even where these columns' cells are longest."""
        if not names:
            return usual
        group, most_bytes = file.metadata.row_group(index), workspace.bytes_for(Share.BATCH)
        rows, chunks = max(min(usual, group.num_rows), 1), _chunks_of(group, names)
        row_bytes = 0.0
        with self.file.open() as stream:
            for chunk in chunks:
                values = chunk.num_values / max(group.num_rows, 1)  # in a row
                value_bytes: float = NUMBER_BYTES
                if chunk.physical_type == "BYTE_ARRAY":
                    # A value that fits this often needs no closer look.
                    harmless = most_bytes / len(chunks) / max(rows * values, 1)
                    value_bytes = self._longest_value(file, index, chunk, stream, harmless)
                row_bytes += values * value_bytes
        return max(int(min(usual, most_bytes / max(row_bytes, 1))), 1)

    def _longest_value(
        self,
        file: pq.ParquetFile,
        group: int,
        chunk: pq.ColumnChunkMetaData,
        stream: BinaryIO,
        harmless: float,
    ) -> float:
        """A bound on the bytes of a column's values in a run of rows, on average."""
        if chunk.total_uncompressed_size <= harmless:
            return chunk.total_uncompressed_size
        pages = _pages_of(stream, chunk)
        if pages.dictionary <= harmless:
            return max(pages.dictionary, pages.value_bytes)
        return max(_longest_in_dictionary(self.file, file, group, chunk), pages.value_bytes)

    def _row_bytes(self, file: pq.ParquetFile, group: int, columns: list[int]) -> int:
        """Only some rows can tell the size of text and of lists."""
        counted = 4 * self.schema.width_of(columns)
        open_ended = [c for c in columns if self.schema.dtypes[c] is None][:MOST_PROBED_COLUMNS]
        if not open_ended:
            return counted
        names = [self._stored_names[column] for column in open_ended]
        probe = next(file.iter_batches(PROBED_ROWS, [group], names, use_threads=False), None)
        return max(counted, probe.nbytes // len(probe) // 2 if probe else 0)


def _longest_in_dictionary(
    file: InputFile, opened: pq.ParquetFile, group: int, chunk: pq.ColumnChunkMetaData
) -> int:
    """The bytes of its longest value. Arrow gives the whole dictionary with the first of them."""
    path = chunk.path_in_schema
    how = {"metadata": opened.metadata, "buffer_size": BUFFER_BYTES, "pre_buffer": False}
    with pq.ParquetFile(file.path, read_dictionary=[path], **how) as encoded:
        for batch in encoded.iter_batches(PROBED_ROWS, [group], [path], use_threads=False):
            cells = batch[0]
            while pa.types.is_nested(cells.type):
                cells = cells.field(0) if pa.types.is_struct(cells.type) else cells.values
            if not pa.types.is_dictionary(cells.type):  # decimals, and other types kept as bytes
                break
            if len(cells.dictionary):
                return pc.max(pc.binary_length(cells.dictionary)).as_py()
    return 0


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
