"""Folders, files that change, and formats that we don't read."""

import gzip
import json
import os
import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pandas as pd
import pytest

from mpimine import UserError
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._mpi.team import Team
from tests.support import formats
from tests.support.reading import read


def part(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x,y\n" + "".join(f"{value},0\n" for value in values))
    return path


def test_linked_and_underscored_partitions_are_read(on_ranks, tmp_path):
    part(tmp_path / "t/_c0=a/p.csv", 1)
    part(tmp_path / "elsewhere/p.csv", 2)
    part(tmp_path / "t/_temporary/p.csv", 3)
    (tmp_path / "t/_c0=b").symlink_to(tmp_path / "elsewhere")
    seen = read(on_ranks, tmp_path / "t", columns="x,_c0")
    assert seen.rows == [["1", "a"], ["2", "b"]]


@pytest.mark.parametrize(
    ("target", "message"), [("gone.csv", "link to nothing"), ("a.csv", "twice"), (".", "twice")]
)
def test_a_link_that_loses_or_repeats_rows_is_refused(on_ranks, tmp_path, target, message):
    part(tmp_path / "a.csv", 1)
    (tmp_path / "b.csv").symlink_to(tmp_path / target)
    with pytest.raises(UserError, match=message):
        read(on_ranks, tmp_path)


def read_as_nobody(comm, folder):
    """Root may read any folder."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        with Team(comm) as team:
            open_table(team, folder, ReadOptions())
    finally:
        os.seteuid(user)


def test_an_unreadable_subfolder_is_refused(on_ranks):
    with TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        part(Path(folder, "k=a/p.csv"), 1)
        part(Path(folder, "k=b/p.csv"), 2).parent.chmod(0)
        with pytest.raises(UserError, match=r"k=b.*: Permission denied"):
            on_ranks(1, read_as_nobody, folder)


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(on_ranks, tmp_path, log, name):
    parts = [part(tmp_path / f"t/k=a/{number}.csv", number) for number in range(2)]
    part(tmp_path / "t" / log)
    for folder in (tmp_path, tmp_path / "t", tmp_path / "t/k=a"):
        with pytest.raises(UserError, match=name):
            read(on_ranks, folder)
    with pytest.raises(UserError, match=name):
        read(on_ranks, parts)


def test_parts_that_databricks_removed_or_never_committed_are_skipped(on_ranks, tmp_path):
    names = ["0-tid-1-a.csv", "0-tid-2-a.csv", "0-tid-2-b.csv", "0-tid-3-a.csv", "0-tid-4-a.csv"]
    folder = tmp_path / "k=a"
    parts = [part(folder / name, number) for number, name in enumerate(names)]
    (folder / "_committed_2").write_text(json.dumps({"added": names[1:2], "removed": names[:1]}))
    (folder / "_started_3").touch()
    for source in (tmp_path, parts):
        seen = read(on_ranks, source, columns="x")
        assert seen.rows == [["1"], ["4"]]
        assert "skipped 3 part(s)" in seen.notes
    assert read(on_ranks, parts[0], columns="x").rows == [["0"]]


def test_side_files_are_skipped_but_an_empty_part_is_refused(on_ranks, tmp_path):
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "a.parquet")
    for name in ("README.txt", "a.txt", "a.parquet.md5", "schema.json"):
        part(tmp_path / name, 2)
    for source in (tmp_path, sorted(tmp_path.iterdir())):
        seen = read(on_ranks, source)
        assert seen.rows == [[1]]
        assert "skipped 4 side file(s)" in seen.notes
    (tmp_path / "b.parquet").touch()
    with pytest.raises(UserError, match=r"b\.parquet has no bytes"):
        read(on_ranks, tmp_path)


def test_a_partition_column_that_the_files_hold_too_is_one_column(on_ranks, tmp_path):
    for key in (1, 2):
        (tmp_path / f"k={key}").mkdir()
        pd.DataFrame({"k": [key], "x": [0.5]}).to_parquet(tmp_path / f"k={key}/00000000.parquet")
    assert read(on_ranks, tmp_path).rows == [[1, 0.5], [2, 0.5]]


@pytest.mark.parametrize("ranks", [1, 4])
def test_parts_go_by_name_with_a_note_and_their_first_rows(on_ranks, tmp_path, ranks):
    paths = [
        part(tmp_path / f"part-{n}.csv", *[n] * count) for n, count in [(1, 2), (10, 3), (2, 1)]
    ]
    seen = read(on_ranks, tmp_path, ranks)
    assert [row[0] for row in seen.rows] == ["1", "1", "10", "10", "10", "2"]
    assert seen.inputs == [
        {"path": str(path), "first_row": row} for path, row in zip(paths, [0, 2, 5], strict=True)
    ]
    assert "part-10.csv is read before" in seen.notes
    in_order = read(on_ranks, [str(paths[i]) for i in (0, 2, 1)], ranks)
    assert [entry["first_row"] for entry in in_order.inputs] == [0, 2, 3]
    assert not in_order.notes


def read_while_changing(comm, path, change):
    with Team(comm) as team:
        table = open_table(team, path, ReadOptions())
        team.roll_call()
        if team.is_root:
            before, content = path.stat(), path.read_bytes()
            if change == "cut":
                os.truncate(path, len(content) // 2)
            elif change == "grown":
                path.write_bytes(content + content[-10:])
            else:  # and nothing shows it but the time of the change
                while path.stat().st_ctime_ns == before.st_ctime_ns:
                    path.write_bytes(content)
                    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        team.roll_call()
        list(table.blocks([0, 1]))


@pytest.mark.parametrize("change", ["cut", "grown", "rewritten"])
@pytest.mark.parametrize("name", ["csv", "gzip", "parquet", "npy", "hdf5 columns"])
def test_a_file_that_changes_is_refused(on_ranks, tmp_path, name, change):
    path = formats.TABLES[name](pd.DataFrame(np.eye(200, 2), columns=["x", "y"]), tmp_path)
    with pytest.raises(UserError, match="changed while it was being read"):
        on_ranks(3, read_while_changing, path, change)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"ply\r\nformat ascii 1.0\r\nelement vertex 1\r\n", "a PLY file"),
        (gzip.compress(b"ply\nformat binary_little_endian 1.0\n"), "a PLY file"),
        (b"# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\n", "a PCD file"),
        (b"VERSION .7\nFIELDS x y z\n", "a PCD file"),
        (b"a\tb\tc\nd\tc\td\n\t\tclass\nx\t1\ty\n", "an Orange table"),
        (b"a\tb\r\ncontinuous\tno yes\r\n\tclass\r\n1\tno\r\n", "an Orange table"),
        (b'TABLE "cars"\nATTRIBUTES 2\n a symbolic\n', "an RSES table"),
        (pickle.dumps([[1, 2]]), "a Python pickle"),
        (b"MATLAB 7.3 MAT-file, Platform: GLNXA64", "a MATLAB file"),
        (np.arange(99.0).tobytes(), "a binary file"),
        (np.random.default_rng(0).bytes(5000), "a binary file"),
        (gzip.compress(b"PAR1"), "a gzipped Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(on_ranks, tmp_path, content, name):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(UserError, match=name):
        read(on_ranks, tmp_path / "input")


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\nd\tc\nc\td\n",
        "a\tb\nx y\tu v\n\nc\td\n",
        "ply\tORC\n1\t2\n3\t4\n",
        "PAR1,PAR2\n1,2\n3,4\n",
    ],
)
def test_text_that_only_resembles_another_format_is_read(on_ranks, tmp_path, text):
    (tmp_path / "input").write_text(text)
    assert len(read(on_ranks, tmp_path / "input").rows) == 2


def test_a_wide_orange_table_is_refused(on_ranks, tmp_path):
    lines = [[f"gene{n}" for n in range(3000)], ["c"] * 3000, [""] * 2999 + ["class"], ["1"] * 3000]
    (tmp_path / "t.tab").write_text("".join("\t".join(line) + "\n" for line in lines))
    with pytest.raises(UserError, match="an Orange table"):
        read(on_ranks, tmp_path / "t.tab")


def test_options_for_text_get_a_warning_elsewhere(on_ranks, tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["m"] = np.eye(2)
    assert "skip_lines has no effect" in read(on_ranks, tmp_path / "t.h5", skip_lines=1).warnings
