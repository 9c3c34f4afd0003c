"""Every layout, with its options together, against the baskets that the rows were made from."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine._data.baskets.scheme import ItemScheme
from tests.support.basket_reading import BUDGETS, mined, streamed
from tests.support.examples import examples

ITEMS = ["tea", "jam", "rye bread", "bag"]
REGIONS = ["north", "south", None]


def long_rows(basket):
    return [{"item": item} for item in basket]


def split_rows(basket):
    return [{"item": " ; ".join(basket[:2])}, {"item": ";".join(basket[2:]) or None}]


def wide_rows(basket):
    return [dict(zip(["p1", "p2", "p3", "p4"], [*basket, None, None, None], strict=False))]


def pivot_rows(basket):
    return [{item: len(item) / 2 if item in basket else -(item == "jam") for item in ITEMS}]


KEYED = {"basket_column": "who,day"}
LAYOUTS = {
    "long": (long_rows, {"item_column": "item", **KEYED}),
    "split": (split_rows, {"item_column": "item", "item_delimiter": ";", **KEYED}),
    "wide": (wide_rows, {"layout": "wide", "ignore": "who,day,paid"}),
    "keyed wide": (wide_rows, {"layout": "wide", "columns": "p1,p2,p3,p4", **KEYED}),
    "pivot": (pivot_rows, {"layout": "onehot", "ignore": "who,day,paid"}),
}


def saved(frame, kind, folder):
    path = Path(folder, f"orders.{kind}")
    if kind == "csv":
        frame.to_csv(path, index=False)
    elif kind == "parquet":
        frame.to_parquet(path, index=False, row_group_size=3)
    return frame if kind == "frame" else path


@pytest.mark.parametrize("layout", LAYOUTS)
@examples(1 / 3)
@given(
    st.integers(0, 2**32),
    st.integers(1, 14),
    st.integers(1, 4),
    st.sampled_from(["csv", "parquet", "frame"]),
    st.booleans(),
    st.sampled_from(BUDGETS),
)
def test_mining_and_streaming_give_the_baskets_of_the_rows(
    on_ranks, layout, seed, count, ranks, kind, is_shuffled, available_bytes
):
    rng = np.random.default_rng(seed)
    rows_of, options = LAYOUTS[layout]
    rows, items_of = [], {}
    for number in range(count):
        key = {"who": f"c{number // 2}", "day": number % 2, "paid": 1}
        key["region"] = REGIONS[rng.integers(3) if number else 0]
        basket = rng.permutation(ITEMS)[: rng.integers(1, 5)].tolist()
        context = [f"region={key['region']}"] if key["region"] else []
        items_of[f"{key['who']}|{key['day']}"] = sorted({*basket, *context} - {"bag"})
        rows += [key | row for row in rows_of(basket)]
        if rng.random() < 0.3:
            rows += [key | row | {"paid": 0} for row in rows_of(ITEMS)]
    frame = (
        pd.DataFrame(rows).sample(frac=1, random_state=seed) if is_shuffled else pd.DataFrame(rows)
    )
    first_rows = {}
    for row, (who, day, paid) in enumerate(frame[["who", "day", "paid"]].to_numpy()):
        if paid:
            first_rows.setdefault(f"{who}|{day}", row)
    has_ids = "basket_column" in options
    with TemporaryDirectory() as folder:
        data = saved(frame, kind, folder)
        more = {"context": "region", "exclude_item": "bag", "where": "paid > 0"}
        found = mined(on_ranks, ranks, data, **options, **more, available_bytes=available_bytes)
        assert found.baskets == sorted(items_of.values())
        assert found.filtered == (frame["paid"] == 0).sum()
        more = {"where": "paid > 0", "keep": "who", "available_bytes": available_bytes}
        assert streamed(on_ranks, 5 - ranks, data, found.scheme, **more) == [
            (row, key if has_ids else None, items_of[key], key.split("|")[0])
            for key, row in first_rows.items()
        ]


@given(st.lists(st.integers(1, 12), min_size=1, max_size=30), st.integers(1, 4), st.booleans())
def test_runs_of_one_id_are_one_basket_across_blocks_and_ranks(on_ranks, ids, ranks, is_sorted):
    ids = sorted(ids) if is_sorted else ids
    wanted = {}
    for row, name in enumerate(ids):
        wanted.setdefault(name, (row, str(name), []))[2].append(f"i{row:02}")
    with TemporaryDirectory() as folder:
        frame = pd.DataFrame({"id": ids, "item": [f"i{row:02}" for row in range(len(ids))]})
        path = saved(frame, "csv", folder)
        assert streamed(on_ranks, ranks, path, ItemScheme(), layout="long") == list(wanted.values())


@pytest.mark.parametrize("kind", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("ranks", [1, 4])
def test_a_table_is_cut_once_and_new_rows_by_the_same_cuts(on_ranks, tmp_path, kind, ranks):
    frame = pd.DataFrame({"zip": ["007", "7", "?"], "area": [0, 10, None], "cows": [1.0, 2.5, 1]})
    data = saved(frame, kind, tmp_path)
    assert mined(on_ranks, ranks, data, layout="table").baskets == [
        ["area=0", "cows=1", "zip=007"],
        ["area=10", "cows=2.5", "zip=7"],
        ["cows=1"],
    ]
    found = mined(on_ranks, ranks, data, layout="table", columns="area", discretize="width", bins=2)
    assert found.baskets == [[], ["area=(-inf, 5)"], ["area=[5, inf)"]]
    new = saved(pd.DataFrame({"other": ["a", "b"], "area": [5, -3]}), kind, tmp_path)
    wanted = [(0, None, ["area=[5, inf)"]), (1, None, ["area=(-inf, 5)"])]
    assert streamed(on_ranks, ranks, new, found.scheme) == wanted
    assert found.scheme.items_of({"area": "5,0"}) == ["area=[5, inf)"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_context_is_cut_by_baskets_not_by_rows(on_ranks, ranks):
    farms = [1] * 9 + [2, 3, 4]
    frame = pd.DataFrame({"farm": farms, "item": "rice", "area": [10.0 * farm for farm in farms]})
    found = mined(
        on_ranks, ranks, frame, layout="long", context="area", discretize="quantile", bins=2
    )
    assert found.scheme.cuts == {"area": [25]}
    names = ["rice", "area=[25, inf)"]
    assert found.scheme.is_context(names).tolist() == [False, True]
    assert found.scheme.of_column(names, "ITEM").tolist() == [True, False]


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    "content",
    ["tea,jam\n\nnil,nil\noats,nil\n", "@ITEM=1=tea\n1 2\n@ITEM=2=jam\n3\n@ITEM=3=oats\n"],
)
def test_lines_stream_with_their_row_numbers(on_ranks, tmp_path, ranks, content):
    (tmp_path / "lines").write_text(content)
    found = streamed(on_ranks, ranks, tmp_path / "lines", ItemScheme(), missing_words="nil")
    assert found == [(0, None, ["jam", "tea"]), (1, None, ["oats"])]


@pytest.mark.parametrize("ranks", [1, 3])
def test_wide_rows_may_have_any_length(on_ranks, tmp_path, ranks):
    many = [f"i{number:02}" for number in range(40)]
    (tmp_path / "wide").write_text(f"Sales\nTID,Items\nT1,tea,jam\nT2\nT3,{','.join(many)}\n")
    found = mined(on_ranks, ranks, tmp_path / "wide", layout="wide", ignore="TID")
    assert found.baskets == [[], many, ["jam", "tea"]]


@pytest.mark.parametrize("ranks", [1, 3])
def test_sets_in_a_frame_take_a_context(on_ranks, ranks):
    frame = pd.DataFrame({"bought": [{1, "tea"}, None, {2}], "region": ["a", "b", None]})
    found = mined(on_ranks, ranks, frame, context="region")
    assert found.baskets == [["1", "region=a", "tea"], ["2"], ["region=b"]]
    assert found.originals == {"1": 1, "2": 2}


@pytest.mark.parametrize("kind", ["parquet", "frame"])
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"items": [[7, 4006381333931], [7]]}, {}),
        ({"id": [1, 1, 2], "item": [7, 4006381333931, 7]}, {"layout": "long"}),
        ({"a": [7, 7], "b": [4006381333931, None]}, {"layout": "wide"}),
    ],
)
def test_integer_items_come_back_as_integers(on_ranks, tmp_path, kind, columns, options):
    found = mined(on_ranks, 2, saved(pd.DataFrame(columns), kind, tmp_path), **options)
    assert found.baskets == [["4006381333931", "7"], ["7"]]
    assert sorted(map(repr, found.originals.values())) == ["4006381333931", "7"]


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("step", [1, -1])
def test_equal_numbers_of_two_types_have_one_name_at_any_rank_count(on_ranks, ranks, step):
    found = mined(on_ranks, ranks, [[7.0, 1], [np.float32(7)], [7, True]][::step])
    assert found.baskets == [["1", "7"], ["7"], ["7", "True"]]
    assert repr(found.originals["7"]) == "7"


@pytest.mark.parametrize("content", ["jam,tea\ntea\n", "id,tea,jam\n7,1,1\n8,1,0\n"])
def test_a_model_of_one_hot_rows_takes_lines_too(on_ranks, tmp_path, content):
    (tmp_path / "new").write_text(content)
    scheme = ItemScheme("onehot", item_columns=("jam", "tea"), ignored=("id",))
    found = streamed(on_ranks, 2, tmp_path / "new", scheme)
    assert [items for _, _, items in found] == [["jam", "tea"], ["tea"]]
