"""What a user would run instead.

Each returns when its clock started, after its imports, and its answer.
"""

import gc
from fractions import Fraction
from math import ceil
from pathlib import Path
from time import perf_counter
from typing import Any

import h5py
import numpy as np

from benchmarks.running import CORES
from mpimine._utils.arrays import Array, pieces_of

Timed = tuple[float, Any]
Options = dict[str, Any]


def read(path: Path, name: str = "table") -> Array:
    with h5py.File(path) as file:
        return file[name][:]


def polars_core(path: Path, options: Options) -> Timed:
    """One GROUP BY for each attribute. The answer is the pairs that only it tells apart."""
    import polars as pl

    started = perf_counter()
    cells = pl.DataFrame(read(path), orient="row")
    *attributes, decision = cells.columns
    cells = cells.group_by(cells.columns).agg(n=pl.len().cast(pl.Int64))

    def twice_the_conflicts(kept: list[str]) -> int:
        squares = [
            cells.lazy().group_by(by).agg(pl.sum("n") ** 2).select(pl.sum("n"))
            for by in (kept, [*kept, decision])
        ]
        return squares[0].collect().item() - squares[1].collect().item()

    whole = twice_the_conflicts(attributes)
    return started, [
        (twice_the_conflicts([a for a in attributes if a != out]) - whole) // 2
        for out in attributes
    ]


def mine_with_fim(baskets: list[list[int]], options: Options, algorithm: str) -> list[Any]:
    """Itemsets, or where `max_consequent` is given, rules at a confidence of 0.6."""
    import fim

    count = options.get("min_count") or ceil(Fraction(str(options["min_support"])) * len(baskets))
    baskets.append([])  # or it leaves out the items that every basket holds
    if "max_consequent" in options:
        return getattr(fim, algorithm)(baskets, "r", -count, zmin=2, conf=60, mode="o", report="a")
    return getattr(fim, algorithm)(baskets, options.get("target", "s")[0], -count, report="a")


def fim_eclat(path: Path, options: Options, algorithm: str = "eclat") -> Timed:
    """Its clock starts with the baskets in Python lists."""
    gc.disable()
    baskets = pieces_of(read(path, "items").tolist(), read(path, "offsets"))
    started = perf_counter()
    _never_freed.append(mine_with_fim(baskets, options, algorithm))
    return started, len(_never_freed[-1])


_never_freed: list[list[Any]] = []  # so that freeing millions of tuples stays off the clock


def fim_fpgrowth(path: Path, options: Options) -> Timed:
    return fim_eclat(path, options, "fpgrowth")


def dbscan_package(path: Path, options: Options) -> Timed:
    """No answer: beyond two dimensions it misses neighbours."""
    import dbscan

    started = perf_counter()
    dbscan.DBSCAN(read(path), eps=options["eps"], min_samples=options["min_samples"])
    return started, None


def kdcount(path: Path, options: Options) -> Timed:
    """Friends-of-friends in the unit box. The answer is how many groups are large enough."""
    from kdcount import cluster

    started = perf_counter()
    box = cluster.dataset(read(path).astype(np.float64), boxsize=1)
    sizes = np.bincount(cluster.fof(box, options["eps"], np=0).labels)
    return started, int((sizes >= options["min_cluster_size"]).sum())


def scikit_learn(path: Path, options: Options) -> Timed:
    from sklearn.cluster import DBSCAN

    started, points = perf_counter(), read(path)
    if options.get("metric") == "haversine":
        points, options = np.radians(points), options | {"eps": options["eps"] / 6371.0088}
    return started, DBSCAN(**options, n_jobs=CORES).fit_predict(points)
