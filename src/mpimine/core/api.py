"""The core job as Python functions."""

from typing import Any

from mpi4py import MPI

from mpimine.core.driver import run_core
from mpimine.core.result import Core
from mpimine.io.files import paths_in
from mpimine.parallel.team import Team


def find_core(table: Any, *, comm: MPI.Comm | None = None, **options: Any) -> Core:
    """Find the attributes that a decision table can't do without. Collective.

    `table` is this rank's rows (an array, a list of rows, a dict of columns or a data frame) or a path that all ranks
    read. The options are the command's: `decision`, `ignore`, `columns`, `weight`, `criterion`, `missing`,
    `discretize`, `bins`, `reduct`, `tolerance`, `all_reducts`, and those for reading files.

    >>> table = {"fever": [0, 0, 1, 1], "cough": [0, 1, 0, 1], "ward": [7, 7, 7, 7], "flu": ["n", "n", "n", "y"]}
    >>> find_core(table, decision="flu").core
    ['fever', 'cough']
    """
    with Team(comm) as team:
        team.require_same(path=paths_in(table), **options)
        return run_core(team, table, **options)


def find_reduct(table: Any, *, comm: MPI.Comm | None = None, **options: Any) -> Core:
    """As `find_core`, and also find a minimal set of attributes that does as well as all of them, as `.reduct`.

    >>> result = find_reduct({"a": [0, 1], "b": [0, 1], "d": ["n", "y"]})
    >>> result.core, result.reduct
    ([], ['a'])
    """
    return find_core(table, comm=comm, **{**options, "reduct": True})
