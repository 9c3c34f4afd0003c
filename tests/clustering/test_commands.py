"""Whole jobs on points, from the command line and through `apply`."""

import h5py
import numpy as np
import pandas as pd
import pytest

import mpimine as package
from mpimine import UserError
from mpimine.dbscan import DBSCAN
from tests.support.damage import remove_checksums
from tests.support.launching import share


def test_a_scan_goes_back_to_las_with_its_labels(mpimine, tmp_path):
    import laspy

    tile = laspy.LasData(laspy.LasHeader(point_format=6))
    tile.xyz = np.column_stack([[0, 1, 2, 3, 4, 9, 20, 21], np.zeros((8, 2))])
    tile.classification = [5, 5, 2, 5, 5, 5, 5, 2]
    tile.write(tmp_path / "in.las")
    words = ["--eps=1", "--min-samples=1", "--min-cluster-size=2", "--where=classification!=2"]
    words += ["--assign-noise", "--clusters=objects.csv"]
    done = mpimine("dbscan", "in.las", *words, "-o", "out.laz", "--json")
    assert laspy.read(tmp_path / "out.laz")["nearest"].tolist() == [0, 0, -1, 1, 1, 1, 1, -1]
    assert laspy.read(tmp_path / "out.laz")["label"].tolist() == [0, 0, -1, 1, 1, -1, -1, -1]
    assert (done.json["points"], done.json["noise"], done.json["filtered"]) == (6, 2, 2)
    assert pd.read_csv(tmp_path / "objects.csv")["upper x"].tolist() == [1, 4]


def test_a_sweep_has_a_column_for_each_eps_as_typed(mpimine, tmp_path):
    (tmp_path / "in.csv").write_text("x,y,z,version\n0,0,0,1.10\n1,0,0,1.1\n3,0,0,01\n")
    words = ["--eps=1.0,.5,2", "--min-samples=1", "--keep=version", "--suggest-eps"]
    mpimine("dbscan", "in.csv", *words, "-o", "out.csv", "--report=out.html")
    assert pd.read_csv(tmp_path / "out.csv", dtype={"version": str}).to_dict("list") == {
        "row": [0, 1, 2],
        "version": ["1.10", "1.1", "01"],
        "label": [0, 0, 1],
        "kind": ["core"] * 3,
        "label 1.0": [0, 0, 1],
        "label .5": [0, 1, 2],
        "label 2": [0, 0, 0],
    }
    page = (tmp_path / "out.html").read_text()
    assert "--eps 1.0,.5,2" in page
    for picture in ("noise at each eps", "side view along x", "side view along y", "histogram"):
        assert picture in page


def save_model(comm, path):
    frame = pd.DataFrame({"x": [0, 0, 100, 100, 0], "user": [7, 7, 7, 7, 8]})
    model = DBSCAN(0.1, min_samples=1, group_by="user", standardize=True, comm=comm)
    model.fit(share(comm, frame)).save(path)


def applied(comm, path, is_whole, source, options):
    model = package.load(path) if is_whole else path
    result = package.apply(model, source, comm=comm, **options)
    return result.to_pandas().to_dict("list"), result.summary()


@pytest.mark.parametrize("is_whole", [False, True])
def test_apply_takes_scales_and_groups_from_the_model(on_ranks, tmp_path, is_whole):
    model, new = tmp_path / "model.h5", tmp_path / "new.csv"
    on_ranks(2, save_model, model)
    new.write_text("id,user,x\na,8,4\nb,7,4\nc,7,5\nd,9,0\ne,7,\nf,7,100\ng,7,99\n")
    options = {"keep": "id", "missing": "noise", "where": "id != f"}
    passes = {"dbscan_pass_values": 1}
    rows, summary = on_ranks(4, applied, model, is_whole, new, options, tuned=passes)[0]
    labels = [2, 0, -1, -1, -1, -1, 1]
    assert rows == {"row": list(range(7)), "id": list("abcdefg"), "label": labels}
    assert [summary[name] for name in ("points", "labelled", "noise", "filtered")] == [6, 3, 3, 1]


def load(comm, path):
    package.load(path, comm=comm)


@pytest.mark.parametrize(("name", "value"), [("labels", 99), ("flags", 0), ("core_points", np.nan)])
def test_a_damaged_model_is_refused(on_ranks, tmp_path, name, value):
    on_ranks(1, save_model, tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        remove_checksums(file)
        file[name][1] = value
    with pytest.raises(UserError, match="damaged"):
        on_ranks(2, load, tmp_path / "model.h5")
