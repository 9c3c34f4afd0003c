"""HDBSCAN, with one answer whatever the order of the rows."""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.hdbscan.api import HDBSCAN

__all__ = ["HDBSCAN"]
__getattr__, __dir__ = exports(__name__, HDBSCAN="api")
