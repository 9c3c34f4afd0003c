"""Whole commands on awkward shapes, with their peak memory measured from outside."""

import json
import re
import sys
from itertools import pairwise

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import mpimine

# A child's peak starts at its parent's, so a small process stands between the job and pytest.
MEASURER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10, file=sys.stderr)
sys.exit(status)
"""
CLUSTERING = ["--columns", "x,y", "--eps", "0.02"]


@pytest.fixture
def within(launcher, tmp_path, monkeypatch):
    """Runs a command under a budget in MiB, and checks that no rank passed it."""
    monkeypatch.chdir(tmp_path)

    def run(budget, job, *words, ranks=2, status=0):
        command = launcher.python(ranks, "-m", f"mpimine.{job}", *words, "--memory", f"{budget}M")
        done = launcher.run([sys.executable, "-S", "-c", MEASURER, *command])
        assert done.returncode == status, done.stderr
        done.peak = int(done.stderr.split()[-1])
        assert 30 < done.peak <= budget
        return done

    return run


def points_with(**columns):
    x, y = np.random.default_rng(0).random((2, len(next(iter(columns.values())))))
    return pa.table({"x": x, "y": y} | columns)


def test_one_long_kept_cell_pads_no_other(within, tmp_path):
    notes = [f"né {row}" for row in range(15_000)]
    notes[9000], notes[3] = "a" * 25_000, ""
    pyarrow.csv.write_csv(points_with(note=notes, short=["ab"] * len(notes)), "in.csv")
    within(260, "dbscan", "in.csv", *CLUSTERING, "--keep", "note,short", "-o", "out.h5")
    assert (tmp_path / "out.h5").stat().st_size < 2 << 20
    with h5py.File("out.h5") as file:
        items, offsets = file["kept/note/items"][:].tobytes(), file["kept/note/offsets"][:]
        assert [items[a:b].decode() for a, b in pairwise(offsets)] == notes
        assert file["kept/short"].dtype == "S2"


def notes_after_loading(comm, path):
    return mpimine.load(path, comm=comm).result_.kept["note"][:].to_pylist()


def test_ranks_load_skewed_text_as_it_was(mpimine, on_ranks, tmp_path):
    notes = ["ü" * (3000 if row == 50 else row % 3) for row in range(100)]
    pq.write_table(points_with(note=notes), "in.parquet")
    mpimine("dbscan", "in.parquet", *CLUSTERING, "--keep", "note", "-o", "out.h5")
    shares = on_ranks(3, notes_after_loading, tmp_path / "out.h5")
    assert [note for share in shares for note in share] == notes


@pytest.mark.parametrize("in_dictionary", [False, True])
def test_parquet_cells_that_grow_long_late(within, in_dictionary):
    late = [str(0 if in_dictionary else row).ljust(40_000, "z") for row in range(4000)]
    table = points_with(note=["short"] * 20_000 + late)
    pq.write_table(table, "in.parquet", write_batch_size=16)
    within(230, "dbscan", "in.parquet", *CLUSTERING, "--keep", "note", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["note"].equals(table["note"])


def test_the_report_of_a_deep_tree_keeps_to_the_budget_and_is_counted(within):
    x = (np.cumsum(1 + np.arange(8000) / 1000)[:, None] + [0, 0.01, 0.02]).ravel()
    pyarrow.csv.write_csv(pa.table({"x": x, "y": 0 * x}), "in.csv")
    done = within(260, "hdbscan", "in.csv", "--min-cluster-size", 2, "--report", "r.html", "--json")
    assert max(json.loads(done.stdout)["peak_memory_bytes"]) >> 20 > done.peak - 15


@pytest.mark.parametrize("lines_above", [0, 40_000])
def test_a_huge_basket_is_refused_with_a_budget_that_does(within, tmp_path, lines_above):
    (tmp_path / "in.dat").write_text("1 2 3 4\n" * lines_above + "1000 2000 " * 3_000_000 + "\n1\n")
    job = "itemsets", "in.dat", "--min-count", 1
    refusal = within(190, *job, status=2).stderr
    assert f"line {lines_above + 1} of in.dat" in refusal
    advised = int(re.search(r"--memory (\d+)M", refusal)[1])
    assert within(advised, *job).peak > advised / 2


def test_the_advice_on_distinct_values_counts_a_repeated_value_once(within):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(0, 100_000, 1_000_000) for name in "abce"}
    pyarrow.csv.write_csv(pa.table(columns | {"d": rng.integers(0, 2, 1_000_000)}), "in.csv")
    refusal = within(190, "core", "in.csv", ranks=1, status=2).stderr
    advised = int(re.search(r"--memory (\d+)M", refusal)[1])
    assert within(advised, "core", "in.csv", ranks=1).peak > advised / 2


def test_a_sheet_that_fills_the_scratch_folder_names_that_folder(launcher, tmp_path):
    pyarrow.csv.write_csv(points_with(note=["a" * 1000] * 20_000), tmp_path / "in.csv")
    words = [*CLUSTERING, "--keep", "note", "--scratch", tmp_path, "-o", tmp_path / "out.xlsx"]
    job = [sys.executable, "-m", "mpimine.dbscan", tmp_path / "in.csv", *words]
    limited = ["sh", "-c", 'ulimit -f 30000; exec "$@"', "sh"]  # 15 MB: the sheet packs to less
    done = launcher.run([launcher.mpirun, "-n", 1, *limited, *job])
    assert done.returncode == 2 and f"can't use the scratch folder {tmp_path}" in done.stderr


def pickled_bytes_of_head(comm, path):
    import pickle

    from mpimine._io.options import ReadOptions
    from mpimine._io.sources import open_table
    from mpimine._mpi.team import Team

    with Team(comm) as team:
        table = open_table(team, path, ReadOptions())
        return len(pickle.dumps(table.head(range(len(table.names)))))


def test_the_head_of_a_wide_file_is_sent_with_each_cell_once(on_ranks, tmp_path):
    width = 2000
    lines = [[f"c{at}" for at in range(width)], *[["1", "2"] * (width // 2)] * 3]
    (path := tmp_path / "wide.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    assert max(on_ranks(2, pickled_bytes_of_head, path)) < 120 * width
