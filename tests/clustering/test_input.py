"""Which columns are the coordinates, and what is refused, warned of or advised."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

from mpimine import UserError
from mpimine.dbscan import DBSCAN
from mpimine.dbscan.algorithm.k_distances import knee, knees
from tests.support.launching import share

# Three points lie within a kilometre only if 80 is their latitude.
LONGITUDES, LATITUDES = [10.0, 10.03, 10.06, 30], [80.0, 80, 80, 20]
GLOBE = {"eps": 1, "min_samples": 2, "metric": "haversine"}


def run(comm, data, options, reading):
    own = data if hasattr(data, "stem") else share(comm, data)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model = DBSCAN(comm=comm, **options).fit(own, **reading)
    return model.labels_, model.result_.summary(), [str(each.message) for each in said]


def fit(on_ranks, data, reading=None, **options):
    """The labels, the summary and the warnings, on three ranks."""
    labels, summaries, said = zip(*on_ranks(3, run, data, options, reading or {}), strict=True)
    return np.concatenate(labels).tolist(), summaries[0], " ".join(said[0])


@pytest.mark.parametrize(
    ("east", "north"),
    [
        ("longitude", "latitude"),
        ("Lng", "LAT"),
        ("pickup_lon", "pickup_lat"),
        ("GPSLong", "GPSLat"),
    ],
)
def test_haversine_finds_its_columns_by_name(on_ranks, east, north):
    frame = pd.DataFrame({"platform": "a", east: LONGITUDES, north: LATITUDES, "salon": 1})
    for columns in (None, [east, north], [north, east]):
        labels, _, said = fit(on_ranks, frame, columns=columns, **GLOBE)
        assert (labels, said) == ([0, 0, 0, -1], "")


def saved(folder, suffix, **columns):
    frame, path = pd.DataFrame(columns), folder / f"points{suffix}"
    if suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path)
    return path


def keep_t(comm, path, reading, output):
    model = DBSCAN(min_samples=2, keep="t", comm=comm).fit(path, **reading)
    model.save(output)
    return model.cluster_table()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("kind", [int, float])
def test_missing_words_are_missing_times_and_measures(on_ranks, tmp_path, suffix, kind):
    path = saved(tmp_path, suffix, x=[0.0] * 4, t=np.array([-999, -999, 1, 3], kind))
    words = {"missing_words": "-999"}
    timing = {"time": "t", "time_eps": 5, "missing": "noise", "min_samples": 2}
    assert fit(on_ranks, path, words, **timing)[0] == [-1, -1, 0, 0]

    table = on_ranks(3, keep_t, path, words, tmp_path / "labels.csv")[0]
    assert table[["min t", "mean t"]].to_numpy().tolist() == [[1, 2]]
    assert pd.read_csv(tmp_path / "labels.csv")["t"].tolist() == [-999, -999, 1, 3]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_all_missing_cells_form_one_group(on_ranks, tmp_path, suffix):
    path = saved(tmp_path, suffix, x=[0.0] * 4, who=[None, "?", "none", "who?"])
    labels, _, _ = fit(on_ranks, path, {"missing_words": "none"}, group_by="who", min_samples=1)
    assert labels == [0, 0, 0, 1]


def test_a_comma_in_seconds_is_not_guessed_at(on_ranks, tmp_path):
    path = saved(tmp_path, ".csv", x=[0, 0], t=["1,000", "3,000"])
    timing = {"time": "t", "time_eps": 5, "min_samples": 2}
    with pytest.raises(UserError, match="decimals or thousands"):
        fit(on_ranks, path, **timing)
    assert fit(on_ranks, path, {"decimal": "."}, **timing)[0] == [-1, -1]


def test_sample_weights_stay_with_their_rows_under_a_filter(on_ranks):
    reading = {"where": "x > 0", "sample_weight": [9, 1, 9, 1]}
    frame = pd.DataFrame({"x": [0, 10, 20, 30]})
    assert on_ranks(1, run, frame, {}, reading)[0][0].tolist() == [-1, -1, 0, -1]


def test_the_largest_clusters_come_by_size_and_then_by_label(on_ranks):
    points = np.repeat(np.arange(60.0), np.arange(60) % 7 // 6 + 1)
    largest = fit(on_ranks, points, min_samples=1)[1]["largest"]
    assert [cluster["label"] for cluster in largest] == [*range(6, 60, 7), 0, 1]


def test_a_set_of_columns_has_one_order_on_all_ranks(on_ranks):
    names = {"x", "y", "z", "u", "v"}
    frame = pd.DataFrame(np.tile(np.arange(5.0), (30, 1)), columns=sorted(names))
    assert fit(on_ranks, frame, columns=names)[0] == [0] * 30


def test_rows_that_have_no_place_are_noise_if_asked(on_ranks, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("x,y,t\n1,1,0\nNA,1,0\n0,0,0\n1,1,\n2,2,1\n")
    options = {"min_samples": 2, "metric": "cosine", "time": "t", "time_eps": 1}
    assert fit(on_ranks, path, missing="noise", **options)[0] == [0, -1, -1, -1, 0]


def test_filtered_rows_are_not_checked_but_are_counted_in_a_message(on_ranks, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("x,ok\n" + "oops,0\n" * 30 + "1,1\n" + "bad,2\n")
    labels, *_ = fit(on_ranks, path, {"where": "ok = 1"}, columns="x", min_samples=1)
    assert labels == [-1] * 30 + [0, -1]
    with pytest.raises(UserError, match=r"row 31 .*'bad'"):
        fit(on_ranks, path, {"where": "ok > 0"}, columns="x")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "t", "time_eps": 5}, r"row 1 .*'1 March' in column 't' is not a time"),
        ({"time": "gap", "time_eps": 5}, r"row 1 .*missing time"),
        ({"time": "t"}, "go together"),
        ({"time_eps": 5}, "go together"),
        ({"time": "t", "time_eps": -1}, "not negative"),
        ({"time": "t", "time_eps": 1e-9}, "under a microsecond"),
        ({"group_by": "who"}, "group_by: 'who' is not a column"),
        ({"standardize": True, "periodic": [9, 9]}, "doesn't go with periodic"),
        ({"standardize": True, "metric": "haversine"}, "doesn't go with metric='haversine'"),
        ({"metric": "haversine", "columns": None}, "all named like"),
        ({"eps": "0,5"}, "decimal point"),
        ({"eps": [1, 1.0]}, "each once"),
        ({"eps": [1, -1]}, "above 0"),
        ({"min_samples": None}, "min_samples must be"),
        ({"metric": "minkowski", "p": 3}, "p must be"),
        ({"clusters": "clusters.txt"}, "must end in"),
    ],
)
def test_refusals(on_ranks, options, message):
    frame = pd.DataFrame({"a_lat": [1, 2], "a_lon": 3, "b_lat": 4, "gap": [1, None]})
    frame["t"] = ["2025-03-01", "1 March"]
    with pytest.raises(UserError, match=message):
        fit(on_ranks, frame, **{"columns": "a_lat,a_lon"} | options)


@pytest.mark.parametrize("eps", [1e-6, 100])
def test_the_advised_eps_gives_clusters(on_ranks, eps):
    rng = np.random.default_rng(2)
    points = rng.random((600, 2)) + 9 * rng.integers(0, 2, (600, 1))
    assert "suggest_eps=True" in fit(on_ranks, points, eps=eps)[1]["advice"]
    advice = fit(on_ranks, points, eps=eps, suggest_eps=True)[1]["advice"]
    better = float(re.search(r"try eps=([\d.]+)", advice)[1])
    assert fit(on_ranks, points, eps=better)[1]["clusters"] >= 2


def test_advice_names_only_what_can_help(on_ranks):
    points = np.eye(3)
    advice = fit(on_ranks, points, min_samples=1, min_cluster_size=4)[1]["advice"]
    assert advice == "All points are noise: lower min_cluster_size."
    advice = fit(on_ranks, points, eps=None, min_samples=2, suggest_eps=True)[1]["advice"]
    assert advice == "There is only one cluster: a lower eps may split it."


def test_each_density_has_its_knee(on_ranks):
    rng = np.random.default_rng(3)
    dense, sparse, noise = rng.random((3, 1000, 2))
    points = np.vstack([dense, 20 + 10 * sparse])
    low, high = fit(on_ranks, points, eps=None, suggest_eps=True)[1]["knees"]
    assert np.mean(np.array(fit(on_ranks, points, eps=low)[0]) < 0) == pytest.approx(0.5, abs=0.03)
    assert fit(on_ranks, points, eps=high)[1]["noise"] < 60
    summary = fit(on_ranks, np.vstack([dense, 50 * noise[:80]]), eps=None, suggest_eps=True)[1]
    assert summary["knees"] == [summary["suggested_eps"]]
    rising = np.concatenate([np.geomspace(0.05, 0.08, 500), 1 + np.linspace(0, 1, 500) ** 4])
    assert len(knees(rising)) == 2 and knee(rising) in knees(rising)
    assert knees(np.array([0, 0, 1.2341, np.inf])) == [1.24]


@pytest.mark.parametrize(("apart", "are_close"), [(600, True), (601, False)])
def test_times_that_part_no_points_draw_a_warning(on_ranks, apart, are_close):
    frame = pd.DataFrame({"x": 0.0, "seen": [1_700_000_000, 1_700_000_000 + apart]})
    labels, _, said = fit(on_ranks, frame, eps=1, min_samples=2, time="seen", time_eps=600)
    assert labels == ([0, 0] if are_close else [-1, -1])
    assert ("time has no effect" in said) == are_close
