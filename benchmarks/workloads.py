"""The inputs. All are synthetic and seeded, and each is written once."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.random import Generator

from benchmarks.running import FOLDER, mpimine
from mpimine._utils.arrays import Array, offsets_of

Datasets = dict[str, Array]


@dataclass(frozen=True)
class Workload:
    title: str
    job: str
    rows: int
    draw: (
        Callable[[Generator, int], Datasets] | None
    )  # None for the job's preset in `mpimine generate`
    options: dict[str, Any]

    def path(self) -> Path:
        path = FOLDER / f"{self.draw.__name__ if self.draw else self.job}-{self.rows}.h5"
        if path.exists():
            return path
        if self.draw is None:
            mpimine("generate", self.job, "--rows", self.rows, output=path)
            return path
        FOLDER.mkdir(parents=True, exist_ok=True)
        with h5py.File(path.with_suffix(".partial"), "w") as file:
            file.update(self.draw(np.random.default_rng(0), self.rows))
        return path.with_suffix(".partial").replace(path)

    def flags(self) -> list[str]:
        return [f"--{name.replace('_', '-')}={value}" for name, value in self.options.items()]

    def words(self) -> list[object]:
        return [self.path(), *self.flags()]


def distinct_rows(rng: Generator, rows: int, attributes: int = 24) -> Datasets:
    """Random rows, which nearly all differ.

    The last ones repeat the first but for one attribute and the decision.
    """
    table = rng.integers(0, 5, (rows, attributes + 1), np.uint8)
    core = np.arange(0, attributes, 4)
    twins = table[: len(core)].copy()
    twins[np.arange(len(core)), core] ^= 1
    twins[:, -1] ^= 1
    table[-len(core) :] = twins
    return {"table": table}


def wide_rows(rng: Generator, rows: int) -> Datasets:
    return distinct_rows(rng, rows, 200)


def sparse_baskets(rng: Generator, rows: int) -> Datasets:
    """Each basket takes most items of three out of 3,000 recipes, over 1,000 items."""
    recipes = (1000 * rng.random((3000, 6)) ** 1.5).astype(np.int32)
    items = np.sort(recipes[(3000 * rng.random((rows, 3)) ** 2).astype(int)].reshape(rows, -1))
    taken = (rng.random(items.shape) < 0.65) & (np.diff(items, prepend=-1) > 0)
    return {"offsets": offsets_of(taken.sum(axis=1)), "items": items[taken]}


def dense_baskets(rng: Generator, rows: int) -> Datasets:
    """36 answers of yes or no that lean on four hidden traits. Each answer is an item."""
    leanings = rng.normal(size=(rows, 4)) @ rng.normal(0, 0.4, (4, 36)) + rng.normal(
        size=(rows, 36)
    )
    items = 2 * np.arange(36) + (leanings > np.linspace(0, 3.2, 36))
    return {"offsets": 36 * np.arange(rows + 1), "items": items.ravel().astype(np.int32)}


def histories(_: Generator, rows: int) -> Datasets:
    """Basket k holds the items 0 to k, so every basket is a closed itemset."""
    _, items = np.tril_indices(rows)
    return {"offsets": offsets_of(np.arange(1, rows + 1)), "items": items.astype(np.int32)}


def halos(rng: Generator, rows: int, dimensions: int = 3) -> Datasets:
    """200 clumps of widely differing size and density, and a little noise, in a cube."""
    clump = (200 * rng.random(rows) ** 3).astype(int)
    centres, radii = rng.uniform(0, 1000, (200, dimensions)), np.exp(rng.uniform(0, 2.5, (200, 1)))
    points = centres[clump] + radii[clump] * rng.normal(size=(rows, dimensions))
    points[::40] = rng.uniform(0, 1000, points[::40].shape)
    return {"table": points}


def halos_8d(rng: Generator, rows: int) -> Datasets:
    return halos(rng, rows, 8)


def particles(rng: Generator, rows: int) -> Datasets:
    """A periodic unit box in float32. Every other particle lies in one of 30,000 cuspy halos."""
    shares = 1 / np.arange(1, 30_001)
    shares /= shares.sum()
    halo = rng.choice(len(shares), rows, p=shares)
    widths = 0.04 * np.cbrt(shares[halo, None]) * rng.random((rows, 1))
    points = rng.random((len(shares), 3))[halo] + widths * rng.normal(size=(rows, 3))
    points[::2] = rng.random(points[::2].shape)
    return {"table": (points % 1).astype(np.float32) % 1}  # rounding may reach 1


def places(rng: Generator, rows: int) -> Datasets:
    """Latitude and longitude, round 5,000 towns all over the globe."""
    towns = np.column_stack(
        [np.degrees(np.arcsin(rng.uniform(-0.99, 0.99, 5000))), rng.uniform(-180, 180, 5000)]
    )
    return {
        "table": towns[(5000 * rng.random(rows) ** 1.5).astype(int)]
        + rng.normal(0, 0.15, (rows, 2))
    }


def copies(rng: Generator, rows: int) -> Datasets:
    return {"table": np.ones((rows, 2))}


def square(rng: Generator, rows: int) -> Datasets:
    return {"table": rng.random((rows, 2))}


def sorted_square(rng: Generator, rows: int) -> Datasets:
    points = rng.random((rows, 2))
    return {"table": points[points[:, 0].argsort()]}


def one_heavy_cluster(rng: Generator, rows: int) -> Datasets:
    return {"table": rng.normal(size=(rows, 2)) * np.where(rng.random((rows, 1)) < 0.9, 0.01, 10)}


def spiral(rng: Generator, rows: int) -> Datasets:
    """Points one unit apart along a curve whose passes lie six apart."""
    angles = np.sqrt(2 * rng.permutation(rows) + 100)
    return {"table": angles[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])}


def blobs_50d(rng: Generator, rows: int, dimensions: int = 50) -> Datasets:
    """Ten blobs that overlap on every axis, so that no box keeps them apart."""
    return {
        "table": rng.normal(size=(10, dimensions))[rng.integers(0, 10, rows)]
        + rng.normal(size=(rows, dimensions))
    }


def blobs_200d(rng: Generator, rows: int) -> Datasets:
    return blobs_50d(rng, rows, 200)


def apart_50d(rng: Generator, rows: int) -> Datasets:
    """80 blobs with clear space between them."""
    centres = rng.normal(0, 4, (80, 50))
    return {"table": centres[rng.integers(0, 80, rows)] + rng.normal(size=(rows, 50))}


def embeddings(rng: Generator, rows: int) -> Datasets:
    """Vectors of 384 float32, round 150 directions. Some topics are twice as loose as others."""
    topic = rng.integers(0, 150, rows)
    spread = np.linspace(0.35, 0.7, 150)[topic, None]
    points = rng.normal(size=(150, 384))[topic] + spread * rng.normal(size=(rows, 384))
    return {"table": points.astype(np.float32)}


def _points(
    title: str, rows: int, draw: Any, eps: float, min_samples: int = 20, **more: Any
) -> Workload:
    return Workload(title, "dbscan", rows, draw, {"eps": eps, "min_samples": min_samples, **more})


CORE_PAPER = Workload("Core: 107 cases resampled to 30 million rows", "core", 30_000_000, None, {})
CORE_DISTINCT = Workload(
    "Core: 3 million distinct rows, 24 attributes", "core", 3_000_000, distinct_rows, {}
)
CORE_WIDE = Workload("Core: 40,000 rows, 200 attributes", "core", 40_000, wide_rows, {})
FARMS = Workload(
    "Itemsets: 1.56 million farms, 739 products",
    "itemsets",
    1_561_632,
    None,
    {"min_support": 0.001},
)
SPARSE = Workload(
    "Itemsets: 100,000 sparse baskets", "itemsets", 100_000, sparse_baskets, {"min_count": 4}
)
DENSE = Workload(
    "Itemsets: 4,000 dense baskets", "itemsets", 4000, dense_baskets, {"min_count": 2300}
)
CLOSED = Workload(
    "Closed itemsets: the same",
    "itemsets",
    4000,
    dense_baskets,
    {"min_count": 2400, "target": "closed"},
)
MAXIMAL = Workload(
    "Maximal itemsets: the same",
    "itemsets",
    4000,
    dense_baskets,
    {"min_count": 2000, "target": "maximal"},
)
HISTORIES = Workload(
    "Closed itemsets: 4,000 baskets, each inside the next",
    "itemsets",
    4000,
    histories,
    {"min_count": 1, "target": "closed"},
)
RULES = Workload(
    "Rules: the farms", "rules", 1_561_632, None, {"min_support": 0.001, "max_consequent": 1}
)
BLOBS = _points("DBSCAN: 10 million points in the plane", 10_000_000, None, 0.01)
HALOS = _points("DBSCAN: 5 million in 3-D, uneven density", 5_000_000, halos, 1)
HALOS_8D = _points("DBSCAN: 500,000 in 8-D", 500_000, halos_8d, 8)
PLACES = _points("DBSCAN: 500,000 places on the globe", 500_000, places, 10, metric="haversine")
FRIENDS_OF_FRIENDS = _points(
    "Friends-of-friends: 8 million particles",
    8_000_000,
    particles,
    0.001,
    1,
    min_cluster_size=20,
    periodic="1,1,1",
)

HARD = [
    _points("Copies of one point", 1_000_000, copies, 1),
    _points("An eps that covers everything", 1_000_000, square, 2),
    _points("One cluster with 90% of the points", 1_000_000, one_heavy_cluster, 0.02),
    _points("A chain through every partition", 1_000_000, spiral, 1.5, 3, max_points=10_000),
    _points("Sorted input", 1_000_000, sorted_square, 0.0015, 8),
]
MANY_DIMENSIONS = [
    _points("DBSCAN: 50,000 in 50-D", 50_000, blobs_50d, 7.5, 10),
    _points("DBSCAN: 30,000 in 200-D", 30_000, blobs_200d, 17.5, 10),
    _points("DBSCAN: 50,000 embeddings", 50_000, embeddings, 0.2, 10, metric="cosine"),
]
