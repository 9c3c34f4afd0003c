"""Dates as text and times as numbers, for `--where`, `--time` and models."""

from datetime import UTC, datetime, timedelta, timezone

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpimine
from mpimine import UserError
from mpimine._io.columns.times import of_calendar
from mpimine.dbscan import DBSCAN
from tests.support.damage import remove_checksums
from tests.support.examples import examples
from tests.support.reading import read

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAYS = [datetime(2024, 5, 31), datetime(2024, 6, 15, 20, 26), datetime(2025, 1, 2, 0, 5)]
SHORT_HEAD = {"input_head_rows": 4}
STAYS = [0, 0, 1, 1]  # of points in one place at these minutes:
MINUTES = np.array([0, 9, 20, 29])


def times_in(cells, date_format=None):
    times = of_calendar(pa.array(cells), date_format)
    return [
        "wrong" if bad else None if gap else EPOCH + timedelta(microseconds=int(at))
        for at, gap, bad in zip(*times, strict=True)
    ]


def table_of(tmp_path, cells, name="t.csv"):
    pd.DataFrame({"x": 0, "at": cells}).to_csv(tmp_path / name, index=False)
    return tmp_path / name


@examples(1 / 2)
@given(st.lists(st.tuples(st.datetimes(datetime(1000, 1, 2)), st.integers(-700, 700)), min_size=1))
def test_iso_times_are_pythons(stamps):
    times = [time.replace(tzinfo=timezone(timedelta(minutes=zone))) for time, zone in stamps]
    cells = [time.isoformat() for time in times]
    assert times_in(cells) == times
    others = ["", "NA", "soon", "2023-02-29", "31 Feb 2024", "2024-01-01 25:00", "1/2/2024"]
    assert times_in(cells + others) == [*times, None, None, *["wrong"] * 5]


@pytest.mark.parametrize(
    ("cell", "date_format", "iso"),
    [
        ("Sept. 3rd, 2024 at 12:05 a.m.", None, "2024-09-03T00:05Z"),
        ("Tue, 03 Sep 2024 12:05:01 GMT", None, "2024-09-03T12:05:01Z"),
        ("Tue Sep  3 12:05:01 CEST 2024", None, "2024-09-03T10:05:01Z"),
        ("03-SEP-24 12.05.01.250000 PM", None, "2024-09-03T12:05:01.25Z"),
        ("2024/9/3 1:05 PM -0330", None, "2024-09-03T16:35Z"),
        ("2024.09.03 1 PM GMT+2", None, "2024-09-03T11:00Z"),
        ("20240903T120501Z", None, "2024-09-03T12:05:01Z"),
        ("2024/9/3 8:5:1", None, "2024-09-03T08:05:01Z"),
        ("March 2024", None, "2024-03-01T00:00Z"),
        ("3. 9. 99", "%d/%m/%Y", "1999-09-03T00:00Z"),
        ("2024-03-09 10:00", "%Y-%d-%m", "2024-09-03T10:00Z"),
        ("03/Sep/2024:12:05:01.5 +0100", "%d/%b/%Y:%T.%f %z", "2024-09-03T11:05:01.5Z"),
        ("2024|247", "%Y|%j", "2024-09-03T00:00Z"),
    ],
)
def test_spellings(cell, date_format, iso):
    assert times_in([cell], date_format) == [datetime.fromisoformat(iso)]


@pytest.mark.parametrize(
    "spelling",
    ["%m/%d/%Y %H:%M", "%d.%m.%Y", "%d-%m-%y %I:%M:%S %p", "%Y/%m/%d", "%b %d, %Y", "%Y%m%d"],
)
def test_the_column_settles_its_spelling(on_ranks, tmp_path, spelling):
    path = table_of(tmp_path, [*(day.strftime(spelling) for day in DAYS), "NA"])
    seen = read(on_ranks, path, where="at >= 2024-06-01")
    assert (seen.numbers, seen.warnings) == ([1, 2], "")
    assert "column 'at'" in seen.notes
    own = datetime(2024, 6, 1).strftime(spelling)
    assert read(on_ranks, path, where=f"at >= '{own}'").numbers == [1, 2]


def test_a_late_row_settles_the_order_at_any_rank_count(on_ranks, tmp_path):
    path = table_of(tmp_path, ["01/02/2024"] * 9 + ["13/01/2024"])
    seen = [
        read(on_ranks, path, ranks, tuned=SHORT_HEAD, where="at > 2024-01-20") for ranks in (1, 3)
    ]
    assert seen[0].numbers == seen[1].numbers == list(range(9))
    assert seen[0].notes == seen[1].notes
    assert "day first (%d/%m/%Y)" in seen[0].notes


@pytest.mark.parametrize(
    ("cells", "readings"),
    [
        (["01/02/2024", "02/01/2024 8:00"], {"%d/%m/%Y": [0], "%m/%d/%Y": [1]}),
        (["24-01-15", "24-02-25"], {"%d-%m-%y": [1], "%y-%m-%d": [1]}),
    ],
)
def test_an_open_order_is_ambiguous(on_ranks, tmp_path, cells, readings):
    path = table_of(tmp_path, cells)
    with pytest.raises(UserError, match="shows the order") as refusal:
        read(on_ranks, path, where="at > 2024-01-20")
    for date_format, numbers in readings.items():
        assert f"date_format={date_format!r}" in str(refusal.value)
        seen = read(on_ranks, path, where="at > 2024-01-20", date_format=date_format)
        assert (seen.numbers, seen.warnings) == (numbers, "")
    assert read(on_ranks, path, where=f"at = {cells[0]}").numbers == [0]


@pytest.mark.parametrize("sign", [">", "!="])
def test_two_orders_in_one_column_are_refused(on_ranks, tmp_path, sign):
    path = table_of(tmp_path, ["13/01/2024", "14/01/2024", "01/15/2024"])
    with pytest.raises(UserError, match="'01/15/2024' in column 'at' is not a date"):
        read(on_ranks, path, where=f"at {sign} 2024-01-01")


def test_codes_that_look_like_dates_still_equal(on_ranks, tmp_path):
    path = table_of(tmp_path, ["1.2.10", "1.3.11", "1.2.12", "2.0.0"])
    assert read(on_ranks, path, where="at in 1.2.10,2.0.0").numbers == [0, 3]


def test_times_of_day_and_numbers_in_conditions(on_ranks, tmp_path):
    path = table_of(tmp_path, ["8:30", "10:00", "1:15 PM"])
    assert read(on_ranks, path, where="at >= 9:00").numbers == [1, 2]
    stamps = [int(day.replace(tzinfo=UTC).timestamp()) * 1000 for day in DAYS]
    assert read(on_ranks, {"at": stamps}, 1, where="at >= 2024-06-01").numbers == [1, 2]


def test_formats_that_are_wrong_or_idle(on_ranks, tmp_path):
    path = table_of(tmp_path, ["a"])
    with pytest.raises(UserError, match="such as %d/%m/%Y"):
        read(on_ranks, path, date_format="DD/MM/YYYY")
    seen = read(on_ranks, path, date_format="%d/%m/%Y", time_unit="ms")
    assert "date_format has no effect" in seen.warnings
    assert "time_unit has no effect" in seen.warnings


def fit_own(comm, source, time, new, reading):
    model = DBSCAN(1, min_samples=2, time=time, time_eps="9min", comm=comm).fit(source, **reading)
    labels = model.labels_ if new is None else model.predict(new)
    return np.concatenate(comm.allgather(labels)).tolist(), "\n".join(model.result_.notes)


def fit(on_ranks, source, time="at", new=None, **reading):
    return on_ranks(2, fit_own, source, time, new, reading)[0]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("ticks", "said"), [(1, ""), (10**3, "milli"), (10**9, "nano")])
def test_the_size_of_numbers_tells_their_unit(on_ranks, tmp_path, suffix, ticks, said):
    frame = pd.DataFrame({"x": 0, "at": (1_741_075_200 + 60 * MINUTES) * ticks + 1})
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    labels, notes = fit(on_ranks, path)
    assert labels == STAYS
    assert said in notes


@pytest.mark.parametrize(
    ("cells", "hint"),
    [
        (np.round(44288.3 + MINUTES / 1440, 10), {"time_unit": "days"}),
        (10**10 + MINUTES * 60_000, {"time_unit": "ms"}),
        ([20240131, 20240131, 20240201, 20240201], {"date_format": "%Y%m%d"}),
    ],
)
def test_numbers_of_no_clear_unit_are_ambiguous(on_ranks, tmp_path, cells, hint):
    ((name, value),) = hint.items()
    with pytest.raises(UserError, match=f"{name}={value!r}"):
        fit(on_ranks, path := table_of(tmp_path, cells))
    assert fit(on_ranks, path, **hint)[0] == STAYS


def test_a_date_and_a_time_of_day(on_ranks, tmp_path):
    frame = pd.DataFrame({"x": 0, "day": ["31/1/2024"] + ["1/2/2024"] * 3})
    for clocks, reading in [
        (["11:55 PM", "12:04 AM", "0:15", "1899-12-30 00:24:00"], {}),
        (["23h55", "0h04", "0h15", "0h24"], {"date_format": "%d/%m/%Y %Hh%M"}),
    ]:
        frame.assign(clock=clocks).to_csv(path := tmp_path / "t.csv", index=False)
        assert fit(on_ranks, path, "day,clock", **reading)[0] == STAYS
        assert fit(on_ranks, path, ["day", "clock"], path, **reading)[0] == STAYS


def test_a_date_that_has_its_time_takes_no_second_one(on_ranks, tmp_path):
    (path := tmp_path / "t.csv").write_text("x,day,at\n0,2024-03-01 08:26,08:26\n")
    with pytest.raises(UserError, match="name only this column"):
        fit(on_ranks, path, "day,at")


def applied(comm, model, path):
    return mpimine.apply(model, path, comm=comm).to_pandas()["label"].tolist()


@pytest.mark.parametrize(
    ("cells", "options", "new"),
    [
        (["1/13/2024", "1/2/2024", "1/2/2024"], "", ["1/2/2024", "2/1/2024"]),
        (["13/1/2024", "1/2/2024", "1/2/2024"], "", ["2/1/2024", "2/13/2024"]),
        (["2024|1", "2024|2", "2024|2"], "--date-format %Y|%j", ["2024|2", "2024|3"]),
        ([13012024, 14012024, 14012024], "--date-format %d%m%Y", [14012024, 14012025]),
        ([0, 900_000, 900_001], "--time-unit ms", [905_000, 900]),
        ([16 * 10**11, 17 * 10**11, 17 * 10**11], "", [17 * 10**8, 18 * 10**8]),
    ],
)
def test_a_model_reads_new_times_as_its_own(on_ranks, mpimine, tmp_path, cells, options, new):
    words = f"--eps 1 --min-samples 2 --time at --time-eps 10min --save-cores {options}".split()
    done = mpimine("dbscan", table_of(tmp_path, cells), *words, "-o", model := tmp_path / "m.h5")
    assert "time-eps 10 min" in done.stdout
    assert on_ranks(2, applied, model, table_of(tmp_path, new, "new.csv"))[0] == [0, -1]


def test_a_model_that_kept_no_unit_counts_seconds(on_ranks, mpimine, tmp_path):
    path, model = table_of(tmp_path, [17 * 10**11] * 2), tmp_path / "m.h5"
    words = [
        "--eps",
        "1",
        "--min-samples",
        "2",
        "--time",
        "at",
        "--time-eps",
        "1",
        "--time-unit",
        "s",
        "--save-cores",
    ]
    mpimine("dbscan", path, *words, "-o", model)
    with h5py.File(model, "r+") as file:
        remove_checksums(file)
        del file.attrs["time_spellings"]
    assert on_ranks(1, applied, model, path) == [[0, 0]]


@pytest.mark.parametrize("clock", [pa.time64("us"), pa.duration("us")])
def test_a_typed_date_and_time_of_day(on_ranks, tmp_path, clock):
    days = pa.array([0, 1, 1, 1], pa.date32())
    clocks = pa.array((MINUTES - 5) % 1440 * 60 * 10**6).cast(clock)
    pq.write_table(pa.table({"x": [0] * 4, "day": days, "at": clocks}), tmp_path / "t.parquet")
    assert fit(on_ranks, tmp_path / "t.parquet", "day,at")[0] == STAYS
