"""Time a command of ours, or a peer's function, each in processes of its own."""

import json
import multiprocessing
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

FOLDER = Path(__file__).parent.parent / "build/benchmarks"
RESULT = FOLDER / "result.h5"
MPIRUN = shutil.which("mpirun", path=Path(sys.executable).parent) or "mpirun"
CORES = 2  # our ranks, and a peer's threads
REPEATS = 3
LONG_SECONDS = 10  # a run that takes longer isn't repeated

Row = dict[str, str]


class Run(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process
    answer: Any


def median_of(once: Callable[[], Run]) -> Run:
    runs = [once()]
    runs += [once() for _ in range(REPEATS - 1) if runs[0].seconds < LONG_SECONDS]
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def mpimine(
    command: str,
    *words: object,
    ranks: int = CORES,
    output: Path = RESULT,
    cgroup: Path | None = None,
    traces: Path | None = None,
) -> Run:
    """The clock covers the whole command, with launch and writing. The answer is its JSON.

    With `traces`, the ranks record their steps in that folder.
    """
    FOLDER.mkdir(parents=True, exist_ok=True)
    output.unlink(missing_ok=True)
    program = ["benchmarks.tracing", traces, command] if traces else [f"mpimine.{command}"]
    launch = [MPIRUN, "-n", ranks, sys.executable, "-m", *program]
    line = [*launch, *words, "--json", "-q", "-o", output]
    if cgroup:
        line = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs", *line]
    started = perf_counter()
    summary = json.loads(subprocess.check_output(list(map(str, line)), stdin=subprocess.DEVNULL))
    return Run(perf_counter() - started, max(summary["peak_memory_bytes"]) / 1e6, summary)


def in_new_process(work: Callable[..., tuple[float, Any]], *arguments: Any) -> Run:
    """`work` returns when its clock started, and its answer."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, work, *arguments).result()


def _timed(work: Callable[..., tuple[float, Any]], *arguments: Any) -> Run:
    started, answer = work(*arguments)
    seconds = perf_counter() - started
    # getrusage would count the parent's peak too.
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return Run(seconds, int(kilobytes) * 1024 / 1e6, answer)


def require_equal(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        sys.exit(f"{what}: mpimine's answer is {ours}, and the reference's is {theirs}")


def print_table(title: str, rows: Iterator[Row]) -> None:
    """In Markdown, each row as soon as it is measured."""
    first = next(rows)
    print(f"\n{title}\n\n| {' | '.join(first)} |\n{'|---' * len(first)}|")
    for row in chain([first], rows):
        print(f"| {' | '.join(row.values())} |", flush=True)
