"""Run a sweep's jobs. Each finished run is a file, so that a sweep can be taken up again."""

import hashlib
import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import h5py
import numpy as np

from mpimine import __version__
from mpimine._utils.arrays import spans
from mpimine._utils.errors import UserError
from mpimine.scaling.plan import Point, Sweep

Run = dict[str, Any]


class RunFailed(Exception):
    """A job crashed, or two jobs disagree."""


def measure(sweep: Sweep, say: Callable[[str], None]) -> dict[Point, list[Run]]:
    """Each point's runs, made now or found in the folder. `say` gets a line of progress."""
    _claim_folder(sweep)
    points = sorted(
        {point for experiment in sweep.experiments for point in sweep.points(experiment)}
    )
    runs: dict[Point, list[Run]] = {point: [] for point in points}
    answers: dict[int, tuple[str, Path]] = {}
    for repeat in range(
        sweep.repeats
    ):  # outermost, so that a busy spell doesn't spoil all runs of one point
        for point in points:
            path = (
                sweep.folder / "runs" / f"ranks{point.ranks}-size{point.size}-run{repeat + 1}.json"
            )
            if not path.exists():
                say(
                    f"{point.ranks} rank(s), size {point.size}, run {repeat + 1} of {sweep.repeats}"
                )
                _write_whole(path, _run_once(sweep, point))
            runs[point].append(json.loads(path.read_text()))
            answer, first = answers.setdefault(point.size, (runs[point][-1]["answer"], path))
            if runs[point][-1]["answer"] != answer:
                raise RunFailed(
                    f"the answers of {first} and {path} differ, though their data is the same"
                )
    return runs


def _claim_folder(sweep: Sweep) -> None:
    stamp = [sweep.input.stat().st_size, sweep.input.stat().st_mtime_ns] if sweep.input else None
    settings = {
        "version": __version__,
        "job": sweep.job,
        "options": sweep.job_options,
        "input": [str(sweep.input.resolve()), stamp] if sweep.input else None,
        "rows": sweep.base_rows,
    }
    path = sweep.folder / "settings.json"
    if (
        path.exists()
        and json.loads(path.read_text()) != settings
        and any(sweep.folder.glob("runs/*.json"))
    ):
        raise UserError(
            f"{sweep.folder} holds a sweep with other data or options; pick another folder with -o"
        )
    (sweep.folder / "runs").mkdir(parents=True, exist_ok=True)
    _write_whole(path, settings)


def _write_whole(path: Path, content: dict[str, Any]) -> None:
    path.with_suffix(".partial").write_text(json.dumps(content))
    path.with_suffix(".partial").replace(path)


def _run_once(sweep: Sweep, point: Point) -> Run:
    inputs, result = _inputs(sweep, point.size), sweep.folder.resolve() / "result.h5"
    result.unlink(missing_ok=True)
    command = [*sweep.launch(point.ranks, sweep.job), *inputs, *sweep.options_at(point.size)]
    started = perf_counter()
    printed = _run([*command, "--json", "-q", "-o", str(result)])
    seconds = perf_counter() - started
    summary = json.loads(printed)
    kept = {name: summary[name] for name in ("phases", "hosts", "peak_memory_bytes")}
    answer = _digest(result)
    result.unlink()
    return {"seconds": seconds, "answer": answer, **kept}


def _inputs(sweep: Sweep, size: int) -> list[str]:
    if sweep.input:
        return [str(sweep.input.resolve())] * size
    rows = (sweep.base_rows or 0) * size
    path = sweep.folder.resolve() / f"data-{sweep.job}-{rows}.h5"
    if not path.exists():
        generate = sweep.launch(sweep.ranks[-1], "generate")
        _run([*generate, sweep.job, "--rows", str(rows), "-q", "-o", str(path)])
    return [str(path)]


def _run(command: list[str], script: str = "") -> str:
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode:
        problem = UserError if done.returncode == 2 else RunFailed
        said = done.stderr.strip()[-2000:]
        raise problem(f"{shlex.join(command)} ended with status {done.returncode}:\n{said}")
    return done.stdout


def _digest(result: Path) -> str:
    """Of every dataset but the partitions, which are all that the number of ranks may change."""
    digest = hashlib.sha256()

    def add(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and not name.startswith("partitions/"):
            for span in spans(0, len(node), 1 << 20):
                rows = node[span]
                digest.update(
                    repr(rows.tolist()).encode()
                    if rows.dtype == object
                    else np.ascontiguousarray(rows).tobytes()
                )

    with h5py.File(result, locking=False) as file:
        file.visititems(add)
    return digest.hexdigest()


def submit(sweep: Sweep, sbatch_options: list[str]) -> str:
    """Submit one job that holds the most ranks throughout, so that all points share its nodes."""
    _claim_folder(sweep)
    script = (
        "#!/bin/sh\nexec "
        + shlex.join([sys.executable, "-m", "mpimine.scaling", *sweep.words()])
        + "\n"
    )
    log = str(sweep.folder.resolve()).replace("%", "%%") + "/slurm-%j.out"
    options = ["--parsable", "--job-name=mpimine-scaling", f"--output={log}"]
    if not any(option.startswith("--ntasks-per") for option in sbatch_options):
        options.append(f"--ntasks={sweep.ranks[-1]}")  # which would outrank those
    return _run(["sbatch", *options, *sbatch_options], script).strip().split(";")[0]
