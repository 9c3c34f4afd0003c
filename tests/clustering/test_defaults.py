"""Points are read rightly with a note, or refused with the options for each reading."""

import re
import shlex
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from mpimine import UserError
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from tests.support.launching import share

EARTH_KM = 6371.0088
TWO = [0] * 12 + [1] * 12
BLOBS = np.repeat([[0.0, 0], [5, 5]], 12, axis=0) + np.random.default_rng(0).normal(0, 0.1, (24, 2))
PLANE = pd.DataFrame(BLOBS, columns=["x", "y"])
# Two places, 700 m apart and some 50 m wide.
GLOBE = pd.DataFrame(BLOBS / 1000 + [48, 11], columns=["lat", "lon"])
SMALL_BUDGET = {"budget_safe_share": 0, "budget_least_available_bytes": 3000}


def fitted(comm, kind, data, options, reading):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        own = data if isinstance(data, Path) else share(comm, data)
        return kind(comm=comm, **options).fit(own, **reading)


def run(comm, *arguments):
    model = fitted(comm, *arguments)
    return model.labels_, model.result_.notes, str(model.result_), model.cluster_table()


def fit(on_ranks, data, kind=DBSCAN, reading=None, tuned=None, **options):
    """The labels, the notes, the summary and the catalogue. A warning is an error."""
    found = on_ranks(3, run, kind, data, options, reading or {}, tuned=tuned or {})
    _, notes, summary, catalogue = found[0]
    return np.concatenate([each[0] for each in found]).tolist(), " ".join(notes), summary, catalogue


def offered(refused):
    """The options of each reading in a command's refusal."""
    return [shlex.split(words) for words in re.findall(r"(?m)^    (--.*?)  ", refused.stderr)]


@pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN])
def test_row_labels_are_no_coordinates(on_ranks, tmp_path, kind):
    PLANE.to_csv(tmp_path / "in.csv")
    labels, notes, *_ = fit(on_ranks, tmp_path / "in.csv", kind)
    assert labels == TWO and "labels the rows" in notes


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", np.arange(24) * 3 + 1000),
        ("ParticleIDs", np.arange(24)[::-1]),
        ("index", np.arange(24) * 2),
        ("sample_no", np.arange(24) + 1),
        ("site", [f"s{row}" for row in range(24)]),
    ],
)
def test_a_plain_id_is_left_out(on_ranks, tmp_path, name, cells):
    frame = PLANE.assign(**{name: cells})
    frame.to_csv(tmp_path / "in.csv", index=False)
    for data in (frame, tmp_path / "in.csv"):
        labels, notes, *_ = fit(on_ranks, data)
        assert labels == TWO and f"{name!r}" in notes
    assert fit(on_ranks, frame, keep=name)[:2] == (TWO, "")


@pytest.mark.parametrize(
    ("name", "cells", "what"),
    [
        ("user_id", [1, 2] * 12, "an id"),
        ("label", TWO, "a label"),
        ("colour", ["red", "blue"] * 12, "a label"),
        ("code", pd.Categorical(TWO), "a label"),
        ("time", np.arange(24) / 2, "a time"),
        ("created_at", np.arange(24) + 1_700_000_000, "a time"),
        ("when", pd.date_range("2025-03-01", periods=24), "a time"),
        ("point", np.arange(24), "a row number"),
    ],
)
def test_what_may_be_no_coordinate_is_ambiguous(on_ranks, name, cells, what):
    frame = pd.DataFrame({name: cells}).join(PLANE)
    with pytest.raises(UserError, match=rf"(?s){name}' looks like {what}.*columns=\['x', 'y'\]"):
        fit(on_ranks, frame)
    assert fit(on_ranks, frame, columns=["x", "y"])[:2] == (TWO, "")


@pytest.mark.parametrize(
    "data",
    [
        np.column_stack([np.arange(24), TWO]),
        pd.DataFrame({"x": np.arange(24), "y": TWO}),
        pd.DataFrame({"row": np.arange(24), "col": TWO}),
        pd.DataFrame({"time": np.arange(24)}),
        PLANE.set_axis(["refractive index", "reaction_time"], axis=1).assign(grid=1),
    ],
)
def test_plain_coordinates_all_count(on_ranks, data):
    _, notes, summary, _ = fit(on_ranks, data)
    assert not notes and f"in {data.shape[1]} dimension" in summary


def test_classes_in_an_unnamed_last_column_are_ambiguous(on_ranks, tmp_path):
    PLANE.assign(classes=TWO).to_csv(tmp_path / "in.csv", index=False, header=False)
    with pytest.raises(UserError, match="'2' looks like a label"):
        fit(on_ranks, tmp_path / "in.csv")
    assert fit(on_ranks, PLANE.assign(classes=TWO).to_numpy())[:2] == (TWO, "")


def test_a_report_draws_the_largest_floats(mpimine):
    Path("in.csv").write_text("x,y\n1e308,1\n-1e308,2\n0,0\n")
    done = mpimine("dbscan", "in.csv", "--standardize", "--eps=1", "--report=in.html", "-q")
    assert not done.stderr


def test_each_reading_of_the_columns_can_be_pasted(mpimine):
    PLANE.assign(id=range(24), label=TWO, v=list(BLOBS)).to_parquet("vector.parquet")
    PLANE.assign(label=TWO).to_csv("label.csv", index=False)
    for path, widths in [("vector.parquet", [2, 5]), ("label.csv", [2, 2, 3])]:
        words = ["dbscan", path, "--eps=1", "--json"]
        readings = offered(mpimine(*words, status=2))
        assert [mpimine(*words, *more).json["dimensions"] for more in readings] == widths


@pytest.mark.parametrize("job", [["dbscan", "--eps=0.1"], ["hdbscan"]])
def test_a_command_asks_what_degrees_are_measured_by(mpimine, job):
    GLOBE.to_csv("in.csv", index=False)
    readings = offered(mpimine(*job, "in.csv", status=2))
    assert readings == [["--metric", "haversine"], ["--metric", "euclidean"]]
    assert mpimine(*job, "in.csv", *readings[0], "--json").json["unit"] == "km"


def test_x_before_y_leaves_the_latitude_open(on_ranks):
    frame, globe = GLOBE.set_axis(["x", "y"], axis=1), {"metric": "haversine", "eps": 0.1}
    with pytest.raises(UserError, match=r"columns=\['y', 'x'\]"):
        fit(on_ranks, frame, **globe)
    assert fit(on_ranks, frame, columns="x,y", **globe)[:2] == (TWO, "")


def test_distances_take_units_and_summaries_print_them(on_ranks):
    labels, _, summary, _ = fit(on_ranks, GLOBE, metric="haversine", eps="50m")
    assert labels == TWO and "eps 0.05 km" in summary
    summary = fit(on_ranks, GLOBE, metric="haversine", eps=["50 m", "2km"])[2]
    assert re.search(r"0.05 km +2 +0\n +2 km +1 +0", summary)
    options = {"metric": "haversine", "allow_single_cluster": True}
    for eps, clusters in [("50m", TWO), ("2km", [0] * 24)]:
        labels, _, summary, _ = fit(on_ranks, GLOBE, HDBSCAN, selection_eps=eps, **options)
        assert labels == clusters and " km" in summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": "50m"}, "give metric='haversine'"),
        ({"eps": "50,100m", "metric": "haversine"}, "a unit on each"),
        ({"eps": "50m,0.05km", "metric": "haversine"}, "each distance once"),
        ({"eps": "5mi", "metric": "haversine"}, "in m or km"),
        ({"angles": "radians"}, "goes with metric='haversine'"),
        ({"angles": "radians", "metric": "haversine"}, "past 1.57 radians"),
        ({"wrap": True}, "needs a box"),
        ({"periodic": [9, 9, 9]}, "3 box lengths for 2 axes"),
    ],
)
def test_options_that_do_not_go_together(on_ranks, options, message):
    with pytest.raises(UserError, match=message):
        fit(on_ranks, GLOBE, **options)


def test_radians_are_asked_about_and_then_hold_for_distances_too(on_ranks):
    radians, globe = np.radians(GLOBE.to_numpy()), {"metric": "haversine"}
    with pytest.raises(UserError, match="angles='radians'"):
        fit(on_ranks, radians, eps=0.05, **globe)
    assert fit(on_ranks, radians, eps=0.05, angles="degrees", **globe)[0] == [0] * 24
    for eps in (0.05 / EARTH_KM, "50m"):
        labels, _, summary, table = fit(on_ranks, radians, eps=eps, angles="radians", **globe)
        assert labels == TWO and "eps 7.84805e-06 radians" in summary
        assert table["centre 0"][0] == pytest.approx(radians[:12, 0].mean())
    in_km = fit(on_ranks, GLOBE, HDBSCAN, **globe)[3]["birth"]
    in_radians = fit(on_ranks, radians, HDBSCAN, angles="radians", **globe)[3]["birth"]
    np.testing.assert_allclose(in_radians * EARTH_KM, in_km)


@pytest.mark.parametrize(
    ("ends", "is_noted"),
    [((0.1, 10), False), ((0, 10.1), True), ((-4.9, 5), True), ((7, 17), True)],
)
def test_points_that_fit_a_box_are_wrapped(on_ranks, ends, is_noted):
    labels, notes, *_ = fit(on_ranks, np.array([ends, ends]).T, periodic=10, min_samples=2)
    assert labels == [0, 0] and ("wrapped" in notes) == is_noted


@pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN])
def test_points_well_outside_the_box_are_ambiguous(on_ranks, kind):
    points = BLOBS + np.tile([[0, 0], [0, 10]], (12, 1))
    with pytest.raises(UserError, match=r"(?s)'1' runs from .* wrap=True"):
        fit(on_ranks, points, kind, periodic=10)
    assert fit(on_ranks, points, kind, periodic=10, wrap=True)[:2] == (TWO, "")


def test_a_box_unlike_the_snapshots_is_ambiguous(mpimine):
    with h5py.File("snap.hdf5", "w") as file:
        file.create_group("Header").attrs["BoxSize"] = np.float32(67.7)
        file["PartType1/Coordinates"] = [[0.1, 1, 1], [67.6, 1, 1]]
    words = ["dbscan", "snap.hdf5", "--eps=1", "--min-samples=2", "--json"]
    own, given = offered(mpimine(*words, "--periodic=100", status=2))
    assert own == ["--periodic", "67.7,67.7,67.7"]
    assert mpimine(*words, *own).json["clusters"] == 1
    assert mpimine(*words, "--periodic=100", *given).json["clusters"] == 0


@pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN])
def test_standardize_takes_the_largest_floats(on_ranks, kind):
    signs = np.column_stack([[1.0] * 18 + [-1] * 6, np.arange(24) / 1e3 + 1])
    options = {"standardize": True} | ({"eps": 1} if kind is DBSCAN else {})
    labels = fit(on_ranks, signs * [1.7e308, 1], kind, **options)[0]
    assert labels == fit(on_ranks, signs, kind, **options)[0] == [0] * 18 + [1] * 6


def test_light_weights_under_friends_of_friends_are_noted(on_ranks):
    frame = pd.DataFrame({"x": [0, 1], "m": 0.01})
    assert "as mass" in fit(on_ranks, frame, min_samples=1, min_cluster_size=2, weight="m")[1]


def test_copies_leave_their_cluster_its_scores(on_ranks):
    points = np.vstack([BLOBS, BLOBS[[0] * 5]])
    scores, probabilities = on_ranks(1, scores_of, points)[0]
    assert scores[:12].max() < 1 and probabilities[:12].min() > 0
    assert scores[24:].tolist() == [0] * 5


def scores_of(comm, points):
    model = HDBSCAN(comm=comm).fit(points)
    return model.outlier_scores_, model.probabilities_


def in_groups(cells, path=None):
    """Points at one place, in memory or in a file."""
    frame = pd.DataFrame({"x": 0.0, "g": cells})
    if path is not None:
        frame.to_csv(path, index=False)
    return path or frame


BY_GROUP = {"group_by": "g", "min_samples": 1}


@pytest.mark.parametrize("tuned", [None, SMALL_BUDGET])
def test_spellings_of_a_group_are_one_in_a_text_file(on_ranks, tmp_path, tuned):
    cells = ["tea"] + ["Milk"] * 79 + ["Tea"] * 39 + ["TEA."]
    path = in_groups(cells, tmp_path / "in.csv")
    labels, notes, _, table = fit(on_ranks, path, tuned=tuned, **BY_GROUP)
    assert labels == [0] + [1] * 79 + [0] * 40 and table["g"].tolist() == ["Tea", "Milk"]
    assert "spelling='exact'" in notes
    for data, reading in [(path, {"spelling": "exact"}), (in_groups(cells), {})]:
        assert len(fit(on_ranks, data, reading=reading, **BY_GROUP)[3]) == 4


def test_codes_that_fold_alike_are_ambiguous_groups(on_ranks, tmp_path):
    path = in_groups(["7a", "7A"], tmp_path / "in.csv")
    with pytest.raises(UserError, match="spelling='fold'"):
        fit(on_ranks, path, **BY_GROUP)
    assert fit(on_ranks, path, reading={"spelling": "fold"}, **BY_GROUP)[0] == [0, 0]


def test_zero_has_no_sign_as_a_group(on_ranks, tmp_path):
    for path in (None, tmp_path / "in.csv"):
        assert fit(on_ranks, in_groups([0.0, -0.0, -0.5], path), **BY_GROUP)[0] == [0, 0, 1]


def predicted(comm, kind, data, options, new, keywords, dropped):
    model = fitted(comm, kind, data, options, {})
    for name in dropped:
        del model.result_.parameters[name]
    return model.predict(new if isinstance(new, Path) else share(comm, new), **keywords)


def predict(on_ranks, data, options, new, kind=DBSCAN, dropped=(), tuned=None, **keywords):
    arguments = kind, data, options, new, keywords, dropped
    return np.concatenate(on_ranks(3, predicted, *arguments, tuned=tuned or {})).tolist()


DAYS = pd.to_datetime(["2025-03-13", "2025-03-02"])


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ([10, 7], [7.0, 10.0, 0.5]),
        ([10, 7], ["007", "10.0", "ten"]),
        (["10.0", "1.50"], [1.5, 10, 3]),
        (["Tea", "Milk"], ["milk", "TEA.", "rum"]),
        ([True, False], ["False", "TRUE", "maybe"]),
        (DAYS.as_unit("ns"), ["2 March 2025", "2025-03-13T01:00+01:00", "soon"]),
        (DAYS.as_unit("ns"), ["02/03/2025", "13/03/2025", "14/03/2025"]),
        (DAYS.date, DAYS[::-1].insert(2, pd.NaT).tz_localize("UTC").tz_convert("Asia/Tokyo")),
        (["2025-03-13", "2025-03-02"], ["2025-03-02 00:00:00", "2025-03-13 00:00:00", "x"]),
    ],
)
def test_new_groups_match_by_what_they_mean(on_ranks, known, new):
    assert predict(on_ranks, in_groups(known), BY_GROUP, in_groups(new)) == [1, 0, -1]


def test_new_groups_match_in_passes_too(on_ranks):
    known, new = in_groups(["Tea", "Milk"] * 60), in_groups(["milk", "tea", "rum"] * 40)
    assert predict(on_ranks, known, BY_GROUP, new, tuned=SMALL_BUDGET) == [1, 0, -1] * 40


def test_new_points_of_no_known_group_are_refused(on_ranks):
    known = in_groups(["Tea", "Milk"]).assign(h=[1, 2])
    for new in (known.assign(g="rum"), known.assign(h=[2, 1])):
        with pytest.raises(UserError, match="no group in 'g', 'h'"):
            predict(on_ranks, known, BY_GROUP | {"group_by": "g,h"}, new)


def test_an_earlier_model_reads_as_it_was_made_to(on_ranks):
    earlier = {"dropped": ["spelling", "angles", "wrap"]}
    known, new = in_groups(["Tea", "Milk"]), in_groups(["tea", "Milk"])
    assert predict(on_ranks, known, BY_GROUP, new, **earlier) == [-1, 1]
    assert predict(on_ranks, BLOBS, {"periodic": 10}, BLOBS + 20, **earlier) == TWO


@pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN])
def test_new_points_are_checked_against_the_models_space(on_ranks, tmp_path, kind):
    globe, box, radians = {"metric": "haversine"}, {"periodic": 10}, np.radians(GLOBE)
    with pytest.raises(UserError, match="angles='radians'"):
        predict(on_ranks, GLOBE, globe, radians, kind)
    assert predict(on_ranks, GLOBE, globe, radians, kind, angles="radians") == TWO
    assert predict(on_ranks, GLOBE.to_numpy(), globe, GLOBE[["lon", "lat"]], kind) == TWO
    with pytest.raises(UserError, match="wrap=True"):
        predict(on_ranks, BLOBS, box, BLOBS + 20, kind)
    assert predict(on_ranks, BLOBS, box, BLOBS + 20, kind, wrap=True) == TWO
    PLANE.to_csv(tmp_path / "new.csv")
    assert predict(on_ranks, BLOBS, {}, tmp_path / "new.csv", kind) == TWO
