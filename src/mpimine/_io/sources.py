"""Open any input as a table: find its files, and wrap their format's `Reader` in a `Table`."""

from importlib import import_module
from typing import Any

from mpimine._io.columns.reader import Reader
from mpimine._io.columns.text_vectors import mark_vectors
from mpimine._io.files import InputFile, find_files, paths_in
from mpimine._io.formats import FORMATS
from mpimine._io.options import ReadOptions
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError

TEXT_OPTIONS = ("header", "no_header", "delimiter", "skip_lines", "skip_footer", "comment")


def open_table(team: Team, source: Any, options: ReadOptions, lists: bool = False) -> Table:
    """`source` is a path, a list of paths, or this rank's own rows. Collective.

    With `lists`, a column that holds lists of numbers stays one column, and is no vector.
    """
    if paths := paths_in(source):
        return table_in(team, find_files(team, paths), options, lists)
    from mpimine._io.read.memory import MemoryReader

    warn_of_text_options(team, options, "data in memory")
    options.warn_if_given(team, ["dataset", "encoding"], "the data is in memory")
    return _table(team, MemoryReader(team, source, options.replicated), [], options, lists)


def table_in(
    team: Team, files: list[InputFile], options: ReadOptions, lists: bool = False
) -> Table:
    """As `open_table`, for files that have been found."""
    files, options = unpacked(team, files, options)
    name = files[0].format
    if options.dataset is not None and name != "HDF5":
        raise UserError(
            f"--dataset is for HDF5 and workbooks, and {files[0].path} is {name}; leave it out"
        )
    if name != "text":
        warn_of_text_options(team, options, name)
    if name in ("Parquet", "LAS"):
        options.warn_if_given(team, ["encoding"], f"{name} has an encoding of its own")
    module, _, reader = FORMATS[name].reader.rpartition(".")
    reader_type = getattr(import_module(f"mpimine._io.read.{module}"), reader)
    return _table(team, reader_type(team, files, options), files, options, lists)


def _table(
    team: Team, reader: Reader, files: list[InputFile], options: ReadOptions, lists: bool
) -> Table:
    schema = reader.schema
    taken = schema.lists.union(schema.vectors, schema.unreadable)
    texts = [c for c, dtype in enumerate(schema.dtypes) if dtype is None and c not in taken]
    if candidates := [c for c in texts if options.may_spell_vectors(schema.names[c])]:
        mark_vectors(team, reader, candidates)
    return Table(team, reader, files, options, lists)


def unpacked(
    team: Team, files: list[InputFile], options: ReadOptions
) -> tuple[list[InputFile], ReadOptions]:
    """A workbook's sheet as text, with the options that read it; other files as they are."""
    if files[0].format != "Excel":
        return files, options
    from mpimine._io.read.excel import sheets_as_text

    return sheets_as_text(team, files, options)


def warn_of_text_options(team: Team, options: ReadOptions, what: str) -> None:
    """Say that options for text, if any were given, do nothing for `what` the input is."""
    options.warn_if_given(team, TEXT_OPTIONS, f"the input is {what}, not text")
