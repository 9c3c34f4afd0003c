"""Python calls on data in memory, as a notebook makes them: one core against a peer's, and two."""

import gc
from collections.abc import Callable, Iterator, Sized
from time import perf_counter

import numpy as np
from numpy.random import Generator

from benchmarks import workloads
from benchmarks.running import CORES, REPEATS, Row, require_equal
from mpimine._utils.arrays import pieces_of

Call = Callable[[], Sized]


def _lists(baskets: workloads.Datasets) -> list[list[str]]:
    return pieces_of(baskets["items"].astype(str).tolist(), baskets["offsets"])


def onehot_frame(rng: Generator) -> tuple[Call, Call]:
    import pandas as pd
    import rusket

    from mpimine.itemsets import frequent_itemsets

    baskets = workloads.sparse_baskets(rng, 100_000)
    holds = np.zeros((100_000, 1000), bool)
    holds[np.repeat(np.arange(len(holds)), np.diff(baskets["offsets"])), baskets["items"]] = True
    frame = pd.DataFrame(holds).rename(columns=str)
    support = 0.002005  # between two counts, so that no side's rounding matters
    return (
        lambda: frequent_itemsets(frame, support).to_pandas(),
        lambda: rusket.fpgrowth(frame, min_support=support, use_colnames=True),
    )


def lists_of_names(rng: Generator) -> tuple[Call, Call]:
    import fim

    from mpimine.itemsets import frequent_itemsets

    baskets = _lists(workloads.sparse_baskets(rng, 100_000))
    return (
        lambda: frequent_itemsets(baskets, min_count=100).to_pandas(),
        lambda: fim.eclat(baskets, supp=-100),
    )


def small_fits(rng: Generator) -> tuple[Call, Call]:
    from sklearn import cluster

    from mpimine.dbscan import DBSCAN

    inputs = rng.normal(size=(100, 1000, 2))
    return (
        lambda: [DBSCAN(0.15).fit(points) for points in inputs],
        lambda: [cluster.DBSCAN(0.15).fit(points) for points in inputs],
    )


RACES = [
    ("Itemsets of a one-hot frame, 100,000 by 1,000", onehot_frame, "rusket"),
    ("Itemsets of 100,000 lists of names", lists_of_names, "PyFIM"),
    ("DBSCAN: 100 fits of 1,000 points", small_fits, "scikit-learn"),
]


def _timed(call: Call) -> tuple[float, Sized]:
    """The median time of some calls, and the last one's answer."""
    seconds = []
    for _ in range(REPEATS):
        gc.collect()
        started = perf_counter()
        answer = call()
        seconds.append(perf_counter() - started)
    return float(np.median(seconds)), answer


def against_peers() -> Iterator[Row]:
    for title, calls_of, peer in RACES:
        (ours, our_answer), (theirs, their_answer) = map(_timed, calls_of(np.random.default_rng(0)))
        require_equal(title, len(our_answer), len(their_answer))
        yield {
            "Call": title,
            "mpimine, s": f"{ours:.2f}",
            "Peer": peer,
            "Peer, s": f"{theirs:.2f}",
            "Times faster": f"{theirs / ours:.1f}",
        }


def on_all_cores() -> Iterator[Row]:
    """`n_jobs` against one rank, with the transfer of the points and of the result."""
    from mpimine.dbscan import DBSCAN
    from mpimine.hdbscan import HDBSCAN

    fits = [
        ("DBSCAN: 10 million points in 3-D", DBSCAN(1, min_samples=20), 10_000_000),
        ("HDBSCAN: 2 million points in 3-D", HDBSCAN(100, min_samples=10), 2_000_000),
    ]
    for title, estimator, rows in fits:
        points = workloads.halos(np.random.default_rng(0), rows)["table"]
        (one, labels), (both, shared_labels) = (
            _timed(lambda n=n, e=estimator, x=points: e.set_params(n_jobs=n).fit_predict(x))
            for n in (1, CORES)
        )
        require_equal(title, np.array_equal(labels, shared_labels), True)
        yield {
            "Call": title,
            "One rank, s": f"{one:.2f}",
            f"`n_jobs={CORES}`, s": f"{both:.2f}",
            "Times faster": f"{one / both:.2f}",
        }
