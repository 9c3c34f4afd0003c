"""Reducts, against their definitions."""

from fractions import Fraction
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from tests.support import references
from tests.support.decision_tables import (
    PATHS,
    RANKS,
    classes_of,
    core_of,
    information,
    tables,
    weighted_core,
)
from tests.support.examples import examples

pytestmark = pytest.mark.kernels


def shares_kept(rows, weights, attributes):
    """Whether each object's class has the same shares of the decisions as under all attributes."""

    def shares(chosen):
        classes = classes_of(rows, weights, chosen)
        own = [
            classes[tuple(row[a] for a in chosen)]
            for row, w in zip(rows, weights, strict=True)
            if w
        ]
        return [{d: Fraction(n, counts.total()) for d, n in counts.items()} for counts in own]

    return shares(attributes) == shares(range(len(rows[0]) - 1))


MEASURES = {"discernibility": references.disc, "positive-region": references.positive}
EXACT = MEASURES | {"entropy": shares_kept}


@given(tables(5, 25), RANKS, st.sampled_from(list(EXACT)), PATHS)
def test_all_reducts_are_found_and_share_the_core(on_ranks, table, ranks, criterion, paths):
    found = weighted_core(
        on_ranks, ranks, *table, paths, criterion=criterion, reduct=True, all_reducts=True
    )
    wanted = [list(map(str, reduct)) for reduct in references.reducts(*table, EXACT[criterion])]
    assert found["reducts"] == wanted
    assert found["reduct"] in wanted
    assert set(found["core"]) == set.intersection(*map(set, wanted))


@given(
    tables(12, 30, heaviest=50),
    RANKS,
    st.sampled_from(list(EXACT)),
    PATHS,
    st.sampled_from(["0.05", "0", "0.31", "1"]),
)
def test_a_reduct_is_sufficient_and_minimal(on_ranks, table, ranks, criterion, paths, tolerance):
    options = {"criterion": criterion, "tolerance": tolerance}
    measure, slack = (information, 1e-8) if criterion == "entropy" else (MEASURES[criterion], 0)
    found = weighted_core(on_ranks, ranks, *table, paths, **options)
    assert found == weighted_core(on_ranks, 1, *table, {}, **options)

    reduct, everything = set(map(int, found["reduct"])), set(range(len(table[0][0]) - 1))
    needed = measure(*table, everything) * (1 - Fraction(tolerance))
    assert measure(*table, reduct) >= needed - slack
    assert all(measure(*table, reduct - {attribute}) < needed - slack for attribute in reduct)
    order = [int(step["attribute"]) for step in found["steps"]]
    assert sorted(order) == sorted(reduct)
    reached = [measure(*table, order[: count + 1]) for count in range(len(order))]
    assert [step["measure"] for step in found["steps"]] == pytest.approx(reached, abs=slack)
    if criterion == "entropy":
        without = {str(a): information(*table, everything - {a}) for a in everything}
        assert found["information_without"] == pytest.approx(without, abs=slack)


@examples(0.6)
@given(st.integers(0, 2**32), RANKS, PATHS)
def test_growth_is_greedy_and_the_shorter_set_is_kept(on_ranks, seed, ranks, paths):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, [2, 2, 2, 3, 3, 4, 4, 5, 7, 9, 2], (25, 11)).tolist()
    table = rows, [1] * len(rows)
    found = weighted_core(on_ranks, ranks, *table, paths, reduct=True)
    whole = references.disc(*table, range(10))

    def grown(guide):
        chosen = list(map(int, found["core"]))
        while references.disc(*table, chosen) < whole:
            gains = [
                -inf if a in chosen else round(guide(*table, [*chosen, a]), 7) for a in range(10)
            ]
            chosen.append(gains.index(max(gains)))
        for attribute in sorted(chosen, reverse=True):
            if references.disc(*table, set(chosen) - {attribute}) == whole:
                chosen.remove(attribute)
        return sorted(chosen)

    assert list(map(int, found["reduct"])) == min(
        map(grown, [references.disc, information]), key=len
    )


def test_the_reduct_finds_a_signal_among_random_columns(on_ranks):
    rng = np.random.default_rng(0)
    table = rng.integers(0, [5] * 12 + [2] * 3 + [1], (3000, 16))
    table[:, -1] = table[:, 12:15].sum(axis=1) > 1
    assert core_of(on_ranks, 3, table, reduct=True)["reduct"] == ["12", "13", "14"]
    table[rng.random(len(table)) < 0.02, -1] ^= 1
    noisy = core_of(on_ranks, 3, table, criterion="entropy", tolerance=0.2)
    assert noisy["reduct"] == ["12", "13", "14"]


def test_entropy_notices_a_loss_below_its_rounding_and_none_in_equal_shares(on_ranks):
    rows, large = [[0, 0], [0, 1], [1, 0], [1, 1]], 10**9
    for weights, core in [([large, large + 1, large + 1, large + 2], ["0"]), ([3, 7, 33, 77], [])]:
        found = weighted_core(on_ranks, 3, rows, weights, {}, criterion="entropy", reduct=True)
        assert found["core"] == found["reduct"] == core


def test_all_reducts_stop_at_their_limit(on_ranks):
    table = np.eye(21, 20, dtype=int).repeat(2, axis=1)  # 2^20 reducts
    table = np.column_stack([table, table.any(axis=1)])
    with pytest.raises(UserError, match="limit of 100,000 reducts; use reduct=True in its place"):
        core_of(on_ranks, 2, table, all_reducts=True)
    assert len(core_of(on_ranks, 2, table, reduct=True)["reduct"]) == 20


def test_of_two_equally_short_reducts_the_one_that_keeps_more_wins(on_ranks):
    def grown(table, guide, enough):
        everything = set(range(6))
        chosen = [a for a in range(6) if references.disc(*table, everything - {a}) < enough]
        while references.disc(*table, chosen) < enough:
            others = sorted(everything - set(chosen))
            chosen.append(max(others, key=lambda a: round(guide(*table, [*chosen, a]), 7)))
        for attribute in sorted(chosen, reverse=True):
            if references.disc(*table, set(chosen) - {attribute}) >= enough:
                chosen.remove(attribute)
        return sorted(chosen)

    for seed in range(500):  # until growth by entropy gives as short a set that keeps more
        rows = np.random.default_rng(seed).integers(0, [2, 2, 2, 3, 3, 3, 2], (16, 7)).tolist()
        table = rows, [1] * len(rows)
        enough = references.disc(*table, range(6)) * Fraction(9, 10)
        own, other = (grown(table, guide, enough) for guide in (references.disc, information))
        if len(own) == len(other) and references.disc(*table, own) < references.disc(*table, other):
            break
    else:
        pytest.fail("no table has such a tie")
    found = weighted_core(on_ranks, 3, *table, {}, tolerance="0.1")
    assert list(map(int, found["reduct"])) == other
