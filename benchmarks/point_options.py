"""What each of DBSCAN's options costs, beside plain DBSCAN on the same synthetic points."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.running import FOLDER, Row, Run, median_of, mpimine, require_equal
from benchmarks.workloads import FRIENDS_OF_FRIENDS

POINTS = 3_000_000
EPS = 0.0007
PLAIN = ["--columns=x,y", f"--eps={EPS}", "--min-samples=10"]
FIVE_EPS = ",".join(f"{EPS * factor:g}" for factor in (1, 0.8, 0.9, 1.1, 1.2))
OPTIONS = {
    "`--min-cluster-size`": ["--min-cluster-size=100"],
    "`--clusters`": [f"--clusters={FOLDER / 'clusters.parquet'}"],
    "`--clusters`, `--weight`": [f"--clusters={FOLDER / 'clusters.parquet'}", "--weight=mass"],
    "`--keep`, an id and a time": ["--keep=id,seen"],
    "`--periodic`": ["--periodic=1,1"],
    "`--where`, which keeps 90%": ["--where=kind>0"],
    "`--standardize`": ["--standardize", f"--eps={EPS * 12**0.5:g}"],
    "`--group-by`, a million groups": ["--group-by=user", "--min-samples=2"],
    "`--group-by`, 90% in one group": ["--group-by=fleet"],
    "`--time`": ["--time=seen", "--time-eps=43200"],
    "Five eps": [f"--eps={FIVE_EPS}"],
}


def log_of_points() -> Path:
    """300 blobs and a tenth of noise in the unit square, over one day. A user has three points."""
    path = FOLDER / f"log-{POINTS}.parquet"
    if not path.exists():
        rng = np.random.default_rng(2015)
        places = rng.random((300, 2))[rng.integers(0, 300, POINTS // 3)]
        places += rng.normal(0, 0.004, places.shape)
        places[::10] = rng.random(places[::10].shape)
        user = rng.permutation(POINTS) // 3
        x, y = ((places[user] + rng.normal(0, EPS / 2, (POINTS, 2))) % 1).T
        columns = {"x": x, "y": y, "id": np.arange(POINTS), "user": user}
        columns["mass"] = rng.uniform(0.5, 1.5, POINTS)
        columns["kind"] = rng.integers(0, 10, POINTS, np.uint8)
        columns["fleet"] = np.where(columns["kind"] > 0, 0, user % 1000)
        columns["seen"] = (1_740_000_000 + rng.integers(0, 86_400, POINTS)).astype("M8[s]")
        FOLDER.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, row_group_size=1 << 17)
    return path


def run(*words: str) -> Run:
    """With a Parquet result. A flag among `words` takes the place of the plain run's."""
    flags = {word.partition("=")[0]: word for word in [*PLAIN, *words]}
    output = FOLDER / "labels.parquet"
    return median_of(partial(mpimine, "dbscan", log_of_points(), *flags.values(), output=output))


def cost_of_each() -> Iterator[Row]:
    """The last row is the catalogue's worst case: nearly every point is a cluster of its own."""
    plain = run()
    singles = ["--eps=1e-6", "--min-samples=1"]
    for title, words in {"Plain": [], **OPTIONS, "A cluster for each point": singles}.items():
        timed = run(*words) if words else plain
        if "sweep" in timed.answer:
            require_equal(title, timed.answer["sweep"][0]["noise"], plain.answer["noise"])
        yield {
            "3 million points in the plane": title,
            "Clusters": f"{timed.answer['clusters']:,}",
            "Seconds": f"{timed.seconds:.2f}",
            "Over plain": f"{timed.seconds / plain.seconds:.2f}",
            "MB a rank": f"{timed.megabytes:.0f}",
        }


def keeping_all_groups() -> Iterator[Row]:
    """Friends-of-friends, where most groups are one particle and each is a row of the catalogue."""
    for smallest in (FRIENDS_OF_FRIENDS.options["min_cluster_size"], 1):
        options = FRIENDS_OF_FRIENDS.options | {"min_cluster_size": smallest}
        words = replace(FRIENDS_OF_FRIENDS, options=options).words()
        timed = median_of(partial(mpimine, "dbscan", *words))
        yield {
            "`--min-cluster-size`": str(smallest),
            "Groups": f"{timed.answer['clusters']:,}",
            "Seconds": f"{timed.seconds:.2f}",
            "MB a rank": f"{timed.megabytes:.0f}",
        }
