"""HDBSCAN's command, its saved models, and the estimator as scikit-learn expects one."""

import json
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import mpimine
from mpimine import UserError
from mpimine.hdbscan import HDBSCAN
from tests.support.damage import remove_checksums
from tests.support.launching import SAMPLES, share

POINTS = np.loadtxt(SAMPLES / "points.csv", delimiter=",", skiprows=1)
HEAVY_POINTS = {"hdbscan_point_bytes": 10**7}


def test_the_command_goes_from_a_file_to_a_model_and_on_to_new_points(mpimine):
    frame = pd.DataFrame({"id": [f"{row:04}" for row in range(2000)], "x": POINTS[:, 0]})
    frame["y"] = np.where(frame.index == 7, np.nan, 1000 * POINTS[:, 1])
    frame.to_csv("in.csv", index=False)
    reading = ["--keep=id", "--missing=noise"]
    options = ["--standardize", "--min-samples=10", *reading]
    mpimine("hdbscan", "in.csv", *options, "--save-model", "-o", "model.h5", ranks=3)

    choice = ["--min-cluster-size=100", "--json"]
    fresh = mpimine("hdbscan", "in.csv", *options, *choice, "-o", "fresh.csv", ranks=1).json
    again = mpimine("hdbscan", "model.h5", *choice, "-o", "again.csv", "--clusters=each.csv").json
    assert Path("again.csv").read_text() == Path("fresh.csv").read_text()
    assert again["tree_weight"] == fresh["tree_weight"] and "span" not in again["phases"]
    rows = pd.read_csv("again.csv", dtype={"id": str})
    assert list(rows) == ["row", "id", "label", "probability", "outlier_score"]
    assert rows.loc[7, ["id", "label", "probability"]].tolist() == ["0007", -1, 0]
    sizes = rows["label"].value_counts().drop(-1).sort_index()
    assert pd.read_csv("each.csv")["size"].tolist() == sizes.tolist() and len(sizes) == 4

    mpimine("apply", "model.h5", "in.csv", *reading, "-o", "new.csv", ranks=3)
    with h5py.File("model.h5") as file:
        assert pd.read_csv("new.csv")["label"].tolist() == file["labels"][:].tolist()
        assert json.loads(file.attrs["parameters"])["min_samples"] == 10


def save(comm, path):
    HDBSCAN(min_samples=7, comm=comm).fit(share(comm, POINTS)).save(path)


def labels_from(comm, source, options):
    source = share(comm, POINTS) if source is None else source
    model = HDBSCAN(comm=comm, **options).fit(source)
    return np.column_stack([model.labels_, model.probabilities_, model.outlier_scores_])


@pytest.mark.parametrize(
    "choice", [{"min_cluster_size": 2}, {"selection": "leaf"}, {"selection_eps": 0.6}]
)
def test_a_new_selection_from_a_model_is_that_from_the_points(on_ranks, tmp_path, choice):
    on_ranks(3, save, tmp_path / "model.h5")
    again = on_ranks(4, labels_from, tmp_path / "model.h5", choice)
    fresh = on_ranks(2, labels_from, None, choice | {"min_samples": 7})
    assert np.array_equal(np.vstack(again), np.vstack(fresh))


def mean_days(comm):
    days = [f"{n % 9 + 1:02}/{n % 7 + 1:02}/2020" for n in range(80)]
    frame = pd.DataFrame(POINTS[:80, :2], columns=["x", "y"]).assign(day=days)
    with warnings.catch_warnings(action="error"):
        first = HDBSCAN(keep="day", comm=comm).fit(share(comm, frame), date_format="%d/%m/%Y")
        again = HDBSCAN(comm=comm).fit(first)
    means = pd.to_datetime(pd.Series(days), format="%d/%m/%Y").groupby(first.head(80)["label"])
    found = (fitted.cluster_table()["mean day"] for fitted in (first, again))
    return [some.dt.date.tolist() for some in (means.mean().loc[0:], *found)]


def test_a_models_catalogue_reads_kept_dates_as_its_first_run_did(on_ranks):
    expected, first, again = on_ranks(2, mean_days)[0]
    assert expected and expected == first == again


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_samples": 3}, "min_samples can't change in a model"),
        ({"metric": "cosine"}, "metric can't change in a model"),
        ({"n_jobs": 1, "core_dist_n_jobs": 2}, "are one option"),
        ({"alpha": 2.0}, "`alpha` must be 1"),
        ({"selection": "leaf", "cluster_selection_method": "best"}, "are one option"),
        ({"max_cluster_size": 3}, "max_cluster_size is below min_cluster_size"),
    ],
)
def test_what_cannot_apply_is_refused(on_ranks, tmp_path, options, message):
    on_ranks(1, save, tmp_path / "model.h5")
    with pytest.raises(UserError, match=message):
        on_ranks(2, labels_from, tmp_path / "model.h5", options)


def test_too_few_points_and_too_little_memory_are_refused_with_the_cure(on_ranks):
    with pytest.raises(UserError, match="give min_samples=2000 or less"):
        on_ranks(3, labels_from, None, {"min_samples": 2001})
    with pytest.raises(UserError, match=r"HDBSCAN's tree must fit in memory.*Give memory="):
        on_ranks(2, labels_from, None, {"memory": "9G"}, tuned=HEAVY_POINTS)


def load(comm, path):
    mpimine.load(path, comm=comm)


@pytest.mark.parametrize("name", ["model/first", "model/serials", "labels"])
def test_a_damaged_model_is_refused(on_ranks, tmp_path, name):
    on_ranks(1, save, tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        remove_checksums(file)
        file[name][5] = 10**6
    with pytest.raises(UserError, match="out of range"):
        on_ranks(2, load, tmp_path / "model.h5")


def centroids(comm):
    model = HDBSCAN(25, store_centers="centroid", comm=comm).fit(share(comm, POINTS))
    return model.centroids_, model.labels_, model.probabilities_


def test_centroids_are_weighted_by_the_probabilities(on_ranks):
    found, *columns = zip(*on_ranks(3, centroids), strict=True)
    labels, weights = map(np.concatenate, columns)
    wanted = [np.average(POINTS, 0, weights * (labels == label)) for label in range(4)]
    np.testing.assert_allclose(found, [wanted] * 3)


def failed_checks(comm):
    from mpi4py import MPI
    from sklearn.utils.estimator_checks import check_estimator

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outcomes = check_estimator(HDBSCAN(comm=MPI.COMM_SELF), on_fail=None)
    failed = (each for each in outcomes if each["status"] == "failed")
    return {each["check_name"]: str(each["exception"]) for each in failed}


def test_scikit_learns_checks_pass(on_ranks):
    assert on_ranks(1, failed_checks) == [{}]


def advice_on_islands(comm, size):
    islands = (100 * np.arange(120)[:, None] + np.arange(7)).reshape(-1, 1)
    return HDBSCAN(min_cluster_size=size, comm=comm).fit(share(comm, islands)).result_.advice


def test_very_many_clusters_at_the_default_size_suggest_a_sweep(on_ranks):
    assert "min_cluster_size" in on_ranks(2, advice_on_islands, 5)[0]
    assert on_ranks(2, advice_on_islands, 6)[0] is None
