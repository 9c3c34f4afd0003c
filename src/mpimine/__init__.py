"""Exact data mining on MPI: see `mpimine.core`, `mpimine.itemsets`, `mpimine.rules` and `mpimine.dbscan`."""

from typing import TYPE_CHECKING

from mpimine.errors import UserError
from mpimine.lazy import exports

if TYPE_CHECKING:
    from mpimine.results import load

__version__ = "0.1.0"
__all__ = ["UserError", "load"]
__getattr__ = exports(__name__, load="results")
