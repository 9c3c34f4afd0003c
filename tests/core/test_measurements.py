"""`--discretize auto` for the core, and which reduct is preferred."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

from mpimine import UserError
from tests.support.decision_tables import LARGE_PATHS, core_of, spilling

pytestmark = pytest.mark.kernels


def patients(rows=300):
    """Age and mass matter, through noise. `luck` is random."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "luck": rng.random(rows),
            "age": rng.integers(18, 80, rows),
            "mass": rng.normal(27, 4, rows).round(2),
            "smokes": rng.integers(0, 2, rows),
        }
    )
    is_ill = ((frame.age >= 45) & (frame.mass > 25)) ^ (rng.random(rows) < 0.05)
    return frame.assign(mass=frame.mass.mask(frame.index % 50 == 0), ill=is_ill)


def binned(frame, cuts):
    bins = {
        name: pd.cut(frame[name], [-np.inf, *own, np.inf], right=False)
        for name, own in cuts.items()
    }
    return frame.assign(**{name: own.cat.codes for name, own in bins.items()})


def conflicts(frame, columns):
    sizes = [frame.groupby([*columns, *more]).size() for more in ([], [frame.columns[-1]])]
    return ((sizes[0] ** 2).sum() - (sizes[1] ** 2).sum()) // 2


@pytest.mark.parametrize("kind", [int, float, str])
def test_measurements_have_over_20_values_and_fractions_or_few_rows_for_each(on_ranks, kind):
    row = np.arange(600)
    whole = {"20": row % 20, "21": row % 21, "30": row % 30, "31": row % 31, "far": row % 25 * 999}
    table = {f"v{name}": column.astype(kind) for name, column in whole.items()}
    table |= {"halves": row % 21 / 2, "few": row % 20 / 2, "d": row // 300}
    assert list(core_of(on_ranks, 3, table)["cuts"]) == ["v31", "halves"]
    short = {name: column[200:400] for name, column in table.items()}
    assert list(core_of(on_ranks, 3, short)["cuts"]) == ["v21", "v30", "v31", "vfar", "halves"]
    assert list(core_of(on_ranks, 3, table, measurements="v20")["cuts"]) == ["v20"]
    assert "cuts" not in core_of(on_ranks, 3, table, discretize="none")


def test_the_core_is_exact_on_the_cut_table_and_a_random_column_stays_out(on_ranks):
    frame = patients()
    found = core_of(on_ranks, 1, frame, reduct=True)
    assert found == core_of(on_ranks, 3, frame, LARGE_PATHS, reduct=True)
    assert found == core_of(on_ranks, 2, frame, spilling(100_000), reduct=True)
    assert len(found["cuts"]["luck"]) == 1 and 45 in found["cuts"]["age"]
    assert {"age", "mass"} <= set(found["reduct"]) and "luck" not in found["reduct"]
    cut, names = binned(frame, found["cuts"]), found["attributes"]
    lost = {a: conflicts(cut, set(names) - {a}) - conflicts(cut, names) for a in names}
    assert {a: found["disc"] - left for a, left in found["disc_without"].items()} == lost


def test_repeated_rows_move_no_cut(on_ranks):
    once = core_of(on_ranks, 3, patients())["cuts"]
    repeated = pd.concat([patients()] * 9)
    assert core_of(on_ranks, 3, repeated, measurements=list(once))["cuts"] == once


def test_measurements_that_matter_only_together_are_the_reduct(on_ranks):
    table = np.random.default_rng(0).random((400, 6))
    table[:, -1] = (table[:, 1] > 0.5) ^ (table[:, 3] > 0.5)
    assert core_of(on_ranks, 3, table, reduct=True)["reduct"] == ["1", "3"]


def test_only_numeric_attributes_can_be_named(on_ranks):
    with pytest.raises(UserError, match="numeric attributes, unlike 'ill'"):
        core_of(on_ranks, 3, patients(), measurements="age,ill")
    with pytest.raises(UserError, match="cuts nothing"):
        core_of(on_ranks, 1, patients(), measurements="age", discretize="none")


def test_a_reduct_that_only_tells_rows_apart_gives_way_to_an_informative_one(on_ranks):
    rng = np.random.default_rng(0)
    decision = rng.integers(0, 2, 120)
    frame = pd.DataFrame({f"code{n}": rng.integers(0, 12, 120) * 300**n for n in range(4)})
    for n in range(14):
        frame[f"sign{n}"] = decision ^ (rng.random(120) < 0.15 + n / 100)
    frame["d"] = decision

    kept = list(frame.columns[:-1])
    ratio = {
        a: mutual_info_score(frame[a], decision) / mutual_info_score(frame[a], frame[a])
        for a in kept
    }
    for attribute in sorted(kept, key=ratio.get):
        if not conflicts(frame, set(kept) - {attribute}):
            kept.remove(attribute)
    assert (
        core_of(on_ranks, 2, frame, LARGE_PATHS | {"table_pass_rows": 40}, reduct=True)["reduct"]
        == kept
    )
    assert core_of(on_ranks, 1, frame, prefer="informative")["reduct"] == kept
    assert len(core_of(on_ranks, 3, frame, prefer="short")["reduct"]) < len(kept)
