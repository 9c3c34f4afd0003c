"""Itemsets beside PyFIM on many shapes of input, each run once, to show that there is no cliff."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.random import Generator

from benchmarks import peers
from benchmarks.running import FOLDER, Row, in_new_process, mpimine, require_equal
from benchmarks.workloads import Datasets, dense_baskets, sparse_baskets
from mpimine._utils.arrays import Array, offsets_of

PATIENCE = 15  # seconds, for PyFIM


class Shape(NamedTuple):
    """An input, and the least count at which to mine each target."""

    title: str
    draw: Callable[[Generator], Datasets]
    counts: dict[str, int]


def of_table(holds: Array) -> Datasets:
    """The baskets of a table with a column for each item."""
    return {"offsets": offsets_of(holds.sum(axis=1)), "items": holds.nonzero()[1].astype(np.int32)}


def of_lists(baskets: list[Array]) -> Datasets:
    """The baskets, without their repeats."""
    distinct = [np.unique(basket) for basket in baskets]
    offsets = offsets_of(list(map(len, distinct)))
    return {"offsets": offsets, "items": np.concatenate(distinct).astype(np.int32)}


def coins(rng: Generator, baskets: int, items: int, density: float) -> Datasets:
    """Every item is in every basket with the same chance."""
    return of_table(rng.random((baskets, items), np.float32) < density)


def long_tail(rng: Generator, baskets: int, items: int, length: int) -> Datasets:
    """An item's chance is in inverse proportion to its place, as with words."""
    return of_lists(list((items ** rng.random((baskets, length))).astype(int)))


def survey(rng: Generator, baskets: int, questions: int) -> Datasets:
    """Each of 200 kinds of people has its own answers, out of three; a tenth are at random."""
    kinds = (3 * rng.random((200, questions)) ** 3).astype(int)
    answers = kinds[(200 * rng.random(baskets) ** 2).astype(int)]
    answers = np.where(rng.random(answers.shape) < 0.1, rng.integers(0, 3, answers.shape), answers)
    items = (3 * np.arange(questions) + answers).astype(np.int32)
    return {"offsets": questions * np.arange(baskets + 1), "items": items.ravel()}


def stock_takes(rng: Generator, items: int, held: int, copies: int) -> Datasets:
    """50,000 baskets of five items, and some equal ones with the first `held` of the catalogue."""
    return of_lists([*rng.integers(0, items, (50_000, 5)), *[np.arange(held)] * copies])


def histories(rng: Generator, customers: int, steps: int) -> Datasets:
    """Each basket is a customer's last one and one more item."""
    bought = [rng.permutation(2 * steps)[:steps] for _ in range(customers)]
    return of_lists([items[: step + 1] for items in bought for step in range(steps)])


SHAPES = [
    Shape(
        "100,000 sparse baskets",
        partial(sparse_baskets, rows=100_000),
        {"frequent": 20, "closed": 3, "maximal": 3},
    ),
    Shape(
        "50,000 baskets of 10 among a million items",
        partial(long_tail, baskets=50_000, items=1_000_000, length=10),
        {"frequent": 2, "closed": 2},
    ),
    Shape(
        "5,000 baskets of 300 among 100,000 items",
        partial(long_tail, baskets=5000, items=100_000, length=300),
        {"frequent": 2500, "maximal": 2200},
    ),
    Shape(
        "50,000 x 1,000 at a density of 0.03",
        partial(coins, baskets=50_000, items=1000, density=0.03),
        {"frequent": 10, "maximal": 10},
    ),
    Shape(
        "20,000 x 200 at 0.15",
        partial(coins, baskets=20_000, items=200, density=0.15),
        {"frequent": 80, "closed": 80},
    ),
    Shape(
        "200,000 x 24 at 0.6",
        partial(coins, baskets=200_000, items=24, density=0.6),
        {"frequent": 5000, "maximal": 5000},
    ),
    Shape(
        "200 x 1,000 at 0.5",
        partial(coins, baskets=200, items=1000, density=0.5),
        {"frequent": 48, "closed": 48},
    ),
    Shape(
        "20 x 5,000 at 0.3",
        partial(coins, baskets=20, items=5000, density=0.3),
        {"closed": 4, "maximal": 7},
    ),
    Shape(
        "4,000 dense baskets",
        partial(dense_baskets, rows=4000),
        {"closed": 2500, "maximal": 2100},
    ),
    Shape(
        "30,000 people, 100 questions",
        partial(survey, baskets=30_000, questions=100),
        {"closed": 6000, "maximal": 6000},
    ),
    Shape(
        "Two stock-takes of most of 1,000 items",
        partial(stock_takes, items=1000, held=900, copies=2),
        {"closed": 3, "maximal": 2},
    ),
    Shape(
        "Three equal baskets of 30,000 among small ones",
        partial(stock_takes, items=3000, held=30_000, copies=3),
        {"maximal": 3},
    ),
    Shape(
        "Three histories of 300 steps",
        partial(histories, customers=3, steps=300),
        {"closed": 1, "maximal": 100},
    ),
]


def _pyfim_or_killed(path: Path, options: peers.Options) -> peers.Timed:
    signal.alarm(PATIENCE + 1)  # a second is for its reading
    return peers.fim_fpgrowth(path, options)


def against_pyfim() -> Iterator[Row]:
    """Our clock covers the whole command, and PyFIM's only its mining."""
    path = FOLDER / "sweep-baskets.h5"
    FOLDER.mkdir(parents=True, exist_ok=True)
    for shape in SHAPES:
        with h5py.File(path, "w") as file:
            file.update(shape.draw(np.random.default_rng(0)))
        for target, count in shape.counts.items():
            ours = mpimine("itemsets", path, "--target", target, "--min-count", count)
            options = {"target": target.replace("frequent", "sets"), "min_count": count}
            try:
                theirs = in_new_process(_pyfim_or_killed, path, options)
                require_equal(shape.title, ours.answer["itemsets"], theirs.answer)
                their_seconds = f"{theirs.seconds:.2f}"
            except BrokenProcessPool:
                their_seconds = f"over {PATIENCE}"
            work = sum(phase["seconds"] for phase in ours.answer["phases"].values())
            yield {
                "Input": shape.title,
                "Target": target,
                "Count": f"{count:,}",
                "Itemsets": f"{ours.answer['itemsets']:,}",
                "mpimine, s": f"{ours.seconds:.2f}",
                "Start-up aside": f"{work:.2f}",
                "PyFIM FP-growth, s": their_seconds,
            }
