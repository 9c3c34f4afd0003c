"""Public names that load on first use.

`python -m` imports a package before its `__main__`, and a command must set its thread count before NumPy loads.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, **module_of: str) -> Callable[[str], Any]:
    """A module `__getattr__` that finds each name in the given submodule of `package`."""

    def find(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of[name]}"), name)

    return find
