"""Open a saved result."""

from os import PathLike
from pathlib import Path

from mpi4py import MPI

from mpimine.core.result import Core
from mpimine.dbscan.api import DBSCAN
from mpimine.dbscan.result import Clusters
from mpimine.io import hdf5
from mpimine.itemsets.result import Itemsets
from mpimine.parallel.team import Team
from mpimine.rules.result import Rules


def load(path: str | PathLike[str]) -> Core | Itemsets | Rules | DBSCAN:
    """A saved HDF5 result, as the object that its job's function returns. Not collective: the caller gets all of it.

    >>> import tempfile
    >>> from mpimine.core import find_core
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     find_core({"a": [0, 1], "d": ["n", "y"]}).save(f"{folder}/core.h5")
    ...     load(f"{folder}/core.h5").core
    ['a']
    """
    with hdf5.opened_result(Path(path)) as file:
        job = hdf5.job_of(file)
        if job == "itemsets":
            return Itemsets.read(Team(MPI.COMM_SELF), file)
        if job == "dbscan":
            return DBSCAN.from_result(Clusters.read(file))
        return Core.read(file) if job == "core" else Rules.read(file)
