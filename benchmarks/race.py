"""Two ranks against the fastest peer found for each workload, on the same cores."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from benchmarks import peers, workloads
from benchmarks.running import RESULT, Row, Run, in_new_process, median_of, mpimine, require_equal
from benchmarks.workloads import Workload

Peer = tuple[str, Callable[..., peers.Timed]]

POLARS = [("Polars", peers.polars_core)]
PYFIM = [("PyFIM Eclat", peers.fim_eclat), ("PyFIM FP-growth", peers.fim_fpgrowth)]
DBSCAN_PACKAGE = [("`dbscan`", peers.dbscan_package)]
SCIKIT_LEARN = [("scikit-learn", peers.scikit_learn)]
RACES: list[tuple[list[Workload], list[Peer]]] = [
    ([workloads.CORE_PAPER, workloads.CORE_DISTINCT, workloads.CORE_WIDE], POLARS),
    (
        [
            workloads.FARMS,
            workloads.SPARSE,
            workloads.DENSE,
            workloads.CLOSED,
            workloads.MAXIMAL,
            workloads.HISTORIES,
            workloads.RULES,
        ],
        PYFIM,
    ),
    ([workloads.BLOBS, workloads.HALOS, workloads.HALOS_8D], DBSCAN_PACKAGE),
    ([workloads.FRIENDS_OF_FRIENDS], [("kdcount", peers.kdcount)]),
    ([workloads.PLACES, *workloads.MANY_DIMENSIONS], SCIKIT_LEARN),
]


def run(workload: Workload) -> Run:
    return median_of(partial(mpimine, workload.job, *workload.words()))


def against_peers() -> Iterator[Row]:
    for group, rivals in RACES:
        for workload in group:
            ours = run(workload)
            runs = {
                n: median_of(partial(in_new_process, peer, workload.path(), workload.options))
                for n, peer in rivals
            }
            name, theirs = min(runs.items(), key=lambda named: named[1].seconds)
            _verify(workload, ours, theirs)
            yield {
                "Workload": workload.title,
                "mpimine, s": f"{ours.seconds:.2f}",
                "MB a rank": f"{ours.megabytes:,.0f}",
                "Peer": name,
                "Peer, s": f"{theirs.seconds:.1f}",
                "Peer, MB": f"{theirs.megabytes:,.0f}",
                "Times faster": f"{theirs.seconds / ours.seconds:.1f}",
            }


def _verify(workload: Workload, ours: Run, theirs: Run) -> None:
    if workload.job == "core":
        lost = [ours.answer["disc"] - left for left in ours.answer["disc_without"].values()]
        require_equal(workload.title, lost, theirs.answer)
    elif workload.job != "dbscan":
        require_equal(workload.title, ours.answer[workload.job], theirs.answer)
    elif workload is workloads.FRIENDS_OF_FRIENDS:
        require_equal(workload.title, ours.answer["clusters"], theirs.answer)
    elif theirs.answer is None:
        _verify_some_core_points(workload)
    else:
        require_equal(workload.title, int((peers.read(RESULT, "labels") != theirs.answer).sum()), 0)


def _verify_some_core_points(workload: Workload) -> None:
    """By SciPy's tree, where scikit-learn would run out of memory."""
    points, some = peers.read(workload.path()), slice(None, None, workload.rows // 200)
    distances, _ = cKDTree(points, balanced_tree=False).query(
        points[some], [workload.options["min_samples"]]
    )
    is_core = distances[:, 0] <= workload.options["eps"]
    require_equal(
        workload.title, np.array_equal(peers.read(RESULT, "flags")[some] == 2, is_core), True
    )


def hard_inputs() -> Iterator[Row]:
    """DBSCAN on the inputs that make other codes quadratic."""
    for workload in workloads.HARD:
        row = {"Input": workload.title}
        for sized in (workload, replace(workload, rows=10 * workload.rows)):
            ours = run(sized)
            _verify_some_core_points(sized)
            row[f"{sized.rows // 10**6} million points"] = (
                f"{ours.seconds:.2f} s, {ours.megabytes:,.0f} MB"
            )
        yield row
