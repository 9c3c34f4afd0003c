import json
import subprocess
import sys
from pathlib import Path

import h5py
import pandas as pd
import pytest

from tests.framework.test_results import datasets_in
from tests.support.launching import BIN, HERE, SAMPLES, sample_arguments


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ("core", "Core ("),
        ("itemsets", "frequent itemsets"),
        ("rules", "lift"),
        ("dbscan", "clusters"),
        ("hdbscan", "chosen from"),
    ],
)
def test_with_no_input_a_job_runs_its_sample_and_says_so_once(mpimine, job, said):
    done = mpimine(job, ranks=3)
    assert done.stdout.count(said) == 1
    assert done.stderr.count("synthetic sample") == done.stderr.count("] read") == 1


LINES = ["--min-count=1", "--layout=lines"]


@pytest.mark.parametrize(
    ("job", "options", "field", "wanted"),
    [
        ("core", [], "disc", 0),
        ("induce", ["--min-precision=0.5"], "uncovered", 0),
        ("itemsets", LINES, "itemsets", 5),
        ("rules", LINES, "rules", 2),
        ("dbscan", ["--eps=1", "--min-samples=2"], "core", 2),
        ("hdbscan", ["--min-cluster-size=2"], "tree_weight", 1),
    ],
)
def test_more_ranks_than_rows(mpimine, job, options, field, wanted):
    Path("tiny.csv").write_text("1,2\n1,3\n")
    alone = mpimine(job, "tiny.csv", *options, "-o", "1.h5", "--json", ranks=1).json
    done = mpimine(job, "tiny.csv", *options, "-o", "5.h5", "--json", "-q", ranks=5)
    assert done.stderr == ""
    assert datasets_in("1.h5") == datasets_in("5.h5")
    assert alone[field] == done.json[field] == wanted
    assert (
        done.json["ranks"]
        == len(done.json["peak_memory_bytes"])
        == len(done.json["phases"]["read"]["cpu_seconds"])
    )
    assert sum(phase["bytes_sent"] for phase in done.json["phases"].values()) > 0
    with h5py.File("5.h5") as file:
        assert (file.attrs["job"], file.attrs["format_version"]) == (job, 1)
        assert json.loads(file.attrs["parameters"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["core", "nowhere.csv", "-o", "out.h5"], "can't read nowhere.csv"),
        (["core", "in.csv", "--colour"], "unrecognized arguments: --colour"),
        (["core", "in.csv", "-o", "in.csv"], "would overwrite"),
        (["core", "in.csv", "-o", "out.txt"], "must end in"),
        (["core", "nowhere.csv", "-o", "no/folder.h5"], "can't write no/folder.h5"),
        (["itemsets", "in.csv", "-o", "out.h5"], "give exactly one of --min-support"),
        (["dbscan", "in.csv", "--eps=1", "-o", "out.h5"], "'oops' in column 'b'"),
        (["report", "in.csv"], "no saved result"),
    ],
)
def test_a_users_error_is_one_message_and_no_output(mpimine, words, message):
    Path("in.csv").write_text("a,b\n" + "1,2\n" * 50 + "1,oops\n")
    done = mpimine(*words, "-q", ranks=3, status=2)
    assert done.stderr.count(message) == 1
    assert done.stdout == ""
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_an_id_column_is_noted_once(mpimine):
    Path("in.csv").write_text("id,a,d\n" + "".join(f"r{i},{i % 2},{i % 2}\n" for i in range(40)))
    assert mpimine("core", "in.csv", "-q").stderr.count("left out 'id' as an id") == 1


@pytest.mark.parametrize(
    ("job", "items", "options", "limit"),
    [("itemsets", 50, [], "50,000,000"), ("rules", 16, ["--max-results=2000000"], "2,000,000")],
)
def test_too_low_a_support_stops_under_a_memory_cap(launcher, tmp_path, job, items, options, limit):
    (tmp_path / "dense").write_text((" ".join(map(str, range(items))) + "\n") * 200)
    capped = ["-c", 'ulimit -d 1500000 && exec "$@"', "sh", sys.executable, "-m", f"mpimine.{job}"]
    done = launcher.run(
        [launcher.mpirun, "-n", 2, "sh", *capped, tmp_path / "dense", "--min-count=1", *options]
    )
    assert done.returncode == 2
    assert f"there are over {limit}" in done.stderr


def test_kept_columns_join_the_labels_back(mpimine):
    Path("in.csv").write_text("id,x\n007,1\n=A1,\nc,1.5\n")
    mpimine(
        "dbscan",
        "in.csv",
        "--eps=1",
        "--min-samples=2",
        "--keep=id",
        "--missing=noise",
        "-o",
        "out.csv",
    )
    rows = [[0, "007", 0, "core"], [1, "'=A1", -1, "noise"], [2, "c", 0, "core"]]
    assert pd.read_csv("out.csv").to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("job", "options", "for_csv"),
    [
        ("core", [], []),
        ("rules", ["--min-count=300"], ["--basket-column=farm", "--item-column=product"]),
        ("dbscan", ["--eps=0.1"], []),
    ],
)
def test_generated_data_is_the_same_at_any_rank_count_and_in_any_format(
    mpimine, job, options, for_csv
):
    mpimine("generate", job, "--rows=40000", "-o", "generated.h5", ranks=1)
    mpimine("generate", job, "--rows=40000", "-o", "generated.csv", ranks=4)
    assert (
        mpimine("convert", "generated.csv", *for_csv, "-o", "converted.h5", "--json").json["ranks"]
        == 2
    )
    for name in ("generated", "converted"):
        mpimine(job, f"{name}.h5", *options, "-o", f"{name}-result.csv")
    assert Path("generated-result.csv").read_text() == Path("converted-result.csv").read_text()
    assert len(pd.read_csv("generated-result.csv")) > 10


def test_a_resampled_table_has_only_its_own_rows(mpimine):
    mpimine("generate", "core", "--from", SAMPLES / "machines.csv", "--rows=20000", "-o", "big.csv")
    big, small = (
        pd.read_csv(path, dtype=str, keep_default_na=False)
        for path in ("big.csv", SAMPLES / "machines.csv")
    )
    assert len(big) == 20000
    assert set(big.itertuples(index=False)) == set(small.itertuples(index=False))


def test_doctor(launcher, mpimine):
    found = mpimine("doctor", "--json", ranks=3, MPIMINE_VECTOR="portable").json
    assert found["mpi"].startswith("MPICH" if launcher.library == "mpich" else "Open MPI")
    assert [host["ranks"] for host in found["hosts"].values()] == [[0, 1, 2]]
    assert found["vector_path"] == "portable"
    assert list(Path().iterdir()) == []


def test_the_script_runs_as_one_rank_with_no_launcher():
    printed = subprocess.check_output(
        [BIN / "mpimine", "core", *sample_arguments("core"), "--json", "-q"]
    )
    assert json.loads(printed)["ranks"] == 1


def test_importing_the_library_changes_nothing():
    script = """
import os, signal, sys
from mpi4py import MPI
def state():
    handlers = list(map(signal.getsignal, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
    return dict(os.environ), sys.excepthook, handlers
before = state()
from mpimine import load
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.rules import association_rules
assert state() == before and not {"sklearn", "pandas", "matplotlib"} & set(sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], stderr=subprocess.STDOUT) == b""


def test_every_public_name_has_an_example_that_runs():
    command = [sys.executable, "-m", "tests.support.docstrings"]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
