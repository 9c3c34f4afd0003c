"""Readers and writers within a budget, and the samples that `--estimate` reads."""

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mpimine import UserError
from mpimine._data.baskets.collect import read_baskets
from mpimine._data.baskets.options import BasketOptions
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import columns_of, rows_in
from mpimine._io.options import ReadOptions
from mpimine._io.sampling import sampled
from mpimine._io.sources import open_table
from mpimine._io.write.formats import ROW_WRITERS
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from tests.support import formats
from tests.support.basket_reading import BUDGETS, mined, named, streamed
from tests.support.launching import share
from tests.support.reading import convert, read

ROWS = 4000
FRAME = pd.DataFrame(
    {"n": np.arange(ROWS), "x": np.arange(ROWS) / 8, "note": ['a,\n"b', "plain"] * (ROWS // 2)}
)
SMALL_SAMPLES = {
    "input_sample_cells": 3200,
    "text_sample_bytes": 12_000,
    "text_tail_bytes": 60,
}
BASKETS = [[f"i{item}" for item in range(n % 7, n % 7 + 1 + n % 5)] for n in range(ROWS)]


def budget_of(available_bytes):
    return Workspace(
        budget=available_bytes + (100 << 20), available_bytes=available_bytes, is_given=True
    )


def sample_of_table(comm, source, options):
    source = share(comm, source) if isinstance(source, pd.DataFrame) else source
    with Team(comm) as team, sampled(team, source) as sample:
        table = open_table(team, sample, ReadOptions(**options))
        first = (columns_of(block)[0] for block in table.blocks([0, 2]))
        numbers = [int(str(cell)) for cells in first for cell in cells]
        assert table.rows in (None, len(numbers))
    return numbers, sample.scale


@pytest.mark.parametrize("kind", [*formats.TABLES, "one row group", "frame"])
def test_a_sample_tells_the_rows_of_a_table(on_ranks, tmp_path, kind):
    frame = FRAME.replace({"note": {'a,\n"b': "a"}}) if kind == "arff" else FRAME
    if kind == "one row group":
        frame.to_parquet(source := tmp_path / "table.parquet")
    else:
        source = frame if kind == "frame" else formats.TABLES[kind](frame, tmp_path)
    parts = on_ranks(3, sample_of_table, source, {}, tuned=SMALL_SAMPLES)
    numbers = [number for own, _ in parts for number in own]
    (scale,) = {scale for _, scale in parts}
    assert len(set(numbers)) == len(numbers) < ROWS / 4
    if "gzip" not in kind:  # whose buffer takes in all of so small a file
        assert len(numbers) * scale == pytest.approx(ROWS, rel=0.05)
        assert max(numbers) > 0.7 * ROWS or kind == "one row group"
    whole = on_ranks(3, sample_of_table, source, {})
    assert [number for own, _ in whole for number in own] == list(range(ROWS))
    assert {scale for _, scale in whole} == {1}


def test_a_sample_that_the_filter_empties_says_so(on_ranks, tmp_path):
    path = formats.npy(FRAME, tmp_path)
    with pytest.raises(UserError, match=r"samples from .*estimate without it"):
        on_ranks(2, sample_of_table, path, {"where": "n = 3999"}, tuned=SMALL_SAMPLES)


def sample_of_baskets(comm, path, options):
    with Team(comm) as team, sampled(team, path) as sample:
        baskets = read_baskets(team, sample, BasketOptions(**options), ReadOptions())
    return baskets.records, sample.scale


@pytest.mark.parametrize("kind", ["blanks", "long csv", "parquet lists", "hdf5"])
def test_a_sample_tells_the_records_of_baskets(on_ranks, tmp_path, kind):
    write, options = formats.BASKETS[kind]
    path = write(BASKETS, tmp_path)
    parts = on_ranks(3, sample_of_baskets, path, options, tuned=SMALL_SAMPLES)
    assert parts[0][1] > 2
    estimated = sum(records * scale for records, scale in parts)
    assert estimated == pytest.approx(sum(map(len, BASKETS)), rel=0.1)


def baskets_within(comm, path, options, available_bytes):
    with Team(comm) as team:
        team.workspace = budget_of(available_bytes)
        baskets = read_baskets(team, path, BasketOptions(**options), ReadOptions())
    sizes = [offsets.nbytes + items.nbytes for offsets, items in baskets.blocks()]
    assert max(sizes, default=0) <= available_bytes / 16
    assert team.workspace.held_bytes <= available_bytes / 4
    return named(baskets.names, *baskets.blocks()), team.workspace.spilled_bytes


@pytest.mark.parametrize("kind", formats.BASKETS)
def test_baskets_wait_in_scratch_in_small_blocks(on_ranks, tmp_path, kind):
    write, options = formats.BASKETS[kind]
    path, small = write(BASKETS[:600], tmp_path), {"io_least_block_bytes": 256}
    parts = on_ranks(2, baskets_within, path, options, 8000, tuned=small)
    assert sorted(basket for own, _ in parts for basket in own) == sorted(
        map(sorted, BASKETS[:600])
    )
    assert any(spilled for _, spilled in parts)


@pytest.mark.parametrize("available_bytes", BUDGETS)
def test_a_few_keys_with_many_rows(on_ranks, tmp_path, available_bytes):
    frame = pd.DataFrame(
        {"id": [2, 1] * 100, "item": ["a", "b", "c", "b"] * 50, "k": ["x", "y"] * 100}
    )
    path = formats.text()(frame, tmp_path)
    how = {"basket_column": "id", "item_column": "item", "available_bytes": available_bytes}
    assert mined(on_ranks, 2, path, context="k", **how).baskets == [["a", "c", "k=x"], ["b", "k=y"]]
    wanted = [(0, "2", ["a", "c"]), (1, "1", ["b"])]
    assert streamed(on_ranks, 3, path, ItemScheme(), **how) == wanted


def test_a_context_must_agree_with_what_waited_in_scratch(on_ranks, tmp_path):
    frame = pd.DataFrame({"id": [*range(40), 0], "item": "tea", "k": [*"x" * 40, "y"]})
    with pytest.raises(UserError, match="both 'x' and 'y' in the basket '0'"):
        mined(
            on_ranks,
            1,
            formats.text()(frame, tmp_path),
            layout="long",
            context="k",
            available_bytes=900,
        )


def test_convert_stores_the_same_table_through_scratch(on_ranks, tmp_path):
    path = formats.text(float_format="%.3f")(FRAME, tmp_path)
    wanted = read(on_ranks, convert(on_ranks, path)[0], originals="x")
    little = {"budget_safe_share": 0, "budget_least_available_bytes": 2000}
    little |= {"io_least_block_bytes": 2000}
    found = read(on_ranks, convert(on_ranks, path, tuned=little)[0], originals="x")
    assert found.rows == wanted.rows == FRAME.to_numpy().tolist()
    assert found.originals[0].to_pylist() == [f"{x:.3f}" for x in FRAME["x"]]


def largest_block(comm, path, available_bytes):
    with Team(comm) as team:
        team.workspace = budget_of(available_bytes)
        table = open_table(team, path, ReadOptions())
        return max(map(rows_in, table.blocks(range(len(table.names)))))


@pytest.mark.parametrize("kind", ["csv", "npy", "hdf5 columns", "one row group", "one chunk"])
def test_blocks_shrink_with_the_budget(on_ranks, tmp_path, kind):
    if kind == "one row group":
        FRAME.to_parquet(path := tmp_path / "table.parquet")
    elif kind == "one chunk":
        with h5py.File(path := tmp_path / "table.h5", "w") as file:
            file.create_dataset("rows", data=np.ones((ROWS, 3)), chunks=(ROWS, 3))
    else:
        path = formats.TABLES[kind](FRAME, tmp_path)
    small = {"io_least_block_bytes": 1}
    assert on_ranks(1, largest_block, path, 1 << 30, tuned=small) == [ROWS]
    assert on_ranks(1, largest_block, path, 1 << 17, tuned=small)[0] < ROWS / 10


@pytest.mark.parametrize("kind", ["parquet", "h5", "xlsx"])
def test_what_must_be_read_whole_is_refused_with_what_it_needs(on_ranks, tmp_path, kind):
    path, values = tmp_path / f"table.{kind}", np.random.default_rng(0).random((ROWS, 2))
    if kind == "parquet":
        pd.DataFrame(values, columns=["x", "y"]).to_parquet(path)
    elif kind == "xlsx":
        pd.DataFrame(values, columns=["x", "y"]).to_excel(path, index=False)
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("rows", data=values, chunks=values.shape, compression="gzip")
    with pytest.raises(UserError, match=r"must fit in memory.*Give memory=") as refusal:
        on_ranks(1, largest_block, path, 50_000, tuned={"io_reserved_bytes": 0})
    assert path.name in str(refusal.value)


def test_ids_as_items_are_refused_once_they_fill_the_budget(on_ranks, tmp_path):
    path = formats.lines(",")([[f"id{n}", "tea"] for n in range(ROWS)], tmp_path)
    with pytest.raises(UserError, match=r"distinct items of .* must fit in memory"):
        on_ranks(2, baskets_within, path, {}, 50_000, tuned={"io_reserved_bytes": 0})


def write_within(comm, path, available_bytes):
    with Team(comm) as team:
        team.workspace = budget_of(available_bytes)
        ROW_WRITERS[path.suffix](team, path, iter([pa.table(share(comm, FRAME).to_dict("list"))]))


def test_writers_take_a_large_block_in_slices(on_ranks, tmp_path):
    for name in ["rows.csv", "rows.parquet", "rows.xlsx"]:
        (tmp_path / name).touch()
    small = {"io_least_block_bytes": 1}
    on_ranks(2, write_within, tmp_path / "rows.csv", 200_000, tuned=small)
    on_ranks(2, write_within, tmp_path / "rows.parquet", 200_000, tuned=small)
    assert pd.read_csv(tmp_path / "rows.csv").equals(FRAME)
    assert pd.read_parquet(tmp_path / "rows.parquet").equals(FRAME)
    assert pq.ParquetFile(tmp_path / "rows.parquet").num_row_groups > 6
    with pytest.raises(UserError, match="a sheet must fit in memory"):
        on_ranks(2, write_within, tmp_path / "rows.xlsx", 200_000)
