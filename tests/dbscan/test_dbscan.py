"""DBSCAN as users call it, against the float64 pair test and against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine.dbscan import DBSCAN
from tests.support import references
from tests.support.launching import share
from tests.support.scenes import RANKS, SEEDS

pytestmark = pytest.mark.kernels

NOISE, BORDER, CORE = range(3)
MAX_POINTS = st.sampled_from([None, None, 3, 40])


def fitted(comm, points, weights, options, new_points):
    model = DBSCAN(comm=comm, **options)
    model.fit(share(comm, points), sample_weight=None if weights is None else share(comm, weights))
    flags = np.where(model.labels_ < 0, NOISE, BORDER)
    flags[model.core_sample_indices_] = CORE
    predicted = [] if new_points is None else model.predict(share(comm, new_points))
    return model.labels_, flags, predicted, model.cluster_table()


def fit(on_ranks, ranks, points, weights=None, new_points=None, **options):
    """Labels, flags, predictions and the table of clusters."""
    *columns, tables = zip(
        *on_ranks(ranks, fitted, points, weights, options, new_points), strict=True
    )
    return *(np.concatenate(column).tolist() for column in columns), tables[0]


def check_against_pair_test(
    on_ranks, ranks, points, weights, eps, min_samples, max_points, **space
):
    points, new_points = points[: len(points) * 4 // 5 + 1], points[::-5]
    weights = None if weights is None else weights[: len(points)]
    labels, flags = references.dbscan(
        references.neighbours(points, points, eps, **space), min_samples, weights
    )
    reached = references.neighbours(new_points, points, eps, **space) & (flags == CORE)
    predicted = [min(labels[near], default=-1) for near in reached]
    options = {"eps": eps, "min_samples": min_samples, **space}
    options["wrap"] = any(space.get("periodic") or ())
    found = fit(on_ranks, ranks, points, weights, new_points, max_points=max_points, **options)
    assert found[:3] == (labels.tolist(), flags.tolist(), predicted)
    assert found[3].equals(fit(on_ranks, 1, points, weights, **options)[3])


@st.composite
def lattices(draw):
    """Many copies and many distances of exactly eps, also where rounding decides them."""
    rng, dimensions = np.random.default_rng(draw(SEEDS)), draw(st.sampled_from([1, 2, 2, 3, 5, 18]))
    count = draw(st.sampled_from([1, 3, 30, 200, 600]))
    side = max(2, int((count * draw(st.sampled_from([0.02, 1, 4]))) ** (1 / dimensions)))
    periodic = (
        [float(side * (axis % 3 < 2)) for axis in range(dimensions)]
        if draw(st.integers(0, 3)) == 0
        else None
    )
    step, origin = (
        (1, -3) if periodic else draw(st.sampled_from([(1, 0), (0.1, 0), (0.1, 1e9), (1e-7, -5)]))
    )
    points = rng.integers(0, side, (count, dimensions)) * float(step) + origin
    weights = rng.integers(0, 9, count) / 4 if draw(st.booleans()) else None
    return points, weights, step * draw(st.sampled_from([1, 2**0.5, 2, 3])), periodic


@given(
    lattices(),
    st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
    st.integers(1, 9),
    RANKS,
    MAX_POINTS,
)
def test_lattices_follow_the_pair_test(
    on_ranks, on_portable_ranks, lattice, metric, min_samples, ranks, max_points
):
    points, weights, eps, periodic = lattice
    pool = on_ranks if min_samples % 2 else on_portable_ranks
    space = {"metric": metric, "periodic": periodic}
    check_against_pair_test(pool, ranks, points, weights, eps, min_samples, max_points, **space)


@given(
    SEEDS,
    st.sampled_from([9, 12, 19, 67, 130]),
    st.sampled_from([1, 0.1, 3e-90, 7e90]),
    st.integers(1, 5),
    RANKS,
)
def test_many_dimensions_follow_the_pair_test(
    on_ranks, on_avx2_ranks, on_portable_ranks, seed, dimensions, step, min_samples, ranks
):
    """Ties in any column, round centres so far apart that the sieve's integers wrap or clip."""
    rng = np.random.default_rng(seed)
    centres = rng.choice([0, 0, 16, -16, 32, 2**40, -(2.0**70)], (3, dimensions))
    offsets = rng.integers(-1, 2, (250, dimensions)) * (
        rng.random((250, dimensions)) < 3 / dimensions
    )
    points, eps = (
        (centres[rng.integers(0, 3, 250)] + offsets) * step,
        step * rng.choice([1, 2**0.5, 3**0.5]),
    )
    pool = rng.choice([on_ranks, on_avx2_ranks, on_portable_ranks])
    check_against_pair_test(pool, ranks, points, None, eps, min_samples, None, metric="euclidean")


@given(
    SEEDS,
    st.sampled_from(["pole", "date line", "globe", "cosine"]),
    st.integers(1, 9),
    RANKS,
    MAX_POINTS,
)
def test_spheres_follow_their_formulas(on_ranks, seed, where, min_samples, ranks, max_points):
    rng = np.random.default_rng(seed)
    low, high, eps = {
        "pole": ([88, -180], [90, 180], 30),
        "date line": ([-2, 178], [2, 182], 35),
        "globe": ([-90, -180], [90, 180], 1200),
        "cosine": ([-1, -1, -1], [1, 1, 1], 0.02),
    }[where]
    points, metric = (
        rng.uniform(low, high, (300, len(low))),
        "cosine" if where == "cosine" else "haversine",
    )
    points[:, 1] = (points[:, 1] + 180) % 360 - 180
    check_against_pair_test(
        on_ranks, ranks, points, None, eps, min_samples, max_points, metric=metric
    )


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("metric", "dimensions", "eps"),
    [
        ("euclidean", 2, 0.12),
        ("euclidean", 3, 0.4),
        ("euclidean", 50, 8.0),
        ("manhattan", 4, 1.1),
        ("chebyshev", 3, 0.3),
        ("cosine", 5, 0.004),
        ("haversine", 2, 14.0),
    ],
)
def test_labels_are_scikit_learns(on_ranks, ranks, metric, dimensions, eps):
    import pandas as pd  # not at the top, where every rank would spend seconds on these
    from sklearn import cluster

    rng = np.random.default_rng(ranks)
    points = rng.normal(0, 4, (6, dimensions))[rng.integers(0, 6, 4000)] + rng.normal(
        size=(4000, dimensions)
    )
    theirs, their_eps = (
        (np.radians(points), eps / 6371.0088) if metric == "haversine" else (points, eps)
    )
    peer = cluster.DBSCAN(their_eps, min_samples=6, metric=metric).fit(theirs)
    labels, flags, _, table = fit(on_ranks, ranks, points, eps=eps, min_samples=6, metric=metric)
    assert min(labels) == -1 and max(labels) > 1
    assert labels == peer.labels_.tolist()
    assert np.flatnonzero(np.equal(flags, CORE)).tolist() == peer.core_sample_indices_.tolist()
    members = (
        pd.Series(points[:, 0])
        .groupby(np.array(labels))
        .agg(["size", "min", "max", "mean"])
        .drop(-1)
    )
    np.testing.assert_array_equal(
        table[["size", "lower 0", "upper 0"]], members[["size", "min", "max"]]
    )
    np.testing.assert_allclose(
        table["centre 0"], members["mean"], atol=0.05 if metric == "haversine" else 1e-12
    )


@pytest.mark.parametrize(
    ("points", "eps"),
    [
        (np.ones((200_000, 2)), 0.1),
        (np.random.default_rng(5).random((200_000, 3)), 10),
        (np.column_stack([np.arange(200_000.0), np.zeros(200_000)]), 2),
        (np.column_stack([np.arange(50.0), np.full(50, 1e300)]), 2),
    ],
    ids=["copies", "eps covers all", "chain", "far out"],
)
def test_hard_inputs_make_one_cluster(on_ranks, points, eps):
    assert set(fit(on_ranks, 4, points, eps=eps, max_points=len(points) // 10)[0]) == {0}


def suggestion(comm, points):
    result = DBSCAN(None, suggest_eps=True, comm=comm).fit(share(comm, points)).result_
    return result.extras["k_distances"].tolist(), result.counts["clusters"]


def guess(comm, points):
    with pytest.warns(UserWarning, match="only a guess"):
        return DBSCAN(None, suggest_eps=True, comm=comm).fit(points).result_.summary()["clear_knee"]


def test_clusters_at_a_guessed_eps_come_with_a_warning(on_ranks):
    evenly_sparser = np.square(np.arange(200.0))[:, None]
    assert on_ranks(1, guess, evenly_sparser) == [False]


def test_the_suggested_eps_parts_clusters_from_noise(on_ranks):
    rng = np.random.default_rng(6)
    points = np.vstack(
        [rng.random((400, 2)), rng.random((400, 2)) + 9, rng.uniform(-40, 40, (40, 2))]
    )
    curve, clusters = on_ranks(3, suggestion, points)[0]
    fifth = np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, 4]
    np.testing.assert_allclose(curve, np.sort(fifth))
    assert clusters == 2


def in_a_pipeline(comm):
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = clone(DBSCAN(comm=comm, min_samples=2).set_params(eps=0.2))
    pipeline = make_pipeline(StandardScaler(), model)
    labels = pipeline.fit_predict([[0, 0], [1, 0], [90, 90], [90, 91], [40, 40]])
    return labels.tolist(), pipeline.predict([[89, 89]]).tolist(), model.get_params()["eps"]


def test_scikit_learns_conventions(on_ranks):
    assert on_ranks(1, in_a_pipeline) == [([0, 0, 1, 1, -1], [1], 0.2)]
