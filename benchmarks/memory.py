"""Jobs within a budget, under a real limit where a cgroup can be made; and the estimates."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import h5py

from benchmarks import workloads
from benchmarks.running import CORES, FOLDER, RESULT, Row, Run, mpimine, require_equal
from benchmarks.workloads import Workload
from mpimine._utils.arrays import spans

MEBIBYTE = 1 << 20
CGROUPS = Path("/sys/fs/cgroup")
CHECKED_ROWS = 1 << 22  # at a time


def blobs(rows: int) -> Workload:
    """eps shrinks with the rows, so that a point keeps its number of neighbours."""
    eps = workloads.BLOBS.options["eps"] * (workloads.BLOBS.rows / rows) ** 0.5
    title = f"DBSCAN: {rows // 10**6} million points in the plane"
    options = workloads.BLOBS.options | {"eps": round(eps, 6)}
    return replace(workloads.BLOBS, title=title, rows=rows, options=options)


CAPPED = [
    replace(workloads.CORE_DISTINCT, title="Core: 30 million distinct rows", rows=30_000_000),
    replace(workloads.RULES, title="Rules: 14 million farms", rows=14_000_000),
    blobs(40_000_000),
]
ESTIMATED = [
    workloads.CORE_PAPER,
    workloads.CORE_DISTINCT,
    workloads.CORE_WIDE,
    workloads.FARMS,
    workloads.SPARSE,
    workloads.DENSE,
    workloads.RULES,
    workloads.BLOBS,
    workloads.HALOS,
    workloads.HALOS_8D,
    workloads.PLACES,
    *workloads.MANY_DIMENSIONS,
    *CAPPED,
]


@contextmanager
def cgroup(limit: int) -> Iterator[Path | None]:
    """A new cgroup inside this process's own, with a limit on memory. None where we may not."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = dict(line.split(":", 2)[1:] for line in lines)
    controller, setting = ("memory", "limit_in_bytes") if "memory" in own else ("", "max")
    group = CGROUPS / controller / own[controller].lstrip("/") / f"mpimine-{os.getpid()}"
    try:
        group.mkdir()
        (group / f"memory.{setting}").write_text(str(limit))
        is_made = True
    except OSError:
        is_made = False
    try:
        yield group if is_made else None
    finally:
        with suppress(OSError):
            group.rmdir()


def within(mebibytes: int, job: str, *words: object) -> tuple[Run, Row]:
    """Run with this budget a rank, in a cgroup that allows all ranks together no more."""
    with cgroup(CORES * mebibytes * MEBIBYTE) as group:
        run = mpimine(job, *words, f"--memory={mebibytes}M", f"--scratch={FOLDER}", cgroup=group)
    return run, {
        "Budget": f"{mebibytes:,}M{'' if group else ', no cgroup'}",
        "Seconds": f"{run.seconds:.1f}",
        "Peak, MiB": f"{run.megabytes * 1e6 / MEBIBYTE:,.0f}",
        "Scratch, GB": f"{run.answer['spilled_bytes'] / 1e9:.1f}",
    }


def checksums() -> dict[str, int]:
    """Of the last result's numbers, by dataset. DBSCAN's partitions depend on the budget."""
    sums = {}

    def add(name: str, node: h5py.HLObject) -> None:
        is_array = isinstance(node, h5py.Dataset) and node.shape and not node.dtype.hasobject
        if is_array and not name.startswith("partitions"):
            sums[name] = 0
            for rows in spans(0, len(node), CHECKED_ROWS):
                sums[name] = zlib.crc32(node[rows].tobytes(), sums[name])

    with h5py.File(RESULT) as file:
        file.visititems(add)
    return sums


def under_a_cap() -> Iterator[Row]:
    for workload in CAPPED:
        free = mpimine(workload.job, *workload.words())
        wanted = checksums()
        capped, figures = within(250, workload.job, *workload.words())
        require_equal(workload.title, checksums(), wanted)
        yield {
            "Workload": workload.title,
            "No cap": f"{free.seconds:.1f} s, {free.megabytes * 1e6 / MEBIBYTE:,.0f} MiB",
            **figures,
            "Times as long": f"{capped.seconds / free.seconds:.1f}",
        }


def far_beyond_memory() -> Iterator[Row]:
    """Each input is deleted after its run, so that one at a time is on the disk."""
    points = blobs(500_000_000)
    run, figures = within(953, "dbscan", *points.words())  # 953M is 1 GB
    size = points.path().stat().st_size
    points.path().unlink()
    answer = f"{run.answer['clusters']:,} clusters"
    yield {"Workload": points.title, "Input, GB": f"{size / 1e9:.1f}", **figures, "Answer": answer}

    farms, records = 10 * workloads.RULES.rows, FOLDER / "farms-tenfold.csv"
    mpimine("generate", "rules", "--rows", farms, output=records)
    columns = ["--basket-column=farm", "--item-column=product"]
    run, figures = within(953, "rules", records, *columns, *workloads.RULES.flags())
    size = records.stat().st_size
    records.unlink()
    title, answer = "Rules: the paper's CSV, ten times over", f"{run.answer['rules']:,} rules"
    yield {"Workload": title, "Input, GB": f"{size / 1e9:.1f}", **figures, "Answer": answer}


def estimates() -> Iterator[Row]:
    for workload in ESTIMATED:
        told = mpimine(workload.job, *workload.words(), "--estimate").answer
        megabytes = told["estimated_memory_bytes"] / 1e6
        real = mpimine(workload.job, *workload.words())
        yield {
            "Workload": workload.title,
            "Estimate, MB": f"{megabytes:,.0f}",
            "Peak, MB": f"{real.megabytes:,.0f}",
            "Ratio": f"{megabytes / real.megabytes:.2f}",
        }
