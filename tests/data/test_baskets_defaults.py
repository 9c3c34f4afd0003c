"""Odd baskets: a clear input is read rightly, and an ambiguous one gives options that work."""

import re

import numpy as np
import pandas as pd
import pytest

from mpimine import UserError
from mpimine._data.baskets.fingerprints import hash_of_id, hash_of_items
from mpimine._data.baskets.scheme import ItemScheme
from mpimine.rules import association_rules
from tests.support.basket_reading import BUDGETS, mined, streamed

BASKETS = [["jam", "tea"], ["tea"], ["figs", "jam", "oats"], ["oats", "tea"]] * 6
FRAME = pd.DataFrame(dict(enumerate(basket)) for basket in BASKETS)
NAMED = FRAME.rename(columns=lambda column: f"Item{column + 1}")
ONEHOT = pd.DataFrame([dict.fromkeys(basket, 1) for basket in BASKETS]).fillna(0).astype(int)
RECORDS = pd.Series(BASKETS, name="item").explode()
LONG = {"basket_column": "id", "item_column": "item"}


@pytest.fixture
def read(on_ranks, tmp_path):
    def read(content, **options):
        if isinstance(content, str):
            (tmp_path / "input.csv").write_text(content, "utf-8")
            content = tmp_path / "input.csv"
        alone, found = (mined(on_ranks, ranks, content, **options) for ranks in (1, 3))
        assert (alone.baskets, alone.said) == (found.baskets, found.said)
        return found

    return read


def lines(form, delimiter=","):
    return "".join(form.format(n, delimiter.join(b)) + "\n" for n, b in enumerate(BASKETS, 1))


def readings(read, content, **options):
    """The options of each reading that the refusal offers."""
    with pytest.raises(UserError, match="more than one way") as refusal:
        read(content, **options)
    offered = re.findall(r"^    (\w+=.*?)  ", str(refusal.value), re.MULTILINE)
    return [options | eval(f"dict({keywords})") for keywords in offered]


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        (FRAME.to_csv(), {}, "row labels"),
        (NAMED.to_csv(sep=";", na_rep="NA"), {}, "'NA' as padding"),
        (FRAME.to_csv(index=False), {}, "skipped the header"),
        (NAMED.to_csv(index=False, na_rep="NULL"), {}, "skipped the header"),
        ("items\n" + lines("{1}"), {"layout": "lines"}, "skipped the header"),
        (NAMED.to_csv(), {"layout": "wide"}, "labels the rows"),
        (ONEHOT.to_csv(), {"layout": "onehot"}, "labels the rows"),
        (ONEHOT.to_csv(index_label="n"), {"layout": "onehot"}, "as an id"),
        (ONEHOT.assign(sale=[f"x{7**n}" for n in range(24)]), {}, "as an id"),
        (NAMED.to_csv(index_label="Receipt"), {"layout": "wide"}, "as an id"),
        (RECORDS.to_csv(), {"layout": "long"}, ""),
        (RECORDS.reset_index().to_csv(), {"layout": "long"}, ""),
        (FRAME.to_csv(index=False, header=False, na_rep="#N/A"), {}, "'#N/A' as padding"),
        (lines("{1},None,None") + "None,None\n", {}, "'None' as padding"),
        (FRAME.fillna("nan").to_numpy().tolist(), {}, "'nan' as padding"),
        (RECORDS.to_csv(index_label="id") + "0,nan\n99,N/A\n", LONG, "as padding"),
        (("Item1,Item2\n" + lines("{1}")).replace("tea\n", "tea\nItem1,Item2\n", 1), {}, "header"),
        ("```csv\n" + lines("{1}") + "```\n", {}, "skipped 1 comment"),
        (lines("{1}") + "# tea, and\n## the end\n", {}, "skipped 2 comment"),
        (lines("{1}").replace("jam,tea", "Jam.,TEA,tea", 1), {}, "merged 1 more"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_clear_inputs(read, content, options, note):
    found = read(content, **options)
    assert found.baskets == sorted(BASKETS)
    assert note in found.said


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lines("T{},{}"), {}),
        (lines("{} {}", " "), {}),
        ("Sale,Goods\n" + lines("T{},{}"), {}),
        ("# draft\nSpring sales,by till\n\nshop four\n" + lines("{1}"), {}),
        (lines('"{1}"'), {}),
        ("id,item\n" + lines("{},{}", "|"), LONG),
        (ONEHOT.assign(year=2024), {}),
        (
            "id,item,UnitsSold\n"
            + RECORDS.to_frame().assign(n=2).to_csv(header=False)
            + "0,oats,(1)\n",
            LONG,
        ),
        (
            RECORDS.reset_index()
            .assign(qty=0.5)
            .pipe(lambda f: pd.concat([f, f.assign(index=99, qty=-1)])),
            {"basket_column": "index", "item_column": "item"},
        ),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_the_first_reading_of_an_ambiguous_input_is_right_and_the_second_differs(
    read, content, options
):
    first, second, *_ = readings(read, content, **options)
    assert read(content, **first).baskets == sorted(BASKETS)
    other = read(content, **second)
    assert other.baskets != sorted(BASKETS)
    assert "no effect" not in other.said


@pytest.mark.parametrize(
    ("content", "options", "baskets"),
    [
        ("NA,EU\nEU,NONE\nEU\n", {}, [["EU"], ["EU", "NA"], ["EU", "NONE"]]),
        ("id,item\n1,EU\n1,NA\n2,EU\n2,NA\n", LONG, [["EU", "NA"]] * 2),
        ("id,item\n1,7\n1,NA\n1,8\n2,NA\n", LONG, [["7", "8"]]),
        ("tea,nan\n", {"missing_words": ""}, [["nan", "tea"]]),
        ("Item1,Item2\ntea\n", {"no_header": True}, [["Item1", "Item2"], ["tea"]]),
        ("item1,item2\nitem3\n", {}, [["item1", "item2"], ["item3"]]),
        ("0 1 2\n5 7\n", {}, [["0", "1", "2"], ["5", "7"]]),
        ("1,2\n1,2.0,2\n", {}, [["1", "2"]] * 2),
        ("Tea,tea\n", {"spelling": "exact"}, [["Tea", "tea"]]),
        ([["Tea", "tea"]], {}, [["Tea", "tea"]]),
        ([["Tea", "tea", "tea"]], {"spelling": "fold"}, [["tea"]]),
        ("Tea,jam\ntea\n", {"exclude_item": "TEA"}, [[], ["jam"]]),
        (pd.DataFrame({"id": 1, "item": [0.0, -0.0, 1]}), LONG, [["0", "1"]]),
        (pd.DataFrame({"x": [0.0, -0.0]}), {"layout": "table"}, [["x=0"]] * 2),
        ("x,r\n1,NA\nNA,EU\n", {"layout": "table"}, [["r=EU"], ["r=NA", "x=1"]]),
        (
            "a,b\nYes,yes\nyes,No\nYes,no.\n",
            {"layout": "table"},
            [["a=Yes", "b=No"]] * 2 + [["a=Yes", "b=yes"]],
        ),
        (
            "id,item,r\n1,tea,East\n1,jam,east\n",
            LONG | {"context": "r"},
            [["jam", "r=East", "tea"]],
        ),
        ("id,item,qty\n1,tea,-1\n1,jam,1\n", LONG | {"where": "qty != 0"}, [["jam", "tea"]]),
        ("id,item,discount\n1,tea,-1\n1,jam,1\n", LONG, [["jam", "tea"]]),
        (
            "id,item,n\n1,tea,2\n1,jam,1\n,x,0\n2,tea,\n",
            {"layout": "long", "quantity": "n"},
            [["jam", "tea"]],
        ),
        ("tea,jam\n", {"discretize": "none"}, [["jam", "tea"]]),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_small_inputs(read, content, options, baskets):
    assert read(content, **options).baskets == baskets


def test_one_message_covers_returns_and_codes(read):
    offered = readings(read, "id,item,qty\n1,77a,1\n1,77A,-1\n", **LONG)
    assert [set(options) - set(LONG) for options in offered] == [
        {"quantity"},
        {"ignore"},
        {"spelling"},
        {"spelling"},
    ]


def test_a_table_loses_its_ids_but_not_its_measurements(read):
    frame = pd.DataFrame(
        {"name": [f"x{n}" for n in range(24)], "size": np.arange(24) + 0.5, "sky": "sun"}
    )
    assert read(frame.to_csv(), layout="table").scheme.columns == ("size", "sky")
    assert read(frame, layout="table", columns="name,sky").scheme.columns == ("name", "sky")
    assert read(frame[:9], layout="table").scheme.columns == ("name", "size", "sky")


def test_na_leaves_no_column_uncut_and_another_word_is_ambiguous(read):
    content = "x,y\n" + "".join(f"{n},a\n" for n in range(11))
    cutting = {"layout": "table", "discretize": "width", "bins": 2}
    assert read(content + "NA,a\n", **cutting).scheme.cuts == {"x": [5]}
    missing, labels = readings(read, content + "unknown,a\n", **cutting)
    assert read(content + "unknown,a\n", **missing).scheme.cuts == {"x": [5]}
    assert read(content + "unknown,a\n", **labels).scheme.cuts == {}


@pytest.mark.parametrize("available_bytes", BUDGETS)
@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    "keys", [("Ann", "ann", "bob"), ("Ann", "Bob", "ann"), ("ann", "Bob", "ANN")]
)
def test_a_basket_in_two_spellings_is_one(on_ranks, tmp_path, keys, ranks, available_bytes):
    path = tmp_path / "input.csv"
    path.write_text(
        "id,item\n" + "".join(f"{key},{key.lower()}{n}\n" for n, key in enumerate(keys))
    )
    wanted = [
        [f"{who}{n}" for n, key in enumerate(keys) if key.lower() == who] for who in ("ann", "bob")
    ]
    assert mined(on_ranks, ranks, path, **LONG, available_bytes=available_bytes).baskets == wanted
    found = streamed(on_ranks, ranks, path, ItemScheme(), **LONG, available_bytes=available_bytes)
    assert [items for _, _, items in found] == wanted
    assert len(mined(on_ranks, ranks, path, **LONG, spelling="exact").baskets) == 3


def named_in_any_spelling(comm, path):
    rules = association_rules(path, min_count=2, antecedent="TEA", comm=comm)
    return len(rules), [found.item for found in rules.recommend(["Tea"])]


def test_options_and_recommend_name_an_item_in_any_spelling(on_ranks, tmp_path):
    (tmp_path / "input.csv").write_text("tea,jam\ntea,jam\njam\n")
    assert on_ranks(2, named_in_any_spelling, tmp_path / "input.csv")[0] == (1, ["jam"])


@pytest.mark.parametrize(
    ("ids", "word"), [(("1", "2"), "NA"), (("T1", "T2"), "null"), (("Ann", "Bob"), "NULL")]
)
def test_a_missing_word_is_not_taken_for_a_basket(read, ids, word):
    content = f"Order No,item\n{ids[0]},tea\n{word},jam\n{ids[1]},figs\n{word},oats\n"
    without, as_id = readings(read, content, basket_column="Order No", item_column="item")
    assert read(content, **without).baskets == [["figs"], ["tea"]]
    assert read(content, **as_id).baskets == [["figs"], ["jam", "oats"], ["tea"]]


def test_na_is_an_id_among_words(read):
    found = read("id,item\nEU,tea\nNA,jam\nNA,oats\n", **LONG)
    assert found.baskets == [["jam", "oats"], ["tea"]]
    assert "so it is a basket's id" in found.said


def test_fingerprints_depend_on_neither_ranks_nor_passes(on_ranks):
    records = pd.DataFrame({"id": np.arange(900) % 300, "item": np.arange(900) % 41})
    found = [
        mined(on_ranks, ranks, records, **LONG, available_bytes=budget).scheme.fingerprints
        for ranks, budget in [(1, BUDGETS[-1]), (3, BUDGETS[-1]), (2, 20_000)]
    ]
    assert found[0] == found[1] == found[2]
    true = {hash_of_id(n): hash_of_items(map(str, own["item"])) for n, own in records.groupby("id")}
    pairs = set(zip(found[0][::2], found[0][1::2], strict=True))
    assert len(pairs) == 256 and pairs <= true.items()


@pytest.mark.parametrize("order", ["AAbbbbbbbb", "AbAbAb"])
def test_a_frequent_basket_of_numbered_items_is_no_header(read, order):
    content = "".join({"A": "bolt 1,bolt 2,bolt 3\n", "b": "tea,jam\n"}[each] for each in order)
    assert len(read(content).baskets) == len(order)
