"""HDBSCAN beside its peers, and on hard inputs."""

import math
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np
from numpy.random import Generator

from benchmarks import peers, workloads
from benchmarks.race import run
from benchmarks.running import CORES, Row, in_new_process, median_of, mpimine, require_equal
from benchmarks.workloads import Datasets, Workload

OPTIONS = {"min_cluster_size": 100, "min_samples": 10}


def lattice(rng: Generator, rows: int) -> Datasets:
    return {"table": np.column_stack(np.divmod(rng.permutation(rows), math.isqrt(rows)))}


def line(rng: Generator, rows: int) -> Datasets:
    return {"table": np.outer(rng.random(rows), [1.0, 2.0, 3.0])}


def far_densities(rng: Generator, rows: int) -> Datasets:
    return {"table": rng.normal(size=(rows, 2)) * 10.0 ** -rng.integers(0, 7, (rows, 1))}


RACES = [
    Workload("1 million points in the plane", "hdbscan", 1_000_000, None, OPTIONS),
    Workload("1 million in 3-D, uneven density", "hdbscan", 1_000_000, workloads.halos, OPTIONS),
    Workload("200,000 in 8-D", "hdbscan", 200_000, workloads.halos_8d, OPTIONS),
    Workload("20,000 in 50-D", "hdbscan", 20_000, workloads.blobs_50d, OPTIONS),
]
MANY_DIMENSIONS = [
    Workload("100,000 in 50-D, in clear clusters", "hdbscan", 10**5, workloads.apart_50d, OPTIONS),
    Workload(
        "50,000 embeddings", "hdbscan", 50_000, workloads.embeddings, OPTIONS | {"metric": "cosine"}
    ),
]
HARD = {
    "Copies of one point": workloads.copies,
    "A lattice, where all levels tie": lattice,
    "A line in 3-D": line,
    "One cluster with 90% of the points": workloads.one_heavy_cluster,
    "A chain through every partition": workloads.spiral,
    "Widths a million times apart": far_densities,
}


def quitefastmst(path: Path) -> peers.Timed:
    """Only the spanning tree. The answer is its weight."""
    from quitefastmst import mst_euclid

    started = perf_counter()
    return started, mst_euclid(peers.read(path), M=OPTIONS["min_samples"] - 1)[0].sum()


def hdbscan_rs(path: Path) -> peers.Timed:
    from hdbscan_rs import HDBSCAN

    started = perf_counter()
    HDBSCAN(**OPTIONS).fit(peers.read(path))
    return started, None


def nearest_neighbours(path: Path, is_cosine: bool) -> peers.Timed:
    """Only the first step, the core distances, by scikit-learn's matrix products."""
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    started, points = perf_counter(), peers.read(path)
    search = NearestNeighbors(n_neighbors=OPTIONS["min_samples"] - 1, n_jobs=CORES)
    search.fit(normalize(points) if is_cosine else points).kneighbors()
    return started, None


def in_many_dimensions() -> Iterator[Row]:
    for workload in MANY_DIMENSIONS:
        ours = run(workload)
        search = in_new_process(nearest_neighbours, workload.path(), "metric" in workload.options)
        yield {
            "Workload": workload.title,
            "mpimine, s": f"{ours.seconds:.2f}",
            "MB a rank": f"{ours.megabytes:,.0f}",
            "scikit-learn's neighbour search alone, s": f"{search.seconds:.1f}",
        }


def against_peers() -> Iterator[Row]:
    for workload in RACES:
        ours, path = run(workload), workload.path()
        tree = median_of(lambda path=path: in_new_process(quitefastmst, path))
        package = in_new_process(hdbscan_rs, path)
        require_equal(workload.title, round(ours.answer["tree_weight"] / tree.answer, 5), 1)
        yield {
            "Workload": workload.title,
            "mpimine, s": f"{ours.seconds:.2f}",
            "MB a rank": f"{ours.megabytes:,.0f}",
            "quitefastmst's tree, s": f"{tree.seconds:.1f}",
            "hdbscan-rs, s": f"{package.seconds:.1f}",
        }


def hard_inputs() -> Iterator[Row]:
    for title, draw in HARD.items():
        row = {"Input": title}
        for millions in (1, 4):
            words = Workload(title, "hdbscan", millions * 10**6, draw, OPTIONS).words()
            ours = mpimine("hdbscan", *words)
            row[f"{millions} million points"] = f"{ours.seconds:.1f} s, {ours.megabytes:,.0f} MB"
        yield row
