"""Rows as one Parquet file, which all ranks encode at once.

A file is `PAR1`, row groups, a footer that says where they lie, the footer's length, and `PAR1`.
Each rank has pyarrow encode its row groups, each as a small file of its own. Their bodies go end to
end, and rank 0 joins their footers, with the offsets moved to where the bodies came to lie.
"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mpimine._io import thrift
from mpimine._io.columns.arrow import is_list
from mpimine._io.write.cells import copied, is_text, plain_schema, slices_of
from mpimine._io.write.shared import write_at, write_in_rank_order
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._utils.tuning import tuning

MAGIC = b"PAR1"
LENGTH_BYTES = 4
GROUP_BYTES = 16 << 20  # a row group is closed at this size, or at `tuning.parquet_group_rows`
LEAST_CHUNK_BYTES = 2 << 10  # of a column in a row group, or the footer would rival the rows
FOOTER_COPIES = 4
MOST_WAITING_ARRAYS = 8192  # since each takes about a kilobyte, however short

# The numbers of fields in parquet.thrift: of FileMetaData, RowGroup, ColumnChunk, ColumnMetaData.
FILE_ROWS, FILE_GROUPS = 3, 4
GROUP_CHUNKS, GROUP_ROW_COUNT, GROUP_OFFSET, GROUP_ORDINAL = 1, 3, 5, 7
CHUNK_OFFSET, CHUNK_COLUMN = 2, 3
COLUMN_OFFSETS = (9, 10, 11, 14)


def write_parquet(team: Team, path: Path, blocks: Iterator[pa.Table]) -> None:
    """The columns keep their types, but that dictionaries are decoded."""
    for first in blocks:
        if len(first):  # an empty block may not know its columns' types
            break
    schema = plain_schema(first.schema)
    footers: list[tuple[bytes, int]] = []  # each with how far its body moved within this rank's

    def bodies() -> Iterator[bytes | memoryview]:
        position = 0
        if team.is_root:
            yield MAGIC
            position = len(MAGIC)
        group_bytes = team.workspace.block_bytes(GROUP_BYTES, Share.PIECE)
        group_bytes = max(group_bytes, len(schema) * LEAST_CHUNK_BYTES)
        for group in _row_groups(chain([first], blocks), schema, group_bytes):
            body, footer = _encoded(group)
            footers.append((footer, position - len(MAGIC)))
            position += len(body)
            yield body

    starts = write_in_rank_order(team, path, bodies())
    needed = FOOTER_COPIES * team.sum(sum(len(footer) for footer, _ in footers))
    if needed > tuning.io_reserved_bytes:
        team.workspace.require(needed, "the footer of the Parquet file", "write CSV or HDF5")
    own = [group for footer, by in footers for group in _moved(footer, by + starts[team.rank])]
    groups = fold(team, own, list.__add__)
    schema = _common_schema(team, schema, has_rows=bool(own))
    if team.is_root:
        write_at(path, [(starts[-1], _ending(schema, groups))])


def _row_groups(
    blocks: Iterator[pa.Table], schema: pa.Schema, group_bytes: int
) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    rows = size = 0
    for block in chain.from_iterable(slices_of(block, group_bytes) for block in blocks):
        block = block if block.schema == schema else block.cast(schema)
        rows += len(block)
        size += block.nbytes
        if rows < tuning.parquet_group_rows and size < group_bytes:
            waiting.append(copied(block))
            if len(waiting) > 1 and len(waiting) * len(schema) > MOST_WAITING_ARRAYS:
                waiting = [copied(pa.concat_tables(waiting))]
        else:
            yield pa.concat_tables([*waiting, block])
            waiting = []
            rows = size = 0
    if waiting:
        yield pa.concat_tables(waiting)


def _encoded(table: pa.Table) -> tuple[memoryview, bytes]:
    """The body and the footer of a file that holds just this table."""
    # The least and greatest of text take a third of the time, and rarely let a reader skip a group.
    ranged = [f.name for f in table.schema if not (is_text(f.type) or is_list(f.type))]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table, sink, write_statistics=ranged, write_page_checksum=True, write_page_index=False
    )
    content = memoryview(sink.getvalue())[len(MAGIC) : -len(MAGIC)]
    footer_start = -LENGTH_BYTES - int.from_bytes(content[-LENGTH_BYTES:], "little")
    return content[:footer_start], bytes(content[footer_start:-LENGTH_BYTES])


def _moved(footer: bytes, distance: int) -> Iterator[tuple[int, bytes]]:
    """For each row group of a footer: its number of rows, and its entry with the offsets moved."""
    for group in thrift.decode(footer)[FILE_GROUPS].value.members:
        group.pop(GROUP_ORDINAL, None)  # which only encrypted files need
        offsets = [group.get(GROUP_OFFSET)]
        for chunk in group[GROUP_CHUNKS].value.members:
            offsets.append(chunk.get(CHUNK_OFFSET))
            offsets += map(chunk[CHUNK_COLUMN].value.get, COLUMN_OFFSETS)
        for offset in offsets:
            if offset and offset.value:  # 0 stands for none
                offset.value += distance
        yield group[GROUP_ROW_COUNT].value, thrift.encode(group)


def _common_schema(team: Team, own: pa.Schema, has_rows: bool) -> pa.Schema:
    """That of the ranks with rows, if there are any."""
    schemas = [schema for schema in team.allgather(own if has_rows else None) if schema]
    if any(schema != schemas[0] for schema in schemas):
        raise RuntimeError(f"the ranks' rows differ in their types: {set(map(str, schemas))}")
    return schemas[0] if schemas else own


def _ending(schema: pa.Schema, groups: list[tuple[int, bytes]]) -> bytes:
    footer = thrift.decode(_encoded(schema.empty_table())[1])
    footer[FILE_ROWS].value = sum(rows for rows, _ in groups)
    footer[FILE_GROUPS].value = thrift.List(thrift.STRUCT, [entry for _, entry in groups])
    data = thrift.encode(footer)
    return data + len(data).to_bytes(LENGTH_BYTES, "little") + MAGIC
