"""The catalogue, and the columns that travel beside the coordinates."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpimine
from mpimine import UserError
from mpimine._clustering.summary import spell_centres
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from tests.support.examples import examples
from tests.support.launching import share

pytestmark = pytest.mark.kernels


def catalogue_of(comm, data, options):
    model = DBSCAN(comm=comm, **options).fit(data if hasattr(data, "stem") else share(comm, data))
    return model.labels_, model.cluster_table()


def catalogue(on_ranks, ranks, data, tuned=None, **options):
    labels, tables = zip(*on_ranks(ranks, catalogue_of, data, options, tuned=tuned), strict=True)
    return np.concatenate(labels), tables[0]


@examples(0.2)
@given(st.integers(0, 2**32), st.sampled_from([0.001, 0.1, 0.3]), st.integers(2, 4))
def test_every_column_is_that_of_a_group_by(on_ranks, seed, eps, ranks):
    rng, count = np.random.default_rng(seed), 200
    frame = pd.DataFrame(rng.normal(size=(count, 2)), columns=["x", "y"])
    frame["mass"] = rng.random(count) + 1
    frame["user"] = rng.choice(["ann", "bo"], count)
    frame["id"] = 2**62 + rng.permutation(count)
    frame["depth"] = np.where(rng.random(count) < 0.3, np.nan, rng.normal(size=count))
    frame["seen"] = pd.to_datetime(1.7e9 + rng.integers(0, 999, count), unit="s").as_unit("us")
    options = {"eps": eps, "min_samples": 1, "weight": "mass", "group_by": "user"}
    options["keep"] = "id,depth,seen,user"
    labels, table = catalogue(on_ranks, ranks, frame, {"aggregate_band_values": 1}, **options)
    assert table.equals(catalogue(on_ranks, 1, frame, **options)[1])

    groups = frame.groupby(labels)
    exact = {"size": groups.size(), "core": groups.size(), "user": groups["user"].first()}
    close = {"weight": groups["mass"].sum()}
    for axis in "xy":
        exact |= {f"lower {axis}": groups[axis].min(), f"upper {axis}": groups[axis].max()}
        close[f"centre {axis}"] = groups[axis].mean()
        moments = (frame[axis] * frame["mass"]).groupby(labels).sum()
        close[f"weighted centre {axis}"] = moments / close["weight"]
    for name in ("id", "depth", "seen"):
        exact |= {f"min {name}": groups[name].min(), f"max {name}": groups[name].max()}
    close |= {"mean id": groups["id"].mean(), "mean depth": groups["depth"].mean()}
    known = frame["mass"].where(frame["depth"].notna())
    for name, masses in [("id", frame["mass"]), ("depth", known)]:
        moments = (frame[name] * masses).groupby(labels).sum()
        close[f"weighted mean {name}"] = moments / masses.groupby(labels).sum(min_count=1)
    close["std id"] = (frame["id"] - 2**62).groupby(labels).std(ddof=0)
    close["std depth"] = groups["depth"].std(ddof=0)
    close["radius"] = np.sqrt(groups["x"].var(ddof=0) + groups["y"].var(ddof=0))
    exact["representative user"] = exact["user"]
    assert set(table) == {*exact, *close, "mean seen", "representative"}
    later = ["std id", "weighted mean id", "std depth", "weighted mean depth"]
    assert list(table)[-8:] == ["user", *later, "representative user", "radius", "representative"]
    for name, wanted in exact.items():
        np.testing.assert_array_equal(table[name], wanted, name)
    for name, wanted in close.items():
        np.testing.assert_allclose(table[name], wanted, 1e-12, 1e-14, err_msg=name)
    assert (table["mean seen"] - groups["seen"].mean()).abs().max() <= pd.Timedelta(1, "us")


@examples(0.3)
@given(st.integers(0, 2**32), st.sampled_from([0, -5]), st.integers(1, 4))
def test_a_periodic_box_leaves_out_the_widest_gap(on_ranks, seed, origin, ranks):
    rng = np.random.default_rng(seed)
    walks = rng.uniform(0, 10, (12, 1)) + rng.uniform(0, 0.4, (12, 30)).cumsum(axis=1)
    x = walks.ravel() % 10 + origin
    points = rng.permutation(np.column_stack([x, np.repeat(np.arange(12.0), 30)]))
    labels, table = catalogue(on_ranks, ranks, points, eps=0.41, min_samples=1, periodic=[10, 0])
    assert len(table) == 12
    for label, box in table.iterrows():
        values = np.sort(points[labels == label, 0])
        widest = np.diff(values, prepend=values[-1] - 10).argmax()
        assert (box["lower 0"], box["upper 0"]) == (values[widest], values[widest - 1])
        unwrapped = np.where(values < values[widest], values + 10, values)
        assert box["centre 0"] == pytest.approx(unwrapped.mean() % 10, abs=1e-13)


def test_a_wrapped_cluster_of_many_blocks_has_the_box_of_all_its_points(on_ranks):
    x = np.linspace(8, 13, 300_001) % 10  # its two ends lie in different blocks
    row = catalogue(on_ranks, 1, x[:, None], eps=0.1, min_samples=1, periodic=10)[1].iloc[0]
    assert (row["lower 0"], row["upper 0"]) == (8, 3)
    assert row["centre 0"] == pytest.approx(0.5)


def test_a_cluster_round_the_whole_box_has_a_plain_box_and_mean(on_ranks):
    ring = np.arange(3000) / 300
    points = np.column_stack([np.r_[ring, ring[:500]], np.resize([9.99, 0.02], 3500)])
    row = catalogue(on_ranks, 3, points, eps=0.1, min_samples=1, periodic=10)[1].iloc[0]
    assert (row["lower 0"], row["upper 0"]) == (0, ring[-1])
    assert [row["centre 0"], row["centre 1"]] == pytest.approx([points[:, 0].mean(), 0.005])


def distances_from(centre, points, options, spread):
    """By the textbook's formulas."""
    steps = np.abs(points - centre) / (spread if options.get("standardize") else 1)
    if box := options.get("periodic"):
        steps = np.minimum(steps, box - steps)
    metric = options["metric"]
    if metric == "cosine":
        return 1 - points @ centre / np.linalg.norm(points, axis=1) / np.linalg.norm(centre)
    if metric == "haversine":
        across = np.cos(np.radians(points[:, 0])) * np.cos(np.radians(centre[0]))
        north, east = np.sin(np.radians(steps.T) / 2) ** 2
        return 2 * 6371.0088 * np.arcsin(np.sqrt(north + across * east))
    return np.linalg.norm(steps, {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[metric], 1)


def described_by(comm, estimator, frame, options):
    model = estimator(comm=comm, **options).fit(share(comm, frame), where="wanted > 0")
    return model.labels_, model.cluster_table()


@pytest.mark.parametrize(
    ("eps", "options"),
    [
        (None, {"metric": "euclidean", "periodic": 40}),  # no eps: by HDBSCAN
        (None, {"metric": "euclidean", "standardize": True}),
        (1, {"metric": "manhattan", "periodic": 40}),
        (1, {"metric": "chebyshev"}),
        (1e-4, {"metric": "cosine"}),
        (100, {"metric": "haversine"}),
    ],
)
def test_radii_and_representatives_go_by_the_metric(on_ranks, eps, options):
    estimator = DBSCAN if eps else HDBSCAN
    rng = np.random.default_rng(3)
    places = np.array([[0.2, 39.9], [10, 30], [30, 0.1], [25, 20]]).repeat(25, axis=0)
    points = (places + rng.exponential(0.3, places.shape) - 0.3) % 40
    points = rng.permutation(np.tile(points, (2, 1)))  # twins are equally near
    frame = pd.DataFrame(points, columns=["a", "b"])
    frame["wanted"], frame["mass"] = rng.integers(0, 5, 200), rng.random(200)
    frame["title"] = [f"text {row}" for row in range(200)]
    options = options | {"columns": "a,b", "keep": "title", "mass": "mass"}
    options |= {"eps": eps} if estimator is DBSCAN else {"min_cluster_size": 15}
    labels, tables = zip(*on_ranks(3, described_by, estimator, frame, options), strict=True)
    labels, table = np.concatenate(labels), tables[0]
    assert table.equals(on_ranks(1, described_by, estimator, frame, options)[0][1])
    assert len(table) >= 3
    spread = points[frame["wanted"] > 0].std(axis=0)
    for label, cluster in table.iterrows():
        rows = np.flatnonzero(labels == label)
        centre = cluster[["centre a", "centre b"]].to_numpy(float)
        distances = distances_from(centre, points[rows], options, spread)
        assert cluster["radius"] == pytest.approx(np.sqrt(np.mean(distances**2)), rel=1e-8)
        assert cluster["representative"] == rows[distances.argmin()]
        assert cluster["representative title"] == f"text {cluster['representative']}"
        if "periodic" in options:
            unwrapped = (points[rows] - points[rows[0]] + 20) % 40 - 20 + points[rows[0]]
            weighted = np.average(unwrapped, axis=0, weights=frame["mass"][rows])
            np.testing.assert_allclose(centre, unwrapped.mean(axis=0) % 40, 1e-11)
            found = cluster[["weighted centre a", "weighted centre b"]].to_numpy(float)
            np.testing.assert_allclose(found, weighted % 40, 1e-11)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_radius_and_a_deviation_hold_where_their_squares_would_not(on_ranks, unit):
    frame = pd.DataFrame({"x": np.array([0, 6, 3]) * unit})
    row = catalogue(on_ranks, 2, frame, eps=4 * unit, min_samples=1, columns="x", keep="x")[1]
    np.testing.assert_allclose(row[["radius", "std x"]], 6**0.5 * unit)
    assert row["representative"].tolist() == [2]


def test_a_radius_in_many_dimensions(on_ranks):
    points = np.random.default_rng(0).random((30, 19), np.float32)
    row = catalogue(on_ranks, 2, points, eps=9)[1].iloc[0]
    distances = np.linalg.norm(points - points.mean(axis=0, dtype=float), axis=1)
    assert row["radius"] == pytest.approx(np.sqrt(np.mean(distances**2)), rel=1e-13)
    assert row["representative"] == distances.argmin()


def test_all_points_are_equally_far_from_a_centre_with_no_direction(on_ranks):
    points = np.array([[3.0, 1], [-3, -1]])
    table = catalogue(on_ranks, 2, points, eps=2, min_samples=1, metric="cosine")[1]
    assert table[["radius", "representative"]].to_numpy().tolist() == [[1, 0]]


@examples(0.3)
@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from(
        [{"eps": 0.3}, {"eps": 0.3, "periodic": [10, 0]}, {"eps": 30, "metric": "haversine"}]
    ),
)
def test_single_points_are_described_as_if_totalled(on_ranks, seed, ranks, dtype, options):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 10, (300, 2)).astype(dtype), columns=["lat", "lon"])
    frame.iloc[:3] = np.array([[-0.0, 20], [5, -0.0], [1e-30, 30]], dtype)
    frame["mass"] = rng.integers(0, 3, 300) * rng.random(300)
    options = options | {"min_samples": 1, "mass": "mass"}
    short, totalled = (
        catalogue(on_ranks, count, frame, {"catalogue_totalled_share": limit}, **options)[1]
        for count, limit in [(ranks, 2), (1, 0)]
    )
    assert 1 == totalled["size"].min() < totalled["size"].max()
    assert short.to_csv() == totalled.to_csv()  # which tells -0 from 0


def test_coordinates_of_several_periods_are_boxed_in_one(on_ranks):
    points = np.array([[-10.25], [30.25], [4], [24.5]])
    table = catalogue(on_ranks, 3, points, eps=1, min_samples=1, periodic=10, wrap=True)[1]
    np.testing.assert_allclose(table[["lower 0", "upper 0"]], [[9.75, 0.25], [4, 4.5]])
    assert table["centre 0"][1] == pytest.approx(4.25, abs=1e-14)


def test_an_infinite_kept_number_makes_its_mean_infinite(on_ranks):
    frame = pd.DataFrame({"x": [0, 0, 9], "depth": [1, np.inf, 2]})
    table = catalogue(on_ranks, 2, frame, min_samples=1, keep="depth")[1]
    assert table["mean depth"].tolist() == [np.inf, 2]


def test_centres_and_boxes_cross_the_date_line(on_ranks):
    frame = pd.DataFrame({"lon": [179.9, -179.9, 20, 20.1], "lat": [10, 10, 50, 50]})
    frame["mass"] = [1, 3, 1, 1]
    options = {"eps": 30, "min_samples": 1, "metric": "haversine", "weight": "mass"}
    table = catalogue(on_ranks, 3, frame, **options)[1]
    assert table[["lower lon", "upper lon"]].to_numpy().tolist() == [[179.9, -179.9], [20, 20.1]]
    np.testing.assert_allclose(table["centre lon"].abs(), [180, 20.05])
    np.testing.assert_allclose(table["weighted centre lon"], [-179.95, 20.05])


def test_masses_weigh_the_catalogue_and_not_the_labels(on_ranks):
    frame = pd.DataFrame({"x": [0, 1, 9], "m": [0.01, 0.03, 0.5]})
    options = {"eps": 1, "min_samples": 1, "min_cluster_size": 2}
    labels, table = catalogue(on_ranks, 3, frame, mass="m", **options)
    assert labels.tolist() == [0, 0, -1]
    np.testing.assert_allclose(table[["weight", "weighted centre x"]], [[0.04, 0.75]])


def test_a_far_cluster_costs_the_others_no_digits(on_ranks):
    points = np.array([[1e300], [0.1], [0.3]])
    table = catalogue(on_ranks, 2, points, eps=1, min_samples=1)[1]
    assert table["centre 0"].tolist() == [1e300, pytest.approx(0.2, abs=1e-16)]


def test_text_is_measured_if_all_of_it_is_numbers_or_times(on_ranks, tmp_path):
    lines = [f"0,{2**60 + row},1.5,2025-03-01T08:00:{row:02}+01:00,{row}" for row in range(40)]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["x,id,depth,seen,note", *lines, "0,,NA,,lost"]))
    row = catalogue(on_ranks, 2, path, keep="id,depth,seen,note")[1].iloc[0]
    assert (row["min id"], row["max id"], row["mean depth"]) == (2**60, 2**60 + 39, 1.5)
    assert row["max seen"] == datetime(2025, 3, 1, 7, 0, 39, tzinfo=UTC)
    assert "min note" not in row


def through_files(comm, folder, names):
    model = DBSCAN(1, min_samples=1, keep=names, clusters=folder / "clusters.parquet", comm=comm)
    model.fit(folder / "in.parquet", where="x < 9").save(folder / "direct.parquet")
    model.save(folder / "result.h5")
    mpimine.load(folder / "result.h5", comm=comm).save(folder / "loaded.parquet")


def test_kept_columns_keep_their_types(on_ranks, tmp_path):
    moment = datetime(2025, 3, 1, 8, tzinfo=UTC)
    kept = {
        "count": pa.array([2**62 + 1, None, 3]),
        "small": pa.array([1, 2, 3], pa.uint8()),
        "ratio": pa.array([0.1, None, 2], pa.float32()),
        "seen": pa.array([moment, None, moment], pa.timestamp("ms", "Europe/Oslo")),
        "day": pa.array([date(2025, 3, 1), date(2025, 3, 3), None]),
        "price": pa.array([Decimal("1.10"), None, Decimal("2.00")]),
        "flag": pa.array([True, None, False]),
        "version": pa.array(["1.10", "é", "007"]),
        "label": pa.array([7, 8, 9]),
    }
    pq.write_table(pa.table({"x": [0, 0.5, 9.0], **kept}), tmp_path / "in.parquet")
    on_ranks(4, through_files, tmp_path, list(kept))
    kept["input_label"] = kept.pop("label")
    wanted = {"row": [0, 1, 2], **kept, "label": [0, 0, -1], "kind": ["core", "core", "filtered"]}
    for name in ("direct", "loaded"):
        assert pq.read_table(tmp_path / f"{name}.parquet").equals(pa.table(wanted))
    clusters = pq.read_table(tmp_path / "clusters.parquet")
    assert clusters.column_names[:5] == ["label", "size", "core", "weight", "centre x"]
    (row,) = clusters.to_pylist()
    assert (row["weight"], row["min count"], row["mean day"]) == (2, 2**62 + 1, date(2025, 3, 2))
    assert (row["max seen"], row["mean price"]) == (moment, 1.1)


def kept_after_loading(comm, table, path):
    DBSCAN(columns="x", keep="tags,key", group_by="key", comm=comm).fit(table).save(path)
    return {name: cells.to_pylist() for name, cells in mpimine.load(path).result_.kept.items()}


def test_lists_and_bytes_are_text_in_hdf5(on_ranks, tmp_path):
    table = pa.table({"x": [0, 1], "tags": [["a", "b"], None], "key": [b"\xff\0", b"a"]})
    (kept,) = on_ranks(1, kept_after_loading, table, tmp_path / "result.h5")
    assert kept == {"tags": ['["a", "b"]', ""], "key": ["ff00", "61"]}


def test_geojson_has_the_longitude_first(on_ranks, tmp_path):
    frame = pd.DataFrame({"lat": [60.0, 60.0], "lon": [179.9, -179.95], "user": "ann"})
    path = tmp_path / "stays.geojson"
    options = {"eps": 30, "min_samples": 2, "metric": "haversine", "group_by": "user"}
    catalogue(on_ranks, 3, frame, clusters=path, **options)
    (feature,) = json.loads(path.read_text())["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx([179.975, 60], abs=1e-4)
    assert feature["bbox"] == [179.9, 60, -179.95, 60]
    assert feature["properties"]["user"] == "ann"


def test_geojson_takes_the_named_degrees_and_nothing_else(on_ranks, tmp_path):
    frame = pd.DataFrame({"depth": [900.0, 900.0], "lat": [60.0, 60.0], "lon": [179.0, 183.0]})
    path = tmp_path / "quakes.geojson"
    options = {"eps": 5, "min_samples": 2, "metric": "euclidean", "clusters": path}
    catalogue(on_ranks, 3, frame, **options)
    (feature,) = json.loads(path.read_text())["features"]
    assert feature["geometry"]["coordinates"] == [-179, 60]
    assert feature["bbox"] == [179, 60, -177, 60]
    for names, cause in ((["x", "y"], "outside their range"), (["age", "pay"], "not named")):
        with pytest.raises(UserError, match=cause):
            catalogue(on_ranks, 3, frame[["lat", "lon"]].set_axis(names, axis=1), **options)


@pytest.mark.parametrize(
    ("centres", "extent", "wanted"),
    [
        ([[512345.678, 5402981.26, 1.23456789]], 20, ["512345.7, 5402981.3, 1.23457"]),
        ([[5402981.0], [5402981.004]], 0, ["5402981", "5402981.004"]),
        ([[5402981.26]], 0, ["5402981"]),
        ([[0, 1e-9, 1e300, 2, 3]], 1e299, ["0, 1e-09, 1e+300, 2, ..."]),
    ],
)
def test_centres_have_the_digits_that_tell_clusters_apart(centres, extent, wanted):
    assert spell_centres(centres, centres, np.add(centres, extent)) == wanted


def names_of_largest(comm, frame, options, path):
    from mpimine.report.page import page_of

    model = DBSCAN(2, min_samples=1, columns="x", comm=comm, **options).fit(frame)
    model.save(path)
    results = [model.result_, mpimine.load(path).result_]
    return [result.largest[0].get("name") for result in results], page_of(path)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"group_by": "representative y"}, None),
        ({"group_by": "representative y", "keep": "y"}, "Y"),
    ],
)
def test_only_kept_text_names_a_cluster_whatever_a_column_is_called(
    on_ranks, tmp_path, options, name
):
    frame = pd.DataFrame({"x": [0, 1], "representative y": "Smith", "y": "Y"})
    names, page = on_ranks(1, names_of_largest, frame, options, tmp_path / "result.h5")[0]
    assert names == [name, name] and "Smith" not in page
