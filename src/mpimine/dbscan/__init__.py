"""DBSCAN, with scikit-learn's labels."""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.dbscan.api import DBSCAN

__all__ = ["DBSCAN"]
__getattr__, __dir__ = exports(__name__, DBSCAN="api")
