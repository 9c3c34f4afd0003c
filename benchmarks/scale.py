"""Project a job's time on more ranks than there are cores, and see how it grows with the rows.

docs/performance.md has the method. To see one job's costliest steps, name an experiment, or give a
command with its words:

    python -m benchmarks.scale farms
    python -m benchmarks.scale --grow --ranks 8,64 farms
    python -m benchmarks.scale --ranks 19 itemsets chess.dat --target closed --min-count 500
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import log2
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from benchmarks import workloads
from benchmarks.race import run
from benchmarks.running import REPEATS, Row, mpimine, print_table
from benchmarks.workloads import Workload
from mpimine._utils.arrays import Array

# The network that is assumed.
LINK_BYTES_PER_SECOND = 1e9  # for each rank
LEVEL_SECONDS = 3e-6  # a collective has log2(ranks) levels
PEER_SECONDS = 1e-6

FIXED_RANKS = 1, 19
GROWING_RANKS = 8, 64  # the fewer already shuffle, and already take turns on the cores
START_UP_ROWS = 2000
SHOWN_PLACES = 15


class Experiment(NamedTuple):
    """A workload at any size. Its options keep the work for each row the same."""

    workload: Workload  # at its fixed size
    options: Callable[[int], dict[str, Any]]  # for a number of rows
    rows_per_rank: int = 0  # when it grows; 0 if more rows would be no more work

    def words(self, rows: int) -> list[object]:
        return replace(self.workload, rows=rows, options=self.options(rows)).words()


def _dense(job: str, title: str, min_count: int, **options: str) -> Experiment:
    """The answer makes the work here, so the run for start-up asks for a small one."""
    return Experiment(
        replace(workloads.DENSE, title=title, job=job),
        lambda rows: {"min_count": min_count if rows > START_UP_ROWS else rows * 9 // 10} | options,
    )


EXPERIMENTS = {
    "distinct": Experiment(
        replace(workloads.CORE_DISTINCT, title="Core: distinct rows", rows=30_000_000),
        lambda rows: {},
        400_000,
    ),
    "farms": Experiment(
        replace(workloads.RULES, title="Sorted rules: farms", rows=16_000_000),
        lambda rows: {"min_count": max(rows // 2000, 100), "sort": "lift"},
        100_000,
    ),
    "closed": _dense("itemsets", "Closed itemsets: dense baskets", 1900, target="closed"),
    "sorted": _dense("rules", "Sorted rules: dense baskets", 3130, sort="lift"),
    "plane": Experiment(
        replace(workloads.BLOBS, title="DBSCAN: the plane", rows=40_000_000),
        lambda rows: {"eps": 0.005 * (40e6 / rows) ** (1 / 2), "min_samples": 20},
        400_000,
    ),
    "halos": Experiment(
        replace(workloads.HALOS, title="DBSCAN: 3-D, uneven density", rows=30_000_000),
        lambda rows: {"eps": 0.55 * (30e6 / rows) ** (1 / 3), "min_samples": 20},
        250_000,
    ),
    "nested": Experiment(
        replace(workloads.HALOS, title="HDBSCAN: the same", job="hdbscan", rows=8_000_000),
        lambda rows: {"min_cluster_size": 100, "min_samples": 10},
        100_000,
    ),
}


class Projection(NamedTuple):
    """A job's steps after its imports. The arrays are (steps, ranks)."""

    places: list[str]
    cpu_seconds: Array
    link_bytes: Array
    peers: Array
    peak_bytes: list[int]  # by rank

    @property
    def slowest(self) -> Array:
        """For each step, the CPU time of the rank that all others wait for."""
        return self.cpu_seconds.max(axis=1)

    @property
    def network(self) -> Array:
        """For each step, the seconds that its collective takes on the busiest link."""
        ranks = len(self.peak_bytes)
        busiest = (self.link_bytes / LINK_BYTES_PER_SECOND + self.peers * PEER_SECONDS).max(axis=1)
        return (busiest + LEVEL_SECONDS * log2(ranks)) * (ranks > 1)

    @property
    def seconds(self) -> float:
        return float(self.slowest.sum() + self.network.sum())

    @property
    def waiting_seconds(self) -> float:
        """How long a rank waits for slower ones, on average."""
        return float((self.slowest - self.cpu_seconds.mean(axis=1)).sum())

    @property
    def megabytes(self) -> float:
        return max(self.peak_bytes) / 1e6


def _traced(command: str, words: list[object], ranks: int) -> Projection:
    with TemporaryDirectory() as folder:
        summary = mpimine(command, *words, ranks=ranks, traces=Path(folder)).answer
        by_rank = [json.loads(Path(folder, f"{r}.json").read_text())[1:] for r in range(ranks)]
    cpu_seconds, link_bytes, peers = np.array([[s[1:] for s in steps] for steps in by_rank]).T
    places = [place for place, *_ in by_rank[0]]
    return Projection(places, cpu_seconds, link_bytes, peers, summary["peak_memory_bytes"])


def projected(command: str, words: list[object], ranks: int, repeats: int = REPEATS) -> Projection:
    """As if each rank had a core, and the assumed network lay between them.

    A sum of maxima collects every rank's noise, so each rank's step takes its least of the repeats.
    Where timing decides who does what, as in the prefix method, the quickest run counts instead.
    """
    runs = [_traced(command, words, ranks) for _ in range(repeats)]
    quickest = min(runs, key=lambda run: run.seconds)
    if all(_are_alike(run, quickest) for run in runs):
        return quickest._replace(cpu_seconds=np.min([run.cpu_seconds for run in runs], axis=0))
    return quickest


def _are_alike(first: Projection, second: Projection) -> bool:
    return first.places == second.places and np.array_equal(first.link_bytes, second.link_bytes)


def _compared(experiment: Experiment, rank_counts: tuple[int, int], grows: bool) -> Row:
    job, (few, many) = experiment.workload.job, rank_counts
    sizes = [
        experiment.rows_per_rank * r if grows else experiment.workload.rows for r in (few, many)
    ]
    start_up = projected(job, experiment.words(START_UP_ROWS), 1).seconds
    before = projected(job, experiment.words(sizes[0]), few)
    after = projected(job, experiment.words(sizes[1]), many)
    seconds = before.seconds - start_up, after.seconds - start_up
    gain = seconds[0] / seconds[1]
    return {
        "Workload": experiment.workload.title,
        "Rows a rank" if grows else "Rows": f"{sizes[0] // (few if grows else 1):,}",
        f"Seconds on {few}": f"{seconds[0]:.2f}",
        f"On {many}": f"{seconds[1]:.2f}",
        "Scaleup" if grows else "Speedup": f"{gain:.2f}" if grows else f"{gain:.1f}",
        "Network, s": f"{after.network.sum():.2f}",
        "Waiting, s": f"{after.waiting_seconds:.2f}",
        "Collectives": str(len(after.places)),
        f"MB a rank on {few}": f"{before.megabytes:,.0f}",
        f"MB on {many}": f"{after.megabytes:,.0f}",
        "Largest over median memory": f"{max(after.peak_bytes) / median(after.peak_bytes):.2f}",
    }


def fixed_size() -> Iterator[Row]:
    """The same input on more ranks."""
    return (_compared(experiment, FIXED_RANKS, False) for experiment in EXPERIMENTS.values())


def growing() -> Iterator[Row]:
    """The same rows for each rank, on more ranks."""
    return (
        _compared(each, GROWING_RANKS, True) for each in EXPERIMENTS.values() if each.rows_per_rank
    )


def costliest_places(job: Projection) -> Iterator[Row]:
    """The steps that end at the same place are added up. They are listed in the job's order."""
    places = list(dict.fromkeys(job.places))
    numbers = [places.index(place) for place in job.places]
    slowest, mean, network = (
        np.bincount(numbers, by_step)
        for by_step in (job.slowest, job.cpu_seconds.mean(axis=1), job.network)
    )
    for number in sorted(np.argsort(slowest + network)[-SHOWN_PLACES:]):
        yield {
            "Steps that end in": f"{places[number]:40}",
            "Steps": f"{numbers.count(number):3}",
            "Slowest rank, ms": f"{1e3 * slowest[number]:7.1f}",
            "Mean, ms": f"{1e3 * mean[number]:7.1f}",
            "Network, ms": f"{1e3 * network[number]:5.1f}",
        }


def tenfold(workload: Workload) -> Workload:
    return replace(workload, rows=10 * workload.rows)


def ten_times_the_rows() -> Iterator[Row]:
    """eps shrinks so that a point keeps its number of neighbours."""
    sparser = workloads.BLOBS.options | {"eps": workloads.BLOBS.options["eps"] * 10**0.5}
    for small in [
        workloads.CORE_DISTINCT,
        workloads.FARMS,
        workloads.RULES,
        replace(
            workloads.BLOBS,
            title="DBSCAN: 1 million points in the plane",
            rows=1_000_000,
            options=sparser,
        ),
    ]:
        large = workloads.BLOBS if small.job == "dbscan" else tenfold(small)
        before, after = run(small), run(large)
        work = [
            sum(phase["seconds"] for phase in run.answer["phases"].values())
            for run in (before, after)
        ]
        yield {
            "Workload": small.title,
            "Time": f"{after.seconds / before.seconds:.1f}",
            "Time, start-up aside": f"{work[1] / work[0]:.1f}",
            "Memory": f"{after.megabytes / before.megabytes:.1f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale")
    parser.add_argument("--ranks", help="such as 1,19, the default; with --grow it is 8,64")
    parser.add_argument("--grow", action="store_true", help="give each rank the same rows")
    parser.add_argument("--repeats", type=int, default=REPEATS, help="default: %(default)s")
    parser.add_argument("name", help=f"a command, or one of {', '.join(EXPERIMENTS)}")
    parser.add_argument("words", nargs=argparse.REMAINDER, help="for the command")
    given = parser.parse_args()
    experiment = EXPERIMENTS.get(given.name)
    if given.grow and not (experiment and experiment.rows_per_rank):
        parser.error(f"{given.name} has no input that grows")
    usual = GROWING_RANKS if given.grow else FIXED_RANKS
    for ranks in map(int, given.ranks.split(",")) if given.ranks else usual:
        command, words = given.name, given.words
        if experiment:
            rows = experiment.rows_per_rank * ranks if given.grow else experiment.workload.rows
            command, words = experiment.workload.job, experiment.words(rows) + words
        job = projected(command, words, ranks, given.repeats)
        print_table(
            f"{ranks} ranks: {job.seconds:.3f} s with start-up, of which the network "
            f"{job.network.sum():.3f} and waiting {job.waiting_seconds:.3f}; "
            f"{job.cpu_seconds.sum():.2f} CPU s on all ranks; {job.megabytes:,.0f} MB at most",
            costliest_places(job),
        )


if __name__ == "__main__":
    main()
