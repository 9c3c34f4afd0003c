"""New rows through saved rules and reducts."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from tests.support.decision_tables import RANKS, own_share
from tests.support.examples import examples
from tests.support.launching import share

pytestmark = pytest.mark.kernels


def applied(comm, path, table, options, new, more):
    """Make a model, save it, and apply the file. Gives the model, all output and the summary."""
    import mpimine

    make = mpimine.core.find_core if "reduct" in options else mpimine.induce.decision_rules
    model = make(own_share(comm, table), comm=comm, **options)
    model.save(path)
    loaded = mpimine.load(path)
    assert loaded.summary() == model.summary()
    assert loaded.to_pandas().equals(model.to_pandas())
    result = mpimine.apply(path, own_share(comm, new), comm=comm, **more)
    result.save(path.with_suffix(".parquet"))
    import pyarrow.parquet as pq

    output = pq.read_table(path.with_suffix(".parquet")).to_pydict()
    rules = model.to_pandas().values.tolist()
    return (rules, getattr(model, "fallbacks", None)), output, result.summary()


def verdict(rules, fallbacks, row, usual, is_auto):
    """A row's decision, whole matches and deciding rule, by the manual's words."""
    sure, rules = len(rules), rules + fallbacks
    misses = [sum(str(row[int(a)]) != value for a, value in rule[0].items()) for rule in rules]
    for allowed, among in [(0, sure), (0, None), (1, None), (2, None)]:
        voters = [
            number
            for number, rule in enumerate(rules[:among])
            if misses[number] == allowed and (not allowed or len(rule[0]) > allowed)
        ]
        votes = Counter()
        for _, decision, covered, correct in (rules[number] for number in voters):
            votes[decision] += (1 if allowed and is_auto else correct) * (correct / covered)
        if votes:
            best = max(sorted(votes), key=votes.get)
            return best, misses[:sure].count(0), next(n for n in voters if rules[n][1] == best)
    return usual, 0, None


@examples(0.4)
@given(st.integers(0, 2**32), RANKS, st.sampled_from([1, 0.7]), st.booleans())
def test_rules_vote_as_defined(on_ranks, tmp_path_factory, seed, ranks, precision, is_auto):
    rng = np.random.default_rng(seed)
    table, new = rng.integers(0, 3, (60, 6)), rng.integers(0, [6, 6, 6, 6, 6, 4], (150, 6))
    table[:20, :-1] = new[:20, :-1] = table[20:40, :-1]  # many contradictions
    path = tmp_path_factory.mktemp("model") / "rules.h5"
    options = {
        "min_precision": precision,
        **({"measurements": []} if is_auto else {"discretize": "none"}),
    }
    rules, output, summary = on_ranks(ranks, applied, path, table, options, new, {"explain": True})[
        0
    ]
    wanted = [verdict(*rules, row, str(np.bincount(table[:, -1]).argmax()), is_auto) for row in new]
    assert list(zip(output["decision"], output["matched"], output["rule"], strict=True)) == wanted
    assert output["row"] == list(range(150))
    pairs = Counter(zip(map(str, new[:, -1]), output["decision"], strict=True))
    assert {(a, b): n for a, own in summary["confusion"].items() for b, n in own.items()} == pairs
    assert summary["accuracy"] == sum(pairs[d, d] for d in "012") / 150


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ([7, 8, 9], ["7.0", "+8", "9", "x"]),
        (["7", "8.0", "?"], [7.0, 8.0, np.nan, 7.5]),
        (np.array([0.1, 0.2, np.nan], np.float32), ["0.1", "0.20", "", "0.3"]),
        (np.array([0.1, 0.2, 0.3], np.float32), np.float32([0.1, 0.2, 0.3, 0.4]).astype(float)),
        (np.float32([0.1, 0.2, 0.3]).astype(float), np.float32([0.1, 0.2, 0.3, 0.4])),
        ([True, False, None], ["True", "FALSE", "?", "maybe"]),
        (["7", "x", "7.0"], ["7", "x", "7.0", "?"]),
        ([2**53, 2**53 + 1, 1], [str(2**53), str(2**53 + 1), "1", str(2**53 + 2)]),
    ],
)
def test_a_value_is_known_in_any_type_and_an_unseen_one_meets_nothing(
    on_ranks, tmp_path, known, new
):
    table = {"a": known, "d": list("pqr")}
    _, output, summary = on_ranks(3, applied, tmp_path / "m.h5", table, {}, {"A": new}, {})[0]
    assert output == {"row": [0, 1, 2, 3], "decision": list("pqrp"), "matched": [1, 1, 1, 0]}
    assert "accuracy" not in summary


def test_a_row_just_outside_an_interval_gets_its_rule(on_ranks, tmp_path):
    """No rule covers the rows from 29 to 34, whose decisions are too rare."""
    table = {"x": list(range(64)), "d": ["p"] * 29 + list("rsrsrs") + ["q"] * 29}
    options, new = {"min_coverage": 10, "measurements": "x"}, {"x": [29, 34]}
    _, output, _ = on_ranks(1, applied, tmp_path / "m.h5", table, options, new, {"explain": True})[
        0
    ]
    assert (output["matched"], output["because"]) == ([0, 0], ["x < 29", "x >= 35"])


TABLE = {
    "x": [1.0, 2.0, 8.0, 9.0] * 2,
    "c": ["k"] * 8,
    "w": list("aaaabbbb"),
    "d": list("ppqqrrss"),
}
NEW = {"id": [10, 11, 12, 13], "w": list("abaz"), "x": [5.0, 4.9, 0.0, np.nan], "d": list("qppp")}
CUT = {"discretize": "width", "bins": 2}


def test_rules_use_the_training_cuts_with_keep_and_where(on_ranks, tmp_path):
    more = {"keep": "id", "where": "id!=12", "explain": True}
    _, output, summary = on_ranks(3, applied, tmp_path / "m.h5", TABLE, CUT, NEW, more)[0]
    assert (output["row"], output["id"]) == ([0, 1, 3], [10, 11, 13])
    assert output["decision"] == list("qrp")
    assert output["because"] == ["x >= 5 and w = a", "x < 5 and w = b", None]
    assert (summary["filtered"], summary["unmatched"], summary["accuracy"]) == (1, 1, 2 / 3)


def test_a_reduct_gives_the_reduced_table(on_ranks, tmp_path):
    options, more = CUT | {"reduct": True}, {"keep": "id", "where": "id!=12"}
    _, output, _ = on_ranks(3, applied, tmp_path / "m.h5", TABLE, options, NEW, more)[0]
    assert list(output.items()) == [
        ("id", [10, 11, 13]),
        ("x", [1, 0, None]),
        ("w", list("abz")),
        ("d", list("qpp")),
    ]


def test_a_rule_with_no_condition_needs_no_column(on_ranks, tmp_path):
    table = {"a": [1, 2], "d": ["p", "p"]}
    _, output, _ = on_ranks(3, applied, tmp_path / "m.h5", table, {}, {"z": [0, 0]}, {})[0]
    assert output == {"row": [0, 1], "decision": ["p", "p"], "matched": [1, 1]}


@pytest.mark.parametrize(
    ("options", "new", "more", "message"),
    [
        (CUT, {"w": ["a"]}, {}, "the model needs 'x'"),
        (
            CUT,
            {"w": ["a", "a"], "x": ["1", "high"]},
            {},
            "row 1 .* 'high' in column 'x' is not a number",
        ),
        ({"reduct": False}, NEW, {}, "holds no reduct"),
        ({"reduct": True}, NEW, {"keep": "d"}, "has a column 'd' already"),
    ],
)
def test_what_does_not_fit_the_model_is_refused(on_ranks, tmp_path, options, new, more, message):
    with pytest.raises(UserError, match=message):
        on_ranks(2, applied, tmp_path / "m.h5", TABLE, options, new, more)


@examples(0.4)
@given(st.integers(0, 2**32), RANKS)
def test_a_known_row_gets_the_most_frequent_decision_of_its_class(
    on_ranks, tmp_path_factory, seed, ranks
):
    table = np.random.default_rng(seed).integers(0, 3, (70, 4))
    path = tmp_path_factory.mktemp("model") / "rules.h5"
    (_, fallbacks), output, _ = on_ranks(ranks, applied, path, table, {}, table, {})[0]
    classes = [table[(table[:, :-1] == row[:-1]).all(axis=1), -1] for row in table]
    assert output["decision"] == [str(np.bincount(own).argmax()) for own in classes]
    assert [count > 0 for count in output["matched"]] == [len(set(own)) == 1 for own in classes]
    for conditions, decision, covered, correct in fallbacks:
        meets = (table[:, list(map(int, conditions))] == list(map(int, conditions.values()))).all(1)
        assert (covered, correct) == (meets.sum(), (table[meets, -1] == int(decision)).sum())


def test_the_models_missing_words_hold_for_new_rows(on_ranks, tmp_path):
    table = {"x": np.array([-999, -999, 1, 2, 8, 9]), "d": np.array(list("mmaabb"))}
    options = {"missing_words": "-999", "discretize": "quantile", "bins": 2}
    path, more = tmp_path / "m.h5", {"where": "d != b"}
    _, output, _ = on_ranks(2, applied, path, table, options, table, more)[0]
    assert output["decision"] == list("mmaa")
    _, output, _ = on_ranks(2, applied, path, table, options | {"reduct": True}, table, more)[0]
    assert [cell == 0 for cell in output["x"]] == [False, False, True, True]


def days(*texts):
    return list(texts) * 4


def stamps(zone=None, unit="ns", times=("2024-06-15 08:00", "2024-06-16 09:30")):
    import pandas as pd

    utc = pd.Series(pd.to_datetime(days(*times), utc=True)).dt.as_unit(unit)
    return utc.dt.tz_convert(zone)


MIDNIGHTS = ("2024-06-15", "2024-06-16")
SAME_TIMES = {
    "zone": lambda: (stamps("UTC"), stamps("Asia/Tokyo", "ms")),
    "naive": lambda: (stamps("UTC"), stamps()),
    "T": lambda: (stamps(), days("2024-06-15T08:00:00", "2024-06-16T09:30")),
    "midnight": lambda: (stamps(times=MIDNIGHTS), days(*MIDNIGHTS)),
    "month first": lambda: (days(*MIDNIGHTS), days("6/15/2024", "6/16/2024")),
    "model's order": lambda: (days("15.06.2024", "16.06.2024"), stamps(times=MIDNIGHTS)),
    "two orders": lambda: (
        days("01/02/2024", "02/01/2024", "13/01/2024"),
        days("02/01/2024", "01/02/2024", "01/13/2024"),
    ),
    "open order": lambda: (days("01/02/2024", "02/01/2024"), days("1/2/2024", "2/1/2024")),
    "seconds": lambda: (stamps("UTC"), days(1718438400, 1718530200)),
    "clock": lambda: (days("08:00", "21:30"), days("8:00 AM", "21:30:00")),
}


def frames_of(known, new):
    import pandas as pd

    decisions = pd.factorize(pd.Series(known))[0]
    return (pd.DataFrame({"day": column, "d": decisions}) for column in (known, new))


def classified(comm, table, new, more):
    """The summary and notes of `apply`, for frames of which each rank takes a share."""
    import mpimine

    model = mpimine.induce.decision_rules(share(comm, table), comm=comm)
    result = mpimine.apply(model, share(comm, new), comm=comm, **more)
    return result.summary(), " ".join(result.notes)


def classifier_score(comm, table, new):
    from mpimine.induce import RuleClassifier

    model = RuleClassifier(comm=comm).fit(table.drop(columns="d"), table["d"])
    return model.score(new.drop(columns="d"), new["d"])


@pytest.mark.parametrize("case", SAME_TIMES)
def test_a_time_is_known_in_any_unit_zone_or_spelling(on_ranks, case):
    table, new = frames_of(*SAME_TIMES[case]())
    summary, _ = on_ranks(3, classified, table, new, {})[0]
    assert (summary["unmatched"], summary["accuracy"]) == (0, 1)
    assert on_ranks(1, classifier_score, table, new) == [1]


@pytest.mark.parametrize("step", [1, -1])
def test_an_open_order_of_day_and_month_is_ambiguous_on_either_side(on_ranks, step):
    sides = days("2024-02-01", "2024-01-02"), days("01/02/2024", "02/01/2024")
    table, new = frames_of(*sides[::step])
    with pytest.raises(UserError, match="date_format='%d/%m/%Y'"):
        on_ranks(3, classified, table, new, {})
    with pytest.raises(UserError, match=r"order of day and month [^=]*to_datetime"):
        on_ranks(1, classifier_score, table, new)
    for date_format, accuracy in [("%d/%m/%Y", 1), ("%m/%d/%Y", 0)]:
        summary, _ = on_ranks(3, classified, table, new, {"date_format": date_format})[0]
        assert summary["accuracy"] == accuracy


def test_an_unknown_column_is_noted_and_wholly_unknown_data_is_refused(on_ranks):
    import pandas as pd

    table = pd.DataFrame({"oil": list("aabb") * 6, "load": [1, 2] * 12, "d": list("pqqq") * 6})
    one_known = table.assign(oil=["z"] * 23 + ["b"])
    assert on_ranks(3, classified, table, one_known, {})[0][1] == ""
    notes = on_ranks(3, classified, table, table.assign(oil="z"), {})[0][1]
    assert "'oil' holds values such as 'z'" in notes
    unknown = table.assign(oil="z", load=7)
    with pytest.raises(UserError, match="knows no value"):
        on_ranks(3, classified, table, unknown, {})
    with pytest.raises(UserError, match="knows no value"):
        on_ranks(1, classifier_score, table, unknown)
    assert on_ranks(1, classifier_score, table, unknown[1:2]) == [1]  # a fold of one row
