"""Read an input as a table or as baskets, ready to be stored."""

from pathlib import Path
from typing import Any

from mpimine._data.baskets.collect import read_baskets
from mpimine._data.baskets.layouts.lines import is_ragged_text
from mpimine._data.baskets.layouts.ragged import find_group
from mpimine._data.baskets.options import BasketOptions
from mpimine._framework.budget import open_workspace
from mpimine._io.files import find_files
from mpimine._io.hdf5.nodes import NoSuchNode
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._io.write.column_types import store_table
from mpimine._io.write.inputs import StoredBaskets, StoredTable
from mpimine._memory.options import MemoryOptions
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine.convert.lists import holds_item_lists


def run_convert(team: Team, paths: list[Path], **keywords: Any) -> StoredTable | StoredBaskets:
    """The input, ready to be written. `keywords` are those `ConvertOptions` that were given."""
    reading = ReadOptions.pop_from(keywords)
    open_workspace(team, MemoryOptions.pop_from(keywords))
    is_table = keywords.get("layout") == "table"
    if is_table and len(keywords) > 1:
        raise UserError(
            "--layout table keeps every column; the options for baskets don't go with it"
        )
    if "context" in keywords:
        raise UserError(
            "stored baskets can't mark the items of --context; store the input with "
            "--layout table, and give --context when you mine it"
        )
    with team.phase("read"):
        if is_table or not (keywords or _holds_baskets(team, paths, reading)):
            return store_table(team, open_table(team, paths, reading))
        baskets = read_baskets(team, paths, BasketOptions(**keywords), reading)
        return StoredBaskets(baskets.names.texts(), baskets.blocks, baskets.inputs)


def _holds_baskets(team: Team, paths: list[Path], reading: ReadOptions) -> bool:
    """Whether the first file can't be a table. Collective."""
    file = find_files(team, paths)[0]
    if file.format == "HDF5":
        return team.on_root(lambda: _has_offsets(file.path, reading.dataset))
    if file.format == "Parquet":
        return team.on_root(lambda: holds_item_lists(team, file, reading))
    return file.format == "text" and team.on_root(lambda: is_ragged_text(file, reading))


def _has_offsets(path: Path, dataset: str | None) -> bool:
    try:
        return find_group(path, dataset) is not None
    except NoSuchNode:  # a later file of a snapshot may have it
        return False
