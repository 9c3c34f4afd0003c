"""HDBSCAN, with one answer whatever the order of the rows.

To follow a run, read driver.py and then `algorithm/__init__.py`. The other files are as in
`dbscan`; saved_model.py selects clusters anew from a saved tree, validity.py scores a selection,
and new_points.py labels new points.
"""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.hdbscan.api import HDBSCAN

__all__ = ["HDBSCAN"]
__getattr__, __dir__ = exports(__name__, HDBSCAN="api")
