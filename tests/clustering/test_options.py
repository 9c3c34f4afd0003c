"""DBSCAN's options, alone and together, against brute force."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpimine
from mpimine.dbscan import DBSCAN
from tests.support import references
from tests.support.examples import examples
from tests.support.launching import share

pytestmark = pytest.mark.kernels

START = pd.Timestamp("2025-03-01 08:00")
CHOICES = {
    "min_cluster_size": st.integers(2, 9),
    "group_by": st.sampled_from([["user"], ["device"], ["user", "device"]]),
    "time_eps": st.sampled_from([0, 60, 120.5]),
    "standardize": st.just(True),
    "weight": st.just("mass"),
    "where": st.just("kind != 0"),
}


def records(seed, count):
    """Whole minutes and a coarse grid give many ties. Some rows lack a coordinate."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": rng.choice(["ann", "bo", "007", "7"], count),
            "x": np.where(rng.random(count) < 0.05, np.nan, rng.integers(0, 12, count)),
            "y": rng.integers(0, 6, count) * 2.0,
            "device": rng.integers(0, 2, count) * 2**62,
            "seen": START + pd.to_timedelta(rng.integers(0, 5, count), "min"),
            "mass": rng.integers(0, 9, count) / 4,
            "kind": np.append(1, rng.integers(0, 4, count - 1)),
        }
    )


def neighbours(first, second, eps, options, fitted):
    first_xy, second_xy = first[["x", "y"]].to_numpy(), second[["x", "y"]].to_numpy()
    if options.get("standardize") and len(fitted):
        scale = fitted[["x", "y"]].std(ddof=0).replace(0, 1).to_numpy()
        first_xy, second_xy = first_xy / scale, second_xy / scale
    near = references.neighbours(first_xy, second_xy, eps, metric="euclidean")
    for name in options.get("group_by", []):
        near &= first[name].to_numpy()[:, None] == second[name].to_numpy()
    if "time_eps" in options:
        apart = first["seen"].to_numpy()[:, None] - second["seen"].to_numpy()
        near &= np.abs(apart / np.timedelta64(1, "s")) <= options["time_eps"]
    return near


def expected(frame, new, eps, options):
    """Labels and flags for every row, and labels for the new rows."""
    is_point = frame["x"].notna() & ((frame["kind"] != 0) | ("where" not in options))
    points = frame[is_point]
    weights = points["mass"].to_numpy() if "weight" in options else None
    near = neighbours(points, points, eps, options, points)
    labels, flags = references.dbscan(near, options["min_samples"], weights)
    sizes = np.bincount(labels[labels >= 0])
    large = np.flatnonzero(sizes >= options.get("min_cluster_size", 1))
    labels = np.where(np.isin(labels, large), np.searchsorted(large, labels), -1)
    flags[labels < 0] = 0
    reached = neighbours(new, points, eps, options, points) & (flags == 2)
    all_labels, all_flags = np.full(len(frame), -1), np.zeros(len(frame), int)
    all_labels[is_point], all_flags[is_point] = labels, flags
    return all_labels, all_flags, [min(labels[row], default=-1) for row in reached]


def fitted(comm, frame, new, eps, options, path):
    options = dict(options, columns="x,y", missing="noise", comm=comm)
    where = options.pop("where", ())
    model = DBSCAN(eps, time="seen" if "time_eps" in options else None, **options)
    model.fit(share(comm, frame), where=where).save(path)
    swept = [model.sweep_labels_[each] for each in eps]
    arrays = [model.labels_, model.result_.flags, model.predict(share(comm, new)), *swept]
    return arrays, model.result_.summary()


def reloaded(comm, path, new):
    model = mpimine.load(path, comm=comm)
    return [model.labels_, model.result_.flags, model.predict(share(comm, new))]


def end_to_end(shares):
    return [np.concatenate(arrays).tolist() for arrays in zip(*shares, strict=True)]


@examples(0.8)
@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([2, 40, 300]),
    options=st.fixed_dictionaries({"min_samples": st.integers(1, 5)}, optional=CHOICES),
    ranks=st.integers(1, 4),
)
def test_options_follow_their_definitions(on_ranks, tmp_path, seed, count, options, ranks):
    frame, new = records(seed, count), records(seed + 1, 50)
    eps = [0.71, 0.33, 1.07] if "standardize" in options else [2, 1, 3]
    path = tmp_path / "model.h5"
    shares, summaries = zip(*on_ranks(ranks, fitted, frame, new, eps, options, path), strict=True)
    wanted = [expected(frame, new, each, options) for each in eps]
    first = [list(values) for values in wanted[0]]
    assert end_to_end(shares) == first + [list(labels) for labels, _, _ in wanted]
    assert end_to_end(on_ranks(5 - ranks, reloaded, path, new)) == first

    filtered = int((frame["kind"] == 0).sum()) if "where" in options else 0
    assert (summaries[0]["points"], summaries[0]["filtered"]) == (count - filtered, filtered)
    assert summaries[0]["noise"] == (wanted[0][0] < 0).sum() - filtered
    assert summaries[0]["sweep"] == [
        {"eps": each, "clusters": labels.max() + 1, "noise": (labels < 0).sum() - filtered}
        for each, (labels, _, _) in zip(eps, wanted, strict=True)
    ]


def scaling(comm, points):
    found = DBSCAN(standardize=True, comm=comm).fit(share(comm, points)).result_.scaling
    return found.mean.tolist(), found.scale.tolist()


def test_standardizing_is_the_same_at_any_rank_count(on_ranks):
    normal = np.random.default_rng(1).normal(size=(5000, 4))
    points = normal * [1, 1e-200, 1e200, 0] + [1e9, 0, 0, 0.1]
    tuned = {"standardize_band_values": 1}
    (alone,) = on_ranks(1, scaling, points)
    assert on_ranks(4, scaling, points, tuned=tuned) == [alone] * 4
    np.testing.assert_allclose(alone[0], points.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(alone[1], [*normal.std(axis=0)[:3] * [1, 1e-200, 1e200], 1], 1e-6)
