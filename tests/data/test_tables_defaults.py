"""Decision tables as people save them give the answer of the clean table."""

import itertools
import json
import random

import numpy as np
import pandas as pd
import pytest

from mpimine import UserError


def faults(rows=48):
    """The fault needs heat and oil together, and the shift tells nothing."""
    kinds = itertools.product(["warm", "cool"], ["dirty", "clean"], ["day", "night"])
    frame = pd.DataFrame(list(kinds) * (rows // 8), columns=["heat", "oil", "shift"])
    return frame.assign(
        fault=np.where((frame.heat == "warm") & (frame.oil == "dirty"), "yes", "no")
    )


def core_on_rank(comm, source, options):
    from mpimine.core import find_core

    result = find_core(source, comm=comm, **options)
    return result.attributes, result.core, result.consistent, " ".join(result.notes)


@pytest.fixture(params=[1, 3])
def core(request, on_ranks, tmp_path):
    def core(frame, suffix=".csv", index=False, **options):
        path = tmp_path / f"table{suffix}"
        (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path, index=index)
        first, *others = on_ranks(request.param, core_on_rank, path, options)
        assert others == [first] * len(others)
        return first

    return core


CLEAN = (["heat", "oil", "shift"], ["heat", "oil"], True)


def test_a_clean_table_draws_no_note(core):
    assert core(faults()) == (*CLEAN, "")


def test_row_labels_are_no_attribute(core):
    assert core(faults(8), index=True)[:3] == CLEAN
    assert core(faults(8).reset_index(names="Unnamed: 0"), ".parquet")[:3] == CLEAN
    assert core(faults(8).rename_axis("run"), ".parquet", index=True)[:3] == CLEAN
    assert core(faults(8), index=True, columns="0,heat,oil")[1] == []


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("spell", ["M-{}".format, int, lambda n: 2**60 + n])
def test_an_id_is_left_out_unless_it_is_named(core, suffix, spell):
    frame = faults()
    frame.insert(1, "machine", list(map(spell, random.Random(0).sample(range(10**5), 48))))
    *found, notes = core(frame, suffix)
    assert tuple(found) == CLEAN
    assert "'machine' as an id" in notes
    assert core(frame, suffix, columns="machine,heat,oil", discretize="none")[1] == []


def test_an_id_is_found_in_a_sample_of_a_long_column(core):
    frame = faults(240_000).rename_axis("run").reset_index()
    assert core(frame, ".parquet")[:3] == CLEAN
    assert "run" in core(frame.assign(run=frame.run // 2), ".parquet")[0]


def test_whole_measurements_stay_beside_an_id(core):
    rng = random.Random(0)
    more = {name: rng.sample(range(10**5), 48) for name in ("load", "speed", "part_id")}
    frame = pd.concat([pd.DataFrame(more), faults()], axis=1)
    assert core(frame)[0] == ["load", "speed", *CLEAN[0]]
    telling = frame.drop(columns=["speed", "part_id"]).assign(
        load=frame.load + 10**5 * (frame.fault == "yes")
    )
    assert core(telling)[0][0] == "load"
    assert core(frame, discretize="quantile")[0] == ["load", "speed", *CLEAN[0]]
    assert core(frame.drop(columns=["speed", "part_id"]), discretize="width")[0][0] == "load"


def test_spellings_are_one_value_in_text_but_not_in_typed_files(core):
    frame = faults()
    frame.loc[0, "fault"], frame.loc[1, "heat"] = "Yes.", "WARM"
    *found, notes = core(frame)
    assert tuple(found) == CLEAN
    assert "read 'WARM' as 'warm'" in notes
    assert not core(frame, spelling="exact")[2]
    assert not core(frame, ".parquet")[2]
    assert core(frame, ".parquet", spelling="fold")[:3] == CLEAN


def test_one_message_covers_codes_and_a_missing_decision(core):
    frame = faults().replace({"day": "d", "night": "D"})
    frame.loc[5, "fault"] = ""
    with pytest.raises(UserError, match=r"(?s)row 5 .*missing='drop'.*spelling='exact'"):
        core(frame)
    assert core(frame, missing="drop", spelling="exact")[:3] == CLEAN


def ages(gap):
    frame = pd.DataFrame({"age": list(range(20, 50)) * 2}, dtype=object)
    frame["old"] = np.where(frame.age >= 35, "yes", "no")
    frame.loc[3, "age"] = gap
    return frame


def cuts_on_rank(comm, path):
    from mpimine.core import find_core

    return find_core(path, discretize="mdl", comm=comm).cuts


@pytest.mark.parametrize("gap", ["NA", "N/A", "#N/A", "NULL", "nan"])
def test_na_among_numbers_is_missing(on_ranks, tmp_path, gap):
    ages(gap).to_csv(tmp_path / "ages.csv", index=False)
    assert on_ranks(3, cuts_on_rank, tmp_path / "ages.csv")[0] == {"age": [34.5]}


def test_a_stray_word_among_numbers_to_cut_is_ambiguous(core):
    with pytest.raises(UserError, match=r"missing_words=\['unknown'\]"):
        core(ages("unknown"), discretize="mdl")
    assert core(ages("unknown"), discretize="mdl", missing_words=["unknown"])[1] == ["age"]


def test_a_model_matches_other_spellings_and_refuses_other_labels(mpimine, tmp_path):
    faults().to_csv("faults.csv")
    made = json.loads(mpimine("induce", "faults.csv", "-o", "rules.h5", "--json").stdout)
    assert "labels the rows" in made["notes"][0]
    faults().map(lambda cell: f"{cell.upper()}.").to_csv("new.csv", index=False)
    assert "Accuracy: 100.0%" in mpimine("apply", "rules.h5", "new.csv").stdout
    faults().replace({"yes": "bad", "no": "good"}).to_csv("other.csv", index=False)
    assert "--ignore fault" in mpimine("apply", "rules.h5", "other.csv", status=2).stderr
    assert "Accuracy" not in mpimine("apply", "rules.h5", "other.csv", "--ignore", "fault").stdout


@pytest.mark.parametrize("last", ["plant 4", range(48)])
def test_a_last_column_that_is_unlike_a_decision_is_ambiguous(core, last):
    frame = faults().assign(source=last)
    with pytest.raises(UserError, match="decision='fault'"):
        core(frame)
    assert core(frame, decision="fault")[1] == ["heat", "oil"]


@pytest.mark.parametrize(
    ("point", "group"), [(".", ","), (",", "."), (",", "\N{NO-BREAK SPACE}"), (".", "'")]
)
def test_thousands_may_be_grouped_where_the_marks_are_plain(on_ranks, tmp_path, point, group):
    numbers = [f"{n:,}".translate({44: group, 46: point}) for n in (2.5, 900.5, 1200.5, 2e6)]
    frame = pd.DataFrame({"load": numbers * 9, "fault": ["no", "no", "yes", "yes"] * 9})
    frame.to_csv(tmp_path / "loads.csv", index=False)
    assert on_ranks(3, cuts_on_rank, tmp_path / "loads.csv")[0] == {"load": [1050.5]}
