"""Vectors, original types, and tables in memory."""

import uuid
from datetime import date
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mpimine import UserError
from mpimine.itemsets import frequent_itemsets
from tests.support.launching import share
from tests.support.reading import convert, read

VECTORS = [[0.5, 1.0], [2.0, 3.0], [4.0, 5.0], [6.0, 7.0]]
TYPED = pa.table(
    {
        "at": pa.array([0, None, 1500, 3], pa.timestamp("ms", "Europe/Oslo")),
        "day": [date(2024, 3, 1), None, None, date(1, 1, 1)],
        "id": [2**62 + 1, None, 3, 4],
        "ok": [True, None, False, True],
        "x": pa.array([1.5, None, 2, 3], pa.float32()),
        "text": ["1.10", None, " a ", ""],
        "price": [Decimal("1.10"), None, Decimal("2.00"), Decimal("0.00")],
        "tags": [["a"], None, [], ["b", "c"]],
    }
)


def parquet(folder, name="t.parquet", **columns):
    pq.write_table(pa.table(columns), folder / name, row_group_size=2)
    return folder / name


def own_rows(frame, comm):
    rows = share(comm, range(len(frame)))
    return frame[rows.start : rows.stop]


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float64(), 2)])
def test_lists_of_numbers_are_columns_also_after_convert(on_ranks, tmp_path, kind):
    path = parquet(tmp_path, id=list("abcd"), e=pa.array(VECTORS, kind))
    for source in (path, convert(on_ranks, path)[0]):
        seen = read(on_ranks, source, columns="e", originals="id")
        assert (seen.names, seen.rows) == (["e[0]", "e[1]"], VECTORS)
        assert seen.originals[0].to_pylist() == list("abcd")
        assert read(on_ranks, source, columns="id,e[1]", where=["e[0] > 5"]).rows == [["d", 7]]


def test_a_null_list_is_missing_and_a_short_one_is_refused(on_ranks, tmp_path):
    path = parquet(tmp_path, e=[None, None, [1, 2], [3, None]])
    assert read(on_ranks, path).rows == [[None, None], [None, None], [1, 2], [3, None]]
    path = parquet(tmp_path, x=[1, 2, 3], e=[[1.0, 2.0], [3.0, 4.0], [5.0]])
    with pytest.raises(UserError, match="unequal length, 2 and 1"):
        read(on_ranks, path)
    assert read(on_ranks, path, columns="x").rows == [[1], [2], [3]]


def test_convert_tells_integer_vectors_from_baskets(on_ranks, tmp_path):
    assert "transactions" in convert(on_ranks, parquet(tmp_path, e=[[1, 2], [3]]))[1]
    assert "columns" in convert(on_ranks, parquet(tmp_path, e=[[1, 1], [3, 4]]))[1]
    with pytest.raises(UserError, match="more than one way"):
        convert(on_ranks, path := parquet(tmp_path, e=[[1, 2], [3, 4]]))
    assert "transactions" in convert(on_ranks, path, item_column="e")[1]
    assert convert(on_ranks, path, layout="table")[1] == {"rows": 2, "columns": 2}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"e": VECTORS}),
        pd.DataFrame({"e": list(np.array(VECTORS))}),
        pa.table({"e": VECTORS}),
    ],
)
def test_a_frames_lists_are_vectors(on_ranks, frame):
    assert read(on_ranks, partial(own_rows, frame), columns="e").rows == VECTORS


def test_originals_keep_their_types(on_ranks, tmp_path):
    pq.write_table(TYPED, tmp_path / "t.parquet", row_group_size=1)
    for source in (tmp_path / "t.parquet", partial(own_rows, TYPED)):
        seen = read(on_ranks, source, 4, "x", TYPED.column_names)
        assert [cells.to_pylist() for cells in seen.originals] == list(TYPED.to_pydict().values())
        assert [cells.type for cells in seen.originals] == TYPED.schema.types
    frame = TYPED.select(["at", "id", "ok"]).to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get
    )
    seen = read(on_ranks, partial(own_rows, frame), originals=list(frame))
    assert seen.originals == TYPED.select(["at", "id", "ok"]).columns


def test_parts_agree_on_an_original_type(on_ranks, tmp_path):
    parquet(tmp_path, "a.parquet", n=pa.array([1], pa.int8()), mixed=[2**60 + 1], gap=[None])
    parquet(tmp_path, "b.parquet", n=[None, 300], mixed=[0.5, None], gap=[1, 2])
    seen = read(on_ranks, tmp_path, originals="n,mixed,gap")
    assert [cells.to_pylist() for cells in seen.originals] == [
        [1, None, 300],
        [str(2**60 + 1), "0.5", None],
        [None, 1, 2],
    ]


def items_of(comm, path):
    found = frequent_itemsets(path, min_count=1, basket_column="n", item_column="v", comm=comm)
    return sorted(found.item_names)


def test_text_stays_as_written_after_convert(on_ranks, tmp_path):
    (tmp_path / "t.csv").write_text("n,v,x\n1,1.10,0.5\n2,1.1,1.5\n3,,2.5\n4,1e3,3.5\n")
    once = convert(on_ranks, tmp_path / "t.csv")[0]
    for path in (once, convert(on_ranks, once, 2)[0]):
        seen = read(on_ranks, path, columns="v", originals="v,x")
        assert seen.rows == [[1.1], [1.1], [None], [1000]]
        assert seen.originals[0].to_pylist() == ["1.10", "1.1", "", "1e3"]
        assert seen.originals[1].to_pylist() == [0.5, 1.5, 2.5, 3.5]
    assert on_ranks(2, items_of, once)[0] == ["1.1", "1.10", "1e3"]


def test_binary_ids_and_long_decimals_are_text(on_ranks, tmp_path):
    ids = [uuid.UUID(int=9), uuid.UUID(int=2**127 + 10), None]
    raw = pa.array([value and value.bytes for value in ids], pa.binary(16))
    flags = pa.array([Decimal(0), Decimal(1), None], pa.decimal128(38, 18))
    path = parquet(tmp_path, raw=raw, word=[b"tea", b"\xff", b""], flag=flags)
    assert read(on_ranks, path).rows == [
        ["0x" + ids[0].hex, "tea", "0"],
        ["0x" + ids[1].hex, "0xff", "1.000000000000000000"],
        ["", "", ""],
    ]
    path = parquet(tmp_path, id=pa.ExtensionArray.from_storage(pa.uuid(), raw))
    assert read(on_ranks, path, 1).rows == [[str(ids[0])], [str(ids[1])], [""]]


def test_a_lazy_frame_is_read(on_ranks):
    polars = pytest.importorskip("polars")
    lazy = polars.LazyFrame({"name": ["a", "b"], "e": VECTORS[:2]}).filter(polars.col("name") > "a")
    assert read(on_ranks, lazy, 1).rows == [["b", 2, 3]]


@pytest.mark.parametrize("data", [np.array(VECTORS), pd.DataFrame({"a": list("abcd")})])
def test_the_same_rows_on_every_rank_are_ambiguous(on_ranks, data):
    with pytest.raises(UserError, match=r"(?s)all 3 ranks.*replicated=True.*replicated=False"):
        read(on_ranks, data, 3)
    once = read(on_ranks, data, 1).rows
    assert read(on_ranks, data, 3, replicated=True).rows == once
    assert read(on_ranks, data, 3, replicated=False).rows == once * 3
    assert not read(on_ranks, data, 1).warnings
    assert not read(on_ranks, partial(every_other, data), 2).warnings


def every_other(data, comm):
    return data[comm.rank :: 2]


@pytest.mark.parametrize("order", "CF")
def test_npy_in_either_order(on_ranks, tmp_path, order):
    np.save(tmp_path / "t.npy", np.array(VECTORS, ">f4", order=order))
    assert read(on_ranks, tmp_path / "t.npy", columns="1,0").rows == [v[::-1] for v in VECTORS]


def test_long_integers_keep_their_digits_beside_a_part_of_floats(on_ranks, tmp_path):
    np.save(tmp_path / "a.npy", np.array([[2**53 + 1]]))
    np.save(tmp_path / "b.npy", np.array([[0.5]]))
    assert read(on_ranks, tmp_path).rows == [[str(2**53 + 1)], ["0.5"]]
