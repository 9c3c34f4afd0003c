"""`mpimine report`, and a job's `--report`."""

from argparse import ArgumentParser
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mpimine._framework.results import check_result
from mpimine._io.write.output import check_output, whole_or_nothing
from mpimine._utils.errors import UserError
from mpimine.cli.console import Console
from mpimine.cli.parsing import add_printing
from mpimine.cli.process import tidy_on_signals

REPORT_SUFFIXES = (".html", ".htm")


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
    check_report(console, output, [result])
    with tidy_on_signals(), console.phase("report"):
        check_result(console, result)
        write_report(console, result, output)
    console.show({"report": str(output)} | console.run_summary(), f"Wrote {output}")


def check_report(console: Console, path: Path, inputs: list[Path]) -> None:
    """Refuse now a page that couldn't be made after the work."""
    if not find_spec("matplotlib"):
        raise UserError("a report needs matplotlib; install it, or mpimine's `plots` extra")
    check_output(console, path, REPORT_SUFFIXES, inputs)


def write_report(console: Console, result: Path, path: Path) -> None:
    """Rank 0 makes the page. Collective."""
    with whole_or_nothing(console, path) as scratch:
        if console.is_root:
            from mpimine.report.page import page_of

            scratch.write_text(page_of(result), encoding="utf-8")
