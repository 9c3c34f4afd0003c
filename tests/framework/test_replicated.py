"""The same data in memory on every rank, through each function and estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest

import mpimine
from mpimine import UserError
from mpimine.core import ReductSelector, find_core
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from mpimine.induce import RuleClassifier, decision_rules
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules

BASKETS = [{"tea", "jam", "oats"}, {"tea", "jam"}, {"tea"}, {"figs"}]
POINTS = np.array([[0.0], [1], [2], [50], [51], [52], [300]])
TABLE = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "d": ["n", "n", "y", "y"]})
WEIGHTS = [1, 2, 3, 4]


def itemsets(**given):
    kinds = BASKETS, map(iter, BASKETS), pd.DataFrame({"items": BASKETS})
    return [str(frequent_itemsets(baskets, min_count=2, **given)) for baskets in kinds]


def tables(**given):
    return str(find_core(TABLE, **given)), str(decision_rules(TABLE, **given))


def learners(**given):
    X, y = TABLE[["a", "b"]], TABLE["d"]
    rules, selector = (
        kind(**given).fit(X, y, WEIGHTS) for kind in (RuleClassifier, ReductSelector)
    )
    return str(rules.result_), rules.predict(X), str(selector.result_), selector.transform(X)


def dbscan(comm, **given):
    weights = [1, 1, 1, 1, 0, 1, 3]
    model = DBSCAN([1, 60], min_samples=3, comm=comm).fit(POINTS, None, weights, **given)
    found = model.labels_, model.core_sample_indices_, model.components_, model.sweep_labels_
    return *found, model.predict(POINTS), model.predict(POINTS, **given)


def hdbscan(**given):
    model = HDBSCAN(3, **given).fit(POINTS)
    again = HDBSCAN(3, **given).fit_predict(model)
    return model.labels_, model.probabilities_, model.outlier_scores_, model.predict(POINTS), again


def applied(comm, **given):
    rules = association_rules(BASKETS, min_count=2, comm=comm, replicated=True)
    return mpimine.apply(rules, [["jam"], ["figs"]], comm=comm, **given).to_pandas().to_dict()


def called(comm, function, replicated):
    return function(comm=comm, replicated=replicated)


@pytest.mark.parametrize("function", [itemsets, tables, learners, dbscan, hdbscan, applied])
def test_it_is_ambiguous_unless_it_is_said_to_count_once(on_ranks, function):
    with pytest.raises(UserError, match=r"(?s)all 3 ranks.*replicated=True.*replicated=False"):
        on_ranks(3, called, function, None)
    np.testing.assert_equal(
        on_ranks(3, called, function, True), on_ranks(1, called, function, None) * 3
    )


def counted(comm, differs_at, replicated):
    baskets = [["tea"]] * 1000
    if differs_at is not None:
        baskets[differs_at] = [f"jam {comm.rank}"]
    found = frequent_itemsets(baskets, min_count=1, replicated=replicated, comm=comm)
    return found.summary()["transactions"]


def test_shares_that_agree_or_nearly_so(on_ranks):
    assert on_ranks(2, counted, None, False) == on_ranks(2, counted, 999, None) == [2000] * 2
    with pytest.raises(UserError, match="but they differ"):
        on_ranks(2, counted, 0, True)


def labels_of_file(comm, path):
    return DBSCAN(1, min_samples=3, replicated=True, comm=comm).fit_predict(path).tolist()


def test_every_rank_can_have_all_labels_of_a_file(on_ranks, tmp_path):
    np.save(path := tmp_path / "points.npy", POINTS)
    assert on_ranks(2, labels_of_file, path) == [[0, 0, 0, 1, 1, 1, -1]] * 2


@pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN, RuleClassifier, ReductSelector])
def test_a_pickle_may_lack_the_keyword(kind):
    del (model := kind()).replicated
    assert pickle.loads(pickle.dumps(model)).get_params()["replicated"] is None
