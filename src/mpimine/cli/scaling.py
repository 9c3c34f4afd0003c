"""`mpimine scaling`, the one command that doesn't run under MPI."""

import json
from argparse import ArgumentParser
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mpimine._framework.registry import JOBS
from mpimine._utils.errors import UserError
from mpimine.cli.parsing import add_printing, parse
from mpimine.cli.process import complain, print_note, print_result
from mpimine.scaling.plan import EXPERIMENTS, Sweep
from mpimine.scaling.runs import RunFailed, measure, submit
from mpimine.scaling.table import describe, tabulate, write_csv


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the fields of a `Sweep`, and how to submit it."""
    parser.epilog = (
        "The job's own options follow a lone `--`. "
        "Run this without mpirun: it starts the jobs itself."
    )
    add = parser.add_argument
    add("job", choices=JOBS)
    input_help = "repeated to grow the data (default: generated data)"
    add("input", metavar="INPUT", nargs="?", type=Path, default=None, help=input_help)
    output_help = "for the table, the plots and the runs (default: scaling-JOB)"
    add("-o", "--output", metavar="FOLDER", type=Path, help=output_help)
    add("--experiments", nargs="+", choices=EXPERIMENTS, help="default: all three")
    add("--ranks", metavar="P", nargs="+", type=int, help="1 is always among them (default: 1 2 4)")
    sizes_help = "for sizeup, multiples of the data (default: 1 2 4)"
    add("--sizes", metavar="M", nargs="+", type=int, help=sizes_help)
    add("--rows", metavar="N", type=int, help="of generated data at size 1 (default: as generate)")
    add("--repeats", metavar="N", type=int, help="runs, of which the median counts (default: 3)")
    add("--launcher", metavar="COMMAND", help="to which `-n P` is added (default: mpirun)")
    add("--slurm", action="store_true", help="submit the sweep as one SLURM job")
    sbatch_help = "for that job, as in --sbatch=--time=30; may be repeated"
    add("--sbatch", metavar="OPTION", action="append", help=sbatch_help)
    add_printing(parser)


def run_alone(words: list[str]) -> int:
    """Returns the exit status."""
    cut = words.index("--") if "--" in words else len(words)
    arguments = parse("scaling", words[:cut], lambda message: print_note(f"warning: {message}"))
    try:
        print_result(arguments.get("help") or _sweep(words[cut + 1 :], arguments))
    except (RunFailed, OSError) as error:
        complain("scaling", error)
        return 1 if isinstance(error, RunFailed) else 2
    return 0


def _sweep(job_options: list[str], arguments: dict[str, Any]) -> str:
    as_json, quiet = arguments.pop("json", False), arguments.pop("quiet", False)
    slurm, sbatch = arguments.pop("slurm", False), arguments.pop("sbatch", [])
    sweep = Sweep(job_options=job_options, **arguments)
    if not find_spec("matplotlib"):
        raise UserError("the plots need matplotlib; install it, or mpimine's `plots` extra")
    if slurm or sbatch:
        number = submit(sweep, sbatch)
        if as_json:
            return json.dumps({"slurm_job": number})
        return f"Submitted SLURM job {number}; see {sweep.folder}"
    from mpimine.scaling.plots import write_plots

    rows = tabulate(sweep, measure(sweep, (lambda line: None) if quiet else print_note))
    write_csv(rows, sweep.folder / "scaling.csv")
    write_plots(rows, sweep.folder)
    return json.dumps({"points": rows}) if as_json else describe(rows, sweep.folder)
