"""`--where` against plain Python, in every format."""

import operator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from tests.support import formats
from tests.support.examples import examples
from tests.support.reading import read

SIGNS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
VALUES = {
    "n": [-3, 2, 9, 10, 2.5, 10**20],
    "id": [2**60, 2**60 + 1],
    "x": [-1, 0.1, 2.5, 10],
    "the word": ["a", "b", "b c"],
    "day": ["2024-01-31", "2024-02-01", "9999-12-31"],
}
CONDITION = st.sampled_from(list(VALUES)).flatmap(
    lambda name: st.tuples(
        st.just(name), st.sampled_from(list(SIGNS)), st.sampled_from(VALUES[name])
    )
)
SMALL_BLOCKS = {"input_block_bytes": 1, "array_fewest_block_rows": 4}


@pytest.mark.parametrize("name", ["semicolons, decimal commas, BOM", "parquet", "hdf5 columns"])
@examples(1 / 4)
@given(st.integers(0, 2**32), st.lists(CONDITION, min_size=1, max_size=2), st.integers(1, 4))
def test_the_rows_kept_are_those_of_plain_python(on_ranks, name, seed, conditions, ranks):
    rng = np.random.default_rng(seed)
    pools = VALUES | {"n": [-3, 2, 3, 9, 10], "x": [-1, 0.1, 2.5, 10, np.nan]}
    frame = pd.DataFrame({column: rng.choice(pool, 30) for column, pool in pools.items()})
    wanted = [
        number
        for number, row in enumerate(frame.to_dict("records"))
        if all(getattr(operator, SIGNS[sign])(row[c], value) for c, sign, value in conditions)
    ]
    where = [f"{column} {sign} {value}" for column, sign, value in conditions]
    with TemporaryDirectory() as folder:
        path = formats.TABLES[name](frame, Path(folder))
        if not wanted:
            with pytest.raises(UserError, match="keeps none of the 30 rows"):
                read(on_ranks, path, ranks, where=where)
            return
        seen = read(on_ranks, path, ranks, "the word", "n", SMALL_BLOCKS, where=where)
    assert (seen.numbers, seen.filtered) == (wanted, 30 - len(wanted))
    assert seen.rows == [[frame["the word"][number]] for number in wanted]
    assert len(seen.originals[0]) == 30


@pytest.mark.parametrize("sign", SIGNS)
def test_integers_compare_exactly(on_ranks, sign):
    cells = [-3, -2, 2, 3, 2**60, 2**60 + 1, 2**60 + 2]
    for value in (-2.5, 2, 2.5, 2**60 + 1):
        wanted = [i for i, cell in enumerate(cells) if getattr(operator, SIGNS[sign])(cell, value)]
        for column in (cells, list(map(str, cells))) if wanted else ():
            assert read(on_ranks, {"n": column}, 1, where=[f"n {sign} {value}"]).numbers == wanted


TEXT = """\
code,qty,paid,at,a<b
007,1,True,2024-03-01 10:00,1
7,,False,2024-03-01T09:00:00-02:00,2
POST,NA,True,2024-03-01,3
,x,,,4
"""


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        (["code = 7"], [0, 1]),
        (["code == '7'"], [1]),
        (["CODE!=POST"], [0, 1, 3]),
        (["code ="], [3]),
        (["paid = true"], [0, 2]),
        (["at > 2024-03-01 10:30Z"], [1]),
        (["at = 2024-03-01"], [0, 1, 2]),
        (["a<b >= 3"], [2, 3]),
        (["qty > 0", "code != ''"], [0]),
    ],
)
def test_conditions_as_people_type_them(on_ranks, tmp_path, where, numbers):
    (tmp_path / "t.csv").write_text(TEXT)
    assert read(on_ranks, tmp_path / "t.csv", where=where).numbers == numbers


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("qty", "COL OP VALUE"),
        ("price > 1", "'price' is not a column"),
        ("qty > 0", "'x' in column 'qty' is not a number"),
        ("a<b > many", "holds numbers, and 'many' is not one of those"),
        ("at > March", "'March' is not a date"),
        ("at != March", "holds dates"),
        ("at != 2024", "holds dates"),
        ("at > '2024-03'", "is not a date"),
        ("at > 01/02/2024", "nothing shows the order"),
        ("at > 2024-02-30", "not a date on the calendar"),
        ("code < 2024-01-01", "holds numbers"),
        ("qty = 1 and code in 7,8", "of its own"),
        ("qty > 1,000", "decimals or thousands"),
        ("qty > 0 and code = 7", "of its own"),
        ("qty not in ", "no values"),
        ("qty => 1", "OP must be"),
    ],
)
def test_bad_conditions_are_refused(on_ranks, tmp_path, where, message):
    (tmp_path / "t.csv").write_text(TEXT)
    with pytest.raises(UserError, match=message):
        read(on_ranks, tmp_path / "t.csv", where=[where])


def test_typed_columns(on_ranks, tmp_path):
    times = pd.to_datetime(["2024-03-01 10:00", "2024-03-02 00:00", None]).tz_localize("Etc/GMT-2")
    frame = pd.DataFrame({"at": times, "ok": [True, False, True], "x": np.float32([0.1, 0.2, 0.3])})
    frame.to_parquet(path := tmp_path / "t.parquet")
    for where, numbers in [("at >= 2024-03-01T22:00Z", [1]), ("ok = False", [1]), ("x = 0.1", [0])]:
        assert read(on_ranks, path, where=[where]).numbers == numbers
    with pytest.raises(UserError, match="holds numbers"):
        read(on_ranks, path, where=["x = abc"])


SHOPS = """\
land,size,price in EUR,note
Peru,M,1,"a, b"
peru,m,NA,made in Peru
Chile,L,10,NA
,S,2.5,
Cuba.,M,nan,x
"""


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        ("land in Peru,Chile", [0, 1, 2]),
        ("LAND NOT IN ('peru', Cuba)", [2, 3]),
        ("price in EUR in 1,10.0", [0, 2]),
        ("price in EUR not in 1,NA", [2, 3]),
        ("price in EUR =", [1, 4]),
        ("price in EUR > '2'", [2, 3]),
        ("note in 'a, b',NA", [0, 2]),
        ("note = made in Peru", [1]),
        ("note =", [3]),
        ("land < d", [2, 4]),
    ],
)
def test_lists_spellings_and_missing_numbers(on_ranks, tmp_path, where, numbers):
    (tmp_path / "t.csv").write_text(SHOPS)
    assert read(on_ranks, tmp_path / "t.csv", where=[where]).numbers == numbers


def test_text_compares_as_spelling_says(on_ranks, tmp_path):
    (path := tmp_path / "t.csv").write_text(SHOPS)
    assert "overlooks spelling, as in 'peru'" in read(on_ranks, path, where="land = Peru").notes
    assert read(on_ranks, path, where="land = Peru", spelling="exact").numbers == [0]
    with pytest.raises(UserError, match=r"(?s)'m' passes.*spelling='fold'.*spelling='exact'"):
        read(on_ranks, path, where="size = M")
    assert read(on_ranks, path, where="size = M", spelling="fold").numbers == [0, 1, 4]
    assert read(on_ranks, path, where="size = L").numbers == [2]
    pd.read_csv(path).to_parquet(typed := tmp_path / "t.parquet")
    assert read(on_ranks, typed, where="land in Peru,Chile").numbers == [0, 2]
    assert read(on_ranks, typed, where="price in EUR in 1,NA").numbers == [0, 1, 4]
