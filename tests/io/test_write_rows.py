"""Rows of every type, from blocks on several ranks to one file, read back by other libraries."""

import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.launching import share

NOON = datetime(2024, 3, 1, 12, 0, 0, 250_000)
EVERY_TYPE = pa.table(
    {
        "count": pa.array([2**62 + 1, None, -3], pa.int64()),
        "share": pa.array([0.1, None, np.inf]),
        "small": pa.array([0.1, 2, 3], pa.float32()),
        "flag": [True, None, False],
        "name": pa.array(['=1+"1"\n', None, "-1.5"], pa.large_string()),
        "time": pa.array([NOON, None, NOON], pa.timestamp("ms")),
        "zoned": pa.array([NOON.replace(tzinfo=UTC)] * 3, pa.timestamp("ms", "+02:00")),
        "day": [date(2024, 3, 1), None, date(1850, 1, 1)],
        "price": pa.array([Decimal("1.10"), None, Decimal("2.00")], pa.decimal128(9, 2)),
        "items": pa.array([["é", 'b"\\'], None, []], pa.large_list(pa.string())),
        "ids": pa.array([[7, None], [], None], pa.list_(pa.int32())),
        "vector": pa.array([[0.5, 1], [2, 3], [4, 5]], pa.list_(pa.float32(), 2)),
        "key": [b"\xff\x00", None, b"a"],
        "nothing": pa.nulls(3),
    }
)


def write(comm, path, table, block_rows=2, *more):
    """Each rank gives its share of the table, as slices, after an empty block."""
    from importlib import import_module

    from mpimine._io.write.output import whole_or_nothing
    from mpimine._mpi.team import Team

    name, own = path.suffix[1:], share(comm, table)
    writer = getattr(import_module(f"mpimine._io.write.{name}"), f"write_{name}")
    blocks = [own[:0], *(own[at : at + block_rows] for at in range(0, len(own), block_rows))]
    with Team(comm) as team, whole_or_nothing(team, path) as scratch:
        writer(team, scratch, iter(blocks), *more)


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("rows", [0, 1, 60])
def test_parquet_keeps_every_type(on_ranks, tmp_path, ranks, rows):
    table, path = EVERY_TYPE.take(pa.array(np.arange(rows) % 3)), tmp_path / "out.parquet"
    on_ranks(ranks, write, path, table, tuned={"parquet_group_rows": 3})
    assert pq.read_table(path, page_checksum_verification=True).equals(table)
    assert pq.read_metadata(path).num_rows == rows


@given(ranks=st.integers(1, 4), rows=st.integers(0, 9000), block_rows=st.integers(300, 3000))
def test_rows_arrive_in_order(on_ranks, tmp_path, ranks, rows, block_rows):
    numbers = np.random.default_rng(rows).integers(0, 2**40, rows)
    table = pa.table({"row": np.arange(rows), "number": numbers})
    for name in ("out.csv", "out.parquet"):
        small_groups = {"parquet_group_rows": 500}
        on_ranks(ranks, write, tmp_path / name, table, block_rows, tuned=small_groups)
    lines = ['"row","number"', *(f"{row},{number}" for row, number in enumerate(numbers)), ""]
    assert (tmp_path / "out.csv").read_text() == "\n".join(lines)
    assert pq.read_table(tmp_path / "out.parquet").equals(table)
    late = pq.read_table(tmp_path / "out.parquet", filters=[("row", ">=", rows // 2)])
    assert late.equals(table[rows // 2 :])


def test_dictionaries_are_written_as_their_values(on_ranks, tmp_path):
    names = pa.array(["b", "a", "b"]).dictionary_encode()
    table = pa.table({"item": names, "set": pa.LargeListArray.from_arrays([0, 2, 2, 3], names)})
    for name in ("out.csv", "out.parquet"):
        on_ranks(2, write, tmp_path / name, table)
    written = pq.read_table(tmp_path / "out.parquet")
    assert written.schema.types == [pa.string(), pa.large_list(pa.string())]
    assert written.to_pydict() == table.to_pydict()
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == '"b","[""b"", ""a""]"'


def test_csv_spells_every_type(on_ranks, tmp_path):
    on_ranks(3, write, tmp_path / "out.csv", EVERY_TYPE)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    for name in ("items", "ids", "vector"):
        lists = [json.loads(cell or "null") for cell in columns.pop(name)]
        assert lists == EVERY_TYPE[name].to_pylist()
    assert columns == {
        "count": ["4611686018427387905", "", "-3"],
        "share": ["0.1", "", "inf"],
        "small": ["0.1", "2", "3"],
        "flag": ["true", "", "false"],
        "name": ['\'=1+"1"\n', "", "-1.5"],
        "time": ["2024-03-01 12:00:00.250", "", "2024-03-01 12:00:00.250"],
        "zoned": ["2024-03-01 14:00:00.250+0200"] * 3,
        "day": ["2024-03-01", "", "1850-01-01"],
        "price": ["1.10", "", "2.00"],
        "key": ["ff00", "", "61"],
        "nothing": ["", "", ""],
    }


def test_geojson_spells_every_type(on_ranks, tmp_path):
    path = tmp_path / "out.geojson"
    on_ranks(4, write, path, EVERY_TYPE, 2, ["small", "share"], ["small"] * 2 + ["share"] * 2)
    first, second, third = json.loads(path.read_text(), parse_constant=pytest.fail)["features"]
    assert first == {
        "type": "Feature",
        "bbox": [0.1] * 4,
        "geometry": {"type": "Point", "coordinates": [0.1, 0.1]},
        "properties": {
            "count": 2**62 + 1,
            "share": 0.1,
            "small": 0.1,
            "flag": True,
            "name": '=1+"1"\n',
            "time": "2024-03-01T12:00:00.250",
            "zoned": "2024-03-01T14:00:00.250+02:00",
            "day": "2024-03-01",
            "price": 1.1,
            "items": ["é", 'b"\\'],
            "ids": [7, None],
            "vector": [0.5, 1],
            "key": "ff00",
            "nothing": None,
        },
    }
    assert (second["geometry"], second["properties"]["name"], "bbox" in second) == (None, None, 0)
    assert (third["geometry"], third["properties"]["share"]) == (None, None)


@pytest.mark.parametrize("rows", [0, 1, 500])
def test_geojson_is_the_same_at_any_rank_count(on_ranks, tmp_path, rows):
    table = pa.table({"lon": np.arange(rows) / 7, "lat": np.arange(rows) / -9})
    for ranks in (1, 4):
        on_ranks(ranks, write, tmp_path / f"{ranks}.geojson", table, 50, ["lon", "lat"])
    text = (tmp_path / "4.geojson").read_text()
    assert text == (tmp_path / "1.geojson").read_text()
    positions = [feature["geometry"]["coordinates"] for feature in json.loads(text)["features"]]
    assert positions == [[row / 7, row / -9] for row in range(rows)]


def write_through_one_buffer(comm, path):
    from mpimine._io.write.formats import ROW_WRITERS
    from mpimine._mpi.team import Team

    def blocks():
        buffer = np.empty(2, np.int64)
        for start in (0, 2, 4):
            buffer[:] = start, start + 1
            yield pa.table({"number": buffer, "list": pa.ListArray.from_arrays([0, 1, 2], buffer)})

    path.touch()
    ROW_WRITERS[path.suffix](Team(comm), path, blocks())


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_block_may_be_overwritten_by_the_next(on_ranks, tmp_path, suffix):
    import pandas as pd

    on_ranks(1, write_through_one_buffer, tmp_path / f"out{suffix}")
    read_sheet = partial(pd.read_excel, engine="openpyxl")
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": read_sheet}[suffix]
    for _, cells in read(tmp_path / f"out{suffix}").items():
        assert [str(cell).strip("[]") for cell in cells] == list("012345")
