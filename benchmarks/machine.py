"""The machine that the figures are from, and what a command costs there before it does any work."""

import os
import platform
import re
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.running import FOLDER, Row, median_of, mpimine

SAMPLES = Path(__file__).parent.parent / "data"
SMALL_JOBS = {
    "core": ["machines.csv"],
    "itemsets": ["baskets.csv", "--min-support=0.1"],
    "dbscan": ["points.csv", "--eps=0.35"],
}
PACKAGES = (
    "mpimine mpich polars duckdb pyfim rusket dbscan kdcount scikit-learn quitefastmst hdbscan-rs"
)


def description() -> Iterator[Row]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = {
        "Processor": models[0] if models else platform.machine(),
        "Cores": str(os.cpu_count()),
        "Memory": f"{memory / 1e9:.0f} GB",
        "Python": platform.python_version(),
    } | {package: version(package) for package in PACKAGES.split()}
    return ({"What": name, "Here": fact} for name, fact in facts.items())


def start_up() -> Iterator[Row]:
    """Whole commands on the small samples, as CSV and as HDF5."""
    for job, (name, *words) in SMALL_JOBS.items():
        converted = FOLDER / f"sample-{job}.h5"
        mpimine("convert", SAMPLES / name, output=converted)
        row = {"Job": job}
        for title, path in {"HDF5, s": converted, "CSV, s": SAMPLES / name}.items():
            row[title] = f"{median_of(partial(mpimine, job, path, *words)).seconds:.2f}"
        yield row
