"""The induce job as a Python function."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpi4py import MPI

from mpimine._framework.calls import run_call, takes
from mpimine._io.columns.schema import ColumnNames
from mpimine._utils.errors import Number
from mpimine.induce.job import JOB
from mpimine.induce.options import InduceOptions
from mpimine.induce.result import DecisionRules


@takes(InduceOptions)
def decision_rules(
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
    min_precision: Number | None = None,
    min_coverage: int = 1,
    max_rules: int | None = None,
    folds: int | None = None,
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
) -> DecisionRules:
    """Find IF-THEN rules that give a table's decision. Collective.

    Parameters
    ----------
    table : path, list of paths, array of shape (rows, columns), dict of columns or data frame
        A path, which all ranks read together; or else this rank's own rows.
    {options}

    Returns
    -------
    rules : DecisionRules
        The same on every rank. `mpimine.apply` classifies new rows with them.

    Examples
    --------
    >>> table = {"fever": [0, 0, 1, 1], "cough": [0, 1, 0, 1], "flu": ["n", "n", "n", "y"]}
    >>> [(rule.conditions, rule.decision) for rule in decision_rules(table)]
    [({'cough': '0'}, 'n'), ({'fever': '0'}, 'n'), ({'fever': '1', 'cough': '1'}, 'y')]
    """
    return run_call(JOB, table, locals())
