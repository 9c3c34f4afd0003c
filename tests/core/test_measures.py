"""The core's measures, witnesses and regions, against their definitions."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine._data.tables.coded import read_coded_table
from mpimine._data.tables.impurity import sum_to_compare
from mpimine._data.tables.options import TableOptions
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._mpi.team import Team
from tests.support import references
from tests.support.decision_tables import (
    PATHS,
    RANKS,
    classes_of,
    core_of,
    information,
    tables,
    weighted,
    weighted_core,
)
from tests.support.examples import examples
from tests.support.launching import share

pytestmark = pytest.mark.kernels

MEASURES = {"discernibility": references.disc, "positive-region": references.positive}
CRITERIA = st.sampled_from(list(MEASURES))


@given(st.one_of(tables(), tables(70, 20), tables(3, 90)), RANKS, CRITERIA, PATHS)
def test_measures_follow_the_pairwise_definition(on_ranks, table, ranks, criterion, paths):
    rows, weights = table
    found = weighted_core(on_ranks, ranks, rows, weights, paths, criterion=criterion)
    everything = set(range(len(rows[0]) - 1))
    name, measure = "disc" if criterion == "discernibility" else "positive", MEASURES[criterion]
    without = {str(a): measure(rows, weights, everything - {a}) for a in everything}
    assert (found[name], found[f"{name}_without"]) == (measure(rows, weights, everything), without)
    assert found["core"] == [a for a, left in without.items() if left < found[name]]
    assert found["significance"] == {
        a: (found[name] - left) / (found[name] or 1) for a, left in without.items()
    }
    assert found["boundary"] == sum(weights) - references.positive(rows, weights, everything)
    assert found["consistent"] == (found["boundary"] == 0)
    alone = {str(a): information(rows, weights, [a]) for a in everything}
    assert found["information_alone"] == pytest.approx(alone, abs=1e-8)

    classes = classes_of(rows, weights, sorted(everything))
    for attribute, pair in found["witnesses"].items():
        pairs = witnesses(rows, weights, int(attribute))
        if criterion == "positive-region":
            pairs = [(i, j) for i, j in pairs if len(classes[tuple(rows[i][:-1])]) == 1]
        assert pair == sorted(min(pairs))
        assert found["witness_values"][attribute] == {
            "values": [str(rows[row][int(attribute)]) for row in pair],
            "decisions": [str(rows[row][-1]) for row in pair],
        }
    assert found["approximations"] == {
        str(decision): {
            "lower": sum(own[decision] for own in classes.values() if len(own) == 1),
            "upper": sum(own.total() for own in classes.values() if decision in own),
        }
        for decision in set().union(*classes.values())
    }


def rows_shuffled(comm, table):
    """The first rows of what the shuffle by all attributes but two brings to any rank."""
    with Team(comm) as team:
        packed = read_coded_table(team, share(comm, table), TableOptions(discretize="none")).packed
        mask = packed.layout.mask(range(2, packed.layout.decision))
        blocks = ClassShuffle(team, packed, mask, needs_singletons=False)
        return [row for block in blocks for row in block.first_rows.tolist()]


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize(
    ("paired", "alike", "least_share", "most_sent"),
    [(300, 0, 0.6, 900), (2000, 0, 0.6, 6000), (0, 1800, 0.6, 6000), (2900, 0, 0, 6000)],
    ids=["few partners", "many partners", "a heavy class", "a wrong sample"],
)
def test_only_singletons_stay_out_of_a_shuffle(
    on_ranks, ranks, paired, alike, least_share, most_sent
):
    rng = np.random.default_rng(ranks)
    table = rng.integers(0, 16, (6000, 20))
    table[:, :2] = np.column_stack(np.divmod(np.arange(6000), 80))  # so that no rows are combined
    table[6000 - paired :, 2:-1] = table[:paired, 2:-1]
    table[:alike, 2:-1] = 0
    tuned = {
        "table_least_hashed_rows": 0,
        "table_least_message_rows": 0,
        "table_least_single_share": least_share,
        "table_pass_hashes": 200,
    }
    by_rank = on_ranks(ranks, rows_shuffled, table, tuned=tuned)
    sent = [row for own in by_rank for row in own]
    assert len(sent) == len(set(sent))
    assert {*range(paired + alike), *range(6000 - paired, 6000)} <= set(sent)
    assert len(sent) == 6000 if most_sent == 6000 else len(sent) <= most_sent


def witnesses(rows, weights, attribute):
    differs = np.array(rows)[:, None] != np.array(rows)
    wanted = np.isin(np.arange(len(rows[0])), [attribute, len(rows[0]) - 1])
    pairs = np.argwhere((differs == wanted).all(axis=2)).tolist()
    return [(i, j) for i, j in pairs if weights[i] and weights[j]]


def test_a_witness_is_found_past_the_rows_that_have_no_partner(on_ranks):
    rows = [[0, 0]] * 20 + [[0, 1], [1, 0]]
    uncombined = {"table_trial_rows": -1, "table_nearly_distinct": 0}
    for ranks in (1, 4):
        assert core_of(on_ranks, ranks, rows, uncombined)["witnesses"] == {"0": [20, 21]}


@examples(0.6)
@given(tables(4), RANKS, PATHS)
def test_regions_follow_their_definition(on_ranks, tmp_path_factory, table, ranks, paths):
    rows, weights = table
    path = tmp_path_factory.mktemp("regions") / "regions.csv"
    matrix, weight = weighted(rows, weights)
    core_of(on_ranks, ranks, matrix, paths, regions=path, **weight)
    classes = classes_of(rows, weights, range(len(rows[0]) - 1))
    objects = [number for number, weight in enumerate(weights) if weight]
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["row", "region", "class"],
        *(
            [
                str(number),
                "positive" if len(classes[tuple(rows[number][:-1])]) == 1 else "boundary",
                str(next(other for other in objects if rows[other][:-1] == rows[number][:-1])),
            ]
            for number in objects
        ),
    ]


def test_rows_keep_their_numbers_under_where_cuts_and_dropping(on_ranks, tmp_path):
    table = {
        "site": list("baaaaba"),
        "x": [1.0, 1.0, np.nan, 9.0, 1.2, 9.1, 9.5],
        "d": list("pppqqpq"),
    }
    options = {"where": "site=a", "missing": "drop", "discretize": "width", "bins": 2}
    found = core_of(on_ranks, 3, table, regions=tmp_path / "r.csv", **options)
    assert (found["rows"], found["filtered"], found["objects"]) == (5, 2, 4)
    assert found["witnesses"] == {"x": [1, 3]}
    assert found["witness_values"]["x"]["values"] == ["(-inf, 5.25)", "[5.25, inf)"]
    assert list(csv.reader((tmp_path / "r.csv").read_text().splitlines()))[1:] == [
        ["1", "boundary", "1"],
        ["3", "positive", "3"],
        ["4", "boundary", "1"],
        ["6", "positive", "3"],
    ]


def test_many_distinct_values_agree_with_grouping(on_ranks):
    import pandas as pd

    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"id": rng.integers(0, 40_000, 90_000) / 7, "a": rng.integers(0, 3, 90_000)}
    )
    frame = frame.assign(
        name=[f"n{i}" for i in rng.integers(0, 30, len(frame))], d=rng.integers(0, 3, len(frame))
    )

    def conflicts(columns):
        return (
            (frame.groupby(columns).size() ** 2).sum()
            - (frame.groupby([*columns, "d"]).size() ** 2).sum()
        ) // 2

    unlike = (len(frame) ** 2 - (frame["d"].value_counts() ** 2).sum()) // 2
    wanted = {
        a: unlike - conflicts([b for b in ("id", "a", "name") if b != a])
        for a in ("id", "a", "name")
    }
    assert core_of(on_ranks, 3, frame, discretize="none")["disc_without"] == wanted


def summed_to_compare(comm, numbers):
    with Team(comm) as team:
        high, low = divmod(numbers[team.rank], 2**64)
        impurity = sum_to_compare(team, np.array([[low, high, 1, 0, 2, 0]], np.uint64))
        return [int(measure[0]) for measure in impurity]


@pytest.mark.parametrize("numbers", [[3, 4, 5], [2**62] * 3, [1, 2**64 - 1, 1], [0, 0, 2**70]])
def test_sums_past_64_bits_stay_exact(on_ranks, numbers):
    assert on_ranks(3, summed_to_compare, numbers) == [[sum(numbers), 3, 6]] * 3
