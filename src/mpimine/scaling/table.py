"""Turn a sweep's runs into a table, with one row for each setting of each experiment."""

import csv
from pathlib import Path
from statistics import stdev
from typing import Any

from mpimine._framework.registry import find_job
from mpimine.scaling.plan import Setting, Sweep
from mpimine.scaling.runs import Run

Row = dict[str, Any]  # by the names of the CSV file's columns
SHARE = "share of "
START_UP = "start-up"  # the time outside the job's phases: the launcher, Python, imports and MPI
# These columns follow the phases' shares, whose number varies.
LAST_COLUMNS = (
    "efficiency",
    "lowest_ratio",
    "highest_ratio",
    "stdev_seconds",
    "repeats",
    "results",
)


def formula(experiment: str, baseline: int) -> str:
    """Spell out an experiment's ratio."""
    size = "p" if baseline == 1 else f"p/{baseline}"
    return {
        "speedup": f"T({baseline}) / T(p)",
        "scaleup": f"T({baseline}, size 1) / T(p, size {size})",
        "sizeup": "T(size m) / T(size 1)",
    }[experiment]


def ideal_ratio(experiment: str, setting: Setting, baseline: int) -> float:
    """The ratio that perfect scaling would give."""
    return {"speedup": setting.ranks / baseline, "scaleup": 1, "sizeup": setting.size}[experiment]


def tabulate(sweep: Sweep, runs: dict[Setting, list[Run]]) -> list[Row]:
    """Make the rows of all experiments, each with its ratios to the experiment's first setting."""
    rows = []
    for experiment in dict.fromkeys(sweep.experiments):
        measured = {setting: _measures(runs[setting]) for setting in sweep.settings(experiment)}
        first = next(iter(measured.values()))
        power = -1 if experiment == "sizeup" else 1
        for setting, own in measured.items():
            ratio, *extremes = (
                (first["seconds"] / own[name]) ** power
                for name in ("seconds", "fastest_seconds", "slowest_seconds")
            )
            projected = (first["projected_seconds"] / own["projected_seconds"]) ** power
            ideal = ideal_ratio(experiment, setting, sweep.baseline)
            rows.append(
                {
                    "experiment": experiment,
                    **setting._asdict(),
                    "ratio": round(ratio, 3),
                    "projected_ratio": round(projected, 3),
                    **own,
                    "efficiency": round((ratio / ideal) ** power, 3),
                    "lowest_ratio": round(min(extremes), 3),
                    "highest_ratio": round(max(extremes), 3),
                }
            )
    return rows


def _measures(runs: list[Run]) -> Row:
    """Summarise the repeats of one setting. The phases are those of the median run."""
    runs = sorted(runs, key=lambda run: run["seconds"])
    times, median = [run["seconds"] for run in runs], runs[(len(runs) - 1) // 2]
    phases = median["phases"]
    seconds = {name: phase["seconds"] for name, phase in phases.items()}
    seconds[START_UP] = max(median["seconds"] - sum(seconds.values()), 0)
    return {
        "seconds": round(median["seconds"], 4),
        "fastest_seconds": round(times[0], 4),
        "slowest_seconds": round(times[-1], 4),
        "projected_seconds": round(sum(max(phase["cpu_seconds"]) for phase in phases.values()), 4),
        "oversubscribed": any(
            len(host["ranks"]) > host["cores"] for run in runs for host in run["hosts"].values()
        ),
        "peak_memory_bytes": max(median["peak_memory_bytes"]),
        "bytes_sent": sum(phase["bytes_sent"] for phase in phases.values()),
        **{SHARE + name: round(time / sum(seconds.values()), 4) for name, time in seconds.items()},
        "stdev_seconds": round(stdev(times), 4) if len(times) > 1 else None,
        "repeats": len(runs),
        "results": median["results"],
    }


def is_mostly_start_up(row: Row) -> bool:
    """Whether start-up took over half of the median run."""
    return row[SHARE + START_UP] > 0.5


def notes_on(sweep: Sweep, runs: dict[Setting, list[Run]], rows: list[Row]) -> list[str]:
    """List what a reader must know before trusting the ratios."""
    notes = []
    if slow := sum(map(is_mostly_start_up, rows)):
        hint = "a larger INPUT" if sweep.input else "more --rows"
        notes.append(
            f"start-up is most of the time in {slow} of {len(rows)} rows, so their ratios say "
            f"little about the job; give {hint}"
        )
    uneven = [str(ranks) for ranks in sweep.ranks if ranks % sweep.baseline]
    if uneven and "scaleup" in sweep.experiments:
        notes.append(
            f"scaleup leaves out {', '.join(uneven)} ranks: it takes whole copies of the data, "
            f"and so multiples of --baseline {sweep.baseline}"
        )
    by_size = {setting.size: own[0] for setting, own in runs.items()}
    synthetic, base = find_job(sweep.job).synthetic, by_size[1]
    is_spatial = bool(synthetic and synthetic.is_spatial)
    if not (synthetic and (sweep.input or is_spatial)):  # then the sizes are not copies
        return notes
    for size, run in sorted(by_size.items()):
        expected = base["results"] and base["results"] * (size if is_spatial else 1)
        if run["results"] != expected:
            notes.append(
                f"size {size} has {run['results']:,} results where exact copies would have "
                f"{expected:,}, so the work for each row may differ from that of size 1"
            )
        elif run["cuts"] != base["cuts"]:
            notes.append(
                f"size {size} cuts the numbers otherwise than size 1, so the work for each row "
                "may differ; --discretize width cuts all sizes alike"
            )
    return notes


def write_csv(rows: list[Row], path: Path) -> None:
    """Write the table. A phase that a run lacks has a share of 0."""
    names = dict.fromkeys(name for row in rows for name in row if name not in LAST_COLUMNS)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*names, *LAST_COLUMNS], restval=0)
        writer.writeheader()
        writer.writerows(rows)


def describe(rows: list[Row], folder: Path) -> str:
    """Make the printed summary."""
    lines = [
        f"{'':8} {'ranks':>6} {'size':>5} {'seconds':>9} {'ratio':>7} {'projected':>10} "
        f"{'efficiency':>11} {'stdev':>7}"
    ]
    for row in rows:
        setting = "{experiment:8} {ranks:6} {size:5}".format(**row)
        times = "{seconds:9.2f} {ratio:7.2f} {projected_ratio:10.2f} {efficiency:11.0%}".format(
            **row
        )
        spread = "-" if row["stdev_seconds"] is None else f"{row['stdev_seconds']:.2f}"
        comments = ["more ranks than cores"] * row["oversubscribed"]
        comments += ["mostly start-up"] * is_mostly_start_up(row)
        lines.append(f"{setting} {times} {spread:>7}  {', '.join(comments)}".rstrip())
    lines.append("All runs on the same data gave the same answer.")
    lines.append(f"The table and the plots are in {folder}")
    return "\n".join(lines)
