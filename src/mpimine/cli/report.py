"""`mpimine report`, and a job's `--report`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from mpimine._framework.results import check_result
from mpimine._io.write.formats import REPORT_SUFFIXES
from mpimine._io.write.output import check_output
from mpimine.cli.console import Console
from mpimine.cli.parsing import add_printing
from mpimine.cli.process import tidy_on_signals
from mpimine.report.saving import write_report


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the result and the page."""
    add = parser.add_argument
    add("result", metavar="RESULT.h5", type=Path)
    add("-o", "--output", "--report", metavar="FILE.html", type=Path, help="default: RESULT.html")
    add_printing(parser)


def run(console: Console, arguments: dict[str, Any]) -> None:
    """Make the page of a saved result."""
    result = arguments["result"]
    output = arguments.get("output", result.parent / f"{result.stem}.html")
    check_output(console, output, REPORT_SUFFIXES, [result])
    with tidy_on_signals(), console.phase("report"):
        check_result(console, result)
        write_report(console, result, output)
    console.show({"report": str(output)} | console.run_summary(), f"Wrote {output}")
