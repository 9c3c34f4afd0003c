"""Intervals by default, short lists, and cross-validation."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from mpimine import UserError
from tests.induce.test_rules import check, meeting, rules_of
from tests.support.decision_tables import LARGE_PATHS, own_share

pytestmark = pytest.mark.kernels


def noisy(rows, seed=0):
    """Two boxes in the first three columns, and a tenth of the decisions flipped."""
    rng = np.random.default_rng(seed)
    table = rng.random((rows, 6)).round(3)
    table[:, 2] = rng.integers(0, 4, rows)
    is_in = (table[:, 0] > 0.3) & (table[:, 1] < 0.6) | (table[:, 2] == 3)
    table[:, -1] = is_in ^ (rng.random(rows) < 0.1)
    table[::17, 3] = np.nan
    return table


def test_quantities_get_intervals_and_codes_stay_labels(on_ranks):
    rng = np.random.default_rng(0)
    table = rng.integers([18, 0, 0, 0], [70, 30, 3, 1], (1200, 4))
    table[:, -1] = (table[:, 0] < 45) & (rng.random(30) < 0.5)[table[:, 1]]
    rules, summary = on_ranks(3, rules_of, table, {})[0]
    assert list(summary["cuts"]) == ["0"]
    assert rules[0][:2] == ({"0": "[45, inf)"}, "0")
    assert check(table, np.ones(1200, int), rules, np.ones(1200, bool)).all()
    assert list(on_ranks(1, rules_of, table, {"measurements": "1"})[0][1]["cuts"]) == ["1"]


def test_few_values_get_intervals_where_those_classify_better(on_ranks):
    table = np.random.default_rng(0).integers(0, 12, (200, 4))
    table[:, -1] = table[:, :3].sum(axis=1) > 16
    found = on_ranks(3, rules_of, table, {})[0]
    assert list(found[1]["cuts"]) == ["0", "1", "2"]
    assert found == on_ranks(1, rules_of, table[::-1], {})[0]
    table[:, -1] = table[:, 0] % 2
    assert "cuts" not in on_ranks(3, rules_of, table, {})[0][1]


def listed(comm, path, table, new, options):
    import mpimine

    model = mpimine.induce.decision_rules(own_share(comm, table), comm=comm, **options)
    model.save(path)
    for again in (mpimine.load(path), pickle.loads(pickle.dumps(model))):
        assert (again.summary(), list(again), repr(again)) == (
            model.summary(),
            list(model),
            repr(model),
        )
    if model.decided is not None:
        first = np.full(len(table), len(model))
        for number in reversed(range(len(model))):
            first[meeting(table, model[number].conditions)] = number
        is_right = by_first_rule(table, list(model), model.default)
        assert model.decided.tolist() == [
            [(first == n).sum(), is_right[first == n].sum()] for n in range(len(model) + 1)
        ]
        model.save(path.with_suffix(".csv"))
        rows = pd.read_csv(path.with_suffix(".csv"), converters={0: json.loads, 1: str})
        pd.testing.assert_frame_equal(rows, model.to_pandas())
        usual = (table[:, -1] == int(model.default)).sum()
        assert rows.iloc[-1, :4].tolist() == [{}, model.default, len(table), usual]
    accuracy = mpimine.apply(path, own_share(comm, new), comm=comm).totals["accuracy"]
    return [tuple(rule) for rule in model], model.summary(), accuracy, repr(model)


def by_first_rule(table, rules, default):
    decisions = np.full(len(table), int(default))
    for conditions, decision, *_ in reversed(rules):
        decisions[meeting(table, conditions)] = int(decision)
    return decisions == table[:, -1]


@pytest.mark.parametrize("most", [1, 12])
def test_a_list_is_exact_pruned_and_decided_by_its_first_rule(on_ranks, tmp_path, most):
    from sklearn.tree import DecisionTreeClassifier  # the ranks import this module too

    table, new, options = noisy(400), noisy(1500, seed=1), {"max_rules": most}
    found = on_ranks(2, listed, tmp_path / "a.h5", table, new, options)[0]
    assert found[:2] == on_ranks(1, rules_of, table[::-1], options)[0]
    rules, summary, accuracy, text = found
    assert 0 < len(rules) <= min(most, 6) and "otherwise" in text
    for conditions, decision, covered, correct in rules:
        decisions = table[meeting(table, conditions), -1]
        assert (covered, correct) == (len(decisions), (decisions == int(decision)).sum())
    assert accuracy == by_first_rule(new, rules, summary["default"]).mean()
    tree = DecisionTreeClassifier(max_leaf_nodes=most + 1, random_state=0)
    assert accuracy >= tree.fit(table[:, :-1], table[:, -1]).score(new[:, :-1], new[:, -1]) - 0.01


def test_a_list_has_exceptions_and_is_the_same_when_all_ranks_count(on_ranks):
    table = np.random.default_rng(0).integers(0, 6, (2500, 4))
    table[:, -1] = (table[:, 0] < 2) & ((table[:, 1] > 0) | (table[:, 2] > 0))
    options = {"max_rules": 3, "discretize": "none", "folds": 2}
    rules, summary = on_ranks(1, rules_of, table, options)[0]
    spread = LARGE_PATHS | {"induce_small_cells": 0, "table_pass_rows": 1000}
    assert on_ranks(2, rules_of, table, options, tuned=spread) == [(rules, summary)] * 2
    assert by_first_rule(table, rules, summary["default"]).all()


def test_a_noisy_table_gets_a_list_unless_certain_rules_are_asked_for(on_ranks):
    rng = np.random.default_rng(0)
    table = rng.integers(0, 2, (1500, 15))
    table[:, -1] = table[:, 0] ^ (rng.random(len(table)) < 0.15)
    many = {"induce_many_rules": 200, "induce_long_search": 0}
    rules, summary = on_ranks(2, rules_of, table, {}, tuned=many)[0]
    assert len(rules) < 5 and by_first_rule(table, rules, summary["default"]).mean() > 0.83
    assert "default" not in on_ranks(1, rules_of, table, {"min_precision": 1}, tuned=many)[0][1]


def test_many_rules_that_hold_on_new_rows_stay_certain_up_to_the_limit(on_ranks):
    code = np.arange(700)
    table = {"code": [f"c{n}" for n in code], "n": code * 0 + 50, "d": code % 3}
    options, many = {"weight": "n"}, {"induce_many_rules": 200, "induce_long_search": 0}
    assert on_ranks(1, rules_of, table, options, tuned=many)[0][1]["rules"] == 700
    many["induce_most_rules"] = 300
    assert "default" in on_ranks(1, rules_of, table, options, tuned=many)[0][1]


def test_a_list_keeps_to_the_least_precision_and_coverage(on_ranks):
    options = {"max_rules": 5, "min_precision": 0.95, "min_coverage": 20}
    rules, _ = on_ranks(1, rules_of, noisy(300), options)[0]
    assert rules and all(correct >= 0.95 * covered >= 19 for *_, covered, correct in rules)


@pytest.mark.parametrize("options", [{}, {"discretize": "mdl"}])
def test_folds_foresee_the_accuracy_and_leave_the_rules(on_ranks, tmp_path, options):
    table, folded = noisy(400), options | {"folds": 3}
    rules, summary, accuracy, _ = on_ranks(
        1, listed, tmp_path / "a.h5", table, noisy(1500, 1), folded
    )[0]
    assert (rules, summary) == on_ranks(2, rules_of, table[::-1], folded)[0]
    assert rules == on_ranks(1, rules_of, table, options)[0][0]
    assert summary["validation"]["majority"] == table[:, -1].mean()
    assert summary["validation"]["accuracy"] == pytest.approx(accuracy, abs=0.05)


def test_folds_learn_their_own_cuts(on_ranks):
    """Among many random columns, cuts that saw all decisions would seem to predict them."""
    table = np.random.default_rng(0).random((40, 600))
    table[:, -1] = np.arange(40) % 2
    options = {"discretize": "mdl", "folds": 4}
    assert on_ranks(1, rules_of, table, options)[0][1]["validation"]["accuracy"] < 0.66


def test_folds_split_a_rows_objects_and_need_two(on_ranks):
    table = {"a": ["x", "y"], "n": [30, 10], "d": ["p", "q"]}
    options = {"weight": "n", "folds": 5, "max_rules": 2}
    validation = on_ranks(3, rules_of, table, options)[0][1]["validation"]
    assert validation == {"folds": 5, "accuracy": 1, "majority": 0.75}
    assert on_ranks(1, rules_of, {"a": [1, 2], "d": [1, 2]}, {"folds": 9})[0][1]["validation"] == {
        "folds": 2,
        "accuracy": 0,
        "majority": 0.5,
    }
    with pytest.raises(UserError, match="1 object can't be split"):
        on_ranks(3, rules_of, {"a": [1], "d": [1]}, {"folds": 2})
