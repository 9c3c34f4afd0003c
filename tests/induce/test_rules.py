"""Decision rules, against their definition."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from tests.support.decision_tables import (
    PATHS,
    RANKS,
    classes_of,
    own_share,
    tables,
    warnings_of,
    weighted,
)
from tests.support.examples import examples

pytestmark = pytest.mark.kernels


def rules_of(comm, table, options):
    from mpimine.induce import decision_rules

    result = decision_rules(own_share(comm, table), comm=comm, **options)
    return [tuple(rule) for rule in result], result.summary()


def meeting(table, conditions):
    """Which rows of a matrix meet the conditions, read from their text."""
    meets = np.ones(len(table), bool)
    for name, value in conditions.items():
        cells = table[:, int(name)]
        if value == "?":
            meets &= np.isnan(cells)
        elif value.endswith(")"):
            low, high = map(float, value[1:-1].split(", "))
            meets &= (low <= cells) & (cells < high)
        else:
            meets &= cells == int(value)
    return meets


def check(table, weights, rules, goal, precision=Fraction(1), coverage=1):
    """Hold the rules to their counts, precision and minimality. Returns the rows they settle."""

    def counts(conditions, decision):
        meets = meeting(table, conditions)
        return int(weights[meets].sum()), int(
            weights[meets & (table[:, -1] == int(decision))].sum()
        )

    times = np.zeros(len(table), int)
    settled = []
    for conditions, decision, covered, correct in rules:
        assert (covered, correct) == counts(conditions, decision)
        assert correct >= precision * covered and covered >= coverage
        for name in conditions:
            more, right = counts({n: v for n, v in conditions.items() if n != name}, decision)
            assert right < precision * more
        settled.append(meeting(table, conditions) & (table[:, -1] == int(decision)) & goal)
        times += settled[-1]
    assert all((times[own] == 1).any() for own in settled)
    assert [rule[3] for rule in rules] == sorted((rule[3] for rule in rules), reverse=True)
    return times > 0


@given(
    st.one_of(tables(), tables(70, 20), tables(7, 200)),
    RANKS,
    PATHS,
    st.sampled_from([("1", 1), ("1", 1), ("0.7", 1), ("0.8", 3), ("1", 2)]),
)
def test_rules_are_precise_minimal_covering_and_needed(on_ranks, table, ranks, paths, required):
    rows, weights = table
    matrix, options = weighted(rows, weights)
    options |= {"min_precision": required[0], "min_coverage": required[1], "discretize": "none"}
    found = on_ranks(ranks, rules_of, matrix, options, tuned=paths)
    assert found == on_ranks(1, rules_of, matrix[::-1], options) * ranks
    rules, summary = found[0]

    precision, classes = Fraction(required[0]), classes_of(rows, weights, range(len(rows[0]) - 1))
    own_classes = [classes.get(tuple(row[:-1]), Counter()) for row in rows]
    goal = np.array(
        [
            weight > 0 and own[row[-1]] >= precision * own.total()
            for row, weight, own in zip(rows, weights, own_classes, strict=True)
        ]
    )
    rows, weights = np.array(rows), np.array(weights)
    settled = check(rows, weights, rules, goal, precision, required[1])
    assert required[1] > 1 or (settled == goal).all()
    met = np.any([np.zeros(len(rows), bool), *(meeting(rows, rule[0]) for rule in rules)], axis=0)
    assert (summary["rules"], summary["uncovered"]) == (len(rules), weights[~met].sum())


@examples(0.4)
@given(st.integers(0, 2**32), RANKS, st.sampled_from(["quantile", "width"]))
def test_conditions_on_cut_numbers_are_intervals(on_ranks, seed, ranks, method):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 30, (60, 4)) / 10
    table[:, -1] = (table[:, 0] > 1) & (table[:, 0] < 2) ^ (rng.random(60) < 0.1)
    table[:, 1:3][rng.random((60, 2)) < 0.2] = np.nan
    rules, summary = on_ranks(ranks, rules_of, table, {"discretize": method, "bins": 6})[0]
    settled = check(table, np.ones(60, int), rules, np.ones(60, bool))
    assert summary["uncovered"] == 60 - settled.sum() < 30


def test_many_blocks_of_examples_give_the_rules_that_made_them(on_ranks):
    table = np.random.default_rng(0).integers(0, 7, (40_000, 8))
    table[:, -1] = (table[:, 2] == 3) & (table[:, 5] == 1)
    rules, _ = on_ranks(2, rules_of, table, {})[0]
    assert check(table, np.ones(len(table), int), rules, np.ones(len(table), bool)).all()
    assert len(rules) == 13
    assert rules[-1][:2] == ({"2": "3", "5": "1"}, "1")


def test_noise_meets_the_limit_and_the_cure_works(on_ranks):
    rng = np.random.default_rng(0)
    table = rng.integers(0, 4, (8000, 12))
    table[:, -1] = (table[:, 0] == 0) ^ (rng.random(len(table)) < 0.05)
    limit = {"induce_most_rules": 500}
    with pytest.raises(UserError, match=r"over 500 rules.*min_precision=0\.9 with min_coverage=10"):
        on_ranks(3, rules_of, table, {"min_precision": 1}, tuned=limit)
    cure = {"min_precision": 0.9, "min_coverage": 10}
    rules, summary = on_ranks(3, rules_of, table, cure, tuned=limit)[0]
    assert [rule[0] for rule in rules[:4] if set(rule[0]) != {"0"}] == []
    assert summary["uncovered"] == 0


def test_an_id_meets_the_limit_on_values(on_ranks):
    table = {"id": np.arange(50), "a": [0, 1] * 25, "d": [0, 1] * 25}
    limit = {"induce_most_values": 49}
    with pytest.raises(UserError, match=r"'id' has over 49 values.*ignore it"):
        on_ranks(3, rules_of, table, {"columns": "id,a", "discretize": "none"}, tuned=limit)
    assert len(on_ranks(3, rules_of, table, {"ignore": "id"}, tuned=limit)[0][0]) == 2


def test_no_rule_comes_with_its_cause(on_ranks):
    table = {"a": [0, 0], "d": [0, 1]}
    assert "lower min_precision" in on_ranks(3, warnings_of, rules_of, table, {})[0]
    assert len(on_ranks(3, rules_of, table, {"min_precision": 0.5})[0][0]) == 2
    with pytest.raises(UserError, match="must be above 0"):
        on_ranks(1, rules_of, table, {"min_precision": 0})
