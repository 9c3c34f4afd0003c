"""The core on many shapes of table beside Polars, and what a reduct adds to its time."""

from collections.abc import Callable, Iterator

import h5py
import numpy as np
from numpy.random import Generator

from benchmarks import peers
from benchmarks.running import FOLDER, Row, in_new_process, median_of, mpimine, require_equal
from mpimine._utils.arrays import Array

PATH = FOLDER / "sweep-table.h5"
Shape = tuple[int, int]  # rows and attributes


def even(values: int) -> Callable[[Generator, Shape], Array]:
    return lambda rng, shape: rng.integers(0, values, shape, np.min_scalar_type(values))


def repeated(times: int) -> Callable[[Generator, Shape], Array]:
    def draw(rng: Generator, shape: Shape) -> Array:
        cases = even(5)(rng, (shape[0] // times, shape[1]))
        return cases[rng.integers(0, len(cases), shape[0])]

    return draw


def sparse(rng: Generator, shape: Shape) -> Array:
    return (rng.random(shape, np.float32) < 0.02).astype(np.uint8)


def skewed(rng: Generator, shape: Shape) -> Array:
    return rng.zipf(2.5, shape).clip(max=200).astype(np.uint8)


def measurements(rng: Generator, shape: Shape) -> Array:
    return rng.normal(size=shape)


def with_an_id(rng: Generator, shape: Shape) -> Array:
    table = even(3)(rng, shape).astype(np.int32)
    table[:, 0] = np.arange(shape[0])
    return table


def copied_columns(rng: Generator, shape: Shape) -> Array:
    return np.tile(even(4)(rng, (shape[0], shape[1] // 4)), 4)


# A title, how the attributes are drawn, their shape, and the number of decisions.
SHAPES = [
    ("5 values", even(5), (10_000, 10), 3),
    ("5 values", even(5), (10_000_000, 4), 3),
    ("5 values", even(5), (2_000_000, 9), 3),
    ("5 values", even(5), (100_000, 60), 3),
    ("5 values", even(5), (2_000, 400), 3),
    ("2 values", even(2), (1_000_000, 20), 2),
    ("1,000 values", even(1000), (1_000_000, 10), 3),
    ("5 values, 10,000 decisions", even(5), (1_000_000, 10), 10_000),
    ("Each row twice", repeated(2), (1_000_000, 16), 2),
    ("Each row 100 times", repeated(100), (4_000_000, 16), 2),
    ("One cell in 50 is set", sparse, (300_000, 60), 2),
    ("Skewed values", skewed, (1_000_000, 16), 3),
    ("Each column four times", copied_columns, (1_000_000, 32), 3),
    ("An id", with_an_id, (2_000_000, 6), 3),
    ("Distinct floats", measurements, (500_000, 8), 3),
]
WIDE = [("2 values", even(2)), ("5 values", even(5)), ("One cell in 50 is set", sparse)]


def write(draw: Callable[[Generator, Shape], Array], shape: Shape, decisions: int) -> None:
    """The decision is random."""
    rng = np.random.default_rng(0)
    FOLDER.mkdir(parents=True, exist_ok=True)
    with h5py.File(PATH, "w") as file:
        file["table"] = np.column_stack([draw(rng, shape), even(decisions)(rng, (shape[0], 1))])


def against_polars() -> Iterator[Row]:
    """Our clock covers the whole command, and Polars' only its reading and grouping."""
    for title, draw, shape, decisions in SHAPES:
        write(draw, shape, decisions)
        # As Polars does, compare all values for equality, and keep an id.
        words = PATH, "--discretize=none", "--columns", ",".join(map(str, range(shape[1])))
        ours = mpimine("core", *words)
        theirs = in_new_process(peers.polars_core, PATH, {})
        lost = [ours.answer["disc"] - left for left in ours.answer["disc_without"].values()]
        require_equal(title, lost, theirs.answer)
        yield {
            "Table": title,
            "Rows x attributes": "{:,} x {:,}".format(*shape),
            "Core, s": f"{ours.seconds:.2f}",
            "Start-up aside": f"{sum(p['seconds'] for p in ours.answer['phases'].values()):.2f}",
            "Polars, s": f"{theirs.seconds:.2f}",
            "With `--reduct`, s": f"{mpimine('core', *words, '--reduct').seconds:.2f}",
        }


def wide_reducts() -> Iterator[Row]:
    """1,000 rows of 10,000 attributes."""
    for title, draw in WIDE:
        write(draw, (1000, 10_000), 3)
        core = median_of(lambda: mpimine("core", PATH))
        reduct = median_of(lambda: mpimine("core", PATH, "--reduct"))
        yield {
            "Table": title,
            "Core, s": f"{core.seconds:.2f}",
            "With `--reduct`, s": f"{reduct.seconds:.2f}",
            "Times as long": f"{reduct.seconds / core.seconds:.1f}",
            "Attributes kept": str(len(reduct.answer["reduct"])),
        }
