"""Rules from itemsets that are already mined, and rules in files and pickles."""

import copy
import pickle
import re
import warnings
from importlib import import_module

import h5py
import numpy as np
import pandas as pd
import pytest

import mpimine
from mpimine import UserError
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules
from tests.support.damage import remove_checksums
from tests.support.launching import share
from tests.support.rule_references import SMALL_STEPS

TABLE = pd.DataFrame(np.random.default_rng(4).random((211, 6)) < 0.6, columns=list("abcdef"))
SIDES = ["antecedents", "consequents"]


@pytest.fixture
def mlxtend():
    return import_module("mlxtend.frequent_patterns")


def frame_of(comm, source, options):
    own = share(comm, source) if isinstance(source, pd.DataFrame) else source
    return association_rules(own, comm=comm, **options).to_pandas()


def assert_same_rules(ours, theirs):
    assert list(ours.columns) == list(theirs.columns)
    paired = ours.merge(theirs, on=SIDES)
    assert len(paired) == len(ours) == len(theirs) > 10
    for name in ours.columns[2:]:
        np.testing.assert_allclose(paired[f"{name}_x"], paired[f"{name}_y"], atol=1e-12)


@pytest.mark.parametrize(
    "keywords",
    [
        {"min_threshold": 0.55001},
        {"metric": "lift", "min_threshold": 1.05001},
        {"metric": "zhangs_metric", "min_threshold": -0.05},
        {"metric": "antecedent support", "min_threshold": 0.4},
    ],
    ids=str,
)
def test_mlxtends_frame_and_keywords_give_its_rules(on_ranks, mlxtend, keywords):
    itemsets = mlxtend.fpgrowth(TABLE, 0.1, use_colnames=True)
    theirs = mlxtend.association_rules(itemsets, len(TABLE), **keywords)
    ours = on_ranks(3, frame_of, itemsets, {"num_itemsets": len(TABLE), **keywords})[0]
    assert_same_rules(ours, theirs)
    assert ours.equals(on_ranks(2, frame_of, TABLE, {"min_support": 0.1, **keywords})[0])


def test_mlxtends_keywords_for_itemsets_work_too(on_ranks, mlxtend):
    keywords = {"min_support": 0.1, "max_len": 2, "use_colnames": False}
    theirs = mlxtend.association_rules(mlxtend.apriori(TABLE, **keywords), min_threshold=0.3)
    assert_same_rules(on_ranks(2, frame_of, TABLE, keywords | {"min_threshold": 0.3})[0], theirs)


def notebook(comm):
    itemsets = frequent_itemsets(share(comm, TABLE), 0.1, comm=comm).to_pandas()
    rules = association_rules(itemsets, metric="lift", min_threshold=1.05, comm=comm)
    return itemsets, rules.to_pandas()


def test_our_frame_of_itemsets_suits_mlxtend_and_us(on_ranks, mlxtend):
    itemsets, ours = on_ranks(3, notebook)[0]
    theirs = mlxtend.association_rules(itemsets, len(TABLE), metric="lift", min_threshold=1.05)
    assert_same_rules(ours, theirs)


@pytest.mark.parametrize(
    ("rows", "options", "says"),
    [
        (slice(None), {"min_support": 0.1}, "already mined"),
        (slice(None), {}, "give num_itemsets"),
        (slice(None), {"num_itemsets": 56}, "not a whole number of 56 baskets"),
        (slice(3, None), {"num_itemsets": len(TABLE)}, "lack some of their subsets"),
    ],
)
def test_a_frame_of_itemsets_is_never_misread(on_ranks, mlxtend, rows, options, says):
    itemsets = mlxtend.apriori(TABLE, 0.1, use_colnames=True)[rows]
    with pytest.raises(UserError, match=says):
        on_ranks(2, frame_of, itemsets, options)


def save(comm, path, options):
    association_rules(share(comm, TABLE), comm=comm, min_count=15, **options).save(path)


def warnings_of(comm, path, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        association_rules(path, comm=comm, **options)
    return [str(warning.message) for warning in caught]


def test_no_option_for_baskets_is_ignored_in_silence(on_ranks, tmp_path):
    path = tmp_path / "rules.h5"
    on_ranks(2, save, path, {})
    assert on_ranks(2, warnings_of, path, {"min_length": 3, "max_length": 4})[0] == []
    idle = {"method": "son", "layout": "long", "item_column": "a", "delimiter": ";", "header": True}
    said = on_ranks(2, warnings_of, path, idle | {"num_itemsets": 5})[0]
    assert {re.match(r"\w+", warning)[0] for warning in said} == {*idle, "num_itemsets"}
    for option in [{"where": "a > 0"}, {"ignore": "a"}, {"top_k": 5}]:
        with pytest.raises(UserError, match=f"already mined.*{next(iter(option))}"):
            on_ranks(2, warnings_of, path, option)


def origins(comm, folder):
    options = {"basket_column": "order", "item_column": "item", "where": "day > 2020-02-02"}
    itemsets = frequent_itemsets(folder / "sales.csv", min_count=1, comm=comm, **options)
    itemsets.save(folder / "itemsets.h5")
    rules = association_rules(folder / "itemsets.h5", comm=comm)
    return [(each.notes, list(each.time_spellings["day"])) for each in (itemsets, rules)]


def test_rules_from_a_saved_file_know_how_its_baskets_were_read(on_ranks, tmp_path):
    rows = [f"{n // 2},{['tea', 'jam', 'egg'][n % 3]},{n // 2 + 1:02}/02/2020" for n in range(40)]
    (tmp_path / "sales.csv").write_text("\n".join(["order,item,day", *rows]))
    of_itemsets, of_rules = on_ranks(2, origins, tmp_path)[0]
    assert all(of_itemsets) and of_rules == of_itemsets
    said = on_ranks(2, warnings_of, tmp_path / "itemsets.h5", {"checkpoint": tmp_path / "saved"})
    assert said[0] == ["checkpoint has no effect: these itemsets are already mined"]


def test_selected_itemsets_are_never_taken_for_all(on_ranks, tmp_path):
    path = tmp_path / "rules.h5"
    on_ranks(3, save, path, {"consequent": "a"}, tuned=SMALL_STEPS)
    for options in [{}, {"consequent": "b"}]:
        with pytest.raises(UserError, match="only the itemsets that go with a"):
            on_ranks(2, frame_of, path, options)
    options = {"antecedent": "a", "consequent": "b", "min_confidence": 0.3}
    wanted = on_ranks(1, frame_of, TABLE, options | {"min_count": 15})[0]
    assert len(wanted) and on_ranks(2, frame_of, path, options)[0].equals(wanted)


def reopened(comm, path):
    rules = mpimine.load(path, comm=comm)
    rules.save(path.with_name("again.h5"))
    return len(list(rules)), rules.to_pandas(), str(rules)


def datasets_of(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}


def test_a_saved_result_is_read_spread_over_ranks(on_ranks, tmp_path):
    path, options = tmp_path / "rules.h5", {"sort": "lift", "measures": "cosine,p_value"}
    on_ranks(2, save, path, options, tuned=SMALL_STEPS)
    shares = on_ranks(3, reopened, path, tuned={"rule_block_rules": 9})
    wanted = on_ranks(1, frame_of, TABLE, options | {"min_count": 15})[0]
    assert shares[0][1].equals(wanted)
    assert max(own for own, _, _ in shares) <= len(wanted) // 3 + 1
    stored = datasets_of(path)
    np.testing.assert_equal(datasets_of(tmp_path / "again.h5"), stored)
    np.testing.assert_equal(stored["rules/p_value"], wanted["p_value"].to_numpy())

    def spelled(group):
        return list(map(set, np.split(stored[f"{group}/items"], stored[f"{group}/offsets"][1:-1])))

    itemsets = spelled("itemsets")
    sides = zip(spelled("rules/antecedent"), spelled("rules/consequent"), strict=True)
    rows = [[itemsets[row] for row in three] for three in stored["rules/itemset_rows"]]
    assert rows == [[left | right, left, right] for left, right in sides]


@pytest.mark.parametrize("dataset", ["antecedent/items", "consequent/offsets", "antecedent_count"])
def test_damaged_rules_are_refused(on_ranks, tmp_path, dataset):
    path = tmp_path / "rules.h5"
    on_ranks(1, save, path, {})
    with h5py.File(path, "r+") as file:
        remove_checksums(file)
        file["rules"][dataset][5] = 250
    with pytest.raises(UserError, match="damaged"):
        on_ranks(2, reopened, path)


def copies(comm):
    rules = association_rules(share(comm, TABLE), comm=comm, min_count=15)
    wanted = rules.recommend(["a", "b"])
    assert wanted
    for other in [pickle.loads(pickle.dumps(rules)), copy.copy(rules), copy.deepcopy(rules)]:
        assert list(other) == list(rules)
        assert other.to_pandas().equals(rules.to_pandas())
        assert other.recommend(["a", "b"]) == wanted
    return len(list(rules)), len(rules)


def test_rules_pickle_copy_and_iterate(on_ranks):
    shares = on_ranks(3, copies)
    assert sum(own for own, _ in shares) == shares[0][1] > 0
