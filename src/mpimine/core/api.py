"""The core job as Python functions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpi4py import MPI

from mpimine._framework.calls import run_call, takes
from mpimine._io.columns.schema import ColumnNames
from mpimine._utils.errors import Number
from mpimine.core.job import JOB
from mpimine.core.options import CoreOptions
from mpimine.core.result import Core


@takes(CoreOptions)
def find_core(
    table: Any,
    *,
    decision: str | int | None = None,
    ignore: ColumnNames | None = None,
    columns: ColumnNames | None = None,
    weight: str | int | None = None,
    missing: str | None = None,
    discretize: str | None = None,
    bins: int | None = None,
    measurements: ColumnNames | None = None,
    criterion: str = "discernibility",
    reduct: bool = False,
    tolerance: Number | None = None,
    prefer: str | None = None,
    all_reducts: bool = False,
    regions: str | Path | None = None,
    where: str | Sequence[str] = (),
    dataset: str | None = None,
    header: bool = False,
    no_header: bool = False,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    skip_lines: int | None = None,
    skip_footer: int | None = None,
    comment: str | None = None,
    missing_words: str | Sequence[str] = (),
    spelling: str | None = None,
    date_format: str | None = None,
    time_unit: str | None = None,
    replicated: bool | None = None,
    memory: int | str | None = None,
    scratch: str | Path | None = None,
    estimate: bool = False,
    checkpoint: str | Path | None = None,
    checkpoint_every: float = 60,
    n_jobs: int | None = None,
    progress: bool = False,
    comm: MPI.Comm | None = None,
) -> Core:
    """Find the attributes that a decision table can't do without. Collective.

    Parameters
    ----------
    table : path, list of paths, array of shape (rows, columns), dict of columns or data frame
        A path, which all ranks read together; or else this rank's own rows.
    {options}

    Returns
    -------
    result : Core
        The same on every rank.

    Examples
    --------
    >>> table = {"fever": [0, 0, 1, 1], "cough": [0, 1, 0, 1], "ward": [7, 7, 7, 7]}
    >>> find_core(table | {"flu": ["n", "n", "n", "y"]}, decision="flu").core
    ['fever', 'cough']
    """
    return run_call(JOB, table, locals())


@takes(CoreOptions)
def find_reduct(
    table: Any,
    *,
    decision: str | int | None = None,
    ignore: ColumnNames | None = None,
    columns: ColumnNames | None = None,
    weight: str | int | None = None,
    missing: str | None = None,
    discretize: str | None = None,
    bins: int | None = None,
    measurements: ColumnNames | None = None,
    criterion: str = "discernibility",
    reduct: bool = True,
    tolerance: Number | None = None,
    prefer: str | None = None,
    all_reducts: bool = False,
    regions: str | Path | None = None,
    where: str | Sequence[str] = (),
    dataset: str | None = None,
    header: bool = False,
    no_header: bool = False,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    skip_lines: int | None = None,
    skip_footer: int | None = None,
    comment: str | None = None,
    missing_words: str | Sequence[str] = (),
    spelling: str | None = None,
    date_format: str | None = None,
    time_unit: str | None = None,
    replicated: bool | None = None,
    memory: int | str | None = None,
    scratch: str | Path | None = None,
    estimate: bool = False,
    checkpoint: str | Path | None = None,
    checkpoint_every: float = 60,
    n_jobs: int | None = None,
    progress: bool = False,
    comm: MPI.Comm | None = None,
) -> Core:
    """Find a minimal set of attributes that does as well as all of them. Collective.

    Parameters
    ----------
    table : path, list of paths, array of shape (rows, columns), dict of columns or data frame
        A path, which all ranks read together; or else this rank's own rows.
    {options}

    Returns
    -------
    result : Core
        As from `find_core`, with the set as `reduct`.

    Examples
    --------
    >>> result = find_reduct({"a": [0, 1], "b": [0, 1], "d": ["n", "y"]})
    >>> result.core, result.reduct
    ([], ['a'])
    """
    return run_call(JOB, table, locals() | {"reduct": True})
