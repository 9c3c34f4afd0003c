"""A sheet, as another library reads it."""

from datetime import datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from mpimine import UserError
from tests.io.test_write_rows import EVERY_TYPE, NOON, write


@pytest.fixture
def sheet_of(on_ranks, tmp_path):
    def written(table, ranks=3, **tuned):
        on_ranks(ranks, write, tmp_path / "out.xlsx", pa.table(table), tuned=tuned)
        return openpyxl.load_workbook(tmp_path / "out.xlsx").active

    return written


def test_every_type(sheet_of):
    sheet = sheet_of(EVERY_TYPE)
    assert {name: cells for name, *cells in sheet.iter_cols(values_only=True)} == {
        "count": ["4611686018427387905", None, "-3"],
        "share": [0.1, None, "inf"],
        "small": [0.1, 2, 3],
        "flag": [True, None, False],
        "name": ['=1+"1"\n', None, "-1.5"],
        "time": [NOON, None, NOON],
        "zoned": [datetime(2024, 3, 1, 14, 0, 0, 250_000)] * 3,
        "day": ["2024-03-01", None, "1850-01-01"],
        "price": [1.1, None, 2],
        "items": ['é, b"\\', None, ""],
        "ids": ["7, ", "", None],
        "vector": ["0.5, 1", "2, 3", "4, 5"],
        "key": ["ff00", None, "61"],
        "nothing": [None] * 3,
    }
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:N4")


def test_a_year_past_9999_is_text(sheet_of):
    days = np.array(["2024-03-01", "10000-01-01"], "M8[D]")
    sheet = sheet_of({"day": days, "time": days.astype("M8[us]")})
    assert [cell.value[:11] for cell in sheet[3]] == ["10000-01-01"] * 2


def test_text_stays_text(sheet_of):
    texts = ["=1+1", "{=SUM(A1)}", "https://example.org", "007", "<r><t>x</t></r>", " a "]
    sheet = sheet_of({"=name": texts, "items": [[text] for text in texts]})
    for header, *cells in sheet.columns:
        assert [cell.value for cell in cells] == texts
        assert {(cell.data_type, cell.hyperlink) for cell in [header, *cells]} == {("s", None)}


def test_measures_are_shown_rounded_in_columns_wide_enough(sheet_of):
    table = {
        "lift": [2 / 3, 12345678.5, np.nan],
        "support": [0.00042, 0.5, 0],
        "p_value": [1e-30, 0.5, 1],
        "count": [1, 2, 123456789012],
        "items": ["a" * 20, "b", "c"],
        "long": ["a" * 900, "b", "c"],
    }
    sheet = sheet_of(table)
    formats = [cell.number_format for cell in sheet[2]]
    assert formats == ["0.000", "0.00000", "0.00E+00", "0", "@", "@"]
    assert (sheet["A2"].value, sheet["A4"].value) == (pytest.approx(2 / 3, rel=1e-15), None)
    widths = [sheet.column_dimensions[letter].width for letter in "ADEF"]
    assert all(
        least < width < least + 5 for least, width in zip([12, 12, 20, 60], widths, strict=True)
    )


@pytest.mark.parametrize("rows", [0, 9])
def test_rows_arrive_in_order_up_to_the_limit(sheet_of, rows):
    sheet = sheet_of({"row": np.arange(rows), "half": np.arange(rows) / 2}, 4, sheet_most_rows=9)
    assert list(sheet.values) == [("row", "half"), *((row, row / 2) for row in range(rows))]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"row": np.arange(10)}, "more than the 9 rows"),
        ({"row": np.arange(99)}, "more than the 9 rows"),
        ({"a": [1], "b": [1], "c": [1]}, "more than the 2 columns"),
        ({"items": [["ab"] * 9000]}, "32,767 characters"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused(sheet_of, tmp_path, table, cause):
    with pytest.raises(UserError, match=f"{cause}.*write .csv or .parquet"):
        sheet_of(table, sheet_most_rows=9, sheet_most_columns=2)
    assert not list(tmp_path.iterdir())
