"""The commands: the registry's jobs, and the tools that work with any of them."""

from argparse import ArgumentParser
from importlib import import_module
from typing import Any, Protocol

from mpimine._framework.registry import JOBS
from mpimine._utils.errors import UserError, listed

# Each is the module of that name in this package.
TOOLS = {
    "convert": "turn any input into the HDF5 layout that reads fastest",
    "generate": "write a seeded, synthetic input of any size",
    "scaling": "measure speedup, scaleup and sizeup",
    "report": "make a web page from a saved result",
    "doctor": "check MPI, the launcher and the file system",
}


class Command(Protocol):
    """A tool's module, or a `JobCommand`."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare what it takes."""

    def run(self, console: Any, arguments: dict[str, Any]) -> None:
        """Do the work, on a `Console`. `arguments` holds only those that were given."""


def purposes() -> dict[str, str]:
    """What each command is for."""
    return JOBS | TOOLS


def find_command(name: str) -> Command:
    """Import a command, and all that it needs."""
    if name in JOBS:
        return import_module("mpimine.cli.job").JobCommand(name)
    if name in TOOLS:
        return import_module(f"mpimine.cli.{name}")
    if name.startswith("-"):  # as in `mpimine -n 4 dbscan`, by analogy with mpirun
        raise UserError("options go after the command, as in `mpimine dbscan FILE -n 4`")
    raise UserError(f"there is no such command; pick one of {listed(list(purposes()))}")
