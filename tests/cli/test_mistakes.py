"""Input that is legal but easy to misread: it gives the meant answer or a refusal."""

import numpy as np
import pandas as pd
import pytest

from mpimine import UserError, load
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules
from tests.support.launching import share

TABLE = "a,b,d\n" + "red,1,yes\nblue,2,no\n" * 6


def counts_of(comm, data, options):
    frame = frequent_itemsets(
        data if hasattr(data, "suffix") else share(comm, data), comm=comm, **options
    ).to_pandas()
    return set(frame["itemsets"])


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ([[10, 20, pd.NA], [None], [20.0, 10.0, np.nan]], {}),
        (pd.DataFrame({"id": [1, 2, 3], "bought": [[10, 20], None, {20, 10}]}), {}),
        (
            pd.DataFrame({"seen": [[1], [1], [1]], "bought": [[10, 20], [], [20, 10]]}),
            {"item_column": "bought"},
        ),
        (pd.DataFrame({"id": [1, 1, 2, 2], "item": [10, 20, 20, 10]}), {"layout": "long"}),
        (pd.DataFrame({"id": [1, 1, 2, 2], "item": [10.0, 20, 20, 10]}), {"layout": "long"}),
        (pd.DataFrame({"id": [5, 6], 10: [1, 1], 20: [True, True]}), {"ignore": "id"}),
    ],
)
@pytest.mark.parametrize("ranks", [1, 3])
def test_items_come_back_as_the_caller_gave_them(on_ranks, ranks, data, options):
    found = on_ranks(ranks, counts_of, data, {"min_count": 2, **options})[0]
    assert found == set(map(frozenset, [{10}, {20}, {10, 20}]))


def reloaded_items(comm, path):
    association_rules([[-1, "07", 2.0], [-1, "07", 2]], min_count=2, comm=comm).save(path)
    return {found.item for found in load(path).recommend(["07"]) + load(path).recommend([2])}


def test_integer_items_are_still_integers_after_loading(on_ranks, tmp_path):
    assert on_ranks(1, reloaded_items, tmp_path / "rules.h5") == [{-1, "07", 2}]


def rows_read(comm, path):
    return find_core(path, comm=comm).rows


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (TABLE * 2, 24),
        (("\ufeff" + TABLE + "red,1,yes\n" * 1000) * 3, 3036),
        ('\ufeff"a","b"\r\nx,y\r\n\r\n' * 3, 3),
        ("a,b\na,x\na,b\ny,b\n", 4),  # the first row holds values of its columns: no header
    ],
    ids=["twice", "far apart", "quoted", "no header"],
)
@pytest.mark.parametrize("ranks", [1, 3])
def test_joined_files_count_no_header_as_a_row(on_ranks, tmp_path, ranks, content, rows):
    (tmp_path / "joined.csv").write_text(content, "utf-8")
    assert on_ranks(ranks, rows_read, tmp_path / "joined.csv")[0] == rows


def test_one_hot_rows_are_not_taken_for_baskets_of_flags(on_ranks, tmp_path):
    rows = [[True, False, True], [True, True, False]]
    with pytest.raises(UserError, match="layout='onehot'"):
        on_ranks(2, counts_of, rows, {"min_count": 2})
    np.savetxt(tmp_path / "flags.txt", rows)
    assert on_ranks(2, counts_of, tmp_path / "flags.txt", {"min_count": 2, "layout": "onehot"})[
        0
    ] == {frozenset("0")}


def rules_at_five_sixths(comm):
    rules = association_rules(
        [[1.0, 2.0]] * 5 + [[1.0]], min_support=5 / 6, min_confidence=5 / 6, comm=comm
    )
    return len(rules), [found.item for found in rules.recommend([1])]


def test_a_computed_threshold_is_the_fraction_that_it_stands_for(on_ranks):
    assert on_ranks(1, rules_at_five_sixths) == [(2, [2])]


def core_of(comm, data):
    result = find_core(data, comm=comm)
    return result.decision, result.consistent


def test_pandas_index_is_no_decision_and_its_categories_are_labels(on_ranks, tmp_path):
    frame = pd.DataFrame({"version": pd.Categorical(["1.1", "1.10"]), "d": [0, 1]})
    frame.to_parquet(tmp_path / "plain.parquet")
    frame.set_index(pd.Index(["x", "y"], name="id")).to_parquet(tmp_path / "indexed.parquet")
    for data in (frame, tmp_path / "plain.parquet", tmp_path / "indexed.parquet"):
        assert on_ranks(1, core_of, data) == [("d", True)]


def predicted(comm, points, new_points):
    return (
        DBSCAN(1, min_samples=1, missing="noise", comm=comm)
        .fit(points)
        .predict(new_points)
        .tolist()
    )


def test_predict_goes_by_column_names_and_masks(on_ranks):
    points = pd.DataFrame({"x": [0, 9], "y": [9, 0]})
    assert on_ranks(1, predicted, points, pd.DataFrame({"Y": [9], "X": [0]})) == [[0]]
    assert on_ranks(1, predicted, points, np.ma.array([[0, 9], [9, 0]], mask=[[0, 1], [0, 0]])) == [
        [-1, 1]
    ]
    with pytest.raises(UserError, match="'x' is not a column"):
        on_ranks(1, predicted, points, pd.DataFrame({"lat": [9], "lon": [0]}))


def test_a_repeated_list_option_adds_up(mpimine):
    summary = mpimine("core", "--ignore", "oil", "--ignore", "load", "--json", ranks=1).json
    assert len(summary["attributes"]) == 4
    assert not {"oil", "load"} & set(summary["attributes"])


def call_with_ranks_own_argument(comm, name, folder):
    baskets, turn = [["tea", "jam"]] * 3, comm.rank // 2
    match name:
        case "min_count":
            frequent_itemsets(baskets, min_count=1 + turn, comm=comm)
        case "min_confidence":
            association_rules(
                baskets, min_count=1, comm=comm, **({"min_confidence": 1} if turn else {})
            )
        case "basket":
            rules = association_rules(baskets, min_count=1, replicated=True, comm=comm)
            rules.recommend(baskets[0][turn])
        case "eps":
            DBSCAN(1 + turn, comm=comm).fit([[0, 0]])
        case "path":
            find_core(folder / f"{turn}.csv", comm=comm)


@pytest.mark.parametrize("name", ["min_count", "min_confidence", "basket", "eps", "path"])
def test_ranks_that_disagree_are_refused(on_ranks, tmp_path, name):
    with pytest.raises(UserError, match=f"`{name}` is .* on rank 0 but .* on rank 2"):
        on_ranks(3, call_with_ranks_own_argument, name, tmp_path)


def disc_of_own_frames(comm, rows):
    return find_core(pd.DataFrame(share(comm, rows)), comm=comm).disc


@pytest.mark.parametrize(("first", "second", "odd"), [(True, False, None), (1.0, 2.5, "many")])
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_a_value_is_the_same_whatever_type_a_rank_gave_its_column(
    on_ranks, ranks, first, second, odd
):
    rows = [[first, 0], [second, 0], [first, 1], [odd, 1], [second, 1], [first, 0]]
    assert on_ranks(ranks, disc_of_own_frames, rows) == [6] * ranks


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('["tea"]\n["tea", "jam"]\n', "JSON"),
        ('{"id": 1, "items": ["tea"]}\n', "JSON"),
        ("1 2:5:2 3\n2:8:8\n", "utilities"),
        ("".join(f"{row // 3} {row % 7}\n" for row in range(30)), "layout='long'"),
        (
            "".join(f"{row // 3},item{row % 7},1,2020,x\n" for row in range(30)),
            "layout='long'.* no_header=True",
        ),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_other_formats_are_not_taken_for_basket_lines(on_ranks, tmp_path, content, message):
    (tmp_path / "input").write_text(content)
    with pytest.raises(UserError, match=message):
        on_ranks(2, counts_of, tmp_path / "input", {"min_count": 1})


def test_a_result_is_not_taken_for_an_input(mpimine):
    for result, job in {"found.parquet": ["rules", "--min-count=2"], "found.h5": ["core"]}.items():
        mpimine("itemsets", "-o", result, ranks=1)
        assert "is a result" in mpimine(*job, result, status=2).stderr
