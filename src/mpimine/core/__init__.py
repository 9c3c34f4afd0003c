"""The rough-set core and reducts of a decision table.

`driver` runs the steps, and `algorithm` explains them.
"""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.core.api import find_core, find_reduct
    from mpimine.core.result import Core
    from mpimine.core.selector import ReductSelector

__all__ = ["Core", "ReductSelector", "find_core", "find_reduct"]
__getattr__, __dir__ = exports(
    __name__, find_core="api", find_reduct="api", Core="result", ReductSelector="selector"
)
