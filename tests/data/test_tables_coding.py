"""Reading a decision table: which values are equal, its cuts, and what is said about it."""

import re
from collections import Counter
from math import log2

import numpy as np
import pytest

from mpimine import UserError
from mpimine._data.tables.packed import RowCounter
from mpimine.core import find_core
from tests.support import references
from tests.support.decision_tables import LARGE_PATHS, blocks_of, core_of, summary_of, warnings_of

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("paths", [{}, LARGE_PATHS])
@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["7", "7.0", "+7", "?", "", "8"], [0, 0, 0, 1, 1, 2]),
        (["7", "7.0", "x", "?", None, "NA"], [0, 1, 2, 3, 3, 4]),
        (
            ["9007199254740993", "9007199254740992", "+9007199254740993", "1", "1.0", "?"],
            [0, 1, 0, 2, 2, 3],
        ),
        ([0.0, -0.0, np.nan, -np.nan, np.inf, 0.5], [0, 0, 1, 1, 2, 3]),
        (np.array([2**64 - 1, 2**63, 0, 2**64 - 1, 0, 1], np.uint64), [0, 1, 2, 0, 2, 3]),
    ],
)
def test_equal_values_get_equal_codes_on_all_ranks(on_ranks, cells, classes, paths):
    others = {"word": list("aaaaaa"), "number": ["1"] * 6, "float": [0.5] * 6}
    table = others | {"a": cells, "d": np.arange(6)}
    wanted = references.disc(list(zip(classes, range(6), strict=True)), [1] * 6, [0])
    found = core_of(on_ranks, 4, table, paths)
    assert (found["disc"], found["disc_without"]["a"]) == (wanted, 0)


def counted_rows(comm, rows):
    from mpimine._data.tables.coded import read_coded_table
    from mpimine._data.tables.options import TableOptions
    from mpimine._mpi.team import Team

    with Team(comm) as team:
        packed = read_coded_table(team, rows, TableOptions()).packed.whole()
    return packed.codes(0), packed.weights, packed.first_rows


def test_rows_are_combined_once_they_turn_out_to_repeat(on_ranks):
    rows = np.tile(np.arange(5000), (2, 20)).T
    small = {"table_trial_rows": 500} | blocks_of(1000)
    [(codes, weights, first_rows)] = on_ranks(1, counted_rows, rows, tuned=small)
    assert 10_000 < len(codes) < 17_000  # those until the repeats showed, and then one of each
    assert np.bincount(codes.astype(int), weights).tolist() == [20] * 5000
    assert (first_rows % 5000 == codes).all()


def test_a_long_first_block_is_combined_only_as_far_as_its_trial(on_ranks):
    digits = np.unravel_index(np.r_[np.arange(5000), 0, 4999], [9, 9, 9, 9])
    rows = np.column_stack(digits)
    [(codes, weights, _)] = on_ranks(1, counted_rows, rows, tuned={"table_trial_rows": 500})
    assert (len(codes), set(weights)) == (5002, {1})


def test_missing_is_one_value_or_drops_its_row(on_ranks):
    table = {"a": ["?", None, "x", "NA"], "b": [1.0, 1.0, np.nan, 2.0], "d": list("pqpq")}
    assert not core_of(on_ranks, 4, table)["consistent"]
    assert core_of(on_ranks, 4, table, missing="drop")["objects"] == 1


def entropy(decisions):
    return -sum(n / len(decisions) * log2(n / len(decisions)) for n in Counter(decisions).values())


def fayyad_irani(pairs):
    decisions, count = [decision for _, decision in pairs], len(pairs)
    gaps = [at for at in range(1, count) if pairs[at - 1][0] < pairs[at][0]]
    if not gaps:
        return []
    at = min(
        gaps, key=lambda at: at * entropy(decisions[:at]) + (count - at) * entropy(decisions[at:])
    )
    whole, left, right = decisions, decisions[:at], decisions[at:]
    gain = entropy(whole) - (at * entropy(left) + (count - at) * entropy(right)) / count
    spread = [len(set(part)) * entropy(part) for part in (whole, left, right)]
    if (
        gain
        <= (log2(count - 1) + log2(3 ** len(set(whole)) - 2) - spread[0] + spread[1] + spread[2])
        / count
    ):
        return []
    return [
        *fayyad_irani(pairs[:at]),
        (pairs[at - 1][0] + pairs[at][0]) / 2,
        *fayyad_irani(pairs[at:]),
    ]


@pytest.mark.parametrize("ranks", [1, 4])
def test_cuts(on_ranks, ranks):
    rng = np.random.default_rng(2)
    x = rng.permutation(200).astype(float)
    table = {"x": x, "word": ["w"] * 200, "d": np.where(rng.random(200) < 0.1, 0, x // 70)}

    def cuts(**options):
        return core_of(on_ranks, ranks, table, **options)["cuts"]

    assert cuts(discretize="quantile") == {"x": [49.5, 99.5, 149.5]}
    assert cuts(discretize="width", bins=2) == {"x": [99.5]}
    wanted = fayyad_irani(sorted(zip(x, table["d"], strict=True)))
    assert len(wanted) >= 2
    assert cuts(discretize="mdl") == {"x": wanted}
    binned = list(zip(np.searchsorted(wanted, x), table["d"], strict=True))
    assert core_of(on_ranks, ranks, table, discretize="mdl")["disc"] == references.disc(
        binned, [1] * 200, [0]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decision": "outcome"}, "'outcome' is not a column"),
        ({"ignore": "a,w"}, "no attribute is left"),
        ({"ignore": "d"}, "'d' is the decision, and ignore names it too"),
        ({"weight": "w", "where": "a>0"}, "row 1 .* is not a valid weight"),
        ({"bins": 3}, "bins needs discretize='quantile'"),
        ({"tolerance": 5}, "^tolerance must be a number from 0 to 1"),
    ],
)
def test_bad_options(on_ranks, options, message):
    with pytest.raises(UserError, match=message):
        core_of(on_ranks, 2, {"a": [0, 1], "w": [1, -1], "d": [0, 1]}, **options)


@pytest.mark.parametrize(
    ("options", "warning", "cure"),
    [
        ({"discretize": "width"}, "changes nothing", {"discretize": None}),
        ({"columns": "a,b", "ignore": "a"}, "columns names 'a'", {"columns": "b"}),
    ],
)
def test_a_warning_ends_when_its_advice_is_followed(on_ranks, options, warning, cure):
    table = {"a": ["x"] * 12, "b": ["x"] * 12, "d": ["p", "q"] * 6}
    assert re.search(warning, on_ranks(3, warnings_of, summary_of, table, options)[0])
    assert not on_ranks(3, warnings_of, summary_of, table, options | cure)[0]


def notes_of(comm, table, options):
    return " ".join(find_core(table, comm=comm, **options).notes)


HALVES = np.arange(24) / 2


@pytest.mark.parametrize(
    ("column", "options", "note", "cure"),
    [
        (HALVES, {}, "cut 1 measurement into bins: 'a' into 2", {"discretize": "quantile"}),
        (HALVES, {}, "cut 1 measurement into bins: 'a' into 2", {"discretize": "none"}),
        (
            ["EU", "NA", "SA"] * 8,
            {"missing": "drop"},
            "missing_words='NA'",
            {"missing_words": "NA"},
        ),
        (
            ["1", "2", "-"] * 8,
            {"discretize": "width"},
            "'-', so it is left",
            {"missing_words": "-"},
        ),
        (HALVES, {"discretize": "mdl"}, "no cuts in 'a'.*'quantile'", {"discretize": "quantile"}),
    ],
)
def test_a_note_ends_when_its_advice_is_followed(on_ranks, column, options, note, cure):
    table = {"a": column, "b": ["x"] * 24, "d": ["p", "q"] * 12}
    assert re.search(note, on_ranks(1, notes_of, table, options)[0])
    assert not on_ranks(1, notes_of, table, options | cure)[0]


def count_blocks(comm, blocks):
    counter = RowCounter(np.uint8, blocks[0].shape[1])
    for block in blocks:
        counter.count(block)
    return counter.contents()


@pytest.mark.kernels
@pytest.mark.parametrize("kinds", [1, 100, 2900])
@pytest.mark.parametrize("width", [1, 7, 8, 13, 17])
def test_rows_that_are_new_in_the_middle_of_a_long_block_are_counted(on_ranks, width, kinds):
    rng = np.random.default_rng(0)
    cases = rng.integers(0, 200, (kinds, width), np.uint8) * (rng.random((kinds, width)) < 0.3)
    rows = cases[rng.integers(0, kinds, 50_000)]
    rows[[25_000, 39_999, 45_000]] = [[201], [202], [0]]
    ((distinct, weights, firsts),) = on_ranks(1, count_blocks, np.split(rows, 5))
    _, places, counts = np.unique(rows, axis=0, return_index=True, return_counts=True)
    order = np.argsort(places)
    assert (firsts.tolist(), weights.tolist()) == (places[order].tolist(), counts[order].tolist())
    assert np.array_equal(distinct, rows[firsts])
