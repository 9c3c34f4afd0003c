"""Pass new data through a saved result. `mpimine.apply(...)` calls `mpimine.apply.apply`.

`driver` loads the model and collects the output. What happens to a row is up to the model's job,
whose `predict.py` has a subclass of `applier.Applier`.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.apply.api import apply
    from mpimine.apply.result import Applied

__all__ = ["Applied", "apply"]
__getattr__, __dir__ = exports(__name__, apply="api", Applied="result")


class _CallablePackage(ModuleType):
    """`python -m mpimine.apply` makes that name a package, so the package is the function too."""

    @property
    def __wrapped__(self) -> Any:  # where `inspect` and editors look for the signature
        return import_module("mpimine.apply.api").apply

    def __call__(self, *arguments: Any, **keywords: Any) -> "Applied":
        return self.__wrapped__(*arguments, **keywords)


sys.modules[__name__].__class__ = _CallablePackage
