"""--assign-noise, against all distances between the points."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpimine
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from tests.support.examples import examples
from tests.support.launching import share
from tests.support.scenes import RANKS, SEEDS, in_scratch, scenes

pytestmark = pytest.mark.kernels


def nearest_by(distances, labels):
    apart = np.where(labels >= 0, distances, np.inf)
    is_nearest = (apart == apart.min(axis=1, keepdims=True)) & np.isfinite(apart)
    lowest = np.where(is_nearest, labels, 2**40).min(axis=1)
    return np.where((labels < 0) & is_nearest.any(axis=1), lowest, labels).tolist()


def assigned(comm, scene, labels, workspace):
    from mpimine._memory.columns import SpilledColumn
    from mpimine._mpi.team import Team
    from mpimine._neighbors.nearest import nearest_labels
    from mpimine._neighbors.radius import RadiusTest

    with Team(comm) as team:
        point_set, _ = in_scratch(team, scene.share(comm), workspace)
        own = share(comm, labels)
        own = SpilledColumn.of(team.workspace, [own]) if workspace else own
        radius_test = RadiusTest.of(scene.geometry(), scene.unit, point_set, scene.time_eps)
        return nearest_labels(team, point_set, own, radius_test)[:]


@examples(0.5)
@given(
    scenes(counts=[1, 3, 60, 400]),
    SEEDS,
    RANKS,
    st.sampled_from([None, {"available_bytes": 30_000}]),
    st.sampled_from([-1, np.inf]),
)
def test_noise_gets_the_lowest_label_among_its_nearest(
    on_ranks, scene, seed, ranks, workspace, break_even
):
    rng = np.random.default_rng(seed)
    if rng.random() < 0.25:  # for matrix products
        scene = type(scene)(rng.integers(0, 3, (len(scene.grid), 14)))
    scene, count = replace(scene, weights=None), len(scene.grid)
    labels = np.where(
        rng.random(count) < rng.choice([0.1, 0.5, 0.97]), -1, rng.integers(0, 9, count)
    )
    labels = labels[(scene.distances(scene) == 0).argmax(axis=1)]  # copies have one label
    tuned = {"gemm_nearest_break_even": break_even}
    found = on_ranks(ranks, assigned, scene, labels, workspace, tuned=tuned)
    assert np.concatenate(found).tolist() == nearest_by(scene.distances(scene), labels)


def fitted(comm, kind, points, options, folder):
    model = kind(assign_noise=True, missing="noise", comm=comm, **options).fit(share(comm, points))
    model.save(folder / "model.h5")
    mpimine.load(folder / "model.h5", comm=comm).save(folder / "rows.csv")
    return model.nearest_, model.result_.summary()["assigned"]


@pytest.mark.parametrize(
    ("kind", "metric", "eps"),
    [(DBSCAN, "haversine", 400), (DBSCAN, "manhattan", 5), (HDBSCAN, "cosine", None)],
)
def test_both_jobs_give_the_column_nearest(on_ranks, tmp_path, kind, metric, eps):
    from tests.support.hdbscan_reference import distances

    points = np.random.default_rng(3).uniform(-40, 40, (200, 2))
    options = {"metric": metric} | ({"eps": eps, "min_samples": 4} if kind is DBSCAN else {})
    with_gap = np.vstack([[np.nan, 0], points])
    found, counts = zip(*on_ranks(3, fitted, kind, with_gap, options, tmp_path), strict=True)
    rows = pd.read_csv(tmp_path / "rows.csv")
    labels = rows["label"].to_numpy()[1:]
    wanted = [-1, *nearest_by(distances(points, points, metric), labels)]
    assert np.concatenate(found).tolist() == rows["nearest"].tolist() == wanted
    assert rows.columns[-1] == "nearest" and counts[0] == (labels < 0).sum() > 0 < labels.max()


def applied(comm, points, new, path):
    model = HDBSCAN(assign_noise=True, standardize=True, comm=comm).fit(share(comm, points))
    model.save(path)
    rows = mpimine.apply(path, share(comm, new), missing="noise", comm=comm).to_pandas()
    return model.labels_, rows


def test_an_hdbscan_model_gives_new_points_their_nearest(on_ranks, tmp_path):
    points, new = np.random.default_rng(3).uniform(0, [1, 90], (2, 200, 2))
    new[0] = np.nan
    labels, rows = zip(*on_ranks(3, applied, points, new, tmp_path / "model.h5"), strict=True)
    labels, rows = np.concatenate(labels), rows[0][1:]
    apart = np.linalg.norm((new[1:, None] - points[labels >= 0]) / points.std(axis=0), axis=2)
    assert (rows["label"] < 0).any()
    assert rows["nearest"].tolist() == labels[labels >= 0][apart.argmin(axis=1)].tolist()
