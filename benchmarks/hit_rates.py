"""How often `rules --recommender` finds a hidden item, beside popularity, pair rules and EASE.

MPIMINE_BASKETS names a folder of public files, of which those in `FILES` are used.
Without it, the baskets are the synthetic farms.
"""

import gzip
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.running import FOLDER, Row, mpimine, require_equal
from benchmarks.workloads import Workload

TOP = 5
TEST_SHARE = 0.2
EASE_ITEMS = 5000  # the most frequent ones, since it inverts their dense matrix
EASE_RIDGES = (30, 300, 3000)
SCORED_AT_ONCE = 1000
MODEL = FOLDER / "recommender.h5"


def _lines(path: Path, delimiter: str | None = None) -> list[list[str]]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = data.decode(errors="replace").splitlines()
    return [line.split(delimiter) for line in lines if not line.startswith("@")]


def _records(path: Path, basket: str, item: str) -> list[list[str]]:
    import pandas as pd

    frame = pd.read_csv(path, dtype={basket: str, item: str})
    if "Quantity" in frame:
        frame = frame[frame["Quantity"] > 0]
    return frame.groupby(basket)[item].agg(list).tolist()


FILES: dict[str, Callable[[Path], list[list[str]]]] = {
    "groceries.csv": partial(_lines, delimiter=","),
    "BreadBasket_DMS.csv": partial(_records, basket="Transaction", item="Item"),
    "fruithut_original.txt": _lines,
    "online_retail.csv.gz": partial(_records, basket="InvoiceNo", item="StockCode"),
    "retail.dat.gz": _lines,
    "T10I4D100K.dat": _lines,
}


def data_sets() -> Iterator[tuple[str, list[list[Any]]]]:
    """Each one's name and baskets."""
    if folder := os.environ.get("MPIMINE_BASKETS"):
        names = [name for name in FILES if (Path(folder) / name).exists()]
        if not names:
            sys.exit(f"{folder} has none of {', '.join(FILES)}")
        yield from ((name, FILES[name](Path(folder) / name)) for name in names)
    else:
        import h5py

        with h5py.File(Workload("Farms", "rules", 100_000, None, {}).path()) as file:
            baskets = np.split(file["items"][:], file["offsets"][1:-1])
        yield "Synthetic farms", [basket.tolist() for basket in baskets]


def peers(train: Any, test: Any, names: list[str]) -> dict[str, float]:
    """Each peer's hit rate on the very items that `apply --evaluate` hides in the test baskets."""
    from scipy.sparse import csr_array

    from mpimine.rules.recommender.holdout import hide_one, name_hashes

    every, rows = np.ones(len(names), bool), np.arange(test.shape[0])
    offsets, items, hidden = hide_one(
        test.indptr, test.indices, rows, name_hashes(names), every, every
    )
    given = csr_array((np.ones(len(items), np.float32), items, offsets), (len(hidden), len(names)))
    counts = train.sum(axis=0)

    def hit_rate(scores_of: Callable[[Any], np.ndarray]) -> float:
        hits = 0
        for start in range(0, len(hidden), SCORED_AT_ONCE):
            some, wanted = (rows[start : start + SCORED_AT_ONCE] for rows in (given, hidden))
            scores = scores_of(some)
            scores[some.nonzero()] = -np.inf
            own = scores[np.arange(len(wanted)), wanted][:, None]
            # Items are numbered from the most popular, which goes first among equals.
            is_ahead = (scores > own) | (scores == own) & (np.arange(len(names)) < wanted[:, None])
            hits += int((is_ahead.sum(axis=1) < TOP).sum())
        return hits / len(hidden)

    gram = (train.T @ train).tocsr()
    confidences = gram.multiply(1 / np.maximum(counts, 1)[:, None]).tocsr()

    def best_confidence(some: Any) -> np.ndarray:
        scores = np.zeros(some.shape, np.float32)
        for row, item in zip(*some.nonzero(), strict=True):
            own = slice(*confidences.indptr[item : item + 2])
            columns = confidences.indices[own]
            scores[row, columns] = np.maximum(scores[row, columns], confidences.data[own])
        return scores

    def ease(ridge: float) -> float:
        known = min(len(names), EASE_ITEMS)
        inverse = np.linalg.inv(gram[:known, :known].toarray() + ridge * np.eye(known, dtype="f"))
        weights = np.ascontiguousarray(-inverse / inverse.diagonal())
        rest = ((0, 0), (0, len(names) - known))
        return hit_rate(lambda some: np.pad(some[:, :known] @ weights, rest, constant_values=-9))

    return {
        "Popularity": hit_rate(lambda some: np.zeros(some.shape, np.float32)),
        "Pair rules": hit_rate(best_confidence),
        "EASE": max(map(ease, EASE_RIDGES)),
    }


def _split(baskets: list[list[Any]]) -> tuple[Any, Any, list[str]]:
    """Sparse matrices for training and testing, and their items' names, the most popular first."""
    from scipy.sparse import csr_array

    distinct, items = np.unique([str(i).strip() for b in baskets for i in b], return_inverse=True)
    rows = np.repeat(np.arange(len(baskets)), list(map(len, baskets)))
    flags = (csr_array((np.ones(len(items)), (rows, items))) > 0).astype(np.float32)
    is_test = np.random.default_rng(0).random(flags.shape[0]) < TEST_SHARE
    flags = flags[:, np.argsort(-flags[~is_test].sum(axis=0), kind="stable")]
    return flags[~is_test], flags[is_test], [f"item {i:07}" for i in range(len(distinct))]


def _written(flags: Any, names: list[str], path: Path) -> Path:
    items = pa.array(names).take(flags.indices)
    pq.write_table(pa.table({"items": pa.ListArray.from_arrays(flags.indptr, items)}), path)
    return path


def against_peers() -> Iterator[Row]:
    """All learn from the same four fifths of the baskets, and are tried on the rest."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for title, baskets in data_sets():
        train, test, names = _split(baskets)
        known = _written(train, names, FOLDER / "train.parquet")
        new = _written(test, names, FOLDER / "test.parquet")
        mining = mpimine("rules", known, "--recommender", output=MODEL)
        ours = mpimine("apply", MODEL, new, "--evaluate").answer
        require_equal("trials", ours["evaluated"], int((np.diff(test.indptr) > 1).sum()))
        rates = peers(train, test, names) | {
            "`--recommender`": ours["hit_rate"],
            "Its own `holdout`": mining.answer["holdout"]["hit_rate"],
        }
        yield {
            "Baskets": title,
            "Tried": f"{ours['evaluated']:,}",
            **{name: f"{100 * rate:.1f}" for name, rate in rates.items()},
            "Rules": f"{ours['rules']:,}",
            "Seconds": f"{mining.seconds:.1f}",
        }
