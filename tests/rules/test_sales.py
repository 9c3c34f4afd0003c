"""`price`, `compare` and `item_names`, for itemsets and rules, against their definitions."""

import pickle
import warnings
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import mpimine
from mpimine import UserError
from mpimine.itemsets import frequent_itemsets
from mpimine.itemsets.sales import log_p_differences
from mpimine.rules import association_rules

LONG = {"basket_column": "order", "item_column": "code"}
PRICED = {**LONG, "quantity": "n", "price": "price"}
NORTH = "region = north"
SMALL = {"itemset_valued_cells": 150, "rule_batch_itemsets": 7, "rule_block_rules": 11}


@cache
def sales():
    """Shuffled rows with repeats, returns, discounts and gaps. `f` sells only in the north."""
    rng = np.random.default_rng(3)
    rows = []
    for order in range(150):
        region = "north" if rng.random() < 0.3 else "south"
        codes = [*rng.choice(list("abcde"), rng.integers(1, 8)), f"rare{order % 70}"]
        codes += ["f", "g"] * (region == "north" and rng.random() < 0.6)
        for code in codes:
            price = np.nan if rng.random() < 0.05 else rng.integers(-50, 900) / 100
            rows.append((order, str(code), rng.integers(-1, 9), price, region))
    frame = pd.DataFrame(rows, columns=["order", "code", "n", "price", "region"])
    return frame.sample(frac=1, random_state=1).reset_index(drop=True)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("sales") / "sales.csv"
    sales().to_csv(path, index=False)
    return path


@cache
def by_definition(region=None):
    """The count and the exact value of every itemset, the empty one included."""
    baskets = defaultdict(Counter)
    for order, code, n, price, where in sales().itertuples(index=False):
        if n > 0 and region in (None, where):
            baskets[order][code] += 0 if np.isnan(price) else n * Fraction(str(price))
    counts, values = Counter(), Counter()
    for basket in baskets.values():
        for size in range(len(basket) + 1):
            for items in map(frozenset, combinations(basket, size)):
                counts[items] += 1
                values[items] += sum(basket[item] for item in items)
    return counts, values


def rows_of(comm, mine, source, options):
    with warnings.catch_warnings(action="ignore"):
        return mine(source, comm=comm, **options).to_arrow().to_pylist()


@pytest.fixture
def rows(on_ranks):
    return lambda mine, source, **options: on_ranks(1, rows_of, mine, source, options)[0]


def sides(row):
    return frozenset(row["antecedent"]), frozenset(row["consequent"])


def fisher(in_a, of_a, in_b, of_b):
    return fisher_exact([[in_a, of_a - in_a], [in_b, of_b - in_b]]).pvalue


@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_values_are_exact_and_sorted_on_any_ranks(on_ranks, rows, path, target):
    options = {**PRICED, "min_count": 3, "target": target, "sort": "value"}
    found = rows(frequent_itemsets, path, **options)
    plain = rows(frequent_itemsets, path, **options | {"price": None, "sort": None})
    values = by_definition()[1]
    expected = [row | {"value": float(values[frozenset(row["itemset"])])} for row in plain]
    assert found == sorted(expected, key=lambda row: -row["value"])
    assert on_ranks(3, rows_of, frequent_itemsets, path, options, tuned=SMALL)[0] == found


@pytest.mark.parametrize(("kinds", "target"), [(900, "frequent"), (12, "maximal")])
def test_values_of_dense_baskets_that_differ_or_repeat(on_ranks, kinds, target):
    rng = np.random.default_rng(kinds)
    held = (rng.random((kinds, 20)) < np.linspace(0.7, 0.35, 20))[np.arange(900) % kinds]
    amounts = held * rng.integers(-9, 10**9, held.shape)
    order, code = np.nonzero(held)
    frame = pd.DataFrame({"order": order, "code": code, "price": amounts[held]})
    options = {**LONG, "price": "price", "min_count": 80, "target": target}
    found = on_ranks(1, rows_of, frequent_itemsets, frame, options)[0]
    sets = [list(map(int, row["itemset"])) for row in found]
    assert max(map(len, sets)) > 3
    values = [amounts[:, items][held[:, items].all(axis=1)].sum() for items in sets]
    assert [row["value"] for row in found] == values


@pytest.mark.parametrize("threshold", [{"min_support": 0.1}, {"top_k": 9, "target": "closed"}])
def test_compared_itemsets_are_those_of_either_group(on_ranks, rows, path, threshold):
    options = {**PRICED, **threshold}
    found = rows(frequent_itemsets, path, compare=NORTH, **options)
    either = [
        rows(frequent_itemsets, path, where=f"region {s} north", **options) for s in ("=", "!=")
    ]
    expected = {frozenset(row["itemset"]) for some in either for row in some}
    assert Counter(frozenset(row["itemset"]) for row in found) == Counter(expected)
    (a, _), (b, _), none = by_definition("north"), by_definition("south"), frozenset()
    for row in found:
        items = frozenset(row["itemset"])
        assert (row["count_a"], row["count_b"]) == (a[items], b[items])
        assert (row["support_a"], row["support_b"]) == (a[items] / a[none], b[items] / b[none])
        assert row["value"] == float(by_definition()[1][items])
        assert row["p_difference"] == pytest.approx(fisher(a[items], a[none], b[items], b[none]))
    assert np.all(np.diff([row["p_difference"] for row in found]) >= 0)
    options["compare"] = NORTH
    assert on_ranks(3, rows_of, frequent_itemsets, path, options, tuned=SMALL)[0] == found


@pytest.mark.parametrize(
    "filters", [{}, {"min_improvement": 0.02, "min_lift": 1.05}, {"consequent": "f"}]
)
def test_compared_rules_are_those_of_either_group(on_ranks, rows, path, filters):
    options = {**PRICED, "min_support": 0.15, "min_confidence": 0.65, **filters}
    found = rows(association_rules, path, compare=NORTH, **options)
    groups = (options | {"where": f"region {sign} north"} for sign in ("=", "!="))
    expected = {sides(row) for each in groups for row in rows(association_rules, path, **each)}
    assert Counter(map(sides, found)) == Counter(expected) != Counter()
    (a, _), (b, _) = by_definition("north"), by_definition("south")
    for row in found:
        left, both = sides(row)[0], frozenset.union(*sides(row))
        assert (row["count_a"], row["count_b"]) == (a[both], b[both])
        assert row["confidence_a"] == a[both] / a[left]
        assert row["confidence_b"] == (b[both] / b[left] if b[left] else None)
        assert row["value"] == float(by_definition()[1][both])
        assert row["p_difference"] == pytest.approx(fisher(a[both], a[left], b[both], b[left]))
    assert np.all(np.diff([row["p_difference"] for row in found]) >= 0)
    tuned = SMALL | {"rule_most_unselected": 1, "rule_most_copied": 8}
    options["compare"] = NORTH
    assert on_ranks(3, rows_of, association_rules, path, options, tuned=tuned)[0] == found


@pytest.mark.parametrize("options", [{}, {"recommender": True}, {"min_count": 5, "top_rules": 4}])
def test_any_rules_can_be_sorted_by_value(on_ranks, rows, path, options):
    options = {**PRICED, "sort": "value", "compare": NORTH, **options}
    found = rows(association_rules, path, **options)
    itemsets = [frozenset.union(*sides(row)) for row in found]
    values = [float(by_definition()[1][items]) for items in itemsets]
    assert [row["value"] for row in found] == values == sorted(values, reverse=True) != []
    assert [row["count_a"] for row in found] == [by_definition("north")[0][s] for s in itemsets]
    assert on_ranks(2, rows_of, association_rules, path, options)[0] == found


def first_look(comm, path, options):
    rules = association_rules(path, comm=comm, **LONG, quantity="n", compare=NORTH, **options)
    return rules.chosen, rules.summary(), rules.to_arrow()


def test_a_first_look_gives_each_group_a_count_that_suits_its_size(on_ranks, path):
    tuned = {"rule_first_look_itemsets": 100}
    chosen, summary, rules = on_ranks(2, first_look, path, {}, tuned=tuned)[0]
    assert 3 <= summary["min_count_a"] < summary["min_count_b"] and summary["itemsets"] <= 100
    assert len(rules) and on_ranks(1, first_look, path, chosen)[0][2] == rules


def test_two_sided_p_values_are_scipys():
    rng = np.random.default_rng(0)
    sizes = np.concatenate([rng.integers(0, 12, (60, 2)), rng.integers(1, 10**6, (30, 2))])
    sizes[::3, 1] = sizes[::3, 0]  # where two tables are just as likely
    hits = rng.binomial(
        sizes, rng.random((len(sizes), 1)) * rng.choice([1, 1, 0.99, 0.3], sizes.shape)
    )
    tables = np.column_stack([hits[:, 0], sizes[:, 0], hits[:, 1], sizes[:, 1]])
    expected = [fisher(*table) for table in tables]
    assert np.exp(log_p_differences(*tables.T)) == pytest.approx(expected, rel=1e-7)


def stored_and_read(comm, path, tmp_path):
    options = {**PRICED, "compare": NORTH, "min_support": 0.15, "item_names": "region"}
    itemsets, rules = (
        mine(path, comm=comm, **options) for mine in (frequent_itemsets, association_rules)
    )
    for result in (rules, itemsets):
        result.save(tmp_path / "result.h5")
        for again in (mpimine.load(tmp_path / "result.h5"), pickle.loads(pickle.dumps(result))):
            assert again.to_arrow().equals(result.to_arrow()) and repr(again) == repr(result)
        assert result.to_pandas()["value"].tolist() == result.to_arrow()["value"].to_pylist()
    assert association_rules(tmp_path / "result.h5", comm=comm).to_arrow().equals(rules.to_arrow())
    rules.save(tmp_path / "page.html")
    return repr(itemsets)


def test_results_survive_files_and_pickles_and_give_rules(on_ranks, path, tmp_path):
    (summary,) = on_ranks(1, stored_and_read, path, tmp_path)
    assert "earn most" in summary and "differs most" in summary
    page = (tmp_path / "page.html").read_text()
    assert 'alt="The confidence in each group"' in page and "What earns most" in page


def with_few_bytes(comm, path, options):
    from mpimine._mpi.team import Team
    from mpimine.itemsets.job import JOB

    with Team(comm) as team:
        team.workspace.available_bytes = 40_000
        result = JOB.run(team, path, JOB.options(**options))
        assert team.workspace.spilled_bytes
    return result.to_arrow().to_pylist()


def test_amounts_and_groups_pass_through_scratch(on_ranks, rows, path):
    options = {**PRICED, "compare": NORTH, "min_count": 20, "context": "region"}
    options["exclude_item"] = "b"
    found = on_ranks(2, with_few_bytes, path, options, tuned={"io_least_block_bytes": 1000})[0]
    assert found == rows(frequent_itemsets, path, **options)
    for row in found:
        items = frozenset(item for item in row["itemset"] if "=" not in item)
        regions = [item[len("region=") :] for item in row["itemset"] if "=" in item]
        assert row["value"] == float(by_definition(*regions)[1][items])


def one_basket(rows, prices):
    frame = pd.DataFrame({"order": 1, "code": "tea", "price": prices})
    return rows(frequent_itemsets, frame, min_count=1, price="price", **LONG)


@pytest.mark.parametrize(
    ("prices", "value"),
    [
        (["£2.55", "£ 1,200.10", "-£0.05", "(1.00)", "3.00 GBP", "", "N/A"], 1204.6),
        (["2,55 €", "1.200,10 €", "5,-", "0,05-"], 1207.6),
        (np.array([2.55, 0.1], np.float32), 2.65),
        ([0.1] * 3, 0.3),
        ([8e12, 8e12, 123456789012.34], 16123456789012.34),
    ],
)
def test_prices_are_read_as_people_write_them(rows, prices, value):
    assert one_basket(rows, prices)[0]["value"] == value


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        (["£1", "$2"], "can't be added"),
        (["1", "free"], "'free', which is not a price"),
        (["1,200", "3"], "decimals or thousands"),
        ([np.nan], "has a price"),
        ([np.inf], "the limit"),
    ],
)
def test_unclear_prices_are_refused(rows, prices, message):
    with pytest.raises(UserError, match=message):
        one_basket(rows, prices)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compare": "n > 3"}, r"only some rows of the basket '\d+'"),
        ({"compare": "region = east"}, "holds for none"),
        ({"compare": "area = east"}, "compare: 'area' is not a column"),
        ({"price": None, "sort": "value"}, "needs price"),
        ({"item_delimiter": ";"}, "needs one item in each row"),
    ],
)
def test_options_without_a_meaning_are_refused(rows, path, options, message):
    with pytest.raises(UserError, match=message):
        rows(frequent_itemsets, path, min_count=3, **PRICED | options)


def test_a_table_is_compared_by_a_date_that_is_no_item(rows):
    days = ["13/01/2024", "01/02/2024", "02/03/2024", "30/03/2024"]
    frame = pd.DataFrame({"day": days, "tea": [1, 1, 1, 0], "jam": [0, 0, 1, 0]})
    found = rows(frequent_itemsets, frame, layout="onehot", compare="day < 2024-03-01", min_count=1)
    counts = {"+".join(row["itemset"]): (row["support_a"], row["support_b"]) for row in found}
    assert counts == {"tea": (1, 0.5), "jam": (0, 0.5), "jam+tea": (0, 0.5)}


def named(comm):
    names = ["Tea", "damaged", "Tea", "Jam", "Jam", "Jam", "", "Oats", "Bran"]
    frame = pd.DataFrame(
        {"order": [1, 2, 3] * 3, "code": [7, 7, 7, 8, 8, 9, 5, 6, 6], "text": names}
    )
    own = frame[comm.rank :: comm.size]
    options = {"min_count": 1, "item_names": "text", "consequent": "Tea", "max_length": 2, **LONG}
    rules = association_rules(own, comm=comm, **options)
    applied = mpimine.apply(rules, [[8]] if comm.rank == 0 else [], comm=comm).to_arrow()
    shown = dict(zip(rules.itemsets.item_names, rules.itemsets.descriptions, strict=True))
    return shown, applied.to_pylist(), [found.item for found in rules.recommend(["Jam (9)"])]


@pytest.mark.parametrize("ranks", [1, 3])
def test_items_are_shown_by_description_and_matched_by_code(on_ranks, ranks):
    shown, (row,), recommended = on_ranks(ranks, named)[0]
    assert shown == {"7": "Tea", "8": "Jam (8)", "9": "Jam (9)", "5": "5", "6": "Bran"}
    assert (row["item"], row["code"], row["antecedent"]) == ("Tea", 7, ["Jam (8)"])
    assert recommended == ["Tea"]


def recommended(comm, path, options, baskets):
    rules = association_rules(path, min_count=10, max_length=2, comm=comm, **PRICED | options)
    return [
        (
            mpimine.apply(rules, [basket], top=9, comm=comm).to_arrow().to_pylist(),
            mpimine.apply(rules, [basket], top=3, rank_by="value", comm=comm).to_arrow(),
            [found.item for found in rules.recommend(basket, 3, rank_by="value")],
        )
        for basket in baskets
    ]


@pytest.mark.parametrize("options", [{"min_confidence": 0}, {"recommender": True}])
def test_recommendations_are_ranked_by_what_they_are_likely_to_earn(on_ranks, path, options):
    counts, values = by_definition()
    means = {item: values[frozenset(item)] / counts[frozenset(item)] for item in "abcdefg"}
    baskets = list(map(list, combinations("adf", 2)))
    for usual, found, singly in on_ranks(1, recommended, path, options, baskets)[0]:
        likely = {r["item"]: r["confidence"] * means[r["item"]] for r in usual}
        best = sorted(likely, key=likely.get, reverse=True)[:3]
        assert found["item"].to_pylist() == singly == best
        assert found["score"].to_pylist() == pytest.approx([likely[item] for item in best])
    with pytest.raises(UserError, match="mined with price"):
        on_ranks(1, recommended, path, {"price": None}, baskets)
