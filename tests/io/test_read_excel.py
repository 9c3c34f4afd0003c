"""Workbooks: sheets, merged cells and formulas."""

from datetime import datetime
from zipfile import ZipFile

import pytest

from mpimine import UserError
from mpimine.itemsets import frequent_itemsets
from tests.support.reading import convert, read


def workbook(path, **sheets):
    pytest.importorskip("python_calamine")
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 1, row)
    return path


ORDERS = [
    ["Orders, spring"],
    [],
    ["order", "item", "price", "at"],
    [1, 'tea, "green"', 1.5, datetime(2024, 3, 1, 10, 30)],
    [],
    [2, "007", None, datetime(2024, 3, 2, 8)],
    [2, 7, 3, datetime(2024, 3, 2, 9)],
]


def test_a_sheet_reads_as_its_csv_would(on_ranks, tmp_path):
    path = workbook(tmp_path / "t.xlsx", Empty=[], Notes=[["In euros"]], Orders=ORDERS)
    seen = read(on_ranks, path, where=["at < 2024-03-02 09:00"])
    assert seen.names == ORDERS[2]
    assert seen.rows == [
        ["1", 'tea, "green"', "1.5", "2024-03-01 10:30:00"],
        ["2", "007", "", "2024-03-02 08:00:00"],
    ]
    assert convert(on_ranks, path)[1] == {"rows": 3, "columns": 4}


def counts(comm, path, options):
    found = frequent_itemsets(path, min_count=2, comm=comm, **options)
    return sorted((sorted(items), count) for items, count in found)


def test_dataset_picks_the_sheet(on_ranks, tmp_path):
    path = workbook(
        tmp_path / "t.xlsx", Orders=ORDERS, Baskets=[["a", "b"], ["a"], ["c", "d", "e"]]
    )
    with pytest.raises(UserError, match="'Orders', 'Baskets'; pick one with dataset"):
        read(on_ranks, path)
    with pytest.raises(UserError, match="no sheet 'Sales'"):
        read(on_ranks, path, dataset="Sales")
    assert on_ranks(1, counts, path, {"dataset": "baskets"}) == [[(["a"], 2)]]


def by_openpyxl(path, rows, merged=()):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_merged_cells_share_their_value_but_for_a_title(on_ranks, tmp_path):
    rows = [["Faults"], [], ["site", "am", "pm"], ["north", 1, 2], [None, 3], ["south", 4, 5]]
    merged = ["A1:C1", "A4:A5", "B5:C5", "A6:A7", "B6:B7", "C6:C7"]
    seen = read(on_ranks, by_openpyxl(tmp_path / "t.xlsx", rows, merged))
    assert seen.names == ["site", "am", "pm"]
    assert seen.rows == [["north", "1", "2"], ["north", "3", "3"], ["south", "4", "5"]]
    assert "merged" in seen.notes


@pytest.mark.parametrize("write", [by_openpyxl, lambda path, rows: workbook(path, Sheet=rows)])
def test_formulas_without_results_are_refused_where_they_are_used(on_ranks, tmp_path, write):
    rows = [["x", "y", "sum"], [1, 2, "=1+2"], [3, 4, "=3+4"]]
    path = write(tmp_path / "t.xlsx", rows)
    with pytest.raises(UserError, match=r"column 'sum' .* formulas"):
        read(on_ranks, path)
    assert read(on_ranks, path, columns="x,y").rows == [["1", "2"], ["3", "4"]]
    with pytest.raises(UserError, match="formulas"):
        on_ranks(1, counts, path, {"layout": "lines"})


def test_stored_results_are_read_whatever_the_order_of_the_members(on_ranks, tmp_path):
    with pytest.importorskip("xlsxwriter").Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x"])
        for row in (1, 2):
            sheet.write_formula(row, 0, f"={row}-1", value=row - 1)
    with ZipFile(tmp_path / "t.xlsx") as given, ZipFile(tmp_path / "u.xlsx", "w") as other:
        other.writestr("preview.bin", bytes(5000))
        for name in given.namelist():
            other.writestr(name, given.read(name))
    assert read(on_ranks, tmp_path / "u.xlsx").rows == [["0"], ["1"]]
