"""Any input reads back as it was written, in every format and at any rank count."""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine._data.baskets.collect import read_baskets
from mpimine._data.baskets.options import BasketOptions
from mpimine._data.points.points import read_points
from mpimine._io.options import ReadOptions
from mpimine._io.sources import open_table
from mpimine._mpi.team import Team
from mpimine.convert.driver import run_convert
from mpimine.core import find_core
from mpimine.dbscan.options import DbscanOptions
from tests.support import formats
from tests.support.examples import examples

pytestmark = pytest.mark.kernels

WORDS = ["a", "A", "NA", "007", "x,y", "p;q", 'say "hi"', '5"', "it's", "é日", "two words", "50%"]
BROKEN_WORDS = ["up\ndown", '"\n"', "1,2\n3,4"]
BLOCKS = st.fixed_dictionaries(
    {
        "text_block_bytes": st.sampled_from([1, 30, 1 << 20]),
        "text_tail_bytes": st.integers(1, 60),
    }
)


def points_and_kept(comm, path, options):
    with Team(comm) as team:
        table = open_table(team, path, ReadOptions.pop_from(options))
        points = read_points(team, table, DbscanOptions(eps=1, **options))
    kept = [
        cells.tolist() if isinstance(cells, np.ndarray) else cells.to_pylist()
        for cells in points.kept.values()
    ]
    return [[*row, *rest] for row, *rest in zip(points.coordinates.tolist(), *kept, strict=True)]


def own_baskets(comm, path, options):
    with Team(comm) as team:
        baskets = read_baskets(team, path, BasketOptions(**options), ReadOptions())
    names = baskets.names.texts()
    return [
        sorted({names[item] for item in items})
        for offsets, block in baskets.blocks()
        for items in np.split(block, offsets[1:])[:-1]
    ]


def convert(comm, path, output, options):
    output.touch()
    with Team(comm) as team:
        run_convert(team, [path], **options).write_hdf5(team, output, "convert", {})


def rows_from(on_ranks, ranks, reader, path, tuned=None, **options):
    return [row for own in on_ranks(ranks, reader, path, options, tuned=tuned) for row in own]


@pytest.mark.parametrize("name", formats.TABLES)
@examples(1 / 8)
@given(st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 4), BLOCKS)
def test_tables_read_back_equal_and_so_do_their_conversions(
    on_ranks, name, seed, count, ranks, blocks
):
    rng = np.random.default_rng(seed)
    words = rng.choice(WORDS + BROKEN_WORDS * (name != "arff"), count)
    frame = pd.DataFrame(
        {"n": rng.integers(-300, 300, count), "the word": words, "x": rng.normal(0, 1e3, count)}
    )
    wanted = frame[["n", "x", "the word"]].to_numpy().tolist()
    options = {"columns": "N,x", "keep": "the word"}
    with TemporaryDirectory() as folder:
        path, converted = formats.TABLES[name](frame, Path(folder)), Path(folder, "_converted.h5")
        assert rows_from(on_ranks, ranks, points_and_kept, path, blocks, **options) == wanted
        on_ranks(ranks, convert, path, converted, {"layout": "table"}, tuned=blocks)
        assert rows_from(on_ranks, 5 - ranks, points_and_kept, converted, **options) == wanted


@pytest.mark.parametrize("name", formats.BASKETS)
@examples(1 / 8)
@given(
    st.lists(
        st.lists(st.sampled_from(["7", "007", "N", "tea", "Jam", "é"]), min_size=1),
        min_size=1,
        max_size=40,
    ),
    st.integers(1, 4),
    BLOCKS,
)
def test_baskets_read_back_equal_and_so_do_their_conversions(
    on_ranks, name, baskets, ranks, blocks
):
    write, options = formats.BASKETS[name]
    wanted = sorted(sorted(set(basket)) for basket in baskets)
    with TemporaryDirectory() as folder:
        path, converted = write(baskets, Path(folder)), Path(folder, "converted.h5")
        assert sorted(rows_from(on_ranks, ranks, own_baskets, path, blocks, **options)) == wanted
        on_ranks(ranks, convert, path, converted, options)
        assert sorted(rows_from(on_ranks, 5 - ranks, own_baskets, converted)) == wanted


@pytest.fixture
def file_of(tmp_path):
    def write(content):
        (tmp_path / "input").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return tmp_path / "input"

    return write


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1.5 2\n  3\t4  \n", {}),
        ("x,y\r1.5,2\r3,4", {}),
        ("Survey, spring\n\nx;y\n1,5;2\n;\n3;4\n", {}),
        ("Survey,\nx,y\n1.5,2\n\n,\n3,4\n", {}),
        ("sep=;\nx;y\n1,5;2\n3;4\n", {}),
        ('x , y,\n "1.5" , 2 ,\n3,4,\n', {}),
        ("# x y\n1.5e0 +2\n3. 4\n", {}),
        ('x,y\n"1,5",2\n3,4\n', {}),
        ("größe,y\n1.5,2\n3,4\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("x\ty\n1.5\t2\n3\t4\n".encode("utf-16"), {"encoding": "utf-16"}),
        ('"x" "y"\n"1" 1.5 2\n"2" 3 4\n', {"columns": "x,y"}),
        ("1,5 2\n3,0 4\n", {}),
        ("7,8\n1.5,2\n3,4\n", {"header": True}),
    ],
)
@pytest.mark.parametrize("ranks", [1, 3])
def test_tables_as_people_save_them(on_ranks, file_of, ranks, content, options):
    assert rows_from(on_ranks, ranks, points_and_kept, file_of(content), **options) == [
        [1.5, 2],
        [3, 4],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no data rows"),
        ("x,y\n1,2\n3,4\n5\n6,7\n", "line 4 .* 1 cells"),
        ('x,y\n1,2\n"3,4\n5,6\n', "line 3 .* never closed"),
        ("x,y\n1,2\n3,four\n", "row 1 .* 'four' in column 'y' .* columns"),
        ("x\ty\n1,234\t2\n", "1,234 may mark decimals or thousands.* decimal"),
        ("x;y\n1,5;2\n1.5;2\n", "both as 1.5 and as 1,5"),
        ("x,y\n1,2,3\n4,5,6\n", "line 2 .* 3 cells"),
        ("x;y\n1.234.567;2\n", "groups of thousands.* decimal"),
        ("x,x\n1,2\n", "two columns called 'x'"),
        ("x,y\n1,2\né,3\n".encode("cp1252"), "not utf-8 text at line 3.* encoding"),
        (gzip.compress(b"x,y\n" + b"1,2\n" * 999, mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04 and more", "Excel workbook"),
        (",".join("1" * 100_001), "the limit is 100,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_broken_or_ambiguous_tables_are_refused_by_place(on_ranks, file_of, content, message):
    with pytest.raises(UserError, match=message):
        on_ranks(3, points_and_kept, file_of(content), {})


def test_a_line_past_the_limit_is_refused(on_ranks, file_of):
    path = file_of("x,y\n" + "1,2\n" * 99 + "1" * 900 + ",2\n")
    limit = {"text_most_line_bytes": 500}
    with pytest.raises(UserError, match=r"line 101 .* runs past the limit"):
        on_ranks(2, points_and_kept, path, {}, tuned=limit | {"text_block_bytes": 64})


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c\n1,0,1\n0,1,1\n",
        "1.0e+00 0.0e+00 1.0e+00\n" * 3,
        "farm,product\n1,rice\n1,corn\n2,rice\n",
    ],
)
def test_another_basket_layout_is_not_taken_for_lines(on_ranks, file_of, content):
    with pytest.raises(UserError, match="layout="):
        on_ranks(2, own_baskets, file_of(content), {})


def is_consistent(comm, path):
    return find_core(path, comm=comm).consistent


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_a_columns_last_row_settles_its_type_on_all_ranks(on_ranks, file_of, ranks):
    rows = "a,d\n1,yes\n1e0,no\n" + "2,no\n" * 30
    assert not any(on_ranks(ranks, is_consistent, file_of(rows)))
    assert all(on_ranks(ranks, is_consistent, file_of(rows + "many,no\n")))
    assert all(on_ranks(ranks, is_consistent, file_of(f"a,d\n{2**60},yes\n{2**60 + 1},no\n")))


def test_hdf5_that_would_read_wrongly_is_refused(on_ranks, tmp_path):
    layout = h5py.VirtualLayout((2, 2), float)
    layout[:] = h5py.VirtualSource("gone.h5", "x", (2, 2))
    with h5py.File(tmp_path / "odd.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["plain"] = np.eye(2)
    with h5py.File(tmp_path / "frame.h5", "w") as file:
        file.create_group("df").attrs["pandas_type"] = "frame"
    for name, options, message in [
        ("odd.h5", {}, "pick one with dataset"),
        ("odd.h5", {"dataset": "virtual"}, "lacks its source gone.h5"),
        ("frame.h5", {}, "pandas' own"),
    ]:
        with pytest.raises(UserError, match=message):
            on_ranks(2, points_and_kept, tmp_path / name, options)
    assert rows_from(on_ranks, 3, points_and_kept, tmp_path / "odd.h5", dataset="plain") == [
        [1, 0],
        [0, 1],
    ]
