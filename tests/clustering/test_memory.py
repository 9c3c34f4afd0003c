"""Points beyond memory: with room for a few rows at a time, every file comes out the same."""

import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpimine
from mpimine import UserError
from mpimine._memory.columns import LazyColumn
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine.dbscan import DBSCAN
from mpimine.dbscan.driver import read
from mpimine.dbscan.options import DbscanOptions
from tests.support.examples import examples

pytestmark = pytest.mark.kernels

CHOICES = {
    "min_cluster_size": st.integers(2, 4),
    "group_by": st.sampled_from(["user", "device", "user,device"]),
    "time_eps": st.just(200),
    "where": st.just("kind != 0"),
    "keep": st.just("device,user,depth,count,spelled,day,seen"),
}
SPACES = st.sampled_from(
    [
        {"eps": [2, 0.5]},
        {"eps": 1.5, "periodic": [20, 0], "mass": "mass"},
        {"eps": 0.3, "standardize": True, "weight": "mass"},
        {"eps": 150, "metric": "haversine"},
    ]
)


def with_budget(size):
    """Clusters and new points count for less than they do, so that their passes stay few."""
    return {
        "budget_safe_share": 0,
        "budget_least_available_bytes": size,
        "catalogue_cluster_bytes": 24,
        "catalogue_axis_bytes": 0,
        "dbscan_sent_value_bytes": 32,
    }


def write_records(path, seed, count):
    rng = np.random.default_rng(seed)
    seen = pd.Timestamp("2025-03-01") + pd.to_timedelta(rng.integers(0, 9, count), "min")
    columns = {
        "x": np.where(rng.random(count) < 0.05, np.nan, rng.integers(0, 40, count) / 2),
        "y": rng.integers(0, 12, count) * 1.5,
        "user": rng.choice(["ann", "bo", "007"], count),
        "device": rng.integers(0, 2, count),
        "seen": seen,
        "mass": rng.integers(0, 9, count) / 4,
        "kind": np.append(1, rng.integers(0, 4, count - 1)),
        "depth": np.where(rng.random(count) < 0.3, np.nan, rng.normal(size=count)),
        "count": pd.array(rng.choice([1, 2**60, None], count), "Int64"),
        "spelled": rng.choice(["1.10", "2", ""], count),
        "day": seen.astype(str),
    }
    pd.DataFrame(columns).to_parquet(path, row_group_size=23)


def run_and_save(comm, folder, options):
    options = dict(options, columns="x,y", missing="noise", clusters=folder / "clusters.parquet")
    reading = {"where": options.pop("where", ())}
    model = DBSCAN(time="seen" if "time_eps" in options else None, comm=comm, **options)
    model.fit(folder / "in.parquet", **reading)
    model.save(folder / "model.h5")
    model.save(folder / "rows.parquet")
    new = folder / "new.parquet"
    applied = mpimine.apply(folder / "model.h5", new, keep="user", missing="noise", comm=comm)
    applied.save(folder / "applied.parquet")
    summary = model.result_.summary() | {"partitions": None} | applied.summary()
    arrays = [model.labels_, model.core_sample_indices_, model.components_, model.predict(new)]
    return (
        isinstance(model.result_.labels, LazyColumn),
        summary,
        [array.tolist() for array in arrays],
    )


def contents(folder):
    names = ("rows", "clusters", "applied")
    found = {name: repr(pq.read_table(folder / f"{name}.parquet").to_pydict()) for name in names}

    def add(name, node):
        if isinstance(node, h5py.Dataset) and not name.startswith("partitions"):
            found[name] = node.dtype, node[:].tobytes()

    with h5py.File(folder / "model.h5") as file:
        file.visititems(add)
    return found


@examples(0.25)
@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([200, 200, 20]),
    space=SPACES,
    options=st.fixed_dictionaries({"min_samples": st.integers(1, 3)}, optional=CHOICES),
    available_bytes=st.sampled_from([4000, 3000]),
    ranks=st.integers(1, 3),
)
def test_every_file_is_the_same_in_any_budget(
    on_ranks, tmp_path, seed, count, space, options, available_bytes, ranks
):
    write_records(tmp_path / "in.parquet", seed, count)
    write_records(tmp_path / "new.parquet", seed + 1, 30)
    free = on_ranks(ranks, run_and_save, tmp_path, space | options)
    wanted = contents(tmp_path)
    tight = on_ranks(
        ranks, run_and_save, tmp_path, space | options, tuned=with_budget(available_bytes)
    )
    assert [answers for _, *answers in tight] == [answers for _, *answers in free]
    assert contents(tmp_path) == wanted
    assert not free[0][0]
    assert tight[0][0] or count == 20


def weighed(comm, points, weights):
    own = slice(None if comm.rank == 1 else 0)  # one rank has them all
    model = DBSCAN(1, min_samples=2, missing="noise", comm=comm)
    labels = model.fit_predict(points[own], sample_weight=weights[own])
    return labels.tolist(), model.cluster_table().to_dict("list")


def test_one_ranks_rows_and_weights_go_to_scratch(on_ranks):
    rng = np.random.default_rng(0)
    points, weights = rng.random((300, 2)) * 30, rng.integers(0, 3, 300)
    points[::7, 0] = np.nan
    tight = on_ranks(3, weighed, points, weights, tuned=with_budget(5000))
    assert tight == on_ranks(3, weighed, points, weights)
    assert max(tight[1][0]) > 50


def from_files(comm, source, options, changed=None):
    with Team(comm) as team:
        team.workspace = Workspace(available_bytes=2000)
        points = read(team, source, DbscanOptions(eps=1, **options))
        if changed and team.is_root:
            changed.touch()
        team.roll_call()
        slices = [points.coordinates[span] for span in (slice(7), slice(7, 150), slice(150, None))]
        return np.vstack(slices), team.workspace.spilled_bytes


@pytest.mark.parametrize("layout", ["npy", "vector", "columns", "gzip"])
def test_a_raw_input_is_read_again_and_not_copied(on_ranks, tmp_path, layout):
    points = np.random.default_rng(0).integers(0, 99, (400, 3)).astype(np.float32)
    paths = [tmp_path / f"{part}.{'npy' if layout == 'npy' else 'h5'}" for part in range(3)]
    for path, some in zip(paths, np.split(points, [90, 310]), strict=True):
        if layout == "npy":
            np.save(path, some)
            continue
        with h5py.File(path, "w") as file:
            if layout == "columns":
                file["g/2"], file["g/0"] = some[:, 2].astype(np.int8), some[:, 0]
            else:
                compression = "gzip" if layout == "gzip" else None
                file.create_dataset("g/at", data=some, compression=compression)
                file["g/id"] = np.arange(len(some))
    options = {"columns": ["2", "0"]}
    if layout in ("vector", "gzip"):
        options = {"columns": ["at[2]", "at[0]"], "dataset": "g"}
    shares, spilled = zip(*on_ranks(2, from_files, paths, options), strict=True)
    assert np.array_equal(np.vstack(shares), points[:, [2, 0]])
    assert any(spilled) == (layout == "gzip")
    if layout != "gzip":
        with pytest.raises(UserError, match="changed while it was being read"):
            on_ranks(2, from_files, paths, options, paths[2])


def export(comm, folder):
    model = DBSCAN(1, min_samples=1, clusters=folder / "clusters.geojson", comm=comm)
    model.fit(folder / "in.las").save(folder / "out.las")


def test_las_and_geojson_are_written_from_scratch(on_ranks, tmp_path):
    import laspy

    tile = laspy.LasData(laspy.LasHeader(point_format=6))
    tile.xyz = np.column_stack([np.arange(100) // 2 * 2, np.zeros((100, 2))])
    tile.write(tmp_path / "in.las")
    on_ranks(1, export, tmp_path)
    wanted = (tmp_path / "clusters.geojson").read_text()
    for chunk in (7, 60):  # shorter than a rank's share, and longer than two
        tuned = with_budget(1500) | {"las_chunk_points": chunk}
        on_ranks(4, export, tmp_path, tuned=tuned)
        assert laspy.read(tmp_path / "out.las")["label"].tolist() == [i // 2 for i in range(100)]
        assert (tmp_path / "clusters.geojson").read_text() == wanted
