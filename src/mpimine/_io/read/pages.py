"""What it takes to read Parquet. Arrow holds a page and the dictionary of each column at once."""

from typing import Any, BinaryIO

from mpimine._io.files import InputFile
from mpimine._io.room import READING_SHARE, require_memory_to_read
from mpimine._io.write import thrift
from mpimine._memory.workspace import Workspace

BUFFER_BYTES = 256 << 10  # for each column
PAGE_COPIES = 2  # packed and unpacked
HEADER_BYTES = 64 << 10  # at most, of a page
UNPACKED_SIZE = 2  # the field's number in parquet.thrift's PageHeader


def require_pages_to_fit(
    workspace: Workspace, file: InputFile, metadata: Any, groups: range, names: list[str]
) -> None:
    """Refuse pages too large for the budget, judging by the largest of these row groups."""
    group = max(map(metadata.row_group, groups), key=lambda group: group.total_byte_size)
    if PAGE_COPIES * group.total_byte_size <= READING_SHARE * workspace.available_bytes:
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


def _held_bytes(stream: BinaryIO, chunk: Any) -> int:
    """Of a column in a row group, by its dictionary and its first page."""
    held = min(BUFFER_BYTES, chunk.total_compressed_size)
    for offset in filter(None, {chunk.dictionary_page_offset, chunk.data_page_offset}):
        stream.seek(offset)
        held += PAGE_COPIES * thrift.decode(stream.read(HEADER_BYTES))[UNPACKED_SIZE].value
    return held
