"""Exact data mining on MPI. Each job is a subpackage, such as `mpimine.core`."""

from typing import TYPE_CHECKING, Any

from mpimine._framework import old_pickles
from mpimine._framework.registry import JOBS
from mpimine._utils.errors import UserError
from mpimine._utils.lazy import exports, later

if TYPE_CHECKING:
    from mpimine._framework.results import load

__version__ = "0.3.0"
__all__ = ["UserError", "load"]
__all__ += JOBS
__getattr__, __dir__ = exports(__name__, load="_framework.results")
old_pickles.install()


def _restore(kind: str, version: int, state: tuple[Any, ...]) -> Any:
    """The one name of ours that pickles hold. It must keep this name and these arguments."""
    return later("mpimine._framework.pickles", "restore")(kind, version, state)
