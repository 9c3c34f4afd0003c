"""Baskets that are easy to misread, and options that can't apply: each is told, with its cure."""

import re
import shlex

import pandas as pd
import pytest

from mpimine import UserError
from mpimine._data.baskets.scheme import ItemScheme
from tests.support.basket_reading import mined, streamed

BASKETS = [["jam", "tea"], ["tea"], ["figs", "jam", "oats"], ["oats", "tea"]] * 2
LONG = "order,item,shop\n1,tea,a\n1,jam,a\n2,tea,b\n"
NAMED = {"basket_column": "order", "item_column": "item"}


@pytest.fixture
def read(on_ranks, tmp_path):
    def read(content, **options):
        if isinstance(content, str):
            (tmp_path / "input").write_text(content, "utf-8")
            content = tmp_path / "input"
        return mined(on_ranks, 3, content, **options)

    return read


def lines(form, delimiter=","):
    return "".join(form.format(n, delimiter.join(b)) + "\n" for n, b in enumerate(BASKETS, 1))


def options_in(message):
    """The flags that follow `use`, as keywords."""
    words = shlex.split(re.split(r"\. If| \(and", message.rpartition(" use ")[2])[0])
    words = [part for word in words for part in word.split("=", 1)]
    options = {}
    for flag, value in zip(words, [*words[1:], "--"], strict=True):
        if flag.startswith("--"):
            options[flag[2:].replace("-", "_")] = True if value.startswith("--") else value
    return options


@pytest.mark.parametrize(
    "content",
    [
        lines("T{};{}", ", "),
        lines("{}\t{}", " "),
        lines("T{}: {}"),
        lines("T{} {}"),
        "TID,Items\n" + lines('{},"{}"'),
        "TID,Items\n" + lines("{},{}", "|"),
        "Receipt No,Item1,Item2,Item3\n" + lines("{},{}"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_an_id_before_the_items_is_refused_with_a_cure_that_works(read, content):
    with pytest.raises(UserError, match="an id and then") as refusal:
        read(content)
    assert read(content, **options_in(str(refusal.value))).baskets == sorted(BASKETS)


def test_a_table_without_a_layout_is_refused_with_its_columns(read):
    rows = "".join(f"{n // 2},{item}\n" for n, item in enumerate(["tea", "jam", "egg"] * 8))
    with pytest.raises(UserError, match="Its columns are order, product"):
        read("order,product\n" + rows)


@pytest.mark.parametrize("comment", ["# a, b; c", "##a,b", "% one, two", "// x|y"])
def test_comments_at_the_top_are_no_baskets_and_set_no_delimiter(read, comment):
    found = read(f"{comment}\n\n" + lines("{1}", "  "))
    assert found.baskets == sorted(BASKETS)
    assert "skipped 1 comment" in found.said


def test_a_hashtag_is_an_item_and_a_comment_may_hold_a_quote(read):
    assert read("#tea #jam\n#tea\n").baskets == [["#jam", "#tea"], ["#tea"]]
    assert read(lines('{1}\n-- 5,"'), comment="--").baskets == sorted(BASKETS)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Sales, spring\n" + lines("{1}", " "), {}, "only in its first lines"),
        ("sky,wind\n" + "sun,no\nrain,yes\n" * 3, {}, "--layout table"),
        ("sky,wind,play\n" + "sun,low,yes\nrain,high,no\n" * 15, {}, "--layout table"),
        ("tea,jam,figs\n2,0,0\n0,3,1\n", {}, "quantities: use --layout onehot"),
        (pd.DataFrame({"sky": ["sun", "rain"]}), {}, "--layout table"),
        (pd.DataFrame({"order": [1, 1, 2], "item": [5, 0, 5]}), {}, "layout=.long"),
        (pd.DataFrame({"n": range(12), "tea": 1}), {"layout": "onehot"}, "as an id has"),
        (pd.DataFrame({"support": [0.5], "itemsets": [frozenset("a")]}), {}, "is a result"),
        (lines("{1}"), {"where": "a = b"}, "--where needs the columns of a table"),
        (lines("{1}"), {"context": "a"}, "--context needs the columns of a table"),
        (BASKETS, {"ignore": "a"}, "--ignore needs the columns of a table"),
        ([[["tea"]]], {}, "an item must be a name or a number"),
        (LONG, {**NAMED, "ignore": "item"}, "both --ignore and --item-column"),
        (LONG, {**NAMED, "context": "region"}, "'region' is not a column"),
        (
            LONG + "1,figs,b\n",
            {**NAMED, "context": "shop"},
            "'shop' is both 'a' and 'b' in the basket '1'",
        ),
        (LONG + "3,shop=a,b\n", {**NAMED, "context": "shop"}, "would pass for one of --context"),
        (LONG + "3,figs,\n", {"basket_column": "order,shop"}, "row 3 .* nothing in 'shop'"),
        (LONG, {**NAMED, "discretize": "width"}, "--discretize cuts the columns of"),
        (LONG, {"layout": "table", "quantity": "order"}, "--quantity is for --layout long"),
        (LONG, {**NAMED, "quantity": "shop"}, "holds 'a', which is not a number"),
        (LONG, {"layout": "table", "bins": 3}, "--bins needs --discretize"),
        (LONG, {"layout": "table", "item_delimiter": ","}, "is for --layout long"),
        ("order,item\n1,\n", NAMED, "no row .* has an item"),
        ("a,a=b\nx,y\n", {"layout": "table"}, "can't be told apart"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_refusals(read, content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (LONG, {**NAMED, "ignore": "shop"}, "--ignore has no effect"),
        (LONG, {**NAMED, "exclude_item": "tea,ham"}, "no effect on 'ham'"),
        (LONG, {**NAMED, "context": "shop", "discretize": "width"}, "--discretize has no effect"),
        (lines("{1}"), {"decimal": ","}, "--decimal has no effect"),
        (BASKETS, {"comment": "#"}, "--comment has no effect"),
        (lines("T{};{}"), {"layout": "long", "item_delimiter": ","}, "first row of"),
        (lines("{1}"), {"layout": "wide"}, "first row of"),
        (pd.DataFrame({"a": [0, 2], "b": [1, 0]}), {}, "read as quantities"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_warnings(read, content, options, message):
    assert message in read(content, **options).said


def test_ignore_settles_the_two_columns_of_the_long_layout(read):
    found = read(LONG, layout="long", ignore="shop")
    assert (found.baskets, found.said) == ([["jam", "tea"], ["tea"]], "")


def test_an_excluded_item_may_hold_a_comma(read):
    baskets = [["beans, red", "beans"], ["red"]]
    assert read(baskets, exclude_item="beans, red").baskets == [["beans"], ["red"]]
    assert read(baskets, exclude_item="beans,red").baskets == [[], ["beans, red"]]


def test_an_item_with_a_lone_surrogate_is_refused(read):
    with pytest.raises(UserError, match=r"'tea.udce9' holds a lone surrogate"):
        read([["jam"], ["tea\udce9"]])


def test_new_rows_need_the_context_of_the_model_and_its_numbers(on_ranks):
    scheme = ItemScheme("long", ("id",), ("item",), context=("area",), numeric=("area",))
    scheme.cuts["area"] = [1.0]
    frame = pd.DataFrame({"id": [1], "item": ["tea"]})
    with pytest.raises(UserError, match="context: 'area' is not a column"):
        streamed(on_ranks, 2, frame, scheme)
    with pytest.raises(UserError, match="was cut into bins, but holds 'big'"):
        streamed(on_ranks, 2, frame.assign(area="big"), scheme)
