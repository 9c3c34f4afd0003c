"""A damaged result is refused, or gives the same answers. Without checksums, it at least ends."""

import json
import pickle
import shutil
import zlib
from collections import Counter

import h5py
import numpy as np
import pytest

import mpimine as package
from mpimine import UserError
from mpimine._io.hdf5.checksums import CHECKSUMS_ATTRIBUTE, METHOD_ATTRIBUTE
from mpimine._native._crc import crc32
from mpimine.dbscan import DBSCAN
from tests.support.damage import (
    MODELS,
    POINTS,
    VISITS,
    copy_as_released,
    damaged_copies,
    outcome_of,
    remove_checksums,
    save_model,
    uses_of,
)

pytestmark = pytest.mark.kernels

SMALL_BLOCKS = {"checksum_block_bytes": 100, "write_block_rows": 7}


def save_all(comm, folder):
    for kind in MODELS:
        save_model(comm, kind, folder / f"{kind}.h5")
        copy_as_released(folder / f"{kind}.h5", folder / f"released {kind}.h5")


@pytest.fixture(scope="module")
def saved(on_ranks, tmp_path_factory):
    on_ranks(1, save_all, folder := tmp_path_factory.mktemp("models"))
    return folder


def outcomes(comm, kind, sound, copies):
    answers = [use() for use in uses_of(comm, kind, sound)]
    return [list(map(outcome_of, uses_of(comm, kind, copy), answers)) for copy in copies]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("release", ["", "released "])
def test_random_damage(on_ranks, saved, tmp_path, kind, release):
    sound, places = saved / f"{release}{kind}.h5", {}
    for number, (place, offset, content) in enumerate(damaged_copies(sound, 12, seed=1)):
        path = tmp_path / f"{number} {place} {offset}.h5"
        path.write_bytes(content)
        places[path] = place
    by_rank = on_ranks(2, outcomes, kind, sound, list(places), tuned=SMALL_BLOCKS)
    assert Counter(seen for own in by_rank[0] for seen in own)["damaged"]
    for (path, place), *by_use in zip(places.items(), *by_rank, strict=True):
        seen = {outcome for own in by_use for outcome in own}
        if release:
            assert seen == {"damaged"} or place != "end", path
        else:
            assert seen == {"damaged"} or (seen == {"same"} and place != "data"), path


def test_the_crc_is_that_of_zlib():
    data = np.random.default_rng(0).bytes(5000)
    for length in [*range(200), 4999]:
        some = memoryview(data)[1 : 1 + length]
        assert crc32(some, length) == zlib.crc32(some, length)


def save_spread(comm, path):
    own = VISITS[:0] if comm.rank == 1 else VISITS[30 * comm.rank :][: 60 - 15 * comm.rank]
    DBSCAN(1, keep=["site", "when"], comm=comm, replicated=False).fit(own).save(path)


def load(comm, path):
    package.load(path, comm=comm)


def test_every_dataset_and_attribute_has_its_crc_at_any_rank_count(on_ranks, tmp_path):
    on_ranks(3, save_spread, path := tmp_path / "spread.h5", tuned=SMALL_BLOCKS)
    with h5py.File(path) as file:
        listed, names = json.loads(file.attrs[CHECKSUMS_ATTRIBUTE]), []
        file.visit(names.append)
        arrays = {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}
        texts = {name: str(file.attrs[name]) for name in {*file.attrs} - {CHECKSUMS_ATTRIBUTE}}
    assert listed["attributes"] == {name: zlib.crc32(text.encode()) for name, text in texts.items()}
    assert listed["datasets"] == {
        name: [rows.dtype.str, list(rows.shape), zlib.crc32(rows.tobytes())]
        for name, rows in arrays.items()
    }
    on_ranks(4, load, path, tuned=SMALL_BLOCKS)


def renamed(name):
    def damage(file):
        file.attrs[name.upper()] = file.attrs.pop(name)

    return damage


def replaced(name, old, new):
    def damage(file):
        assert old in file.attrs[name]
        file.attrs[name] = file.attrs[name].replace(old, new)

    return damage


def with_value(path, row, value):
    def damage(file):
        file[path][row] = value(file[path]) if callable(value) else value

    return damage


def with_a_cycle(file):
    """The last edge repeats the first, so that the edges are as many as before."""
    for name in ("model/first", "model/second"):
        file[name][-1] = file[name][0]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("dbscan", renamed(CHECKSUMS_ATTRIBUTE), "list of checksums"),
        ("dbscan", renamed(METHOD_ATTRIBUTE), METHOD_ATTRIBUTE),
        ("dbscan", replaced(CHECKSUMS_ATTRIBUTE, "core_times", "labels"), "list of checksums"),
        ("dbscan", lambda file: file.move("core_times", "core_timer"), "lacks core_times"),
        ("dbscan", replaced("parameters", '"eps": 1.0', '"eps": 3.0'), "'parameters'"),
        ("rules", with_value("rules/lift", -1, 7), "rules/lift fails"),
        ("itemsets", with_value("item_names", 0, "z"), "item_names fails"),
        ("released itemsets", renamed("job"), "lacks one of the attributes"),
        ("released itemsets", replaced("job", "sets", "setr"), "unknown job"),
        ("released itemsets", replaced("parameters", "min_length", "min_lengti"), "min_length"),
        ("released itemsets", replaced("parameters", "frequent", "frequenu"), "'target'"),
        ("released rules", replaced("parameters", "missing_words", "missing_wordr"), "missing_w"),
        ("released rules", with_value("rules/itemset_rows", slice(None), 0), "match"),
        ("released dbscan", replaced("parameters", '"eps": 1.0', '"eps": -1.0'), "'eps'"),
        ("released dbscan", replaced("parameters", "euclidean", "euclideao"), "'metric'"),
        ("released dbscan", replaced("parameters", '"periodic": null', '"periodic": [9]'), "box"),
        ("released dbscan", with_value("scaling/scale", 0, np.nan), "scaling"),
        ("released hdbscan", with_a_cycle, "spanning tree is no tree"),
        ("released hdbscan", with_value("model/serials", 0, lambda rows: rows[1]), "vertices"),
        ("released hdbscan", with_value("condensed_tree/parent", 1, 1), "tree is no tree"),
        ("released hdbscan", with_value("model/points", 0, np.inf), "point of its model"),
        ("released induce", with_value("codebook/cuts", 0, 1e9), "cuts"),
    ],
)
def test_damage_is_named(on_ranks, saved, tmp_path, name, damage, message):
    path = shutil.copy(saved / f"{name}.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        damage(file)
    with pytest.raises(UserError, match=message) as refusal:
        on_ranks(3, load, path)
    assert "damaged" in str(refusal.value).replace(path, "")


@pytest.mark.parametrize("find", [bytes.index, bytes.rindex], ids=["attribute", "dataset"])
def test_a_damaged_type_of_strings_is_no_crash(on_ranks, saved, tmp_path, find):
    content = (saved / "released itemsets.h5").read_bytes()
    at = find(content, b"\x19\x01\x01\x00\x10", content.index(b"job\0")) + 1
    (path := tmp_path / "itemsets.h5").write_bytes(content[:at] + b"\x03" + content[at + 1 :])
    with pytest.raises(UserError, match=r"doesn't define.*damaged"):
        on_ranks(1, load, path)


def test_a_damaged_summary_ends_a_report(mpimine):
    POINTS.to_csv("points.csv", index=False)
    mpimine("dbscan", "points.csv", "--eps", "1", "-o", "result.h5", ranks=1)
    with h5py.File("result.h5", "r+") as file:
        remove_checksums(file)
        replaced("summary", "peak_memory", "peak_memorx")(file)
    assert "damaged" in mpimine("report", "result.h5", ranks=1, status=2).stderr


@pytest.mark.parametrize("kind", ["dbscan", "core"])
def test_a_users_own_additions_are_no_damage(on_ranks, saved, tmp_path, kind):
    path = shutil.copy(saved / f"{kind}.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["author"] = "me"
        file["mine/remarks"] = ["a", "b"]
        file["filtered"] = file["cuts/mine"] = np.ones(3)  # the first is also an optional dataset
    assert on_ranks(2, outcomes, kind, saved / f"{kind}.h5", [path]) == [[["same", "same"]]] * 2


def unpickle_damaged(comm):
    model = MODELS["hdbscan"](comm)
    model.result_.model.tree.inner[-1] = model.result_.model.tree.inner[0]
    pickle.loads(pickle.dumps(model))


def test_a_damaged_pickle_is_refused(on_ranks):
    with pytest.raises(UserError, match=r"pickle is damaged.*spanning tree"):
        on_ranks(1, unpickle_damaged)


def test_commands_end_with_status_2(mpimine, tmp_path):
    POINTS.to_csv("points.csv", index=False)
    mpimine("hdbscan", "points.csv", "--save-model", "-o", "model.h5")
    with h5py.File("model.h5", "r+") as file:
        assert "summary" in json.loads(file.attrs[CHECKSUMS_ATTRIBUTE])["attributes"]
        file["outlier_scores"][-1] += 0.5
    for words in (["report"], ["hdbscan"]):
        done = mpimine(*words, "model.h5", status=2)
        assert "model.h5 is damaged: its outlier_scores fails its checksum" in done.stderr
    assert len(list(tmp_path.iterdir())) == 2
