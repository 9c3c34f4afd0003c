"""A figure's caption, which names the job, its options, the data and the machine."""

import shlex

from mpimine.scaling.plan import Setting, Sweep
from mpimine.scaling.runs import Run
from mpimine.scaling.table import Row, formula, is_mostly_start_up


def caption_of(
    sweep: Sweep,
    experiment: str,
    options: list[str],
    runs: dict[Setting, list[Run]],
    rows: list[Row],
) -> str:
    """Write the caption of one experiment. `options` are the job's at size 1."""
    own = [run for setting in sweep.settings(experiment) for run in runs[setting]]
    rows = [row for row in rows if row["experiment"] == experiment]
    data = sweep.input.resolve().name if sweep.input else f"{sweep.base_rows:,} synthetic rows"
    command = shlex.join(["mpimine", sweep.job, *options])
    hosts = own[-1]["hosts"]  # of a run with the most ranks
    cpus = sum(host["cores"] for host in hosts.values())
    repeats = (
        f"the {'' if sweep.repeats % 2 else 'lower '}median of {sweep.repeats} runs; "
        "error bars span the fastest and the slowest run"
        if sweep.repeats > 1
        else "from a single run"
    )
    ratio = formula(experiment, sweep.baseline)
    sentences = [
        f"{experiment.capitalize()}, {ratio}, of {command} on {data}.",
        own[0]["growth"],
        f"T is the wall time, start-up included, and is {repeats}.",
        f"{rows[-1]['ranks']} rank(s) ran on {len(hosts)} host(s), with {cpus} logical CPU(s).",
        *(f"Machine: {name}." for name in dict.fromkeys(run["machine"] for run in own)),
    ]
    if slow := sum(map(is_mostly_start_up, rows)):
        sentences.append(f"Start-up is most of the time at {slow} of {len(rows)} settings.")
    return " ".join(filter(None, sentences))
