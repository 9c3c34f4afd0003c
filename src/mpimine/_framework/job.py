"""`Job`: all that the commands, `save` and `load` know of a job. Each job.py fills one in.

Functions that only some runs need, or that import a heavy library, are given through `lazy.later`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from mpimine._framework.estimates import Estimate
from mpimine._framework.layout import ResultLayout
from mpimine._mpi.team import Team
from mpimine._utils.options import Options
from mpimine._utils.records import record

if TYPE_CHECKING:
    import h5py
    import pyarrow as pa

    from mpimine._io.write.shown import ShownTable

SAMPLES = Path(__file__).parent.parent / "samples"

OptionsT = TypeVar("OptionsT", bound=Options)
ResultT = TypeVar("ResultT")
Rows = Iterator["pa.Table"]  # this rank's, in at least one block, which may be empty


@record(frozen=True)
class SampleInput:
    """What a command runs on when it is given no INPUT."""

    path: Path
    options: Mapping[str, Any]  # those that suit it; the user's own outrank them
    instead: Sequence[str] = ()  # options that, if given, take the place of all of those


@record(frozen=True)
class Report:
    """A job's part of a web page."""

    title: str
    add_sections: Callable[[Any, "h5py.File"], None]  # to a `report.markup.Page`


@record(frozen=True)
class Copies:
    """Several copies of an input as one table, for `scaling`."""

    rows: Rows
    arguments: Mapping[str, Any]  # the options that change for this table; None removes one
    growth: str  # a sentence for the caption, which says what the data of size m is


@record(frozen=True)
class Synthetic:
    """An input of any size for `generate`, and how `scaling` grows it or the user's own."""

    rows: int  # unless --rows says otherwise
    data: Callable[[Any], Any]  # from `generate.chunks.Chunks`, a `StoredTable` or `StoredBaskets`
    records: Callable[[Any, Any], Rows] | None = None  # for CSV, where that data is no table
    options: Callable[[int], Mapping[str, Any]] = lambda rows: {}  # those that suit so many rows
    resamples: bool = False  # whether the user's own table may be the source
    counts: Sequence[str] = ()  # options that count rows, and so are multiplied with the data
    # Makes so many copies of the inputs, on one rank. If it is or returns None, they are reread.
    copies: Callable[[Team, list[Path], Any, int], Copies | None] | None = None
    is_spatial: bool = False  # more rows would be denser, so generated data grows by copies too


@record(frozen=True, kw_only=True)
class Job(Generic[OptionsT, ResultT]):
    """One job. Every function that takes a `Team` is collective."""

    options: type[OptionsT]
    run: Callable[[Team, Any, OptionsT], ResultT]  # on a list of paths, or a rank's own data
    describe: Callable[[ResultT], str]
    rows: Callable[[ResultT], Rows]  # for CSV, Parquet and the like
    layout: ResultLayout[ResultT]  # of its HDF5 file and its pickle
    sample: SampleInput
    # For people. Neither is collective. The finding is one or two plain sentences, which open a
    # report, a workbook's second sheet and a notebook's display; by default it is `describe`'s
    # first line. `shown` gives the rows with their ranking, shares and readable conditions.
    finding: Callable[[ResultT], str] | None = None
    shown: Callable[[ResultT], "ShownTable"] | None = None
    report: Report | None = None
    synthetic: Synthetic | None = None
    # Further tables, by the `options.side_file` that says where each goes.
    side_files: Mapping[str, Callable[[ResultT], Rows]] = field(default_factory=dict)
    # Those of them that the result holds, as people read them. A notebook shows these too.
    side_shown: Mapping[str, Callable[[ResultT], "ShownTable"]] = field(default_factory=dict)
    # Formats that only this job's side files have, by suffix.
    side_writers: Mapping[str, Callable[[Team, ResultT, Path], None]] = field(default_factory=dict)
    # Formats that only this job has, by suffix. A writer gets a scratch file and the suffix.
    writers: Mapping[str, Callable[[Team, ResultT, Path, str], None]] = field(default_factory=dict)
    # Refuses, before the work, options that don't go with the command's inputs or its -o.
    check_command: Callable[[Team, OptionsT, list[Path], Path | None], None] | None = None
    as_loaded: Callable[[ResultT], Any] = lambda result: result  # what `load` returns
    # For --estimate, in a job whose options inherit `MemoryOptions`. It reads a sample.
    estimate: Callable[[Team, Any, OptionsT], Estimate] | None = None
    has_checkpoints: bool = False  # whether its search saves its state under --checkpoint
    applier: Callable[..., Any] | None = None  # for `apply`, where the result is a model
    inputs: str = "INPUT"  # in the usage line
    epilog: str | None = None  # under --help
