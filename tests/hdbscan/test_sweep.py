"""A sweep of sizes on one tree, its validity, and the `hdbscan` package's keywords."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine.hdbscan import HDBSCAN
from tests.hdbscan.test_hdbscan import BY_GEMM, BY_TREES, clumps
from tests.support.examples import examples
from tests.support.launching import SAMPLES, share
from tests.support.scenes import RANKS, SEEDS

pytestmark = pytest.mark.kernels


def validity_of(reach, labels):
    """An edge is in some minimum spanning tree if no path between its ends is lower."""
    minimax = reach.copy()
    for via in range(len(reach)):
        minimax = np.minimum(minimax, np.maximum.outer(minimax[via], minimax[via]))
    edges, total = np.where(reach == minimax, reach, np.inf), 0
    for label in range(labels.max() + 1):
        own = labels == label
        sparseness = minimax[np.ix_(own, own)].max()
        separation = edges[np.ix_(own, ~own & (labels >= 0))].min(initial=2 * minimax.max())
        if labels.max() == 0:
            separation = 2 * edges[np.ix_(own, ~own)].min(initial=minimax.max())
        total += own.mean() * (separation - sparseness) / (max(separation, sparseness) or 1)
    return total


def swept(comm, points, sizes, options):
    model = HDBSCAN(sizes, comm=comm, **options).fit(share(comm, points))
    return np.array(list(model.sweep_labels_.values())), model.result_.summary()["sweep"]


@examples(0.4)
@given(SEEDS, RANKS, st.sampled_from([1, 2, 3, 5]), st.sampled_from([2, 2, 3, 13]))
def test_each_size_has_its_own_labels_and_validity(on_ranks, seed, ranks, k, dimensions):
    """Most points are rounded, so that the spanning tree is one of many."""
    from tests.support.hdbscan_reference import Reference

    rng = np.random.default_rng(seed)
    count = rng.choice([6, 150, 150])
    points = np.zeros((count, dimensions))
    points[:, :2] = rng.integers(0, 18, (count, 2)) if seed % 3 else clumps(rng, count, 2)
    space = {"metric": rng.choice(["euclidean", "manhattan", "chebyshev"])}
    space["periodic"] = [18.0] * dimensions if seed % 3 and rng.random() < 0.3 else None
    space = space if dimensions < 13 else {}
    choice = {"selection": rng.choice(["eom", "leaf"]), "allow_single_cluster": seed % 5 == 0}
    sizes, options = [5, 2, 12], space | choice | {"min_samples": k}
    tuned = BY_GEMM if dimensions == 13 else BY_TREES
    labels, runs = zip(*on_ranks(ranks, swept, points, sizes, options, tuned=tuned), strict=True)
    for size, found, run in zip(sizes, np.hstack(labels), runs[-1], strict=True):
        reference = Reference(points, size, k, **space)
        wanted = reference.judge(**choice)[0]
        assert found.tolist() == wanted.tolist()
        assert run == {
            "min_cluster_size": size,
            "clusters": wanted.max() + 1,
            "noise": (wanted < 0).sum(),
            "validity": pytest.approx(validity_of(reference.levels, wanted), abs=1e-12),
        }


def test_the_command_names_the_best_size_and_plots_the_sweep(mpimine):
    sweep = ["--min-cluster-size=5,25,300", "--assign-noise", "--report=page.html", "--json"]
    summary = mpimine("hdbscan", SAMPLES / "points.csv", *sweep, "-o", "rows.csv", ranks=1).json
    best = max(summary["sweep"], key=lambda run: run["validity"])["min_cluster_size"]
    assert (summary["best_min_cluster_size"], summary["min_samples"]) == (best, 5)
    page = Path("page.html").read_text()
    assert f"Size {best} scores best" in page and "--min-cluster-size 5,25,300" in page
    columns = ["outlier_score", "label 5", "label 25", "label 300", "nearest"]
    assert list(pd.read_csv("rows.csv"))[-5:] == columns


@pytest.mark.parametrize("sizes", ["5,5", "5,x", [5, 1], [], 2.5])
def test_bad_sizes_are_refused(on_ranks, sizes):
    with pytest.raises(UserError, match="min_cluster_size"):
        on_ranks(1, swept, np.eye(9), sizes, {})


def as_for_the_hdbscan_package(comm, points):
    keywords = {"prediction_data": True, "gen_min_span_tree": True, "max_cluster_size": 0}
    model = HDBSCAN(3, 2, metric="minkowski", p=1, algorithm="best", comm=comm, **keywords)
    model.fit(share(comm, points))
    return model.relative_validity_, model.cluster_persistence_, model.spanning_tree()


def test_the_keywords_and_attributes_of_the_hdbscan_package(on_ranks):
    """The example of docs/hdbscan.md, whose clusters have the stabilities 1.35 and 1.2."""
    points = np.array([[0], [1], [3], [7], [17], [19], [21], [41]])
    validity, persistence, edges = on_ranks(3, as_for_the_hdbscan_package, points)[0]
    assert validity == pytest.approx(4 / 8 * (10 - 4) / 10 + 3 / 8 * (10 - 2) / 10)
    np.testing.assert_allclose(persistence, [1.35 / 4 * 2, 1.2 / 3 * 2])
    wanted = [[0, 1, 1], [1, 2, 2], [4, 5, 2], [5, 6, 2], [2, 3, 4], [3, 4, 10], [6, 7, 20]]
    assert edges[["from", "to", "distance"]].to_numpy().tolist() == wanted


def named(comm, frame):
    return str(HDBSCAN(3, keep="text", comm=comm).fit(frame.iloc[share(comm, frame.index)]).result_)


def test_the_summary_names_a_cluster_by_its_most_central_text(on_ranks):
    texts = ["left", "in the\nmiddle", "right", "first", "long " * 30, "last"]
    frame = pd.DataFrame({"text": texts, "x": [0.5, 1, 2, 50, 51, 52]})
    lines = on_ranks(3, named, frame)[0].splitlines()
    assert "in the middle" in lines[-2] and "long " * 11 + "lo..." in lines[-1]
