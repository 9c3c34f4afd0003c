"""DBSCAN beside its peers over dimensions, shapes and eps, and on inputs that once were cliffs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from subprocess import CalledProcessError
from time import perf_counter

import h5py
import numpy as np
from numpy.random import Generator

from benchmarks import peers
from benchmarks.running import FOLDER, RESULT, Row, Run, in_new_process, mpimine, require_equal
from mpimine._utils.arrays import Array

PATH = FOLDER / "sweep-points.h5"
MIN_SAMPLES = 10
MOST_PACKAGE_DIMENSIONS = 5  # beyond which scikit-learn is the quicker peer on inputs this small


def even(rng: Generator, rows: int, dimensions: int) -> Array:
    """Points all over a cube, where boxes prune least."""
    return rng.random((rows, dimensions))


def clumps(rng: Generator, rows: int, dimensions: int) -> Array:
    """50 clumps of unequal size, whose radii differ fourfold."""
    clump = (50 * rng.random(rows) ** 2).astype(int)
    centres, radii = rng.uniform(0, 60, (50, dimensions)), rng.uniform(0.5, 2, (50, 1))
    return centres[clump] + radii[clump] * rng.normal(size=(rows, dimensions))


def sheet(rng: Generator, rows: int, dimensions: int) -> Array:
    """Four dimensions, laid aslant in more."""
    return rng.random((rows, 4)) @ rng.normal(size=(4, dimensions))


# The shape, its rows and dimensions, and for each run the neighbours of a typical point.
SHAPES: list[tuple[Callable[[Generator, int, int], Array], int, int, list[int]]] = [
    (even, 1_000_000, 2, [2, 10, 1000]),
    (clumps, 1_000_000, 3, [10, 1000]),
    (even, 200_000, 5, [10]),
    (even, 30_000, 10, [10]),
    (clumps, 30_000, 16, [10, 300]),
    (even, 30_000, 32, [1, 10, 300]),
    (sheet, 30_000, 64, [10]),
    (clumps, 20_000, 256, [10]),
]


def eps_for(points: Array, neighbours: int) -> float:
    """The median distance to a point's so-manieth neighbour, to four digits."""
    squares = np.einsum("ij,ij->i", points, points)
    distances = [
        np.partition(squares - 2 * (points @ point) + point @ point, neighbours)[neighbours]
        for point in points[:31]
    ]
    return float(f"{np.median(distances) ** 0.5:.4g}")


def write(points: Array) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with h5py.File(PATH, "w") as file:
        file["table"] = points


def work_seconds(run: Run) -> float:
    return sum(phase["seconds"] for phase in run.answer["phases"].values())


def against_peers() -> Iterator[Row]:
    """Our clock covers the whole command, and a peer's only its reading and clustering."""
    for draw, rows, dimensions, crowds in SHAPES:
        points = draw(np.random.default_rng(0), rows, dimensions)
        write(points)
        uses_package = dimensions <= MOST_PACKAGE_DIMENSIONS
        peer = peers.dbscan_package if uses_package else peers.scikit_learn
        for neighbours in crowds:
            eps = eps_for(points, neighbours)
            ours = mpimine("dbscan", PATH, "--eps", eps, "--min-samples", MIN_SAMPLES)
            theirs = in_new_process(peer, PATH, {"eps": eps, "min_samples": MIN_SAMPLES})
            if theirs.answer is not None:
                wrong = int((peers.read(RESULT, "labels") != theirs.answer).sum())
                require_equal(draw.__name__, wrong, 0)
            yield {
                "Input": f"{rows:,} in {dimensions}-D, {draw.__name__}",
                "Neighbours": f"{neighbours:,}",
                "mpimine, s": f"{ours.seconds:.2f}",
                "Start-up aside": f"{work_seconds(ours):.2f}",
                "Peer": "`dbscan`" if uses_package else "scikit-learn",
                "Peer, s": f"{theirs.seconds:.2f}",
            }


def lopsided_inputs() -> Iterator[Row]:
    """As many clusters as points, and a k-distance curve on which all distances tie."""
    inputs = {
        "3 million points, nearly all their own cluster": (
            even(np.random.default_rng(0), 3_000_000, 3),
            ["--eps", 0.0005, "--min-samples", 1],
        ),
        "A million equal points": (np.ones((1_000_000, 2)), ["--eps", 1]),
    }
    for title, (points, words) in inputs.items():
        write(points)
        ours = mpimine("dbscan", PATH, *words)
        yield {
            "Input": title,
            "Seconds": f"{ours.seconds:.2f}",
            "Start-up aside": f"{work_seconds(ours):.2f}",
            "MB a rank": f"{ours.megabytes:,.0f}",
        }
    started = perf_counter()
    with suppress(CalledProcessError):
        mpimine("dbscan", PATH, "--suggest-eps")
    yield {
        "Input": "The same, until `--suggest-eps` refuses them",
        "Seconds": f"{perf_counter() - started:.2f}",
        "Start-up aside": "",
        "MB a rank": "",
    }
