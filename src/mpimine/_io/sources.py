"""Open any input as a table: find its files, and wrap their format's `Reader` in a `Table`."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from mpimine._io.columns.schema import Vector, columns_of
from mpimine._io.files import InputFile, find_files, paths_in
from mpimine._io.formats import FORMATS
from mpimine._io.options import ReadOptions
from mpimine._io.read.reader import Reader
from mpimine._io.sampling import SampledInput, Source, source_and_sample
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError

VECTOR_ROWS = 30  # the first rows, in which a vector that is spelled as text is looked for
TEXT_OPTIONS = ("header", "no_header", "delimiter", "skip_lines", "skip_footer", "comment")


def open_table(team: Team, source: Source, options: ReadOptions, lists: bool = False) -> Table:
    """`source` is a path, a list of paths, this rank's own rows, or a sample of these. Collective.

    With `lists`, a column that holds lists of numbers stays one column, and is no vector.
    """
    source, sample = source_and_sample(source)
    if paths := paths_in(source):
        return table_in(team, find_files(team, paths), options, lists, sample)
    return table_in_memory(team, source, options, lists, sample)


def table_in_memory(
    team: Team, data: Any, options: ReadOptions, lists: bool, sample: SampledInput | None
) -> Table:
    """As `open_table`, for an array, a frame or a list of rows that the caller holds."""
    from mpimine._io.read.memory import MemoryReader

    warn_of_text_options(team, options, "data in memory")
    options.warn_if_given(team, ["dataset", "encoding"], "the data is in memory")
    return _with_vectors(
        team, MemoryReader(team, data, options.replicated, sample), [], options, lists, sample
    )


def table_in(
    team: Team,
    files: list[InputFile],
    options: ReadOptions,
    lists: bool,
    sample: SampledInput | None,
) -> Table:
    """As `open_table`, for files that have been found."""
    files, options = with_sheets_as_text(team, files, options)
    name = files[0].format
    if options.dataset is not None and not FORMATS[name].has_datasets:
        raise UserError(
            f"--dataset is for HDF5 and workbooks, and {files[0].path} is {name}; leave it out"
        )
    if name != "text":
        warn_of_text_options(team, options, name)
    if FORMATS[name].has_own_encoding:
        options.warn_if_given(team, ["encoding"], f"{name} has an encoding of its own")
    module, _, reader = FORMATS[name].reader.rpartition(".")
    reader_type = getattr(import_module(f"mpimine._io.read.{module}"), reader)
    return _with_vectors(
        team, reader_type(team, files, options, sample), files, options, lists, sample
    )


def _with_vectors(
    team: Team,
    reader: Reader,
    files: list[InputFile],
    options: ReadOptions,
    lists: bool,
    sample: SampledInput | None,
) -> Table:
    """As `table_of`, but text that spells vectors is first marked, where the job allows them."""
    schema = reader.schema
    taken = schema.lists.union(schema.vectors, schema.unreadable)
    texts = [c for c, dtype in enumerate(schema.dtypes) if dtype is None and c not in taken]
    if candidates := [c for c in texts if options.may_spell_vectors(schema.names[c])]:
        _mark_vectors(team, reader, candidates)
    return table_of(team, reader, files, options, lists, sample)


def table_of(
    team: Team,
    reader: Reader,
    files: list[InputFile],
    options: ReadOptions,
    lists: bool,
    sample: SampledInput | None,
) -> Table:
    """A reader's rows as a table, filtered by `--where` and by the format's own conditions."""
    table = Table(team, reader, files, options, lists, sample)
    if conditions := (*options.where, *reader.conditions):
        from mpimine._io.filters.where import Filter

        table.set_filter(Filter(team, table, conditions))
    return table


def with_sheets_as_text(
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


def _mark_vectors(team: Team, reader: Reader, candidates: Sequence[int]) -> None:
    """Enter in the reader's schema those of these columns that hold vectors. Collective."""
    from mpimine._io.columns.vectors import spelled_width

    first = reader.head(list(candidates), VECTOR_ROWS)
    widths = team.broadcast(list(map(spelled_width, columns_of(first[1]))) if first else [])
    for column, width in zip(candidates, widths, strict=False):
        if width:
            reader.schema.vectors[column] = Vector(width, np.dtype(float))
            team.note(
                f"read each cell of the column {reader.schema.names[column]!r} as a vector of "
                f"{width:,} numbers; to use other coordinates, name them in --columns"
            )
