"""`mpimine doctor`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from mpimine.cli.console import Console
from mpimine.cli.parsing import add_printing
from mpimine.cli.process import THREAD_VARIABLES, tidy_on_signals
from mpimine.doctor.checks import describe, examine


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the folder to try."""
    help = "where results will go (default: here)"
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help=help)
    add_printing(parser)


def run(console: Console, arguments: dict[str, Any]) -> None:
    """Try everything, and print the findings."""
    with tidy_on_signals():
        findings = examine(console, arguments["folder"], THREAD_VARIABLES)
    findings |= console.run_summary()
    console.show(findings, describe(findings))
