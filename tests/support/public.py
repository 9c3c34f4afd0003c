"""The Python face: every public function and class."""

from importlib import import_module
from inspect import getmembers, isfunction

import mpimine
from mpimine._framework.registry import JOBS


def public_names():
    """By dotted name."""
    found = {}
    for package in [mpimine, *(import_module(f"mpimine.{job}") for job in JOBS)]:
        for name in package.__all__:
            if package is not mpimine or name not in JOBS:
                found[f"{package.__name__}.{name}"] = getattr(package, name)
    return found


def with_methods(names):
    """And each class's public methods."""
    found = {}
    for name, public in names.items():
        found[name] = public
        members = getmembers(public, isfunction) if isinstance(public, type) else []
        found |= {f"{name}.{own}": method for own, method in members if not own.startswith("_")}
    return found
