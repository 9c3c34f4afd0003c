"""Rows, columns and cells that are no data, in each job: the right answer, or options that work."""

import json
from datetime import timedelta

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest

from mpimine import UserError
from tests.clustering.test_defaults import GLOBE, PLANE, TWO, fit
from tests.data.test_tables_defaults import CLEAN, core_on_rank, faults
from tests.support.basket_reading import mined
from tests.support.reading import convert, read

BASKETS = [["jam", "tea"], ["tea"], ["figs", "jam", "oats"], ["oats", "tea"]] * 6
LEVELS = [np.arange(24) // 5, np.arange(24) % 5]
MINUTES = np.repeat([0, 600], 12) + np.arange(24)  # two visits


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="in.csv", index=False):
        if isinstance(content, str):
            (tmp_path / name).write_text(content, "utf-8")
        else:
            save = content.to_excel if name.endswith("xlsx") else content.to_csv
            save(tmp_path / name, index=index)
        return tmp_path / name

    return saved


def core(on_ranks, path, **options):
    return on_ranks(3, core_on_rank, path, options)[0][:3]


def baskets(on_ranks, path, **options):
    return sorted(map(sorted, mined(on_ranks, 3, path, **options).baskets))


@pytest.mark.parametrize("name", ["in.csv", "in.xlsx"])
def test_each_level_of_an_index_labels_the_rows(on_ranks, saved, name):
    assert core(on_ranks, saved(faults(24).set_index(LEVELS), name, index=True)) == CLEAN
    assert fit(on_ranks, saved(PLANE.set_index(LEVELS), name, index=True))[0] == TWO
    padded = saved(
        pd.DataFrame([[*b, "", ""][:3] for b in BASKETS]).set_index(LEVELS), name, index=True
    )
    assert baskets(on_ranks, padded) == sorted(BASKETS)


@pytest.mark.parametrize("name", ["...1", "_c0", "pointid", "sample_no"])
def test_other_programs_labels_are_no_coordinates(on_ranks, saved, name):
    assert fit(on_ranks, saved(PLANE.rename_axis(name), index=True))[0] == TWO


@pytest.mark.parametrize(("name", "at"), [("customer", 0), ("point", 2), ("X", 0)])
def test_rising_whole_numbers_beside_fractions_are_ambiguous(on_ranks, saved, name, at):
    frame = PLANE.set_axis(["a", "b"], axis=1)
    frame.insert(at, name, 1000 + 3 * np.arange(24))
    for source in (frame, saved(frame)):
        with pytest.raises(UserError, match=r"columns=\['a', 'b'\]"):
            fit(on_ranks, source)


def test_a_counter_of_savetxt_is_ambiguous_but_an_axis_is_not(on_ranks, saved, tmp_path):
    np.savetxt(tmp_path / "in.txt", PLANE.reset_index())
    with pytest.raises(UserError, match="'0' looks like a row number"):
        fit(on_ranks, tmp_path / "in.txt")
    assert fit(on_ranks, saved(PLANE.assign(z=range(24))), eps=3)[:2] == (TWO, "")


def test_remarks_units_and_the_name_of_an_index_are_no_points(on_ranks, saved):
    stacked = pd.concat({"pos": PLANE}, axis=1).rename_axis("k").to_csv()
    with_units = PLANE.to_csv(index=False).replace("\n", "\n-,-\n", 1)
    for content in (stacked, with_units, PLANE.assign(Remarks="checked")):
        assert fit(on_ranks, saved(content))[0] == TWO


def test_arrays_and_errors_in_cells(on_ranks, saved):
    arrays = pd.DataFrame({"at": map(repr, PLANE.to_numpy("float32"))})
    assert fit(on_ranks, saved(arrays))[0] == TWO
    broken = saved(PLANE.to_csv(index=False) + "#DIV/0!,1\n")
    assert fit(on_ranks, broken, missing="noise")[0] == [*TWO, -1]


def test_degrees_are_known_by_run_on_names_and_by_units(on_ranks, saved, tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["a"], file["b"] = GLOBE.lon, GLOBE.lat
        file["a"].attrs["units"], file["b"].attrs["units"] = "degrees_east", "degrees_north"
    for path in (tmp_path / "in.h5", saved(GLOBE[["lon", "lat"]].add_prefix("gps"))):
        labels, *_, catalogue = fit(on_ranks, path, metric="haversine", eps=0.2)
        centres = catalogue[[name for name in catalogue.columns if name.startswith("cent")]]
        assert labels == TWO and centres.round().values.tolist() == [[48, 11]] * 2


@pytest.mark.parametrize("ids", [range(1, 9), [f"T{n:02}" for n in range(8)]])
def test_a_named_counter_is_an_id_in_a_short_table(on_ranks, saved, ids):
    path = saved(faults(8).set_index(pd.Index(ids, name="id")), index=True)
    assert core(on_ranks, path) == CLEAN
    for layout in ("table", "wide"):
        assert max(map(len, baskets(on_ranks, path, layout=layout))) == 4


def test_a_decision_that_may_mean_missing_is_ambiguous(on_ranks, saved):
    path = saved(faults().to_csv(index=False) + "warm,dirty,day,N/A\n")
    with pytest.raises(UserError, match=r"missing_words=\['N/A'\], missing='drop'"):
        core(on_ranks, path)
    assert core(on_ranks, path, missing_words=["N/A"], missing="drop") == CLEAN
    assert not core(on_ranks, path, missing_words="")[2]


def test_notes_that_repeat_are_no_columns(on_ranks, saved):
    notes = pd.DataFrame({"gap": "", "note": ["check", "check", 20]}, index=[1, 5, 7])
    frame = faults().join(notes).rename(columns={"gap": "", "note": ""})
    assert core(on_ranks, saved(frame)) == CLEAN


@pytest.mark.parametrize("label", ["Max", "Average", "All"])
def test_a_summary_is_one_only_if_its_numbers_fit(on_ranks, saved, label):
    named = PLANE.rename(index="s{}".format).rename_axis("name")
    summary = named.max() if label == "Max" else named.mean()
    for last, rows in ((summary.round(2), 24), ([0.3, 0.1], 25)):
        named.loc[label] = last
        assert len(read(on_ranks, saved(named, index=True)).rows) == rows


def test_a_short_table_that_ends_in_its_maxima_is_ambiguous(on_ranks, saved):
    with pytest.raises(UserError, match="skip_footer=0"):
        read(on_ranks, saved("name,x,y\nAnn,1,2\nBob,1,3\nEve,2,2\nMax,2,3\n"))


@pytest.mark.parametrize("groups", [2, 200])
@pytest.mark.parametrize("label", ["G{} Total", "Subtotal"])
def test_subtotals_are_left_out(on_ranks, saved, label, groups):
    lines = [f"G{n},1,2\nG{n},{n},4\n{label.format(n)},{n + 1},6\n" for n in range(groups)]
    path = saved("site,x,y\n" + "".join(lines) + "Grand Total,9,9\n")
    assert [row[0] for row in read(on_ranks, path).rows] == [
        f"G{n // 2}" for n in range(2 * groups)
    ]
    assert len(read(on_ranks, path, skip_footer=0).rows) == 3 * groups + 1


def test_a_total_on_top_is_left_out_but_a_brand_is_not(on_ranks, saved):
    assert len(read(on_ranks, saved("site,x\nTotal,6\na,1\nb,2\nc,3\n")).rows) == 3
    text = "order,item,n\n1,tea,1\n1,jam,1\n1,Colgate Total,2\n2,tea,1\n"
    assert len(read(on_ranks, saved(text)).rows) == 4


def test_a_total_of_formulas_with_no_results_is_left_out(on_ranks, tmp_path):
    book = openpyxl.Workbook()
    for row in (["site", "x"], ["a", 1], ["b", 2], ["Total", "=SUM(B2:B3)"]):
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    assert read(on_ranks, tmp_path / "in.xlsx").rows == [["a", "1"], ["b", "2"]]


@pytest.mark.parametrize("filler", ["0", ".", "na", "none"])
def test_fillers_totals_and_notes_are_no_items(on_ranks, saved, filler):
    lines = [",".join([*basket, filler, filler][:3]) for basket in BASKETS]
    assert baskets(on_ranks, saved("\n".join([*lines, "Total: 24 baskets"]))) == sorted(BASKETS)
    noted = [f"{line},,{'see above' * (at == 5)}" for at, line in enumerate(lines)]
    assert baskets(on_ranks, saved("\n".join(noted))) == sorted(BASKETS)


@pytest.mark.parametrize(
    "spell", [repr, json.dumps, lambda b: str(np.array(b)), lambda b: str(list(np.array(b)))]
)
def test_lists_in_cells_are_baskets(on_ranks, saved, spell):
    meant = [*BASKETS, ["caf\N{LATIN SMALL LETTER E WITH ACUTE}, hot", "o'clock"]]
    path = saved(pd.DataFrame({"order": range(25), "day": 1, "cart": map(spell, meant)}))
    with pytest.raises(UserError, match=r"column of lists.*cart"):
        baskets(on_ranks, path)
    for keys in ({}, {"basket_column": "order"}):
        assert baskets(on_ranks, path, item_column="cart", **keys) == sorted(meant)


def test_a_name_of_several_words_is_no_code_and_n_items_shows_returns(on_ranks, saved):
    text = "order,item,n_items\n1,SET OF 3 TINS,1\n2,SET OF 3  TINS,1\n3,SET OF 3 TINS,-1\n"
    options = {"basket_column": "order", "item_column": "item"}
    with pytest.raises(UserError, match="quantity='n_items'"):
        baskets(on_ranks, saved(text), **options)
    first, second = baskets(on_ranks, saved(text), quantity="n_items", **options)
    assert first == second


def visits(on_ranks, source, time="at", **reading):
    options = {"time": time, "time_eps": "10min", "eps": 99}
    return fit(on_ranks, source, reading=reading, **options)[0]


@pytest.mark.parametrize(
    ("name", "cells", "unit"),
    [
        ("at", 19885 + MINUTES / 1440, "days"),
        ("at", 2460473 + MINUTES / 1440, "days"),
        ("time_ms", MINUTES * 60_000, "ms"),
    ],
)
def test_numbers_that_are_unlike_seconds_are_ambiguous(on_ranks, name, cells, unit):
    frame = PLANE.assign(**{name: cells})
    with pytest.raises(UserError, match=f"time_unit='{unit}'"):
        visits(on_ranks, frame, name)
    assert visits(on_ranks, frame, name, time_unit=unit) == TWO


def test_the_unit_that_a_file_states_is_applied(on_ranks, tmp_path):
    for name, day in (("a.h5", 11), ("b.h5", 12)):
        with h5py.File(tmp_path / name, "w") as file:
            file["x"], file["at"] = PLANE.x, MINUTES / 60
            file["at"].attrs["units"] = f"hours since 2024-06-{day} 20:00:00"
    for path in (tmp_path / "a.h5", convert(on_ranks, tmp_path / "a.h5")[0]):
        assert visits(on_ranks, path) == TWO
        assert read(on_ranks, path, where=["at = 2024-06-12"]).numbers == list(range(12, 24))
    with pytest.raises(UserError, match="in different ways"):
        read(on_ranks, [tmp_path / "a.h5", tmp_path / "b.h5"], where=["at = 2024-06-12"])


@pytest.mark.parametrize(
    "spell", [pd.Timedelta, str, lambda at: f"{at.days * 24 + at.seconds // 3600}:{str(at)[-5:]}"]
)
def test_durations_are_times(on_ranks, saved, spell):
    spans = [timedelta(hours=23, minutes=50 + int(minutes)) for minutes in MINUTES]
    assert visits(on_ranks, saved(PLANE.assign(at=[str(spell(at)) for at in spans]))) == TWO


def passing(on_ranks, path, condition, **options):
    return read(on_ranks, path, where=[condition], **options).numbers


def test_dates_in_other_spellings_never_compare_as_text(on_ranks, saved):
    days = pd.to_datetime(["2024-01-15 13:05", "2024-07-02 09:00", "2024-08-03 10:00"], utc=True)
    log = saved(pd.DataFrame({"x": 0, "at": days.strftime("%d/%b/%Y:%H:%M:%S %z")}))
    assert passing(on_ranks, log, "at >= 10/Jun/2024:00:00:00 +0000") == [1, 2]
    late = saved(pd.DataFrame({"x": 0, "at": days.strftime("%H:%M %d/%m/%Y")}))
    with pytest.raises(UserError, match=r"date.format"):
        passing(on_ranks, late, "at >= 12:00 10/06/2024")
    assert passing(on_ranks, late, "at >= 12:00 10/06/2024", date_format="%H:%M %d/%m/%Y") == [1, 2]
    with pytest.raises(UserError, match="not a date"):
        passing(on_ranks, saved("x,at\n0,15. März 2024\n"), "at >= 10. Mai 2024")
    assert passing(on_ranks, saved("x,at\n0,2023-Q4\n0,2024-Q2\n"), "at >= 2024-Q1") == [1]


def test_a_date_is_read_in_the_zone_of_its_column(on_ranks, saved, tmp_path):
    clocks = ["2024-01-31 23:30", "2024-05-31 23:30", "2024-06-01 00:30", "2024-06-02 00:30"]
    frame = pd.DataFrame({"x": 0, "at": pd.to_datetime(clocks).tz_localize("Europe/Berlin")})
    frame.to_parquet(tmp_path / "in.parquet")
    for path in (tmp_path / "in.parquet", saved(frame)):
        assert passing(on_ranks, path, "at >= 2024-06-01") == [2, 3]
        assert passing(on_ranks, path, "at = 2024-06-01") == [2]
        assert passing(on_ranks, path, "at >= 2024-06-01T00:00Z") == [3]
    mixed = saved(frame.to_csv(index=False) + "0,2024-06-01 12:00:00-05:00\n")
    with pytest.raises(UserError, match="several zones"):
        passing(on_ranks, mixed, "at >= 2024-06-01")
