"""`apply` as a Python function."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from mpi4py import MPI

from mpimine._framework.calls import agreed_options, takes
from mpimine._framework.results import Result
from mpimine._framework.runner import run_job
from mpimine._io.columns.schema import ColumnNames
from mpimine._mpi.team import Team
from mpimine.apply.driver import ModelAndData
from mpimine.apply.job import JOB
from mpimine.apply.options import ApplyOptions
from mpimine.apply.result import Applied


@takes(ApplyOptions)
def apply(
    model: Any,
    data: Any,
    *,
    keep: ColumnNames | None = None,
    top: int = 5,
    fill: str | None = None,
    rank_by: str | None = None,
    evaluate: bool = False,
    explain: bool = False,
    missing: str = "refuse",
    angles: str | None = None,
    wrap: bool = False,
    layout: str | None = None,
    basket_column: ColumnNames | None = None,
    item_column: str | int | None = None,
    item_delimiter: str | None = None,
    quantity: str | int | None = None,
    columns: ColumnNames | None = None,
    ignore: ColumnNames | None = None,
    context: ColumnNames | None = None,
    exclude_item: Any = None,
    discretize: str | None = None,
    bins: int | None = None,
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
    scratch: str | PathLike[str] | None = None,
    estimate: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_every: float = 60,
    n_jobs: int | None = None,
    progress: bool = False,
    comm: MPI.Comm | None = None,
) -> Applied:
    """Pass new data through a model: recommend, reduce, classify or label. Collective.

    Parameters
    ----------
    model : result, fitted estimator or path
        What a job returned, or the HDF5 file that it was saved in.
    data : path or rows
        A path that all ranks read, or this rank's own baskets, frame or array.
    {options}

    Returns
    -------
    applied : Applied
        Its rows follow the order of the input, and are spread over the ranks.

    Examples
    --------
    >>> import mpimine
    >>> baskets = [["tea", "jam"], ["tea", "jam"], ["tea"]]
    >>> rules = mpimine.rules.association_rules(baskets, min_count=2)
    >>> mpimine.apply(rules, [["egg"], ["jam"]]).to_pandas()[["basket", "item"]].values.tolist()
    [[1, 'tea']]
    """
    keywords = dict(locals())
    if comm is None and isinstance(model, Result) and model.comm.size > 1:
        comm = model.comm
    with Team(comm) as team:
        options = agreed_options(team, ApplyOptions, data, keywords)
        team.require_same(model=model if isinstance(model, str | PathLike) else type(model))
        return run_job(team, JOB, ModelAndData(model, data), options)
