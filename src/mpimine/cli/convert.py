"""`mpimine convert`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from mpimine._io.write.formats import HDF5_SUFFIXES
from mpimine._io.write.output import check_output, whole_or_nothing
from mpimine.cli.console import Console
from mpimine.cli.parsing import add_options, add_printing
from mpimine.cli.process import tidy_on_signals
from mpimine.convert.driver import run_convert
from mpimine.convert.options import ConvertOptions


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the inputs, the output and the options."""
    parser.epilog = "Without --layout, the input is a table unless it can only be baskets."
    parser.add_argument("inputs", metavar="INPUT", nargs="+", type=Path, help="files or a folder")
    parser.add_argument("-o", "--output", metavar="FILE.h5", type=Path, required=True)
    add_printing(parser)
    add_options(parser, ConvertOptions)


def run(console: Console, arguments: dict[str, Any]) -> None:
    """Read the inputs, and store them."""
    inputs, output = arguments.pop("inputs"), arguments.pop("output")
    check_output(console, output, HDF5_SUFFIXES, inputs)
    data = run_convert(console, inputs, **arguments)
    console.refuse_if_ambiguous()
    with tidy_on_signals(), whole_or_nothing(console, output) as scratch, console.phase("write"):
        totals = data.write_hdf5(console, scratch, "convert", {"inputs": inputs, **arguments})
    console.show_written(output, totals, data.inputs)
